//! What a caller sends, and what it gets back.

use serde::Serialize;
use serde_json::Value as Json;

use crate::engine::{Event, Status};
use crate::trust::Identity;

/// A flow to launch.
#[derive(Clone, Debug, Default)]
pub struct Start {
    /// The flow's id, or a trigger's.
    pub flow: String,
    /// Its inputs. Text converts to each one's declared type.
    pub inputs: serde_json::Map<String, Json>,
    /// The launch message.
    pub text: Option<String>,
    /// A missing required input is refused, and not asked for.
    pub form: bool,
    /// Nobody is there to confirm a remembered value or to mend a refused one.
    pub unattended: bool,
    /// If the conversation has a question of this flow open, go on with that run instead.
    pub or_continue: bool,
}

impl Start {
    /// Launches `flow` with no inputs.
    pub fn flow(flow: &str) -> Self {
        Self { flow: flow.to_owned(), ..Self::default() }
    }

    /// Adds an input.
    pub fn input(mut self, name: &str, value: impl Into<Json>) -> Self {
        self.inputs.insert(name.to_owned(), value.into());
        self
    }
}

/// What a person does in a conversation.
#[derive(Clone, Debug)]
pub enum Answer {
    /// Launches a flow.
    Start(Start),
    /// Answers the open question. With none open, the text picks a flow.
    Text(String),
    /// Answers an `upload` with a file's name and content.
    File(String, Vec<u8>),
    /// Says nothing, and learns where the conversation stands.
    Look,
}

/// One message in a conversation.
#[derive(Clone, Debug)]
pub struct Message {
    /// Who it is from.
    pub from: Identity,
    /// The conversation to continue; with none, a new one starts.
    pub conversation: Option<String>,
    /// A message whose id has been seen gets the first one's reply, and changes nothing.
    pub id: Option<String>,
    /// What it says.
    pub answer: Answer,
    /// The run that it is meant for. If that one has no question open, the message is refused.
    pub(crate) run: Option<crate::value::Id>,
    /// A conversation that somebody else has is not found.
    pub(crate) exclusive: bool,
}

impl Message {
    /// A message that starts a new conversation.
    pub fn new(from: Identity, answer: Answer) -> Self {
        Self { from, conversation: None, id: None, answer, run: None, exclusive: false }
    }

    /// The same message, in the conversation of this name.
    pub fn within(self, conversation: &str) -> Self {
        Self { conversation: Some(conversation.to_owned()), ..self }
    }
}

/// What a message, a decision or a timer led to. All of it is on disk.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Turn {
    /// The run that it was about, or that run's outermost caller. Chat has none until a flow is picked.
    pub run_id: Option<String>,
    /// That run's status.
    pub status: Option<Status>,
    /// The conversation's name.
    pub conversation: String,
    /// What happened, in order.
    pub events: Vec<Event>,
    /// Whether the conversation has a question open.
    #[serde(skip)]
    pub asking: bool,
}

impl Turn {
    /// The text of each message and question.
    pub fn said(&self) -> Vec<String> {
        self.events
            .iter()
            .filter(|event| event.is_speech())
            .filter_map(|event| event.payload()["text"].as_str().map(str::to_owned))
            .collect()
    }

    /// The payload of the last `ask` event, if a question is open.
    pub fn question(&self) -> Option<Json> {
        self.events.iter().rfind(|event| event.kind == "ask").filter(|_| self.asking).map(Event::payload)
    }
}

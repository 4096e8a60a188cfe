//! What a frame can wait for. These types are part of the stored snapshot.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::run::is_default;
use crate::model::step::{Approver, Via};
use crate::trust::Authorized;
use crate::understand::Choice;
use crate::value::{Id, Map, Text, Type, Value};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Wait {
    /// Unique across runs, and settled once.
    pub id: Text,
    pub kind: WaitKind,
    /// When a timer moves it on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deadline: Option<Timestamp>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WaitKind {
    Question(Box<Question>),
    Approval {
        message: String,
        payload: Value,
        approver: Approver,
        /// An automation token may answer.
        automated: bool,
        /// The library tool that asked, to be run again once it is approved.
        call: Option<Box<Call>>,
    },
    Delay,
    Event {
        name: Text,
        matching: Map,
    },
    Call(Box<Call>),
    Child(Id),
    Handoff,
    /// For the frame's branches.
    Join,
    /// A branch that has ended, for its siblings.
    Done,
}

impl Wait {
    pub fn reason(&self) -> &'static str {
        match &self.kind {
            WaitKind::Question(_) => "question",
            WaitKind::Approval { .. } => "approval",
            WaitKind::Delay => "delay",
            WaitKind::Event { .. } => "event",
            WaitKind::Call(call) => match call.phase {
                Phase::Unknown(_) => "attention",
                Phase::BackingOff => "retry",
                _ => "call",
            },
            WaitKind::Child(_) => "child",
            WaitKind::Handoff => "handoff",
            WaitKind::Join | WaitKind::Done => "join",
        }
    }

    pub fn call_in_flight(&self) -> Option<&Call> {
        if let WaitKind::Call(call) = &self.kind {
            Some(&**call).filter(|call| call.phase == Phase::InFlight)
        } else {
            None
        }
    }
}

/// A question as it was shown.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Question {
    pub field: Text,
    pub text: String,
    pub kind: Type,
    pub purpose: Purpose,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub choices: Vec<Choice>,
    /// After an ambiguous reply, the positions of the choices that it could have meant.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub narrowed: Vec<usize>,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub suggested: Value,
    #[serde(skip_serializing_if = "is_default")]
    pub multiple: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub optional: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// A reply that lacked only "am" or "pm", for the next one to finish.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub begun: Option<String>,
    /// That the list was cut by its limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

impl Question {
    pub fn shown(&self) -> Vec<&Choice> {
        if self.narrowed.is_empty() {
            self.choices.iter().collect()
        } else {
            self.narrowed.iter().filter_map(|index| self.choices.get(*index)).collect()
        }
    }
}

/// What is done with the answer.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// It answers the frame's `ask` step.
    #[default]
    Step,
    /// It replaces the answer to this earlier `ask`, and the frame's step is tried again.
    Again(Text),
    /// A required input or parameter that nothing else could resolve.
    Value,
    /// Whether to use these remembered values.
    Confirm(Map),
    /// Which of several records a `limit: 1` list meant.
    Which,
    Person,
    NewPerson,
    /// The address to send a one-time code to.
    Address,
    Code,
    Upload,
    /// Whether to cancel, or else return to this question.
    Cancel(Box<Question>),
    /// Which answer to change, or else return to this question.
    Change(Box<Question>),
}

/// Outside work, recorded before it is done.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    /// The idempotency key: the same on every attempt.
    pub key: String,
    pub target: Target,
    /// Whether it may be repeated when its outcome is not known.
    pub repeatable: bool,
    pub attempt: u32,
    pub phase: Phase,
    pub timeout_ms: u64,
    /// How long to hold back before this attempt.
    #[serde(default)]
    pub pause_ms: u64,
    /// A library tool's finished sub-steps and approvals.
    #[serde(default)]
    pub journal: Map,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// Held back by `max_concurrency`.
    Queued,
    InFlight,
    BackingOff,
    /// It may or may not have happened, for this reason.
    Unknown(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    /// `person` holds only what is verified.
    Http {
        tool: Text,
        call: Authorized,
        person: Map,
    },
    Operator {
        tool: Text,
        call: Authorized,
    },
    /// A chat-completions request, without the model's name unless the agent gives one.
    Model {
        agent: Text,
        request: Value,
    },
    /// The code is made as it is sent, so that it is never stored.
    SendCode {
        via: Via,
        to: Text,
    },
}

impl Target {
    pub fn name(&self) -> &str {
        match self {
            Self::Http { tool, .. } | Self::Operator { tool, .. } => tool,
            Self::Model { agent, .. } => agent,
            Self::SendCode { .. } => "send_code",
        }
    }
}

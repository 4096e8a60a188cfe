//! What the engine asks of the transaction that it runs in.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Run, Status, Usage};
use crate::compile::Flow;
use crate::model::entity::Operation;
use crate::trust::{Authorized, Person};
use crate::value::{Id, Map, Text, Type, Value};

/// A fault of the store is not the engine's to handle: the implementation keeps it, answers as if nothing was
/// found, and abandons the transaction once the engine returns.
pub trait World {
    fn memory(&self, served: Option<&str>, name: &str) -> Option<Value>;
    fn person(&self, id: &str) -> Option<Person>;
    /// The first few people, or those that `search` finds.
    fn people(&self, search: Option<&str>) -> Vec<Person>;
    fn save_person(&self, person: &Person);
    fn fact(&self, name: &str) -> Option<Value>;
    fn search(&self, call: &Authorized) -> Value;
    /// Does one record operation, whole or not at all.
    fn records(&self, entity: &str, operation: Operation, call: &Authorized, hints: &Hints) -> Result<Found, Refusal>;
    fn owner_of(&self, entity: &str, id: &str) -> Option<Text>;
    /// Takes back the writes and the child runs of this segment.
    fn undo(&self);
    /// Puts what has been written so far beyond the reach of [`Self::undo`].
    fn keep(&self);

    /// Another flow of the run's own version.
    fn flow(&self, id: &str) -> Result<Arc<Flow>, String>;
    /// Runs a child until it waits, or gives how it ended.
    fn start_child(&self, child: Run) -> Option<Ending>;
    /// Takes up a child that failed or was cancelled with its parent.
    fn retry_child(&self, child: Id) -> Option<Ending>;
    /// The live run of this flow that already has the key.
    fn key_holder(&self, flow: &str, key: &str) -> Option<Id>;
    /// `Some` if the operator provides the tool, with whether it may be repeated.
    fn operator_tool(&self, name: &str) -> Option<bool>;
    /// Why an outside call could not even be tried.
    fn unavailable(&self, target: &super::Target) -> Option<String>;
    fn transcript(&self, scope: &str) -> Vec<Value>;
    fn save_transcript(&self, scope: &str, messages: &[Value]);

    /// What a reply that is no answer clearly asks for instead.
    fn digression(&self, text: &str) -> Option<Digression>;
    /// What a language model made of this turn's reply, if one was asked.
    fn second_opinion(&self, question: &str, kind: Type, labels: &[&str]) -> Option<String>;
    fn fresh_id(&self) -> Id;
    /// A steady count of microseconds, which times steps and orders events across runs.
    fn ticks(&self) -> u64;
}

/// What the run knows that bears on a record operation.
#[derive(Default)]
pub struct Hints<'a> {
    pub seen: Option<&'a std::collections::BTreeMap<Text, Seen>>,
    /// The instant behind a picked date and time.
    pub instant: Option<Timestamp>,
    /// Whether a list's `total` is needed.
    pub counted: bool,
    /// Fetch enough of a `limit: 1` list to tell whether several match.
    pub single: bool,
}

/// A record as the run last saw it: its version, and the fields that were tested.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Seen {
    pub version: i64,
    pub fields: Map,
}

#[derive(Default)]
pub struct Found {
    pub value: Value,
    /// Every record that the operation changed, roll-ups included.
    pub changed: Vec<Map>,
}

/// Why an operation was not done, in words for the customer.
#[derive(Clone, Debug, PartialEq)]
pub struct Refusal {
    /// The parameters at fault, the likeliest first.
    pub parameters: Vec<Text>,
    pub reason: String,
    /// A scoped record needs an owner, and nobody is being served.
    pub needs_person: bool,
}

impl Refusal {
    pub fn of(parameters: &[&str], reason: String) -> Self {
        Self { parameters: parameters.iter().copied().map(Text::from).collect(), reason, needs_person: false }
    }
}

/// How a child run ended.
#[derive(Clone, Debug)]
pub struct Ending {
    pub status: Status,
    pub output: Value,
    pub error: Option<String>,
    pub usage: Usage,
    pub committed: Vec<String>,
    pub steps: usize,
    pub seen: std::collections::BTreeMap<Text, Seen>,
}

impl Ending {
    pub fn of(run: &Run) -> Option<Self> {
        let Run { status, output, error, usage, committed, .. } = run;
        (!status.is_live()).then(|| Self {
            status: *status,
            output: output.clone(),
            error: error.clone(),
            usage: *usage,
            committed: committed.clone(),
            steps: run.steps,
            seen: run.seen.clone(),
        })
    }
}

#[derive(Clone, Debug)]
pub enum Digression {
    Flow(String),
    /// The answer to a frequently asked question.
    Answer(String),
}

/// Something for the runtime to do in the same transaction, unless the segment is undone.
#[derive(Clone, Debug)]
pub enum Effect {
    Raise {
        event: Text,
        payload: Map,
    },
    TellStaff(String),
    Activity {
        person: Text,
        text: String,
    },

    /// Store the file that came with the input.
    KeepFile(Id),
    Digress(Digression),
}

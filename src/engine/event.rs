use jiff::Timestamp;
use serde::ser::SerializeStruct;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;

use super::Effect;
use crate::value::{Id, Text};

/// One thing that happened in a run. It serializes as a line of `--json`.
#[derive(Clone, Debug)]
pub struct Event {
    /// Rises through a run, from 1. It is 0 in what chat says before there is a run.
    pub seq: u32,
    /// The step that it belongs to.
    pub step: Option<Text>,
    /// Such as `message`, `ask` or `run.completed`.
    pub kind: Text,
    /// When it happened.
    pub at: Timestamp,
    pub(crate) payload: Box<RawValue>,
    /// The run, its root and its parent.
    pub(crate) runs: [Option<Id>; 3],
    pub(crate) order: u64,
}

impl Event {
    pub(crate) fn new(kind: &str, at: Timestamp, payload: &impl Serialize) -> Self {
        let payload = serde_json::value::to_raw_value(payload).unwrap_or_default();
        Self { seq: 0, step: None, kind: kind.into(), at, payload, runs: [None; 3], order: 0 }
    }

    /// The id of the run that it belongs to.
    pub fn run_id(&self) -> Option<String> {
        self.runs[0].map(|id| id.as_run().into())
    }

    /// Its details, which differ by kind.
    pub fn payload(&self) -> serde_json::Value {
        serde_json::from_str(self.payload.get()).unwrap_or_default()
    }

    /// Whether it is said to the person in the conversation.
    pub fn is_speech(&self) -> bool {
        self.kind == "message" || self.kind == "ask"
    }

    /// Cuts it down to what a customer may see, and says whether any is left: what is said, and where the run stands.
    pub(crate) fn keep_for_customer(&mut self) -> bool {
        let is_status = ["run.started", "run.completed", "run.failed", "run.rejected", "run.cancelled"]
            .contains(&self.kind.as_str());
        if is_status {
            self.payload = Self::new("", self.at, &serde_json::Map::new()).payload;
        }
        is_status || self.is_speech() || self.kind == "run.waiting"
    }
}

impl Serialize for Event {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut event = out.serialize_struct("Event", 8)?;
        event.serialize_field("seq", &self.seq)?;
        for (key, id) in ["run_id", "root_run_id", "parent_run_id"].into_iter().zip(self.runs) {
            event.serialize_field(key, &id.map(Id::as_run))?;
        }
        event.serialize_field("step", &self.step)?;
        event.serialize_field("kind", &self.kind)?;
        event.serialize_field("at", &self.at)?;
        event.serialize_field("payload", &self.payload)?;
        event.end()
    }
}

/// A step that was taken: its id, how it went (`done`, `skipped`, `waiting`, `failed`, or the jump's label),
/// and the microseconds that it took.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trace(pub Text, pub Text, pub u64);

/// What one input led to.
#[derive(Default)]
pub struct Output {
    pub events: Vec<Event>,
    pub trace: Vec<Trace>,
    pub effects: Vec<Effect>,
}

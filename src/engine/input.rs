use super::{Ending, Status};
use crate::trust::Identity;
use crate::value::{Id, Map, Text, Value};

/// What moves a run on. One that names a wait which is already settled changes nothing.
#[derive(Clone, Debug)]
pub enum Input {
    Start,
    Reply(String),
    File {
        name: String,
        size: usize,
    },
    /// Put the open question again, after a digression.
    Return,
    Decide {
        wait: Text,
        decision: Decision,
    },
    /// A deadline has passed, or the process that held a call has gone.
    Timer {
        wait: Text,
    },
    Event {
        wait: Text,
        payload: Map,
    },
    CallEnded {
        wait: Text,
        attempt: u32,
        outcome: CallOutcome,
        elapsed_ms: u64,
    },
    /// From a library tool, while it runs.
    Note {
        wait: Text,
        attempt: u32,
        note: Note,
    },
    ChildEnded {
        child: Id,
        ending: Ending,
    },
    Resolve {
        wait: Text,
        resolution: Resolution,
    },
    End {
        status: Status,
        reason: String,
    },
    Retry,
}

#[derive(Clone, Debug)]
pub struct Decision {
    pub approved: bool,
    pub note: String,
    pub payload: Map,
    pub by: Identity,
}

#[derive(Clone, Debug)]
pub enum CallOutcome {
    Done(Value),
    /// It failed for certain. `transient` failures are worth another try if the step allows and it is safe.
    Failed {
        reason: String,
        transient: bool,
    },
    /// It was never acted on, so another try is safe whatever the tool.
    NotDone {
        reason: String,
        retry_after_ms: Option<u64>,
    },
    /// It happened, and its answer cannot be used.
    Unusable(String),
    /// It may or may not have happened.
    Unknown(String),
    NeedsApproval(Value),
}

#[derive(Clone, Debug)]
pub enum Note {
    Journal { name: Text, value: Value },
    Emit { name: Text, payload: Value },
    Title(String),
    Transcript { scope: String, messages: Option<Vec<Value>> },
}

/// An operator's word on a call whose outcome is not known, or on a handoff.
#[derive(Clone, Debug)]
pub enum Resolution {
    /// It happened, with this result.
    Done(serde_json::Value),
    /// It did not happen: make the call again.
    Retry,
    /// Fail the step, for this reason.
    Fail(String),
}

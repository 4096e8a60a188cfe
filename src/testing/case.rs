//! The format of a case. The doc comments are the descriptions in its schema.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::engine::Status;
use crate::model::{Either, Named};
use crate::value::{Duration, Plain};

/// A file of conversation tests, in `tests/`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct CaseFile {
    /// The cases. Each runs in a fresh store.
    pub cases: Vec<Case>,
}

/// One conversation, with what is expected of it.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Case {
    /// What it shows.
    pub name: String,
    /// The customer who talks; by default one called `customer`, or staff for a staff flow.
    #[serde(rename = "as")]
    pub customer: Option<String>,
    /// The member of staff who talks.
    pub staff: Option<String>,
    /// The customer that staff are serving.
    #[serde(rename = "for")]
    pub serving: Option<String>,
    /// The clock, in RFC 3339; by default 2030-01-07T09:00:00Z, a Monday.
    #[schemars(with = "Option<String>")]
    pub now: Option<jiff::Timestamp>,
    /// The app's settings.
    pub settings: Named<Plain>,
    /// Handles to profiles, whose fields count as verified.
    pub people: Named<Named<String>>,
    /// Entities to the records that are there at the start. `person_id` names a record's owner.
    pub records: Named<Vec<Plain>>,
    /// `false` leaves out the app's `data/`.
    pub sample_data: Option<bool>,
    /// Tool and agent names to what they give. A list gives one answer a call, and then repeats its last.
    pub mocks: Named<Either<Vec<Mock>, Mock>>,
    /// What is done and what is expected, in order.
    pub steps: Vec<Step>,
}

/// What an outside call gives.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Mock {
    /// An HTTP tool's response body, a command's output, or an agent's answer.
    pub returns: Option<Plain>,
    /// The call fails, for this reason.
    pub fails: Option<String>,
    /// The call times out, so that nobody knows whether it happened.
    pub times_out: bool,
    /// An agent calls these tools, with these arguments.
    pub calls: Named<Plain>,
}

/// One thing to do, or one to expect. In expected text, `...` stands for anything.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Step {
    /// Launch this flow.
    pub run: Option<String>,
    /// With `run`: its inputs.
    pub inputs: Named<Plain>,
    /// With `run`: the launch message.
    pub text: Option<String>,
    /// With `run`: launch it as a form, with nobody to ask.
    pub no_ask: bool,
    /// Say this. With no question open, it picks a flow.
    pub say: Option<String>,
    /// Upload a file of this name.
    pub upload: Option<String>,
    /// Approve what the last run waits for.
    pub approve: Option<Decision>,
    /// Reject what the last run waits for.
    pub reject: Option<Decision>,
    /// Settle a handoff or a call that needs attention: `done`, `retry` or `fail`.
    pub resolve: Option<Settlement>,
    /// Raise this business event.
    pub emit: Option<String>,
    /// With `emit`: its fields.
    pub payload: Named<Plain>,
    /// Move the clock on, and do what falls due.
    pub advance: Option<Duration>,
    /// From here on, this customer talks.
    #[serde(rename = "as")]
    pub customer: Option<String>,
    /// From here on, this member of staff talks.
    pub staff: Option<String>,
    /// With `staff`: the customer being served.
    #[serde(rename = "for")]
    pub serving: Option<String>,
    /// Expect this question to be open.
    pub asks: Option<String>,
    /// Expect the open question's choices to have exactly these labels.
    pub choices: Option<Vec<String>>,
    /// Expect the open question to have been asked again for this reason.
    pub error: Option<String>,
    /// Expect this message, after any that was expected before it.
    pub says: Option<String>,
    /// Expect that nothing said so far holds this text.
    pub never_says: Option<String>,
    /// Expect a call of this tool since the last action.
    pub calls: Option<String>,
    /// With `calls`: parameters that it must have.
    pub with: Option<Plain>,
    /// Expect exactly this many records of each entity, oldest first, with at least these fields.
    pub records: Named<Vec<Plain>>,
    /// Expect exactly these outbox entries since the last such step, each with at least these fields.
    pub outbox: Option<Vec<Plain>>,
    /// Expect the last run to have this status.
    #[schemars(with = "Option<String>")]
    pub status: Option<Status>,
    /// Expect the last run's output to have at least these fields.
    pub output: Option<Plain>,
    /// With an action: expect it to be refused, for a reason that holds this text.
    pub refused: Option<String>,
}

/// An answer to an approval.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Decision {
    /// The approval's step, where several are open.
    pub step: Option<String>,
    /// The member of staff who answers; by default the admin.
    pub staff: Option<String>,
    /// The customer who answers.
    #[serde(rename = "as")]
    pub customer: Option<String>,
    /// Why.
    pub note: String,
    /// Values for the flow.
    pub payload: Named<Plain>,
}

/// An operator's word.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Settlement {
    Done,
    Retry,
    Fail,
}

impl Step {
    pub const ACTIONS: [&str; 8] = ["run", "say", "upload", "approve", "reject", "resolve", "emit", "advance"];
    pub const EXPECTATIONS: [&str; 11] =
        ["asks", "choices", "error", "says", "never_says", "calls", "records", "outbox", "status", "output", "refused"];
    /// Keys that mean nothing without another.
    pub const COMPANIONS: [(&str, &str); 6] = [
        ("inputs", "run"),
        ("text", "run"),
        ("no_ask", "run"),
        ("payload", "emit"),
        ("for", "staff"),
        ("with", "calls"),
    ];
}

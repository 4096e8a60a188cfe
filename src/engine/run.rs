//! A run's state. Its serde form is the stored snapshot: add fields with defaults, and never rename one.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::agent::Conversing;
use super::challenge::Proving;
use super::{Question, Seen, Wait, WaitKind};
use crate::trust::{Identity, Source};
use crate::value::{Id, Map, Text, Value};

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Where a run stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// An outside call is in flight.
    Running,
    /// It waits for a reply, a decision, a time, an event or a child run.
    Waiting,
    /// An outside call may or may not have happened, and an operator must say which.
    NeedsAttention,
    /// It reached its end.
    Completed,
    /// An approval was refused or timed out.
    Rejected,
    /// A step failed.
    Failed,
    /// Someone cancelled it, or its question expired.
    Cancelled,
}

impl Status {
    /// Every status.
    pub const ALL: [Self; 7] = [
        Self::Running,
        Self::Waiting,
        Self::NeedsAttention,
        Self::Completed,
        Self::Rejected,
        Self::Failed,
        Self::Cancelled,
    ];

    /// The status as it is printed and stored.
    pub fn name(self) -> &'static str {
        ["running", "waiting", "needs_attention", "completed", "rejected", "failed", "cancelled"][self as usize]
    }

    /// Whether the run has not ended.
    pub fn is_live(self) -> bool {
        matches!(self, Self::Running | Self::Waiting | Self::NeedsAttention)
    }
}

impl std::str::FromStr for Status {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let unknown =
            || format!("`{name}` is not a status; {}", crate::source::spelling::hint(name, Self::ALL.map(Self::name)));
        Self::ALL.into_iter().find(|status| status.name() == name).ok_or_else(unknown)
    }
}

/// A variable, with where its value came from.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Var {
    #[serde(rename = "v")]
    pub value: Value,
    #[serde(rename = "s")]
    pub source: Source,
    /// The step that set it.
    #[serde(rename = "f", skip_serializing_if = "is_default")]
    pub from: Text,
    /// The answers that it depends on, the nearest last.
    #[serde(rename = "a", skip_serializing_if = "Vec::is_empty")]
    pub answers: Vec<Text>,
    /// The `ask` steps that have taken it. One that comes round again asks afresh.
    #[serde(rename = "p", skip_serializing_if = "Vec::is_empty")]
    pub passed: Vec<Text>,
    /// A committed write has used it.
    #[serde(skip_serializing_if = "is_default")]
    pub spent: bool,
    /// For an approval: the answers that it was given on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub covers: Vec<Text>,
    /// A list that was let go once its choices were shown, and is fetched again if they are needed.
    #[serde(skip_serializing_if = "is_default")]
    pub dropped: bool,
    /// A large value is stored once, beside the snapshot, under this id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub part: Option<Id>,
}

impl Var {
    pub fn new(value: impl Into<Value>, source: Source, from: &str) -> Self {
        Self { value: value.into(), source, from: from.into(), ..Self::default() }
    }
}

/// A question that can be returned to, and what has been overwritten since.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Mark {
    pub step: Text,
    pub undo: BTreeMap<Text, Option<Var>>,
    /// How many loops were open.
    #[serde(skip_serializing_if = "is_default")]
    pub depth: usize,
    /// It was in a round of a loop that has ended.
    #[serde(skip_serializing_if = "is_default")]
    pub sealed: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Loop {
    pub step: Text,
    pub items: Var,
    pub index: usize,
    /// What each round set, in chunks, so that a round does not rewrite the earlier ones.
    pub results: Vec<Var>,
    /// The names set in this round.
    pub set: Vec<Text>,
}

/// A line of execution: the run's own, or a parallel branch's.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Frame {
    /// Empty for the run's own frame; `step/branch/` for each level of branches.
    #[serde(skip_serializing_if = "is_default")]
    pub path: Text,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<Text>,
    /// The step to run or being waited on; `None` at the end of a list.
    pub at: Option<Text>,
    pub vars: BTreeMap<Text, Var>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wait: Option<Wait>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub trail: Vec<Mark>,
    /// By `ask` step: answers that were given before a return to an earlier question, and still hold.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub kept: BTreeMap<Text, Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub loops: Vec<Loop>,
    /// How often each step that calls outside has succeeded here; a part of the call's key.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub visits: BTreeMap<Text, u32>,
    /// Remembered names that the person has said not to use.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub declined: Vec<Text>,
    /// Why the next question is being asked again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refused: Option<String>,
    /// A read that nothing has been said about yet.
    #[serde(skip_serializing_if = "is_default")]
    pub unmentioned: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<Box<Conversing>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proving: Option<Box<Proving>>,
}

/// The step that waits for a child run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Caller {
    pub run: Id,
    /// The number of its last event before the call.
    pub seq: u32,
    pub step: Text,
    /// The calling steps from the root down.
    pub path: Vec<Text>,
    /// The child is the root of a tree of its own.
    pub isolated: bool,
    /// What the child returns may reach a write.
    #[serde(default, skip_serializing_if = "is_default")]
    pub writes: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub model_calls: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// The time spent in outside calls.
    pub working_ms: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    pub id: Id,
    pub flow: Text,
    pub identity: Identity,
    pub status: Status,
    /// The number of the last event.
    pub seq: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub root: Option<Id>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub caller: Option<Caller>,
    /// Nobody is there to confirm a remembered value or mend a refused one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unattended: bool,
    /// Its inputs are complete, and its first step may run.
    #[serde(default)]
    pub launched: bool,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub inputs: Map,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// Parents come before their branches.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub frames: Vec<Frame>,
    /// By record id: what the run's filters and conditions saw, to be checked again before a write.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub seen: BTreeMap<Text, Seen>,
    /// The writes and outside calls that cannot be undone; the first hundred.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub committed: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub refusals: u32,
    /// The steps taken since a person or a timer last moved it on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub steps: usize,
    #[serde(default, skip_serializing_if = "is_default")]
    pub usage: Usage,
    /// The model calls that its callers leave it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model_budget: Option<u64>,
    /// The chain of business events that led to it: its id, and its length so far.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chain: Option<(Id, u32)>,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub output: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl Run {
    pub fn new(id: Id, flow: &str, identity: Identity) -> Self {
        Self {
            id,
            flow: flow.into(),
            identity,
            status: Status::Waiting,
            seq: 0,
            root: None,
            caller: None,
            unattended: false,
            launched: false,
            inputs: Map::new(),
            title: None,
            key: None,
            frames: Vec::new(),
            seen: BTreeMap::new(),
            committed: Vec::new(),
            refusals: 0,
            steps: 0,
            usage: Usage::default(),
            model_budget: None,
            chain: None,
            output: Value::Null,
            error: None,
        }
    }

    pub fn root(&self) -> Id {
        self.root.unwrap_or(self.id)
    }

    pub fn parent(&self) -> Option<Id> {
        self.caller.as_ref().filter(|caller| !caller.isolated).map(|caller| caller.run)
    }

    /// What it is waiting for, each with its step. An ended run waits for nothing.
    pub fn waits(&self) -> impl Iterator<Item = (&str, &Wait)> {
        let frames = self.frames.iter().filter(|_| self.status.is_live());
        let all = frames.filter_map(|frame| Some((frame.at.as_deref().unwrap_or_default(), frame.wait.as_ref()?)));
        all.filter(|(_, wait)| !matches!(wait.kind, WaitKind::Join | WaitKind::Done))
    }

    pub fn question(&self) -> Option<&Question> {
        self.waits()
            .find_map(|(_, wait)| if let WaitKind::Question(question) = &wait.kind { Some(&**question) } else { None })
    }

    /// Every variable, for storing the large ones apart.
    pub fn vars_mut(&mut self) -> impl Iterator<Item = &mut Var> {
        self.frames.iter_mut().flat_map(|frame| {
            let in_loops = frame.loops.iter_mut().flat_map(|open| open.results.iter_mut().chain([&mut open.items]));
            frame
                .vars
                .values_mut()
                .chain(in_loops)
                .chain(frame.trail.iter_mut().flat_map(|mark| mark.undo.values_mut().flatten()))
        })
    }

    /// The customer being served: the identity's own, else the owner of a record that was picked.
    pub fn served(&self) -> Option<&str> {
        self.identity
            .person()
            .or_else(|| self.frames.iter().rev().find_map(|frame| frame.vars.get(SERVED)?.value.as_str()))
    }

    /// The answers that conversation memory may keep.
    pub fn answers<'a>(&'a self, flow: &'a crate::compile::Flow) -> impl Iterator<Item = (&'a str, &'a Value)> {
        let is_plain = |name: &str, value: &Value| {
            let names_record = flow.facts.questions.get(name).is_none_or(|question| question.names_record);
            let is_record = |value: &Value| matches!(value, Value::Reference(_) | Value::Map(_));
            !names_record
                && !value.is_empty()
                && !is_record(value)
                && !value.as_items().is_some_and(|items| items.iter().any(is_record))
        };
        let answered = self.frames.iter().flat_map(|frame| &frame.vars).filter(|(_, var)| var.source == Source::Answer);
        answered.map(|(name, var)| (name.as_str(), &var.value)).filter(move |(name, value)| is_plain(name, value))
    }

    /// The run without its working state: what a tool may know of it.
    pub fn outline(&self) -> Self {
        let Self { id, status, seq, root, caller, inputs, .. } = self;
        Self {
            status: *status,
            seq: *seq,
            root: *root,
            caller: caller.clone(),
            inputs: inputs.clone(),
            ..Self::new(*id, &self.flow, self.identity.clone())
        }
    }

    /// Lets go of the working state of a run that can never go on.
    pub fn trim(&mut self) {
        if matches!(self.status, Status::Completed | Status::Rejected) {
            self.frames.clear();
            // A caller takes these over from its child.
            if self.caller.is_none() {
                (self.seen, self.steps) = Default::default();
            }
        }
    }
}

/// Hidden variables, which a return to an earlier question undoes like any other.
pub(super) const SERVED: &str = "$served";
pub(super) const PICKED_INSTANT: &str = "$instant";
pub(super) const LAST_READ: &str = "$read";

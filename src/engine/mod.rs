//! The state machine: a checked flow, a run and one input give the run's next state, its events and its effects.
//!
//! It does no I/O. Time comes in with the input, and look-ups and record operations go through [`World`].

mod agent;
mod answer;
mod ask;
mod calls;
mod challenge;
mod choices;
mod event;
mod fault;
mod input;
pub mod launch;
mod machine;
mod nesting;
mod pause;
mod repair;
mod resolve;
mod run;
mod steps;
mod tool;
mod wait;
mod world;

pub use challenge::hash_code;
pub use event::{Event, Output, Trace};
pub use input::{CallOutcome, Decision, Input, Note, Resolution};
pub use machine::{Setting, advance};
pub use run::{Caller, Run, Status, Usage, Var};
pub use wait::{Call, Phase, Purpose, Question, Target, Wait, WaitKind};
pub use world::{Digression, Effect, Ending, Found, Hints, Refusal, Seen, World};

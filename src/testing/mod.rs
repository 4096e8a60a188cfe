//! Conversation tests: cases that authors write, record, or have found for them.

mod case;
mod coverage;
mod expect;
mod explore;
mod invent;
mod junit;
mod play;
mod record;
mod suite;

pub use case::CaseFile;
pub use explore::explore;
pub use junit::junit;
pub use record::Recorder;
pub use suite::{Outcome, Suite};

//! A reply to a typed value, a choice, a repair command or a flow. A wrong reading is worse than none.

mod choice;
mod read;
mod repair;
mod route;
mod slots;
mod terms;
mod tokens;

pub use choice::{Choice, Picked, is_numbered, pick, pick_several};
pub use read::Hearing;
pub use repair::Repair;
pub use route::{Route, Routed, Router, is_same_question};
pub use slots::find_slots;
pub use terms::{Embedder, dot, terms};
pub use tokens::words;

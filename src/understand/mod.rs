//! A reply to a typed value, a choice, a repair command or a flow. A wrong reading is worse than none.

mod choice;
mod repair;
mod tokens;
mod typed;

pub use choice::{Choice, Picked, is_numbered, pick, pick_several};
pub use repair::Repair;
pub use typed::{Heard, Hearing};

//! Files to text, text to a YAML tree with spans, and the diagnostic type.

mod de;
mod diagnostic;
mod file;
pub mod folder;
pub mod limits;
pub mod spelling;
mod traps;
mod yaml;

pub use de::{CARRIED_KEYS, Reader};
pub use diagnostic::{Diagnostic, Level, Span};
pub use file::{Files, SourceFile};
pub use yaml::Node;

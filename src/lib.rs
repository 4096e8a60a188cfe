//! Runs business flows written in YAML: they ask questions, call tools and send messages, and every turn is on disk
//! before it is answered.
//!
//! Open a [`Runtime`], take a [`Workspace`], get an [`App`] from it, and send it [`Message`]s.
//!
//! ```
//! use askflow::{Identity, Options, Runtime, Start, Status};
//!
//! let workspace = Runtime::open(":memory:", Options::default())?.workspace("acme", "main")?;
//! let clinic = workspace.draft("flows/clinic", false)?;
//! let mut turn = clinic.start(Identity::customer("ana"), Start::flow("book"))?;
//! let run = turn.run_id.clone().unwrap();
//! for reply in ["Ana Silva", "Dr Rao", "2", "1", "A check-up"] {
//!     turn = workspace.reply(&run, reply)?;
//! }
//! assert_eq!(turn.status, Some(Status::Completed));
//! # Ok::<(), askflow::Error>(())
//! ```
//!
//! `examples/embed.rs` also registers a Rust function as a tool, with its [`ToolContext`].
#![warn(missing_docs)]

// Each of these may use only those above it.
mod source;

mod value;

mod model;

mod compile;

mod understand;

mod trust;

mod engine;

mod store;

mod records;

mod tools;

mod bundle;

mod runtime;

mod testing;

mod server;

#[doc(hidden)]
pub mod cli;

pub use compile::validate::{Validation, validate};
pub use engine::launch::InputErrors;
pub use engine::{Event, Resolution, Status};
pub use model::Surface;
pub use records::import::{ImportOptions, Imported, Problem};
pub use records::knowledge::Passage;
pub use runtime::{
    Answer, App, Error, InstallOptions, Listing, Message, Options, Plan, Result, RunFilter, Runtime, Start, Turn,
    Verdict, Workspace,
};
pub use source::folder::FileError;
pub use source::{Diagnostic, Level};
pub use store::StoreError;
pub use store::apps::Binding;
pub use store::outbox::Outgoing;
pub use tools::{Config, LibraryTool, ToolContext, ToolError};
pub use trust::{Identity, Role};

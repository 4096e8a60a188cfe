//! An app's files to checked flows: the graph, the data flow, the type of each question, and the rules.

mod app;
mod assignment;
pub mod diagram;
mod facts;
mod flow;
mod graph;
mod layout;
mod names;
mod program;
pub mod report;
pub mod rules;
mod tool;
pub mod validate;

pub use app::{App, Catalog, KnowledgeFile};
pub use facts::{Facts, Shape};
pub use flow::{Flow, Step};
pub use layout::{Index, Layout, OWNER};
pub use names::Reading;
pub use program::{Compiled, Program, compile_flow, in_parallel};
pub use tool::Tool;

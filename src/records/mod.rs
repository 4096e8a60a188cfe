//! Entities, people and knowledge. Everything here runs inside a transaction that someone else commits.

mod aggregate;
mod availability;
mod books;
mod computed;
mod events;
pub mod export;
mod fields;
mod filter;
pub mod import;
mod keys;
pub mod knowledge;
pub mod migrate;
mod operations;
pub mod people;
mod query;
mod quoting;
mod rules;
pub mod sheet;
mod write;

pub use books::{Books, Failure, Record};
pub use filter::sort_of;
pub use keys::remove_all_keys;
pub use query::Query;

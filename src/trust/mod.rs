//! Who is acting, where each value came from, and the only way to make a call that a tool will accept.

mod authorize;
mod identity;
mod person;
mod source;

pub use authorize::{Authorized, Parameter, Scope};
pub use identity::{Identity, Role};
pub use person::Person;
pub use source::Source;

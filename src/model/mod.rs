//! What an app declares. The doc comments on these types are the descriptions in `schemas/`.

mod agent;
mod availability;
mod choice;
mod computed;
mod either;
pub mod entity;
pub mod flow;
pub mod http;
mod input;
pub mod manifest;
mod mapping;
mod operation;
pub mod schema;
pub mod step;

pub use agent::Agent;
pub use choice::Offer;
pub use either::Either;
pub use entity::{Entity, Field};
pub use input::{Expected, Input};
pub use manifest::{Manifest, Setting};
pub use mapping::{InputMap, Mapping};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::value::{Plain, Value};

/// Fields that carry authority. They come from the runtime's context, and from nowhere else.
pub const AUTHORITY_FIELDS: [&str; 10] = [
    "workspace_id",
    "tenant_id",
    "installation_id",
    "organization_id",
    "customer_id",
    "person_id",
    "context",
    "created_by",
    "updated_by",
    "expand",
];

/// What `$context.` can name.
pub const CONTEXT_NAMES: [&str; 14] = [
    "person_id",
    "customer_id",
    "tenant_id",
    "organization_id",
    "workspace_id",
    "installation_id",
    "surface",
    "role",
    "staff",
    "conversation_id",
    "run_id",
    "root_run_id",
    "now",
    "today",
];

/// Names that the runtime provides, beside the authority fields.
pub const BUILT_IN_NAMES: [&str; 7] = ["person", "constants", "settings", "now", "today", "items_text", "launch_text"];

/// Whether a name is the runtime's, so that no answer, input or output can take it.
pub fn is_reserved(name: &str) -> bool {
    AUTHORITY_FIELDS.contains(&name) || ["person", "constants", "settings"].contains(&name)
}

/// Who a flow or tool is offered to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Surface {
    /// The business's customers.
    Customer,
    /// The business's own people and programs.
    Staff,
}

impl Surface {
    /// The surface as flows spell it.
    pub fn name(self) -> &'static str {
        if self == Self::Customer { "customer" } else { "staff" }
    }
}

/// A map whose keys are the author's, in the order written.
pub type Named<T> = indexmap::IndexMap<String, T>;

/// Fixed values by name.
pub fn fixed_values(values: &Named<Plain>) -> crate::value::Map {
    values.iter().map(|(name, value)| (name, value.0.clone())).collect()
}

/// The value at a dotted path among fixed values.
pub fn fixed_at<'a>(values: &'a Named<Plain>, path: &str) -> Option<&'a Value> {
    let (name, rest) = crate::value::split_path(path);
    values.get(name)?.0.at(rest)
}

fn yes() -> bool {
    true
}

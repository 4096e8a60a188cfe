//! An app's manifest and settings.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Either, Expected, Named, Offer};
use crate::value::{Plain, Type};

/// An app's `manifest.yaml`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Manifest {
    /// The app's id: lower-case letters, digits, `-`, `_` and `.`.
    pub id: String,
    /// What people see it called.
    pub name: Option<String>,
    /// A semantic version, such as 1.2.0.
    pub version: String,
    /// What it does. A marketplace is searched by this.
    pub description: Option<String>,
    /// The entities; checked against the folder.
    pub entities: Option<Vec<String>>,
    /// The flows; checked against the folder.
    pub flows: Option<Vec<String>>,
    /// The HTTP tools; checked against the folder.
    pub http_tools: Option<Vec<String>>,
    /// The connections; checked against the folder.
    pub connections: Option<Vec<String>>,
    /// The business events that an `emit` step may raise.
    pub events: Vec<String>,
    /// What the app may do: `storage.read`, `storage.write`, `storage.update`, `storage.delete`.
    pub permissions: Vec<String>,
    /// Phrases that start flows.
    pub triggers: Vec<Trigger>,
    /// Values to pick out of messages and remember.
    pub conversation_slots: Vec<Slot>,
    /// Settings that the operator can change.
    pub settings: Option<Settings>,
}

/// Settings as a list with `key`s, or as a map.
pub type Settings = Either<Vec<Setting>, Named<Setting>>;

/// A file in `settings/`.
#[derive(Deserialize, JsonSchema)]
pub struct SettingsFile {
    /// Settings that the operator can change.
    pub settings: Settings,
}

/// Phrases that start a flow.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Trigger {
    /// The name by which a message can suggest it.
    pub id: Option<String>,
    /// The flow that it starts.
    pub workflow: String,
    /// What it listens for.
    #[serde(default, rename = "match")]
    pub matching: Matching,
}

/// What a trigger listens for.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct Matching {
    /// Things people say to start the flow.
    #[serde(default)]
    pub intents: Vec<String>,
}

/// A value to pick out of messages and remember.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Slot {
    /// The variable's name.
    pub id: String,
    /// Words that stand beside the value in a message.
    #[serde(default)]
    pub labels: Vec<String>,
    /// Its type.
    #[serde(default)]
    pub kind: Type,
    /// The part of the profile that it may come from: `person_name`, `email` or `phone`.
    pub identity: Option<String>,
    /// A message of `prefix:value` sets it.
    pub chip_prefix: Option<String>,
}

/// A setting that the operator can change.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Setting {
    /// Its name, where settings are a list.
    pub key: String,
    /// Its type.
    #[serde(rename = "type")]
    pub kind: Type,
    /// Whether an install must give it, if it has no default.
    pub required: bool,
    /// Its value until it is set.
    pub default: Option<Plain>,
    /// What it is for.
    pub description: Option<String>,
    /// The allowed values.
    pub options: Vec<Offer>,
    /// The same as `options`.
    pub enum_values: Vec<Offer>,
    /// The least value.
    pub min: Option<Plain>,
    /// The greatest value.
    pub max: Option<Plain>,
}

impl Setting {
    pub fn expected(&self) -> Expected {
        let options = self.options.iter().chain(&self.enum_values).cloned().collect();
        let (min, max) = (self.min.clone().map(|min| min.0), self.max.clone().map(|max| max.0));
        Expected { options, min, max, ..Expected::of(self.kind) }
    }
}

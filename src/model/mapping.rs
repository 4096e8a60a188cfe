use schemars::JsonSchema;
use serde::Deserialize;

use super::Named;
use crate::value::{Plain, Value};

/// Where a parameter's value comes from.
#[derive(Clone, Debug, PartialEq)]
pub enum Mapping {
    /// A dotted path that starts at a variable.
    Name(String),
    Literal(Value),
    Constant(String),
    Setting(String),
    Context(String),
    List(Vec<Mapping>),
}

impl Mapping {
    pub fn of(written: &Value) -> Self {
        let text = match written {
            Value::Text(text) => text.as_str(),
            Value::List(items) => return Self::List(items.iter().map(Self::of).collect()),
            other => return Self::Literal(other.clone()),
        };
        if let Some(raw) = text.strip_prefix("$literal:") {
            let exact = Value::from(raw).as_number().map(Value::Number);
            return Self::Literal(Value::parse_json(raw).map_or_else(|_| raw.into(), |json| exact.unwrap_or(json)));
        }
        match text.split_once('.') {
            Some(("$constants", path)) => Self::Constant(path.to_owned()),
            Some(("$settings", key)) => Self::Setting(key.to_owned()),
            Some(("$context", name)) => Self::Context(name.to_owned()),
            _ => Self::Name(text.to_owned()),
        }
    }

    /// The mapping itself, or the items of a list.
    pub fn parts(&self) -> Vec<&Self> {
        if let Self::List(items) = self { items.iter().flat_map(Self::parts).collect() } else { vec![self] }
    }
}

/// Parameter names to sources: `name.path`, `$literal:RAW`, `$constants.path`, `$settings.key`, `$context.name`,
/// or a bare number or boolean. Dotted keys nest.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(from = "Named<Plain>")]
#[schemars(with = "Named<Plain>")]
pub struct InputMap(pub Vec<(String, Mapping)>);

impl From<Named<Plain>> for InputMap {
    fn from(written: Named<Plain>) -> Self {
        fn flatten(key: String, value: &Value, into: &mut Vec<(String, Mapping)>) {
            match value.as_map().filter(|nested| !nested.is_empty()) {
                Some(nested) => nested.iter().for_each(|(inner, value)| flatten(format!("{key}.{inner}"), value, into)),
                None => into.push((key, Mapping::of(value))),
            }
        }
        let mut entries = Vec::with_capacity(written.len());
        written.into_iter().for_each(|(key, value)| flatten(key, &value.0, &mut entries));
        Self(entries)
    }
}

impl InputMap {
    pub fn get(&self, key: &str) -> Option<&Mapping> {
        self.0.iter().find(|(name, _)| name == key).map(|(_, mapping)| mapping)
    }
}

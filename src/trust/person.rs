use serde::{Deserialize, Serialize};

use crate::value::{Map, Text, Value};

/// A customer's profile, shared by the apps of a workspace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Person {
    pub id: Text,
    /// `name`, `email`, `phone`, and whatever else the operator has recorded.
    pub fields: Map,
    /// The fields that are proven to be theirs.
    pub verified: Vec<Text>,
    pub tags: Vec<Text>,
}

impl Person {
    pub fn new(id: &str) -> Self {
        Self { id: id.into(), ..Self::default() }
    }

    /// Sets a field. A changed value is no longer verified, unless this says so.
    pub fn set(&mut self, field: &str, value: Value, verified: bool) {
        let verified = !value.is_empty()
            && (verified || self.fields.get(field) == Some(&value) && self.verified.iter().any(|known| known == field));
        self.verified.retain(|known| known != field);
        self.verified.extend(verified.then(|| field.into()));
        if value.is_empty() {
            self.fields.remove(field);
        } else {
            self.fields.insert(field, value);
        }
    }

    /// What an outside tool may be told: the id and the verified fields.
    pub fn proven(&self) -> Map {
        let proven = self.fields.iter().filter(|(field, _)| self.verified.iter().any(|known| known == field));
        proven.map(|(field, value)| (field, value.clone())).collect::<Map>().with("id", self.id.clone())
    }

    pub fn name(&self) -> &str {
        self.fields.text("name").unwrap_or(&self.id)
    }

    /// The profile as templates and reports see it.
    pub fn to_map(&self) -> Map {
        let list = |names: &[Text]| names.iter().cloned().map(Value::from).collect::<Vec<_>>();
        let mut map = Map::new().with("id", self.id.clone());
        map.merge(&self.fields);
        map.with("id", self.id.clone()).with("verified", list(&self.verified)).with("tags", list(&self.tags))
    }
}

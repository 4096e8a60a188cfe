use std::sync::Arc;

use super::{Text, Value, split_path};

/// Fields in the order they were written. Records are small, so a scan beats a hash.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Map(Vec<(Text, Value)>);

impl Map {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.0.iter().find(|(name, _)| name == key).map(|(_, value)| value)
    }

    /// The field's value, unless it is missing, null or blank.
    pub fn filled(&self, key: &str) -> Option<&Value> {
        self.get(key).filter(|value| !value.is_empty())
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_str()
    }

    pub fn insert(&mut self, key: impl Into<Text>, value: impl Into<Value>) {
        *self.slot(key.into()) = value.into();
    }

    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.insert(key, value);
        self
    }

    /// Inserts at a dotted path, making the maps on the way.
    pub fn insert_at(&mut self, path: &str, value: Value) {
        let (key, rest) = split_path(path);
        let slot = self.slot(key.into());
        match slot {
            _ if rest.is_empty() => *slot = value,
            Value::Map(inner) => Arc::make_mut(inner).insert_at(rest, value),
            _ => {
                let mut inner = Map::new();
                inner.insert_at(rest, value);
                *slot = inner.into();
            }
        }
    }

    fn slot(&mut self, key: Text) -> &mut Value {
        let index = self.0.iter().position(|(name, _)| *name == key).unwrap_or_else(|| {
            self.0.push((key, Value::Null));
            self.0.len() - 1
        });
        &mut self.0[index].1
    }

    pub fn remove(&mut self, key: &str) -> Option<Value> {
        let index = self.0.iter().position(|(name, _)| name == key)?;
        Some(self.0.remove(index).1)
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&str, &mut Value) -> bool) {
        self.0.retain_mut(|(key, value)| keep(key, value));
    }

    /// Lays `other`'s fields over this map's.
    pub fn merge(&mut self, other: &Map) {
        other.iter().for_each(|(key, value)| self.insert(key, value.clone()));
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value))
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.iter().map(|(key, _)| key)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// The keys must differ.
impl<K: Into<Text>> FromIterator<(K, Value)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, Value)>>(entries: I) -> Self {
        Self(entries.into_iter().map(|(key, value)| (key.into(), value)).collect())
    }
}

impl From<Vec<(Text, Value)>> for Map {
    fn from(entries: Vec<(Text, Value)>) -> Self {
        Self(entries)
    }
}

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Identity, Source};
use crate::model::entity::Operation;
use crate::model::{AUTHORITY_FIELDS, Entity};
use crate::value::{Map, Text, Type, Value, split_path};

/// Whose scoped records a query may see. Every query takes one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scope(Option<Text>);

impl Scope {
    /// For the operator's own commands, and for uniqueness, capacity and roll-ups, which count everyone's records.
    pub const EVERYONE: Self = Self(None);

    pub fn of(identity: &Identity) -> Self {
        Self(identity.person().map(Text::from))
    }

    /// The owner that records of `entity` must have to be seen.
    pub fn owner_for(&self, entity: &Entity) -> Option<&str> {
        self.0.as_deref().filter(|_| entity.owned)
    }
}

/// A value on its way to a tool.
#[derive(Clone, Debug)]
pub struct Parameter {
    /// The dotted key.
    pub key: Text,
    pub value: Value,
    pub source: Source,
    /// The step, constant or name that it came from.
    pub from: Text,
    /// The answers that it depends on, the nearest last.
    pub answers: Vec<Text>,
}

/// The dotted keys that were removed.
pub type Stripped = Vec<Text>;

/// Parameters that have passed the trust boundary. Tools accept nothing else.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Authorized {
    parameters: Map,
    scope: Scope,
    /// Who owns what it creates.
    served: Option<Text>,
    expand: Vec<Text>,
}

impl Authorized {
    /// Strips authority from every source but the context. `expand` must come from the flow's constants.
    pub fn new(
        given: &[Parameter],
        entity: Option<(&Entity, Operation)>,
        identity: &Identity,
        served: Option<&str>,
        expand: Option<&Value>,
    ) -> (Self, Stripped) {
        let mut stripper = Stripper { entity, stripped: Vec::new() };
        let mut parameters = Map::new();
        for parameter in given {
            let mut value = parameter.value.clone();
            if parameter.source == Source::Context && parameter.key != "expand"
                || stripper.keeps(&parameter.key, &mut value)
            {
                parameters.insert_at(&parameter.key, value);
            }
        }
        let served = identity.person().or(served).map(Text::from);
        (
            Self {
                parameters,
                scope: Scope::of(identity),
                served,
                expand: expand.map(Value::names).unwrap_or_default(),
            },
            stripper.stripped,
        )
    }

    pub fn parameters(&self) -> &Map {
        &self.parameters
    }

    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    pub fn served(&self) -> Option<&str> {
        self.served.as_deref()
    }

    pub fn expand(&self) -> &[Text] {
        &self.expand
    }
}

struct Stripper<'a> {
    entity: Option<(&'a Entity, Operation)>,
    stripped: Stripped,
}

impl Stripper<'_> {
    fn is_authority(&self, name: &str) -> bool {
        let name = name.trim();
        AUTHORITY_FIELDS.iter().any(|field| field.eq_ignore_ascii_case(name))
            || self.entity.is_some_and(|(entity, _)| entity.owner_field() == Some(name))
    }

    /// Whether the value at `key` may stay, after taking out what may not.
    fn keeps(&mut self, key: &str, value: &mut Value) -> bool {
        let field = self.entity.and_then(|(entity, operation)| entity.field(operation.field_of(key)?));
        if field.is_some_and(|field| field.kind == Type::Json && !self.is_authority(&field.name)) {
            return true;
        }
        let names_fields = self.entity.is_some_and(|(_, operation)| !operation.stores())
            && ["sort", "group_by", "field"].contains(&split_path(key).0);
        let named = || {
            value
                .names()
                .iter()
                .flat_map(|name| name.split(['-', ' ', ':']).map(Text::from).collect::<Vec<_>>())
                .find(|name| self.is_authority(name))
        };
        if key.split('.').any(|part| self.is_authority(part)) {
            self.stripped.push(key.into());
            return false;
        }
        if let Some(name) = names_fields.then(named).flatten() {
            self.stripped.push(format!("{key}.{name}").into());
            return false;
        }
        match value {
            Value::Map(map) => Arc::make_mut(map).retain(|inner, value| self.keeps(&format!("{key}.{inner}"), value)),
            Value::List(items) => Arc::make_mut(items)
                .iter_mut()
                .filter(|item| matches!(item, Value::Map(_) | Value::List(_)))
                .for_each(|item| _ = self.keeps(key, item)),
            _ => {}
        }
        true
    }
}

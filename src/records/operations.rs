//! The entity tools.

use std::collections::HashMap;

use super::books::Result;
use super::filter::{misuse, sort_of};
use super::write::Change;
use super::{Books, Record};
use crate::engine::Hints;
use crate::model::Entity;
use crate::model::entity::{Concurrency, Operation};
use crate::trust::{Authorized, Scope};
use crate::value::{Id, Map, Text, Type, Value};

const DEFAULT_LIMIT: usize = 50;
/// How many of the records that a `limit: 1` list matched are offered to pick from.
const CANDIDATES: usize = 50;

/// A list result. `total` is null where nothing reads it and counting would cost a scan.
pub(super) fn listing(items: Vec<Value>, total: Option<usize>) -> Map {
    Map::new().with("items", items).with("total", total)
}

impl Books<'_> {
    /// `renamed` pairs a field's name in the run's version of the app with its name in the installed one.
    pub fn perform(
        &self,
        entity: &str,
        operation: Operation,
        call: &Authorized,
        hints: &Hints,
        renamed: &[(Text, Text)],
    ) -> Result<Value> {
        let entity = self.entity(entity)?;
        let mut parameters = std::borrow::Cow::Borrowed(call.parameters());
        renamed.iter().for_each(|(old, new)| rename(parameters.to_mut(), old, new));
        let scope = call.scope();
        let mut labels = HashMap::new();
        let mut shown = |record: Record| {
            let mut fields = self.present_with(&entity, record, scope, call.expand(), &mut labels)?;
            renamed.iter().for_each(|(old, new)| {
                fields.get(new).cloned().into_iter().for_each(|value| fields.insert(old.clone(), value))
            });
            Ok(Value::from(fields))
        };
        if operation.writes() {
            self.guard()?;
        }
        let named =
            |deleted: bool| self.find(&entity, parameters.get("id").unwrap_or(&Value::Null), scope, "id", deleted);
        let mut given = if operation.stores() { parameters.clone().into_owned() } else { Map::new() };
        given.retain(|key, _| !operation.controls().contains(&key));
        let change = Change { given: &given, scope, served: call.served(), picked: hints.instant };
        let record = match operation {
            Operation::List => return self.list(&entity, scope, &parameters, hints, &mut shown),
            Operation::Aggregate => return self.aggregate(&entity, scope, &parameters),
            Operation::Availability => return self.availability(&entity, scope, &parameters),
            Operation::Get => named(false)?,
            Operation::Restore => self.restore(&entity, &named(true)?)?,
            Operation::Create => {
                self.recheck_parents(&entity, &given, scope, hints)?;
                self.create(&entity, &change, &Map::new()).and_then(|record| self.save_codes().map(|()| record))?
            }
            Operation::Update => {
                let before = self.rechecked(&entity, named(false)?, scope, &parameters, hints, renamed)?;
                self.recheck_parents(&entity, &given, scope, hints)?;
                self.update(&entity, &before, &change)?
            }
            Operation::Delete => {
                self.delete(&entity, self.rechecked(&entity, named(false)?, scope, &parameters, hints, renamed)?)?
            }
        };
        shown(record)
    }

    fn list(
        &self,
        entity: &Entity,
        scope: &Scope,
        parameters: &Map,
        hints: &Hints,
        shown: &mut dyn FnMut(Record) -> Result<Value>,
    ) -> Result<Value> {
        let count = |name: &str, default: usize| match self
            .converted(Type::Integer, parameters.get(name).unwrap_or(&Value::Null), name)?
            .as_integer()
        {
            Some(count) => usize::try_from(count).or_else(|_| misuse(name, format!("`{name}` cannot be negative."))),
            None => Ok(default),
        };
        let (skip, limit) = (count("skip", 0)?, if hints.single { CANDIDATES } else { count("limit", DEFAULT_LIMIT)? });
        let mut query = self.filtered(entity, scope, "filter", parameters.get("filter"))?;
        query.sort = parameters.get("sort").map(sort_of).unwrap_or_default();
        let mut found = self.first(entity, &query, skip, limit.saturating_add(1))?;
        let more = found.len() > limit;
        found.truncate(limit);
        let total = match more || found.is_empty() && skip > 0 {
            true => hints.counted.then(|| self.count(entity, &query)).transpose()?,
            false => Some(skip + found.len()),
        };
        let list = listing(found.into_iter().map(shown).collect::<Result<_>>()?, total);
        Ok(if more { list.with("more", true) } else { list }.into())
    }

    /// Refuses the write unless the record meets its preconditions, and is still as the run saw it.
    fn rechecked(
        &self,
        entity: &Entity,
        record: Record,
        scope: &Scope,
        parameters: &Map,
        hints: &Hints,
        renamed: &[(Text, Text)],
    ) -> Result<Record> {
        let noun = entity.noun();
        if !self.filtered(entity, scope, "if", parameters.get("if"))?.admits(&record) {
            return self.refuse(&["id"], "precondition", &[("what", &noun)]);
        }
        let is_version = |version: &Value| record.get("version").equals(version);
        let is_as_seen = hints.seen.and_then(|seen| seen.get(&record.id.as_record())).is_none_or(|seen| {
            let now =
                |field: &str| record.get(renamed.iter().find(|(old, _)| old == field).map_or(field, |(_, new)| new));
            let unchanged = seen.fields.iter().all(|(field, value)| {
                now(field).equals(value) || entity.field(field).is_none() && entity.relation_named(field).is_some()
            });
            unchanged && (entity.concurrency != Some(Concurrency::Optimistic) || is_version(&seen.version.into()))
        });
        if !is_as_seen || !parameters.get("expected_version").is_none_or(is_version) {
            return self.refuse(&["id"], "changed", &[("what", &noun)]);
        }
        self.recheck_parents(entity, &record.fields, scope, hints).map(|()| record)
    }

    /// Refuses a write under a parent whose status is no longer the one that the run tested: a line of an order that
    /// has started cooking.
    fn recheck_parents(&self, entity: &Entity, fields: &Map, scope: &Scope, hints: &Hints) -> Result<()> {
        let Some(seen) = hints.seen.filter(|seen| !seen.is_empty()) else { return Ok(()) };
        for (field, target) in
            entity.relations().filter_map(|(field, target)| Some((field, self.app.entities.get(target)?)))
        {
            let Some(parent) =
                fields.filled(&field.name).and_then(|name| self.find(target, name, scope, &field.name, false).ok())
            else {
                continue;
            };
            let tested = seen.get(&parent.id.as_record()).and_then(|seen| seen.fields.get(target.status_field()));
            if tested.is_some_and(|status| !parent.get(target.status_field()).equals(status)) {
                return self.refuse(&[&field.name], "changed", &[("what", &target.noun())]);
            }
        }
        Ok(())
    }

    /// A record as a flow sees it: each relation carries its label, or is the related record if it is expanded.
    pub fn present(&self, entity: &Entity, record: Record, scope: &Scope, expand: &[Text]) -> Result<Map> {
        self.present_with(entity, record, scope, expand, &mut HashMap::new())
    }

    fn present_with(
        &self,
        entity: &Entity,
        record: Record,
        scope: &Scope,
        expand: &[Text],
        loaded: &mut HashMap<Id, Option<Record>>,
    ) -> Result<Map> {
        let mut fields = record.fields;
        for (field, target) in
            entity.relations().filter_map(|(field, target)| Some((field, self.app.entities.get(target)?)))
        {
            let Some(id) = fields.text(&field.name).and_then(Id::of_record) else { continue };
            if let std::collections::hash_map::Entry::Vacant(slot) = loaded.entry(id) {
                slot.insert(
                    self.load(&target.id, id)?
                        .filter(|related| !related.is_deleted() && super::Query::new(target, scope).admits(related)),
                );
            }
            let Some(related) = loaded[&id].clone() else { continue };
            fields.insert(&field.name, Value::reference(id.as_record(), related.label(target)));
            if expand.iter().any(|name| entity.relation_named(name).is_some_and(|(named, _)| named.name == field.name))
            {
                let name =
                    field.name.strip_suffix("_id").filter(|short| entity.field(short).is_none()).unwrap_or(&field.name);
                fields.insert(name, self.present_with(target, related, scope, &[], loaded)?);
            }
        }
        Ok(fields)
    }
}

fn rename(parameters: &mut Map, old: &str, new: &str) {
    parameters.remove(old).into_iter().for_each(|value| parameters.insert(new, value));
    parameters.retain(|key, value| {
        match value {
            Value::Map(inner) if key == "filter" || key == "if" => rename(std::sync::Arc::make_mut(inner), old, new),
            Value::Text(name)
                if ["sort", "field", "group_by"].contains(&key) && name.trim_start_matches('-') == old =>
            {
                *name = name.replace(old, new).into()
            }
            _ => {}
        }
        true
    });
}

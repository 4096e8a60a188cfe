//! Filling in a record: given values in their types, defaults, codes, its instant and its owner.

use jiff::Timestamp;

use super::books::{Failure, Result};
use super::filter::misuse;
use super::{Books, Record, people};
use crate::engine::Refusal;
use crate::model::{Entity, Field};
use crate::store::args;
use crate::trust::Scope;
use crate::value::{Id, Map, Type, Value};

impl Books<'_> {
    /// Lays given values over the record. The store's own fields cannot be given.
    pub(super) fn assign(&self, entity: &Entity, record: &mut Record, given: &Map, scope: &Scope) -> Result<()> {
        for (name, value) in given
            .iter()
            .filter(|(name, _)| !["id", "version", "deleted_at"].contains(name) && Some(*name) != entity.owner_field())
        {
            let value = match entity.field(name) {
                Some(field) => self.accept(field, value, scope)?,
                None if name == "created_at" || name == "updated_at" => continue,
                None => plain(value),
            };
            record.set(name, value);
        }
        Ok(())
    }

    pub(super) fn accept(&self, field: &Field, value: &Value, scope: &Scope) -> Result<Value> {
        if value.is_empty() && field.kind != Type::Json {
            return Ok(Value::Null);
        }
        if let Some(target) = field.target().and_then(|target| self.app.entities.get(target)) {
            return Ok(self.find(target, value, scope, &field.name, false)?.id.as_record().into());
        }
        if field.is_person() {
            let found = people::load(self.tx, self.space, &value.get("id").unwrap_or(value).canonical())?;
            return found.map_or_else(
                || self.refuse(&[&field.name], "not_found", &[("what", &field.title())]),
                |person| Ok(person.id.into()),
            );
        }
        field
            .expected
            .accept(&plain(value), self.locale)
            .or_else(|why| misuse(&field.name, format!("{}: {}", field.title(), why.explain(self.locale))))
    }

    pub(super) fn fill_defaults(&self, entity: &Entity, record: &mut Record) -> Result<()> {
        let initial = entity.state_machine.as_ref().and_then(|machine| machine.initial.as_deref());
        for field in &entity.fields {
            let from_setting = field.default_from_setting.as_ref().and_then(|key| self.settings.filled(key)).cloned();
            let default = from_setting.or_else(|| match field.default.as_ref().map(|default| &default.0) {
                Some(Value::Text(word))
                    if !field.kind.is_free_text() && ["current_date", "today"].contains(&word.as_str()) =>
                {
                    Some(Value::Date(self.locale.date_of(self.now)))
                }
                Some(Value::Text(word))
                    if !field.kind.is_free_text() && ["now", "current_timestamp"].contains(&word.as_str()) =>
                {
                    Some(self.instant())
                }
                Some(default) => Some(default.clone()),
                None => initial.filter(|_| entity.status_field() == field.name).map(Value::from),
            });
            if let Some(default) = default.filter(|_| record.get(&field.name).is_null()) {
                record.set(&field.name, self.accept(field, &default, &Scope::EVERYONE)?);
            }
        }
        Ok(())
    }

    /// An id above every other of the entity, even if the clock has stepped back.
    pub(super) fn next_id(&self, entity: &Entity) -> Result<Id> {
        let mut known = self.work.last_ids.borrow_mut();
        let last = match known.get(&entity.id) {
            Some(last) => *last,
            None => Id(self
                .tx
                .int("SELECT max(id) FROM records WHERE app = ?1 AND entity = ?2", args![self.app_id, &entity.id])?),
        };
        let id = Id::fresh().max(Id(last.0.saturating_add(1)));
        known.insert(entity.id.clone(), id);
        Ok(id)
    }

    /// A code that is given is kept, and the numbering goes on from it.
    pub(super) fn allocate_code(&self, entity: &Entity, record: &mut Record) -> Result<()> {
        let (Some(codes), Some(field)) = (&entity.allocate_code, entity.code_field()) else { return Ok(()) };
        let mut counters = self.work.codes.borrow_mut();
        if !counters.contains_key(&entity.id) {
            let stored = self.tx.counter(&self.code_counter(&entity.id))?;
            counters.insert(entity.id.clone(), (stored, stored));
        }
        let Some((_, last)) = counters.get_mut(&entity.id) else { return Ok(()) };
        let second = entity.second_code_field().map(|field| field.name.as_str());
        let given = [Some(field), second]
            .into_iter()
            .flatten()
            .map(|field| record.get(field))
            .find(|code| !code.is_empty())
            .cloned();
        let code =
            given.unwrap_or_else(|| format!("{}{}", codes.prefix, codes.start.unwrap_or(1).max(*last + 1)).into());
        for field in [Some(field), second].into_iter().flatten() {
            if record.get(field).is_empty() {
                record.set(field, code.clone());
            }
            let spelled = record.get(field).canonical();
            let number = spelled
                .split_at_checked(codes.prefix.len())
                .filter(|(prefix, _)| prefix.eq_ignore_ascii_case(&codes.prefix));
            *last = number
                .and_then(|(_, digits)| digits.parse::<u32>().ok())
                .map_or(*last, |number| i64::from(number).max(*last));
        }
        Ok(())
    }

    fn code_counter(&self, entity: &str) -> String {
        format!("code/{}/{entity}", self.app_id.0)
    }

    /// Stores how far the codes have got. It must follow any creates.
    pub fn save_codes(&self) -> Result<()> {
        for (entity, (stored, last)) in self.work.codes.take() {
            self.tx.count(&self.code_counter(&entity), last - stored)?;
        }
        Ok(())
    }

    /// Keeps `date`, `time` and the instant in step. `picked` settles a local time that comes twice.
    pub(super) fn align_instant(
        &self,
        entity: &Entity,
        record: &mut Record,
        given: &Map,
        picked: Option<Timestamp>,
    ) -> Result<()> {
        let Some(field) = entity.instant_field() else { return Ok(()) };
        let halves = [("date", Type::Date), ("time", Type::Time)];
        let is_given = |name: &str| given.filled(name).is_some();
        let stored = record.get(field).clone();
        if halves.iter().any(|(name, _)| is_given(name)) {
            let half = |(name, kind): (&str, Type)| {
                self.converted(kind, Some(record.get(name)).filter(|value| !value.is_empty()).unwrap_or(&stored), name)
            };
            let (Value::Date(date), Value::Time(time)) = (half(halves[0])?, half(halves[1])?) else { return Ok(()) };
            let known = [if let Value::Instant(instant) = stored { Some(instant) } else { None }, picked];
            let exact = known
                .into_iter()
                .rev()
                .flatten()
                .find(|instant| self.locale.zone.to_datetime(*instant) == date.to_datetime(time));
            let instant = exact.map_or_else(|| self.locale.instant(date.to_datetime(time)), Ok);
            record.set(
                field,
                Value::Instant(
                    instant
                        .map_err(|why| Failure::Refused(Refusal::of(&["time", "date"], why.explain(self.locale))))?,
                ),
            );
        } else if is_given(field) {
            for (declared, kind) in halves.into_iter().filter_map(|(name, kind)| Some((entity.field(name)?, kind))) {
                record.set(
                    &declared.name,
                    self.accept(declared, &self.converted(kind, &stored, field)?, &Scope::EVERYONE)?,
                );
            }
        }
        Ok(())
    }

    /// The record belongs to whoever it already did, else the person served, else the owner of what it points to.
    pub(super) fn settle_owner(&self, entity: &Entity, record: &mut Record, served: Option<&str>) -> Result<()> {
        let mut owner =
            record.owner.clone().or(served.filter(|_| entity.scope.is_some() && entity.owned).map(Into::into));
        let mut linked: Vec<&str> = Vec::new();
        for (field, target) in
            entity.relations().filter(|(_, target)| self.app.entities.get(*target).is_some_and(|target| target.owned))
        {
            let parent = record
                .get(&field.name)
                .as_str()
                .and_then(Id::of_record)
                .map_or(Ok(None), |id| self.load(target, id))?;
            let Some(theirs) = parent.and_then(|parent| parent.owner) else { continue };
            linked.insert(0, &field.name);
            if *owner.get_or_insert(theirs.clone()) != theirs {
                return self.refuse(&linked, "other_owner", &[]);
            }
        }
        record.owner = owner.or(served.map(Into::into)).filter(|_| entity.owned);
        let Some(field) = entity.owner_field() else { return Ok(()) };
        record.set(field, record.owner.clone().into());
        if record.owner.is_none() && entity.field(field).is_some_and(|field| field.required) {
            return Err(Failure::Refused(Refusal {
                needs_person: true,
                ..Refusal::of(&[field], self.locale.say("no_person", &[]))
            }));
        }
        Ok(())
    }
}

/// A value with its references as plain ids.
fn plain(value: &Value) -> Value {
    match value {
        Value::Reference(reference) => reference.id.clone().into(),
        Value::List(items) => items.iter().map(plain).collect::<Vec<_>>().into(),
        other => other.clone(),
    }
}

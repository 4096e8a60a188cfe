//! Creating, changing and deleting one record. Every write ends in [`Books::store`] or [`Books::remove`].

use jiff::Timestamp;

use super::books::Result;
use super::filter::misuse;
use super::{Books, Record};
use crate::model::Entity;
use crate::model::entity::DeleteMode;
use crate::source::limits;
use crate::store::{args, to_json};
use crate::trust::Scope;
use crate::value::{Id, Map, Value};

/// The values for a write, and on whose behalf it is made.
pub struct Change<'a> {
    pub given: &'a Map,
    /// What its relations may point to.
    pub scope: &'a Scope,
    pub served: Option<&'a str>,
    pub picked: Option<Timestamp>,
}

impl<'a> Change<'a> {
    pub fn by_operator(given: &'a Map) -> Self {
        Self { given, scope: &Scope::EVERYONE, served: None, picked: None }
    }
}

impl Books<'_> {
    /// `kept` holds the store's own fields, for a record that is coming back from an export.
    pub(super) fn create(&self, entity: &Entity, change: &Change, kept: &Map) -> Result<Record> {
        self.guard()?;
        let id = kept.text("id").and_then(Id::of_record).map_or_else(|| self.next_id(entity), Ok)?;
        let mut record = Record { id, owner: None, fields: Map::new().with("id", id.as_record()) };
        // The code is shown first, though it is drawn last.
        entity.code_field().into_iter().for_each(|field| record.fields.insert(field, Value::Null));
        self.assign(entity, &mut record, change.given, change.scope)?;
        self.fill_defaults(entity, &mut record)?;
        self.allocate_code(entity, &mut record)?;
        if record.get("created_at").is_null()
            && entity.field("created_at").is_none_or(|field| field.kind == crate::value::Type::Datetime)
        {
            record.set("created_at", self.instant());
        }
        record.fields.merge(kept);
        self.finish(entity, None, record, change)
    }

    pub(super) fn update(&self, entity: &Entity, before: &Record, change: &Change) -> Result<Record> {
        let mut record = before.clone();
        self.assign(entity, &mut record, change.given, change.scope)?;
        self.finish(entity, Some(before), record, &Change { served: None, ..*change })
    }

    fn finish(&self, entity: &Entity, before: Option<&Record>, mut record: Record, change: &Change) -> Result<Record> {
        self.align_instant(entity, &mut record, change.given, change.picked)?;
        self.settle_owner(entity, &mut record, change.served)?;
        // A status that is computed moves by its own rules.
        self.check_transition(entity, before.map(|before| before.get(entity.status_field())), &record)?;
        self.compute(entity, &mut record, before.is_none(), None)?;
        self.check_required(entity, &record)?;
        if before == Some(&record) {
            return Ok(record);
        }
        if !record.is_deleted() {
            self.check_caps(entity, before, &record)?;
            before.map(|before| self.check_caps_without(entity, before, Some(&record))).transpose()?;
            self.check_capacity(entity, before, &record)?;
        }
        self.store(entity, before, record, None)
    }

    pub(super) fn delete(&self, entity: &Entity, before: Record) -> Result<Record> {
        self.check_caps_without(entity, &before, None)?;
        if entity.delete.mode == DeleteMode::Soft {
            let mut after = before.clone();
            after.set("deleted_at", self.instant());
            return self.store(entity, Some(&before), after, None);
        }
        for child in self.app.entities.values().filter(|_| entity.delete.mode != DeleteMode::Hard) {
            let holds = |field: &crate::model::Field| field.required || entity.delete.mode == DeleteMode::Restrict;
            for (field, _) in child.relations().filter(|(field, target)| *target == entity.id && holds(field)) {
                if !self.first(child, &Self::children(child, &field.name, before.id), 0, 1)?.is_empty() {
                    return self.refuse(&["id"], "in_use", &[("what", &entity.noun()), ("child", &child.noun())]);
                }
            }
        }
        self.remove(entity, &before).map(|()| before)
    }

    pub(super) fn restore(&self, entity: &Entity, before: &Record) -> Result<Record> {
        let mut record = before.clone();
        record.set("deleted_at", Value::Null);
        self.finish(entity, Some(before), record, &Change::by_operator(&Map::new()))
    }

    /// Removes a record for good, whatever its entity's delete mode.
    pub fn remove(&self, entity: &Entity, record: &Record) -> Result<()> {
        self.rekey(entity, Some(record), None)?;
        self.tx.run(
            "DELETE FROM records WHERE app = ?1 AND entity = ?2 AND id = ?3",
            args![self.app_id, &entity.id, record.id],
        )?;
        self.follow_up(entity, Some(record), None, None)
    }

    /// Clears the fields that name a person.
    pub fn unlink(&self, entity: &Entity, before: &Record, person: &str) -> Result<()> {
        let mut after = before.clone();
        after.fields.retain(|name, value| {
            value.as_str() != Some(person) || entity.field(name).is_none_or(|field| !field.is_person())
        });
        self.store(entity, Some(before), after, None).map(drop)
    }

    pub(super) fn store(
        &self,
        entity: &Entity,
        before: Option<&Record>,
        mut record: Record,
        event: Option<&str>,
    ) -> Result<Record> {
        if let Some(before) = before {
            record.set("version", (before.get("version").as_integer().unwrap_or_default() + 1).into());
            if entity.field("updated_at").is_none_or(|field| field.kind == crate::value::Type::Datetime) {
                record.set("updated_at", self.instant());
            }
        } else if record.get("version").is_null() {
            record.set("version", 1_i64.into());
        }
        self.rekey(entity, before, Some(&record))?;
        self.put(entity, &record, before.is_none())?;
        if before.is_some() && !self.quiet {
            self.work.changed.borrow_mut().push(record.fields.clone());
        }
        self.follow_up(entity, before, Some(&record), event)?;
        Ok(record)
    }

    pub(super) fn put(&self, entity: &Entity, record: &Record, is_new: bool) -> Result<()> {
        let sql = match is_new {
            true => "INSERT INTO records VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT DO NOTHING",
            false => {
                "UPDATE records SET owner = ?4, deleted = ?5, fields = ?6 WHERE app = ?1 AND entity = ?2 AND id = ?3"
            }
        };
        match self.tx.run(
            sql,
            args![
                self.app_id,
                &entity.id,
                record.id,
                record.owner.as_ref(),
                record.is_deleted(),
                &to_json(&record.fields)
            ],
        )? {
            0 => self.refuse(&["id"], "taken", &[("what", "id")]),
            _ => Ok(()),
        }
    }

    fn follow_up(
        &self,
        entity: &Entity,
        before: Option<&Record>,
        after: Option<&Record>,
        event: Option<&str>,
    ) -> Result<()> {
        if self.work.depth.replace(self.work.depth.get() + 1) > 2 * limits::EVENT_DEPTH {
            return misuse("id", format!("Roll-ups and `on_events` of `{}` keep setting each other off.", entity.id));
        }
        let followed = self
            .arm_dates(entity, before, after)
            .and_then(|()| self.announce(entity, before, after, event))
            .and_then(|()| self.update_parents(entity, [before, after]));
        self.work.depth.set(self.work.depth.get() - 1);
        followed
    }
}

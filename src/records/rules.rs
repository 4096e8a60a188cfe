//! What a record must satisfy before it is stored.

use rust_decimal::Decimal;

use super::books::Result;
use super::{Books, Record};
use crate::model::entity::Cap;
use crate::model::{Either, Entity, Field};
use crate::value::{Id, Locale, Names, Operator, Value};

/// A record's fields, as a condition sees them.
struct Fields<'a>(&'a Entity, &'a Record, &'a Locale);

impl Names for Fields<'_> {
    fn value(&self, name: &str) -> Option<Value> {
        self.1.fields.get(name).cloned()
    }

    fn is_variable(&self, name: &str) -> bool {
        self.0.has(name)
    }

    fn locale(&self) -> &Locale {
        self.2
    }
}

impl Books<'_> {
    pub(super) fn check_required(&self, entity: &Entity, record: &Record) -> Result<()> {
        let matches = |field: &str, wanted: &Value| {
            let operator = if wanted.as_items().is_some() { Operator::In } else { Operator::Eq };
            operator.holds(&record.get(field).folded(), &wanted.folded())
        };
        let is_required = |field: &Field| match &field.required_when {
            _ if field.required => true,
            Some(Either::Short(condition)) => {
                condition.evaluate(&Fields(entity, record, self.locale)).is_ok_and(|holds| holds.is_true())
            }
            // `{field: status, equals: paid}`, or `{status: paid}`.
            Some(Either::Long(test)) => {
                match test.get("field").zip(["equals", "value", "in", "values"].iter().find_map(|key| test.get(*key))) {
                    Some((field, wanted)) => matches(&field.0.canonical(), &wanted.0),
                    None => test.iter().all(|(field, wanted)| matches(field, &wanted.0)),
                }
            }
            None => false,
        };
        match entity.fields.iter().find(|field| record.get(&field.name).is_null() && is_required(field)) {
            Some(field) => self.refuse(&[&field.name], "required", &[("what", &field.title())]),
            None => Ok(()),
        }
    }

    /// `from` is `None` for a new record, which must be in the first state, unless it is being imported.
    pub(super) fn check_transition(&self, entity: &Entity, from: Option<&Value>, record: &Record) -> Result<()> {
        let Some(machine) = &entity.state_machine else { return Ok(()) };
        let (field, to) = (entity.status_field(), record.get(entity.status_field()).canonical());
        let is_state = machine.states.is_empty() || machine.states.iter().any(|state| *state == to);
        let (from, is_new) = (
            from.filter(|from| !from.is_null()).map(Value::canonical).or(machine.initial.as_deref().map(Into::into)),
            from.is_none(),
        );
        let has = |states: &[String], state: &str| states.iter().any(|known| known == state || known == "*");
        let can_move = |from: &str| {
            !is_new && machine.transitions.iter().any(|allowed| has(&allowed.from, from) && has(&allowed.to, &to))
        };
        if from.as_ref().map_or(is_state || to.is_empty(), |from| {
            *from == to || is_state && (can_move(from) || is_new && self.quiet)
        }) {
            return Ok(());
        }
        self.refuse(
            &[field, "id"],
            "bad_transition",
            &[("what", &entity.noun()), ("from", &from.unwrap_or_default()), ("to", &to)],
        )
    }

    /// The record within its parents' caps, and its own children within its.
    pub(super) fn check_caps(&self, entity: &Entity, before: Option<&Record>, record: &Record) -> Result<()> {
        let changed =
            |field: &str| before.is_none_or(|before| before.get(field) != record.get(field) || before.is_deleted());
        for cap in entity.relation_caps.iter().filter(|cap| changed(&cap.field) || changed(&cap.relation)) {
            let Some(left) = self.left_for(entity, cap, record)? else { continue };
            if record.get(&cap.field).as_number().unwrap_or_default() > left {
                return self.refuse(
                    &[&cap.field],
                    "over_cap",
                    &[("left", &Value::from(left.max(Decimal::ZERO)).print(self.locale))],
                );
            }
        }
        for (child, cap) in self
            .app
            .entities
            .values()
            .filter(|_| before.is_some())
            .flat_map(|child| child.relation_caps.iter().map(move |cap| (child, cap)))
        {
            let is_parent =
                child.field(&cap.relation).and_then(Field::target) == Some(&entity.id) && changed(&cap.parent_field);
            if let Some(bound) = record.get(&cap.parent_field).as_number().filter(|_| is_parent)
                && let used = self.used(child, cap, record.id, None)?
                && used > bound
            {
                return self.refuse(
                    &[&cap.parent_field],
                    "below_min",
                    &[("detail", &Value::from(used).print(self.locale))],
                );
            }
        }
        Ok(())
    }

    /// A negative amount that is deleted, or moved to another parent, must not leave the rest over the cap.
    pub(super) fn check_caps_without(&self, entity: &Entity, before: &Record, after: Option<&Record>) -> Result<()> {
        let leaves = |cap: &&Cap| after.is_none_or(|after| after.get(&cap.relation) != before.get(&cap.relation));
        let is_negative = |cap: &&Cap| before.get(&cap.field).as_number().is_some_and(|amount| amount < Decimal::ZERO);
        for cap in entity.relation_caps.iter().filter(leaves).filter(is_negative) {
            if self.left_for(entity, cap, before)?.is_some_and(|left| left < Decimal::ZERO) {
                return self.refuse(&["id"], "over_cap", &[("left", "0")]);
            }
        }
        Ok(())
    }

    /// What the record's siblings leave of the cap, if its parent has one.
    fn left_for(&self, entity: &Entity, cap: &Cap, record: &Record) -> Result<Option<Decimal>> {
        let parent = entity
            .field(&cap.relation)
            .and_then(Field::target)
            .zip(record.get(&cap.relation).as_str().and_then(Id::of_record));
        let Some(parent) = parent.map_or(Ok(None), |(target, id)| self.load(target, id))? else { return Ok(None) };
        let bound = parent.get(&cap.parent_field).as_number();
        bound.map(|bound| Ok(bound.saturating_sub(self.used(entity, cap, parent.id, Some(record.id))?))).transpose()
    }

    fn used(&self, child: &Entity, cap: &Cap, parent: Id, except: Option<Id>) -> Result<Decimal> {
        let mut used = Decimal::ZERO;
        self.each(child, &Self::children(child, &cap.relation, parent), |sibling| {
            used = used.saturating_add(
                sibling.get(&cap.field).as_number().filter(|_| Some(sibling.id) != except).unwrap_or_default(),
            );
            Ok(())
        })?;
        Ok(used)
    }
}

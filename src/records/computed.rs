//! Computed fields, in exact decimals, and the roll-ups that follow a child's change.

use rust_decimal::Decimal;

use super::books::Result;
use super::filter::misuse;
use super::{Books, Query, Record};
use crate::model::Entity;
use crate::model::entity::{Computation, Computed};
use crate::trust::Scope;
use crate::value::{Id, Operator, Type, Value};

fn operand(record: &Record, name: Option<&String>) -> Option<Decimal> {
    let name = name?;
    record.get(name).as_number().or_else(|| Value::from(name.as_str()).as_number())
}

fn is_positive(record: &Record, field: Option<&String>) -> bool {
    operand(record, field).is_some_and(|number| number > Decimal::ZERO)
}

impl Books<'_> {
    pub(super) fn children(child: &Entity, foreign_key: &str, parent: Id) -> Query {
        Query::new(child, &Scope::EVERYONE).with(foreign_key, Operator::Eq, &parent.as_record().into())
    }

    /// `changed` is the entity of a child that has just changed, whose sums are rewritten even to nothing.
    pub(super) fn compute(
        &self,
        entity: &Entity,
        record: &mut Record,
        is_new: bool,
        changed: Option<&str>,
    ) -> Result<()> {
        for rule in &entity.computed {
            let is_preserved = || rule.preserve.iter().any(|status| *status == record.get(&rule.field).canonical());
            let value = match rule.op {
                Computation::RelationSum | Computation::RelationCount => {
                    let (sum, count) = if is_new { (Decimal::ZERO, 0) } else { self.roll_up(rule, record.id)? };
                    let is_explicit =
                        count == 0 && changed != rule.relation.as_deref() && !record.get(&rule.field).is_null();
                    (!is_explicit).then(|| if rule.op == Computation::RelationSum { sum.into() } else { count.into() })
                }
                Computation::Add | Computation::Subtract | Computation::Multiply => arithmetic(rule, record)?,
                _ if is_preserved() => None,
                Computation::StatusFromNumber => status_from_number(entity, rule, record, is_new),
                Computation::StatusFromDate => {
                    let is_past = rule
                        .date_field
                        .as_ref()
                        .and_then(|field| self.moment_of(record.get(field)))
                        .is_some_and(|moment| moment <= self.now);
                    rule.past
                        .as_deref()
                        .filter(|_| {
                            is_past
                                && (rule.when_number_gt.is_none() || is_positive(record, rule.when_number_gt.as_ref()))
                        })
                        .map(Value::from)
                }
            };
            if let Some(value) = value {
                record.set(
                    &rule.field,
                    entity
                        .field(&rule.field)
                        .map_or(Ok(value.clone()), |field| self.accept(field, &value, &Scope::EVERYONE))?,
                );
            }
        }
        Ok(())
    }

    /// A datetime's instant, or the end of a date's day.
    pub(super) fn moment_of(&self, value: &Value) -> Option<jiff::Timestamp> {
        match (value, Type::Date.convert(value, self.locale)) {
            (Value::Instant(instant), _) => Some(*instant),
            (_, Ok(Value::Date(day))) => self.locale.start_of(day.tomorrow().ok()?),
            _ => None,
        }
    }

    fn roll_up(&self, rule: &Computed, parent: Id) -> Result<(Decimal, usize)> {
        let (mut sum, mut count) = (Decimal::ZERO, 0);
        let Some((child, foreign_key)) =
            rule.relation.as_ref().and_then(|name| self.app.entities.get(name)).zip(rule.foreign_key.as_ref())
        else {
            return Ok((sum, count));
        };
        let mut query = Self::children(child, foreign_key, parent);
        query.tests.extend(
            self.filtered(child, &Scope::EVERYONE, "where", Some(&crate::model::fixed_values(&rule.only).into()))?
                .tests,
        );
        self.each(child, &query, |record| {
            let added = sum.checked_add(operand(&record, rule.sum_field.as_ref()).unwrap_or_default());
            (sum, count) = (added.map_or_else(|| too_large(rule), Ok)?, count + 1);
            Ok(())
        })?;
        Ok((sum, count))
    }

    /// Works out again the records that add up this one, as it was and as it is.
    pub(super) fn update_parents(&self, child: &Entity, versions: [Option<&Record>; 2]) -> Result<()> {
        for parent in self.app.entities.values() {
            let keys = parent
                .computed
                .iter()
                .filter(|rule| rule.relation.as_ref() == Some(&child.id))
                .filter_map(|rule| rule.foreign_key.as_ref());
            let mut ids: Vec<Id> = keys
                .flat_map(|key| versions.iter().flatten().filter_map(|record| Id::of_record(record.get(key).as_str()?)))
                .collect();
            ids.sort_unstable();
            ids.dedup();
            for id in ids {
                if let Some(before) = self.load(&parent.id, id)? {
                    self.recompute(parent, &before, Some(&child.id), None)?;
                }
            }
        }
        Ok(())
    }

    /// Stores the record again if its computed fields have changed, and raises `event` with the others, once.
    pub(super) fn recompute(
        &self,
        entity: &Entity,
        before: &Record,
        changed: Option<&str>,
        event: Option<&str>,
    ) -> Result<()> {
        let mut after = before.clone();
        self.compute(entity, &mut after, false, changed)?;
        if after == *before {
            return self.raise(entity, before, event.map(str::to_owned).into_iter().collect());
        }
        self.check_caps(entity, Some(before), &after)?;
        self.store(entity, Some(before), after, event).map(drop)
    }
}

fn too_large<T>(rule: &Computed) -> Result<T> {
    misuse(&rule.field, format!("`{}` would be too large.", rule.field))
}

/// A missing operand counts as 0 in a sum; a product needs both.
fn arithmetic(rule: &Computed, record: &Record) -> Result<Option<Value>> {
    let (left, right) = (operand(record, rule.left.as_ref()), operand(record, rule.right.as_ref()));
    let result = match (rule.op, left, right) {
        (_, None, None) | (Computation::Multiply, None, _) | (Computation::Multiply, _, None) => return Ok(None),
        (Computation::Multiply, Some(left), Some(right)) => left.checked_mul(right),
        (Computation::Add, ..) => left.unwrap_or_default().checked_add(right.unwrap_or_default()),
        _ => left.unwrap_or_default().checked_sub(right.unwrap_or_default()),
    };
    let result = result.and_then(|result| result.checked_sub(operand(record, rule.minus.as_ref()).unwrap_or_default()));
    result.map_or_else(|| too_large(rule), |result| Ok(Some(result.into())))
}

/// Nothing left counts as settled only if there was something to settle.
fn status_from_number(entity: &Entity, rule: &Computed, record: &Record, is_new: bool) -> Option<Value> {
    let partly = rule.partial.as_ref().filter(|partial| is_positive(record, Some(&partial.field)));
    let total = entity
        .computed
        .iter()
        .find(|other| other.op == Computation::Subtract && Some(&other.field) == rule.source.as_ref());
    let was_owed = total.map_or(partly.is_some() || rule.partial.is_none() && !is_new, |total| {
        is_positive(record, total.left.as_ref())
    });
    let status = match operand(record, rule.source.as_ref())? > Decimal::ZERO {
        true => partly.map(|partial| &partial.status).or(rule.positive.as_ref()),
        false if was_owed => rule.zero.as_ref(),
        false => rule
            .positive
            .as_ref()
            .filter(|_| record.get(&rule.field).is_null() || record.get(&rule.field).as_str() == rule.zero.as_deref()),
    };
    status.map(|status| status.as_str().into())
}

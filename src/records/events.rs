//! The business events that a change of a record raises, now or when one of its dates is reached.

use super::books::Result;
use super::write::Change;
use super::{Books, Record};
use crate::model::entity::Computation;
use crate::model::{Entity, fixed_values};
use crate::store::jobs::{self, Job, Raised};
use crate::trust::Scope;
use crate::value::{Duration, Id, Operator, Value};

/// The dates that need a timer: each date event's, then each that only moves a status.
fn timed_fields(entity: &Entity) -> impl Iterator<Item = (&str, Duration)> {
    let events = || entity.date_events.iter().map(|event| (event.field.as_str(), event.offset));
    let statuses = entity
        .computed
        .iter()
        .filter(|rule| rule.op == Computation::StatusFromDate)
        .filter_map(|rule| rule.date_field.as_deref());
    events().chain(
        statuses.map(|field| (field, Duration::default())).filter(move |timed| events().all(|known| known != *timed)),
    )
}

impl Books<'_> {
    pub(super) fn announce(
        &self,
        entity: &Entity,
        before: Option<&Record>,
        after: Option<&Record>,
        extra: Option<&str>,
    ) -> Result<()> {
        let Some(record) = after.or(before).filter(|_| !self.quiet) else { return Ok(()) };
        let (live, status) = (after.filter(|after| !after.is_deleted()), entity.status_field());
        let verb = match (before, live) {
            (None, _) => "created",
            (_, None) => "deleted",
            _ => "updated",
        };
        let entered =
            live.map(|after| after.get(status)).filter(|now| before.is_none_or(|before| before.get(status) != *now));
        let of_status = entered.and_then(|status| entity.status_events.get(status.canonical().as_str()));
        self.raise(
            entity,
            record,
            [Some(format!("{}.{verb}", entity.id)), of_status.cloned(), extra.map(str::to_owned)]
                .into_iter()
                .flatten()
                .collect(),
        )
    }

    pub(super) fn raise(&self, entity: &Entity, record: &Record, mut names: Vec<String>) -> Result<()> {
        let mut seen = std::collections::HashSet::new();
        names.retain(|name| seen.insert(name.clone()));
        for name in names {
            if self.layout.is_heard(&name) {
                let label = record.fields.filled("code").map_or_else(|| record.label(entity), Value::canonical);
                let payload = self
                    .present(entity, record.clone(), &Scope::EVERYONE, &[])?
                    .with("id", Value::reference(record.id.as_record(), label))
                    .with("entity", entity.id.as_str());
                self.work.raised.borrow_mut().push(Raised {
                    name: name.as_str().into(),
                    payload,
                    owner: record.owner.clone(),
                    chain: None,
                });
            }
            for (rule, target) in entity
                .on_events
                .iter()
                .filter(|rule| rule.event == name)
                .filter_map(|rule| Some((rule, self.app.entities.get(&rule.target)?)))
            {
                let key = record.get(rule.match_from.as_deref().unwrap_or("id"));
                let query = self
                    .filtered(target, &Scope::EVERYONE, "where", Some(&fixed_values(&rule.only).into()))?
                    .with(&rule.match_field, Operator::Eq, key);
                // An empty key would match every record that lacks the field.
                for found in
                    self.first(target, &query, 0, if key.is_empty() { 0 } else { rule.limit.unwrap_or(usize::MAX) })?
                {
                    self.update(target, &found, &Change::by_operator(&fixed_values(&rule.set)))?;
                }
            }
        }
        Ok(())
    }

    /// Sets a timer for each date that has changed, in place of any earlier one.
    pub(super) fn arm_dates(&self, entity: &Entity, before: Option<&Record>, after: Option<&Record>) -> Result<()> {
        let Some(id) = after.or(before).map(|record| record.id) else { return Ok(()) };
        for (rule, (field, offset)) in timed_fields(entity).enumerate() {
            let due = |record: Option<&Record>| {
                self.moment_of(record.filter(|record| !record.is_deleted())?.get(field))
                    .map(|moment| offset.after(moment))
            };
            let (was, name) = (due(before), || format!("date/{}/{}/{rule}", entity.id, id.as_record()));
            // A restored record's date may have been announced before it was deleted.
            let skips_past = self.quiet || before.is_some_and(Record::is_deleted);
            match due(after) {
                now if now == was => {}
                Some(due) if due > self.now || !skips_past => {
                    let key = jobs::put(
                        self.tx,
                        self.app_id,
                        &name(),
                        Some(due),
                        &Job::Date { entity: entity.id.as_str().into(), record: id, rule },
                    )?;
                    self.work.due.borrow_mut().extend((due <= self.now).then_some(key));
                }
                _ if was.is_some() => jobs::remove(self.tx, self.app_id, &name())?,
                _ => {}
            }
        }
        Ok(())
    }

    /// A timer of [`Self::arm_dates`] has fallen due.
    pub fn date_reached(&self, entity: &str, id: Id, rule: usize) -> Result<()> {
        self.guard()?;
        let Some((entity, record)) =
            self.app.entities.get(entity).zip(self.load(entity, id)?.filter(|record| !record.is_deleted()))
        else {
            return Ok(());
        };
        let status = record.get(entity.status_field()).canonical();
        let event = entity
            .date_events
            .get(rule)
            .filter(|event| event.when_status.is_empty() || event.when_status.iter().any(|wanted| *wanted == status));
        self.recompute(entity, &record, None, event.map(|event| event.event.as_str()))
    }
}

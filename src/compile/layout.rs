//! What the store must keep ready for an app: its indexes, and which flows listen for what.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{App, Flow, Step};
use crate::model::entity::Operation;
use crate::model::flow::TriggerKind;
use crate::model::step::Kind;
use crate::model::{Entity, Surface};
use crate::value::{Operator, Value, split_path};

/// Stands for a record's owner among the fields of an index.
pub const OWNER: &str = "$owner";

/// The fields of a composite key: the owner, then equalities, then a range or sort.
pub type Index = Vec<String>;

/// Derived from all of an app's flows once, when it is activated, so that running one flow compiles no other.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    pub indexes: BTreeMap<String, BTreeSet<Index>>,
    /// Events to the flows that they start.
    pub subscribers: BTreeMap<String, Vec<String>>,
    /// The events that some `wait` step waits for, in this version or an earlier one.
    pub awaited: BTreeSet<String>,
    /// Flows to their cron lines.
    pub schedules: BTreeMap<String, String>,
    /// The flows whose file is not named after them, with its path.
    pub paths: BTreeMap<String, String>,
}

impl Layout {
    pub fn of<'a>(app: &App, flows: impl Iterator<Item = &'a Flow>) -> Self {
        let mut layout = Self::default();
        app.entities.values().for_each(|entity| layout.add_entity(entity, app));
        for flow in flows {
            let trigger = &flow.declared.trigger;
            if let Some(event) = trigger.subscription().filter(|_| flow.declared.enabled) {
                layout.subscribers.entry(event).or_default().push(flow.id().to_owned());
            }
            if let Some(cron) =
                trigger.cron.clone().filter(|_| flow.declared.enabled && trigger.kind == TriggerKind::Schedule)
            {
                layout.schedules.insert(flow.id().to_owned(), cron);
            }
            if flow.file.path != Self::usual_path(flow.id()) {
                layout.paths.insert(flow.id().to_owned(), flow.file.path.clone());
            }
            for step in &flow.steps {
                layout.add_query(flow, step, app);
                layout.awaited.extend(if let Kind::Wait(wait) = &step.kind { Some(wait.event.clone()) } else { None });
            }
        }
        layout
    }

    pub fn usual_path(flow: &str) -> String {
        format!("{}/{flow}.yaml", crate::source::folder::FLOWS)
    }

    pub fn is_heard(&self, event: &str) -> bool {
        self.subscribers.contains_key(event) || self.awaited.contains(event)
    }

    fn add<'a>(&mut self, entity: &str, fields: impl IntoIterator<Item = &'a str>) {
        let index: Index = fields.into_iter().map(str::to_owned).collect();
        if !index.is_empty() {
            self.indexes.entry(entity.to_owned()).or_default().insert(index);
        }
    }

    fn add_entity(&mut self, entity: &Entity, app: &App) {
        self.add(&entity.id, entity.owned.then_some(OWNER));
        for (field, target) in entity.relations() {
            self.add(&entity.id, [field.name.as_str()]);
            self.add(target, app.entities.get(target).and_then(|target| target.title()));
        }
        entity.on_events.iter().for_each(|rule| self.add(&rule.target, [rule.match_field.as_str()]));
        if let Some(availability) = &entity.availability {
            self.add(&entity.id, availability.resource_field().into_iter().chain([availability.start_field()]));
            self.add(&entity.id, availability.booking.duration_field.as_deref());
        }
    }

    fn add_query(&mut self, flow: &Flow, step: &Step, app: &App) {
        let Some((name, Operation::List | Operation::Aggregate)) = step.entity() else { return };
        let Some(entity) = app.entity(name) else { return };
        let (mut equal, mut tail) = (Vec::new(), None);
        for (key, mapping) in step.mappings() {
            let Some((field, operator)) = key.strip_prefix("filter.").map(split_path) else { continue };
            match Operator::named(operator).or(operator.is_empty().then_some(Operator::Eq)) {
                _ if crate::model::is_reserved(field) || field == "id" => {}
                // Fixed values come first, so that the index still helps when an optional one is left out.
                Some(Operator::Eq) => equal.push((flow.fixed(step, mapping).is_none(), field)),
                Some(operator) if operator.is_range() => tail = Some(field),
                _ => {}
            }
        }
        equal.sort_unstable();
        let sort = flow
            .fixed_parameter(step, "sort")
            .and_then(Value::as_str)
            .and_then(|sort| sort.split([' ', ',', ':']).next());
        let tail = sort
            .map(|sort| sort.trim_start_matches('-'))
            .or(tail)
            .filter(|field| !entity.schemaless && entity.has(field));
        let fields = || {
            equal
                .iter()
                .map(|(_, field)| *field)
                .chain(tail.filter(|tail| equal.iter().all(|(_, field)| field != tail)))
        };
        if entity.owned && flow.surfaces.contains(&Surface::Customer) {
            self.add(name, [OWNER].into_iter().chain(fields()));
        }
        if !entity.owned || flow.surfaces.contains(&Surface::Staff) {
            self.add(name, fields());
        }
    }
}

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{Findings, Level, Program, Rule};
use crate::model::Entity;
use crate::model::entity::{Operation, SYSTEM_FIELDS};
use crate::value::{Text, Value, fold};

pub const RULE: Rule = Rule {
    program: Some(check),
    ..Rule::named("unmatchable-filter", "A list filters on a value that none of the app's writes can produce.")
};

/// What the app's flows write to one entity.
#[derive(Default)]
struct Writes<'a> {
    creators: BTreeSet<&'a str>,
    /// A field with a fixed value, or with `None` if the value varies.
    values: HashSet<(&'a str, Option<Text>)>,
    /// A step with no `input_map` may write anything.
    anything: bool,
}

fn spelling(value: &Value) -> Text {
    fold(&value.canonical())
}

fn check(findings: &mut Findings, program: &Program) {
    let steps = || {
        program.flows().flat_map(|flow| flow.steps.iter().filter_map(move |step| Some((flow, step, step.entity()?))))
    };
    let mut writes: HashMap<&str, Writes> = HashMap::new();
    for (flow, step, (entity, operation)) in steps().filter(|(.., (_, operation))| operation.stores()) {
        let writes = writes.entry(entity).or_default();
        writes.creators.extend((operation == Operation::Create).then(|| flow.id()));
        writes.anything |= step.input_map().is_none();
        writes.values.extend(
            step.mappings().iter().map(|(key, mapping)| (key.as_str(), flow.fixed(step, mapping).map(spelling))),
        );
    }
    for rule in program.app.entities.values().flat_map(|entity| &entity.on_events) {
        writes
            .entry(&rule.target)
            .or_default()
            .values
            .extend(rule.set.iter().map(|(key, value)| (key.as_str(), Some(spelling(&value.0)))));
    }
    let sampled: HashSet<&str> =
        program.files.values().filter(|file| file.folder() == "data").map(|file| file.stem()).collect();
    for (flow, step, (name, _)) in steps().filter(|(.., (name, _))| !sampled.contains(name)) {
        // With no create, the records come from outside the app, and may hold anything.
        let Some((entity, writes)) =
            program.app.entities.get(name).zip(writes.get(name).filter(|writes| !writes.creators.is_empty()))
        else {
            continue;
        };
        for (key, mapping) in step.mappings().iter().filter(|_| !writes.anything) {
            let Some(field) = key.strip_prefix("filter.").filter(|field| entity.field(field).is_some()) else {
                continue;
            };
            let wanted = flow.fixed(step, mapping).filter(|value| value.as_map().is_none()).map(spelling);
            let written = writes
                .values
                .iter()
                .any(|(written, value)| *written == field && (value.is_none() || wanted.is_none() || *value == wanted));
            if !written && !is_filled(entity, field, wanted.as_deref()) {
                let creators =
                    writes.creators.iter().take(3).map(|id| format!("`{id}`")).collect::<Vec<_>>().join(", ");
                let what = wanted.map_or(format!("`{field}`"), |wanted| format!("`{field}` to `{wanted}`"));
                let message =
                    format!("no flow sets {what}, so this never lists a {} made by {creators}", entity.noun());
                findings.add_in_step(
                    Level::Warning,
                    (flow, step),
                    step.mapping_nodes(key).0.span,
                    message,
                    "set the field there, give it a default, or filter on another",
                );
            }
        }
    }
}

/// Whether the store itself can give the field that value.
fn is_filled(entity: &Entity, field: &str, wanted: Option<&str>) -> bool {
    let declared = entity.field(field);
    let initial = entity
        .state_machine
        .as_ref()
        .filter(|_| entity.status_field() == field)
        .and_then(|machine| machine.initial.as_deref());
    let default =
        declared.and_then(|field| field.default.as_ref()).map(|default| spelling(&default.0)).or(initial.map(fold));
    default.is_some_and(|default| wanted.is_none_or(|wanted| default == wanted))
        || declared.is_some_and(|field| field.default_from_setting.is_some())
        || SYSTEM_FIELDS.contains(&field)
        || [
            entity.code_field(),
            entity.owner_field(),
            entity.instant_field(),
            entity.second_code_field().map(|field| field.name.as_str()),
        ]
        .contains(&Some(field))
        || entity.instant_field().is_some() && ["date", "time"].contains(&field)
        || entity.computed.iter().any(|computed| computed.field == field)
}

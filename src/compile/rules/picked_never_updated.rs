use super::{Check, Rule};
use crate::model::entity::Operation;
use crate::model::step::Kind;

pub const RULE: Rule = Rule {
    flow: Some(check),
    ..Rule::named("picked-never-updated", "A record is picked because it is free, and never marked as taken.")
};

const FREE: [&str; 6] = ["open", "available", "free", "vacant", "unassigned", "unclaimed"];
const TAKEN: [&str; 10] =
    ["booked", "held", "taken", "reserved", "occupied", "assigned", "claimed", "used", "rented", "sold"];

fn check(check: &mut Check) {
    let (flow, app) = (check.flow, check.app);
    let operations: Vec<(&str, Operation)> =
        flow.steps.iter().filter_map(|step| step.entity()).filter(|(_, operation)| operation.writes()).collect();
    let books = operations.iter().any(|(_, operation)| *operation == Operation::Create);
    let changed: std::collections::HashSet<&str> = operations.iter().map(|(entity, _)| *entity).collect();
    for step in flow.steps.iter().filter(|_| books) {
        let Kind::Ask(ask) = &step.kind else { continue };
        let lists = ask
            .choices_from
            .iter()
            .filter_map(|from| flow.facts.setters.get(from)?.first())
            .map(|index| &flow.steps[*index]);
        for (list, entity) in lists.filter_map(|list| Some((list, app.entities.get(list.entity()?.0)?))) {
            let Some(status) = flow.fixed_parameter(list, "filter.status").and_then(|status| status.as_str()) else {
                continue;
            };
            let statuses = entity.field("status").map_or(&[][..], |field| &field.enum_values);
            let can_be_taken = statuses.iter().any(|known| TAKEN.contains(&known.value.canonical().as_str()));
            if FREE.contains(&status) && (can_be_taken || statuses.is_empty()) && !changed.contains(entity.id.as_str())
            {
                let message = format!(
                    "the {} is picked for being `{status}` and never updated, so it can be booked twice",
                    entity.noun()
                );
                let help = format!("add an `entity.{}.update` step with `if.status: $literal:{status}`", entity.id);
                check.warn(step, step.node.at("choices_from"), message, help);
            }
        }
    }
}

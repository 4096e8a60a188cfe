use super::{Check, Rule, Step};
use crate::model::Surface;
use crate::model::entity::Operation;
use crate::value::Type;

pub const RULE: Rule = Rule {
    step: Some(check),
    ..Rule::named(
        "unscoped-personal-data",
        "A customer flow reaches people's records that are not scoped to their owner.",
    )
};

fn check(check: &mut Check, step: &Step) {
    let Some((name, operation)) = step.entity().filter(|_| check.flow.surfaces.contains(&Surface::Customer)) else {
        return;
    };
    let Some(entity) = check.app.entities.get(name).filter(|entity| !entity.owned) else { return };
    if matches!(operation, Operation::Create | Operation::Availability | Operation::Aggregate) {
        return;
    }
    let personal =
        entity.fields.iter().find(|field| field.is_person() || matches!(field.kind, Type::Email | Type::Phone));

    if let Some(field) = personal.filter(|_| operation.writes() || !entity.is_public()) {
        let message =
            format!("any customer can reach every `{name}` here, and it holds people's data (`{}`)", field.name);
        check.warn(
            step,
            step.node.at("tool"),
            message,
            "add `scope: customer` to the entity, or make the flow `surfaces: [staff]`",
        );
    }
}

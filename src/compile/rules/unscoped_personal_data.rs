use super::{Check, Rule, Step};
use crate::model::Surface;
use crate::model::entity::Operation;
use crate::value::Type;

pub const RULE: Rule = Rule { step: Some(check), ..Rule::named("unscoped-personal-data", "A customer flow reaches people's records that are not scoped to their owner.") };

/// Entities whose contact details are the business's own, and meant to be seen.
const PUBLIC: &str = "agent artist barber branch business clinic clinician coach company consultant dentist doctor driver employee \
guide hotel instructor location office practitioner provider restaurant shop staff store stylist supplier teacher team \
technician therapist trainer tutor vendor venue vet";

fn check(check: &mut Check, step: &Step) {
    let Some((name, operation)) = step.entity().filter(|_| check.flow.surfaces.contains(&Surface::Customer)) else { return };
    let Some(entity) = check.app.entities.get(name).filter(|entity| !entity.owned) else { return };
    if matches!(operation, Operation::Create | Operation::Availability | Operation::Aggregate) {
        return;
    }
    let personal = entity.fields.iter().find(|field| field.is_person() || matches!(field.kind, Type::Email | Type::Phone));
    let is_public = || name.split('_').any(|word| PUBLIC.split(' ').any(|known| known == word.trim_end_matches('s')));
    if let Some(field) = personal.filter(|_| operation.writes() || !is_public()) {
        let message = format!("any customer can reach every `{name}` here, and it holds people's data (`{}`)", field.name);
        check.warn(step, step.node.at("tool"), message, "add `scope: customer` to the entity, or make the flow `surfaces: [staff]`");
    }
}

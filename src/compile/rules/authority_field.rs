use super::{Check, Rule, Step};
use crate::model::{AUTHORITY_FIELDS, Mapping, is_reserved};

pub const RULE: Rule = Rule {
    step: Some(check),
    ..Rule::named("authority-field", "A flow tries to supply a field that only the runtime may.")
};

fn check(check: &mut Check, step: &Step) {
    if let Some((key, name)) = step.result().filter(|(_, name)| is_reserved(name)) {
        check.warn(
            step,
            step.node.at(key),
            format!("`{name}` belongs to the runtime, so this value is dropped"),
            "use another name",
        );
    }
    for (key, mapping) in step.mappings().iter().filter(|_| step.tool.is_some()) {
        let field = step
            .entity()
            .and_then(|(_, operation)| operation.field_of(key))
            .unwrap_or(key.split('.').next().unwrap_or(key));
        if AUTHORITY_FIELDS.contains(&field) && field != "expand" && !matches!(mapping, Mapping::Context(_)) {
            let help = "remove it: the runtime supplies the owner. `$context.person_id` is the one trusted source";
            check.warn(
                step,
                step.mapping_nodes(key).0,
                format!("`{field}` carries authority, and is stripped from the parameters"),
                help,
            );
        }
    }
}

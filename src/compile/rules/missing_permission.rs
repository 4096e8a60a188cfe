use super::{Check, Rule, Step};

pub const RULE: Rule = Rule {
    step: Some(check),
    ..Rule::named("missing-permission", "An entity operation needs a permission that the manifest lacks.")
};

fn check(check: &mut Check, step: &Step) {
    if let Some(permission) =
        step.entity().map(|(_, operation)| operation.permission()).filter(|needed| !check.app.allows(needed))
    {
        check.error(
            step,
            step.node.at("tool"),
            format!("this needs the permission `{permission}`"),
            "add it to the manifest's `permissions`",
        );
    }
}

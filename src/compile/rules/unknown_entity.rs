use super::{Check, Rule, Step};
use crate::source::spelling;

pub const RULE: Rule = Rule {
    step: Some(check),
    ..Rule::named("unknown-entity", "A tool names an entity that the app does not declare.")
};

fn check(check: &mut Check, step: &Step) {
    let app = check.app;
    if let Some((name, _)) =
        step.entity().filter(|(name, _)| app.entity(name).is_none() && !app.is_unreadable("entities", name))
    {
        check.error(
            step,
            step.node.at("tool"),
            format!("there is no entity `{name}`"),
            spelling::hint(name, app.entities.keys().map(String::as_str)),
        );
    }
}

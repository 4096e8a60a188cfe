use super::{Check, Rule, Step};
use crate::value::split_path;

pub const RULE: Rule = Rule {
    step: Some(check),
    ..Rule::named("required-not-mapped", "A tool's required parameter is not in the `input_map`.")
};

fn check(check: &mut Check, step: &Step) {
    let Some(tool) = step.tool.as_ref().filter(|_| step.input_map().is_some()) else { return };
    let mapped =
        |name: &str| step.mappings().iter().any(|(key, _)| key == name || split_path(key).0 == split_path(name).0);
    for name in tool.required(check.app, &mapped).into_iter().filter(|name| !mapped(name)) {
        check.error(
            step,
            step.node.key("input_map"),
            format!("the required parameter `{name}` is not mapped"),
            format!("add `{name}:` with its source"),
        );
    }
}

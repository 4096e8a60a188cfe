use super::{Check, Rule, Step};

pub const RULE: Rule =
    Rule { step: Some(check), ..Rule::named("expand-in-input-map", "`expand` is honoured only from `constants`.") };

fn check(check: &mut Check, step: &Step) {
    for (key, _) in
        step.mappings().iter().filter(|(key, _)| step.tool.is_some() && key.split('.').next() == Some("expand"))
    {
        check.warn(
            step,
            step.mapping_nodes(key).0,
            "`expand` in an `input_map` is stripped",
            "move it to the step's `constants`",
        );
    }
}

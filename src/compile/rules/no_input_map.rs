use super::{Check, Level, Rule, Step};

pub const RULE: Rule = Rule {
    step: Some(check),
    ..Rule::named("no-input-map", "A tool with no `input_map` is handed the run's variables.")
};

fn check(check: &mut Check, step: &Step) {
    let Some(tool) = step.tool.as_ref().filter(|_| step.input_map().is_none()) else { return };
    // A read that takes nothing but a limit is harmless as it is.
    let takes_values = tool
        .parameters(check.app)
        .is_none_or(|names| names.iter().any(|name| !["limit", "skip", "sort", "filter"].contains(&name.as_str())));
    let level = if takes_values { Level::Warning } else { Level::Note };
    let message = "with no `input_map`, the tool gets every variable that it has a parameter for";
    check.report(level, step, step.node.at("tool").span, message, "map each parameter, or write `input_map: {}`");
}

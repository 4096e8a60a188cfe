use super::{Check, Rule, Step};

pub const RULE: Rule = Rule {
    step: Some(check),
    flow: Some(check_trigger),
    ..Rule::named("broken-condition", "A condition or expression does not parse.")
};

const HELP: &str = "write it like `status == 'open' && total > 100` or `notes exists`";

fn check(check: &mut Check, step: &Step) {
    for (key, expression) in step.expressions() {
        if let Some(error) = expression.error() {
            check.error(step, step.node.at(key), format!("`{}` does not parse: {error}", expression.source), HELP);
        }
    }
}

fn check_trigger(check: &mut Check) {
    let flow = check.flow;
    if let Some(error) = flow.declared.trigger.when.as_ref().and_then(|when| when.error()) {
        check.flow_error(
            flow.node.at("trigger").at("when"),
            format!("the trigger's condition does not parse: {error}"),
            HELP,
        );
    }
}

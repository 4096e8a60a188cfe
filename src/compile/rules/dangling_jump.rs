use super::{Check, Rule, Step};
use crate::source::spelling;

pub const RULE: Rule =
    Rule { step: Some(check), ..Rule::named("dangling-jump", "A jump names a step that it cannot reach.") };

fn check(check: &mut Check, step: &Step) {
    let flow = check.flow;
    for jump in step.jumps().into_iter().filter(|jump| flow.target(step, jump.target).is_none()) {
        if flow.step_named(jump.target).is_some() {
            let help = "a jump cannot enter or leave a `for_each` or a `parallel` branch";
            check.error(step, jump.node, format!("`{}` is in another list of steps", jump.target), help);
        } else {
            let help = spelling::hint(jump.target, flow.steps.iter().map(|step| step.id.as_str()));
            check.error(step, jump.node, format!("there is no step `{}`", jump.target), help);
        }
    }
}

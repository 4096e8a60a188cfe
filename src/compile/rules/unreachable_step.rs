use super::{Check, Rule};
use crate::compile::graph::spread;
use crate::model::step::Kind;

pub const RULE: Rule = Rule { flow: Some(check), ..Rule::named("unreachable-step", "No path leads to a step.") };

fn check(check: &mut Check) {
    let flow = check.flow;
    let reached = spread(&flow.successors(), [0], |_| true);
    // One finding for each stretch. A closing `complete` that nothing reaches does no harm.
    let first_of_stretch =
        flow.steps.iter().filter(|step| !reached[step.index] && step.index > 0 && reached[step.index - 1]);
    for step in first_of_stretch.filter(|_| check.whole).collect::<Vec<_>>() {
        if !matches!(&step.kind, Kind::Complete(complete) if complete.message.is_none() && complete.output.is_none() && step.below.is_none())
        {
            check.warn(step, step.node.at("id"), format!("no path leads to `{}`", step.id), "jump to it, or remove it");
        }
    }
}

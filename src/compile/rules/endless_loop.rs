use super::{Check, Rule};
use crate::compile::graph::{reversed, spread};
use crate::model::step::Kind;

pub const RULE: Rule = Rule { flow: Some(check), ..Rule::named("endless-loop", "Steps form a loop with no way out.") };

fn check(check: &mut Check) {
    let flow = check.flow;
    if !check.whole || flow.steps.iter().all(|step| step.jumps().is_empty()) {
        return;
    }
    let edges: Vec<_> = flow.steps.iter().map(|step| flow.edges(step)).collect();
    let links: Vec<Vec<usize>> = edges.iter().map(|edges| edges.iter().filter_map(|edge| edge.to).collect()).collect();
    let ends = |index: &usize| {
        matches!(flow.steps[*index].kind, Kind::Complete(_) | Kind::Fail(_))
            || edges[*index].iter().any(|edge| edge.to.is_none())
    };
    let escapes = spread(&reversed(&links), (0..links.len()).filter(ends), |_| true);
    let reached = spread(&flow.successors(), [0], |_| true);
    for step in flow.steps.iter().filter(|step| reached[step.index] && !escapes[step.index]) {
        if let Some(jump) =
            step.jumps().into_iter().find(|jump| flow.target(step, jump.target).is_some_and(|to| to <= step.index))
        {
            let message = format!("the jump back to `{}` makes a loop with no way out", jump.target);
            check.error(step, jump.node, message, "add a condition that leaves the loop");
        }
    }
}

use super::{Check, Rule};
use crate::model::step::Kind;

pub const RULE: Rule =
    Rule { flow: Some(check), ..Rule::named("unused-answer", "A question is asked, and its answer is never used.") };

fn check(check: &mut Check) {
    let (flow, app) = (check.flow, check.app);
    let takes_everything = |step: &super::Step| {
        step.input_map().is_none() && step.tool.as_ref().is_some_and(|tool| tool.parameters(app).is_none())
    };
    if !check.whole || flow.steps.iter().any(takes_everything) {
        return;
    }
    for step in &flow.steps {
        let Kind::Ask(ask) = &step.kind else { continue };
        let is_collected = step.parent.is_some_and(|parent| flow.steps[parent].result().is_some());
        let is_read = |name: &String| flow.facts.read.contains(name);
        // A pick from records also says which customer staff are serving.
        let picks_owner = ask
            .choices_from
            .as_ref()
            .and_then(|from| app.entities.get(flow.facts.shapes.get(from)?.entity()))
            .is_some_and(|entity| entity.owned);
        if !is_collected && !picks_owner && !is_read(&ask.field) && !step.derived_names().iter().any(is_read) {
            check.warn(
                step,
                step.node.at("field"),
                format!("`{}` is asked for and never used", ask.field),
                "map it to a tool, or remove the question",
            );
        }
    }
}

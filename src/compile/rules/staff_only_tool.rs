use super::{Check, Level, Rule, Step};
use crate::compile::Tool;
use crate::model::Surface;

pub const RULE: Rule = Rule {
    step: Some(check),
    ..Rule::named("staff-only-tool", "A flow that is open to customers calls a tool that is not.")
};

fn check(check: &mut Check, step: &Step) {
    let surfaces = &check.flow.surfaces;
    let Some(Tool::Http(name)) = &step.tool else { return };
    if surfaces.contains(&Surface::Customer)
        && check.app.tools.get(name).is_some_and(|tool| !tool.is_open_to(Surface::Customer))
    {
        let level = if surfaces.contains(&Surface::Staff) { Level::Warning } else { Level::Error };
        let message = format!("customers can start this flow, and `{name}` is for staff only");
        check.report(
            level,
            step,
            step.node.at("tool").span,
            message,
            "add `surfaces: [staff]` to the flow, or call a customer tool",
        );
    }
}

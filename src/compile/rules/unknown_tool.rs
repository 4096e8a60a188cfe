use super::{Check, Rule, Step};
use crate::model::entity::Operation;
use crate::model::step::Kind;
use crate::source::spelling;

pub const RULE: Rule = Rule {
    step: Some(check),
    ..Rule::named("unknown-tool", "A step names a tool or agent that the app does not declare.")
};

fn check(check: &mut Check, step: &Step) {
    let app = check.app;
    match &step.kind {
        Kind::Tool(tool) if step.tool.is_none() && !app.is_unreadable("tools", &tool.tool) => {
            let known = || app.tools.keys().chain(&app.catalog).map(String::as_str).chain(["knowledge.search"]);
            let help = match tool.tool.strip_prefix("entity.") {
                Some(rest) => {
                    spelling::hint(rest.rsplit('.').next().unwrap_or(rest), Operation::NAMES.map(|(name, _)| name))
                }
                None if spelling::nearest(&tool.tool, known()).is_some() => spelling::hint(&tool.tool, known()),
                None => "declare it in tools/, or write `execution: command` if the operator provides it".to_owned(),
            };
            check.error(step, step.node.at("tool"), format!("there is no tool `{}`", tool.tool), help);
        }
        Kind::Agent(agent) if !app.agents.contains_key(&agent.agent) && !app.is_unreadable("agents", &agent.agent) => {
            let help = spelling::hint(&agent.agent, app.agents.keys().map(String::as_str));
            check.error(step, step.node.at("agent"), format!("there is no agent `{}`", agent.agent), help);
        }
        _ => {}
    }
}

use super::{App, Check, Findings, Level, Rule, Step};
use crate::value::split_path;

pub const RULE: Rule = Rule {
    step: Some(check),
    flow: Some(check_flow),
    app: Some(check_agents),
    ..Rule::named("broken-template", "A template does not parse, or uses an unknown filter.")
};

const HELP: &str = "a place is written `{{ name }}` or `{{ name | filter }}`";

fn check(check: &mut Check, step: &Step) {
    for (key, template) in step.templates() {
        let mut places = template.source.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
        if let Some(name) =
            places.find(|name| template.is_fixed() && check.flow.facts.setters.contains_key(split_path(name).0))
        {
            check.warn(step, step.node.at(key), format!("`{{{name}}}` is printed as it stands"), HELP);
        }
        if let Some(error) = &template.error {
            let span = check.span_of(step.node.at(key), error.split('`').nth(1).unwrap_or("\0"));
            check.report(Level::Error, step, span, format!("the template is broken: {error}"), HELP);
        }
    }
}

fn check_flow(check: &mut Check) {
    let flow = check.flow;
    for (key, template) in [("title", &flow.declared.title), ("key", &flow.declared.key)] {
        if let Some(error) = template.as_ref().and_then(|template| template.error.as_ref()) {
            check.flow_error(flow.node.at(key), format!("the template is broken: {error}"), HELP);
        }
    }
}

fn check_agents(findings: &mut Findings, app: &App) {
    for agent in app.agents.values() {
        let span = agent.node.at("instructions").span;
        if let Some(error) = &agent.instructions.error {
            findings.add(Level::Error, &agent.file, span, format!("the template is broken: {error}"), HELP);
        }
        for name in agent.instructions.uses.iter().map(|used| split_path(&used.path).0) {
            if !["now", "today"].contains(&name) && agent.parameters.iter().all(|parameter| parameter.name != name) {
                let message = format!("the instructions read `{name}`, which the agent does not declare");
                findings.add(Level::Error, &agent.file, span, message, "add it to `parameters`");
            }
        }
    }
}

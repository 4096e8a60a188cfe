use std::collections::HashMap;

use super::{Findings, Flow, Level, Program, Rule, Step};
use crate::compile::Tool;
use crate::model::step::Kind;
use crate::source::spelling;
use crate::value::split_path;

pub const RULE: Rule = Rule {
    program: Some(check),
    ..Rule::named(
        "unknown-flow",
        "A call, trigger or suggestion names a flow that is not there, or a call does not fit its flow.",
    )
};

fn check(findings: &mut Findings, program: &Program) {
    let app = &program.app;
    let flows: HashMap<&str, &Flow> = program.flows().map(|flow| (flow.id(), flow)).collect();
    let is_absent =
        |id: &str| !flows.contains_key(id) && !program.files.contains_key(&crate::compile::Layout::usual_path(id));
    let fault = |id: &str| (format!("there is no flow `{id}`"), spelling::hint(id, program.flows().map(Flow::id)));
    for place in program.flows().flat_map(|flow| flow.steps.iter().map(move |step| (flow, step))) {
        let named: Vec<_> = match &place.1.kind {
            Kind::Call(call) => {
                flows.get(call.flow.as_str()).into_iter().for_each(|callee| check_inputs(findings, place, callee));
                vec![(Level::Error, place.1.node.at("flow"), call.flow.clone())]
            }
            Kind::Message(message) => {
                let choices = message.choices.iter().zip(place.1.node.at("choices").items());
                choices
                    .map(|(choice, node)| {
                        (Level::Warning, node.at("id"), app.flow_named(&choice.value.canonical()).to_owned())
                    })
                    .collect()
            }
            _ => continue,
        };
        for (level, node, (message, help)) in
            named.into_iter().filter(|(.., id)| is_absent(id)).map(|(level, node, id)| (level, node, fault(&id)))
        {
            findings.add_in_step(level, place, node.span, message, help);
        }
    }
    for manifest in app.manifest.iter() {
        for (trigger, node) in manifest
            .triggers
            .iter()
            .zip(manifest.node.at("triggers").items())
            .filter(|(trigger, _)| is_absent(&trigger.workflow))
        {
            let (message, help) = fault(&trigger.workflow);
            findings.add(Level::Warning, &manifest.file, node.at("workflow").span, message, help);
        }
    }
    for agent in app.agents.values() {
        for (index, name) in
            agent.tools.iter().enumerate().filter(|(_, name)| is_absent(name) && Tool::named(name, None, app).is_none())
        {
            let help = "name a flow, an entity operation, an HTTP tool, or a tool that the operator provides";
            findings.add(
                Level::Warning,
                &agent.file,
                agent.node.at("tools").item(index).span,
                format!("there is no flow or tool `{name}`"),
                help,
            );
        }
    }
}

fn check_inputs(findings: &mut Findings, place: (&Flow, &Step), callee: &Flow) {
    let step = place.1;
    let given = || step.mappings().iter().map(|(key, _)| (key, split_path(key).0));
    for (key, name) in given().filter(|(_, name)| !callee.facts.questions.contains_key(*name)) {
        let help = spelling::hint(name, callee.declared.inputs.iter().map(|input| input.name.as_str()));
        findings.add_in_step(
            Level::Error,
            place,
            step.mapping_nodes(key).0.span,
            format!("`{}` has no input `{name}`", callee.id()),
            help,
        );
    }
    for input in callee
        .declared
        .inputs
        .iter()
        .filter(|input| input.must_be_given() && given().all(|(_, name)| name != input.name))
    {
        let message = format!("`{}` requires the input `{}`", callee.id(), input.name);
        findings.add_in_step(Level::Error, place, step.node.at("flow").span, message, "add it to the `input_map`");
    }
}

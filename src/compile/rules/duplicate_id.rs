use std::collections::HashMap;
use std::sync::Arc;

use super::{Check, Findings, Program, Rule, Step};
use crate::source::{Diagnostic, Node, SourceFile};

pub const RULE: Rule = Rule {
    step: Some(check),
    program: Some(check_flows),
    ..Rule::named("duplicate-id", "Two steps, flows, entities or tools have the same id.")
};

fn check(check: &mut Check, step: &Step) {
    let flow = check.flow;
    if let Some(first) = flow.step_named(&step.id).filter(|first| first.index != step.index && !step.id.is_empty()) {
        let message = format!("the step on line {} is called `{}` too", flow.line_of(first), step.id);
        check.error(step, step.node.at("id"), message, "rename one of them");
    }
}

fn check_flows(findings: &mut Findings, program: &Program) {
    let mut seen = HashMap::new();
    for flow in program.flows() {
        findings.found.extend(
            seen.insert(flow.id(), &flow.file)
                .map(|first| declared_twice(flow.id(), &flow.file, flow.node.at("id"), first)),
        );
    }
}

pub fn declared_twice(id: &str, file: &Arc<SourceFile>, node: &Node, first: &SourceFile) -> Diagnostic {
    Diagnostic::error(
        RULE.name,
        file,
        node.span,
        format!("`{id}` is declared in {} too", first.path),
        "rename one of them",
    )
}

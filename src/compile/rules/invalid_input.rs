use std::collections::HashSet;
use std::sync::Arc;

use super::{App, Check, Findings, Level, Rule};
use crate::model::{BUILT_IN_NAMES, Input, is_reserved};
use crate::source::{Node, SourceFile};
use crate::value::{Locale, Type, Value};

pub const RULE: Rule = Rule {
    flow: Some(check_flow),
    app: Some(check_agents),
    ..Rule::named("invalid-input", "An input or agent parameter is declared wrongly.")
};

const RESERVED: [&str; 3] = ["ctx", "node_input", "self"];

fn check_flow(check: &mut Check) {
    let flow = check.flow;
    check_all(&mut check.findings, &flow.file, &flow.declared.inputs, flow.node.at("inputs"));
}

fn check_agents(findings: &mut Findings, app: &App) {
    app.agents
        .values()
        .for_each(|agent| check_all(findings, &agent.file, &agent.parameters, agent.node.at("parameters")));
}

fn check_all(findings: &mut Findings, file: &Arc<SourceFile>, inputs: &[Input], list: &Node) {
    let mut seen = HashSet::new();
    for (input, node) in inputs.iter().zip(list.items()) {
        let repeated = (!seen.insert(&input.name)).then_some(("name", "is declared twice", "keep one of them"));
        for (key, fault, help) in faults(input).chain(repeated) {
            findings.add(Level::Error, file, node.at(key).span, format!("the input `{}` {fault}", input.name), help);
        }
    }
}

fn faults(input: &Input) -> impl Iterator<Item = (&'static str, &'static str, &'static str)> {
    let name = input.name.as_str();
    let well_named = name.len() <= 40
        && name.starts_with(|first: char| first.is_ascii_lowercase())
        && name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'_');
    let reserved = RESERVED.contains(&name) || is_reserved(name) || BUILT_IN_NAMES.contains(&name);
    let is_enum = input.kind.base() == Type::Enum;
    let distinct: HashSet<_> = input.options.iter().map(|option| option.value.canonical()).collect();
    [
        (!well_named, ("name", "is badly named", "use a lower-case letter, then up to 39 letters, digits or `_`")),
        (reserved, ("name", "has a reserved name", "rename it")),
        (
            !input.required && input.default.is_none(),
            ("required", "is optional and has no default", "add a `default`; \"\" means no value"),
        ),
        (is_enum && input.options.is_empty(), ("type", "is an enum with no options", "add `options`")),
        (!is_enum && !input.options.is_empty(), ("options", "has options and is not an enum", "add `type: enum`")),
        (distinct.len() < input.options.len(), ("options", "has the same option twice", "keep one of them")),
        (
            !default_fits(input),
            ("default", "has a default that does not fit its type or options", "correct the default"),
        ),
    ]
    .into_iter()
    .filter_map(|(holds, fault)| holds.then_some(fault))
}

fn default_fits(input: &Input) -> bool {
    let Some(default) = input.default.as_ref().map(|default| &default.0).filter(|default| !default.is_empty()) else {
        return true;
    };
    let right_kind = match input.kind.base() {
        Type::Integer | Type::Number => matches!(default, Value::Number(_)),
        Type::Boolean => matches!(default, Value::Bool(_)),
        _ => true,
    };
    right_kind && input.expected().accept(default, &Locale::default()).is_ok()
}

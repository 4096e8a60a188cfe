use std::collections::{HashMap, HashSet};

use super::{Check, Level, Rule, Step};
use crate::compile::Reading;
use crate::compile::assignment::{Assigned, Assignment};
use crate::compile::names::Read;
use crate::model::step::Kind;
use crate::model::{BUILT_IN_NAMES, is_reserved};
use crate::source::spelling;

pub const RULE: Rule =
    Rule { flow: Some(check), ..Rule::named("unset-name", "A name is read before anything sets it.") };

const PROFILE: [&str; 3] = ["name", "email", "phone"];

fn check(check: &mut Check) {
    let flow = check.flow;
    if !check.whole {
        return;
    }
    let assignment = Assignment::of(flow);
    let reads: Vec<Vec<Read>> = flow.steps.iter().map(Step::reads).collect();
    let tested: HashSet<&str> =
        reads.iter().flatten().filter(|read| read.guarded && read.how == Reading::Tested).map(Read::root).collect();
    let mut testers: HashMap<&str, HashSet<usize>> = HashMap::new();
    for (index, reads) in reads.iter().enumerate() {
        reads
            .iter()
            .filter(|read| read.guarded || read.how == Reading::Tested)
            .for_each(|read| _ = testers.entry(read.root()).or_default().insert(index));
    }
    for (step, reads) in flow.steps.iter().zip(&reads) {
        let mut reported = HashSet::new();
        for read in reads.iter().filter(|read| !read.bare_word && super::invalid_mapping::is_path(read.path)) {
            let name = read.root();
            let fault = match flow.facts.setters.contains_key(name).then(|| assignment.at(step, name)) {
                _ if is_given(check, step, name) => None,
                None => never_set(check, step, read),
                Some(Some(Assigned::Never)) if !read.guarded => {
                    let level = if flow.facts.own.contains(name) { Level::Error } else { Level::Warning };
                    Some((
                        level,
                        format!("`{name}` is read before the step that sets it"),
                        "move this step after that one".to_owned(),
                    ))
                }
                Some(Some(Assigned::Sometimes))
                    if !read.guarded
                        && step.when.is_none()
                        && !tested.contains(name)
                        && !is_optional(check, step, read) =>
                {
                    let level = if is_tested_again(flow, name, &testers) { Level::Note } else { Level::Warning };
                    Some((
                        level,
                        format!("`{name}` is not set on every path to here"),
                        format!("set it on each path, or test `{name} exists`"),
                    ))
                }
                _ => None,
            };
            if let Some((level, message, help)) = fault.filter(|_| reported.insert(name)) {
                check.report(level, step, check.span_of(read.node(step), name), message, help);
            }
        }
    }
}

/// Whether the name has a value without any earlier step setting it.
fn is_given(check: &Check, step: &Step, name: &str) -> bool {
    let flow = check.flow;
    let own_answer = matches!(&step.kind, Kind::Ask(ask) if ask.field == name || ask.validate.is_some() && (name == "value" || name.starts_with(&ask.field)));
    own_answer
        || name == "error" && matches!(step.kind, Kind::Tool(_))
        || is_reserved(name)
        || BUILT_IN_NAMES.contains(&name)
        || flow.constant(step, name).is_some()
        || flow.declared.inputs.iter().any(|input| input.name == name)
        || !flow.is_conversation() && ["id", "event"].contains(&name)
}

/// Whether what the name's step depends on is tested elsewhere too, so that the path without it may never be taken.
fn is_tested_again(flow: &crate::compile::Flow, name: &str, testers: &HashMap<&str, HashSet<usize>>) -> bool {
    let mut guards = flow.facts.setters[name]
        .iter()
        .take(8)
        .filter_map(|index| flow.steps[*index].when.as_ref())
        .flat_map(|when| &when.uses);
    guards.any(|used| testers.get(crate::value::split_path(&used.path).0).is_some_and(|steps| steps.len() > 1))
}

/// A parameter that the tool does without.
fn is_optional(check: &Check, step: &Step, read: &Read) -> bool {
    let Reading::Mapped(key) = read.how else { return false };
    step.tool.as_ref().is_none_or(|tool| !tool.required(check.app, &|_| false).iter().any(|name| name == key))
}

fn never_set(check: &Check, step: &Step, read: &Read) -> Option<(Level, String, String)> {
    let (name, flow, app) = (read.root(), check.flow, check.app);
    let likely = spelling::nearest(
        name,
        flow.facts
            .setters
            .keys()
            .take(500)
            .filter(|known| step.result().is_none_or(|(_, own)| own != *known))
            .chain(flow.declared.inputs.iter().map(|input| &input.name))
            .map(String::as_str),
    );
    let is_known = app.slot(name).is_some() || app.facts.contains(name) || PROFILE.contains(&name);
    let level = match read.how {
        Reading::Choices if !app.facts.contains(name) => Level::Error,
        _ if is_known => return None,
        // An event's payload may hold anything, and a guard allows for a missing value.
        _ if (read.guarded || !flow.is_conversation()) && likely.is_none() => return None,
        // `notes: notes` is the format's way of saying "if known". A required parameter is asked for.
        Reading::Mapped(key)
            if key.split('.').any(|part| part == read.path) && (likely.is_none() || is_optional(check, step, read)) =>
        {
            return None;
        }
        _ => Level::Warning,
    };
    let otherwise = match read.how {
        Reading::Mapped(_) => format!("ask for it, or for fixed text write `$literal:{}`", read.path),
        _ => "ask for it, or declare it under `inputs`".to_owned(),
    };
    let help = likely.map_or(otherwise, |likely| format!("did you mean `{likely}`?"));
    Some((level, format!("nothing sets `{name}`"), help))
}

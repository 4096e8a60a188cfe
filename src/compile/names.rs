//! The names that each step reads and sets.

use super::Step;
use crate::model::Mapping;
use crate::model::step::{Assigned, Kind};
use crate::source::Node;
use crate::value::{Expression, Template, Use, split_path};

/// How a step uses a name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reading<'a> {
    Printed,
    Tested,
    /// As the source of this parameter.
    Mapped(&'a str),
    Choices,
}

pub struct Read<'a> {
    pub path: &'a str,
    pub how: Reading<'a>,
    /// The step's key that holds it.
    key: &'static str,
    /// A missing value is allowed for.
    pub guarded: bool,
    /// It is text unless it names a variable.
    pub bare_word: bool,
}

impl<'a> Read<'a> {
    pub fn root(&self) -> &'a str {
        split_path(self.path).0
    }

    pub fn node(&self, step: &'a Step) -> &'a Node {
        if let Reading::Mapped(key) = self.how { step.mapping_nodes(key).1 } else { step.node.at(self.key) }
    }
}

impl Step {
    /// Its templates, each with the key that holds it.
    pub fn templates(&self) -> Vec<(&'static str, &Template)> {
        let keyed: Vec<(&str, Option<&Template>)> = match &self.kind {
            Kind::Ask(ask) => vec![
                ("message", ask.message.as_ref()),
                ("prompt", ask.prompt.as_ref()),
                ("error_message", ask.error_message.as_ref()),
                ("empty_message", ask.empty_message.as_ref()),
            ],
            Kind::Tool(step) => vec![("error_message", step.error_message.as_ref())],
            Kind::Message(step) => vec![("message", Some(&step.message))],
            Kind::Complete(step) => vec![("message", step.message.as_ref())],
            Kind::Fail(step) => vec![("message", step.message.as_ref())],
            Kind::Assign(step) => match &step.value {
                Some(Assigned::Template(template)) => vec![("value", Some(template))],
                _ => Vec::new(),
            },
            Kind::Approval(step) => vec![("message", step.message.as_ref())],
            Kind::Agent(step) => vec![("input", step.input.as_ref())],
            Kind::Challenge(step) => vec![("message", step.message.as_ref())],
            Kind::Upload(step) => vec![("message", Some(&step.message))],
            Kind::Tag(step) => {
                step.tags.iter().map(|tag| ("tags", Some(tag))).chain([("tag", step.tag.as_ref())]).collect()
            }
            Kind::Activity(step) => vec![("message", Some(&step.message))],
            Kind::Notify(step) => vec![("message", Some(&step.message))],
            Kind::Handoff(step) => vec![("message", step.message.as_ref()), ("reason", step.reason.as_ref())],
            _ => Vec::new(),
        };
        keyed.into_iter().filter_map(|(key, template)| Some((key, template?))).collect()
    }

    /// Its conditions and expressions, each with the key that holds it.
    pub fn expressions(&self) -> impl Iterator<Item = (&'static str, &Expression)> {
        let own = match &self.kind {
            Kind::Ask(step) => ("validate", step.validate.as_ref()),
            Kind::Switch(step) => ("value", Some(&step.value)),
            Kind::Assign(step) => ("expression", step.expression.as_ref()),
            Kind::ForEach(step) => ("items", Some(&step.items)),
            Kind::Delay(step) => ("until", step.until.as_ref().map(|until| &until.0)),
            _ => ("", None),
        };
        [("when", self.when.as_ref()), own].into_iter().filter_map(|(key, expression)| Some((key, expression?)))
    }

    pub fn reads<'a>(&'a self) -> Vec<Read<'a>> {
        let of_use = |key, how, used: &'a Use| Read {
            path: &used.path,
            how,
            key,
            guarded: used.guarded,
            bare_word: used.bare_word,
        };
        let plain =
            |key, how, path: &'a str| Read { path, how, key, guarded: false, bare_word: key == "choices_filter" };
        let mut reads = Vec::new();
        for (key, template) in self.templates() {
            reads.extend(template.uses.iter().map(|used| of_use(key, Reading::Printed, used)));
        }
        for (key, expression) in self.expressions() {
            reads.extend(expression.uses.iter().map(|used| of_use(key, Reading::Tested, used)));
        }
        let under = self.input_map().map_or("", |(under, _)| under);
        for (key, mapping) in self.mappings() {
            let names = mapping
                .parts()
                .into_iter()
                .filter_map(|part| if let Mapping::Name(path) = part { Some(path) } else { None });
            reads.extend(names.map(|path| plain(under, Reading::Mapped(key), path)));
        }
        match &self.kind {
            Kind::Ask(ask) => {
                reads.extend(ask.choices_from.as_deref().map(|path| plain("choices_from", Reading::Choices, path)))
            }
            Kind::Challenge(step) => {
                reads.extend(step.identity.as_deref().map(|path| plain("identity", Reading::Tested, path)))
            }
            _ => {}
        }
        reads
    }

    /// The variable that takes its answer or result, with the key that names it.
    pub fn result(&self) -> Option<(&'static str, &str)> {
        let output = match &self.kind {
            Kind::Ask(step) => return Some(("field", &step.field)),
            Kind::Assign(step) => return Some(("field", &step.field)),
            Kind::Upload(step) => return Some(("field", &step.field)),
            Kind::Tool(step) => &step.output,
            Kind::ForEach(step) => &step.output,
            Kind::Parallel(step) => &step.output,
            Kind::Call(step) => &step.output,
            Kind::Approval(step) => &step.output,
            Kind::Wait(step) => &step.output,
            Kind::Agent(step) => &step.output,
            _ => return None,
        };
        Some(("output", output.as_deref()?))
    }

    /// The names that a pick may set beside its field.
    pub fn derived_names(&self) -> Vec<String> {
        let Kind::Ask(ask) = &self.kind else { return Vec::new() };
        let mut names = Vec::new();
        if ask.choices_from.is_some() || !ask.choices.is_empty() {
            names.extend([format!("{}_code", ask.field), format!("{}_item", ask.field)]);
        }
        if ask.choices_from.is_some() {
            names.extend(ask.title_field.clone());
            if ["date", "time"].contains(&ask.field.as_str()) {
                names.extend(["date", "time", "scheduled_at"].map(str::to_owned));
            }
        }
        names.retain(|name| *name != ask.field);
        names
    }
}

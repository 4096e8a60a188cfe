//! Making a run: checking what it is launched with, and asking for what is missing.

use std::fmt;

use serde::Serialize;

use super::fault::Fault;
use super::machine::{Machine, Next, Stepped};
use super::run::Frame;
use super::{Run, Var};
use crate::compile::{App, Flow};
use crate::model::step::Kind;
use crate::model::{BUILT_IN_NAMES, Expected, Surface, is_reserved};
use crate::source::limits;
use crate::trust::{Identity, Source};
use crate::value::{Id, Locale, Map, Text, Value};

pub struct Launch<'a> {
    pub inputs: &'a Map,
    pub text: Option<&'a str>,
    /// A missing required input is refused, and not asked for.
    pub form: bool,
    /// The inputs come from the app's own flow, so they may be whatever staff could give, and of any size.
    pub trusted: bool,
}

/// Everything that is wrong with a launch's inputs. No run exists.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct InputErrors {
    /// Required inputs with no value.
    pub missing: Vec<String>,
    /// Names that the flow does not take.
    pub unknown: Vec<String>,
    /// Values over the size limit.
    pub too_long: Vec<String>,
    /// Values that do not convert.
    pub invalid: Vec<String>,
    /// Why each invalid value does not.
    pub reasons: std::collections::BTreeMap<String, String>,
}

impl fmt::Display for InputErrors {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let too_long = format!("is over the limit of {}", limits::size(limits::REPLY_BYTES));
        let plain = [
            (&self.missing, "is missing"),
            (&self.unknown, "is not one that the flow takes"),
            (&self.too_long, &too_long),
        ];
        let plain = plain
            .into_iter()
            .flat_map(|(names, fault)| names.iter().map(move |name| format!("the input `{name}` {fault}")));
        let invalid = self.reasons.iter().map(|(name, why)| format!("the input `{name}` is invalid: {why}"));
        f.write_str(&plain.chain(invalid).collect::<Vec<_>>().join("; "))
    }
}

/// What a launch may give under `name`, if it may. `None` inside means that the flow's choices decide.
pub fn accepted(name: &str, flow: &Flow, app: &App, as_staff: bool) -> Option<Option<Expected>> {
    if let Some(input) = flow.declared.inputs.iter().find(|input| input.name == name) {
        return Some(Some(input.expected()));
    }
    let mut expected = flow.facts.questions.get(name)?.expected.clone();
    let setters = flow.facts.setters.get(name).into_iter().flatten().map(|index| &flow.steps[*index].kind);
    let Some(ask) = setters
        .filter_map(|kind| if let Kind::Ask(ask) = kind { Some(ask) } else { None })
        .find(|ask| ask.field == name)
    else {
        let is_free = as_staff && !flow.facts.setters.contains_key(name) && !flow.declared.constants.contains_key(name);
        return (is_free || app.slot(name).is_some() && flow.facts.read.contains(name)).then_some(Some(expected));
    };
    if let Some(kind) = ask.input_type.filter(|kind| kind.base() != expected.kind && expected.options.is_empty()) {
        expected = Expected::of(kind);
    }
    Some(Some(expected).filter(|_| ask.choices_from.is_none() && ask.choices.is_empty() && !ask.multiple))
}

/// The names that a launch may give, declared inputs first.
pub fn accepted_names<'f>(flow: &'f Flow, app: &App, as_staff: bool) -> Vec<&'f str> {
    let asked = flow
        .steps
        .iter()
        .filter_map(|step| if let Kind::Ask(ask) = &step.kind { Some(ask.field.as_str()) } else { None });
    let mut others: Vec<&str> = flow.facts.questions.keys().map(String::as_str).collect();
    others.sort_unstable();
    let mut seen = std::collections::HashSet::new();
    let all = flow.declared.inputs.iter().map(|input| input.name.as_str()).chain(asked).chain(others);
    all.filter(|name| seen.insert(*name) && accepted(name, flow, app, as_staff).is_some()).collect()
}

/// The inputs as a JSON Schema, for a model or a form.
pub fn schema(flow: &Flow, app: &App, as_staff: bool) -> serde_json::Value {
    let property = |name: &str| {
        let input = flow.declared.inputs.iter().find(|input| input.name == name);
        let ask = flow.steps.iter().find_map(|step| {
            if let Kind::Ask(ask) = &step.kind { ask.question().filter(|_| ask.field == name) } else { None }
        });
        let about = input
            .and_then(|input| input.help.as_deref())
            .or(ask.filter(|question| question.is_fixed()).map(|question| question.source.as_str()));
        let mut schema = accepted(name, flow, app, as_staff).flatten().unwrap_or_default().schema(about);
        schema["title"] =
            input.and_then(|input| input.label.clone()).unwrap_or_else(|| crate::value::humanize(name)).into();
        if let Some(default) = input.and_then(|input| input.default.as_ref()).filter(|default| !default.0.is_empty()) {
            schema["default"] = default.0.to_json();
        }
        (name.to_owned(), schema)
    };
    let properties: serde_json::Map<_, _> = accepted_names(flow, app, as_staff).into_iter().map(property).collect();
    let required: Vec<&str> =
        flow.declared.inputs.iter().filter(|input| input.must_be_given()).map(|input| input.name.as_str()).collect();
    serde_json::json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

pub fn new_run(
    id: Id,
    flow: &Flow,
    app: &App,
    locale: &Locale,
    identity: Identity,
    launch: &Launch,
) -> Result<Run, Box<InputErrors>> {
    let (mut errors, mut frame, mut inputs) = (InputErrors::default(), Frame::default(), Map::new());
    for (name, value) in launch.inputs.iter() {
        let Some(expected) = accepted(name, flow, app, launch.trusted || identity.surface() == Surface::Staff) else {
            errors.unknown.push(name.to_owned());
            continue;
        };
        let keeps_label = |expected: &Expected| {
            matches!(value, Value::Reference(_))
                && [crate::value::Type::String, crate::value::Type::Relation].contains(&expected.kind)
                && expected.options.is_empty()
        };
        // Nothing says what type a free variable has, so it keeps the one that it came with.
        let is_untyped = |expected: &Expected| {
            expected.kind == crate::value::Type::String
                && expected.options.is_empty()
                && flow.declared.inputs.iter().all(|input| input.name != name)
                && !flow.facts.is_asked(name, flow)
        };
        match expected
            .filter(|expected| !is_untyped(expected) && !keeps_label(expected))
            .map_or(Ok(value.clone()), |expected| expected.accept(value, locale))
        {
            _ if !launch.trusted && value.canonical().len() > limits::REPLY_BYTES => {
                errors.too_long.push(name.to_owned())
            }
            Ok(value) if value.is_empty() && value.as_items().is_none() => {}
            Ok(value) => {
                inputs.insert(name, value.clone());
                frame
                    .vars
                    .insert(name.into(), Var { answers: vec![name.into()], ..Var::new(value, Source::Input, name) });
            }
            Err(why) => {
                errors.invalid.push(name.to_owned());
                errors.reasons.insert(name.to_owned(), why.explain(locale));
            }
        }
    }
    for input in &flow.declared.inputs {
        let name = &input.name;
        if inputs.get(name).is_some() || errors.invalid.contains(name) || errors.too_long.contains(name) {
            continue;
        }
        if let Some(value) =
            input.default.as_ref().map(|default| input.expected().accept(&default.0, locale).unwrap_or_default())
        {
            inputs.insert(name, value.clone());
            frame.vars.insert(
                name.into(),
                Var::new(
                    if value.is_empty() && value.as_items().is_none() { Value::Null } else { value },
                    Source::Default,
                    name,
                ),
            );
        } else if launch.form {
            errors.missing.push(name.clone());
        }
    }
    errors
        .too_long
        .extend(launch.text.filter(|text| text.len() > limits::REPLY_BYTES).map(|_| "launch_text".to_owned()));
    if errors != InputErrors::default() {
        return Err(Box::new(errors));
    }
    frame.vars.extend(launch.text.map(|text| ("launch_text".into(), Var::new(text, Source::Event, "launch_text"))));
    frame.at = flow.steps.first().map(|step| Text::from(&step.id));
    Ok(Run { inputs, frames: vec![frame], ..Run::new(id, flow.id(), identity) })
}

impl Run {
    /// Gives an event's run its payload, as `event` and field by field. No field can take a name of the runtime's.
    pub fn receive(&mut self, flow: &Flow, name: &str, payload: &Map) {
        let vars = &mut self.frames[0].vars;
        let is_wanted = |field: &str| {
            flow.facts.read.contains(field)
                && !flow.facts.setters.contains_key(field)
                && !flow.declared.constants.contains_key(field)
        };
        for (field, value) in payload
            .iter()
            .filter(|(field, _)| is_wanted(field) && !is_reserved(field) && !BUILT_IN_NAMES.contains(field))
        {
            vars.entry(field.into()).or_insert_with(|| Var::new(value.clone(), Source::Event, name));
        }
        let mut event = payload.clone();
        event.insert("event", name);
        event.insert("name", payload.get("name").cloned().unwrap_or_else(|| name.into()));
        vars.insert("event".into(), Var::new(event, Source::Event, name));
    }

    /// Moves a waiting run to another version of its flow. Inputs that are gone go; a newly required one refuses.
    pub fn move_to(&mut self, old: &Flow, new: &Flow, app: &App, locale: &Locale) -> Result<(), String> {
        let mut given = self.inputs.clone();
        given.retain(|name, _| accepted(name, new, app, true).is_some());
        let launch = Launch { inputs: &given, text: None, form: self.launched, trusted: true };
        let fresh = new_run(self.id, new, app, locale, self.identity.clone(), &launch)
            .map_err(|refused| refused.to_string())?;
        for id in self.frames.iter().flat_map(|frame| frame.at.iter().chain(frame.loops.iter().map(|open| &open.step)))
        {
            let shape = |flow: &Flow| {
                flow.step_named(id).map(|step| {
                    (
                        step.kind.name(),
                        step.result().map(|(_, name)| name.to_owned()),
                        step.blocks.len(),
                        step.parent.map(|parent| flow.steps[parent].id.clone()),
                    )
                })
            };
            if shape(old) != shape(new) {
                return Err(format!("the run waits at `{id}`, which that version does not have in the same form"));
            }
        }
        let is_new = |name: &String| new.facts.read.contains(name) && !old.facts.read.contains(name);
        let is_asked = |step: &&crate::compile::Step| {
            self.frames.iter().any(|frame| {
                frame.at.as_deref() == Some(&step.id) || frame.vars.values().any(|var| var.from == step.id)
            })
        };
        if let Some(name) = old.steps.iter().filter(is_asked).flat_map(|step| step.derived_names()).find(is_new) {
            return Err(format!("that version reads `{name}`, which the run has not kept"));
        }
        self.frames.iter_mut().for_each(|frame| frame.trail.clear());
        let vars = &mut self.frames[0].vars;
        vars.retain(|name, _| self.inputs.get(name).is_none() || fresh.inputs.get(name).is_some());
        fresh
            .frames
            .into_iter()
            .flat_map(|frame| frame.vars)
            .for_each(|(name, var)| _ = vars.entry(name).or_insert(var));
        self.inputs = fresh.inputs;
        Ok(())
    }
}

impl Machine<'_> {
    /// What comes before the first step: the missing inputs, the key, the title, and the check of every agent.
    pub(super) fn launch(&mut self) -> Stepped {
        let declared = &self.env.flow.declared;
        if let Some(input) =
            declared.inputs.iter().find(|input| input.must_be_given() && self.var(&input.name).is_none())
        {
            return self.ask_for(&input.name, input.label.as_deref());
        }
        self.check_agents()?;
        let key = self.render_optional(declared.key.as_ref())?.filter(|key| !key.trim().is_empty());
        if let Some(holder) = key.as_ref().and_then(|key| self.env.world.key_holder(&self.run.flow, key)) {
            return Err(Fault::fatal(format!("the live run {} has the same key", holder.as_run())));
        }
        (self.run.key, self.run.launched) = (key, true);
        Ok(Next::Stay)
    }

    /// A title may name answers, so it is worked out afresh whenever the run comes to rest.
    pub(super) fn retitle(&mut self) {
        let title = self.env.flow.declared.title.as_ref().and_then(|title| title.render(self).ok());
        if let Some(title) =
            title.filter(|title| !title.text.trim().is_empty() && (title.unset.is_empty() || self.run.title.is_none()))
        {
            self.run.title = Some(title.text.trim().to_owned());
        }
    }
}

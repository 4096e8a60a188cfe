//! The `tool` step: resolving its parameters, passing them through the trust boundary, and taking the result.

use serde::Serialize;
use serde_json::json;

use super::choices::choices_from;
use super::fault::Fault;
use super::machine::{Machine, Next, Stepped};
use super::run::{LAST_READ, PICKED_INSTANT};
use super::{Found, Hints, Purpose, Question, Refusal, Target, Var};
use crate::compile::{Step, Tool};
use crate::model::entity::Operation;
use crate::model::{Entity, Mapping, is_reserved, step};
use crate::trust::{Authorized, Parameter, Source};
use crate::value::{Json, Map, Text, Type, Value, humanize, label_of, split_path};

/// A step's parameters, as far as they resolve.
#[derive(Default)]
pub struct Resolved {
    pub given: Vec<Parameter>,
    /// The keys with no value, each with the name that could be asked for.
    pub omitted: Vec<(Text, Option<Text>)>,
}

#[derive(Serialize)]
struct Origin<'a> {
    source: Source,
    trusted: bool,
    #[serde(skip_serializing_if = "str::is_empty")]
    from: &'a str,
}

/// The payload of a `tool.called` event.
#[derive(Serialize)]
struct Called<'a> {
    tool: &'a str,
    params: Json<'a, Map>,
    sources: indexmap::IndexMap<&'a str, Origin<'a>>,
    stripped: &'a [Text],
    omitted: Vec<&'a str>,
    #[serde(skip_serializing_if = "<[Text]>::is_empty")]
    expand: &'a [Text],
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a str>,
}

/// What a tool gave at once, or that the frame now waits for it.
pub enum Invoked {
    Done(Value),
    Waiting(Next),
}

impl<'a> Machine<'a> {
    pub fn tool(&mut self, step: &'a Step, declared: &'a step::Tool) -> Stepped {
        let tool = step.tool.as_ref().ok_or_else(|| Fault::fatal(format!("there is no tool `{}`", declared.tool)))?;
        let mut resolved = self.resolve_parameters(step, tool);
        if let Some(question) = self.confirmation(step, declared.confirm, &mut resolved) {
            return self.put(question);
        }
        let given = |name: &str| {
            resolved.given.iter().any(|parameter| split_path(&parameter.key).0 == name && !parameter.value.is_empty())
        };
        let required = tool.required(self.env.app, &given);
        let needed = |key: &str| required.iter().any(|name| name == key) || self.narrows_a_write(step, key);
        if let Some((key, name)) = resolved.omitted.iter().find(|(key, _)| needed(key)) {
            return match name.as_ref().filter(|_| !self.run.unattended) {
                Some(name) => self.ask_for(name, None),
                None => Err(Fault::new(format!("the parameter `{key}` has no value"))),
            };
        }
        match self.invoke(step, tool, &declared.tool, &resolved)? {
            Invoked::Waiting(next) => Ok(next),
            Invoked::Done(value) if self.env.flow.facts.steps[step.index].single => self.single(step, value, &resolved),
            Invoked::Done(value) => Ok(self.take_result(step, value, answers_of(&resolved.given))),
        }
    }

    /// Reads a list again, so that a question's choices are fresh.
    pub fn fetch_again(&mut self, step: &'a Step) -> Result<(), Fault> {
        let (Some(tool), step::Kind::Tool(declared)) = (&step.tool, &step.kind) else { return Ok(()) };
        let mut resolved = self.resolve_parameters(step, tool);
        resolved.given.retain(|parameter| !declared.confirm || !parameter.source.needs_confirming());
        if let Invoked::Done(value) = self.invoke(step, tool, &declared.tool, &resolved)? {
            self.set_result(step, value, Source::Tool, answers_of(&resolved.given));
        }
        Ok(())
    }

    pub fn feeds_write(&self, step: &Step) -> bool {
        let facts = &self.env.flow.facts.steps[step.index];
        facts.feeds_write || facts.returned && self.run.caller.as_ref().is_some_and(|caller| caller.writes)
    }

    /// Whether staff are about to put one customer's profile into another's record.
    fn crosses_owners(&self, entity: &Entity, call: &Authorized, given: &[Parameter]) -> bool {
        let has_profile = entity.owned
            && self.run.identity.person().is_none()
            && given.iter().any(|given| given.source == Source::Profile);
        let id = call.parameters().get("id").filter(|_| has_profile).map(|id| id.get("id").unwrap_or(id).canonical());
        id.is_some_and(|id| self.env.world.owner_of(&entity.id, &id).as_deref() != self.run.served())
    }

    /// Whether leaving this parameter out would let a write reach more records.
    fn narrows_a_write(&self, step: &Step, key: &str) -> bool {
        let first = split_path(key).0;
        match step.entity() {
            Some((_, operation)) if operation.writes() => operation.controls().contains(&first),
            Some(_) => first == "filter" && self.feeds_write(step),
            None => false,
        }
    }

    pub fn resolve_parameters(&self, step: &Step, tool: &Tool) -> Resolved {
        let about_customer =
            step.entity().and_then(|(name, _)| self.env.app.entities.get(name)).is_some_and(|entity| entity.owned);
        let mut resolved = Resolved::default();
        let mut add = |key: &str, mapping: &Mapping| match self.mapped(step, key, mapping, about_customer) {
            Some(parameter) => resolved.given.push(parameter),
            None => {
                let askable = |name: &&String| self.env.flow.facts.questions.contains_key(*name);
                let name = if let Mapping::Name(name) = mapping { Some(name).filter(askable) } else { None };
                resolved.omitted.push((key.into(), name.map(Text::from)));
            }
        };
        if step.input_map().is_some() {
            step.mappings().iter().for_each(|(key, mapping)| add(key, mapping));
            return resolved;
        }
        let required = tool.required(self.env.app, &|_| false);
        let own = || {
            self.frame()
                .vars
                .keys()
                .filter(|name| !name.starts_with('$') && *name != "launch_text")
                .map(Text::to_string)
                .collect()
        };
        let names = tool.parameters(self.env.app).unwrap_or_else(own).into_iter().filter(|name| !is_reserved(name));
        names
            .filter(|name| self.var(name).is_some() || required.contains(name))
            .for_each(|name| add(&name, &Mapping::Name(name.clone())));
        resolved
    }

    /// The one question that confirms remembered values. With nobody to ask, they are taken out instead.
    pub fn confirmation(&self, step: &Step, wanted: bool, resolved: &mut Resolved) -> Option<Question> {
        let name_of = |parameter: &Parameter| match step.input_map().and_then(|(_, map)| map.get(&parameter.key)) {
            Some(Mapping::Name(path)) => Text::from(split_path(path).0),
            _ => parameter.key.clone(),
        };
        let is_unconfirmed = |parameter: &Parameter| wanted && parameter.source.needs_confirming();
        let is_refused = |name: &Text| self.run.unattended || self.frame().declined.contains(name);
        for parameter in
            resolved.given.extract_if(.., |parameter| is_unconfirmed(parameter) && is_refused(&name_of(parameter)))
        {
            resolved.omitted.push((parameter.key, None));
        }
        let mut values = Map::new();
        for parameter in resolved.given.iter().filter(|parameter| is_unconfirmed(parameter)) {
            let name = name_of(parameter);
            values.insert(name.clone(), self.lookup(&name, true).map_or(parameter.value.clone(), |var| var.value));
        }
        (!values.is_empty()).then(|| self.confirmation_of(values))
    }

    pub fn confirmation_of(&self, values: Map) -> Question {
        let listed: Vec<String> = values
            .iter()
            .map(|(name, value)| format!("{}: {}", humanize(name), value.print(self.env.locale)))
            .collect();
        let text = self.prompt("confirm_values", &[("values", &listed.join("; "))]);
        Question {
            field: "confirm".into(),
            text,
            kind: Type::Boolean,
            purpose: Purpose::Confirm(values),
            ..Question::default()
        }
    }

    /// Passes the parameters through the trust boundary and calls the tool. An agent's tools come this way too.
    pub fn invoke(&mut self, step: &'a Step, tool: &Tool, name: &str, resolved: &Resolved) -> Result<Invoked, Fault> {
        let app = self.env.app;
        let entity = if let Tool::Entity(name, operation) = tool {
            app.entity(name).map(|entity| (entity, *operation))
        } else {
            None
        };
        let entity = entity.as_ref().map(|(entity, operation)| (&**entity, *operation));
        let expand = self.env.flow.constant(step, "expand").filter(|_| entity.is_some());
        let (call, stripped) = Authorized::new(&resolved.given, entity, &self.run.identity, self.run.served(), expand);
        let sent = resolved.given.iter().filter(|parameter| !stripped.contains(&parameter.key));
        let sources = || {
            sent.clone()
                .map(|given| {
                    (
                        given.key.as_str(),
                        Origin { source: given.source, trusted: given.source.is_trusted(), from: &given.from },
                    )
                })
                .collect()
        };
        let omitted = || resolved.omitted.iter().map(|(key, _)| key.as_str()).collect();
        let called = |error| Called {
            tool: name,
            params: Json(call.parameters()),
            sources: sources(),
            stripped: &stripped,
            omitted: omitted(),
            expand: call.expand(),
            error,
        };
        let widened = stripped.iter().find(|key| {
            self.narrows_a_write(step, key)
                || entity.is_some_and(|(_, operation)| operation.writes() && key.starts_with("if."))
        });
        let invoked = match (tool, entity) {
            _ if let Some(key) = widened => {
                Err(Fault::new(format!("`{key}` was stripped, and going on without it would widen a write")))
            }
            (Tool::Entity(_, operation), _) if !app.allows(operation.permission()) => {
                Err(Fault::new(format!("the app lacks the permission `{}`", operation.permission())))
            }
            (_, Some((entity, Operation::Update))) if self.crosses_owners(entity, &call, &resolved.given) => {
                Err(Fault::told(self.prompt("other_owner", &[])))
            }
            (Tool::Entity(..), Some((entity, operation))) => match self.operate(step, entity, operation, &call) {
                Err(refusal) if refusal.needs_person && !self.run.unattended && step.tool.is_some() => {
                    return self.ask_person(None).map(Invoked::Waiting);
                }
                result => result.map(Invoked::Done).map_err(|refusal| refused(&refusal, &resolved.given)),
            },
            (Tool::Entity(name, _), None) => Err(Fault::new(format!("there is no entity `{name}`"))),
            (Tool::Knowledge, _) => Ok(Invoked::Done(self.env.world.search(&call))),
            (Tool::Http(name), _) => match self.proven_identity(name) {
                Ok(Err(next)) => return Ok(Invoked::Waiting(next)),
                Ok(Ok(person)) => self
                    .call_outside(Target::Http { tool: name.into(), call: call.clone(), person })
                    .map(Invoked::Waiting),
                Err(fault) => Err(fault),
            },
            (Tool::Operator(name), _) => {
                self.call_outside(Target::Operator { tool: name.into(), call: call.clone() }).map(Invoked::Waiting)
            }
        };
        match invoked {
            Ok(_) => {
                self.emit("tool.called", &called(None));
                if tool.writes(app) && entity.is_some() {
                    for answer in &answers_of(&resolved.given) {
                        self.frame_mut().vars.get_mut(answer).into_iter().for_each(|var| var.spent = true);
                    }
                }
            }
            Err(fault) => {
                return Err(Fault {
                    call: serde_json::value::to_raw_value(&called(Some(&fault.reason.clone()))).ok(),
                    ..fault
                });
            }
        }
        invoked
    }

    fn operate(
        &mut self,
        step: &Step,
        entity: &Entity,
        operation: Operation,
        call: &Authorized,
    ) -> Result<Value, Refusal> {
        let facts = &self.env.flow.facts.steps[step.index];
        let instant = self
            .var(PICKED_INSTANT)
            .and_then(|var| if let Value::Instant(instant) = var.value { Some(instant) } else { None });
        let single = facts.single && call.parameters().get("sort").is_none();
        let hints =
            Hints { seen: Some(&self.run.seen), instant, counted: facts.counted || step.tool.is_none(), single };
        let Found { value, changed } = self.env.world.records(&entity.id, operation, call, &hints)?;
        for record in changed {
            self.written.extend(record.text("id").map(Text::from));
            // The run's own writes are no surprise to it.
            if let Some(seen) = record.text("id").and_then(|id| self.run.seen.get_mut(id)) {
                seen.version = record.get("version").and_then(Value::as_integer).unwrap_or_default();
                seen.fields =
                    seen.fields.keys().map(|field| (field, record.get(field).cloned().unwrap_or_default())).collect();
            }
        }
        if let Some(record) = value.as_map().filter(|_| operation.writes()) {
            let label = record
                .filled("code")
                .map(Value::canonical)
                .or_else(|| label_of(record, entity.title()))
                .or(record.text("id").map(Text::from));
            self.commit(format!(
                "{} {} {}",
                json!(operation).as_str().unwrap_or_default(),
                entity.id,
                label.unwrap_or_default()
            ));
        }
        Ok(value)
    }

    /// A `limit: 1` list that is read as one record: none is "not found", and several ask which.
    fn single(&mut self, step: &'a Step, list: Value, resolved: &Resolved) -> Stepped {
        let entity = step.entity().and_then(|(name, _)| self.env.app.entity(name));
        let noun = entity.as_ref().map(|entity| entity.noun()).unwrap_or_default();
        match list.as_items().unwrap_or_default() {
            [] if self.env.flow.facts.steps[step.index].tested => {
                Ok(self.take_result(step, list, answers_of(&resolved.given)))
            }
            [] => Err(refused(
                &Refusal::of(&["filter"], self.prompt("not_found", &[("what", &humanize(&noun))])),
                &resolved.given,
            )),
            [only] => self.take_single(only.clone()),
            _ if self.run.unattended => Err(Fault::told(self.prompt("several_found", &[("what", &noun)]))),
            several => {
                let choices = choices_from(
                    several.iter(),
                    None,
                    entity.as_ref().and_then(|entity| entity.title()),
                    self.env.locale,
                );
                let field = step.result().map_or("", |(_, name)| name);
                self.put(Question {
                    choices,
                    ..self.plain_question(field, "which_one", Type::Relation, Purpose::Which)
                })
            }
        }
    }

    pub fn take_single(&mut self, record: Value) -> Stepped {
        let Some((step, tool)) = self.at().and_then(|step| Some((step, step.tool.as_ref()?))) else {
            return Ok(Next::On);
        };
        let answers = answers_of(&self.resolve_parameters(step, tool).given);
        self.note_read(step, &record, [].into_iter());
        // The list lends its record's fields, and one called `total` is not to be hidden by the count.
        let has_total = step
            .entity()
            .and_then(|(name, _)| self.env.app.entity(name))
            .is_some_and(|entity| entity.field("total").is_some());
        let total = record.get("total").cloned().or((!has_total).then(|| 1_i64.into()));
        Ok(self.take_result(step, Map::new().with("items", vec![record]).with("total", total).into(), answers))
    }

    pub fn take_result(&mut self, step: &Step, value: Value, answers: Vec<Text>) -> Next {
        if matches!(step.entity(), Some((_, Operation::Get))) {
            self.note_read(step, &value, [].into_iter());
        }
        if step.tool.as_ref().is_some_and(|tool| !tool.writes(self.env.app) || value.as_items().is_some()) {
            let shown = self.env.flow.facts.steps[step.index].shown;
            self.frame_mut().unmentioned = shown;
            if shown {
                self.replace(LAST_READ, Some(Var::new(value.clone(), Source::Tool, &step.id)));
            }
        } else {
            self.frame_mut().unmentioned = false;
        }
        self.set_result(step, value, Source::Tool, answers);
        Next::On
    }
}

pub fn answers_of(parameters: &[Parameter]) -> Vec<Text> {
    let mut seen = std::collections::HashSet::new();
    parameters.iter().flat_map(|parameter| &parameter.answers).filter(|answer| seen.insert(*answer)).cloned().collect()
}

/// A refusal as a fault, traced to the answer behind the parameter at fault.
fn refused(refusal: &Refusal, given: &[Parameter]) -> Fault {
    let is_named = |key: &str, name: &str| {
        key == name || split_path(key).0 == name || key.strip_prefix(name).is_some_and(|rest| rest.starts_with('.'))
    };
    let at_fault = refusal
        .parameters
        .iter()
        .flat_map(|name| given.iter().rev().filter(move |parameter| is_named(&parameter.key, name)));
    Fault {
        answer: at_fault.filter_map(|parameter| parameter.answers.last()).next().cloned(),
        ..Fault::told(refusal.reason.clone())
    }
}

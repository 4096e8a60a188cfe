//! Dispatch by step type, and the steps that are over at once.

use serde_json::json;

use super::fault::Fault;
use super::machine::{Machine, Next, Stepped};
use super::run::LAST_READ;
use super::{Effect, Status, Var};
use crate::compile::Step;
use crate::model::step::{Assign, Assigned, Complete, Kind, Message, Switch, Tag};
use crate::trust::{Person, Source};
use crate::value::{Json, Text, Value};

impl<'a> Machine<'a> {
    pub fn perform(&mut self, step: &'a Step) -> Stepped {
        match &step.kind {
            Kind::Ask(ask) => self.ask(step, ask),
            Kind::Tool(tool) => self.tool(step, tool),
            Kind::Message(message) => self.message(message),
            Kind::Complete(complete) => self.complete(step, complete),
            Kind::Fail(fail) => {
                let message = self.render_optional(fail.message.as_ref())?.filter(|message| !message.is_empty());
                Err(message.map_or_else(|| Fault::new(format!("the flow failed at `{}`", step.id)), Fault::told))
            }
            Kind::Condition(condition) => {
                let holds = step.when.as_ref().map_or(Ok(false), |when| self.test(when))?;
                let (label, target) = if holds { ("then", &condition.then) } else { ("else", &condition.otherwise) };
                Ok(target.as_ref().map_or(Next::Jump(self.env.flow.after(step), label.into()), |target| {
                    self.jump(step, target, label)
                }))
            }
            Kind::Switch(switch) => self.switch(step, switch),
            Kind::Assign(assign) => self.assign(step, assign),
            Kind::ForEach(each) => self.enter_loop(step, each),
            Kind::Parallel(_) => Ok(self.branch(step)),
            Kind::Call(call) => self.call_flow(step, call),
            Kind::Approval(approval) => self.request_approval(step, approval),
            Kind::Delay(delay) => self.delay(delay),
            Kind::Wait(wait) => self.await_event(step, wait),
            Kind::Agent(agent) => self.agent(step, agent),
            Kind::Emit(emit) => {
                self.emit_custom(&emit.event, self.mapped_values(step).into());
                Ok(Next::On)
            }
            Kind::Challenge(challenge) => self.challenge(challenge),
            Kind::Upload(upload) => self.request_file(upload),
            Kind::Tag(tag) => self.tag(tag),
            Kind::Activity(activity) => {
                let (text, person) = (self.render(&activity.message)?, self.served_person()?.id);
                self.effect("added to the timeline", Effect::Activity { person, text })
            }
            Kind::Notify(notify) => {
                let text = self.render(&notify.message)?;
                self.effect("notified staff", Effect::TellStaff(text))
            }
            Kind::Handoff(handoff) => self.hand_off(handoff),
            Kind::Unreadable => Err(Fault::fatal("the step could not be read")),
        }
    }

    fn effect(&mut self, what: &str, effect: Effect) -> Stepped {
        self.commit(what.to_owned());
        self.out.effects.push(effect);
        Ok(Next::On)
    }

    pub fn emit_custom(&mut self, name: &str, payload: Value) {
        self.emit("custom", &json!({"name": name, "payload": Json(&payload)}));
        if self
            .env
            .app
            .manifest
            .as_ref()
            .is_some_and(|manifest| manifest.events.iter().any(|declared| declared == name))
        {
            let _ = self.effect(
                &format!("raised {name}"),
                Effect::Raise { event: name.into(), payload: payload.as_map().cloned().unwrap_or_default() },
            );
        }
    }

    pub fn served_person(&self) -> Result<Person, Fault> {
        self.run
            .served()
            .and_then(|id| self.env.world.person(id))
            .ok_or_else(|| Fault::told(self.prompt("no_person", &[])))
    }

    fn tag(&mut self, tag: &Tag) -> Stepped {
        let mut person = self.served_person()?;
        for template in tag.tag.iter().chain(&tag.tags) {
            let tag = Text::from(self.render(template)?.trim());
            person.tags.extend((!tag.is_empty() && !person.tags.contains(&tag)).then_some(tag));
        }
        self.env.world.save_person(&person);
        self.commit("tagged the customer".to_owned());
        Ok(Next::On)
    }

    fn message(&mut self, message: &Message) -> Stepped {
        let text = self.render(&message.message)?;
        if message.choices.is_empty() {
            self.say(&text);
        } else {
            let choices: Vec<_> = message
                .choices
                .iter()
                .map(|offer| json!({"value": Json(&offer.value), "label": offer.label}))
                .collect();
            self.frame_mut().unmentioned = false;
            self.emit("message", &json!({"text": text, "choices": choices}));
        }
        Ok(Next::On)
    }

    fn complete(&mut self, step: &Step, complete: &Complete) -> Stepped {
        let unmentioned = self
            .var(LAST_READ)
            .filter(|_| self.frame().unmentioned)
            .map(|read| read.value.print(self.env.locale).into());
        let text =
            self.render_optional(complete.message.as_ref())?.or(unmentioned.filter(|_| self.run.caller.is_none()));
        self.say(&text.unwrap_or_default());
        if complete.output.is_some() {
            self.run.output = self.mapped_values(step).into();
        }
        self.trace("done");
        self.end(Status::Completed, None)
    }

    fn switch(&mut self, step: &Step, switch: &Switch) -> Stepped {
        let value = self.evaluate(&switch.value)?;
        let found = switch.cases.iter().find(|(case, _)| value.equals(&case.as_str().into()));
        Ok(found.map_or_else(
            || self.jump(step, &switch.default, "default"),
            |(case, target)| self.jump(step, target, case),
        ))
    }

    fn assign(&mut self, step: &Step, assign: &Assign) -> Stepped {
        let var = match (&assign.expression, &assign.value) {
            (Some(expression), _) => {
                let value = self.evaluate(expression)?;
                self.derived(value, &expression.uses, step)
            }
            (_, Some(Assigned::Template(template))) if !template.is_fixed() => {
                let text = self.render(template)?;
                self.derived(text.into(), &template.uses, step)
            }
            (_, Some(Assigned::Template(template))) => Var::new(template.source.as_str(), Source::Literal, &step.id),
            (_, Some(Assigned::Fixed(value))) => Var::new(value.0.clone(), Source::Literal, &step.id),
            (None, None) => Var::new(Value::Null, Source::Literal, &step.id),
        };
        self.set(&assign.field, var);
        Ok(Next::On)
    }

    /// Sets the step's `output` variable, if it has one.
    pub fn set_result(&mut self, step: &Step, value: Value, source: Source, answers: Vec<Text>) {
        if let Some((_, name)) = step.result() {
            self.set(name, Var { answers, ..Var::new(value, source, &step.id) });
        }
    }
}

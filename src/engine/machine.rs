//! The loop that takes steps until every frame waits or the run ends.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use super::fault::Fault;
use super::run::Frame;
use super::{Event, Input, Output, Phase, Run, Status, Trace, Var, Wait, WaitKind, World};
use crate::compile::{App, Flow, Step};
use crate::model::is_reserved;
use crate::model::step::Kind;
use crate::source::limits;
use crate::understand::Hearing;
use crate::value::{Json, Locale, Map, Text, Value};

/// Everything around a run that does not change during a segment.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub flow: &'a Flow,
    pub app: &'a App,
    pub settings: &'a Map,
    /// The ids of the tenant, workspace, installation and conversation.
    pub context: &'a dyn Fn(&str) -> Option<Value>,
    pub locale: &'a Locale,
    pub now: Timestamp,
    pub world: &'a dyn World,
}

pub(super) struct Machine<'a> {
    pub env: Setting<'a>,
    pub run: &'a mut Run,
    pub out: Output,
    /// The frame that is being advanced.
    pub current: usize,
    /// What a failure returns to: the run once the input was taken in, and how much had been put out by then.
    pub checkpoint: Option<(Run, [usize; 3])>,
    /// The frames that have a question to put once the open one is answered.
    pub stalled: Vec<Text>,
    /// The ids of the records that this segment has changed.
    pub written: std::collections::HashSet<Text>,
    began: u64,
}

/// Where a step leaves its frame.
pub(super) enum Next {
    /// On to the step that follows.
    On,
    /// To another step, by the way out with this label.
    Jump(Option<usize>, Text),
    /// The step has moved the frame, made it wait, or ended the run.
    Stay,
}

pub(super) type Stepped = Result<Next, Fault>;

pub fn advance(env: Setting, run: &mut Run, input: Input) -> Output {
    let mut machine = Machine {
        env,
        run,
        out: Output::default(),
        current: 0,
        checkpoint: None,
        stalled: Vec::new(),
        written: Default::default(),
        began: env.world.ticks(),
    };
    if !matches!(input, Input::Start | Input::CallEnded { .. } | Input::Note { .. } | Input::ChildEnded { .. }) {
        machine.run.steps = 0;
    }
    let Some(taken) = machine.take(input) else { return machine.out };
    machine.settle(taken);
    while machine.run.status.is_live()
        && let Some(ready) = machine.ready_frame()
    {
        machine.current = ready;
        machine.began = env.world.ticks();
        let stepped = machine.step();
        machine.settle(stepped);
    }
    machine.current = 0;
    machine.retitle();
    machine.come_to_rest();
    machine.out
}

impl<'a> Machine<'a> {
    pub fn frame(&self) -> &Frame {
        &self.run.frames[self.current]
    }

    pub fn frame_mut(&mut self) -> &mut Frame {
        &mut self.run.frames[self.current]
    }

    /// The step that the current frame is at.
    pub fn at(&self) -> Option<&'a Step> {
        self.env.flow.step_named(self.run.frames.get(self.current)?.at.as_ref()?)
    }

    pub fn hearing(&self) -> Hearing<'a> {
        Hearing { locale: self.env.locale, now: self.env.now }
    }

    pub fn prompt(&self, key: &str, fills: &[(&str, &str)]) -> String {
        self.env.locale.say(key, fills)
    }

    /// Takes in the input. `None` means that the run is to be left as it is.
    fn take(&mut self, input: Input) -> Option<Stepped> {
        if !self.run.status.is_live() && !matches!(input, Input::Retry) {
            return None;
        }
        match input {
            Input::Start => {
                self.emit_for_run("run.started", &json!({"flow": self.run.flow, "inputs": Json(&self.run.inputs)}));
                Some(Ok(Next::Stay))
            }
            Input::End { status, reason } => Some(self.end(status, Some(reason))),
            Input::Retry => Some(self.retry()),
            Input::Reply(text) => self.take_question().and_then(|question| self.reply(question, &text)),
            Input::File { name, size } => self.take_question().map(|question| self.receive_file(question, &name, size)),
            Input::Return => self.take_question().map(|question| {
                let text = self.prompt("back_to", &[("flow", self.env.flow.name())]);
                self.say(&text);
                self.put(super::Question { error: None, ..question })
            }),
            Input::ChildEnded { child, ending } => {
                self.select(|wait| matches!(wait.kind, WaitKind::Child(id) if id == child))?;
                Some(self.child_ended(ending))
            }
            Input::Note { wait, attempt, note } => {
                self.select(|found| {
                    found.id == wait && found.call_in_flight().is_some_and(|call| call.attempt == attempt)
                })?;
                self.note(note);
                None
            }
            Input::CallEnded { wait, attempt, outcome, elapsed_ms } => {
                self.select(|found| {
                    found.id == wait && found.call_in_flight().is_some_and(|call| call.attempt == attempt)
                })?;
                Some(self.call_ended(outcome, elapsed_ms))
            }
            Input::Decide { wait, decision } => {
                self.select(|found| found.id == wait).map(|()| self.decide(Some(decision)))
            }
            Input::Timer { wait } => self.select(|found| found.id == wait).and_then(|()| self.time_is_up()),
            Input::Event { wait, payload } => {
                self.select(|found| found.id == wait).map(|()| self.event_arrived(payload))
            }
            Input::Resolve { wait, resolution } => {
                self.select(|found| found.id == wait).map(|()| self.resolve(resolution))
            }
        }
    }

    /// Makes current the frame that has such a wait.
    pub fn select(&mut self, test: impl Fn(&Wait) -> bool) -> Option<()> {
        self.current = self.run.frames.iter().position(|frame| frame.wait.as_ref().is_some_and(&test))?;
        Some(())
    }

    /// Branches advance one at a time, and only one question is open at once, so a reply is never in doubt.
    fn ready_frame(&self) -> Option<usize> {
        let is_asking = self.run.question().is_some();
        self.run
            .frames
            .iter()
            .position(|frame| frame.wait.is_none() && !(is_asking && self.stalled.contains(&frame.path)))
    }

    fn step(&mut self) -> Stepped {
        if self.checkpoint.is_none() {
            self.env.world.keep();
            self.checkpoint =
                Some((self.run.clone(), [self.out.events.len(), self.out.trace.len(), self.out.effects.len()]));
        }
        if !self.run.launched {
            return self.launch();
        }
        let Some(step) = self.at() else { return self.end_of_list() };
        self.run.steps += 1;
        if self.run.steps > limits::STEPS_PER_TURN {
            return Err(Fault::fatal(format!("the turn took more than {} steps", limits::STEPS_PER_TURN)));
        }
        let is_resumed = self.frame().agent.is_some() || self.frame().proving.is_some();
        match &step.when {
            Some(when) if !matches!(step.kind, Kind::Condition(_)) && !is_resumed && !self.test(when)? => {
                Ok(Next::Jump(step.below, "skipped".into()))
            }
            _ => self.perform(step),
        }
    }

    /// Moves the current frame as its step says, or deals with the step's fault.
    pub fn settle(&mut self, stepped: Stepped) {
        let step = self.at();
        let (to, label) = match (stepped, step) {
            (Ok(Next::On), Some(step)) => (self.env.flow.after(step), "done".into()),
            (Ok(Next::Jump(to, label)), _) => (to, label),
            (Ok(_), _) => return,
            (Err(fault), _) => return self.handle(fault),
        };
        self.trace(&label);
        self.go_to(to);
    }

    pub fn go_to(&mut self, step: Option<usize>) {
        let at = step.map(|index| Text::from(&self.env.flow.steps[index].id));
        let frame = self.frame_mut();
        (frame.at, frame.wait, frame.agent, frame.proving) = (at, None, None, None);
    }

    pub fn jump(&self, step: &Step, target: &str, label: &str) -> Next {
        Next::Jump(self.env.flow.target(step, target), label.into())
    }

    pub fn trace(&mut self, outcome: &str) {
        let took = self.env.world.ticks().saturating_sub(self.began);
        self.out.trace.extend(
            self.at().filter(|_| self.run.launched).map(|step| Trace(step.id.as_str().into(), outcome.into(), took)),
        );
    }

    pub fn wait_for(&mut self, kind: WaitKind, deadline: Option<Timestamp>) -> Next {
        let id = self.env.world.fresh_id().spell("wait_");
        self.frame_mut().wait = Some(Wait { id, kind, deadline });
        self.trace("waiting");
        Next::Stay
    }

    /// Sets a variable of the current frame. The runtime's own names cannot be set.
    pub fn set(&mut self, name: &str, var: Var) {
        if !is_reserved(name) {
            self.replace(name, Some(var));
        }
    }

    pub fn replace(&mut self, name: &str, var: Option<Var>) {
        let frame = self.frame_mut();
        let before = match var {
            Some(var) => frame.vars.insert(name.into(), var),
            None => frame.vars.remove(name),
        };
        if let Some(mark) = frame.trail.last_mut() {
            mark.undo.entry(name.into()).or_insert(before);
        }
        if let Some(open) = frame.loops.last_mut().filter(|open| !open.set.iter().any(|known| known == name)) {
            open.set.push(name.into());
        }
    }

    /// Notes something that cannot be taken back, so that no repair goes back past it.
    pub fn commit(&mut self, what: String) {
        const LISTED: usize = 100;
        self.run.frames.iter_mut().for_each(|frame| frame.trail.clear());
        if self.run.committed.len() < LISTED {
            self.run.committed.push(what);
        }
    }

    pub fn emit(&mut self, kind: &str, payload: &impl Serialize) {
        let step = self.run.frames.get(self.current).and_then(|frame| frame.at.clone()).filter(|_| self.run.launched);
        self.emit_for_run(kind, payload);
        self.out.events.last_mut().into_iter().for_each(|event| event.step = step.clone());
    }

    pub fn emit_for_run(&mut self, kind: &str, payload: &impl Serialize) {
        self.run.seq += 1;
        let runs = [Some(self.run.id), Some(self.run.root()), self.run.parent()];
        self.out.events.push(Event {
            seq: self.run.seq,
            runs,
            order: self.env.world.ticks(),
            ..Event::new(kind, self.env.now, payload)
        });
    }

    pub fn say(&mut self, text: &str) {
        if !text.trim().is_empty() {
            self.frame_mut().unmentioned = false;
            self.emit("message", &json!({"text": text}));
        }
    }

    pub fn end(&mut self, status: Status, reason: Option<String>) -> Stepped {
        self.abandon_calls(|_| true);
        let mut payload = match status {
            Status::Completed => json!({"output": Json(&self.run.output)}),
            Status::Failed => json!({"error": reason, "committed": self.run.committed}),
            _ => json!({"reason": reason, "committed": self.run.committed}),
        };
        if self.run.usage.model_calls > 0 {
            payload["usage"] = json!(self.run.usage);
        }
        (self.run.status, self.run.error) = (status, reason);
        self.emit(&format!("run.{}", status.name()), &payload);
        Ok(Next::Stay)
    }

    /// Starts the calls that may start, and works out the run's status.
    fn come_to_rest(&mut self) {
        if !self.run.status.is_live() {
            return;
        }
        self.start_calls();
        let has = |test: fn(&Phase) -> bool| {
            self.run.waits().any(|(_, wait)| matches!(&wait.kind, WaitKind::Call(call) if test(&call.phase)))
        };
        self.run.status = match () {
            () if has(|phase| *phase == Phase::InFlight) => Status::Running,
            () if has(|phase| matches!(phase, Phase::Unknown(_))) => Status::NeedsAttention,
            () => Status::Waiting,
        };
        if self.run.status != Status::Running {
            let waits: Vec<_> = self
                .run
                .waits()
                .map(|(step, wait)| json!({"id": wait.id, "reason": wait.reason(), "step": step}))
                .collect();
            let reason = if self.run.question().is_some() {
                json!("question")
            } else {
                waits.first().map(|wait| wait["reason"].clone()).into()
            };
            self.emit_for_run("run.waiting", &json!({"reason": reason, "waits": waits}));
        }
    }
}

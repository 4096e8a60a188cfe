//! What happens when a step cannot be done: `on_error`, asking again, or undoing the segment and failing.

use serde_json::json;

use super::machine::{Machine, Next, Stepped};
use super::{Phase, Status, Var, WaitKind};
use crate::trust::Source;
use crate::value::{Map, Text};

const REFUSALS: u32 = 3;

#[derive(Debug, Default)]
pub struct Fault {
    /// For the operator.
    pub reason: String,
    /// What the person is told, where there is more to say than sorry.
    pub told: Option<String>,
    /// The answer that a tool refused.
    pub answer: Option<Text>,
    /// The `tool.called` payload of the call that failed, which outlives the undo.
    pub call: Option<Box<serde_json::value::RawValue>>,
    /// No `on_error` applies.
    pub fatal: bool,
}

impl Fault {
    pub fn new(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), ..Self::default() }
    }

    pub fn fatal(reason: impl Into<String>) -> Self {
        Self { fatal: true, ..Self::new(reason) }
    }

    /// A fault whose reason is fit for the person to read.
    pub fn told(reason: String) -> Self {
        Self { told: Some(reason.clone()), ..Self::new(reason) }
    }
}

impl Machine<'_> {
    pub fn handle(&mut self, mut fault: Fault) {
        let (step, path) = (self.at(), self.frame().path.clone());
        if let Some(crate::model::step::Kind::Tool(tool)) = step.map(|step| &step.kind)
            && let Some(template) = &tool.error_message
        {
            self.set_error(&fault);
            fault.told = self.render(template).ok().or(fault.told);
        }
        if !fault.fatal && self.catch(&fault) {
            return;
        }
        let about = step.filter(|step| self.run.launched || step.index > 0).map(|step| Text::from(&step.id));
        self.undo();
        self.current = self.run.frames.iter().position(|frame| frame.path == path).unwrap_or(0);
        let first = self.out.events.len();
        fault.call.iter().for_each(|call| self.emit("tool.called", call));
        self.out.trace.extend(about.clone().map(|id| super::Trace(id, "failed".into(), 0)));
        self.out.events[first..].iter_mut().for_each(|event| event.step = about.clone());
        if let Some(answer) = fault.answer.as_ref().filter(|_| !self.run.unattended) {
            self.run.refusals += 1;
            let reason = fault.told.clone().unwrap_or_else(|| fault.reason.clone());
            if self.run.refusals < REFUSALS
                && let Some(asked) = self.ask_again(answer, reason)
            {
                return self.settle(asked);
            }
        }
        let sorry = || self.prompt("failed", &[]);
        self.say(&fault.told.unwrap_or_else(sorry));
        let _ = self.end(Status::Failed, Some(fault.reason));
        self.out.events[first..].iter_mut().for_each(|event| event.step = about.clone());
    }

    fn set_error(&mut self, fault: &Fault) {
        let step = self.frame().at.clone().unwrap_or_default();
        self.set(
            "error",
            Var::new(Map::new().with("message", fault.reason.as_str()).with("step", step.clone()), Source::Tool, &step),
        );
    }

    /// Goes to the `on_error` of the step, or of a `parallel` step around it.
    fn catch(&mut self, fault: &Fault) -> bool {
        let parent = |index: &usize| {
            self.run.frames.iter().position(|frame| Some(&frame.path) == self.run.frames[*index].parent.as_ref())
        };
        let handler = std::iter::successors(Some(self.current), parent).find_map(|index| {
            let step = self.env.flow.step_named(self.run.frames[index].at.as_ref()?).filter(|_| self.run.launched)?;
            Some((index, step, step.on_error()?))
        });
        let Some((frame, step, target)) = handler else { return false };
        fault.call.iter().for_each(|call| self.emit("tool.called", call));
        self.emit("step.failed", &json!({"error": fault.reason}));
        self.current = frame;
        self.drop_branches();
        self.count_visit();
        self.set_error(fault);
        if let crate::model::step::Kind::Tool(tool) = &step.kind
            && tool.error_message.is_some()
        {
            fault.told.iter().for_each(|told| self.say(told));
        }
        self.settle(Ok(self.jump(step, target, "on_error")));
        true
    }

    /// Returns the run, its writes and its output to how they stood once the input was taken in.
    fn undo(&mut self) {
        let Some((run, [events, trace, effects])) = self.checkpoint.take() else { return };
        self.env.world.undo();
        *self.run = run;
        self.out.events.truncate(events);
        self.out.trace.truncate(trace);
        self.out.effects.truncate(effects);
    }

    /// Takes up a failed run where its last segment began. What it was waiting for, it waits for again.
    pub fn retry(&mut self) -> Stepped {
        if let Some(holder) = self.run.key.as_ref().and_then(|key| self.env.world.key_holder(&self.run.flow, key)) {
            return self.end(Status::Failed, Some(format!("the run {} now has this run's key", holder.as_run())));
        }
        (self.run.status, self.run.error, self.run.refusals) = (Status::Waiting, None, 0);
        self.emit_for_run("run.retried", &json!({}));
        let paths: Vec<Text> = self.run.frames.iter().map(|frame| frame.path.clone()).collect();
        for path in paths {
            let Some(index) =
                self.run.frames.iter().position(|frame| frame.path == path).filter(|_| self.run.status.is_live())
            else {
                continue;
            };
            self.current = index;
            match self.frame_mut().wait.as_mut().map(|wait| &mut wait.kind) {
                Some(WaitKind::Call(call)) if call.phase == Phase::InFlight => {
                    call.phase = if call.repeatable {
                        Phase::Queued
                    } else {
                        Phase::Unknown("it was in flight when the run ended".to_owned())
                    };
                }
                Some(WaitKind::Question(_)) => {
                    self.take_question().into_iter().for_each(|question| _ = self.put(question))
                }
                Some(&mut WaitKind::Child(child)) => {
                    let ended =
                        self.env.world.retry_child(child).map_or(Ok(Next::Stay), |ending| self.child_ended(ending));
                    self.settle(ended);
                }
                _ => {}
            }
        }
        Ok(Next::Stay)
    }
}

//! Outside calls: recorded first, retried only where that is safe.

use serde_json::json;

use super::fault::Fault;
use super::machine::{Machine, Next, Stepped};
use super::tool::answers_of;
use super::{Call, CallOutcome, Effect, Note, Phase, Resolution, Target, WaitKind};
use crate::compile::App;
use crate::model::http::Method;
use crate::model::step::{Approver, Kind};
use crate::value::{Duration, Json, Map, Value};

const TOOL_TIMEOUT: Duration = Duration::seconds(30);
const MODEL_TIMEOUT: Duration = Duration::seconds(120);
/// How often a call is tried after a timeout or a "try later", unless its step says.
const ATTEMPTS: u32 = 3;
/// How often a call is taken up again after its process died.
const RECOVERIES: u32 = 10;
const FIRST_BACKOFF_MS: u64 = 200;
/// A longer pause is a timer, and holds no process.
const LONGEST_PAUSE_MS: u64 = 10_000;
const MOST_IN_FLIGHT: usize = 64;

fn millis(duration: Duration) -> u64 {
    duration.0.as_millis().clamp(1, i128::from(u32::MAX)) as u64
}

impl Machine<'_> {
    /// The step's `timeout` and `max_attempts`.
    fn policy(&self) -> (Option<Duration>, Option<u32>) {
        match self.at().map(|step| &step.kind) {
            Some(Kind::Tool(tool)) => (tool.timeout, tool.max_attempts),
            Some(Kind::Agent(agent)) => (agent.timeout, agent.max_attempts),
            _ => (None, None),
        }
    }

    pub fn call_outside(&mut self, target: Target) -> Result<Next, Fault> {
        if let Some(why) = self.env.world.unavailable(&target) {
            return Err(Fault::new(why));
        }
        let (repeatable, reads, usual) = match &target {
            Target::Http { tool, .. } => {
                let tool = self.env.app.tools.get(tool.as_str());
                let reads = tool.is_some_and(|tool| tool.method == Method::Get);
                (reads || tool.is_some_and(|tool| tool.idempotent), reads, tool.and_then(|tool| tool.timeout_seconds))
            }
            Target::Operator { tool, .. } => (self.env.world.operator_tool(tool) == Some(true), false, None),
            Target::Model { .. } => (true, true, Some(MODEL_TIMEOUT)),
            Target::SendCode { .. } => (true, true, None),
        };
        let timeout_ms = millis(self.policy().0.or(usual).unwrap_or(TOOL_TIMEOUT));
        if !reads {
            self.run.frames.iter_mut().for_each(|frame| frame.trail.clear());
        }
        let frame = self.frame();
        let step = frame.at.as_deref().unwrap_or_default();
        let key = format!("{}/{}{step}/{}", self.run.id.as_run(), frame.path, frame.visits.get(step).unwrap_or(&0) + 1);
        let call = Call {
            key,
            target,
            repeatable,
            attempt: 0,
            phase: Phase::Queued,
            timeout_ms,
            pause_ms: 0,
            journal: Map::new(),
        };
        Ok(self.wait_for(WaitKind::Call(Box::new(call)), None))
    }

    pub fn count_visit(&mut self) -> u32 {
        let frame = self.frame_mut();
        let visits = frame.visits.entry(frame.at.clone().unwrap_or_default()).or_default();
        *visits += 1;
        *visits
    }

    /// The working time that the flow's limit leaves.
    fn time_left_ms(&self) -> Option<u64> {
        self.env.flow.declared.limits.timeout_s.map(|limit| millis(limit).saturating_sub(self.run.usage.working_ms))
    }

    pub fn start_calls(&mut self) {
        let in_flight = self.run.waits().filter(|(_, wait)| wait.call_in_flight().is_some()).count();
        let free = self.env.flow.declared.max_concurrency.unwrap_or(MOST_IN_FLIGHT).saturating_sub(in_flight);
        let left = self.time_left_ms().unwrap_or(u64::MAX).max(1);
        let calls = self.run.frames.iter_mut().filter_map(|frame| match &mut frame.wait.as_mut()?.kind {
            WaitKind::Call(call) if call.phase == Phase::Queued => Some(call),
            _ => None,
        });
        for call in calls.take(free) {
            (call.phase, call.attempt, call.timeout_ms) =
                (Phase::InFlight, call.attempt + 1, call.timeout_ms.min(left));
        }
    }

    fn take_call(&mut self) -> Option<Box<Call>> {
        if let WaitKind::Call(call) = self.frame_mut().wait.take()?.kind { Some(call) } else { None }
    }

    /// The process that was making the call has gone.
    pub fn call_lost(&mut self) -> Stepped {
        let Some(call) = self.take_call() else { return Ok(Next::Stay) };
        let reason = "the process that was making the call stopped".to_owned();
        if call.repeatable { self.try_again(call, reason, RECOVERIES, Some(0)) } else { Ok(self.park(call, reason)) }
    }

    pub fn call_ended(&mut self, outcome: CallOutcome, elapsed_ms: u64) -> Stepped {
        // Calls that overlap share the time that they took.
        let overlapping = self.run.waits().filter(|(_, wait)| wait.call_in_flight().is_some()).count() as u64;
        self.run.usage.working_ms += elapsed_ms / overlapping.max(1);
        let Some(call) = self.take_call() else { return Ok(Next::Stay) };
        let attempts = self.policy().1;
        match outcome {
            CallOutcome::Done(value) => self.call_succeeded(&call, value),
            CallOutcome::Unknown(reason) if !call.repeatable => Ok(self.park(call, reason)),
            _ if self.time_left_ms() == Some(0) => Err(Fault::fatal("the run is over its `limits.timeout_s`")),
            CallOutcome::Unknown(reason) => self.try_again(call, reason, attempts.unwrap_or(ATTEMPTS), None),
            CallOutcome::NotDone { reason, retry_after_ms } => {
                self.try_again(call, reason, attempts.unwrap_or(ATTEMPTS), retry_after_ms)
            }
            CallOutcome::Failed { reason, transient } => {
                let attempts = attempts.filter(|_| transient && call.repeatable).unwrap_or(1);
                self.try_again(call, reason, attempts, None)
            }
            CallOutcome::Unusable(reason) => {
                if !call.repeatable {
                    self.commit(format!("called {}", call.target.name()));
                }
                self.try_again(call, reason, 1, None)
            }
            CallOutcome::NeedsApproval(payload) => {
                let message = payload
                    .get("message")
                    .map_or_else(|| self.prompt("approval", &[]), |message| message.canonical().into());
                Ok(self.await_decision(
                    WaitKind::Approval {
                        message,
                        payload,
                        approver: Approver::Admin,
                        automated: false,
                        call: Some(call),
                    },
                    None,
                ))
            }
        }
    }

    fn try_again(&mut self, mut call: Box<Call>, reason: String, attempts: u32, pause_ms: Option<u64>) -> Stepped {
        let reason = format!("{}: {reason}", call.target.name());
        if call.attempt >= attempts {
            return self.deliver(Err(Fault::new(reason)));
        }
        let pause_ms = pause_ms.unwrap_or(FIRST_BACKOFF_MS << (call.attempt - 1).min(12));
        self.emit(
            "tool.retrying",
            &json!({"tool": call.target.name(), "attempt": call.attempt, "error": reason, "pause_ms": pause_ms}),
        );
        let deadline =
            (pause_ms > LONGEST_PAUSE_MS).then(|| Duration::seconds((pause_ms / 1000) as i64).after(self.env.now));
        (call.phase, call.pause_ms) =
            if deadline.is_some() { (Phase::BackingOff, 0) } else { (Phase::Queued, pause_ms) };
        Ok(self.wait_for(WaitKind::Call(call), deadline))
    }

    /// Says which calls of these frames are given up in flight, where that may have left something done.
    pub fn abandon_calls(&mut self, of: impl Fn(&super::run::Frame) -> bool) {
        let flying =
            self.run.frames.iter().filter(|frame| of(frame)).filter_map(|frame| frame.wait.as_ref()?.call_in_flight());
        let tools: Vec<String> =
            flying.filter(|call| !call.repeatable).map(|call| call.target.name().to_owned()).collect();
        for tool in tools {
            let run = self.run.id.as_run();
            self.out.effects.push(Effect::TellStaff(format!(
                "{run} gave up its call to {tool}, which may or may not have happened."
            )));
            self.run.committed.push(format!("perhaps called {tool}"));
        }
    }

    fn park(&mut self, mut call: Box<Call>, reason: String) -> Next {
        let (tool, run) = (call.target.name(), self.run.id.as_run());
        self.emit("run.needs_attention", &json!({"tool": tool, "key": call.key, "reason": reason}));
        self.out.effects.push(Effect::TellStaff(format!(
            "{run} needs attention: the call to {tool} may or may not have happened ({reason})."
        )));
        call.phase = Phase::Unknown(reason);
        self.wait_for(WaitKind::Call(call), None)
    }

    fn call_succeeded(&mut self, call: &Call, value: Value) -> Stepped {
        self.count_visit();
        match &call.target {
            Target::Model { .. } => return self.model_answered(&value),
            Target::SendCode { .. } => return Ok(self.code_sent(&value)),
            Target::Http { tool, .. } => {
                let declared = self.env.app.tools.get(tool.as_str());
                if declared.is_some_and(|tool| tool.method != Method::Get) {
                    self.commit(format!("called {tool}"));
                }
                let payload = value.as_map().cloned().unwrap_or_default();
                self.out.effects.extend(
                    declared
                        .iter()
                        .flat_map(|tool| tool.events())
                        .map(|event| Effect::Raise { event: event.into(), payload: payload.clone() }),
                );
            }
            Target::Operator { tool, .. } => self.commit(format!("called {tool}")),
        }
        self.emit("tool.returned", &json!({"tool": call.target.name(), "key": call.key, "attempt": call.attempt}));
        let next = self.deliver(Ok(value));
        if self.time_left_ms() == Some(0) {
            self.settle(next);
            return Err(Fault::fatal("the run is over its `limits.timeout_s`"));
        }
        next
    }

    /// Hands an outside result, or a child's, to whoever asked: the step, or the agent that the step is running.
    pub fn deliver(&mut self, result: Result<Value, Fault>) -> Stepped {
        if self.frame().agent.as_ref().is_some_and(|agent| agent.is_using_tool()) {
            return Ok(self.tool_answered(result));
        }
        let Some(step) = self.at() else { return Ok(Next::Stay) };
        let answers = step.tool.as_ref().map(|tool| answers_of(&self.resolve_parameters(step, tool).given));
        Ok(self.take_result(step, result?, answers.unwrap_or_default()))
    }

    pub fn resolve(&mut self, resolution: Resolution) -> Stepped {
        let how = match &resolution {
            Resolution::Done(_) => "done",
            Resolution::Retry => "retry",
            Resolution::Fail(_) => "fail",
        };
        self.emit("run.resolved", &json!({"resolution": how}));
        match (resolution, self.take_call()) {
            (Resolution::Fail(reason), _) => self.deliver(Err(Fault::new(reason))),
            (Resolution::Done(result), Some(call)) => self.call_succeeded(&call, (&result).into()),
            (Resolution::Retry, Some(call)) => Ok(self.requeue(call)),
            (_, None) => Ok(Next::On),
        }
    }

    pub fn requeue(&mut self, call: Box<Call>) -> Next {
        self.wait_for(WaitKind::Call(Box::new(Call { phase: Phase::Queued, pause_ms: 0, ..*call })), None)
    }

    pub fn note(&mut self, note: Note) {
        match note {
            Note::Journal { name, value } => {
                if let Some(WaitKind::Call(call)) = self.frame_mut().wait.as_mut().map(|wait| &mut wait.kind) {
                    call.journal.insert(name.clone(), value.clone());
                }
                self.emit("tool.step", &json!({"name": name, "result": Json(&value)}));
            }
            Note::Emit { name, payload } if !App::is_lifecycle_event(&name) => self.emit_custom(&name, payload),
            Note::Title(title) if !title.trim().is_empty() => self.run.title = Some(title.trim().to_owned()),
            Note::Transcript { scope, messages } => {
                self.emit("tool.memory", &json!({"scope": scope}));
                messages.iter().for_each(|messages| self.env.world.save_transcript(&scope, messages));
            }
            Note::Emit { .. } | Note::Title(_) => {}
        }
    }
}

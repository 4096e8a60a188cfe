//! Waiting for a decision, a time, a business event or a member of staff.

use jiff::Timestamp;
use serde_json::json;

use super::fault::Fault;
use super::machine::{Machine, Next, Stepped};
use super::{Decision, Effect, Phase, Status, WaitKind};
use crate::compile::Step;
use crate::model::step::{Approval, Approver, Delay, Handoff, Kind, Tier, Wait};
use crate::trust::Source;
use crate::value::{Json, Map, Type, Value};

impl Machine<'_> {
    pub fn request_approval(&mut self, step: &Step, approval: &Approval) -> Stepped {
        let message = self.render_optional(approval.message.as_ref())?.unwrap_or_else(|| self.prompt("approval", &[]));
        let (payload, automated) = (self.mapped_values(step).into(), approval.tier == Some(Tier::T2));
        let deadline = approval.timeout.map(|timeout| timeout.after(self.env.now));
        if approval.approver == Approver::Starter {
            self.say(&message);
        }
        Ok(self.await_decision(
            WaitKind::Approval { message, payload, approver: approval.approver, automated, call: None },
            deadline,
        ))
    }

    pub fn await_decision(&mut self, kind: WaitKind, deadline: Option<Timestamp>) -> Next {
        self.wait_for(kind, deadline);
        if let Some(super::Wait { id, kind: WaitKind::Approval { message, payload, approver, .. }, .. }) =
            self.frame().wait.clone()
        {
            self.emit(
                "approval.requested",
                &json!({"wait_id": id, "message": message, "payload": Json(&payload), "approver": approver}),
            );
            self.out.effects.extend((approver != Approver::Starter).then_some(Effect::TellStaff(message)));
        }
        Next::Stay
    }

    /// `None` is a timeout, which counts as a rejection.
    pub fn decide(&mut self, decision: Option<Decision>) -> Stepped {
        let (Some(wait), Some(step)) = (self.frame_mut().wait.take(), self.at()) else { return Ok(Next::Stay) };
        let (approved, mut output) =
            decision.as_ref().map_or((false, Map::new()), |decision| (decision.approved, decision.payload.clone()));
        output.retain(|key, _| !crate::model::is_reserved(key));
        let (note, by) =
            decision.map_or(("timed out".to_owned(), "timeout".into()), |decision| (decision.note, decision.by.name));
        self.emit(
            "approval.decided",
            &json!({"wait_id": wait.id, "approved": approved, "note": note, "decided_by": by}),
        );
        let output = output.with("approved", approved).with("note", note.as_str()).with("decided_by", by);
        let on_reject = match (wait.kind, &step.kind) {
            (WaitKind::Approval { call: Some(mut call), .. }, _) if approved => {
                let earlier = call.journal.keys().filter(|name| name.starts_with("$approval")).count();
                call.journal.insert(format!("$approval{earlier}"), output);
                return Ok(self.requeue(call));
            }
            (_, Kind::Approval(approval)) => {
                let answered =
                    self.run.frames.iter().flat_map(|frame| &frame.vars).filter(|(_, var)| var.source.is_collected());
                let covers = answered.map(|(name, _)| name.clone()).collect();
                if let Some((_, name)) = step.result() {
                    self.set(name, super::Var { covers, ..super::Var::new(output, Source::Approval, &step.id) });
                }
                approval.on_reject.as_deref()
            }
            _ => None,
        };
        match on_reject {
            _ if approved => Ok(Next::On),
            Some("continue") => Ok(Next::On),
            Some(target) => Ok(self.jump(step, target, "on_reject")),
            None => {
                self.say(&self.prompt("rejected", &[]));
                self.trace("rejected");
                self.end(Status::Rejected, Some(if note.is_empty() { "not approved".to_owned() } else { note }))
            }
        }
    }

    pub fn delay(&mut self, delay: &Delay) -> Stepped {
        let until = match &delay.until {
            None => delay.lengths().next().unwrap_or_default().after(self.env.now),
            Some(until) => {
                let (value, locale) = (self.evaluate(&until.0)?, self.env.locale);
                let moment = match (Type::Datetime.convert(&value, locale), Type::Date.convert(&value, locale)) {
                    (Ok(Value::Instant(instant)), _) => Some(instant),
                    (_, Ok(Value::Date(day))) => locale.start_of(day),
                    _ => None,
                };
                moment.ok_or_else(|| Fault::new(format!("`{}` is not a date and time", until.0.source)))?
            }
        };
        Ok(if until <= self.env.now { Next::On } else { self.wait_for(WaitKind::Delay, Some(until)) })
    }

    pub fn await_event(&mut self, step: &Step, wait: &Wait) -> Stepped {
        let matching = self.mapped_values(step);
        // A match that is left out would let somebody else's event through.
        if let Some((key, _)) = step.mappings().iter().find(|(key, _)| Value::from(matching.clone()).at(key).is_none())
        {
            return Err(Fault::new(format!("`match.{key}` has no value")));
        }
        let flat = step
            .mappings()
            .iter()
            .map(|(key, _)| (key.as_str(), Value::from(matching.clone()).at(key).cloned().unwrap_or_default()))
            .collect();
        let deadline = wait.timeout.map(|timeout| timeout.after(self.env.now));
        Ok(self.wait_for(WaitKind::Event { name: wait.event.as_str().into(), matching: flat }, deadline))
    }

    pub fn event_arrived(&mut self, payload: Map) -> Stepped {
        self.at().into_iter().for_each(|step| self.set_result(step, payload.clone().into(), Source::Event, Vec::new()));
        Ok(Next::On)
    }

    pub fn hand_off(&mut self, handoff: &Handoff) -> Stepped {
        let told = self.render_optional(handoff.message.as_ref())?.unwrap_or_else(|| self.prompt("handoff", &[]));
        let reason = self.render_optional(handoff.reason.as_ref())?.unwrap_or_else(|| told.clone());
        self.say(&told);
        self.out.effects.push(Effect::TellStaff(reason));
        Ok(self.wait_for(WaitKind::Handoff, None))
    }

    /// `None` if the wait has no use for a timer.
    pub fn time_is_up(&mut self) -> Option<Stepped> {
        let step = self.at()?;
        Some(match self.frame().wait.clone()?.kind {
            WaitKind::Delay => Ok(Next::On),
            WaitKind::Approval { .. } => self.decide(None),
            WaitKind::Call(call) if call.phase == Phase::InFlight => self.call_lost(),
            WaitKind::Call(call) if call.phase == Phase::BackingOff => Ok(self.requeue(call)),
            WaitKind::Event { name, .. } => {
                self.frame_mut().wait = None;
                let target = if let Kind::Wait(wait) = &step.kind { wait.on_timeout.as_deref() } else { None };
                target
                    .map(|target| self.jump(step, target, "on_timeout"))
                    .ok_or_else(|| Fault::new(format!("`{name}` did not come in time")))
            }
            WaitKind::Child(child) => {
                self.frame_mut().wait = None;
                Err(Fault::new(format!("the child run {} did not end in time", child.as_run())))
            }
            _ => return None,
        })
    }
}

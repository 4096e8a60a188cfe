//! Everything that can begin a segment.

use super::driver::Progress;
use super::error::check_name;
use super::runs::Verdict;
use super::segment::Segment;
use super::{Answer, Error, Message, Result, Runtime};
use crate::engine::{Decision, Input, Phase, Resolution, Status, Wait, WaitKind};
use crate::source::limits;
use crate::store::conversations::Address;
use crate::store::jobs::Pending;
use crate::store::runs::RunRow;
use crate::store::{StoreError, Tx};
use crate::trust::{Identity, Role};
use crate::value::{Id, Map, Text};

#[derive(Clone)]
pub enum Command {
    Message {
        app: Id,
        message: Message,
        opinion: Option<String>,
    },
    /// From the runtime itself: a call's result, or a library tool's note.
    Feed {
        run: Id,
        input: Input,
        heard: bool,
    },
    /// From someone who must be allowed to.
    Act {
        space: Id,
        run: Id,
        by: Identity,
        act: Act,
    },
    Job(Pending),
    Expire(Id),
}

#[derive(Clone)]
pub enum Act {
    Decide(Verdict),
    Resolve {
        wait: Option<String>,
        resolution: Resolution,
    },
    Cancel,
    Retry,
    /// Move to this version of the app.
    Move(String),
}

impl Command {
    /// Checks the message's names and size, and names a new conversation.
    pub fn message(app: Id, mut message: Message) -> Result<Self> {
        let conversation = message.conversation.get_or_insert_with(|| Id::fresh().spell("conv_").into());
        let names = [
            ("conversation", Some(conversation.as_str())),
            ("message id", message.id.as_deref()),
            ("name", Some(&message.from.name)),
            ("person", message.from.person()),
        ];
        names.into_iter().try_for_each(|(what, name)| name.map_or(Ok(()), |name| check_name(what, name)))?;
        match &message.answer {
            Answer::Text(text) if text.len() > limits::REPLY_BYTES => {
                Err(Error::Invalid(format!("the reply is over the limit of {}", limits::size(limits::REPLY_BYTES))))
            }
            Answer::File(name, content) if content.len() > limits::PAYLOAD_BYTES || name.len() > limits::NAME_BYTES => {
                Err(Error::Invalid(format!(
                    "the file is over the limit of {}, or its name is too long",
                    limits::size(limits::PAYLOAD_BYTES)
                )))
            }
            _ => Ok(Self::Message { app, message, opinion: None }),
        }
    }
}

fn no_run(run: Id) -> Error {
    Error::NotFound(format!("there is no run {}", run.as_run()))
}

impl Runtime {
    /// One segment, inside a transaction that the caller commits.
    pub(crate) fn execute(&self, tx: &Tx, command: &Command) -> Result<Progress> {
        match command {
            Command::Message { app, message, opinion } => {
                let address = Address {
                    app: *app,
                    name: message.conversation.clone().unwrap_or_default(),
                    party: message.from.party(),
                };
                let file = if let Answer::File(_, content) = &message.answer { Some(&content[..]) } else { None };
                let receive = || {
                    Segment { file, opinion: opinion.as_deref(), ..Segment::open(self, tx, address, true)? }
                        .receive(message)
                };
                if self.tools().config.model.as_ref().is_none_or(|model| !model.reads_replies) {
                    return receive();
                }
                // A model is asked with no lock held, so the turn is taken back and then taken again.
                tx.savepoint()?;
                let progress = receive()?;
                tx.release(progress.opinion_wanted.is_none()).map(|()| progress).map_err(Error::Store)
            }
            Command::Feed { run, input, heard } => self.feed(tx, *run, *heard, |_, _| Some(input.clone())),
            Command::Expire(run) => {
                let segment = self.segment_of(tx, *run, false)?;
                Some(segment.load(*run)?)
                    .filter(|row| segment.is_expired(row))
                    .map(|row| segment.expire(row))
                    .transpose()?;
                segment.close(Some(*run), None)
            }
            Command::Job(job) => self.do_job(tx, job),
            Command::Act { space, run, by, act } => {
                let (_, address) =
                    RunRow::address_of(tx, *run)?.filter(|(found, _)| found == space).ok_or_else(|| no_run(*run))?;
                let heard = address.party == by.party() && matches!(act, Act::Cancel);
                let segment = Segment::open(self, tx, address, heard)?;
                segment.carry_out(*run, by, act)?;
                segment.close(Some(*run), None)
            }
        }
    }

    pub(super) fn segment_of<'a>(&'a self, tx: &'a Tx, run: Id, heard: bool) -> Result<Segment<'a>> {
        Segment::open(self, tx, RunRow::address_of(tx, run)?.ok_or_else(|| no_run(run))?.1, heard)
    }

    /// Gives the run the input that `input` decides on once the conversation is locked.
    pub(super) fn feed(
        &self,
        tx: &Tx,
        run: Id,
        heard: bool,
        input: impl FnOnce(&Segment, &RunRow) -> Option<Input>,
    ) -> Result<Progress> {
        let segment = self.segment_of(tx, run, heard)?;
        let row = segment.load(run)?;
        input(&segment, &row).map(|input| segment.advance(row, input)).transpose()?;
        segment.close(Some(run), None)
    }
}

impl Segment<'_> {
    /// The waits of a run and of the children that it waits for.
    pub fn waits_under(&self, run: Id) -> Result<Vec<(RunRow, Wait)>> {
        let (row, mut found) = (self.load(run)?, Vec::new());
        for (_, wait) in row.run.waits() {
            match wait.kind {
                WaitKind::Child(child) => found.extend(self.waits_under(child)?),
                _ => found.push((row.clone(), wait.clone())),
            }
        }
        Ok(found)
    }

    /// The one such wait under the run, or the one named.
    fn the_wait(
        &self,
        run: Id,
        named: Option<&str>,
        what: &str,
        is_such: fn(&WaitKind) -> bool,
    ) -> Result<(RunRow, Wait)> {
        let mut found = self.waits_under(run)?;
        found.retain(|(_, wait)| is_such(&wait.kind) && named.is_none_or(|named| wait.id == named));
        if found.len() > 1 {
            let ids: Vec<&str> = found.iter().map(|(_, wait)| wait.id.as_str()).collect();
            return Err(Error::Invalid(format!(
                "the run waits for {} of these; name one of the waits {}",
                ids.len(),
                ids.join(", ")
            )));
        }
        let status = self.load(run)?.run.status.name();
        found.pop().ok_or_else(|| {
            Error::NotWaiting(format!(
                "the run {} is {status}, and is not waiting for {}",
                run.as_run(),
                named.unwrap_or(what)
            ))
        })
    }

    fn carry_out(&self, run: Id, by: &Identity, act: &Act) -> Result<()> {
        let row = self.load(run)?;
        let (status, is_own) = (row.run.status, by.is_same_person_as(&row.run.identity));
        let is_allowed = match act {
            Act::Decide(_) => true,
            Act::Cancel => is_own || matches!(by.role, Role::Admin | Role::Staff),
            _ => matches!(by.role, Role::Admin | Role::Staff),
        };
        let not_waiting =
            |why: &str| Err(Error::NotWaiting(format!("the run {} is {}, {why}", run.as_run(), status.name())));
        match act {
            _ if !is_allowed => Err(Error::Refused(format!("{} may not do that to this run", by.name))),
            Act::Decide(verdict) => self.decide(run, by, verdict),
            Act::Cancel if !status.is_live() => not_waiting("so there is nothing to cancel"),
            Act::Cancel => {
                self.advance(row, Input::End { status: Status::Cancelled, reason: format!("cancelled by {}", by.name) })
            }
            Act::Retry if status != Status::Failed => not_waiting("and only a failed run can be retried"),
            Act::Retry if row.run.caller.is_some() => not_waiting("and is a child; retry the run that called it"),
            Act::Retry => self.advance(row, Input::Retry),
            Act::Resolve { wait, resolution } => {
                let is_parked = |kind: &WaitKind| {
                    matches!(kind, WaitKind::Handoff)
                        || matches!(kind, WaitKind::Call(call) if matches!(call.phase, Phase::Unknown(_)))
                };
                let (row, wait) = self.the_wait(run, wait.as_deref(), "an operator", is_parked)?;
                self.advance(row, Input::Resolve { wait: wait.id, resolution: resolution.clone() })
            }
            Act::Move(_) if status != Status::Waiting => not_waiting("and only a waiting run can change its version"),
            Act::Move(version) => self.move_run(row, version),
        }
    }

    fn decide(&self, run: Id, by: &Identity, verdict: &Verdict) -> Result<()> {
        let (row, wait) = self
            .the_wait(run, verdict.wait.as_deref(), "an approval", |kind| matches!(kind, WaitKind::Approval { .. }))?;
        let WaitKind::Approval { approver, automated, .. } = wait.kind else {
            return Err(StoreError::Damaged("not an approval".to_owned()).into());
        };
        if !by.may_decide(approver, automated, &row.run.identity) {
            return Err(Error::Refused(format!(
                "{} may not answer this approval, which is for {}",
                by.name,
                serde_json::json!(approver)
            )));
        }
        // The answer came too late, even if no worker has noticed yet.
        if wait.deadline.is_some_and(|deadline| deadline <= self.now) {
            return Err(Error::NotWaiting("the approval has timed out".to_owned()));
        }
        let decision = Decision {
            approved: verdict.approved,
            note: verdict.note.clone(),
            payload: Map::from(&verdict.payload),
            by: by.clone(),
        };
        self.advance(row, Input::Decide { wait: wait.id, decision })
    }

    fn move_run(&self, mut row: RunRow, wanted: &str) -> Result<()> {
        let (app, installed) = (self.address.app, &self.installed);
        let versions = crate::bundle::versions::all(self.tx, app)?;
        let named = versions
            .iter()
            .rfind(|(_, about)| about.version == wanted || wanted.len() >= 8 && about.checksum.starts_with(wanted))
            .map(|(id, _)| *id);
        let is_active = wanted == "latest" || installed.active.about.version == wanted;
        let target = Some(installed.active.id)
            .filter(|_| is_active)
            .or(named)
            .ok_or_else(|| Error::NotFound(format!("the app has no version {wanted}")))?;
        let [old, new] = [row.version, target].map(|id| self.runtime.version(self.tx, app, id));
        let (old, new) = (old?.flow(self.tx, &row.run.flow, &installed.row.layout)?, new?);
        let flow = new.flow(self.tx, &row.run.flow, &installed.row.layout)?;
        let (parts, person) =
            (row.run.vars_mut().filter_map(|var| var.part).collect::<Vec<_>>(), row.run.served().map(Text::from));
        row.run.move_to(&old, &flow, &new.app, &installed.locale).map_err(Error::Invalid)?;
        row.version = target;
        self.save(&mut row, person, &parts)
    }
}

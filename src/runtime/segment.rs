//! One segment: the work done on one conversation in one transaction.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use jiff::Timestamp;

use super::driver::{Flight, Progress};
use super::world::RunWorld;
use super::{Error, Installed, Result, Runtime, Turn, waits};
use crate::engine::{self, Digression, Effect, Ending, Event, Input, Run, Status};
use crate::model::Surface;
use crate::records::people;
use crate::store::conversations::{Address, Conversation, Said};
use crate::store::jobs::Raised;
use crate::store::outbox::{self, Outgoing};
use crate::store::runs::{self, RunRow};
use crate::store::{StoreError, Tx, pack, unpack};
use crate::trust::Role;
use crate::value::{Id, Text, Value};

/// A list at least this long is stored once, beside the snapshot.
const LARGE: usize = 64;
const VALUE_PART: &str = "value_";

/// What a segment has gathered. An undo cuts it back.
#[derive(Default)]
pub(super) struct Gathered {
    pub conversation: Conversation,
    pub events: Vec<Event>,
    pub flights: Vec<Flight>,
    /// The keys of the jobs that are due at once.
    pub due: Vec<String>,
    /// Each run that was advanced, with its status and its caller.
    pub advanced: Vec<(Id, Status, Option<Id>)>,
}

pub(super) struct Segment<'a> {
    pub runtime: &'a Runtime,
    pub tx: &'a Tx<'a>,
    pub now: Timestamp,
    pub installed: Arc<Installed>,
    pub address: Address,
    /// The conversation's own party is there to hear. Otherwise what is said goes to the outbox.
    pub heard: bool,
    pub gathered: RefCell<Gathered>,
    /// `None` for a conversation that is not stored yet.
    pub stored: Option<Conversation>,
    pub file: Option<&'a [u8]>,
    /// What a model made of the reply, once it has been asked; and the request to ask it, until then.
    pub opinion: Option<&'a str>,
    pub opinion_wanted: RefCell<Option<serde_json::Value>>,
    pub digression: Cell<Option<Digression>>,
}

impl<'a> Segment<'a> {
    pub fn open(runtime: &'a Runtime, tx: &'a Tx, address: Address, heard: bool) -> Result<Self> {
        let installed = runtime.installed(tx, address.app)?;
        address.lock(tx)?;
        let stored = address.load(tx)?;
        let gathered =
            RefCell::new(Gathered { conversation: stored.clone().unwrap_or_default(), ..Gathered::default() });
        Ok(Self {
            runtime,
            tx,
            now: runtime.now(),
            installed,
            address,
            heard,
            gathered,
            stored,
            file: None,
            opinion: None,
            opinion_wanted: RefCell::default(),
            digression: Cell::default(),
        })
    }

    pub fn load(&self, id: Id) -> Result<RunRow> {
        let mut row =
            RunRow::load(self.tx, id)?.ok_or_else(|| Error::NotFound(format!("there is no run {}", id.as_run())))?;
        let cache = &self.runtime.0.caches.parts;
        for (part, value) in row.run.vars_mut().filter_map(|var| Some((var.part?, &mut var.value))) {
            *value = match cache.get(part) {
                Some(value) => value,
                None => cache.put(
                    part,
                    unpack(
                        &runs::load_part(self.tx, id, &part.spell(VALUE_PART))?
                            .ok_or(StoreError::Damaged("a part of a run is missing".to_owned()))?,
                    )?,
                ),
            };
        }
        Ok(row)
    }

    pub fn new_row(&self, version: Id, run: Run) -> RunRow {
        RunRow::new(self.installed.row.space, version, self.address.clone(), self.now, run)
    }

    /// Gives a run an input, and then its caller the news if it has ended.
    pub fn advance(&self, row: RunRow, input: Input) -> Result<()> {
        let was_live = row.run.status.is_live();
        let (row, _) = self.advance_alone(row, input)?;
        match row.run.caller.as_ref().zip(Ending::of(&row.run).filter(|_| was_live)) {
            Some((caller, ending)) => {
                self.advance(self.load(caller.run)?, Input::ChildEnded { child: row.run.id, ending })
            }
            None => Ok(()),
        }
    }

    /// Gives a run an input, and stores all that follows from it.
    pub fn advance_alone(&self, mut row: RunRow, input: Input) -> Result<(RunRow, engine::Output)> {
        let version = self.runtime.version(self.tx, self.address.app, row.version)?;
        let flow = version.flow(self.tx, &row.run.flow, &self.installed.row.layout)?;
        let (before, parts): (_, Vec<Id>) =
            (waits::of(&row.run), row.run.vars_mut().filter_map(|var| var.part).collect());
        let (Installed { space, settings, locale, .. }, world) =
            (&*self.installed, RunWorld::new(self, &version, &row.run));
        let context = |name: &str| match name {
            "tenant_id" | "organization_id" => Some(space.tenant.as_str().into()),
            "workspace_id" => Some(space.workspace.as_str().into()),
            "installation_id" => Some(self.address.app.spell("app_").into()),
            "conversation_id" => Some(self.address.name.as_str().into()),
            _ => None,
        };
        let setting = engine::Setting {
            flow: &flow,
            app: &version.app,
            settings,
            context: &context,
            locale,
            now: self.now,
            world: &world,
        };
        let mut output = engine::advance(setting, &mut row.run, input);
        world.close()?;
        output.effects.drain(..).try_for_each(|effect| self.apply(&row.run, effect))?;
        let person = row.run.served().map(Text::from);
        if self.keep_in_conversation(&row.run, &flow, &output.events) && !self.heard {
            let for_staff = row.run.identity.role != Role::Customer
                && (row.run.identity.person().is_none()
                    || row.run.identity.role != Role::Automation
                    || flow.declared.surfaces == [Surface::Staff]);
            output.events.iter().filter(|event| event.is_speech()).try_for_each(|event| {
                self.post(&row.run, if for_staff { Surface::Staff } else { Surface::Customer }, event.payload())
            })?;
        }
        let orphans = waits::sync(self, &row, &version, &before)?;
        self.save(&mut row, person, &parts)?;
        row.append(self.tx, &output.events, &output.trace)?;
        {
            let mut gathered = self.gathered.borrow_mut();
            gathered.advanced.push((row.run.id, row.run.status, row.run.caller.as_ref().map(|caller| caller.run)));
            if row.run.status == Status::Failed {
                gathered.events.extend(output.events.iter().cloned())
            } else {
                gathered.events.append(&mut output.events)
            }
        }
        for child in orphans {
            let child = self.load(child)?;
            if child.run.status.is_live() && child.run.parent().is_some() {
                self.advance_alone(
                    child,
                    Input::End { status: Status::Cancelled, reason: "its parent stopped waiting for it".to_owned() },
                )?;
            }
        }
        Ok((row, output))
    }

    pub fn save(&self, row: &mut RunRow, person: Option<Text>, old_parts: &[Id]) -> Result<()> {
        let (id, cache, mut kept) = (row.run.id, &self.runtime.0.caches.parts, std::collections::HashSet::new());
        row.run.trim();
        for var in row
            .run
            .vars_mut()
            .filter(|var| var.part.is_some() || var.value.as_items().is_some_and(|items| items.len() >= LARGE))
        {
            let (value, part) = (std::mem::take(&mut var.value), *var.part.get_or_insert_with(Id::fresh));
            if kept.insert(part) && !old_parts.contains(&part) {
                runs::save_part(self.tx, id, &part.spell(VALUE_PART), &pack(&value))?;
                cache.put(part, value);
            }
        }
        for part in old_parts.iter().filter(|part| !kept.contains(part)) {
            cache.forget(*part);
            runs::remove_part(self.tx, id, &part.spell(VALUE_PART))?;
        }
        row.updated = self.now;
        Ok(row.save(self.tx, person)?)
    }

    /// Notes whether the run is asking or calling, and what it was told. `false` if its question must wait its turn.
    fn keep_in_conversation(&self, run: &Run, flow: &crate::compile::Flow, events: &[Event]) -> bool {
        let state = &mut self.gathered.borrow_mut().conversation;
        state.latest = state.latest.max(Some(run.root()));
        state.calling.retain(|id| *id != run.id);
        state.calling.extend((run.status == Status::Running).then_some(run.id));
        match (run.question().is_some(), state.asking.contains(&run.id)) {
            (true, false) => state.asking.insert(if self.heard { state.asking.len() } else { 0 }, run.id),
            (false, true) => state.asking.retain(|id| *id != run.id),
            _ => {}
        }
        let is_on_top = state.asking.last() == Some(&run.id);
        if is_on_top && events.iter().any(|event| event.kind == "ask") {
            state.shown = Some(run.id);
        }
        // While a run is being talked to it holds its own answers, so memory is written once and not at every turn.
        let digresses = self.digression.take().map(|digression| self.digression.set(Some(digression))).is_some();
        if (!is_on_top || digresses) && run.status != Status::Cancelled {
            run.answers(flow).for_each(|(name, value)| {
                state.memory.entry(run.served().unwrap_or_default().into()).or_default().insert(name, value.clone())
            });
        }
        is_on_top || run.question().is_none()
    }

    fn apply(&self, run: &Run, effect: Effect) -> Result<()> {
        match effect {
            Effect::Raise { event, payload } => {
                self.raise(Raised { name: event, payload, owner: run.served().map(Text::from), chain: run.chain })?
            }
            Effect::TellStaff(text) => self.post(run, Surface::Staff, serde_json::json!({"text": text}))?,
            Effect::Activity { person, text } => {
                people::add_activity(self.tx, self.installed.row.space, &person, self.now, run.id, &text)?
            }

            Effect::KeepFile(id) => {
                runs::save_part(self.tx, run.id, &id.spell("file_"), self.file.unwrap_or_default())?
            }
            Effect::Digress(digression) => self.digression.set(Some(digression)),
        }
        Ok(())
    }

    pub fn raise(&self, event: Raised) -> Result<()> {
        let due = super::jobs::raise(self.tx, &self.installed, self.now, event)?;
        self.gathered.borrow_mut().due.extend(due);
        Ok(())
    }

    fn post(&self, run: &Run, audience: Surface, said: serde_json::Value) -> Result<()> {
        let text = ["error", "text"].iter().filter_map(|key| said[key].as_str()).collect::<Vec<_>>().join("\n");
        let (person, choices) =
            (run.served().map(str::to_owned), said["choices"].as_array().cloned().unwrap_or_default());
        let (conversation, app, run_id) =
            (self.address.name.clone(), self.installed.name().to_owned(), Some(run.id.as_run().into()));
        let entry = Outgoing { id: 0, person, conversation, audience, text, choices, app, run_id, at: self.now };
        Ok(outbox::push(self.tx, self.installed.row.space, self.address.app, entry)?)
    }

    /// Says something that belongs to no run.
    pub fn say(&self, kind: &str, payload: &impl serde::Serialize) {
        self.gathered
            .borrow_mut()
            .events
            .push(Event { order: super::world::ticks(), ..Event::new(kind, self.now, payload) });
    }

    /// A run's outermost caller, and that one's status.
    pub fn outermost(&self, mut id: Id) -> Result<(Id, Status)> {
        loop {
            let known = self
                .gathered
                .borrow()
                .advanced
                .iter()
                .rfind(|(run, ..)| *run == id)
                .map(|(_, status, caller)| (*status, *caller));
            let stored = || self.load(id).map(|row| (row.run.status, row.run.caller.map(|caller| caller.run)));
            match known.map_or_else(stored, Ok)? {
                (_, Some(caller)) => id = caller,
                (status, None) => return Ok((id, status)),
            }
        }
    }

    /// Ends the segment. `about` is the run that the turn reports on, and `message` the id to keep its reply under.
    pub fn close(self, about: Option<Id>, message: Option<&str>) -> Result<Progress> {
        let state = self.gathered.borrow().conversation.clone();
        if let Some(top) = state.asking.last().filter(|top| state.calling.is_empty() && state.shown != Some(**top)) {
            self.advance(self.load(*top)?, Input::Return)?;
        }
        let about = about.map(|id| self.outermost(id)).transpose()?;
        let Gathered { conversation: mut state, mut events, flights, due, .. } = self.gathered.take();
        events.sort_by_key(|event| event.order);
        let message = message.map(str::to_owned).or(state.open_receipt.take());
        if let Some(message) = &message {
            let mut receipt = self.address.receipt(self.tx, message)?.unwrap_or_default();
            for event in &events {
                match (event.runs[0], receipt.parts.last_mut()) {
                    (Some(run), Some(Said::Logged(last, _, to))) if *last == run => *to = event.seq,
                    (Some(run), _) => receipt.parts.push(Said::Logged(run, event.seq, event.seq)),
                    (None, _) => receipt.parts.push(Said::Loose(event.kind.clone(), event.at, event.payload.clone())),
                }
            }
            (receipt.run, receipt.status) =
                about.map_or((receipt.run, receipt.status), |(run, status)| (Some(run), Some(status)));
            self.address.save_receipt(self.tx, message, self.now, &receipt)?;
        }
        state.open_receipt = message.filter(|_| !state.calling.is_empty());
        state.shown = state.shown.filter(|_| !state.asking.is_empty());
        if self.stored.as_ref() != Some(&state) {
            self.address.save(self.tx, &state)?;
        }
        let (run_id, status) = about.map(|(run, status)| (run.as_run().into(), status)).unzip();
        let turn = Turn {
            run_id,
            status,
            conversation: self.address.name,
            events,
            asking: !state.asking.is_empty() || !state.menu.is_empty(),
        };
        Ok(Progress { turn, flights, due, ..Progress::default() })
    }
}

/// A memory scope is `RUN:SUFFIX`, and is kept as a part of that run.
fn transcript_place(scope: &str) -> (Id, String) {
    let (run, suffix) = scope.split_once(':').unwrap_or_default();
    (Id::of_run(run).unwrap_or_default(), format!("memory_{}", suffix.replace('\0', " ")))
}

pub(super) fn save_transcript(tx: &Tx, scope: &str, messages: &[Value]) -> Result<()> {
    let (holder, name) = transcript_place(scope);
    Ok(runs::save_part(tx, holder, &name, &pack(&messages))?)
}

pub(super) fn load_transcript(tx: &Tx, scope: &str) -> Result<Vec<Value>> {
    let (holder, name) = transcript_place(scope);
    Ok(runs::load_part(tx, holder, &name)?.map(|packed| unpack(&packed)).transpose()?.unwrap_or_default())
}

//! Business events, timers and schedules.

use jiff::Timestamp;

use super::driver::Progress;
use super::segment::Segment;
use super::waits::listener_prefix;
use super::{Command, Error, Installed, Result, Runtime};
use crate::engine::Input;
use crate::engine::launch::{self, Launch};
use crate::model::Surface;
use crate::source::limits;
use crate::store::apps::{AppRow, Space};
use crate::store::conversations::Address;
use crate::store::jobs::{self, Job, Pending, Raised, Recipient};
use crate::store::outbox::{self, Outgoing};
use crate::store::runs::RunRow;
use crate::store::{Tx, args};
use crate::trust::{Identity, Role};
use crate::value::{Duration, Id, Locale, Map, Names, Text, Value};

const BATCH: usize = 64;
/// How long a job that could not be done waits before it is tried again.
const SETBACK: Duration = Duration::seconds(3600);

fn tell_staff(tx: &Tx, installed: &Installed, now: Timestamp, text: String) -> Result<()> {
    let entry = Outgoing {
        id: 0,
        person: None,
        conversation: String::new(),
        audience: Surface::Staff,
        text,
        choices: Vec::new(),
        app: installed.name().to_owned(),
        run_id: None,
        at: now,
    };
    Ok(outbox::push(tx, installed.row.space, installed.row.id, entry)?)
}

/// Makes one job for each flow that the event starts and each wait that it ends, and gives their keys.
pub(super) fn raise(tx: &Tx, installed: &Installed, now: Timestamp, mut event: Raised) -> Result<Vec<String>> {
    let (app, layout) = (installed.row.id, &installed.row.layout);
    let mut recipients: Vec<Recipient> = layout
        .subscribers
        .get(event.name.as_str())
        .into_iter()
        .flatten()
        .map(|flow| Recipient::Flow(flow.into()))
        .collect();
    if let Some((chain, depth)) = event.chain.filter(|_| !recipients.is_empty()) {
        let runs = tx.count(&format!("chain/{}", chain.0), recipients.len() as i64)?;
        if depth >= limits::EVENT_DEPTH || runs >= limits::EVENT_RUNS {
            recipients.clear();
            tell_staff(
                tx,
                installed,
                now,
                format!(
                    "The event {} started no flow: a chain of events stops at depth {} or {} runs.",
                    event.name,
                    limits::EVENT_DEPTH,
                    limits::EVENT_RUNS
                ),
            )?;
        }
    }
    event.chain = Some(event.chain.map_or((Id::fresh(), 1), |(chain, depth)| (chain, depth + 1)));
    let payload = Value::from(event.payload.clone());
    for first in event.payload.iter().map(Some).chain([None]).filter(|_| layout.awaited.contains(event.name.as_str())) {
        for listener in jobs::under(tx, app, &listener_prefix(&event.name, first))? {
            let Job::Listening { run, wait, matching } = listener.job else { continue };
            let matches = matching
                .iter()
                .all(|(path, wanted)| payload.at(path).is_some_and(|found| found.folded().equals(&wanted.folded())));
            // An event about one customer's record is never given to another's run.
            let waiting = tx
                .row("SELECT person FROM runs WHERE id = ?1", args![run], |row| {
                    Ok(row.optional_text(0).map(Text::from))
                })?
                .flatten();
            recipients.extend(
                (matches && (event.owner.is_none() || waiting.is_none() || waiting == event.owner))
                    .then_some(Recipient::Wait { run, wait }),
            );
        }
    }
    recipients
        .into_iter()
        .map(|to| {
            Ok(jobs::put(tx, app, &Id::fresh().spell("event/"), Some(now), &Job::Deliver { to, event: event.clone() })?)
        })
        .collect()
}

/// Sets the flow's next tick after `now`. However many were missed, that is one.
pub(super) fn schedule(tx: &Tx, app: Id, flow: &str, cron: &str, locale: &Locale, now: Timestamp) -> Result<()> {
    let local = Timestamp::from_second(now.as_second()).unwrap_or(now).to_zoned_datetime(locale.zone.clone());
    let next = cron.parse::<croner::Cron>().ok().and_then(|cron| cron.find_next_occurrence(&local, false).ok());
    jobs::put(
        tx,
        app,
        &format!("schedule/{flow}"),
        next.map(|next| next.timestamp()),
        &Job::Schedule { flow: flow.into(), cron: cron.to_owned() },
    )?;
    Ok(())
}

/// An event's payload, as a trigger's condition sees it.
struct Payload<'a>(&'a Map, &'a Locale);

impl Names for Payload<'_> {
    fn value(&self, name: &str) -> Option<Value> {
        self.0.get(name).cloned().or_else(|| ["event", "payload"].contains(&name).then(|| self.0.clone().into()))
    }

    fn is_variable(&self, name: &str) -> bool {
        self.0.get(name).is_some()
    }

    fn locale(&self) -> &Locale {
        self.1
    }
}

impl Runtime {
    pub(super) fn do_job(&self, tx: &Tx, pending: &Pending) -> Result<Progress> {
        let (installed, now) = (self.installed(tx, pending.app), self.now());
        if !pending.claim(tx)? || matches!(installed, Err(Error::NotFound(_))) {
            return Ok(Progress::default());
        }
        let installed = installed?;
        let has_run = |run: &Id| RunRow::address_of(tx, *run).map(|found| found.is_some());
        match &pending.job {
            Job::Timer { run, wait } | Job::Lease { run, wait } if has_run(run)? => {
                self.feed(tx, *run, false, |_, _| Some(Input::Timer { wait: wait.clone() }))
            }
            Job::Deliver { to: Recipient::Wait { run, wait }, event } if has_run(run)? => {
                self.feed(tx, *run, false, |_, _| {
                    Some(Input::Event { wait: wait.clone(), payload: event.payload.clone() })
                })
            }
            Job::Deliver { to: Recipient::Flow(flow), event } => self.launch(tx, &installed, flow, event),
            Job::Schedule { flow, cron } => {
                schedule(tx, pending.app, flow, cron, &installed.locale, now)?;
                self.launch(
                    tx,
                    &installed,
                    flow,
                    &Raised {
                        name: "schedule".into(),
                        payload: Map::new().with("at", pending.due.map(Value::Instant)),
                        ..Raised::default()
                    },
                )
            }
            Job::Date { entity, record, rule } => {
                let books = installed.books(tx, now);
                books.date_reached(entity, *record, *rule)?;
                Ok(Progress { due: super::data::announce(&books, &installed)?, ..Progress::default() })
            }
            _ => Ok(Progress::default()),
        }
    }

    /// Starts a flow for an event, in a conversation of its own with the record's owner.
    fn launch(&self, tx: &Tx, installed: &Installed, flow: &str, event: &Raised) -> Result<Progress> {
        let is_erased = event.owner.as_ref().map_or(Ok(false), |owner| {
            crate::records::people::load(tx, installed.row.space, owner).map(|found| found.is_none())
        })?;
        let flow = match installed.active.flow(tx, flow, &installed.row.layout) {
            Err(Error::NotFound(_)) => return Ok(Progress::default()),
            flow => flow?,
        };
        let when = flow
            .declared
            .trigger
            .when
            .as_ref()
            .map_or(Ok(true.into()), |when| when.evaluate(&Payload(&event.payload, &installed.locale)));
        if is_erased
            || installed.row.state.uninstalled
            || !flow.declared.enabled
            || !when.map_err(Error::Invalid)?.is_true()
        {
            return Ok(Progress::default());
        }
        installed.check_open(tx)?;
        let identity = Identity::new(Role::Automation, &event.name).serving(event.owner.as_deref());
        let mut inputs = event.payload.clone();
        inputs.retain(|name, _| flow.declared.inputs.iter().any(|input| input.name == name));
        let launch = Launch { inputs: &inputs, text: None, form: true, trusted: true };
        let mut run = match launch::new_run(
            Id::fresh(),
            &flow,
            &installed.active.app,
            &installed.locale,
            identity.clone(),
            &launch,
        ) {
            Ok(run) => run,
            Err(why) => {
                return tell_staff(
                    tx,
                    installed,
                    self.now(),
                    format!("The event {} could not start {}: {why}.", event.name, flow.id()),
                )
                .map(|()| Progress::default());
            }
        };
        run.receive(&flow, &event.name, &event.payload);
        (run.unattended, run.chain) = (true, event.chain);
        let addressed =
            event.owner.as_deref().filter(|_| flow.declared.surfaces != [Surface::Staff]).map(Identity::customer);
        let address = Address {
            app: installed.row.id,
            name: Id::fresh().spell("conv_").into(),
            party: addressed.unwrap_or(identity).party(),
        };
        let (segment, id) = (Segment::open(self, tx, address, false)?, run.id);
        segment.advance(segment.new_row(installed.active.id, run), Input::Start)?;
        segment.close(Some(id), None)
    }

    /// Does one job to its end, and gives the keys of those that it made due. One that cannot be done is put off,
    /// and staff are told.
    pub(crate) fn work_on(&self, job: Pending) -> Result<Vec<String>> {
        let command = Command::Job(job.clone());
        match self.commit(&command) {
            Ok(progress) => Ok(self.complete(progress, command, &mut |_| {})?.due),
            Err(
                fault @ Error::Store(crate::store::StoreError::Database(_) | crate::store::StoreError::Conflict(_)),
            ) => Err(fault),
            Err(why) => self.write(|tx| {
                jobs::put_off(tx, &job.key, SETBACK.after(self.now().max(job.due.unwrap_or_default())))?;
                if let Ok(installed) = self.installed(tx, job.app) {
                    tell_staff(
                        tx,
                        &installed,
                        self.now(),
                        format!("Work that was due could not be done, and is tried again in an hour: {why}"),
                    )?;
                }
                Ok(Vec::new())
            }),
        }
    }

    pub(crate) fn due_jobs(&self) -> Result<Vec<Pending>> {
        self.read(|tx| Ok(jobs::due(tx, self.now(), BATCH)?))
    }

    /// Does everything that is due, in every workspace: timers, events, schedules and lost calls. Gives how many.
    pub fn work(&self) -> Result<usize> {
        let mut done = 0;
        loop {
            let due = self.due_jobs()?;
            if due.is_empty() {
                return Ok(done);
            }
            done += due.len();
            due.into_iter().try_for_each(|job| self.work_on(job).map(drop))?;
        }
    }

    /// Cancels the runs whose question has stood open for too long. Gives how many were looked at.
    pub fn expire_questions(&self) -> Result<usize> {
        let idle = self.read(|tx| {
            let mut idle = Vec::new();
            for space in Space::all(tx)? {
                for installed in AppRow::all(tx, space.id)?.iter().filter_map(|row| self.installed(tx, row.id).ok()) {
                    let before = Duration::seconds(-installed.question_expiry_seconds()).after(self.now());
                    let sql =
                        "SELECT id FROM runs WHERE space = ?1 AND status = 'waiting' AND app = ?2 AND updated < ?3";
                    for id in tx.rows(sql, args![space.id, installed.row.id, before], |row| Ok(row.id(0)))? {
                        idle.extend(RunRow::load(tx, id)?.filter(|row| row.run.question().is_some()).map(|_| id));
                    }
                }
            }
            Ok(idle)
        })?;
        idle.iter().try_for_each(|run| self.perform(Command::Expire(*run), &mut |_| {}).map(drop)).map(|()| idle.len())
    }

    /// When the next timer is due, in any workspace.
    pub(crate) fn next_due(&self) -> Result<Option<Timestamp>> {
        self.read(|tx| {
            Ok(tx.row("SELECT due FROM jobs WHERE due IS NOT NULL ORDER BY due LIMIT 1", &[], |row| Ok(row.time(0)))?)
        })
    }
}

//! Takes a command through all its segments: between them, outside calls are made with no lock held.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::segment::load_transcript;
use super::{Answer, Command, Error, Installed, Result, Runtime, Turn, Version};
use crate::engine::{Call, CallOutcome, Event, Input, Note, Run};
use crate::store::jobs;
use crate::tools::{Errand, Host};
use crate::value::{Text, Value};

/// How long a call is taken to be in hand after its process last said so.
pub(super) const LEASE: crate::value::Duration = crate::value::Duration::seconds(4);
const RENEWAL: Duration = Duration::from_secs(1);
/// How often a call in flight looks whether its run has been cancelled.
const WATCH: Duration = Duration::from_millis(100);
/// How long past its timeout a tool that ignores it is waited for.
const GRACE: Duration = Duration::from_millis(500);
const OPINION_TIMEOUT: Duration = Duration::from_secs(10);

/// A call that has been recorded, and is now to be made.
pub struct Flight {
    pub(super) run: Run,
    pub(super) step: Text,
    pub(super) wait: Text,
    pub(super) call: Call,
    pub(super) lease: String,
    pub(super) installed: Arc<Installed>,
    pub(super) version: Arc<Version>,
    pub(super) heard: bool,
}

/// What a committed segment leaves to do.
#[derive(Default)]
pub struct Progress {
    pub turn: Turn,
    pub(super) flights: Vec<Flight>,
    /// The keys of the jobs that it made due.
    pub due: Vec<String>,
    /// The conversation was busy with a call, and the command has yet to be carried out.
    pub(super) again: bool,
    pub(super) opinion_wanted: Option<serde_json::Value>,
}

impl Progress {
    /// Whether the turn is over.
    pub fn is_final(&self) -> bool {
        self.flights.is_empty() && !self.again && self.opinion_wanted.is_none()
    }
}

enum Report {
    Events(Box<Progress>),
    Ended(Text, CallOutcome),
}

struct InFlight {
    flight: Arc<Flight>,
    began: Instant,
    cancelled: Arc<AtomicBool>,
}

/// However the driver stops, its calls are told.
impl Drop for InFlight {
    fn drop(&mut self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }
}

struct Reporter {
    runtime: Runtime,
    flight: Arc<Flight>,
    reports: Sender<Report>,
}

impl Host for Reporter {
    fn run(&self) -> &Run {
        &self.flight.run
    }

    fn step(&self) -> &str {
        &self.flight.step
    }

    fn note(&self, note: Note) -> std::result::Result<(), String> {
        let Flight { run, wait, call, heard, .. } = &*self.flight;
        let command = Command::Feed {
            run: run.id,
            input: Input::Note { wait: wait.clone(), attempt: call.attempt, note },
            heard: *heard,
        };
        let progress = self.runtime.commit(&command).map_err(|why| why.to_string())?;
        self.reports.send(Report::Events(Box::new(progress))).map_err(|_| "the run has moved on".to_owned())
    }

    fn transcript(&self, scope: &str) -> std::result::Result<Vec<Value>, String> {
        self.runtime.read(|tx| load_transcript(tx, scope)).map_err(|why| why.to_string())
    }
}

/// Is told each event as soon as it is on disk.
pub type Watcher<'a> = &'a mut dyn FnMut(&[Event]);

impl Runtime {
    pub(crate) fn commit(&self, command: &Command) -> Result<Progress> {
        self.write(|tx| self.execute(tx, command))
    }

    /// Several commands in one commit. One that fails leaves no trace, and does not hold up the others.
    pub(crate) fn commit_together(&self, commands: &[&Command]) -> Vec<Result<Progress>> {
        // Nearly every batch goes through whole, so the cost of a savepoint each is paid only by one that did not.
        if let Ok(all) =
            self.write(|tx| commands.iter().map(|command| self.execute(tx, command)).collect::<Result<Vec<_>>>())
        {
            return all.into_iter().map(Ok).collect();
        }
        let each =
            self.write(|tx| Ok(commands.iter().map(|command| tx.attempt(|| self.execute(tx, command))).collect()));
        each.unwrap_or_else(|_| commands.iter().map(|command| self.commit(command)).collect())
    }

    /// Carries a command out, and then whatever it made due.
    pub(crate) fn perform(&self, command: Command, watch: Watcher) -> Result<Turn> {
        let progress = self.complete(self.commit(&command)?, command, watch)?;
        self.settle(progress.due).map(|()| progress.turn)
    }

    /// Does the jobs that a command made due, and those that they do.
    pub(crate) fn settle(&self, due: Vec<String>) -> Result<()> {
        let mut due = VecDeque::from(due);
        while let Some(key) = due.pop_front() {
            if let Some(job) =
                self.read(|tx| Ok(jobs::by_key(tx, &key)?))?.filter(|job| job.due.is_some_and(|due| due <= self.now()))
            {
                due.extend(self.work_on(job)?);
            }
        }
        Ok(())
    }

    /// Goes on from a command's first segment to the end of its turn.
    pub(crate) fn complete(&self, mut progress: Progress, mut command: Command, watch: Watcher) -> Result<Progress> {
        let mut earlier = Progress::default();
        loop {
            if let (Some(request), Command::Message { message, opinion, .. }) =
                (progress.opinion_wanted.take(), &mut command)
            {
                *opinion = Some(self.ask_model(request, &message.answer).unwrap_or_default());
            } else {
                let (again, is_idle) = (progress.again, progress.flights.is_empty());
                // What a lost turn went on to do is told again with its receipt, or else now.
                let is_retold = again && matches!(&command, Command::Message { message, .. } if message.id.is_some());
                let mut landed =
                    if is_retold { self.land(progress, &mut |_| {})? } else { self.land(progress, watch)? };
                if !again {
                    landed.turn.events.splice(..0, earlier.turn.events);
                    landed.due.extend(earlier.due);
                    return Ok(landed);
                }
                earlier.turn.events.extend(landed.turn.events.into_iter().filter(|_| !is_retold));
                earlier.due.extend(landed.due);
                std::thread::sleep(if is_idle { WATCH / 4 } else { Duration::ZERO });
            }
            progress = self.commit(&command)?;
        }
    }

    fn ask_model(&self, mut request: serde_json::Value, answer: &Answer) -> Option<String> {
        let Answer::Text(text) = answer else { return None };
        request["messages"].as_array_mut()?.push(serde_json::json!({"role": "user", "content": text}));
        let CallOutcome::Done(response) = self.tools().complete(request, OPINION_TIMEOUT) else { return None };
        response.at("choices.0.message.content").map(|content| content.canonical().into())
    }

    fn take_off(&self, flight: Flight, reports: &Sender<Report>) -> InFlight {
        let (flight, cancelled) = (Arc::new(flight), Arc::new(AtomicBool::new(false)));
        let (host, signal) =
            (Reporter { runtime: self.clone(), flight: flight.clone(), reports: reports.clone() }, cancelled.clone());
        let is_real = self.tools().stand_in.is_none();
        let make = move || {
            let Flight { call, installed, version, wait, .. } = &*host.flight;
            std::thread::sleep(Duration::from_millis(if is_real { call.pause_ms } else { 0 }));
            if !signal.load(Ordering::Relaxed) {
                let errand = Errand {
                    call,
                    app: &version.app,
                    connections: &installed.row.state.connections,
                    locale: &installed.locale,
                    cancelled: &signal,
                    host: &host,
                };
                let outcome = host.runtime.tools().perform(&errand);
                host.runtime
                    .0
                    .results
                    .lock()
                    .iter_mut()
                    .for_each(|kept| kept.extend(crate::tools::as_mock(&errand, &outcome)));
                // Nobody listens once the run has moved on.
                let _ = host.reports.send(Report::Ended(wait.clone(), outcome));
            }
        };
        // A stand-in answers at once, and in order, which keeps a test's transcript the same every time.
        if is_real {
            drop(std::thread::spawn(make))
        } else {
            make()
        }
        InFlight { began: Instant::now() + Duration::from_millis(flight.call.pause_ms), flight, cancelled }
    }

    /// Makes the calls, and those that their results lead to, until none is in flight.
    fn land(&self, mut whole: Progress, watch: Watcher) -> Result<Progress> {
        watch(&whole.turn.events);
        if whole.flights.is_empty() {
            return Ok(whole);
        }
        let ((sender, reports), mut flying, mut watched, mut renewed) =
            (mpsc::channel(), Vec::<InFlight>::new(), Instant::now(), Instant::now());
        let mut was_cut = false;
        while {
            flying.extend(whole.flights.drain(..).map(|flight| self.take_off(flight, &sender)));
            !flying.is_empty()
        } {
            let overdue = flying
                .iter()
                .find(|call| call.began.elapsed() > Duration::from_millis(call.flight.call.timeout_ms) + GRACE);
            let report = reports.recv_timeout(WATCH).ok().or(overdue
                .map(|call| Report::Ended(call.flight.wait.clone(), CallOutcome::Unknown("timed out".to_owned()))));
            let next = match report {
                Some(Report::Events(progress)) => Some(*progress),
                Some(Report::Ended(wait, outcome)) => {
                    let ended =
                        flying.iter().position(|call| call.flight.wait == wait).map(|index| flying.remove(index));
                    let feed = |call: InFlight| {
                        let input = Input::CallEnded {
                            wait,
                            attempt: call.flight.call.attempt,
                            outcome,
                            elapsed_ms: call.began.elapsed().as_millis() as u64,
                        };
                        self.commit(&Command::Feed { run: call.flight.run.id, input, heard: call.flight.heard })
                    };
                    ended.map(feed).transpose()?
                }
                None => None,
            };
            let has_ended = next.as_ref().is_some_and(|next| next.turn.status.is_some_and(|status| !status.is_live()));
            if let Some(next) = next {
                watch(&next.turn.events);
                let is_same = whole.turn.run_id.is_none() || whole.turn.run_id == next.turn.run_id;
                (whole.turn.run_id, whole.turn.status) =
                    if is_same { (next.turn.run_id, next.turn.status) } else { (whole.turn.run_id, whole.turn.status) };
                whole.turn.asking = next.turn.asking;
                whole.turn.events.extend(next.turn.events);
                whole.flights.extend(next.flights);
                whole.due.extend(next.due);
            }
            if !flying.is_empty() && (has_ended || watched.elapsed() >= WATCH) {
                let renews = renewed.elapsed() >= RENEWAL;
                let held = self.leases_held(&flying, renews)?;
                (watched, renewed, was_cut) = (
                    Instant::now(),
                    if renews { Instant::now() } else { renewed },
                    was_cut || held.len() < flying.len(),
                );
                flying.retain(|call| held.contains(&call.flight.lease));
            }
        }
        if let Some(run) = whole.turn.run_id.as_deref().and_then(crate::value::Id::of_run).filter(|_| was_cut) {
            whole.turn.status =
                self.read(|tx| Ok(crate::store::runs::RunRow::load(tx, run)?))?.map(|row| row.run.status);
            // A cancelled command needs a moment to be stopped before this process may end.
            std::thread::sleep(WATCH / 4);
        }
        Ok(whole)
    }

    /// The leases that are still there. One that is gone means that its run no longer wants the call.
    fn leases_held(&self, flying: &[InFlight], renew: bool) -> Result<Vec<String>> {
        let held = |tx: &crate::store::Tx| {
            let is_held = |key: &str| {
                if renew {
                    jobs::put_off(tx, key, LEASE.after(Timestamp::now()))
                } else {
                    jobs::by_key(tx, key).map(|job| job.is_some())
                }
            };
            flying
                .iter()
                .map(|call| &call.flight.lease)
                .filter_map(|key| is_held(key).map(|held| held.then(|| key.clone())).map_err(Error::Store).transpose())
                .collect()
        };
        if renew { self.write(held) } else { self.read(held) }
    }
}

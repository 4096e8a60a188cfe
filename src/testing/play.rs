//! Playing a case through the real runtime, in a store of its own.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use parking_lot::Mutex;
use serde_json::{Value as Json, json};

use super::Suite;
use super::case::{Case, Decision, Mock, Step};
use super::coverage::Coverage;
use crate::engine::{Call, CallOutcome, Event, Resolution, Target};
use crate::model::{Either, Named, Surface, fixed_values};
use crate::records::import::ImportOptions;
use crate::records::migrate::parents_first;
use crate::records::sheet::Sheet;
use crate::runtime::{Answer, App, Error, Listing, Message, Options, Result, Runtime, Start, Turn, Verdict};
use crate::tools::{code_receipt, response_of};
use crate::trust::Identity;
use crate::value::{Plain, Value};

/// The one-time code that every challenge sends in a test.
pub const CODE: &str = "123456";
pub const USUAL_NOW: jiff::Timestamp = jiff::Timestamp::constant(1_894_006_800, 0);

/// An app, activated once, of which each case gets a copy.
pub struct Stage<'a> {
    pub suite: &'a Suite,
    /// Without sample data, and with it.
    prepared: [OnceLock<std::result::Result<App, String>>; 2],
}

pub struct Played {
    /// The step at fault, and what went wrong.
    pub failure: Option<(Option<usize>, String)>,
    pub transcript: Vec<String>,
    pub records: Vec<String>,
    pub coverage: Coverage,
    pub seconds: f64,
}

/// A case under way.
pub struct Player {
    pub app: App,
    who: Option<Identity>,
    repeats: bool,
    sent: usize,
    pub turn: Turn,
    /// The events since the last action, and how many of them earlier expectations have passed over.
    pub recent: Vec<Event>,
    pub read: usize,
    pub transcript: Vec<String>,
    /// The last outbox entry that is in the transcript, and the last that was expected.
    posted: i64,
    pub outbox_read: i64,
    unmocked: Arc<Mutex<Vec<String>>>,
    /// By run: the last event that has been checked.
    seen: HashMap<crate::value::Id, u32>,
    pub coverage: Coverage,
}

fn object(values: &Named<Plain>) -> serde_json::Map<String, Json> {
    values.iter().map(|(key, value)| (key.clone(), value.0.to_json())).collect()
}

fn mocked(mock: &Mock, call: &Call, app: &crate::compile::App) -> CallOutcome {
    let given = mock.returns.clone().unwrap_or_default().0;
    match (&call.target, &mock.fails) {
        _ if mock.times_out => CallOutcome::Unknown("timed out".to_owned()),
        (_, Some(reason)) => CallOutcome::Failed { reason: reason.clone(), transient: true },
        (Target::Http { tool, call, person }, _) if let Some(tool) = app.tools.get(tool.as_str()) => {
            response_of(tool, call, person, &given)
        }
        (Target::Model { .. }, _) => {
            let calls = mock.calls.iter().map(|(name, arguments)| json!({"id": name, "type": "function", "function": {"name": name.replace('.', "_"), "arguments": arguments.0.to_json_text()}}));
            CallOutcome::Done((&json!({"choices": [{"message": {"content": given.canonical(), "tool_calls": calls.collect::<Vec<_>>()}}]})).into())
        }
        _ => CallOutcome::Done(given),
    }
}

impl<'a> Stage<'a> {
    pub fn new(suite: &'a Suite) -> Self {
        Self { suite, prepared: Default::default() }
    }

    fn prepare(&self, sample_data: bool, now: jiff::Timestamp) -> Result<App> {
        let workspace = Runtime::open(":memory:", Options::default().now(Some(now)))?.workspace("test", "test")?;
        // A case must not depend on the zone of the machine that runs it.
        workspace.configure(&[("timezone".to_owned(), "UTC".to_owned())])?;
        workspace.draft_of("test", self.suite.files.clone(), None, sample_data)
    }

    pub fn begin(&self, case: &Case, rough: bool) -> Result<Player> {
        let (unmocked, mocks, counts) =
            (Arc::<Mutex<Vec<String>>>::default(), case.mocks.clone(), Mutex::new(HashMap::<String, usize>::new()));
        let noted = unmocked.clone();
        let stand_in = move |call: &Call, app: &crate::compile::App| {
            let name = call.target.name();
            let turn = *counts.lock().entry(name.to_owned()).and_modify(|count| *count += 1).or_default();
            match mocks.get(name) {
                Some(Either::Long(mock)) => mocked(mock, call, app),
                Some(Either::Short(mocks)) if let Some(mock) = mocks.get(turn).or(mocks.last()) => {
                    mocked(mock, call, app)
                }
                _ if matches!(call.target, Target::SendCode { .. }) => CallOutcome::Done(code_receipt(CODE)),
                _ => {
                    noted.lock().push(name.to_owned());
                    CallOutcome::Failed { reason: "it is not mocked".to_owned(), transient: false }
                }
            }
        };
        let (sample_data, now) = (case.sample_data.unwrap_or(true), case.now.unwrap_or(USUAL_NOW));
        let shared = self.prepared[usize::from(sample_data)]
            .get_or_init(|| self.prepare(sample_data, USUAL_NOW).map_err(|why| why.to_string()))
            .clone();
        let prepared = shared.ok().filter(|_| now == USUAL_NOW).map_or_else(|| self.prepare(sample_data, now), Ok)?;
        let app = prepared.copy(Options::default().now(Some(now)).for_tests(Arc::new(stand_in), rough))?;
        if !case.settings.is_empty() {
            app.configure_with(&fixed_values(&case.settings), None)?;
        }
        for (handle, profile) in &case.people {
            app.workspace.set_person(handle, &profile.clone().into_iter().collect::<Vec<_>>(), true)?;
        }
        let names: Vec<String> = case.records.keys().cloned().collect();
        let ordered = parents_first(&self.suite.program.app, &names).into_iter().map(|entity| entity.id.clone());
        for name in ordered.chain(names.iter().filter(|name| self.suite.program.app.entity(name).is_none()).cloned()) {
            let rows = Sheet::Rows(
                case.records[&name].iter().map(|row| row.0.as_map().cloned().unwrap_or_default()).collect(),
            );
            app.import_sheet(
                &name,
                &rows,
                &format!("`records.{name}`"),
                &ImportOptions { keep_unknown: true, ..ImportOptions::default() },
                &mut |_| {},
            )?;
        }
        Ok(Player::new(app, identity(&case.customer, &case.staff, &case.serving), rough, unmocked))
    }

    /// `rough` restarts at every commit, and delivers each message twice.
    pub fn play(&self, case: &Case, rough: bool, keep_records: bool) -> Result<Played> {
        let began = Instant::now();
        let mut player = match self.begin(case, rough) {
            Err(fault @ (Error::Findings(_) | Error::Store(_))) => return Err(fault),
            Err(why) => {
                return Ok(Played {
                    failure: Some((None, why.to_string())),
                    transcript: Vec::new(),
                    records: Vec::new(),
                    coverage: Coverage::default(),
                    seconds: 0.0,
                });
            }
            Ok(player) => player,
        };
        let expects_failure = case.steps.iter().any(|step| step.status == Some(crate::Status::Failed));
        let failure = case
            .steps
            .iter()
            .enumerate()
            .find_map(|(index, step)| player.step(step, expects_failure).err().map(|why| (Some(index), why)));
        let mut records = Vec::new();
        for name in self.suite.program.app.entities.keys().filter(|_| keep_records) {
            records.extend(
                player
                    .app
                    .records(name, &Listing::default())?
                    .iter()
                    .map(|record| without_ids(&format!("{name} {record}"))),
            );
        }
        Ok(Played {
            failure,
            transcript: player.transcript,
            records,
            coverage: player.coverage,
            seconds: began.elapsed().as_secs_f64(),
        })
    }
}

fn identity(customer: &Option<String>, staff: &Option<String>, serving: &Option<String>) -> Option<Identity> {
    customer
        .as_deref()
        .map(Identity::customer)
        .or(staff.as_deref().map(|name| Identity::staff(name).serving(serving.as_deref())))
}

/// Text with `...` for each id, since those differ from one run to the next.
pub fn without_ids(text: &str) -> String {
    let is_id = |word: &str| {
        word.split_once('_').is_some_and(|(kind, rest)| {
            ["rec", "run", "wait", "conv", "file", "person"].contains(&kind)
                && crate::value::Id::of_run(&format!("run_{rest}")).is_some()
        })
    };
    let is_break = |c: char| !c.is_alphanumeric() && c != '_';
    text.split_inclusive(is_break)
        .map(|piece| {
            Some(piece.trim_end_matches(is_break))
                .filter(|word| is_id(word))
                .map_or(piece.to_owned(), |id| piece.replace(id, "..."))
        })
        .collect()
}

impl Player {
    /// A player at the same starting point, in a store of its own.
    pub fn copy(&self) -> Result<Self> {
        let (runtime, unmocked) = (self.app.runtime(), self.unmocked.clone());
        let options =
            runtime.tools().stand_in.iter().fold(Options::default().now(Some(runtime.now())), |options, stand_in| {
                options.for_tests(stand_in.clone(), false)
            });
        Ok(Self::new(self.app.copy(options)?, self.who.clone(), false, unmocked))
    }

    fn new(app: App, who: Option<Identity>, repeats: bool, unmocked: Arc<Mutex<Vec<String>>>) -> Self {
        let (turn, recent, transcript, seen, coverage) = Default::default();
        Self {
            app,
            who,
            repeats,
            sent: 0,
            turn,
            recent,
            read: 0,
            transcript,
            posted: 0,
            outbox_read: 0,
            unmocked,
            seen,
            coverage,
        }
    }

    pub fn step(&mut self, step: &Step, expects_failure: bool) -> std::result::Result<(), String> {
        self.who = identity(&step.customer, &step.staff, &step.serving).or(self.who.take());
        match (self.act(step), &step.refused) {
            (Ok(false), None) => {}
            (Ok(true), None) => self.check_runs(expects_failure)?,
            (Err(why), Some(expected)) if why.to_string().contains(expected) => {
                self.transcript.push(format!("  (refused: {})", without_ids(&why.to_string())))
            }
            (Err(why), _) => return Err(why.to_string()),
            (Ok(_), Some(expected)) => return Err(format!("expected a refusal: {expected}\n     got: none")),
        }
        self.expect(step)
    }

    /// Says whether the step was an action.
    fn act(&mut self, step: &Step) -> Result<bool> {
        let (workspace, run) = (self.app.workspace.clone(), self.turn.run_id.clone().unwrap_or_default());
        let turn = if let Some(flow) = &step.run {
            self.transcript.push(format!("> (run {flow})"));
            let usual = |surface| {
                if surface == Some(Surface::Customer) {
                    Identity::customer("customer")
                } else {
                    Identity::staff("staff")
                }
            };
            self.who = Some(
                self.who
                    .take()
                    .map_or_else(|| self.app.flow(flow).map(|flow| usual(flow.surfaces.first().copied())), Ok)?,
            );
            self.send(Answer::Start(Start {
                inputs: object(&step.inputs),
                text: step.text.clone(),
                form: step.no_ask,
                unattended: step.no_ask,
                ..Start::flow(flow)
            }))?
        } else if let Some(text) = &step.say {
            self.transcript.push(format!("> {text}"));
            self.send(Answer::Text(text.clone()))?
        } else if let Some(name) = &step.upload {
            self.transcript.push(format!("> (upload {name})"));
            self.send(Answer::File(name.clone(), b"a file".to_vec()))?
        } else if let Some(decision) = step.approve.as_ref().or(step.reject.as_ref()) {
            self.transcript.push(format!("> ({})", if step.approve.is_some() { "approve" } else { "reject" }));
            self.decide(&run, decision, step.approve.is_some())?
        } else if let Some(how) = step.resolve {
            self.transcript.push("> (resolve)".to_owned());
            workspace.resolve(
                &run,
                None,
                [
                    Resolution::Done(Json::Null),
                    Resolution::Retry,
                    Resolution::Fail("an operator failed the step".to_owned()),
                ][how as usize]
                    .clone(),
            )?
        } else if let Some(event) = &step.emit {
            self.transcript.push(format!("> (emit {event})"));
            self.app.emit(event, &object(&step.payload), None).and_then(|_| self.look())?
        } else if let Some(length) = step.advance {
            self.transcript.push(format!("> (advance {:#})", length.0));
            let until = length.after(workspace.runtime.now());
            // Each timer fires at its own time, as it would with a worker running.
            while let Some(due) = workspace.runtime.next_due()?.filter(|due| *due <= until) {
                workspace.runtime.set_now(due.max(workspace.runtime.now()));
                workspace.runtime.work()?;
            }
            workspace.runtime.set_now(until);
            workspace.runtime.expire_questions().and_then(|_| self.look())?
        } else {
            return Ok(false);
        };
        self.turn = turn;
        Ok(true)
    }

    /// The last run as it stands now.
    fn look(&self) -> Result<Turn> {
        let status = self
            .turn
            .run_id
            .as_ref()
            .map(|run| self.app.runtime().read(|tx| self.app.workspace.row(tx, run)))
            .transpose()?
            .map(|row| row.run.status);
        Ok(Turn { status, events: Vec::new(), ..self.turn.clone() })
    }

    fn send(&mut self, answer: Answer) -> Result<Turn> {
        self.sent += 1;
        let who = self.who.get_or_insert_with(|| Identity::customer("customer")).clone();
        let message =
            Message { id: self.repeats.then(|| self.sent.to_string()), ..Message::new(who, answer).within("test") };
        let turn = self.app.send(message.clone())?;
        if self.repeats && json!(self.app.send(message)?.events) != json!(turn.events) {
            return Err(Error::Invalid("a message that was delivered twice got two different replies".to_owned()));
        }
        Ok(turn)
    }

    fn decide(&self, run: &str, decision: &Decision, approved: bool) -> Result<Turn> {
        let wait_at = |step: &String| {
            Ok(self
                .waits()?
                .into_iter()
                .find(|wait| wait["step"] == *step)
                .and_then(|wait| wait["id"].as_str().map(str::to_owned))
                .unwrap_or_else(|| step.clone()))
        };
        let verdict = Verdict {
            approved,
            wait: decision.step.as_ref().map(wait_at).transpose().map_err(|why: Error| why)?,
            note: decision.note.clone(),
            payload: object(&decision.payload),
        };
        self.app.workspace.decide(
            run,
            &identity(&decision.customer, &decision.staff, &None).unwrap_or_else(Identity::admin),
            verdict,
        )
    }

    /// What the last run and its children wait for.
    pub fn waits(&self) -> Result<Vec<Json>> {
        self.turn.run_id.as_ref().map_or(Ok(Vec::new()), |run| self.app.workspace.waits(run))
    }

    /// Takes in what every run has done since the last action, and fails on what no case would want.
    fn check_runs(&mut self, expects_failure: bool) -> std::result::Result<(), String> {
        let logged = self.app.runtime().read(|tx| {
            let mut logged = Vec::new();
            for row in crate::store::runs::RunRow::select(tx, "id > 0 ORDER BY id", &[])? {
                let seen = self.seen.insert(row.run.id, row.run.seq).unwrap_or(0);
                for (last, entry) in row.log(tx, seen)? {
                    self.coverage.note(&row.run.flow, &entry.steps);
                    logged.extend(row.events_of(last, entry));
                }
            }
            Ok((logged, crate::store::outbox::after(tx, self.app.workspace.id, self.posted, None, usize::MAX)?))
        });
        let (logged, posted) = logged.map_err(|why| why.to_string())?;
        let is_in_turn =
            |event: &Event| self.turn.events.iter().any(|own| (own.runs[0], own.seq) == (event.runs[0], event.seq));
        (self.recent, self.read) = (
            self.turn.events.iter().cloned().chain(logged.into_iter().filter(|event| !is_in_turn(event))).collect(),
            0,
        );
        let heard = self
            .turn
            .events
            .iter()
            .filter(|event| event.is_speech())
            .map(|event| event.payload())
            .filter(|said| posted.iter().all(|entry| said["text"] != *entry.text));
        self.transcript.extend(heard.map(|said| without_ids(&line_of(&said))));
        self.transcript.extend(
            posted.iter().map(|entry| without_ids(&format!("  (outbox, {}) {}", entry.audience.name(), entry.text))),
        );
        self.posted = posted.last().map_or(self.posted, |entry| entry.id);
        if let Some(name) = self.unmocked.lock().pop() {
            return Err(format!("`{name}` was called, and the case does not mock it"));
        }
        let fault = |event: &Event| match (event.kind.as_str(), event.step.as_deref().unwrap_or_default()) {
            ("template.unset", step) => Some(format!(
                "the step `{step}` printed `{}`, which has no value",
                Value::from(&event.payload()["name"]).canonical()
            )),
            ("run.failed", step) if !expects_failure && event.runs[2].is_none() => {
                Some(format!("the run failed at `{step}`: {}", Value::from(&event.payload()["error"]).canonical()))
            }
            _ => None,
        };
        self.recent.iter().find_map(fault).map_or(Ok(()), Err)
    }
}

fn line_of(said: &Json) -> String {
    let labels: Vec<&str> =
        said["choices"].as_array().into_iter().flatten().filter_map(|choice| choice["label"].as_str()).collect();
    let text = ["error", "text"].iter().filter_map(|key| said[key].as_str()).collect::<Vec<_>>().join(" ");
    format!(
        "  {}{}",
        text.replace('\n', "\n  "),
        if labels.is_empty() { String::new() } else { format!(" [{}]", labels.join(" | ")) }
    )
}

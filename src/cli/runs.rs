//! `runs`, `approve` and `reject`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Args, Subcommand};
use console::Style;
use serde_json::Value as Json;

use super::out::{self, plain, say, styled};
use super::talk::{Who, explain_wait, printer};
use super::terminal::Replies;
use super::{Exit, Global, object};
use crate::runtime::Act;
use crate::value::Duration;
use crate::{Identity, Resolution, RunFilter, Status, Verdict};

#[derive(Args)]
pub struct Decide {
    /// The run that waits, or the root of its tree
    run: String,
    /// Which approval, where several are open
    #[arg(long, value_name = "ID")]
    wait: Option<String>,
    /// Why
    #[arg(long, default_value = "", hide_default_value = true)]
    note: String,
    /// Values for the flow
    #[arg(long, value_name = "JSON", value_parser = object)]
    payload: Option<serde_json::Map<String, Json>>,
    #[command(flatten)]
    who: Who,
}

#[derive(Subcommand)]
pub enum Runs {
    /// List runs, newest first
    List {
        #[arg(long)]
        status: Option<Status>,
        #[arg(long)]
        flow: Option<String>,
        /// Only this customer's
        #[arg(long)]
        person: Option<String>,
        /// The most to list [default: 50; with --json, all]
        #[arg(long)]
        limit: Option<usize>,
    },
    /// Show a run's tree of steps
    Show {
        run: String,
        /// Print its events instead
        #[arg(long)]
        events: bool,
    },
    /// Show where each tool parameter came from
    Explain { run: String },
    /// Cancel a run, with its children and calls in flight
    Cancel { run: String },
    /// Take up a failed run where its last segment began
    Retry { run: String },
    /// Settle a call whose outcome is not known, or a handoff
    Resolve(Resolve),
    /// Save a file that was uploaded in a run
    File { run: String, id: String, out: PathBuf },
    /// Remove runs that have ended
    Prune {
        /// Only those that ended at least this long ago
        #[arg(long, value_name = "DURATION", default_value = "30d", value_parser = |text: &str| Duration::try_from(text.to_owned()))]
        older_than: Duration,
    },
}

#[derive(Args)]
#[command(group = clap::ArgGroup::new("how").required(true))]
pub struct Resolve {
    run: String,
    /// Which wait, where several need attention
    #[arg(long, value_name = "ID")]
    wait: Option<String>,
    /// It happened: go on, with this result
    #[arg(long, group = "how", value_name = "JSON", num_args = 0..=1, default_missing_value = "null", value_parser = |text: &str| serde_json::from_str::<Json>(text))]
    done: Option<Json>,
    /// It did not happen: make the call again
    #[arg(long, group = "how")]
    retry: bool,
    /// Fail the step
    #[arg(long, group = "how", value_name = "REASON", num_args = 0..=1, default_missing_value = "an operator failed the step")]
    fail: Option<String>,
}

fn act(global: &Global, run: &str, by: &Identity, act: Act) -> Result<Exit> {
    let workspace = global.workspace()?;
    let turn = workspace.act(run, by, act, &mut printer(global, &Replies::Piped))?;
    let (run, status) = (turn.run_id.unwrap_or_default(), turn.status);
    match Exit::from(status) {
        Exit::Waiting => explain_wait(global, &workspace, &run)?,
        _ => out::note(&format!("{run} is {}.", status.map_or("", Status::name))),
    }
    Ok(status.into())
}

impl Decide {
    pub fn run(self, global: &Global, approved: bool) -> Result<Exit> {
        let verdict = Verdict { approved, wait: self.wait, note: self.note, payload: self.payload.unwrap_or_default() };
        act(global, &self.run, &self.who.identity().unwrap_or_else(Identity::admin), Act::Decide(verdict))
    }
}

fn items(value: &Json) -> &[Json] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn draw(run: &Json, indent: &str) {
    let heading = ["flow", "run_id", "status", "title"].map(|key| plain(&run[key])).join("  ");
    styled(&format!("{indent}{}", heading.trim_end()), &Style::new().bold());
    let mut children = items(&run["children"]).iter().collect::<Vec<_>>();
    for (index, step) in items(&run["steps"]).iter().enumerate() {
        let (branch, trunk) =
            if index + 1 == items(&run["steps"]).len() { ("└─", "  ") } else { ("├─", "│ ") };
        let took = jiff::SignedDuration::from_micros((step["ms"].as_f64().unwrap_or_default() * 1000.0) as i64);
        let took = if took.as_secs() == 0 {
            format!("{:.1} ms", took.as_millis_f64())
        } else {
            format!("{:#}", jiff::SignedDuration::from_secs(took.as_secs()))
        };
        say(&format!("{indent}{branch} {:<28} {:<10} {took}", plain(&step["step"]), plain(&step["status"])));
        if let Some(place) = children.iter().position(|child| child["called_by"] == step["step"]) {
            draw(children.remove(place), &format!("{indent}{trunk}  "));
        }
    }
    children.into_iter().for_each(|child| draw(child, &format!("{indent}    ")));
}

fn show(mut run: Json) {
    draw(&run, "");
    let waits: Vec<String> = items(&run["waits"])
        .iter()
        .map(|wait| format!("{} at {} ({})", plain(&wait["reason"]), plain(&wait["step"]), plain(&wait["id"])))
        .collect();
    run["waits"] = waits.into();
    let has_usage = run["usage"]["model_calls"] != 0;
    let is_drawn = |key: &str| {
        ["flow", "run_id", "status", "title", "steps", "children", "called_by"].contains(&key)
            || key == "usage" && !has_usage
    };
    run.as_object_mut().into_iter().for_each(|fields| fields.retain(|key, _| !is_drawn(key)));
    say(&format!("\n{}", out::fields(&run)));
}

fn explain(call: &Json) {
    styled(&format!("\n{}: {}", plain(&call["step"]), plain(&call["tool"])), &Style::new().bold());
    let row = |parameter: &Json| {
        let source = [plain(&parameter["source"]), plain(&parameter["from"])].join(" ");
        vec![
            plain(&parameter["name"]),
            source,
            if parameter["trusted"] == true { "trusted" } else { "untrusted" }.to_owned(),
            plain(&parameter["value"]),
        ]
    };
    let unsent = |key: &'static str| {
        items(&call[key]).iter().map(move |name| vec![plain(name), key.to_owned(), String::new(), String::new()])
    };
    let expanded = Some(plain(&call["expand"]))
        .filter(|names| !names.is_empty())
        .map(|names| ["expand", "constant", "trusted", &names].map(str::to_owned).to_vec());
    let rows: Vec<_> = items(&call["parameters"])
        .iter()
        .map(row)
        .chain(expanded)
        .chain(unsent("stripped"))
        .chain(unsent("omitted"))
        .collect();
    out::table(&["parameter", "source", "trust", "value"], &rows);
    call["person"]
        .as_str()
        .into_iter()
        .for_each(|person| say(&format!("for the customer {person} (from the context, trusted)")));
    call["error"].as_str().into_iter().for_each(|error| styled(&format!("refused: {error}"), &Style::new().yellow()));
}

impl Runs {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let admin = Identity::admin();
        match self {
            Self::List { status, flow, person, limit } => {
                let filter = RunFilter {
                    status,
                    flow,
                    person,
                    limit: limit.or((!global.json).then_some(50)),
                    ..RunFilter::default()
                };
                out::list(
                    global.json,
                    &["run_id", "status", "flow", "person", "updated_at", "title"],
                    &global.workspace()?.runs(&filter)?,
                    "There are no such runs.",
                );
            }
            Self::Show { run, events: true } => global.workspace()?.events(&run, 0)?.iter().for_each(out::json),
            Self::Show { run, .. } if global.json => out::json(&global.workspace()?.run(&run)?),
            Self::Show { run, .. } => show(global.workspace()?.run(&run)?),
            Self::Explain { run } => match &global.workspace()?.explain(&run)?[..] {
                [] => out::note("The run has called no tool."),
                calls => calls.iter().for_each(if global.json { out::json } else { explain }),
            },
            Self::Cancel { run } => drop(act(global, &run, &admin, Act::Cancel)?),
            Self::Retry { run } => return act(global, &run, &admin, Act::Retry),
            Self::Resolve(Resolve { run, wait, done, fail, .. }) => {
                let resolution = done.map(Resolution::Done).or(fail.map(Resolution::Fail)).unwrap_or(Resolution::Retry);
                return act(global, &run, &admin, Act::Resolve { wait, resolution });
            }
            Self::File { run, id, out } => {
                std::fs::write(&out, global.workspace()?.file(&run, &id)?).with_context(|| out.display().to_string())?
            }
            Self::Prune { older_than } => {
                let workspace = global.workspace()?;
                let pruned = workspace.prune(Duration(-older_than.0.abs()).after(workspace.runtime.now()))?;
                global.report(&serde_json::json!({"pruned": pruned}), || format!("Removed {pruned} runs."));
            }
        }
        Ok(Exit::Done)
    }
}

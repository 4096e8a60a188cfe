//! Finding runs, and acting on them.

use jiff::Timestamp;
use serde_json::Value as Json;

use super::commands::Act;
use super::driver::Watcher;
use super::{Answer, Command, Error, Message, Result, Turn, Workspace};
use crate::engine::{Event, Resolution, Status};
use crate::source::limits;
use crate::store::runs::{self, RunRow};
use crate::store::{Tx, args};
use crate::trust::{Identity, Role};
use crate::value::Id;

/// An answer to an approval.
#[derive(Clone, Debug, Default)]
pub struct Verdict {
    /// Yes or no.
    pub approved: bool,
    /// The wait's id, which is needed where several approvals are open.
    pub wait: Option<String>,
    /// Why.
    pub note: String,
    /// Values for the flow. They cannot override `approved`, `note` or `decided_by`.
    pub payload: serde_json::Map<String, Json>,
}

/// Which runs to list, newest first.
#[derive(Clone, Debug, Default)]
pub struct RunFilter {
    /// Only those with this status.
    pub status: Option<Status>,
    /// Only those for this customer.
    pub person: Option<String>,
    /// Only those of this flow.
    pub flow: Option<String>,
    /// Only those older than this run.
    pub before: Option<String>,
    /// The most to give; by default all.
    pub limit: Option<usize>,
    /// Leave out what staff ran about the person.
    pub own_only: bool,
}

pub(super) fn run_id(text: &str) -> Result<Id> {
    Id::of_run(text).ok_or_else(|| Error::NotFound(format!("there is no run {text:?}")))
}

impl Workspace {
    pub(crate) fn row(&self, tx: &Tx, run: &str) -> Result<RunRow> {
        RunRow::load(tx, run_id(run)?)?
            .filter(|row| row.space == self.id)
            .ok_or_else(|| Error::NotFound(format!("there is no run {run}")))
    }

    /// A summary of each run that the filter lets through.
    pub fn runs(&self, filter: &RunFilter) -> Result<Vec<Json>> {
        let (before, limit) =
            (filter.before.as_deref().map_or(Ok(Id(i64::MAX)), run_id)?, filter.limit.unwrap_or(usize::MAX));
        let (flow, person) = (filter.flow.as_deref().unwrap_or_default(), filter.person.as_deref().unwrap_or_default());
        [flow, person]
            .into_iter()
            .filter(|name| !name.is_empty())
            .try_for_each(|name| super::error::check_name("flow or person", name))?;
        let party = if filter.own_only { Identity::customer(person).party() } else { String::new() };
        // `|| ''` keeps a column from choosing the index.
        let narrowed = if person.is_empty() { "status = ?2 AND ?3 = ''" } else { "status || '' = ?2 AND person = ?3" };
        let test = format!(
            "space = ?1 AND {narrowed} AND id < ?4 AND (?5 = '' OR flow = ?5) AND (?6 = '' OR party = ?6) ORDER BY id DESC LIMIT ?7"
        );
        self.runtime.read(|tx| {
            let mut rows = Vec::new();
            for status in Status::ALL.into_iter().filter(|status| filter.status.is_none_or(|wanted| wanted == *status))
            {
                rows.extend(RunRow::select(
                    tx,
                    &test,
                    args![self.id, status.name(), person, before, flow, &party, limit],
                )?);
            }
            rows.sort_by_key(|row| std::cmp::Reverse(row.run.id));
            let mut names = Default::default();
            rows.iter().take(limit).map(|row| super::explain::summary(tx, row, &mut names)).collect()
        })
    }

    /// A run's events after the one with this number.
    pub fn events(&self, run: &str, after: u32) -> Result<Vec<Event>> {
        self.runtime.read(|tx| Ok(self.row(tx, run)?.events_after(tx, after)?))
    }

    /// A file that was uploaded in a run.
    pub fn file(&self, run: &str, id: &str) -> Result<Vec<u8>> {
        let is_file = id.starts_with("file_") && Identity::is_name(id);
        let found = self.runtime.read(|tx| {
            Ok(is_file
                .then(|| self.row(tx, run))
                .transpose()?
                .map(|row| runs::load_part(tx, row.run.id, id))
                .transpose()?)
        })?;
        found.flatten().ok_or_else(|| Error::NotFound(format!("the run has no file {id}")))
    }

    /// Answers the question of a run, or of its child, as the person whose run it is.
    pub fn reply(&self, run: &str, text: &str) -> Result<Turn> {
        self.runtime.perform(self.message_to(run, Answer::Text(text.to_owned()), None)?, &mut |_| {})
    }

    pub(crate) fn message_to(&self, run: &str, answer: Answer, id: Option<String>) -> Result<Command> {
        let row = self.runtime.read(|tx| self.row(tx, run))?;
        let own = &row.run.identity;
        let from = if own.party() == row.conversation.party {
            own.clone()
        } else {
            Identity::customer(own.person().unwrap_or_default())
        };
        Command::message(
            row.conversation.app,
            Message { id, run: Some(row.run.id), ..Message::new(from, answer).within(&row.conversation.name) },
        )
    }

    pub(crate) fn command(&self, run: &str, by: &Identity, act: Act) -> Result<Command> {
        if let Act::Decide(verdict) = &act
            && verdict.note.len() + Json::Object(verdict.payload.clone()).to_string().len() > limits::REPLY_BYTES
        {
            return Err(Error::Invalid(format!(
                "the note and the payload are over the limit of {}",
                limits::size(limits::REPLY_BYTES)
            )));
        }
        super::error::check_name("name", &by.name)?;
        Ok(Command::Act { space: self.id, run: run_id(run)?, by: by.clone(), act })
    }

    pub(crate) fn act(&self, run: &str, by: &Identity, act: Act, watch: Watcher) -> Result<Turn> {
        self.runtime.perform(self.command(run, by, act)?, watch)
    }

    /// Passes the deadlines under a run that are due, for someone who is there to hear what follows.
    pub(crate) fn wake(&self, run: &str, watch: Watcher) -> Result<Option<Turn>> {
        let waits = self.waits_under(run)?;
        let mut last = None;
        for (row, wait) in
            waits.into_iter().filter(|(_, wait)| wait.deadline.is_some_and(|deadline| deadline <= self.runtime.now()))
        {
            last = Some(self.runtime.perform(
                Command::Feed { run: row.run.id, input: crate::engine::Input::Timer { wait: wait.id }, heard: true },
                watch,
            )?);
        }
        Ok(last)
    }

    pub(super) fn waits_under(&self, run: &str) -> Result<Vec<(RunRow, crate::engine::Wait)>> {
        self.runtime.read(|tx| self.runtime.segment_of(tx, self.row(tx, run)?.run.id, true)?.waits_under(run_id(run)?))
    }

    /// Approves or rejects what a run, or a child of it, is waiting for.
    pub fn decide(&self, run: &str, by: &Identity, verdict: Verdict) -> Result<Turn> {
        self.act(run, by, Act::Decide(verdict), &mut |_| {})
    }

    /// Cancels a run, its children and its calls in flight.
    pub fn cancel(&self, run: &str, by: &Identity) -> Result<Turn> {
        self.act(run, by, Act::Cancel, &mut |_| {})
    }

    /// Takes up a failed run where its last segment began.
    pub fn retry(&self, run: &str) -> Result<Turn> {
        self.act(run, &Identity::admin(), Act::Retry, &mut |_| {})
    }

    /// Settles a call whose outcome is not known, or a handoff.
    pub fn resolve(&self, run: &str, wait: Option<&str>, resolution: Resolution) -> Result<Turn> {
        self.act(run, &Identity::admin(), Act::Resolve { wait: wait.map(str::to_owned), resolution }, &mut |_| {})
    }

    /// Moves a waiting run to another stored version of its app, or to `latest`.
    pub fn move_run(&self, run: &str, version: &str) -> Result<Turn> {
        self.act(run, &Identity::new(Role::Admin, "admin"), Act::Move(version.to_owned()), &mut |_| {})
    }

    /// Removes the trees of runs that had all ended by `before`, and the conversations left with none. Gives how many runs.
    pub fn prune(&self, before: Timestamp) -> Result<usize> {
        let mut pruned = 0;
        for status in Status::ALL.into_iter().filter(|status| !status.is_live()) {
            let mut after = Id(-1);
            // In small transactions, so that turns can go on meanwhile.
            while let Some((last, removed)) = self.runtime.write(|tx| {
                let roots = RunRow::select(
                    tx,
                    "space = ?1 AND status = ?2 AND id > ?3 AND updated <= ?4 AND caller IS NULL ORDER BY id LIMIT 500",
                    args![self.id, status.name(), after, before],
                )?;
                let removed = roots.iter().map(|root| prune_tree(tx, root)).sum::<Result<usize>>()?;
                Ok(roots.last().map(|last| (last.run.id, removed)))
            })? {
                (after, pruned) = (last, pruned + removed);
            }
        }
        Ok(pruned)
    }
}

fn prune_tree(tx: &Tx, root: &RunRow) -> Result<usize> {
    root.conversation.lock(tx)?;
    let (mut tree, mut next) = (RunRow::load(tx, root.run.id)?.into_iter().collect::<Vec<_>>(), 0);
    while let Some(row) = tree.get(next) {
        tree.extend(RunRow::children(tx, row.run.id)?);
        next += 1;
    }
    // A record may refer to an uploaded file, which is kept in its run.
    let files = "SELECT count(*) FROM run_parts WHERE run = ?1 AND name LIKE 'file%'";
    for row in &tree {
        if row.run.status.is_live() || tx.int(files, args![row.run.id])? > 0 {
            return Ok(0);
        }
    }
    tree.iter().try_for_each(|row| RunRow::remove(tx, row.run.id))?;
    root.run
        .chain
        .map(|(chain, _)| tx.run("DELETE FROM counters WHERE name = ?1", args![&format!("chain/{}", chain.0)]))
        .transpose()?;
    if root
        .conversation
        .load(tx)?
        .is_some_and(|state| state.latest == Some(root.run.id) && state.asking.is_empty() && state.calling.is_empty())
    {
        root.conversation.remove(tx)?;
    }
    Ok(tree.len())
}

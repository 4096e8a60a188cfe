//! Work that is due later. A job is committed with its cause, and removed in the transaction that does it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Cell, Result, Tx, args, to_json};
use crate::value::{Id, Map, Text};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Job {
    /// A wait's deadline.
    Timer {
        run: Id,
        wait: Text,
    },
    /// A call in flight. Its process keeps putting it off, by the real clock; if it falls due, the process has gone.
    Lease {
        run: Id,
        wait: Text,
    },
    /// A `wait` step. It has no due time: an event looks it up.
    Listening {
        run: Id,
        wait: Text,
        matching: Map,
    },
    /// A business event, for one flow that it starts or one wait that it ends.
    Deliver {
        to: Recipient,
        event: Raised,
    },
    /// A record's date is reached. `rule` counts its entity's date events, then its date statuses.
    Date {
        entity: Text,
        record: Id,
        rule: usize,
    },
    Schedule {
        flow: Text,
        cron: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Recipient {
    Flow(Text),
    Wait { run: Id, wait: Text },
}

/// A business event.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Raised {
    pub name: Text,
    pub payload: Map,
    /// Whose record it is about.
    pub owner: Option<Text>,
    /// The chain of events that led to it, and that chain's length.
    pub chain: Option<(Id, u32)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Pending {
    pub key: String,
    pub app: Id,
    pub due: Option<Timestamp>,
    pub job: Job,
}

/// Lease keys sort together, so that they can be found by the real clock when another is in use.
const LEASES: &str = "lease/";

fn key_in(app: Id, name: &str) -> String {
    if name.starts_with(LEASES) { name.to_owned() } else { format!("{}/{name}", app.spell("")) }
}

pub fn lease_name(wait: &str) -> String {
    format!("{LEASES}{wait}")
}

/// Adds the job, or replaces the app's job of that name.
pub fn put(tx: &Tx, app: Id, name: &str, due: Option<Timestamp>, job: &Job) -> Result<String> {
    let key = key_in(app, name);
    tx.run(
        "INSERT INTO jobs VALUES (?1, ?2, ?3, ?4) ON CONFLICT (key) DO UPDATE SET due = ?3, job = ?4",
        args![&key, app, due, &to_json(job)],
    )?;
    Ok(key)
}

/// Says whether the job is still there.
pub fn put_off(tx: &Tx, key: &str, due: Timestamp) -> Result<bool> {
    Ok(tx.run("UPDATE jobs SET due = ?2 WHERE key = ?1", args![key, due])? > 0)
}

pub fn remove(tx: &Tx, app: Id, name: &str) -> Result<()> {
    tx.run("DELETE FROM jobs WHERE key = ?1", args![&key_in(app, name)]).map(drop)
}

pub fn remove_under(tx: &Tx, app: Id, prefix: &str) -> Result<()> {
    let first = key_in(app, prefix);
    tx.run("DELETE FROM jobs WHERE key >= ?1 AND key < ?2", args![&first, &format!("{first}\u{10ffff}")]).map(drop)
}

fn select(tx: &Tx, test: &str, args: &[Cell]) -> Result<Vec<Pending>> {
    tx.rows(&format!("SELECT key, app, due, job FROM jobs WHERE {test}"), args, |row| {
        Ok(Pending {
            key: row.text(0).to_owned(),
            app: row.id(1),
            due: row.optional_int(2).map(|_| row.time(2)),
            job: row.json(3)?,
        })
    })
}

pub fn by_key(tx: &Tx, key: &str) -> Result<Option<Pending>> {
    Ok(select(tx, "key = ?1", args![key])?.pop())
}

pub fn under(tx: &Tx, app: Id, prefix: &str) -> Result<Vec<Pending>> {
    let first = key_in(app, prefix);
    select(tx, "key >= ?1 AND key < ?2 ORDER BY key", args![&first, &format!("{first}\u{10ffff}")])
}

/// The jobs that are due at `now`, oldest first, after the leases that have really run out.
pub fn due(tx: &Tx, now: Timestamp, limit: usize) -> Result<Vec<Pending>> {
    let is_lease = "key >= 'lease/' AND key < 'lease0'";
    let mut found = select(tx, &format!("{is_lease} AND due + 0 <= ?1 LIMIT ?2"), args![Timestamp::now(), limit])?;
    found.extend(select(tx, &format!("due <= ?1 AND NOT ({is_lease}) ORDER BY due, key LIMIT ?2"), args![now, limit])?);
    Ok(found)
}

impl Pending {
    /// Removes the job, unless another worker has taken it or it has been moved since it was read.
    pub fn claim(&self, tx: &Tx) -> Result<bool> {
        Ok(tx.run("DELETE FROM jobs WHERE key = ?1 AND due = ?2", args![&self.key, self.due])? > 0)
    }
}

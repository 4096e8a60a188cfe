//! Runs: one snapshot each, an append-only log, and large parts kept beside them.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::conversations::Address;
use super::{Cell, Result, Tx, args, pack, unpack};
use crate::engine::{Event, Run, Status, Trace};
use crate::value::{Id, Text};

#[derive(Clone, Debug)]
pub struct RunRow {
    pub space: Id,
    pub version: Id,
    pub conversation: Address,
    pub created: Timestamp,
    pub updated: Timestamp,
    pub run: Run,
    /// The indexed columns as they are stored; `None` until the row is.
    stored: Option<Indexed>,
}

#[derive(Clone, Debug, PartialEq)]
struct Indexed {
    status: Status,
    person: Option<Text>,
    key: Option<String>,
}

/// One segment of a run's log.
#[derive(Serialize, Deserialize)]
pub struct Entry<Payload = Box<RawValue>, Steps = Vec<Trace>> {
    pub at: Timestamp,
    /// The step, kind and payload of each event.
    events: Vec<(Option<Text>, Text, Payload)>,
    pub steps: Steps,
}

/// A key is stored as its hash, so that any length fits an index.
fn key_hash(key: &str) -> String {
    hex::encode(<sha2::Sha256 as sha2::Digest>::digest(key))
}

impl RunRow {
    pub fn new(space: Id, version: Id, conversation: Address, now: Timestamp, run: Run) -> Self {
        Self { space, version, conversation, created: now, updated: now, run, stored: None }
    }

    /// `test` is what follows `WHERE`.
    pub fn select(tx: &Tx, test: &str, args: &[Cell]) -> Result<Vec<Self>> {
        let sql = format!(
            "SELECT space, version, app, conversation, party, created, updated, person, live_key, snapshot FROM runs WHERE {test}"
        );
        tx.rows(&sql, args, |row| {
            let run: Run = unpack(row.blob(9))?;
            let conversation = Address { app: row.id(2), name: row.text(3).into(), party: row.text(4).into() };
            let stored = Some(Indexed {
                status: run.status,
                person: row.optional_text(7).map(Text::from),
                key: row.optional_text(8).map(str::to_owned),
            });
            Ok(Self {
                space: row.id(0),
                version: row.id(1),
                conversation,
                created: row.time(5),
                updated: row.time(6),
                run,
                stored,
            })
        })
    }

    pub fn load(tx: &Tx, id: Id) -> Result<Option<Self>> {
        Ok(Self::select(tx, "id = ?1", args![id])?.pop())
    }

    pub fn children(tx: &Tx, id: Id) -> Result<Vec<Self>> {
        Self::select(tx, "caller = ?1 ORDER BY id", args![id])
    }

    /// The workspace and conversation of a run, which never change.
    pub fn address_of(tx: &Tx, id: Id) -> Result<Option<(Id, Address)>> {
        let sql = "SELECT space, app, conversation, party FROM runs WHERE id = ?1";
        tx.row(sql, args![id], |row| {
            Ok((row.id(0), Address { app: row.id(1), name: row.text(2).into(), party: row.text(3).into() }))
        })
    }

    /// The version, flow and id of each run of the app that has not ended.
    pub fn live(tx: &Tx, space: Id, app: Id) -> Result<Vec<(Id, String, Id)>> {
        let sql = "SELECT version, flow, id FROM runs WHERE space = ?1 AND status IN ('running', 'waiting', 'needs_attention') AND app = ?2 ORDER BY id";
        tx.rows(sql, args![space, app], |row| Ok((row.id(0), row.text(1).to_owned(), row.id(2))))
    }

    pub fn key_holder(tx: &Tx, app: Id, flow: &str, key: &str) -> Result<Option<Id>> {
        tx.row(
            "SELECT id FROM runs WHERE app = ?1 AND flow = ?2 AND live_key = ?3",
            args![app, flow, &key_hash(key)],
            |row| Ok(row.id(0)),
        )
    }

    /// The customer that the run is for, as it was stored.
    pub fn person(&self) -> Option<&str> {
        self.stored.as_ref()?.person.as_deref()
    }

    /// Makes the next save an insert, for a row whose own was rolled back.
    pub fn unsaved(self) -> Self {
        Self { stored: None, ..self }
    }

    pub fn save(&mut self, tx: &Tx, person: Option<Text>) -> Result<()> {
        let (run, Address { app, name, party }) = (&self.run, &self.conversation);
        let person = person.or_else(|| self.stored.as_ref()?.person.clone());
        let now = Indexed {
            status: run.status,
            person,
            key: run.key.as_deref().filter(|_| run.status.is_live()).map(key_hash),
        };
        let (snapshot, caller) = (pack(run), run.caller.as_ref().map(|caller| caller.run));
        match &self.stored {
            // Naming an indexed column rewrites its index even when its value is the same.
            Some(stored) if *stored == now => tx.run("UPDATE runs SET version = ?2, updated = ?3, snapshot = ?4 WHERE id = ?1", args![run.id, self.version, self.updated, &snapshot]),
            Some(stored) if stored.person == now.person => tx.run(
                "UPDATE runs SET version = ?2, updated = ?3, snapshot = ?4, status = ?5, live_key = ?6 WHERE id = ?1",
                args![run.id, self.version, self.updated, &snapshot, now.status.name(), now.key.as_ref()],
            ),
            Some(_) => tx.run(
                "UPDATE runs SET version = ?2, updated = ?3, snapshot = ?4, status = ?5, live_key = ?6, person = ?7 WHERE id = ?1",
                args![run.id, self.version, self.updated, &snapshot, now.status.name(), now.key.as_ref(), now.person.as_ref()],
            ),
            None => tx.run(
                "INSERT INTO runs VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14)",
                args![run.id, self.space, *app, self.version, name, party, &run.flow, caller, now.person.as_ref(), now.status.name(), now.key.as_ref(), self.created, self.updated, &snapshot],
            ),
        }?;
        self.stored = Some(now);
        Ok(())
    }

    pub fn append(&self, tx: &Tx, events: &[Event], steps: &[Trace]) -> Result<()> {
        let Some(last) = events.last() else { return Ok(()) };
        let entry = Entry {
            at: last.at,
            events: events.iter().map(|event| (event.step.clone(), event.kind.clone(), &*event.payload)).collect(),
            steps,
        };
        tx.run("INSERT INTO run_log VALUES (?1, ?2, ?3)", args![self.run.id, i64::from(last.seq), &pack(&entry)])
            .map(drop)
    }

    /// The log from the segment that holds the event after `seq`, with each segment's last number.
    pub fn log(&self, tx: &Tx, seq: u32) -> Result<Vec<(u32, Entry)>> {
        let sql = "SELECT seq, entry FROM run_log WHERE run = ?1 AND seq > ?2 ORDER BY seq";
        tx.rows(sql, args![self.run.id, i64::from(seq)], |row| Ok((row.int(0) as u32, unpack(row.blob(1))?)))
    }

    pub fn events_of(&self, last: u32, Entry { at, events, .. }: Entry) -> impl Iterator<Item = Event> + use<> {
        let (runs, numbers) = (
            [Some(self.run.id), Some(self.run.root()), self.run.parent()],
            (last + 1).saturating_sub(events.len() as u32)..,
        );
        events.into_iter().zip(numbers).map(move |((step, kind, payload), seq)| Event {
            seq,
            step,
            kind,
            at,
            payload,
            runs,
            order: 0,
        })
    }

    pub fn events_after(&self, tx: &Tx, seq: u32) -> Result<Vec<Event>> {
        Ok(self
            .log(tx, seq)?
            .into_iter()
            .flat_map(|(last, entry)| self.events_of(last, entry))
            .filter(|event| event.seq > seq)
            .collect())
    }

    pub fn remove(tx: &Tx, id: Id) -> Result<()> {
        let statements = [
            "DELETE FROM run_log WHERE run = ?1",
            "DELETE FROM run_parts WHERE run = ?1",
            "DELETE FROM runs WHERE id = ?1",
        ];
        statements.into_iter().try_for_each(|sql| tx.run(sql, args![id]).map(drop))
    }
}

pub fn save_part(tx: &Tx, run: Id, name: &str, content: &[u8]) -> Result<()> {
    tx.run(
        "INSERT INTO run_parts VALUES (?1, ?2, ?3) ON CONFLICT (run, name) DO UPDATE SET content = ?3",
        args![run, name, content],
    )
    .map(drop)
}

pub fn load_part(tx: &Tx, run: Id, name: &str) -> Result<Option<Vec<u8>>> {
    tx.row("SELECT content FROM run_parts WHERE run = ?1 AND name = ?2", args![run, name], |row| {
        Ok(row.blob(0).to_vec())
    })
}

pub fn remove_part(tx: &Tx, run: Id, name: &str) -> Result<()> {
    tx.run("DELETE FROM run_parts WHERE run = ?1 AND name = ?2", args![run, name]).map(drop)
}

//! Taking an erased person's words out of what staff have read and been told.

use std::collections::BTreeSet;

use serde_json::Value as Json;

use super::Result;
use crate::model::Entity;
use crate::store::runs::RunRow;
use crate::store::{Tx, args, pack, to_json, unpack};
use crate::value::{Id, Map};

/// Shorter text says too little about anyone, and would match inside other words.
const SHORTEST: usize = 4;

/// The free text and contact details of one person's profile and records.
#[derive(Default)]
pub(super) struct Traces(BTreeSet<String>);

impl Traces {
    pub fn add(&mut self, entity: &Entity, fields: &Map) {
        let is_personal = |name: &str| {
            !["id", entity.status_field()].contains(&name)
                && entity.field(name).is_none_or(|field| field.kind.is_personal() && field.default.is_none())
        };
        let texts = fields.iter().filter(|(name, _)| is_personal(name)).filter_map(|(_, value)| value.as_str());
        self.0.extend(texts.filter(|text| text.len() >= SHORTEST).map(str::to_owned));
    }

    /// Says whether there was any.
    fn remove_from(&self, json: &mut Json) -> bool {
        match json {
            Json::String(text) => {
                let found: Vec<_> = self.0.iter().rev().filter(|trace| text.contains(*trace)).collect();
                found.iter().for_each(|trace| *text = text.replace(*trace, "[erased]"));
                !found.is_empty()
            }
            Json::Array(items) => self.remove_from_each(items.iter_mut()),
            Json::Object(fields) => self.remove_from_each(fields.values_mut()),
            _ => false,
        }
    }

    /// Unlike `any`, this goes on after the first find.
    fn remove_from_each<'j>(&self, items: impl Iterator<Item = &'j mut Json>) -> bool {
        items.fold(false, |found, item| self.remove_from(item) | found)
    }

    /// Redacts the logs of staff runs, and the messages to staff. A live run's own state may yet be written to
    /// somebody else's record, so it is left, and the run's id is given instead.
    pub fn redact(&self, tx: &Tx, space: Id) -> Result<Vec<String>> {
        let mut live = Vec::new();
        for run in
            tx.rows("SELECT id FROM runs WHERE space = ?1 AND party >= 'staff'", args![space], |row| Ok(row.id(0)))?
        {
            let read = "SELECT seq, entry FROM run_log WHERE run = ?1";
            for (seq, mut entry) in tx.rows(read, args![run], |row| Ok((row.int(0), unpack::<Json>(row.blob(1))?)))? {
                let payloads =
                    entry["events"].as_array_mut().into_iter().flatten().filter_map(|event| event.get_mut(2));
                if self.remove_from_each(payloads) {
                    tx.run(
                        "UPDATE run_log SET entry = ?3 WHERE run = ?1 AND seq = ?2",
                        args![run, seq, &pack(&entry)],
                    )?;
                }
            }
            let row = RunRow::load(tx, run)?.filter(|row| row.run.status.is_live());
            live.extend(
                row.filter(|row| self.remove_from(&mut serde_json::json!(row.run))).map(|_| run.as_run().to_string()),
            );
        }
        for (id, mut entry) in tx.rows("SELECT id, entry FROM outbox WHERE space = ?1", args![space], |row| {
            Ok((row.int(0), row.json::<Json>(1)?))
        })? {
            if entry["audience"] == "staff"
                && self.remove_from(&mut entry["text"]) | self.remove_from(&mut entry["choices"])
            {
                tx.run(
                    "UPDATE outbox SET entry = ?3 WHERE space = ?1 AND id = ?2",
                    args![space, id, &to_json(&entry)],
                )?;
            }
        }
        Ok(live)
    }
}

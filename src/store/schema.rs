//! The tables, and the migrations that bring an older database up to date.

use super::{Result, Store, StoreError, Tx};

/// The counter that holds the schema's version.
pub(super) const VERSION: &str = "schema";
const SCHEMA_LOCK: i64 = 0;

/// Entry N takes a database from version N to N + 1. A released entry is never changed.
const MIGRATIONS: [&str; 1] = [include_str!("schema-1.sql")];

fn version(tx: &Tx) -> Result<usize> {
    let version = if tx.0.has_table("counters")? { tx.counter(VERSION)? } else { 0 };
    usize::try_from(version)
        .ok()
        .filter(|version| *version <= MIGRATIONS.len())
        .ok_or(StoreError::Newer("this database"))
}

pub(super) fn prepare(store: &Store) -> Result<()> {
    if store.read(version)? == MIGRATIONS.len() {
        return Ok(());
    }
    store.write(|tx| {
        tx.lock(SCHEMA_LOCK)?;
        MIGRATIONS[version(tx)?..]
            .iter()
            .try_for_each(|migration| tx.0.define(migration).and_then(|()| tx.count(VERSION, 1)).map(drop))
    })
}

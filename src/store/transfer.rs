//! Copying one store into another, whichever database each is.

use super::schema::VERSION;
use super::{Cell, Result, StoreError, Tx};

/// Each table with its key, which are its first columns.
const TABLES: [(&str, &str); 22] = [
    ("counters", "name"),
    ("spaces", "id"),
    ("trusted_keys", "space, key"),
    ("tokens", "hash"),
    ("apps", "id"),
    ("versions", "id"),
    ("files", "app, hash"),
    ("conversations", "app, name, party"),
    ("receipts", "app, conversation, party, message"),
    ("runs", "id"),
    ("run_log", "run, seq"),
    ("run_parts", "run, name"),
    ("jobs", "key"),
    ("outbox", "space, id"),
    ("people", "space, id"),
    ("person_keys", "space, key, person"),
    ("timeline", "space, person, id"),
    ("records", "app, entity, id"),
    ("record_keys", "key"),
    ("facts", "shelf, name"),
    ("passages", "id"),
    ("terms", "shelf, term, passage"),
];
const PAGE: usize = 500;

enum Held {
    Null,
    Int(i64),
    Text(String),
    Blob(Vec<u8>),
}

impl Held {
    fn of(cell: &Cell) -> Self {
        match *cell {
            Cell::Null => Self::Null,
            Cell::Int(value) => Self::Int(value),
            Cell::Text(text) => Self::Text(text.to_owned()),
            Cell::Blob(bytes) => Self::Blob(bytes.to_owned()),
        }
    }

    fn cell(&self) -> Cell<'_> {
        match self {
            Self::Null => Cell::Null,
            Self::Int(value) => Cell::Int(*value),
            Self::Text(text) => Cell::Text(text),
            Self::Blob(bytes) => Cell::Blob(bytes),
        }
    }
}

fn places(first: usize, count: usize) -> String {
    (first..first + count).map(|place| format!("?{}", place + 1)).collect::<Vec<_>>().join(", ")
}

/// Gives the number of rows copied.
pub(super) fn copy(from: &Tx, to: &Tx) -> Result<u64> {
    if to.int("SELECT count(*) FROM spaces", &[])? > 0 {
        return Err(StoreError::Database("the destination already holds data; give an empty database".to_owned()));
    }
    to.run("DELETE FROM counters WHERE name = ?1", &[VERSION.into()])?;
    let mut copied = 0;
    for (table, key) in TABLES {
        let mut last: Vec<Held> = Vec::new();
        loop {
            let after =
                if last.is_empty() { String::new() } else { format!("WHERE ({key}) > ({})", places(0, last.len())) };
            let sql = format!("SELECT * FROM {table} {after} ORDER BY {key} LIMIT {PAGE}");
            let mut page = from.rows(&sql, &last.iter().map(Held::cell).collect::<Vec<_>>(), |row| {
                Ok(row.0.iter().map(Held::of).collect::<Vec<_>>())
            })?;
            let Some(width) = page.first().map(Vec::len) else { break };
            let rows: Vec<String> = (0..page.len()).map(|row| format!("({})", places(row * width, width))).collect();
            copied += to.run(
                &format!("INSERT INTO {table} VALUES {}", rows.join(", ")),
                &page.iter().flatten().map(Held::cell).collect::<Vec<_>>(),
            )?;
            last = page.pop().unwrap_or_default();
            last.truncate(key.split(',').count());
        }
    }
    Ok(copied)
}

#[test]
fn every_table_is_copied() {
    let created: Vec<&str> =
        include_str!("schema-1.sql").split("CREATE TABLE ").skip(1).filter_map(|rest| rest.split(' ').next()).collect();
    assert_eq!(created, TABLES.map(|(table, _)| table));
}

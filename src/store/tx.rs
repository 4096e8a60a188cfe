use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Result, StoreError};
use crate::value::{Id, Text};

/// A parameter of a statement, or a column of a row.
#[derive(Clone, Copy, Debug)]
pub enum Cell<'a> {
    Null,
    Int(i64),
    Text(&'a str),
    Blob(&'a [u8]),
}

macro_rules! cell_from {
    ($($source:ty => $make:expr),* $(,)?) => {
        $(impl<'a> From<$source> for Cell<'a> {
            fn from(value: $source) -> Self {
                $make(value)
            }
        })*
    };
}

cell_from! {
    i64 => Cell::Int,
    Id => |id: Id| Cell::Int(id.0),
    bool => |flag: bool| Cell::Int(flag.into()),
    usize => |count: usize| Cell::Int(count.try_into().unwrap_or(i64::MAX)),
    jiff::Timestamp => |at: jiff::Timestamp| Cell::Int(at.as_millisecond()),
    &'a str => Cell::Text,
    &'a String => |text: &'a String| Cell::Text(text),
    &'a Text => |text: &'a Text| Cell::Text(text),
    &'a [u8] => Cell::Blob,
    &'a Vec<u8> => |bytes: &'a Vec<u8>| Cell::Blob(bytes),
}

impl<'a, T: Into<Cell<'a>>> From<Option<T>> for Cell<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

/// A statement's parameters.
macro_rules! args {
    ($($value:expr),* $(,)?) => { &[$($crate::store::Cell::from($value)),*] };
}
pub(crate) use args;

pub struct Row<'a>(pub &'a [Cell<'a>]);

impl<'a> Row<'a> {
    pub fn optional_int(&self, column: usize) -> Option<i64> {
        if let Cell::Int(value) = self.0[column] { Some(value) } else { None }
    }

    pub fn int(&self, column: usize) -> i64 {
        self.optional_int(column).unwrap_or_default()
    }

    pub fn id(&self, column: usize) -> Id {
        Id(self.int(column))
    }

    pub fn time(&self, column: usize) -> jiff::Timestamp {
        jiff::Timestamp::from_millisecond(self.int(column)).unwrap_or(jiff::Timestamp::MAX)
    }

    pub fn optional_text(&self, column: usize) -> Option<&'a str> {
        if let Cell::Text(text) = self.0[column] { Some(text) } else { None }
    }

    pub fn text(&self, column: usize) -> &'a str {
        self.optional_text(column).unwrap_or_default()
    }

    pub fn blob(&self, column: usize) -> &'a [u8] {
        if let Cell::Blob(bytes) = self.0[column] { bytes } else { &[] }
    }

    pub fn json<T: DeserializeOwned>(&self, column: usize) -> Result<T> {
        from_json(self.text(column))
    }
}

pub fn from_json<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|error| StoreError::Damaged(error.to_string()))
}

pub fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("stored types have text keys, so they serialize")
}

/// What the two databases do differently.
pub(super) trait Backend {
    fn run(&self, sql: &str, args: &[Cell]) -> Result<u64>;
    fn each(&self, sql: &str, args: &[Cell], visit: &mut dyn FnMut(Row) -> Result<()>) -> Result<()>;
    /// Runs schema statements, in which `BYTES`, `KEYTEXT`, `ROWKEY` and `CLUSTERED` are spelled its own way.
    fn define(&self, statements: &str) -> Result<()>;
    fn has_table(&self, name: &str) -> Result<bool>;
    fn lock(&self, key: i64, shared: bool) -> Result<()>;
}

/// An open transaction. Code that is given one never commits it.
pub struct Tx<'a>(pub(super) &'a dyn Backend);

impl Tx<'_> {
    /// Gives the number of rows changed.
    pub fn run(&self, sql: &str, args: &[Cell]) -> Result<u64> {
        self.0.run(sql, args)
    }

    pub fn rows<T>(&self, sql: &str, args: &[Cell], mut read: impl FnMut(Row) -> Result<T>) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        self.0.each(sql, args, &mut |row| read(row).map(|row| rows.push(row)))?;
        Ok(rows)
    }

    pub fn row<T>(&self, sql: &str, args: &[Cell], mut read: impl FnMut(Row) -> Result<T>) -> Result<Option<T>> {
        let mut found = None;
        self.0.each(sql, args, &mut |row| read(row).map(|row| found = Some(row)))?;
        Ok(found)
    }

    /// The first column of the first row, or 0.
    pub fn int(&self, sql: &str, args: &[Cell]) -> Result<i64> {
        Ok(self.row(sql, args, |row| Ok(row.int(0)))?.unwrap_or_default())
    }

    /// Holds off, until the end of the transaction, any other that locks the same key.
    pub fn lock(&self, key: i64) -> Result<()> {
        self.0.lock(key, false)
    }

    /// Holds off only those that want the key to themselves.
    pub fn share(&self, key: i64) -> Result<()> {
        self.0.lock(key, true)
    }

    pub fn savepoint(&self) -> Result<()> {
        self.run("SAVEPOINT s", &[]).map(drop)
    }

    /// Ends the latest savepoint, keeping or undoing what followed it.
    pub fn release(&self, keep: bool) -> Result<()> {
        if !keep {
            self.run("ROLLBACK TO s", &[])?;
        }
        self.run("RELEASE s", &[]).map(drop)
    }

    /// Undoes `work`, and only that, if it fails.
    pub fn attempt<T, E: From<StoreError>>(&self, work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        self.savepoint()?;
        let result = work();
        // After some faults the transaction is gone, and the savepoint with it; the first fault is the one to report.
        match (self.release(result.is_ok()), result) {
            (Err(fault), Ok(_)) => Err(fault.into()),
            (_, result) => result,
        }
    }

    /// Adds to a named counter, which starts at 0, and gives its new value.
    pub fn count(&self, name: &str, add: i64) -> Result<i64> {
        let sql = "INSERT INTO counters VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET value = counters.value + ?2 RETURNING value";
        self.int(sql, args![name, add])
    }

    pub fn counter(&self, name: &str) -> Result<i64> {
        self.int("SELECT value FROM counters WHERE name = ?1", args![name])
    }
}

//! Transactions and tables, on SQLite or PostgreSQL. Each statement is written once, with `?1` parameters.

pub mod apps;
pub mod conversations;
pub mod jobs;
pub mod outbox;
mod packed;
mod postgres;
pub mod runs;
mod schema;
mod sqlite;
mod transfer;
mod tx;

use std::path::Path;

pub use packed::{pack, unpack};
pub(crate) use tx::args;
pub use tx::{Cell, Row, Tx, from_json, to_json};

/// A fault of the database. Nothing of the transaction that met it was written.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    /// The database refused or failed.
    #[error("the database failed: {0}")]
    Database(String),
    /// Two transactions got in each other's way, too often.
    #[error("the database is busy: {0}")]
    Conflict(String),
    /// Something stored cannot be read.
    #[error("the database is damaged: {0}")]
    Damaged(String),
    /// A later release wrote it.
    #[error("{0} was written by a newer askflow; upgrade to open it")]
    Newer(&'static str),
}

pub type Result<T, E = StoreError> = std::result::Result<T, E>;

/// Lets a transaction's own error say that it should be tried again.
pub trait Retryable: From<StoreError> {
    fn is_conflict(&self) -> bool;
}

impl Retryable for StoreError {
    fn is_conflict(&self) -> bool {
        matches!(self, Self::Conflict(_))
    }
}

pub enum Store {
    Sqlite(sqlite::Sqlite),
    Postgres(Box<postgres::Pool>),
}

impl Store {
    /// Opens a `postgres://` URL, `:memory:`, or a file, which is made if it is not there.
    pub fn open(location: &str) -> Result<Self> {
        let store = match location.split_once("://") {
            Some(("postgres" | "postgresql", _)) => Self::Postgres(Box::new(postgres::Pool::new(location)?)),
            Some((scheme, _)) => {
                return Err(StoreError::Database(format!(
                    "`{scheme}://` is not supported; give a file or a postgres:// URL"
                )));
            }
            None => Self::Sqlite(sqlite::Sqlite::open(location)?),
        };
        schema::prepare(&store).map_err(|error| match (error, &store) {
            (StoreError::Database(why), Self::Sqlite(_)) => StoreError::Database(format!("{location}: {why}")),
            (error, _) => error,
        })?;
        Ok(store)
    }

    /// Runs `work` in a transaction that is synced to disk before this returns. After a deadlock it is run again.
    pub fn write<T, E: Retryable>(&self, mut work: impl FnMut(&Tx) -> Result<T, E>) -> Result<T, E> {
        const TRIES: usize = 20;
        for _ in 1..TRIES {
            match self.transaction(true, &mut work) {
                Err(error) if error.is_conflict() => {}
                done => return done,
            }
        }
        self.transaction(true, work)
    }

    /// Runs `work` on one consistent view.
    pub fn read<T, E: Retryable>(&self, work: impl FnOnce(&Tx) -> Result<T, E>) -> Result<T, E> {
        self.transaction(false, work)
    }

    fn transaction<T, E: Retryable>(&self, writes: bool, work: impl FnOnce(&Tx) -> Result<T, E>) -> Result<T, E> {
        let finish = |tx: &Tx| {
            let result = work(tx).and_then(|value| Ok(tx.run("COMMIT", &[]).map(|_| value)?));
            if result.is_err() {
                // The database may have rolled back already.
                let _ = tx.run("ROLLBACK", &[]);
            }
            result
        };
        match self {
            Self::Sqlite(sqlite) => finish(&Tx(&*sqlite.begin(writes)?)),
            Self::Postgres(pool) => finish(&Tx(&pool.begin(writes)?)),
        }
    }

    pub fn copy_in_memory(&self) -> Result<Self> {
        match self {
            Self::Sqlite(sqlite) => sqlite.copy_in_memory().map(Self::Sqlite),
            Self::Postgres(_) => Self::open(":memory:").and_then(|copy| self.copy_into(&copy).map(|_| copy)),
        }
    }

    /// Leaves no trace of deleted rows in a SQLite file. PostgreSQL's own vacuum does that in time.
    pub fn scrub(&self) -> Result<()> {
        if let Self::Sqlite(sqlite) = self { sqlite.scrub() } else { Ok(()) }
    }

    /// Whether writers take turns, so that batching their commits pays.
    pub fn has_one_writer(&self) -> bool {
        matches!(self, Self::Sqlite(_))
    }

    /// Copies everything, as of one moment, into a store that is empty. Turns may go on meanwhile.
    pub fn copy_into(&self, other: &Self) -> Result<u64> {
        self.read(|from| other.transaction(true, |to| transfer::copy(from, to)))
    }

    /// Copies everything into a new SQLite file.
    pub fn back_up(&self, file: &Path) -> Result<()> {
        match self {
            Self::Sqlite(sqlite) => sqlite.back_up(file),
            Self::Postgres(_) => self.copy_into(&Self::open(&file.to_string_lossy())?).map(drop),
        }
    }
}

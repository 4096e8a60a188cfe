use std::path::Path;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags, ToSql};

use super::tx::Backend;
use super::{Cell, Result, Row, StoreError};

const PATIENCE: Duration = Duration::from_secs(120);
const SETTINGS: &str =
    "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA fullfsync=ON; PRAGMA temp_store=MEMORY;
    PRAGMA cache_size=-8192; PRAGMA journal_size_limit=67108864";
const WIDEST_ROW: usize = 16;

pub struct Sqlite(Mutex<Connection>);

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt) => Self::Damaged(error.to_string()),
            _ => Self::Database(error.to_string()),
        }
    }
}

/// SQLite's own handler backs off to 100 ms, which lets busy processes starve a waiting one.
fn wait_for_writer(tries: i32) -> bool {
    let pause = Duration::from_micros(fastrand::u64(100..if tries < 100 { 1_000 } else { 5_000 }));
    std::thread::sleep(pause);
    Duration::from_micros(2_500) * tries.unsigned_abs() < PATIENCE
}

/// Makes the file, and its folder, readable by its owner alone. SQLite gives its side files the same mode.
fn create_private(path: &Path) -> std::io::Result<()> {
    if path.exists() {
        return Ok(());
    }
    path.parent().into_iter().try_for_each(std::fs::create_dir_all)?;
    let mut options = std::fs::OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.append(true).create(true).open(path).map(drop)
}

impl Sqlite {
    pub fn open(location: &str) -> Result<Self> {
        let about = |why: &dyn ToString| StoreError::Database(format!("{location}: {}", why.to_string()));
        if location != ":memory:" {
            create_private(Path::new(location)).map_err(|why| about(&why))?;
        }
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let mut connection = Connection::open_with_flags(location, flags).map_err(|why| about(&why))?;
        connection.busy_handler(Some(wait_for_writer))?;
        connection.set_prepared_statement_cache_capacity(128);
        // Two processes that both turn on WAL are told "busy" at once, without the handler being asked.
        let began = Instant::now();
        while let Err(error) = connection.execute_batch(SETTINGS) {
            if error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy) || began.elapsed() > PATIENCE {
                return Err(about(&error));
            }
            wait_for_writer(0);
        }
        Ok(Self(Mutex::new(connection)))
    }

    pub fn begin(&self, writes: bool) -> Result<MutexGuard<'_, Connection>> {
        let connection = self.0.lock();
        // A panic leaves its transaction open.
        if !connection.is_autocommit() {
            connection.execute_batch("ROLLBACK")?;
        }
        connection.run(if writes { "BEGIN IMMEDIATE" } else { "BEGIN" }, &[])?;
        Ok(connection)
    }

    pub fn copy_in_memory(&self) -> Result<Self> {
        let mut copy = Connection::open_in_memory()?;
        rusqlite::backup::Backup::new(&self.0.lock(), &mut copy)?.step(-1)?;
        copy.set_prepared_statement_cache_capacity(128);
        Ok(Self(Mutex::new(copy)))
    }

    pub fn scrub(&self) -> Result<()> {
        Ok(self.0.lock().execute_batch(
            "PRAGMA temp_store=FILE; VACUUM; PRAGMA temp_store=MEMORY; PRAGMA wal_checkpoint(TRUNCATE)",
        )?)
    }

    pub fn back_up(&self, file: &Path) -> Result<()> {
        create_private(file).map_err(|why| StoreError::Database(format!("{}: {why}", file.display())))?;
        self.0.lock().run("VACUUM INTO ?1", &[Cell::Text(&file.to_string_lossy())]).map(drop)
    }
}

impl ToSql for Cell<'_> {
    fn to_sql(&self, to: Assign) -> rusqlite::Result<()> {
        let value = match *self {
            Self::Null => ValueRef::Null,
            Self::Int(value) => ValueRef::Integer(value),
            Self::Text(text) => ValueRef::Text(text.as_bytes()),
            Self::Blob(bytes) => ValueRef::Blob(bytes),
        };
        value.to_sql(to)
    }
}

impl Backend for Connection {
    fn run(&self, sql: &str, args: &[Cell]) -> Result<u64> {
        // Some faults roll the transaction back. What follows must not then be committed on its own.
        if self.is_autocommit() && !sql.starts_with("BEGIN") && !sql.starts_with("VACUUM") {
            return Err(StoreError::Database("the transaction was rolled back".to_owned()));
        }
        Ok(self.prepare_cached(sql)?.execute(rusqlite::params_from_iter(args))? as u64)
    }

    fn each(&self, sql: &str, args: &[Cell], visit: &mut dyn FnMut(Row) -> Result<()>) -> Result<()> {
        if self.is_autocommit() {
            return Err(StoreError::Database("the transaction was rolled back".to_owned()));
        }
        let mut statement = self.prepare_cached(sql)?;
        let columns = statement.column_count();
        let mut rows = statement.query(rusqlite::params_from_iter(args))?;
        while let Some(row) = rows.next()? {
            let mut cells = [Cell::Null; WIDEST_ROW];
            for (column, cell) in cells.iter_mut().enumerate().take(columns) {
                *cell = match row.get_ref(column)? {
                    ValueRef::Integer(value) => Cell::Int(value),
                    ValueRef::Text(text) => {
                        Cell::Text(std::str::from_utf8(text).map_err(|why| StoreError::Damaged(why.to_string()))?)
                    }
                    ValueRef::Blob(bytes) => Cell::Blob(bytes),
                    ValueRef::Null | ValueRef::Real(_) => Cell::Null,
                };
            }
            visit(Row(&cells[..columns]))?;
        }
        Ok(())
    }

    fn define(&self, statements: &str) -> Result<()> {
        let spellings =
            [("BYTES", "BLOB"), ("KEYTEXT", "TEXT"), ("ROWKEY", "INTEGER PRIMARY KEY"), ("CLUSTERED", "WITHOUT ROWID")];
        Ok(self
            .execute_batch(&spellings.iter().fold(statements.to_owned(), |sql, (word, own)| sql.replace(word, own)))?)
    }

    fn has_table(&self, name: &str) -> Result<bool> {
        // A query sees what another process has just made. The connection's cached schema does not.
        Ok(self.prepare("SELECT 1 FROM sqlite_schema WHERE name = ?1")?.exists([name])?)
    }

    /// `BEGIN IMMEDIATE` has locked everything.
    fn lock(&self, _: i64, _: bool) -> Result<()> {
        Ok(())
    }
}

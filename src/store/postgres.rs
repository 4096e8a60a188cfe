use std::cell::RefCell;
use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;
use postgres::config::{Host, SslMode};
use postgres::error::SqlState;
use postgres::types::{IsNull, ToSql, Type, to_sql_checked};
use postgres::{Client, Config, Statement};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::tx::Backend;
use super::{Cell, Result, Row, StoreError};

pub struct Pool {
    config: Config,
    tls: MakeRustlsConnect,
    idle: Mutex<Vec<Connection>>,
}

struct Connection {
    client: Client,
    statements: HashMap<String, Statement>,
}

/// A connection inside a transaction. It goes back to the pool only if that transaction ended.
pub struct Lent<'a> {
    pool: &'a Pool,
    connection: RefCell<Option<Connection>>,
    writes: bool,
}

impl From<postgres::Error> for StoreError {
    fn from(error: postgres::Error) -> Self {
        let why =
            std::error::Error::source(&error).map_or_else(|| error.to_string(), |cause| format!("{error}: {cause}"));
        let is_conflict = [SqlState::T_R_DEADLOCK_DETECTED, SqlState::T_R_SERIALIZATION_FAILURE]
            .iter()
            .any(|code| error.code() == Some(code));
        if is_conflict { Self::Conflict(why) } else { Self::Database(why) }
    }
}

impl Pool {
    /// TLS always checks the certificate and the host name. It is required unless the server is on this machine
    /// or `sslmode=disable` says otherwise; `sslrootcert` names a private authority.
    pub fn new(url: &str) -> Result<Self> {
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        let (own, others): (Vec<&str>, Vec<&str>) =
            query.split('&').partition(|pair| pair.starts_with("sslmode=") || pair.starts_with("sslrootcert="));
        let option = |name: &str| {
            own.iter()
                .find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
                .map(|value| percent_encoding::percent_decode_str(value).decode_utf8_lossy())
        };
        let mut config: Config = format!("{base}?{}", others.join("&")).parse()?;
        let is_local = |host: &Host| !matches!(host, Host::Tcp(name) if name != "localhost" && !name.parse::<std::net::IpAddr>().is_ok_and(|address| address.is_loopback()));
        let encrypted = match option("sslmode").as_deref() {
            Some("disable") => false,
            Some("require" | "verify-ca" | "verify-full") => true,
            None | Some("prefer" | "allow") => {
                option("sslrootcert").is_some() || !config.get_hosts().iter().all(is_local)
            }
            Some(other) => return Err(StoreError::Database(format!("`{other}` is not an sslmode"))),
        };
        config.ssl_mode(if encrypted { SslMode::Require } else { SslMode::Disable });
        config
            .connect_timeout(config.get_connect_timeout().copied().unwrap_or(Duration::from_secs(10)))
            .keepalives_idle(Duration::from_secs(30));
        if let Some(password) = std::env::var("PGPASSWORD").ok().filter(|_| config.get_password().is_none()) {
            config.password(password);
        }
        let mut roots = rustls::RootCertStore::empty();
        roots.add_parsable_certificates(match option("sslrootcert") {
            Some(file) => CertificateDer::pem_file_iter(&*file)
                .and_then(Iterator::collect)
                .map_err(|why| StoreError::Database(format!("{file}: {why}")))?,
            None if encrypted => rustls_native_certs::load_native_certs().certs,
            None => Vec::new(),
        });
        let tls = rustls::ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .map_err(|why| StoreError::Database(why.to_string()))?
            .with_root_certificates(roots)
            .with_no_client_auth();
        Ok(Self { config, tls: MakeRustlsConnect::new(tls), idle: Mutex::default() })
    }

    pub fn begin(&self, writes: bool) -> Result<Lent<'_>> {
        let begin =
            if writes { "BEGIN ISOLATION LEVEL READ COMMITTED" } else { "BEGIN ISOLATION LEVEL REPEATABLE READ" };
        let lend = |connection| Lent { pool: self, connection: RefCell::new(Some(connection)), writes };
        // An idle connection may have died with a restart of the server.
        while let Some(mut connection) = { self.idle.lock().pop() } {
            if connection.client.batch_execute(begin).is_ok() {
                return Ok(lend(connection));
            }
        }
        let mut client = self.config.connect(self.tls.clone())?;
        // Every query here is a look-up by key, whatever the statistics of a young table suggest.
        client.batch_execute(
            "SET synchronous_commit = on; SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off",
        )?;
        client.batch_execute(begin)?;
        Ok(lend(Connection { client, statements: HashMap::new() }))
    }
}

impl ToSql for Cell<'_> {
    fn to_sql(
        &self,
        kind: &Type,
        out: &mut bytes::BytesMut,
    ) -> Result<IsNull, Box<dyn std::error::Error + Sync + Send>> {
        match *self {
            Self::Null => Ok(IsNull::Yes),
            Self::Int(value) if *kind == Type::INT4 => i32::try_from(value)?.to_sql(kind, out),
            Self::Int(value) => value.to_sql_checked(kind, out),
            Self::Text(text) => text.to_sql_checked(kind, out),
            Self::Blob(bytes) => bytes.to_sql_checked(kind, out),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

impl Lent<'_> {
    fn with<T>(&self, work: impl FnOnce(&mut Connection) -> Result<T, postgres::Error>) -> Result<T> {
        let mut held = self.connection.borrow_mut();
        Ok(work(held.as_mut().ok_or_else(|| StoreError::Database("the transaction has ended".to_owned()))?)?)
    }

    fn prepared<T>(
        &self,
        sql: &str,
        args: &[Cell],
        work: impl FnOnce(&mut Client, &Statement, &[&(dyn ToSql + Sync)]) -> Result<T, postgres::Error>,
    ) -> Result<T> {
        self.with(|Connection { client, statements }| {
            if !statements.contains_key(sql) {
                statements.insert(sql.to_owned(), client.prepare(&sql.replace('?', "$"))?);
            }
            work(client, &statements[sql], &args.iter().map(|cell| cell as &(dyn ToSql + Sync)).collect::<Vec<_>>())
        })
    }
}

impl Backend for Lent<'_> {
    fn run(&self, sql: &str, args: &[Cell]) -> Result<u64> {
        if sql != "COMMIT" && sql != "ROLLBACK" {
            return self.prepared(sql, args, |client, statement, args| client.execute(statement, args));
        }
        // COMMIT alone would roll an aborted transaction back and call it a success.
        self.with(|connection| connection.client.batch_execute(if sql == "COMMIT" { "SELECT; COMMIT" } else { sql }))?;
        self.pool.idle.lock().extend(self.connection.take());
        Ok(0)
    }

    fn each(&self, sql: &str, args: &[Cell], visit: &mut dyn FnMut(Row) -> Result<()>) -> Result<()> {
        for row in self.prepared(sql, args, |client, statement, args| client.query(statement, args))? {
            let cell = |(column, about): (usize, &postgres::Column)| {
                Ok(match *about.type_() {
                    Type::INT8 => row.try_get::<_, Option<i64>>(column)?.into(),
                    Type::INT4 => row.try_get::<_, Option<i32>>(column)?.map(i64::from).into(),
                    Type::BYTEA => row.try_get::<_, Option<&[u8]>>(column)?.into(),
                    _ => row.try_get::<_, Option<&str>>(column)?.into(),
                })
            };
            visit(Row(&row.columns().iter().enumerate().map(cell).collect::<Result<Vec<Cell>>>()?))?;
        }
        Ok(())
    }

    fn define(&self, statements: &str) -> Result<()> {
        let spellings = [
            ("BYTES", "BYTEA"),
            ("KEYTEXT", "TEXT COLLATE \"C\""),
            ("ROWKEY", "BIGINT PRIMARY KEY"),
            ("CLUSTERED", ""),
        ];
        self.with(|connection| {
            connection
                .client
                .batch_execute(&spellings.iter().fold(statements.to_owned(), |sql, (word, own)| sql.replace(word, own)))
        })
    }

    fn has_table(&self, name: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = ?1::text";
        self.run(sql, &[Cell::Text(name)]).map(|rows| rows > 0)
    }

    fn lock(&self, key: i64, shared: bool) -> Result<()> {
        let sql = if shared { "SELECT pg_advisory_xact_lock_shared(?1)" } else { "SELECT pg_advisory_xact_lock(?1)" };
        if self.writes { self.run(sql, &[Cell::Int(key)]).map(drop) } else { Ok(()) }
    }
}

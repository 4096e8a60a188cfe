//! Workspaces, and the apps and drafts in them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Result, Tx, args, to_json};
use crate::compile::Layout;
use crate::value::{Id, Map};

/// One workspace of one tenant.
#[derive(Clone, Debug)]
pub struct Space {
    pub id: Id,
    pub tenant: String,
    pub workspace: String,
    pub settings: Map,
}

impl Space {
    fn select(tx: &Tx, test: &str, args: &[super::Cell]) -> Result<Vec<Self>> {
        let sql = format!("SELECT id, tenant, workspace, settings FROM spaces {test}");
        tx.rows(&sql, args, |row| {
            Ok(Self {
                id: row.id(0),
                tenant: row.text(1).into(),
                workspace: row.text(2).into(),
                settings: row.json(3)?,
            })
        })
    }

    pub fn named(tx: &Tx, tenant: &str, workspace: &str) -> Result<Option<Self>> {
        Ok(Self::select(tx, "WHERE tenant = ?1 AND workspace = ?2", args![tenant, workspace])?.pop())
    }

    pub fn load(tx: &Tx, id: Id) -> Result<Self> {
        Self::select(tx, "WHERE id = ?1", args![id])?
            .pop()
            .ok_or_else(|| super::StoreError::Damaged("a workspace is missing".to_owned()))
    }

    pub fn all(tx: &Tx) -> Result<Vec<Self>> {
        Self::select(tx, "ORDER BY id", &[])
    }

    /// A new workspace keeps the zone of the machine that made it, so that every server agrees on "today".
    pub fn create(tx: &Tx, tenant: &str, workspace: &str) -> Result<Option<Self>> {
        let settings = Map::new().with("timezone", jiff::tz::TimeZone::system().iana_name().unwrap_or("UTC"));
        tx.run(
            "INSERT INTO spaces VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO NOTHING",
            args![Id::fresh(), tenant, workspace, &to_json(&settings)],
        )?;
        Self::named(tx, tenant, workspace)
    }

    pub fn save_settings(&self, tx: &Tx) -> Result<()> {
        tx.run("UPDATE spaces SET settings = ?2 WHERE id = ?1", args![self.id, &to_json(&self.settings)])?;
        tx.run("UPDATE apps SET revision = revision + 1 WHERE space = ?1", args![self.id]).map(drop)
    }
}

/// Where the operator has bound a connection. The secrets themselves are never stored.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Binding {
    /// The base URL.
    pub url: Option<String>,
    /// The environment variable that holds the secret.
    pub secret_env: Option<String>,
    /// The file that holds the secret.
    pub secret_file: Option<String>,
    /// The environment variable that holds the key for signed hooks; by default the secret is that key.
    pub hook_secret_env: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct AppState {
    /// The versions that have been active, the present one last.
    pub history: Vec<Id>,
    /// It starts no runs, and its records are kept.
    pub uninstalled: bool,
    pub settings: Map,
    pub connections: BTreeMap<String, Binding>,
    /// The entities whose sample records have been loaded.
    pub sampled: Vec<String>,
}

/// An installed app, or a draft, whose name is its path.
#[derive(Clone, Debug, Default)]
pub struct AppRow {
    pub id: Id,
    pub space: Id,
    pub name: String,
    pub revision: i64,
    pub state: AppState,
    pub layout: Layout,
}

pub const DRAFT: &str = "draft:";

impl AppRow {
    fn select(tx: &Tx, test: &str, args: &[super::Cell]) -> Result<Vec<Self>> {
        tx.rows(&format!("SELECT id, space, name, revision, state, layout FROM apps WHERE {test}"), args, |row| {
            Ok(Self {
                id: row.id(0),
                space: row.id(1),
                name: row.text(2).into(),
                revision: row.int(3),
                state: row.json(4)?,
                layout: row.json(5)?,
            })
        })
    }

    pub fn load(tx: &Tx, id: Id) -> Result<Option<Self>> {
        Ok(Self::select(tx, "id = ?1", args![id])?.pop())
    }

    pub fn named(tx: &Tx, space: Id, name: &str) -> Result<Option<Self>> {
        Ok(Self::select(tx, "space = ?1 AND name = ?2", args![space, name])?.pop())
    }

    /// The id alone, for a request that may go on to find the app in memory.
    pub fn id_of(tx: &Tx, space: Id, name: &str) -> Result<Option<Id>> {
        tx.row("SELECT id FROM apps WHERE space = ?1 AND name = ?2", args![space, name], |row| Ok(row.id(0)))
    }

    pub fn all(tx: &Tx, space: Id) -> Result<Vec<Self>> {
        Self::select(tx, "space = ?1 ORDER BY name", args![space])
    }

    /// Finds or starts the row, and holds off every turn of the app until the transaction ends.
    pub fn claim(tx: &Tx, space: Id, name: &str) -> Result<Self> {
        tx.lock(space.0)?;
        let id = Self::named(tx, space, name)?.map_or_else(Id::fresh, |row| row.id);
        tx.lock(id.0)?;
        Ok(Self::load(tx, id)?.unwrap_or_else(|| Self { id, space, name: name.to_owned(), ..Self::default() }))
    }

    /// Holds off any change to the app until the transaction ends.
    pub fn revision_of(tx: &Tx, id: Id) -> Result<i64> {
        tx.share(id.0)?;
        tx.int("SELECT revision FROM apps WHERE id = ?1", args![id])
    }

    pub fn is_draft(&self) -> bool {
        self.name.starts_with(DRAFT)
    }

    pub fn active(&self) -> Option<Id> {
        self.state.history.last().copied()
    }

    /// A revision is never used twice, even if the transaction that drew it is rolled back.
    pub fn save(&mut self, tx: &Tx) -> Result<()> {
        self.revision = Id::fresh().0;
        let sql = "INSERT INTO apps VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (id) DO UPDATE SET revision = ?4, state = ?5, layout = ?6";
        tx.run(
            sql,
            args![self.id, self.space, &self.name, self.revision, &to_json(&self.state), &to_json(&self.layout)],
        )
        .map(drop)
    }

    /// Removes the app and all that it holds, but for its record keys and its knowledge.
    pub fn purge(&self, tx: &Tx) -> Result<()> {
        for table in ["run_log", "run_parts"] {
            tx.run(
                &format!("DELETE FROM {table} WHERE run IN (SELECT id FROM runs WHERE space = ?1 AND app = ?2)"),
                args![self.space, self.id],
            )?;
        }
        for table in ["runs", "outbox"] {
            tx.run(&format!("DELETE FROM {table} WHERE space = ?1 AND app = ?2"), args![self.space, self.id])?;
        }
        for table in ["versions", "files", "conversations", "receipts", "records"] {
            tx.run(&format!("DELETE FROM {table} WHERE app = ?1"), args![self.id])?;
        }
        super::jobs::remove_under(tx, self.id, "")?;
        tx.run("DELETE FROM apps WHERE id = ?1", args![self.id]).map(drop)
    }
}

//! What is said outside a turn.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Result, Tx, args, to_json};
use crate::model::Surface;
use crate::value::Id;

/// A message for a customer or for staff that no turn could carry.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outgoing {
    /// Rises by one through a workspace, in the order of commits.
    pub id: i64,
    /// The customer that it is for, or about.
    pub person: Option<String>,
    /// The conversation in which to reply.
    pub conversation: String,
    /// Who should read it.
    pub audience: Surface,
    /// The message.
    pub text: String,
    /// A list of `{value, label}`.
    pub choices: Vec<serde_json::Value>,
    /// The app that says it.
    pub app: String,
    /// The run that says it.
    pub run_id: Option<String>,
    /// When it was said.
    pub at: Timestamp,
}

/// The counter's row stays locked until the commit, so a reader that goes by id never skips an entry.
pub fn push(tx: &Tx, space: Id, app: Id, mut entry: Outgoing) -> Result<()> {
    entry.id = tx.count(&format!("outbox/{}", space.0), 1)?;
    tx.run(
        "INSERT INTO outbox VALUES (?1, ?2, ?3, ?4, ?5)",
        args![space, entry.id, app, entry.person.as_ref(), &to_json(&entry)],
    )
    .map(drop)
}

pub fn after(tx: &Tx, space: Id, id: i64, person: Option<&str>, limit: usize) -> Result<Vec<Outgoing>> {
    let sql = "SELECT entry FROM outbox WHERE space = ?1 AND id > ?2 AND (?3 = '' OR person = ?3) ORDER BY id LIMIT ?4";
    tx.rows(sql, args![space, id, person.unwrap_or_default(), limit], |row| row.json(0))
}

//! Conversations, and the replies kept for repeated messages.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Result, Tx, args, to_json};
use crate::value::{Id, Map, Text};

/// A conversation belongs to one app and one party: two people who use the same name have one each.
#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    pub app: Id,
    pub name: String,
    pub party: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Conversation {
    /// The runs that have a question open. Only the last is being talked to.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub asking: Vec<Id>,
    /// Its newest tree of runs. When that is pruned, so is the conversation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latest: Option<Id>,
    /// The run whose question was put last.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shown: Option<Id>,
    /// The runs that have an outside call in flight. A message waits for them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calling: Vec<Id>,
    /// The message whose turn those calls belong to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub open_receipt: Option<String>,
    /// By the person served, or under `""`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub memory: BTreeMap<Text, Map>,
    /// The flows on offer, each with its label.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub menu: Vec<(Text, Text)>,
    /// The message that led to the menu, for whichever flow is picked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub opening: Option<String>,
}

/// What a message led to, as pointers into the run log.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Receipt {
    pub run: Option<Id>,
    pub status: Option<crate::engine::Status>,
    pub parts: Vec<Said>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Said {
    /// A run's events, from the first number to the last.
    Logged(Id, u32, u32),
    /// An event of no run: its kind, time and payload.
    Loose(Text, Timestamp, Box<serde_json::value::RawValue>),
}

impl Address {
    /// Takes the conversation's turn, which no other process then has until the transaction ends.
    pub fn lock(&self, tx: &Tx) -> Result<()> {
        let hash = Sha256::digest(format!("{}\n{}\n{}", self.app.0, self.name, self.party));
        tx.lock(hash.iter().take(8).fold(0, |key, byte| key << 8 | i64::from(*byte)))
    }

    pub fn load(&self, tx: &Tx) -> Result<Option<Conversation>> {
        let sql = "SELECT state FROM conversations WHERE app = ?1 AND name = ?2 AND party = ?3";
        tx.row(sql, args![self.app, &self.name, &self.party], |row| row.json(0))
    }

    /// Whether anybody has a conversation of this name.
    pub fn is_in_use(&self, tx: &Tx) -> Result<bool> {
        Ok(tx.int("SELECT 1 FROM conversations WHERE app = ?1 AND name = ?2 LIMIT 1", args![self.app, &self.name])?
            == 1)
    }

    pub fn save(&self, tx: &Tx, state: &Conversation) -> Result<()> {
        let sql =
            "INSERT INTO conversations VALUES (?1, ?2, ?3, ?4) ON CONFLICT (app, name, party) DO UPDATE SET state = ?4";
        tx.run(sql, args![self.app, &self.name, &self.party, &to_json(state)]).map(drop)
    }

    pub fn remove(&self, tx: &Tx) -> Result<()> {
        tx.run(
            "DELETE FROM receipts WHERE app = ?1 AND conversation = ?2 AND party = ?3",
            args![self.app, &self.name, &self.party],
        )?;
        tx.run(
            "DELETE FROM conversations WHERE app = ?1 AND name = ?2 AND party = ?3",
            args![self.app, &self.name, &self.party],
        )
        .map(drop)
    }

    pub fn receipt(&self, tx: &Tx, message: &str) -> Result<Option<Receipt>> {
        let sql = "SELECT reply FROM receipts WHERE app = ?1 AND conversation = ?2 AND party = ?3 AND message = ?4";
        tx.row(sql, args![self.app, &self.name, &self.party, message], |row| row.json(0))
    }

    pub fn save_receipt(&self, tx: &Tx, message: &str, at: Timestamp, receipt: &Receipt) -> Result<()> {
        let sql = "INSERT INTO receipts VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (app, conversation, party, message) DO UPDATE SET reply = ?6";
        tx.run(sql, args![self.app, &self.name, &self.party, message, at, &to_json(receipt)]).map(drop)
    }
}

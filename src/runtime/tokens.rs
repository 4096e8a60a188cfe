//! Bearer tokens. Only a token's hash is stored.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Error, Result, Runtime, Workspace};
use crate::store::{args, to_json};
use crate::value::Id;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum TokenRole {
    /// Anything in the workspace
    Admin,
    /// Staff flows, runs, and approvals that are open to staff
    Staff,
    /// The business's own backend, which names the customer
    Channel,
    /// Events, staff flows, and approvals of tier t2
    Automation,
    /// One customer's own conversations
    Customer,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Token {
    pub id: String,
    pub role: TokenRole,
    /// A customer's handle, or the name that runs and decisions are recorded under.
    pub name: String,
    pub created_at: jiff::Timestamp,
}

pub fn hash(secret: &str) -> String {
    hex::encode(Sha256::digest(secret))
}

impl Workspace {
    /// Gives the token itself, which cannot be had again.
    pub(crate) fn create_token(&self, role: TokenRole, name: Option<&str>) -> Result<(Token, String)> {
        let (id, secret) =
            (Id::fresh().spell("token_").to_string(), format!("askflow_{}", hex::encode(crate::tools::random::<32>())));
        let token = Token { name: name.unwrap_or(&id).to_owned(), id, role, created_at: self.runtime.now() };
        super::error::check_name("name", &token.name)?;
        self.runtime.write(|tx| {
            Ok(tx.run("INSERT INTO tokens VALUES (?1, ?2, ?3)", args![&hash(&secret), self.id, &to_json(&token)])?)
        })?;
        Ok((token, secret))
    }

    /// Each token, with its hash.
    pub(crate) fn tokens(&self) -> Result<Vec<(Token, String)>> {
        let mut tokens: Vec<(Token, String)> = self.runtime.read(|tx| {
            Ok(tx.rows("SELECT about, hash FROM tokens WHERE space = ?1", args![self.id], |row| {
                Ok((row.json(0)?, row.text(1).to_owned()))
            })?)
        })?;
        tokens.sort_by(|(a, _), (b, _)| a.id.cmp(&b.id));
        Ok(tokens)
    }

    /// By its id, or the token itself.
    pub(crate) fn revoke_token(&self, which: &str) -> Result<()> {
        let (_, found) = self
            .tokens()?
            .into_iter()
            .find(|(token, stored)| token.id == which || *stored == hash(which))
            .ok_or_else(|| Error::NotFound("there is no such token".to_owned()))?;
        self.runtime.write(|tx| Ok(tx.run("DELETE FROM tokens WHERE hash = ?1", args![&found]).map(drop)?))
    }
}

impl Runtime {
    pub(crate) fn token(&self, tx: &crate::store::Tx, hash: &str) -> Result<Option<(Workspace, Token)>> {
        Ok(tx.row("SELECT space, about FROM tokens WHERE hash = ?1", args![hash], |row| {
            Ok((Workspace { runtime: self.clone(), id: row.id(0) }, row.json(1)?))
        })?)
    }
}

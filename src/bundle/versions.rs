//! The versions of an app that a store keeps. Each file is stored once, under its hash, and checked when it is read.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::seal::sha256;
use super::{Listing, Seal};
use crate::source::{Files, SourceFile};
use crate::store::{Result, StoreError, Tx, args, from_json, to_json};
use crate::value::Id;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct About {
    pub version: String,
    pub checksum: String,
    /// `None` for a draft.
    pub seal: Option<Seal>,
    pub added: Timestamp,
}

pub fn all(tx: &Tx, app: Id) -> Result<Vec<(Id, About)>> {
    tx.rows("SELECT id, about FROM versions WHERE app = ?1 ORDER BY id", args![app], |row| {
        Ok((row.id(0), row.json(1)?))
    })
}

pub fn about(tx: &Tx, version: Id) -> Result<About> {
    tx.row("SELECT about FROM versions WHERE id = ?1", args![version], |row| row.json(0))?
        .ok_or_else(|| StoreError::Damaged("a version of the app is missing".to_owned()))
}

pub fn add(tx: &Tx, app: Id, about: &About, listing: &Listing, files: &Files) -> Result<Id> {
    let id = Id::fresh();
    for (file, hash) in files.values().zip(listing.files.values()) {
        tx.run(
            "INSERT INTO files VALUES (?1, ?2, ?3) ON CONFLICT (app, hash) DO NOTHING",
            args![app, hash, file.bytes()],
        )?;
    }
    tx.run("INSERT INTO versions VALUES (?1, ?2, ?3, ?4)", args![id, app, &to_json(about), &listing.canonical()])
        .map(|_| id)
}

/// The listing's text is what the checksum was taken of. `None` if it is no longer that.
pub fn listing(tx: &Tx, version: Id, about: &About) -> Result<Option<Listing>> {
    let check = |text: &str| {
        (sha256(text) == about.checksum && about.seal.as_ref().is_none_or(|seal| seal.check(&about.checksum).is_ok()))
            .then(|| from_json(text))
            .transpose()
    };
    Ok(tx.row("SELECT listing FROM versions WHERE id = ?1", args![version], |row| check(row.text(0)))?.flatten())
}

/// `None` if the stored file no longer has its hash.
pub fn file(tx: &Tx, app: Id, path: &str, hash: &str) -> Result<Option<Arc<SourceFile>>> {
    let found = tx.row("SELECT content FROM files WHERE app = ?1 AND hash = ?2", args![app, hash], |row| {
        Ok(SourceFile::exact(path, row.blob(0)))
    })?;
    Ok(found.filter(|file| file.hash() == hash))
}

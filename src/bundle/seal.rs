use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::keys::{Key, verifies};
use super::{BundleError, Result};
use crate::source::Files;

/// What a checksum covers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Listing {
    /// Paths to SHA-256 hashes.
    pub files: BTreeMap<String, String>,
    pub id: String,
    pub version: String,
}

/// A signature over `id|version|checksum`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Seal {
    pub id: String,
    pub version: String,
    pub checksum: String,
    /// The public key, in base64.
    pub signer: String,
    pub signature: String,
}

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

impl Listing {
    pub fn of(id: &str, version: &str, files: &Files) -> Self {
        Self {
            files: files.iter().map(|(path, file)| (path.clone(), file.hash())).collect(),
            id: id.to_owned(),
            version: version.to_owned(),
        }
    }

    /// RFC 8785 canonical JSON.
    pub fn canonical(&self) -> String {
        serde_json_canonicalizer::to_string(self).expect("a listing holds only text")
    }

    pub fn checksum(&self) -> String {
        sha256(self.canonical())
    }

    /// What is different in `now`, a line each.
    pub fn changes(&self, now: &Self) -> Vec<String> {
        let of_old = self.files.iter().filter_map(|(path, hash)| match now.files.get(path) {
            None => Some(format!("removed: {path}")),
            Some(found) => (found != hash).then(|| format!("changed: {path}")),
        });
        of_old
            .chain(now.files.keys().filter(|path| !self.files.contains_key(*path)).map(|path| format!("added: {path}")))
            .collect()
    }
}

impl Seal {
    pub fn new(listing: &Listing, key: &Key) -> Self {
        let seal = Self {
            id: listing.id.clone(),
            version: listing.version.clone(),
            checksum: listing.checksum(),
            signer: key.signer(),
            signature: String::new(),
        };
        Self { signature: key.sign(&seal.message()), ..seal }
    }

    fn message(&self) -> String {
        format!("{}|{}|{}", self.id, self.version, self.checksum)
    }

    /// That the signature is the signer's, and is over this checksum. Whether the signer is trusted is another matter.
    pub fn check(&self, checksum: &str) -> Result<()> {
        if !verifies(&self.signer, &self.message(), &self.signature) {
            return Err(BundleError::Untrusted(format!("the signature of {} {} is not valid", self.id, self.version)));
        }
        if self.checksum != checksum {
            return Err(BundleError::Untrusted(format!(
                "{} {} does not match its signed checksum",
                self.id, self.version
            )));
        }
        Ok(())
    }
}

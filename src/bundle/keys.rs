//! Ed25519 keys, as the PEM files that OpenSSL reads, and the keys that a workspace trusts.

use std::io::Write;
use std::path::{Path, PathBuf};

use base64::prelude::*;
use ed25519_dalek::pkcs8::spki::der::pem::LineEnding;
use ed25519_dalek::pkcs8::{DecodePrivateKey, DecodePublicKey, EncodePrivateKey, EncodePublicKey, KeypairBytes};
use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use sha2::{Digest, Sha256};

use super::{BundleError, Result};
use crate::source::folder::{FileError, read_file};
use crate::store::{self, Tx, args};
use crate::value::Id;

/// The environment variable that may hold a signing key's PEM text.
pub const KEY_VARIABLE: &str = "ASKFLOW_SIGNING_KEY";

pub struct Key(SigningKey);

fn pem_at(path: &Path) -> Result<String> {
    Ok(read_file(path, "key.yaml".to_owned())?.text().trim().to_owned())
}

impl Key {
    /// Writes `NAME.key`, for its owner alone, and `NAME.pub`. It overwrites neither.
    pub fn create(name: &Path) -> Result<(Self, [PathBuf; 2])> {
        let key = SigningKey::from_bytes(&crate::tools::random());
        // Without the public half this is PKCS #8 version 1, the form that OpenSSL 3.0 reads.
        let private = KeypairBytes { secret_key: key.to_bytes(), public_key: None }
            .to_pkcs8_pem(LineEnding::LF)
            .map(|pem| pem.to_string())
            .ok();
        let paths = ["key", "pub"].map(|extension| name.with_added_extension(extension));
        if let Some(path) = paths.iter().find(|path| path.exists()) {
            return Err(BundleError::Invalid(format!("{} is already there", path.display())));
        }
        for ((path, pem), mode) in
            paths.iter().zip([private, key.verifying_key().to_public_key_pem(LineEnding::LF).ok()]).zip([0o600, 0o644])
        {
            let mut options = std::fs::OpenOptions::new();
            #[cfg(unix)]
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, mode);
            let pem = pem.ok_or_else(|| BundleError::Invalid("the key could not be encoded".to_owned()))?;
            options
                .write(true)
                .create_new(true)
                .open(path)
                .and_then(|mut file| file.write_all(pem.as_bytes()))
                .map_err(FileError::at(path))?;
        }
        Ok((Self(key), paths))
    }

    /// From the file, or else from [`KEY_VARIABLE`].
    pub fn load(path: Option<&Path>) -> Result<Self> {
        let (pem, place) = match (path, std::env::var(KEY_VARIABLE)) {
            (Some(path), _) => (pem_at(path)?, path.display().to_string()),
            (None, Ok(pem)) => (pem, KEY_VARIABLE.to_owned()),
            _ => {
                return Err(BundleError::Invalid(format!(
                    "a signing key is needed: pass `--key FILE`, or put its text in {KEY_VARIABLE}"
                )));
            }
        };
        SigningKey::from_pkcs8_pem(pem.trim())
            .map(Self)
            .map_err(|_| BundleError::Invalid(format!("{place} is not an Ed25519 private key in PEM form")))
    }

    /// The public key, in base64.
    pub fn signer(&self) -> String {
        BASE64_STANDARD.encode(self.0.verifying_key())
    }

    pub fn sign(&self, message: &str) -> String {
        BASE64_STANDARD.encode(self.0.sign(message.as_bytes()).to_bytes())
    }
}

pub fn read_public(path: &Path) -> Result<String> {
    let key = VerifyingKey::from_public_key_pem(&pem_at(path)?).ok().filter(|key| !key.is_weak());
    key.map(|key| BASE64_STANDARD.encode(key)).ok_or_else(|| {
        BundleError::Invalid(format!("{} is not an Ed25519 public key in PEM form; give the .pub file", path.display()))
    })
}

pub fn verifies(signer: &str, message: &str, signature: &str) -> bool {
    let key = BASE64_STANDARD.decode(signer).ok().and_then(|bytes| VerifyingKey::try_from(&bytes[..]).ok());
    let signature = BASE64_STANDARD.decode(signature).ok().and_then(|bytes| Signature::from_slice(&bytes).ok());
    key.zip(signature).is_some_and(|(key, signature)| key.verify_strict(message.as_bytes(), &signature).is_ok())
}

/// A short name for a public key.
pub fn fingerprint(signer: &str) -> String {
    hex::encode(&Sha256::digest(BASE64_STANDARD.decode(signer).unwrap_or_default())[..16])
}

pub fn trust(tx: &Tx, space: Id, signer: &str, name: &str) -> store::Result<()> {
    tx.run(
        "INSERT INTO trusted_keys VALUES (?1, ?2, ?3) ON CONFLICT (space, key) DO UPDATE SET name = ?3",
        args![space, signer, name],
    )
    .map(drop)
}

pub fn distrust(tx: &Tx, space: Id, signer: &str) -> store::Result<()> {
    tx.run("DELETE FROM trusted_keys WHERE space = ?1 AND key = ?2", args![space, signer]).map(drop)
}

/// Each trusted key, with its name.
pub fn trusted(tx: &Tx, space: Id) -> store::Result<Vec<(String, String)>> {
    tx.rows("SELECT key, name FROM trusted_keys WHERE space = ?1 ORDER BY key", args![space], |row| {
        Ok((row.text(0).to_owned(), row.text(1).to_owned()))
    })
}

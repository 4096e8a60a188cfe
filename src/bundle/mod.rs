//! Checksums, signatures, bundles, marketplaces, and the versions that a store keeps.

pub mod index;
pub mod keys;
mod pack;
mod seal;
pub mod versions;

pub use pack::{Package, pack, sign, signed_folder};
pub use seal::{Listing, Seal};

use crate::source::Diagnostic;
use crate::source::folder::FileError;

/// Why something could not be signed, packed, verified or fetched.
#[derive(Debug, thiserror::Error)]
pub enum BundleError {
    /// It is not what it should be.
    #[error("{0}")]
    Invalid(String),
    /// Its signature is missing, wrong or not trusted.
    #[error("{0}")]
    Untrusted(String),
    /// The app has errors or secrets.
    #[error("the app has {} findings that must be fixed first", .0.len())]
    Findings(Vec<Diagnostic>),
}

impl From<FileError> for BundleError {
    fn from(error: FileError) -> Self {
        Self::Invalid(error.to_string())
    }
}

pub type Result<T> = std::result::Result<T, BundleError>;

/// Replaces a file in one step, so that nobody ever sees half of it.
pub fn write_whole(
    path: &std::path::Path,
    write: impl FnOnce(&mut dyn std::io::Write) -> std::io::Result<()>,
) -> std::result::Result<(), FileError> {
    let attempt = || {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
        let mut file = builder.tempfile_in(std::path::absolute(path)?.parent().unwrap_or(path))?;
        write(&mut file)?;
        file.as_file().sync_all()?;
        file.persist(path).map(drop).map_err(|failed| failed.error)
    };
    attempt().map_err(FileError::at(path))
}

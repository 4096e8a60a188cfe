use crate::bundle::BundleError;
use crate::engine::launch::InputErrors;
use crate::records::Failure;
use crate::records::import::Problem;
use crate::source::Diagnostic;
use crate::source::folder::FileError;
use crate::store::{Retryable, StoreError};

fn lines(items: &[impl ToString]) -> String {
    items.iter().map(|item| format!("\n  {}", item.to_string())).collect()
}

/// Why something was not done. Nothing has changed. A run that fails is no error: see [`Status`](crate::Status).
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The request makes no sense, or a file cannot be read.
    #[error("{0}")]
    Invalid(String),
    /// There is no such app, flow, run or person, or it is somebody else's.
    #[error("{0}")]
    NotFound(String),
    /// A signature, a key's trust or a permission stands in the way.
    #[error("{0}")]
    Refused(String),
    /// The run is not waiting for this.
    #[error("{0}")]
    NotWaiting(String),
    /// A launch's inputs were refused.
    #[error("{0}")]
    Inputs(Box<InputErrors>),
    /// The flow or the app has errors.
    #[error("there are errors:{}", lines(.0))]
    Findings(Vec<Diagnostic>),
    /// A file's rows were refused.
    #[error("{file} was not imported:{}", lines(.problems))]
    Rows {
        /// The file's path.
        file: String,
        /// What is wrong with it.
        problems: Vec<Problem>,
    },
    /// Stored records or waiting runs do not fit another version of the app.
    #[error("the stored data does not fit this version:{}", lines(.0))]
    Violations(Vec<String>),
    /// The database failed.
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// A result whose error is askflow's.
pub type Result<T> = std::result::Result<T, Error>;

impl Retryable for Error {
    fn is_conflict(&self) -> bool {
        matches!(self, Self::Store(error) if error.is_conflict())
    }
}

impl From<BundleError> for Error {
    fn from(error: BundleError) -> Self {
        match error {
            BundleError::Invalid(why) => Self::Invalid(why),
            BundleError::Untrusted(why) => Self::Refused(why),
            BundleError::Findings(findings) => Self::Findings(findings),
        }
    }
}

impl From<FileError> for Error {
    fn from(error: FileError) -> Self {
        Self::Invalid(error.to_string())
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Refused(refusal) => Self::Invalid(refusal.reason),
            Failure::Store(error) => Self::Store(error),
        }
    }
}

pub(super) fn check_name(what: &str, name: &str) -> Result<()> {
    let limit = crate::source::limits::NAME_BYTES;
    crate::trust::Identity::is_name(name)
        .then_some(())
        .ok_or_else(|| Error::Invalid(format!("the {what} must be 1 to {limit} bytes, with no control characters")))
}

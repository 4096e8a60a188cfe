use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use sha2::{Digest, Sha256};

/// An app's files, by their `/`-separated path inside the app.
pub type Files = BTreeMap<String, Arc<SourceFile>>;

/// One file of an app. Text is held as UTF-8 with `\n` line ends, so it hashes the same however it was saved.
#[derive(Debug)]
pub struct SourceFile {
    /// The path inside the app.
    pub path: String,
    /// The path as a diagnostic shows it.
    pub shown: String,
    content: Result<String, Vec<u8>>,
    line_starts: OnceLock<Vec<usize>>,
}

impl SourceFile {
    /// A file as an editor saved it.
    pub fn saved(path: String, shown: String, bytes: Vec<u8>) -> Arc<Self> {
        let (text, _, binary) = encoding_rs::UTF_8.decode(&bytes);
        let content = if binary { Err(bytes) } else { Ok(text.replace("\r\n", "\n")) };
        Arc::new(Self { path, shown, content, line_starts: OnceLock::new() })
    }

    /// A file whose bytes are already in the form that [`Self::bytes`] gives.
    pub fn exact(path: &str, bytes: impl Into<Vec<u8>>) -> Arc<Self> {
        let content = String::from_utf8(bytes.into()).map_err(|error| error.into_bytes());
        Arc::new(Self { path: path.to_owned(), shown: path.to_owned(), content, line_starts: OnceLock::new() })
    }

    pub fn is_text(&self) -> bool {
        self.content.is_ok()
    }

    /// The text; empty for a binary file.
    pub fn text(&self) -> &str {
        self.content.as_deref().unwrap_or_default()
    }

    pub fn bytes(&self) -> &[u8] {
        self.content.as_ref().map_or_else(Vec::as_slice, String::as_bytes)
    }

    pub fn hash(&self) -> String {
        hex::encode(Sha256::digest(self.bytes()))
    }

    pub fn extension(&self) -> String {
        self.name().rsplit_once('.').map_or_else(String::new, |(_, extension)| extension.to_lowercase())
    }

    pub fn is_yaml(&self) -> bool {
        matches!(self.extension().as_str(), "yaml" | "yml")
    }

    fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    pub fn stem(&self) -> &str {
        self.name().rsplit_once('.').map_or(self.name(), |(stem, _)| stem)
    }

    /// The app's top-level folder that holds the file; empty at the root.
    pub fn folder(&self) -> &str {
        self.path.split_once('/').map_or("", |(folder, _)| folder)
    }

    /// The line and column, both from 1, of a byte offset.
    pub fn position(&self, offset: usize) -> (usize, usize) {
        let offset = self.text().floor_char_boundary(offset);
        let line = self.line_starts().partition_point(|start| *start <= offset);
        (line, self.text()[self.line_starts()[line - 1]..offset].chars().count() + 1)
    }

    /// The line that holds a byte offset, and the offset at which it starts.
    pub fn line_at(&self, offset: usize) -> (&str, usize) {
        let starts = self.line_starts();
        let next = starts.partition_point(|start| *start <= offset);
        let end = starts.get(next).map_or(self.text().len(), |start| start - 1);
        (&self.text()[starts[next - 1]..end], starts[next - 1])
    }

    fn line_starts(&self) -> &[usize] {
        self.line_starts
            .get_or_init(|| [0].into_iter().chain(self.text().match_indices('\n').map(|(at, _)| at + 1)).collect())
    }
}

//! What the fuzz targets share. Each goes through the public API, and fails only by panicking or hanging.

use std::path::PathBuf;
use std::sync::LazyLock;

use askflow::{Options, Runtime, Workspace};

/// Writes the process's one flow file.
pub fn flow_file(content: impl AsRef<[u8]>) -> PathBuf {
    static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().expect("a folder"));
    let path = FOLDER.path().join("f.yaml");
    std::fs::write(&path, content).expect("a file");
    path
}

pub fn empty_workspace() -> Workspace {
    Runtime::open(":memory:", Options::default()).and_then(|runtime| runtime.workspace("t", "w")).expect("a store")
}

//! Any bytes as a bundle. Start it from `tests/fixtures/format-1`, whose signer it trusts.
#![no_main]

use std::sync::LazyLock;

use askflow::{InstallOptions, Workspace};

static WORKSPACE: LazyLock<Workspace> = LazyLock::new(|| {
    let workspace = askflow_fuzz::empty_workspace();
    let key = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures/format-1/signer.pub");
    workspace.trust(key.as_ref(), "maker").expect("a key");
    workspace
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(plan) = WORKSPACE.install(bytes, &InstallOptions { dry_run: true, ..InstallOptions::default() }) {
        assert_eq!((plan.id.as_str(), plan.version.as_str()), ("waits", "1.0.0"));
    }
});

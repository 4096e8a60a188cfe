//! Runs the binary in a folder and database of its own, as a user would.
#![allow(dead_code, reason = "each test file uses a part of this module")]

pub mod mock;
pub mod postgres;
pub mod served;

use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::Value;

pub const BINARY: &str = env!("CARGO_BIN_EXE_askflow");

/// A path inside the repository.
pub fn repo(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A path inside `../shared`. Tests that use it are `#[ignore]`d, and `.ci/run` runs them.
pub fn shared(path: &str) -> PathBuf {
    repo("../shared").join(path)
}

/// A temporary working folder, with the database that commands use by default.
pub struct Sandbox {
    folder: tempfile::TempDir,
    pub db: String,
}

impl Sandbox {
    /// On PostgreSQL when `ASKFLOW_TEST_ON_POSTGRES` is set, so that one suite tests both stores.
    pub fn new() -> Self {
        if std::env::var_os("ASKFLOW_TEST_ON_POSTGRES").is_some() { Self::on_postgres() } else { Self::on_sqlite() }
    }

    pub fn on_postgres() -> Self {
        Self { db: postgres::new_database(), ..Self::on_sqlite() }
    }

    pub fn on_sqlite() -> Self {
        let folder = tempfile::tempdir().expect("a temporary folder");
        let db = folder.path().join("askflow.db").display().to_string();
        Self { folder, db }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().expect("a parent folder")).expect("a folder");
        std::fs::write(&path, content).expect("a written file");
        path
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).expect("a readable file")
    }

    /// Copies the folder `from` to `name` in the sandbox.
    pub fn copy(&self, from: impl AsRef<Path>, name: &str) {
        for entry in walkdir::WalkDir::new(&from).into_iter().flatten().filter(|entry| entry.file_type().is_file()) {
            let inside = entry.path().strip_prefix(&from).expect("a path inside the folder");
            self.write(&format!("{name}/{}", inside.display()), std::fs::read(entry.path()).expect("a readable file"));
        }
    }

    /// Replaces the first `old` in a file, which must hold it.
    pub fn edit(&self, name: &str, old: &str, new: &str) {
        let text = self.read(name);
        assert!(text.contains(old), "{name} does not hold {old:?}");
        self.write(name, text.replacen(old, new, 1));
    }

    /// Any program, set to run in the sandbox with `askflow` on its `PATH`.
    pub fn program(&self, program: &str) -> Command {
        let binaries = Path::new(BINARY).parent().expect("the binary's folder").display();
        let mut command = Command::new(program);
        command.current_dir(self.folder.path()).stdin(Stdio::null());
        command.env("PATH", format!("{binaries}:{}", std::env::var("PATH").unwrap_or_default()));
        command.env("ASKFLOW_DB", &self.db).env("TZ", "UTC").env("NO_COLOR", "1");
        command
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(BINARY);
        command.args(args);
        command
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        self.command(args).output().expect("the binary starts").into()
    }

    /// Runs a line of `sh`, in which `askflow` is the binary.
    pub fn sh(&self, line: &str) -> Ran {
        self.program("sh").args(["-c", line]).output().expect("sh starts").into()
    }

    /// Runs the commands at the same time.
    pub fn together(&self, lines: impl IntoIterator<Item = String>) -> Vec<Ran> {
        let spawn = |line: String| {
            self.program("sh")
                .args(["-c", &line])
                .stdout(Stdio::piped())
                .stderr(Stdio::piped())
                .spawn()
                .expect("sh starts")
        };
        let children: Vec<_> = lines.into_iter().map(spawn).collect();
        children.into_iter().map(|child| child.wait_with_output().expect("an exit").into()).collect()
    }

    /// Writes an app's files into `app/`. A line `--- PATH` starts each; the manifest allows everything unless given.
    pub fn with_app(self, files: &str) -> Self {
        let permissions = "[storage.read, storage.write, storage.update, storage.delete]";
        self.write("app/manifest.yaml", format!("id: app\nversion: 1.0.0\npermissions: {permissions}\n"));
        for file in files.split("\n--- ").skip(1) {
            let (path, text) = file.split_once('\n').expect("a path and its text");
            self.write(&format!("app/{path}"), format!("{text}\n"));
        }
        self
    }

    /// Copies one of the example apps, under its own name.
    pub fn with_example(self, name: &str) -> Self {
        self.copy(repo("flows").join(name), name);
        self
    }

    /// Runs a command that must exit with 0.
    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> Ran {
        self.run(args).exits(0)
    }

    /// Every record of an entity.
    #[track_caller]
    pub fn records(&self, target: &str, entity: &str) -> Vec<Value> {
        self.ok(&["--json", "data", "list", target, entity]).lines()
    }
}

/// A finished command.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    /// Checks that either stream holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "{text:?} is not in:\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(
            !self.stdout.contains(text) && !self.stderr.contains(text),
            "{text:?} is in:\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|why| panic!("{why}: {self:?}"))
    }

    /// Standard output as JSON Lines.
    #[track_caller]
    pub fn lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).expect("a line of JSON")).collect()
    }

    /// The payloads of the `--json` events of one kind.
    pub fn events(&self, kind: &str) -> Vec<Value> {
        self.lines().into_iter().filter(|event| event["kind"] == kind).map(|event| event["payload"].clone()).collect()
    }

    /// The root run's id, from `--json` events.
    #[track_caller]
    pub fn run_id(&self) -> String {
        self.lines()[0]["root_run_id"].as_str().expect("an event with a run id").to_owned()
    }
}

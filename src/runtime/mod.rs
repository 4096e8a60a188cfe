//! Turns: lock, load, step, perform effects, commit. Timers and events. This is the public API.

mod activate;
mod commands;
mod conversation;
mod data;
mod driver;
mod error;
mod explain;
mod install;
mod jobs;
mod knowledge;
mod loaded;
mod people;
mod redact;
mod request;
mod runs;
mod segment;
pub mod tokens;
mod waits;
mod workspace;
mod world;

use std::path::Path;
use std::sync::{Arc, OnceLock};

pub use commands::{Act, Command};
pub use data::Listing;
pub use driver::Progress;
pub use error::{Error, Result};
pub use install::{InstallOptions, Plan};
use jiff::Timestamp;
pub use loaded::{Installed, Version};
use parking_lot::Mutex;
pub use request::{Answer, Message, Start, Turn};
pub use runs::{RunFilter, Verdict};
pub use workspace::{App, Workspace};

use crate::store::{Store, Tx};
use crate::tools::{Config, LibraryTool, Stand, Toolbox};
use crate::understand::Embedder;

/// A store, a clock and the tools. It is cheap to clone, and safe to share between threads.
#[derive(Clone)]
pub struct Runtime(Arc<Shared>);

struct Shared {
    store: Store,
    tools: Toolbox,
    clock: Mutex<Option<Timestamp>>,
    caches: loaded::Caches,
    embedder_name: Option<String>,
    embedder: OnceLock<std::result::Result<Box<dyn Embedder>, String>>,
    /// Keeps nothing in memory from one commit to the next, as if the process had been restarted.
    forgetful: bool,
    results: Mutex<Option<Vec<(String, serde_json::Value)>>>,
}

/// What a [`Runtime`] is opened with.
#[derive(Default)]
pub struct Options {
    tools: Toolbox,
    now: Option<Timestamp>,
    embedder: Option<String>,
    forgetful: bool,
}

impl Options {
    /// Registers a function as the tool `name`.
    pub fn tool(mut self, name: &str, tool: LibraryTool) -> Self {
        self.tools.library.insert(name.to_owned(), tool);
        self
    }

    /// Gives the operator's commands, code sender and model.
    pub fn config(mut self, config: Config) -> Self {
        self.tools.config = config;
        self
    }

    /// Fixes the clock.
    pub fn now(self, now: Option<Timestamp>) -> Self {
        Self { now, ..self }
    }

    /// Names a sentence-embedding model, or its folder. It is loaded when routing or search first needs it.
    pub fn embedder(self, embedder: Option<String>) -> Self {
        Self { embedder, ..self }
    }

    pub(crate) fn for_tests(mut self, stand_in: Arc<Stand>, forgetful: bool) -> Self {
        self.tools.stand_in = Some(stand_in);
        Self { forgetful, ..self }
    }
}

impl Runtime {
    /// Opens a SQLite file, `:memory:`, or a `postgres://` URL.
    pub fn open(database: &str, options: Options) -> Result<Self> {
        Ok(Self::on(Store::open(database)?, options))
    }

    fn on(store: Store, Options { tools, now, embedder: embedder_name, forgetful }: Options) -> Self {
        let (caches, embedder, results) = Default::default();
        Self(Arc::new(Shared {
            store,
            tools,
            clock: Mutex::new(now),
            caches,
            embedder_name,
            embedder,
            forgetful,
            results,
        }))
    }

    /// From now on, keeps what each outside call gives, as a test case would mock it.
    pub(crate) fn keep_results(&self) {
        *self.0.results.lock() = Some(Vec::new());
    }

    pub(crate) fn kept_results(&self) -> Vec<(String, serde_json::Value)> {
        self.0.results.lock().take().unwrap_or_default()
    }

    /// The time, to the millisecond.
    pub fn now(&self) -> Timestamp {
        let now = self.0.clock.lock().unwrap_or_else(Timestamp::now);
        Timestamp::from_millisecond(now.as_millisecond()).unwrap_or(now)
    }

    /// Fixes the clock at `now`.
    pub fn set_now(&self, now: Timestamp) {
        *self.0.clock.lock() = Some(now);
    }

    /// Copies the whole store, as of one moment, to a new SQLite file or into an empty PostgreSQL database.
    pub fn back_up(&self, destination: &str) -> Result<()> {
        if destination.contains("://") {
            return Ok(self.0.store.copy_into(&Store::open(destination)?).map(drop)?);
        }
        let (path, partial) = (Path::new(destination), format!("{destination}.{}.partial", std::process::id()));
        if path.exists() {
            return Err(Error::Invalid(format!("{destination} is already there; give a new file")));
        }
        let finish = || {
            std::fs::File::open(&partial)
                .and_then(|file| file.sync_all())
                .and_then(|()| std::fs::rename(&partial, path))
        };
        let done = self
            .0
            .store
            .back_up(Path::new(&partial))
            .map_err(Error::from)
            .and_then(|()| Ok(finish().map_err(crate::source::folder::FileError::at(path))?));
        done.inspect_err(|_| drop(std::fs::remove_file(&partial)))
    }

    pub(crate) fn store(&self) -> &Store {
        &self.0.store
    }

    pub(crate) fn tools(&self) -> &Toolbox {
        &self.0.tools
    }

    pub(crate) fn write<T>(&self, work: impl FnMut(&Tx) -> Result<T>) -> Result<T> {
        let result = self.0.store.write(work);
        if self.0.forgetful {
            self.0.caches.clear();
        }
        result
    }

    pub(crate) fn read<T>(&self, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        self.0.store.read(work)
    }

    pub(crate) fn embedder(&self) -> Result<Option<&dyn Embedder>> {
        let Some(name) = &self.0.embedder_name else { return Ok(None) };
        let loaded = self.0.embedder.get_or_init(|| crate::tools::load_embedder(name));
        loaded.as_deref().map(Some).map_err(|why| Error::Invalid(format!("the embedder could not be loaded: {why}")))
    }
}

//! Tools that a Rust program registers.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use super::{Errand, failed};
use crate::compile::App;
use crate::engine::{CallOutcome, Note, Run};
use crate::value::Value;

/// How a running tool reaches the runtime.
pub trait Host {
    /// The run, as it was when the call began.
    fn run(&self) -> &Run;
    fn step(&self) -> &str;
    /// Commits the note before it returns.
    fn note(&self, note: Note) -> Result<(), String>;
    fn transcript(&self, scope: &str) -> Result<Vec<Value>, String>;
}

type Function = dyn Fn(&Json, &ToolContext) -> Result<Json, ToolError> + Send + Sync;

/// A Rust function that flows can call as a tool.
#[derive(Clone)]
pub struct LibraryTool {
    function: Arc<Function>,
    pub(super) idempotent: bool,
}

/// Why a library tool did not give a result.
#[derive(Debug, thiserror::Error)]
pub enum ToolError {
    /// The step fails, for this reason.
    #[error("{0}")]
    Failed(String),
    /// From [`ToolContext::request_approval`]. Pass it on with `?`.
    #[error("the tool waits for an approval")]
    Paused(Json),
}

impl From<String> for ToolError {
    fn from(reason: String) -> Self {
        Self::Failed(reason)
    }
}

impl LibraryTool {
    /// A tool that gets its parameters and a context. After a crash in the middle of it, its run needs attention.
    pub fn new(function: impl Fn(&Json, &ToolContext) -> Result<Json, ToolError> + Send + Sync + 'static) -> Self {
        Self { function: Arc::new(function), idempotent: false }
    }

    /// Says that running it again is harmless, so that after a crash it is replayed from its finished sub-steps.
    pub fn idempotent(self) -> Self {
        Self { idempotent: true, ..self }
    }

    pub(super) fn call(&self, parameters: Json, errand: &Errand) -> CallOutcome {
        let context = ToolContext { errand, approvals: Cell::new(0), scopes: Mutex::default() };
        match std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| (self.function)(&parameters, &context))) {
            Ok(Ok(result)) => CallOutcome::Done((&result).into()),
            Ok(Err(ToolError::Paused(payload))) => CallOutcome::NeedsApproval((&payload).into()),
            Ok(Err(ToolError::Failed(reason))) => CallOutcome::Failed { reason, transient: true },
            Err(_) if self.idempotent => failed("it panicked"),
            Err(_) => CallOutcome::Unknown("it panicked".to_owned()),
        }
    }
}

/// What a library tool knows of its run, and what it can do to it.
pub struct ToolContext<'a> {
    errand: &'a Errand<'a>,
    approvals: Cell<usize>,
    scopes: Mutex<Vec<String>>,
}

impl ToolContext<'_> {
    /// The run's final inputs, with their defaults applied.
    pub fn run_parameters(&self) -> Json {
        Value::from(self.errand.host.run().inputs.clone()).to_json()
    }

    /// The id of the run.
    pub fn run_id(&self) -> String {
        self.errand.host.run().id.as_run().into()
    }

    /// The run that called this one, unless this one is a root.
    pub fn parent_run_id(&self) -> Option<String> {
        self.errand.host.run().parent().map(|id| id.as_run().into())
    }

    /// The outermost run of the tree.
    pub fn root_run_id(&self) -> String {
        self.errand.host.run().root().as_run().into()
    }

    /// The calling steps from the root down, and then this one.
    pub fn step_path(&self) -> Vec<String> {
        let callers =
            self.errand.host.run().caller.iter().filter(|caller| !caller.isolated).flat_map(|caller| &caller.path);
        callers.map(|step| step.to_string()).chain([self.errand.host.step().to_owned()]).collect()
    }

    /// A key that is the same on every attempt at this call.
    pub fn idempotency_key(&self) -> &str {
        &self.errand.call.key
    }

    /// Whether the run, or one above it, has been cancelled, or the step has timed out.
    pub fn is_cancelled(&self) -> bool {
        self.errand.cancelled.load(Ordering::Relaxed)
    }

    /// Records a custom event. The names of a run's own events are refused.
    pub fn emit(&self, name: &str, payload: &Json) -> Result<(), ToolError> {
        if App::is_lifecycle_event(name) {
            return Err(format!("`{name}` is one of a run's own events").into());
        }
        Ok(self.errand.host.note(Note::Emit { name: name.into(), payload: payload.into() })?)
    }

    /// Names the run. A blank title is ignored.
    pub fn set_title(&self, title: &str) -> Result<(), ToolError> {
        Ok(self.errand.host.note(Note::Title(title.to_owned()))?)
    }

    /// Runs `work` once: when the tool is run again, the recorded result is given back instead.
    pub fn step<T: Serialize + DeserializeOwned>(
        &self,
        name: &str,
        work: impl FnOnce() -> Result<T, ToolError>,
    ) -> Result<T, ToolError> {
        let unusable = |why: serde_json::Error| format!("the result of `{name}` is not JSON of its type: {why}");
        if let Some(recorded) = self.errand.call.journal.text(name) {
            return Ok(serde_json::from_str(recorded).map_err(unusable)?);
        }
        let result = work()?;
        self.errand.host.note(Note::Journal {
            name: name.into(),
            value: serde_json::to_string(&result).map_err(unusable)?.into(),
        })?;
        Ok(result)
    }

    /// Parks the run until an admin decides. Once approved, the tool runs again from its start, and this gives
    /// the decision; so put whatever comes before it in [`Self::step`]. A rejection ends the run.
    pub fn request_approval(&self, payload: Json) -> Result<Json, ToolError> {
        let decision =
            self.errand.call.journal.get(&format!("$approval{}", self.approvals.replace(self.approvals.get() + 1)));
        decision.map(Value::to_json).ok_or(ToolError::Paused(payload))
    }

    /// A memory scope that every run under the same root shares.
    pub fn root_scope(&self, suffix: &str) -> String {
        format!("{}:{suffix}", self.root_run_id())
    }

    /// A memory scope of this run alone.
    pub fn run_scope(&self, suffix: &str) -> String {
        format!("{}:{suffix}", self.run_id())
    }

    /// The chat messages in a scope.
    pub fn load_memory(&self, scope: &str) -> Result<Vec<Json>, ToolError> {
        self.touch(scope, None)?;
        Ok(self.errand.host.transcript(scope)?.iter().map(Value::to_json).collect())
    }

    /// Replaces the chat messages in a scope.
    pub fn save_memory(&self, scope: &str, messages: &[Json]) -> Result<(), ToolError> {
        self.touch(scope, Some(messages.iter().map(Value::from).collect()))
    }

    /// The scopes that this call has loaded or saved. The run's log has them too.
    pub fn accessed_memory_scopes(&self) -> Vec<String> {
        self.scopes.lock().clone()
    }

    fn touch(&self, scope: &str, messages: Option<Vec<Value>>) -> Result<(), ToolError> {
        if ![self.root_scope(""), self.run_scope("")].iter().any(|own| scope.starts_with(own)) {
            return Err(format!("`{scope}` is not a scope of this run").into());
        }
        let mut scopes = self.scopes.lock();
        if scopes.iter().all(|known| known != scope) {
            scopes.push(scope.to_owned());
        }
        Ok(self.errand.host.note(Note::Transcript { scope: scope.to_owned(), messages })?)
    }
}

//! Outside work: HTTP tools, commands, models and library tools. None of it is ever given a transaction.

pub mod client;
mod command;
mod config;
mod embedder;
mod http;
mod library;
mod model;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

pub use config::Config;
pub use embedder::load as load_embedder;
pub use http::{response_of, secret_of};
pub use library::{Host, LibraryTool, ToolContext, ToolError};
use serde_json::json;

use crate::compile::{App, Catalog};
use crate::engine::{Call, CallOutcome, Target, hash_code};
use crate::store::apps::Binding;
use crate::value::{Locale, Map, Value};

/// Stands in for everything outside, in tests.
pub type Stand = dyn Fn(&Call, &App) -> CallOutcome + Send + Sync;

/// The tools that the operator and the host program provide.
#[derive(Clone, Default)]
pub struct Toolbox {
    pub config: Config,
    pub library: BTreeMap<String, LibraryTool>,
    pub stand_in: Option<Arc<Stand>>,
}

/// What surrounds one call.
pub struct Errand<'a> {
    pub call: &'a Call,
    pub app: &'a App,
    pub connections: &'a BTreeMap<String, Binding>,
    pub locale: &'a Locale,
    pub cancelled: &'a AtomicBool,
    pub host: &'a dyn Host,
}

impl Errand<'_> {
    fn timeout(&self) -> Duration {
        Duration::from_millis(self.call.timeout_ms)
    }
}

fn failed(reason: impl Into<String>) -> CallOutcome {
    CallOutcome::Failed { reason: reason.into(), transient: false }
}

/// What the engine keeps of a one-time code.
pub fn code_receipt(code: &str) -> Value {
    let salt = hex::encode(random::<16>());
    Map::new().with("hash", hash_code(&salt, code)).with("salt", salt).into()
}

/// A call's name and outcome, as a test case would mock them.
pub fn as_mock(errand: &Errand, outcome: &CallOutcome) -> Option<(String, serde_json::Value)> {
    let mock = match (outcome, &errand.call.target) {
        (_, Target::SendCode { .. }) | (CallOutcome::NeedsApproval(_), _) => return None,
        (CallOutcome::Unknown(_), _) => json!({"times_out": true}),
        (
            CallOutcome::Failed { reason, .. } | CallOutcome::NotDone { reason, .. } | CallOutcome::Unusable(reason),
            _,
        ) => json!({"fails": reason}),
        (CallOutcome::Done(response), Target::Model { .. }) => {
            let call = |call: &Value| {
                Some((
                    call.at("function.name")?.canonical().into(),
                    serde_json::from_str(call.at("function.arguments")?.as_str()?).ok()?,
                ))
            };
            let calls: serde_json::Map<_, _> = response
                .at("choices.0.message.tool_calls")
                .and_then(Value::as_items)
                .unwrap_or_default()
                .iter()
                .filter_map(call)
                .collect();
            json!({"returns": response.at("choices.0.message.content").map(Value::canonical).unwrap_or_default(), "calls": calls})
        }
        (CallOutcome::Done(result), Target::Http { tool, .. }) => {
            let response = &errand.app.tools.get(tool.as_str())?.response;
            let found = result.as_items().map_or(result.clone(), |items| items.to_vec().into());
            let path = response.items.iter().chain(&response.item).take(1).flat_map(|path| path.rsplit('.'));
            json!({"returns": path.fold(found.to_json(), |inner, key| json!({key: inner}))})
        }
        (CallOutcome::Done(result), _) => json!({"returns": result.to_json()}),
    };
    Some((errand.call.target.name().to_owned(), mock))
}

/// Bytes from the operating system's generator.
pub fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the operating system provides randomness");
    bytes
}

impl Toolbox {
    pub fn catalog(&self) -> Catalog {
        self.config.commands.keys().chain(self.library.keys()).cloned().collect()
    }

    /// `Some` if the tool is provided, with whether it may be repeated.
    pub fn provides(&self, name: &str) -> Option<bool> {
        let own = self.library.get(name).map(|tool| tool.idempotent);
        own.or(self.config.commands.get(name).map(|command| command.idempotent))
            .or(self.stand_in.as_ref().map(|_| false))
    }

    /// Why a call could not even be tried.
    pub fn lacks(&self, target: &Target, app: &App, connections: &BTreeMap<String, Binding>) -> Option<String> {
        match target {
            _ if self.stand_in.is_some() => None,
            Target::Http { tool, .. } => {
                let name = &app.tools.get(tool.as_str())?.connection;
                let how = format!("`askflow apps configure APP --connection {name} --url URL --secret-env VAR`");
                connections
                    .get(name)
                    .is_none_or(|bound| bound.url.is_none())
                    .then(|| format!("the connection `{name}` is not bound; run {how}"))
            }
            Target::Operator { tool, .. } => {
                self.provides(tool).is_none().then(|| format!("the operator's configuration has no command `{tool}`"))
            }
            Target::Model { .. } => self
                .config
                .model
                .is_none()
                .then(|| "no model is configured; set ASKFLOW_MODEL_URL and ASKFLOW_MODEL".to_owned()),
            Target::SendCode { .. } => self
                .config
                .code_sender
                .is_none()
                .then(|| "the operator's configuration has no `code_sender`".to_owned()),
        }
    }

    pub fn perform(&self, errand: &Errand) -> CallOutcome {
        if let Some(stand_in) = &self.stand_in {
            return stand_in(errand.call, errand.app);
        }
        match &errand.call.target {
            Target::Http { tool, call, person } => http::call(tool, call, person, errand),
            Target::Operator { tool, call } => {
                self.operator(tool, Value::from(call.parameters().clone()).to_json(), errand)
            }
            Target::Model { request, .. } => self.complete(request.to_json(), errand.timeout()),
            Target::SendCode { via, to } => {
                let code = format!("{:06}", u64::from_le_bytes(random()) % 1_000_000);
                let letter = json!({"via": via, "to": to, "code": code, "message": errand.locale.say("code_message", &[("code", &code)])});
                match self.operator(self.config.code_sender.as_deref().unwrap_or_default(), letter, errand) {
                    CallOutcome::Done(_) | CallOutcome::Unusable(_) => CallOutcome::Done(code_receipt(&code)),
                    CallOutcome::Failed { reason, .. }
                    | CallOutcome::Unknown(reason)
                    | CallOutcome::NotDone { reason, .. } => failed(reason.replace(&code, "[code]")),
                    CallOutcome::NeedsApproval(_) => failed("the code sender cannot ask for approval"),
                }
            }
        }
    }

    /// One chat-completions request.
    pub fn complete(&self, request: serde_json::Value, timeout: Duration) -> CallOutcome {
        self.config
            .model
            .as_ref()
            .map_or_else(|| failed("no model is configured"), |endpoint| model::complete(endpoint, request, timeout))
    }

    fn operator(&self, name: &str, parameters: serde_json::Value, errand: &Errand) -> CallOutcome {
        match (self.library.get(name), self.config.commands.get(name)) {
            (Some(tool), _) => tool.call(parameters, errand),
            (_, Some(command)) => command::run(command, &parameters, errand),
            _ => failed(format!("the operator's configuration has no command `{name}`")),
        }
    }
}

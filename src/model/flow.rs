use schemars::JsonSchema;
use serde::Deserialize;

use super::step::Steps;
use super::{Input, Named, Surface};
use crate::value::{Duration, Expression, Plain, Template};

/// A flow, in `workflows/`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(rename = "Flow")]
pub struct Declared {
    /// The name that commands and other flows use; by default the file's name.
    #[serde(default)]
    pub id: String,
    /// What people see it called.
    pub name: Option<String>,
    /// What it does. Chat also routes by this.
    pub description: Option<String>,
    /// The flow's own version, for people; a run is pinned to the app's checksum.
    pub version: Option<Plain>,
    /// A template that names each run.
    #[schemars(with = "Option<String>")]
    pub title: Option<Template>,
    /// Things people say to start it.
    #[serde(default)]
    pub intents: Vec<String>,
    /// Who may run it. By default staff, and customers too if it has intent phrases.
    #[serde(default)]
    pub surfaces: Vec<Surface>,
    /// `false` keeps it from running.
    #[serde(default = "super::yes")]
    pub enabled: bool,
    /// A template: only one live run may have each value.
    #[schemars(with = "Option<String>")]
    pub key: Option<Template>,
    /// Bounds on one run.
    #[serde(default)]
    pub limits: Limits,
    /// How many outside calls of one run may overlap.
    pub max_concurrency: Option<usize>,
    /// What starts it; a conversation by default.
    #[serde(default)]
    pub trigger: Trigger,
    /// Trusted values, read as `$constants.NAME`.
    #[serde(default)]
    pub constants: Named<Plain>,
    /// The values that it is launched with.
    #[serde(default)]
    pub inputs: Vec<Input>,
    /// The steps, which run in order unless one jumps.
    #[expect(dead_code, reason = "the loader reads the steps from the tree")]
    pub steps: Steps,
}

/// Bounds on one run.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct Limits {
    /// The most model calls, those of the flows it calls included.
    pub max_llm_calls: Option<u64>,
    /// The most time spent in outside calls. Waiting for people and timers does not count.
    pub timeout_s: Option<Duration>,
}

/// What starts a flow.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct Trigger {
    /// The kind of trigger.
    #[serde(default, rename = "type")]
    pub kind: TriggerKind,
    /// The business event that starts an `event` or `webhook` flow.
    pub event: Option<String>,
    /// A condition on the event's payload.
    #[schemars(with = "Option<String>")]
    pub when: Option<Expression>,
    /// A five-field cron line, in the app's zone.
    pub cron: Option<String>,
    /// The connection whose signed hooks start a `webhook` flow.
    pub connection: Option<String>,
    /// The connection's topic that starts a `webhook` flow.
    pub topic: Option<String>,
}

/// The kinds of trigger.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TriggerKind {
    #[default]
    Conversation,
    Event,
    Schedule,
    Webhook,
}

/// The name under which a connection's topic is raised, for the flows that name the topic itself.
pub fn topic_event(connection: &str, topic: &str) -> String {
    format!("hook:{connection}:{topic}")
}

impl Trigger {
    /// The event that starts the flow, if one does.
    pub fn subscription(&self) -> Option<String> {
        let topic = || Some(topic_event(self.connection.as_ref()?, self.topic.as_ref()?));
        self.event.clone().or_else(topic).filter(|_| matches!(self.kind, TriggerKind::Event | TriggerKind::Webhook))
    }
}

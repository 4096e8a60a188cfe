//! The keys of each step type.

use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::{InputMap, Named, Offer};
use crate::source::{Node, Reader};
use crate::value::{Duration, Expression, Plain, Template, Type};

/// The keys that every step may have.
pub const COMMON_KEYS: &[&str] = &["id", "type", "when", "next"];

/// Stands for a list of steps. The loader reads them one by one, so that a bad step hides no other.
#[derive(Clone, Debug, Deserialize)]
pub struct Steps(IgnoredAny);

macro_rules! step_kinds {
    ($($name:literal => $kind:ident,)*) => {
        /// What a step does.
        #[derive(Clone, Debug)]
        pub enum Kind {
            $($kind(Box<$kind>),)*
            /// A step that could not be read. Its flow has an error, and never runs.
            Unreadable,
        }

        impl Kind {
            pub const NAMES: &[&str] = &[$($name),*];

            /// Reads the keys of the step type `name`.
            pub fn read(name: &str, node: &Node, reader: &Reader) -> Option<Self> {
                match name {
                    $($name => reader.read_beside(node, COMMON_KEYS).map(Self::$kind),)*
                    _ => None,
                }
            }

            pub fn name(&self) -> &'static str {
                match self {
                    $(Self::$kind(_) => $name,)*
                    Self::Unreadable => "",
                }
            }

            /// The schema of each type's own keys.
            pub fn schemas(generator: &mut schemars::SchemaGenerator) -> Vec<(&'static str, schemars::Schema)> {
                vec![$(($name, $kind::json_schema(generator))),*]
            }
        }
    };
}

step_kinds! {
    "ask" => Ask,
    "tool" => Tool,
    "message" => Message,
    "complete" => Complete,
    "fail" => Fail,
    "condition" => Condition,
    "switch" => Switch,
    "assign" => Assign,
    "for_each" => ForEach,
    "parallel" => Parallel,
    "call" => Call,
    "approval" => Approval,
    "delay" => Delay,
    "wait" => Wait,
    "agent" => Agent,
    "emit" => Emit,
    "challenge" => Challenge,
    "upload" => Upload,
    "tag" => Tag,
    "activity" => Activity,
    "notify" => Notify,
    "handoff" => Handoff,
}

/// Asks a question and keeps the answer.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Ask {
    /// The variable that takes the answer.
    pub field: String,
    /// The question.
    #[schemars(with = "Option<String>")]
    pub message: Option<Template>,
    /// The same as `message`.
    #[schemars(with = "Option<String>")]
    pub prompt: Option<Template>,
    /// The answer's type; by default that of the field, input or slot that it feeds.
    pub input_type: Option<Type>,
    /// Whether it may be skipped.
    #[serde(default)]
    pub optional: bool,
    /// `false` takes a remembered or profile value without asking.
    #[serde(default = "super::yes")]
    pub confirm: bool,
    /// Whether several choices may be picked.
    #[serde(default)]
    pub multiple: bool,
    /// A condition that the answer must meet.
    #[schemars(with = "Option<String>")]
    pub validate: Option<Expression>,
    /// Said when `validate` fails.
    #[schemars(with = "Option<String>")]
    pub error_message: Option<Template>,
    /// A fixed list of choices.
    #[serde(default)]
    pub choices: Vec<Offer>,
    /// The variable that holds the choices.
    pub choices_from: Option<String>,
    /// The field that labels each choice.
    pub title_field: Option<String>,
    /// Several fields that together label each choice.
    #[serde(default)]
    pub title_fields: Vec<String>,
    /// The field that is stored; `id` by default.
    pub value_field: Option<String>,
    /// A field shown beside the label.
    pub description_field: Option<String>,
    /// A field to group the choices by.
    pub group_by: Option<String>,
    /// Fields that a choice must match, each mapped as in an `input_map`; a word that names no variable is text.
    pub choices_filter: Option<InputMap>,
    /// A reply of `prefix:value` picks that value.
    pub chip_prefix: Option<String>,
    /// Said, before the run completes, when there is nothing to choose.
    #[schemars(with = "Option<String>")]
    pub empty_message: Option<Template>,
}

impl Ask {
    pub fn question(&self) -> Option<&Template> {
        self.message.as_ref().or(self.prompt.as_ref())
    }
}

/// Calls an entity operation, an HTTP tool or one of the operator's tools.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Tool {
    /// `entity.NAME.OPERATION`, `knowledge.search`, or a tool's id.
    pub tool: String,
    /// Where the tool runs. It follows from the tool, but `command` marks one that the operator provides.
    pub execution: Option<Execution>,
    /// The parameters.
    pub input_map: Option<InputMap>,
    /// Constants that override the flow's for this step. `expand` is honoured only here and there.
    #[serde(default)]
    pub constants: Named<Plain>,
    /// The variable that takes the result.
    pub output: Option<String>,
    /// `false` uses remembered values without confirming them.
    #[serde(default = "super::yes")]
    pub confirm: bool,
    /// The step to go to if the tool fails; the reason is in `error.message`.
    pub on_error: Option<String>,
    /// Said in place of the reason if the tool fails.
    #[schemars(with = "Option<String>")]
    pub error_message: Option<Template>,
    /// How long an outside call may take.
    pub timeout: Option<Duration>,
    /// How often an outside call is tried, where trying again is safe.
    pub max_attempts: Option<u32>,
}

/// Where a tool runs.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Execution {
    Runtime,
    Http,
    Command,
}

/// Says something.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Message {
    /// The text.
    #[schemars(with = "String")]
    pub message: Template,
    /// Flows to suggest next, by flow or trigger id.
    #[serde(default)]
    pub choices: Vec<Offer>,
}

/// Ends the run as completed.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Complete {
    /// The last message. Without this key, an unmentioned list or record that was just read is shown.
    #[schemars(with = "Option<String>")]
    pub message: Option<Template>,
    /// The run's result.
    pub output: Option<InputMap>,
}

/// Ends the run as failed, and undoes what it did since it last waited.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Fail {
    /// The reason.
    #[schemars(with = "Option<String>")]
    pub message: Option<Template>,
}

/// Jumps by the condition in `when`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Condition {
    /// The step to go to if it holds; by default the next.
    pub then: Option<String>,
    /// The step to go to if it does not; by default the next.
    #[serde(rename = "else")]
    pub otherwise: Option<String>,
}

/// Jumps by a value.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Switch {
    /// A name or an expression.
    #[schemars(with = "String")]
    pub value: Expression,
    /// Values to steps.
    pub cases: Named<String>,
    /// The step for any other value.
    pub default: String,
}

/// Sets a variable.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Assign {
    /// The variable.
    pub field: String,
    /// A fixed value or a template.
    pub value: Option<Assigned>,
    /// An expression, whose result keeps its type.
    #[schemars(with = "Option<String>")]
    pub expression: Option<Expression>,
}

/// A fixed value or a template.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(from = "Plain")]
#[schemars(with = "Plain")]
pub enum Assigned {
    Fixed(Plain),
    Template(Template),
}

impl From<Plain> for Assigned {
    fn from(written: Plain) -> Self {
        written.0.as_str().map(|text| Self::Template(text.to_owned().into())).unwrap_or(Self::Fixed(written))
    }
}

/// Runs steps once for each item of a list.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct ForEach {
    /// The list: a name or an expression.
    #[schemars(with = "String")]
    pub items: Expression,
    /// The variable that holds the current item; `item` by default.
    #[serde(rename = "as")]
    pub item: Option<String>,
    /// The steps to repeat.
    #[expect(dead_code, reason = "the loader reads the steps from the tree")]
    pub steps: Steps,
    /// The variable that takes a list of what each round set.
    pub output: Option<String>,
}

impl ForEach {
    pub fn item_name(&self) -> &str {
        self.item.as_deref().unwrap_or("item")
    }
}

/// Runs branches side by side, and goes on when all have ended.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Parallel {
    /// Branch names to steps.
    pub branches: Named<Steps>,
    /// The variable that takes, by branch, what each one set.
    pub output: Option<String>,
    /// The step to go to if a branch fails.
    pub on_error: Option<String>,
}

/// Runs another flow as a child run.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Call {
    /// The flow's id.
    pub flow: String,
    /// The child's inputs.
    pub input_map: Option<InputMap>,
    /// The variable that takes the child's output.
    pub output: Option<String>,
    /// Whether the child is the root of a tree of its own.
    #[serde(default)]
    pub isolated: bool,
    /// The step to go to if the child does not complete.
    pub on_error: Option<String>,
    /// How long the child may take, waiting included.
    pub timeout: Option<Duration>,
}

/// Waits for a person's decision.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Approval {
    /// What the approver is asked.
    #[schemars(with = "Option<String>")]
    pub message: Option<Template>,
    /// Values shown to the approver.
    pub payload: Option<InputMap>,
    /// Who may answer; `admin` by default.
    #[serde(default)]
    pub approver: Approver,
    /// The variable that takes the answer's payload, with `approved`, `note` and `decided_by`.
    pub output: Option<String>,
    /// How long to wait before it counts as rejected.
    pub timeout: Option<Duration>,
    /// A step, or `continue`. Without it a rejection ends the run.
    pub on_reject: Option<String>,
    /// Only at `t2` may an automation token answer.
    pub tier: Option<Tier>,
}

/// Who may answer an approval. An admin always may.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Approver {
    #[default]
    Admin,
    Staff,
    Starter,
}

/// How far an approval may be automated.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Tier {
    T0,
    T1,
    T2,
}

/// Waits for a time.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Delay {
    /// How long.
    pub duration: Option<Duration>,
    /// How long, in seconds.
    pub duration_seconds: Option<Duration>,
    /// The same as `duration_seconds`.
    pub seconds: Option<Duration>,
    /// Until when: a name, an expression, or a date and time. One in the past does not wait.
    pub until: Option<Moment>,
}

/// A name, an expression, or a date and time.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(from = "String")]
#[schemars(with = "String")]
pub struct Moment(pub Expression);

impl From<String> for Moment {
    fn from(text: String) -> Self {
        let is_date = text.starts_with(|first: char| first.is_ascii_digit());
        Self(if is_date { format!("{text:?}") } else { text }.into())
    }
}

impl Delay {
    pub fn lengths(&self) -> impl Iterator<Item = Duration> {
        [self.duration, self.duration_seconds, self.seconds].into_iter().flatten()
    }
}

/// Waits for a business event.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Wait {
    /// The event's name.
    pub event: String,
    /// Fields that the event's payload must have, mapped as in an `input_map`.
    #[serde(rename = "match")]
    pub matching: Option<InputMap>,
    /// The variable that takes the payload.
    pub output: Option<String>,
    /// How long to wait.
    pub timeout: Option<Duration>,
    /// The step to go to when the time is up; without it the run fails.
    pub on_timeout: Option<String>,
}

/// Asks a language model.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Agent {
    /// The agent's id.
    pub agent: String,
    /// The message for the model; by default the launch message.
    #[schemars(with = "Option<String>")]
    pub input: Option<Template>,
    /// The variable that takes the answer.
    pub output: Option<String>,
    /// A transcript that the agent continues.
    pub memory: Option<Memory>,
    /// The step to go to if the agent fails.
    pub on_error: Option<String>,
    /// How long one model call may take.
    pub timeout: Option<Duration>,
    /// How often a model call is tried.
    pub max_attempts: Option<u32>,
}

/// A transcript shared by the agent steps that name it.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Memory {
    /// `root` shares it with every run of the tree; `run` keeps it to this run.
    #[serde(default)]
    pub scope: MemoryScope,
    /// Its name; by default the agent's.
    pub suffix: Option<String>,
}

/// How far a transcript is shared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MemoryScope {
    /// Every run under the same root.
    #[default]
    Root,
    /// This run alone.
    Run,
}

/// Records a custom run event, which is a business event too if the manifest lists it.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Emit {
    /// The event's name.
    pub event: String,
    /// Its fields.
    pub payload: Option<InputMap>,
}

/// Verifies the customer's email or phone with a one-time code.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Challenge {
    /// How the code is sent; `email` by default.
    #[serde(default)]
    pub via: Via,
    /// The name that holds the address; by default the profile's, which is asked for if there is none.
    pub identity: Option<String>,
    /// The question that asks for the code.
    #[schemars(with = "Option<String>")]
    pub message: Option<Template>,
    /// The step to go to if the customer cannot be verified.
    pub on_error: Option<String>,
}

/// How a one-time code is sent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Via {
    #[default]
    Email,
    EmailOtp,
    Sms,
    SmsOtp,
    Phone,
    PhoneOtp,
    Whatsapp,
}

impl Via {
    /// The profile field that it verifies.
    pub fn field(self) -> &'static str {
        if matches!(self, Self::Email | Self::EmailOtp) { "email" } else { "phone" }
    }
}

/// Asks for a file.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Upload {
    /// The variable that takes `{id, name, type, size}`.
    pub field: String,
    /// The question.
    #[schemars(with = "String")]
    pub message: Template,
    /// The allowed extensions and media types, such as `.pdf` or `image/*`.
    #[serde(default)]
    pub accept: Vec<String>,
    /// Whether it may be skipped.
    #[serde(default)]
    pub optional: bool,
}

/// Tags the person.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Tag {
    /// The tag.
    #[schemars(with = "Option<String>")]
    pub tag: Option<Template>,
    /// Several tags.
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    pub tags: Vec<Template>,
}

/// Adds a line to the person's timeline.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Activity {
    /// The line.
    #[schemars(with = "String")]
    pub message: Template,
}

/// Tells staff something, through the outbox.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Notify {
    /// The notice.
    #[schemars(with = "String")]
    pub message: Template,
}

/// Parks the run until a member of staff resolves it.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Handoff {
    /// What the customer is told.
    #[schemars(with = "Option<String>")]
    pub message: Option<Template>,
    /// What staff are told.
    #[schemars(with = "Option<String>")]
    pub reason: Option<Template>,
}

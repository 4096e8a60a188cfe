use schemars::JsonSchema;
use serde::Deserialize;

use super::Input;
use crate::value::Template;

/// A language-model step, in `agents/`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Agent {
    /// The name that steps use; by default the file's name.
    #[serde(default)]
    pub id: String,
    /// The system prompt: a template over the agent's parameters.
    #[schemars(with = "String")]
    pub instructions: Template,
    /// The model to use in place of the operator's default.
    pub model: Option<String>,
    /// The run's values that the agent may see.
    #[serde(default)]
    pub parameters: Vec<Input>,
    /// The fields of a structured answer. With none, the answer is text.
    #[serde(default)]
    pub output: Vec<Input>,
    /// The flows and tools that the model may call.
    #[serde(default)]
    pub tools: Vec<String>,
}

use serde::{Deserialize, Serialize};

/// Where a value came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Answer,
    /// A part of the record that an answer picked.
    Pick,
    Input,
    /// A declared input's default.
    Default,
    Memory,
    Profile,
    Knowledge,
    Tool,
    #[default]
    Assigned,
    Event,
    Approval,
    Model,
    Literal,
    Constant,
    Setting,
    Context,
}

impl Source {
    /// Whether it comes from the flow's definition, the operator or the runtime, so that nobody's message can change it.
    pub fn is_trusted(self) -> bool {
        matches!(self, Self::Literal | Self::Constant | Self::Setting | Self::Context | Self::Default)
    }

    /// Whether the person gave it for this run, so that it is not asked for again.
    pub fn is_collected(self) -> bool {
        matches!(self, Self::Answer | Self::Input)
    }

    pub fn needs_confirming(self) -> bool {
        matches!(self, Self::Memory | Self::Knowledge)
    }
}

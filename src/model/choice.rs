use schemars::JsonSchema;
use serde::Deserialize;

use super::Either;
use crate::value::{Plain, Text, Value};

/// One of a fixed set of choices.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "Either<Plain, Spelled>")]
#[schemars(with = "Either<Plain, Spelled>")]
pub struct Offer {
    pub value: Value,
    pub label: Text,
    pub description: Option<String>,
}

/// A choice with a label.
#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "Choice")]
struct Spelled {
    /// What is stored when it is picked.
    id: Option<Plain>,
    /// The same as `id`.
    value: Option<Plain>,
    /// What is shown; by default the value.
    label: Option<String>,
    /// The same as `label`.
    title: Option<String>,
    /// Shown beside the label.
    description: Option<String>,
}

impl Offer {
    pub fn of(value: Value) -> Self {
        Self { label: value.canonical(), value, description: None }
    }
}

impl TryFrom<Either<Plain, Spelled>> for Offer {
    type Error = &'static str;

    fn try_from(written: Either<Plain, Spelled>) -> Result<Self, Self::Error> {
        let choice = match written {
            Either::Short(Plain(value)) => return Ok(Self::of(value)),
            Either::Long(choice) => choice,
        };
        let label = choice.label.or(choice.title).map(Text::from);
        let value = choice.value.or(choice.id).map(|value| value.0).or(label.clone().map(Value::from));
        let value = value.ok_or("a choice needs an `id`, a `value` or a `label`")?;
        Ok(Self { label: label.unwrap_or_else(|| value.canonical()), value, description: choice.description })
    }
}

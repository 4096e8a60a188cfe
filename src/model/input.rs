use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::Offer;
use crate::value::{Invalid, Locale, Plain, Type, Value, fold};

/// A value that a flow or agent is launched with.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Input {
    /// The variable's name: a lower-case letter, then up to 39 letters, digits or `_`.
    pub name: String,
    /// What a form calls it, and the question that asks for it.
    pub label: Option<String>,
    /// Its type; `string` by default.
    #[serde(default, rename = "type")]
    pub kind: Type,
    /// Whether it must have a value; true by default. An optional input needs a `default`.
    #[serde(default = "super::yes")]
    pub required: bool,
    /// Its value when the launch gives none.
    pub default: Option<Plain>,
    /// A line of help for forms.
    pub help: Option<String>,
    /// The allowed values of an `enum`.
    #[serde(default)]
    pub options: Vec<Offer>,
}

impl Input {
    pub fn expected(&self) -> Expected {
        Expected { options: self.options.clone(), ..Expected::of(self.kind) }
    }

    pub fn must_be_given(&self) -> bool {
        self.required && self.default.is_none()
    }
}

/// What a field, input, setting or question accepts.
#[derive(Clone, Debug, Default)]
pub struct Expected {
    pub kind: Type,
    pub options: Vec<Offer>,
    /// A bound on the value, or on the length of text.
    pub min: Option<Value>,
    pub max: Option<Value>,
}

impl Expected {
    pub fn of(kind: Type) -> Self {
        Self { kind: kind.base(), ..Self::default() }
    }

    /// What it accepts, as a JSON Schema.
    pub fn schema(&self, description: Option<&str>) -> serde_json::Value {
        let mut schema = match self.kind {
            _ if !self.options.is_empty() => {
                json!({"enum": self.options.iter().map(|option| option.value.to_json()).collect::<Vec<_>>()})
            }
            Type::Integer | Type::Number | Type::Boolean => json!({"type": self.kind}),
            Type::Date | Type::Email => json!({"type": "string", "format": self.kind}),
            Type::Datetime => json!({"type": "string", "format": "date-time"}),
            Type::Json => json!({}),
            _ => json!({"type": "string"}),
        };
        if let Some(description) = description {
            schema["description"] = description.into();
        }
        schema
    }

    /// The value in its proper type and spelling.
    pub fn accept(&self, value: &Value, locale: &Locale) -> Result<Value, Invalid> {
        let value = self.kind.convert(value, locale)?;
        if value.is_null() {
            return Ok(value);
        }
        if !self.options.is_empty() {
            let spelling = |value: &Value| fold(&value.canonical()).replace([' ', '-'], "_");
            let exact = self.options.iter().find(|option| option.value.equals(&value));
            let found =
                exact.or_else(|| self.options.iter().find(|option| spelling(&option.value) == spelling(&value)));
            let known = || self.options.iter().map(|option| option.value.canonical()).collect::<Vec<_>>().join(", ");
            return found.map(|option| option.value.clone()).ok_or_else(|| Invalid::with("not_option", known()));
        }
        let (measured, prompts) = match &value {
            Value::Text(text) if self.min.is_some() || self.max.is_some() => {
                (Decimal::from(text.chars().count()).into(), ["too_short", "too_long"])
            }
            other => (other.clone(), ["below_min", "above_max"]),
        };
        let bounds = [(&self.min, std::cmp::Ordering::Less), (&self.max, std::cmp::Ordering::Greater)];
        for ((bound, outside), prompt) in bounds.into_iter().zip(prompts) {
            if let Some(bound) = bound.as_ref().filter(|bound| measured.order(bound) == Some(outside)) {
                return Err(Invalid::with(prompt, bound.print(locale)));
            }
        }
        Ok(value)
    }
}

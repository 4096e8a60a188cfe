//! Values as plain JSON and YAML data: what comes from outside and what goes out.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use super::stored::ValueVisitor;
use super::{Map, Text, Value};

/// A value read from plain data.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plain(pub Value);

impl<'de> Deserialize<'de> for Plain {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(ValueVisitor::<false>).map(Self)
    }
}

impl JsonSchema for Plain {
    fn schema_name() -> Cow<'static, str> {
        "Value".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        schemars::json_schema!({})
    }

    fn inline_schema() -> bool {
        true
    }
}

/// Writes a value or a map as plain JSON. Numbers keep every digit.
pub struct Json<'a, T = Value>(pub &'a T);

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Null => out.serialize_unit(),
            Value::Bool(value) => out.serialize_bool(*value),
            Value::Text(text) => out.serialize_str(text),
            Value::Number(number) => match self.0.as_integer() {
                Some(whole) => out.serialize_i64(whole),
                None => RawValue::from_string(number.normalize().to_string())
                    .map_err(serde::ser::Error::custom)?
                    .serialize(out),
            },
            Value::List(items) => out.collect_seq(items.iter().map(Json)),
            Value::Map(map) => Json(&**map).serialize(out),
            other => out.serialize_str(&other.canonical()),
        }
    }
}

impl Serialize for Json<'_, Map> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.0.iter().map(|(key, value)| (key, Json(value))))
    }
}

impl Value {
    /// Numbers keep every digit.
    pub fn parse_json(text: &str) -> Result<Self, serde_json::Error> {
        const FLOAT_DIGITS: usize = 15;
        // This pass also bounds the depth, before long numbers are read again from their own text.
        let Plain(value) = serde_json::from_str(text)?;
        let is_exact = text
            .as_bytes()
            .split(|byte| !byte.is_ascii_digit() && *byte != b'.')
            .all(|digits| digits.len() <= FLOAT_DIGITS);
        if is_exact { Ok(value) } else { Self::exact(serde_json::from_str(text)?) }
    }

    /// Reads each number from its spelling. It has no limit of its own on depth.
    fn exact(raw: &RawValue) -> Result<Self, serde_json::Error> {
        let text = raw.get();
        Ok(if text.starts_with('[') {
            serde_json::from_str::<Vec<_>>(text)?.into_iter().map(Self::exact).collect::<Result<Vec<_>, _>>()?.into()
        } else if text.starts_with('{') {
            let entries = serde_json::from_str::<indexmap::IndexMap<Text, _>>(text)?.into_iter();
            entries.map(|(key, raw)| Ok((key, Self::exact(raw)?))).collect::<Result<Map, serde_json::Error>>()?.into()
        } else if text.bytes().all(|byte| byte.is_ascii_digit() || b"-.".contains(&byte)) {
            serde::de::Visitor::visit_bytes::<serde_json::Error>(ValueVisitor::<false>, text.as_bytes())?
        } else {
            serde_json::from_str::<Plain>(text)?.0
        })
    }

    pub fn to_json(&self) -> serde_json::Value {
        serde_json::to_value(Json(self)).unwrap_or_default()
    }

    pub fn to_json_text(&self) -> String {
        serde_json::to_string(&Json(self)).unwrap_or_default()
    }
}

impl From<&serde_json::Value> for Value {
    fn from(json: &serde_json::Value) -> Self {
        Plain::deserialize(json).unwrap_or_default().0
    }
}

impl From<&serde_json::Map<String, serde_json::Value>> for Map {
    fn from(object: &serde_json::Map<String, serde_json::Value>) -> Self {
        object.iter().map(|(key, value)| (key, value.into())).collect()
    }
}

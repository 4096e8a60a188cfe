//! JSON Schemas, made from the types that the loader reads.

use std::borrow::Cow;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

use super::step::{COMMON_KEYS, Kind, Steps};
use crate::source::CARRIED_KEYS;

impl JsonSchema for Steps {
    fn schema_name() -> Cow<'static, str> {
        "Steps".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let by_type = Kind::schemas(generator).into_iter().map(|(name, mut schema)| {
            if let Some(Value::Object(properties)) = schema.get_mut("properties") {
                properties.extend(COMMON_KEYS.iter().map(|key| ((*key).to_owned(), json!(true))));
            }
            json!({"if": {"properties": {"type": {"const": name}}, "required": ["type"]}, "then": schema})
        });
        json_schema!({
            "type": "array",
            "description": "Steps, which run in order unless one jumps.",
            "items": {
                "required": ["id", "type"],
                "properties": {
                    "id": {"type": "string", "description": "The step's name, unique in its flow."},
                    "type": {"enum": Kind::NAMES, "description": "What the step does."},
                    "when": {"type": ["string", "boolean"], "description": "A condition; the step is skipped if it is false."},
                    "next": {"type": "string", "description": "The step that follows, in place of the one below."},
                },
                "allOf": by_type.collect::<Vec<_>>(),
            },
        })
    }
}

/// The schema of a file that holds a `T`. It refuses unknown keys, but for the carried ones if `carries`.
pub fn of<T: JsonSchema>(carries: bool) -> Value {
    let close = move |schema: &mut Schema| {
        schema.remove("default");
        if schema.get("type") == Some(&json!("object")) && schema.get("properties").is_some() {
            schema.insert("additionalProperties".to_owned(), json!(false));
            if carries {
                schema.insert(
                    "patternProperties".to_owned(),
                    json!({format!("^(x-.*|{})$", CARRIED_KEYS.join("|")): true}),
                );
            }
        }
    };
    let settings = SchemaSettings::draft07().with_transform(RecursiveTransform(close));
    settings.into_generator().into_root_schema_for::<T>().to_value()
}

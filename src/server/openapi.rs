//! The OpenAPI document, made from the table of routes and the types that they read.

use schemars::generate::SchemaSettings;
use serde_json::{Value as Json, json};

use super::routes::{self, Handler, Route};
use crate::engine::Status;

fn operation(route: &Route) -> Json {
    let mut generator =
        SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true).into_generator();
    let in_path = route.path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
    let mut parameters: Vec<Json> = in_path
        .map(|name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string", "minLength": 1}}))
        .collect();
    let query = route.query.map(|shape| shape(&mut generator).to_value()).unwrap_or_default();
    for (name, schema) in query["properties"].as_object().into_iter().flatten() {
        let (required, mut schema) =
            (query["required"].as_array().is_some_and(|names| names.contains(&json!(name))), schema.clone());
        schema["type"] = schema["type"].get(0).unwrap_or(&schema["type"]).clone();
        parameters.push(json!({"name": name, "in": "query", "required": required, "schema": schema}));
    }
    let header = match route.handler {
        Handler::Events => Some("Last-Event-ID"),
        _ => (route.status != 200).then_some("Idempotency-Key"),
    };
    parameters.extend(header.map(|name| json!({"name": name, "in": "header", "schema": {"type": "string"}})));
    let (text, reference) = (
        json!({"schema": {"type": "string"}}),
        |name: &str| json!({"schema": {"$ref": format!("#/components/schemas/{name}")}}),
    );
    let stream = json!({"schema": {"type": "object", "properties": {"id": {"type": "string"}, "data": {"type": "string", "description": "An event, as JSON"}}}});
    let content = match (route.handler, route.path) {
        (Handler::Turn(_), _) => json!({"application/json": reference("Turn"), "text/event-stream": stream}),
        (Handler::Events, _) => json!({"text/event-stream": stream}),
        (_, "/metrics") => json!({"text/plain": text}),
        (_, path) if path.ends_with("/graph") => json!({"image/svg+xml": text}),
        _ => json!({"application/json": {"schema": {"type": "object"}}}),
    };
    let refused = |why: &str| json!({"description": why, "content": {"application/json": reference("Fault")}});
    let mut operation = json!({
        "summary": route.summary,
        "description": if route.roles.is_empty() { "It needs no token.".to_owned() } else { format!("Roles: {}.", json!(route.roles).to_string().replace(['"', '[', ']'], "").replace(',', ", ")) },
        "security": if route.roles.is_empty() { json!([]) } else { json!([{"bearer": []}]) },
        "parameters": parameters,
        "responses": {route.status.as_str(): {"description": "Done", "content": content}, "4XX": refused("Refused; nothing has changed"), "503": refused("Try again after Retry-After")},
    });
    if let Some(shape) = route.body {
        operation["requestBody"] = json!({"content": {"application/json": {"schema": shape(&mut generator)}}});
    } else if route.method != "GET" {
        operation["requestBody"] =
            json!({"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}});
    }
    operation
}

pub fn document() -> Json {
    let mut paths = json!({});
    routes::table().iter().for_each(|route| paths[route.path][route.method.to_lowercase()] = operation(route));
    let optional = json!({"type": ["string", "null"]});
    let event = json!({"type": "object", "required": ["seq", "kind", "at", "payload"], "properties": {
        "seq": {"type": "integer"}, "run_id": optional, "root_run_id": optional, "parent_run_id": optional, "step": optional,
        "kind": {"type": "string"}, "at": {"type": "string", "format": "date-time"}, "payload": {"type": "object"},
    }});
    let statuses: Vec<Json> = Status::ALL.iter().map(|status| json!(status)).chain([Json::Null]).collect();
    json!({
        "openapi": "3.1.0",
        "info": {"title": "askflow", "version": env!("CARGO_PKG_VERSION")},
        "paths": paths,
        "components": {
            "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}},
            "schemas": {
                "Fault": {"type": "object", "required": ["error"], "properties": {"error": {"type": "string"}}},
                "Turn": {"type": "object", "required": ["run_id", "status", "events"], "properties": {
                    "run_id": optional, "status": {"enum": statuses}, "conversation": {"type": "string"}, "events": {"type": "array", "items": event},
                }},
            },
        },
    })
}

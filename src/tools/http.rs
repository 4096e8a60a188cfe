//! HTTP tools: each placeholder is encoded for its place, and only the customer's own items come back.

use base64::prelude::*;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use ureq::http::Request;

use super::{Errand, client, failed};
use crate::engine::CallOutcome;
use crate::model::http::{Auth, BodyFormat, HttpTool, Method, Ownership, Piece, pieces};
use crate::store::apps::Binding;
use crate::trust::Authorized;
use crate::value::{Map, Value, fold};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const REDIRECTS: usize = 3;

fn encoded(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// `None` if a placeholder has no value.
fn filled(text: &str, values: &Value, encode: fn(&str) -> String) -> Option<String> {
    let piece = |piece| match piece {
        Piece::Fixed(text) => Some(str::to_owned(text)),
        Piece::Placeholder(name) => {
            values.at(name).filter(|value| !value.is_empty()).map(|value| encode(&value.canonical()))
        }
    };
    pieces(text).into_iter().map(piece).collect()
}

/// The body with its placeholders filled in, and without the entries that have no value.
fn body_of(template: &Value, values: &Value) -> Option<Value> {
    match template {
        Value::Text(text) => match pieces(text)[..] {
            [Piece::Placeholder(name)] => values.at(name).cloned(),
            _ => filled(text, values, str::to_owned).map(Value::from),
        },
        Value::List(items) => Some(items.iter().filter_map(|item| body_of(item, values)).collect::<Vec<_>>().into()),
        Value::Map(map) => {
            Some(map.iter().filter_map(|(key, value)| Some((key, body_of(value, values)?))).collect::<Map>().into())
        }
        other => Some(other.clone()),
    }
}

fn form<'a>(pairs: impl Iterator<Item = (&'a str, String)>) -> String {
    pairs.map(|(name, value)| format!("{}={}", encoded(name), encoded(&value))).collect::<Vec<_>>().join("&")
}

fn limit_of(tool: &HttpTool, parameters: &Map) -> Option<usize> {
    let paging = tool.pagination.as_ref()?;
    let asked = parameters.get("limit").and_then(Value::as_integer).and_then(|limit| usize::try_from(limit).ok());
    asked
        .or(paging.default_limit)
        .or(paging.max_limit)
        .map(|limit| limit.clamp(1, paging.max_limit.unwrap_or(usize::MAX).max(1)))
}

/// The secret, read when it is needed.
pub fn secret_of(binding: &Binding) -> Result<Option<String>, String> {
    let secret = match (&binding.secret_env, &binding.secret_file) {
        (Some(name), _) => std::env::var(name).map_err(|_| format!("the environment variable {name} is not set"))?,
        (_, Some(path)) => std::fs::read_to_string(path).map_err(|why| format!("{path}: {why}"))?,
        _ => return Ok(None),
    };
    Ok(Some(secret.trim().to_owned()))
}

fn target_of(tool: &HttpTool, parameters: &Map, values: &Value) -> Result<String, String> {
    let path = filled(&tool.path, values, encoded).ok_or("a parameter of the path has no value")?;
    if path.split(['/', '?']).any(|segment| segment == "." || segment == "..") {
        return Err("a parameter of the path cannot be `.` or `..`".to_owned());
    }
    let limit = tool
        .pagination
        .as_ref()
        .zip(limit_of(tool, parameters))
        .map(|(paging, limit)| (paging.limit_param.as_deref().unwrap_or("limit"), limit.to_string()));
    let pairs = tool.query.iter().filter(|(name, _)| limit.as_ref().is_none_or(|(own, _)| own != name));
    let query = form(
        pairs
            .filter_map(|(name, value)| Some((name.as_str(), filled(value, values, str::to_owned)?)))
            .chain(limit.clone()),
    );
    Ok(if query.is_empty() { path } else { format!("{path}{}{query}", if path.contains('?') { '&' } else { '?' }) })
}

pub fn call(name: &str, call: &Authorized, person: &Map, errand: &Errand) -> CallOutcome {
    let Some(tool) = errand.app.tools.get(name) else { return failed("the tool is not declared") };
    fetch(tool, call, person, errand).map_or_else(|outcome| outcome, |body| response_of(tool, call, person, &body))
}

fn fetch(tool: &HttpTool, call: &Authorized, person: &Map, errand: &Errand) -> Result<Value, CallOutcome> {
    let binding = errand.connections.get(&tool.connection).cloned().unwrap_or_default();
    let base = binding.url.as_deref().unwrap_or_default().trim_end_matches('/');
    let values = Value::from(call.parameters().clone().with("person", person.clone()));
    let mut headers: Vec<(&str, String)> = tool
        .headers
        .iter()
        .filter_map(|(name, value)| Some((name.as_str(), filled(value, &values, str::to_owned)?)))
        .collect();
    if headers.iter().any(|(_, value)| value.contains(char::is_control)) {
        return Err(failed("a header's value cannot hold a line break"));
    }
    let body = tool.body.as_ref().and_then(|body| body_of(&body.0, &values)).map(|body| match tool.body_format {
        BodyFormat::Json => ("application/json", body.to_json_text()),
        BodyFormat::Form => (
            "application/x-www-form-urlencoded",
            form(body.as_map().iter().flat_map(|map| map.iter()).map(|(key, value)| (key, value.canonical().into()))),
        ),
    });
    let connection = errand.app.connections.get(&tool.connection).map(|found| found.value.clone()).unwrap_or_default();
    let mut secrets = Vec::new();
    if connection.auth_type != Auth::None {
        let secret = secret_of(&binding).map_err(failed)?.ok_or_else(|| {
            failed(format!("the connection `{}` has no secret; give `--secret-env`", tool.connection))
        })?;
        secrets = vec![BASE64_STANDARD.encode(&secret), secret.clone()];
        headers.push(match connection.auth_type {
            Auth::NamedHeader => (connection.auth_header.as_deref().unwrap_or_default(), secret),
            Auth::Basic => ("authorization", format!("Basic {}", secrets[0])),
            _ => ("authorization", format!("Bearer {secret}")),
        });
    }
    let usual = [
        ("accept", Some("application/json")),
        ("idempotency-key", Some(&errand.call.key)),
        ("content-type", body.as_ref().map(|(kind, _)| *kind)),
    ];
    for (name, value) in usual.into_iter().filter_map(|(name, value)| Some((name, value?))) {
        headers.extend(
            headers
                .iter()
                .all(|(own, _)| !own.eq_ignore_ascii_case(name))
                .then(|| (name, value.replace(|c: char| !c.is_ascii_graphic(), "_"))),
        );
    }
    let origin: String = base.split_inclusive('/').take(3).collect::<String>().trim_end_matches('/').to_owned();
    let mut url = format!("{base}{}", target_of(tool, call.parameters(), &values).map_err(failed)?);
    for _ in 0..=REDIRECTS {
        let request = headers.iter().fold(
            Request::builder().method(format!("{:?}", tool.method).to_uppercase().as_str()).uri(&url),
            |request, (name, value)| request.header(*name, value),
        );
        let request = request
            .body(body.as_ref().map(|(_, text)| text.clone().into_bytes()).unwrap_or_default())
            .map_err(|_| failed("the request is not valid HTTP"))?;
        let reply = client::send(request, errand.timeout())?;
        let keeps_method =
            matches!(reply.status, 307 | 308) || tool.method == Method::Get && matches!(reply.status, 301..=303);
        let Some(location) = reply.header("location").filter(|_| keeps_method) else {
            return reply.into_json(&secrets);
        };
        let path = Some(location.strip_prefix(&origin).unwrap_or(location))
            .filter(|path| path.starts_with('/') && !path.starts_with("//"));
        url = format!("{origin}{}", path.ok_or_else(|| failed("it redirects to another host, which is not followed"))?);
    }
    Err(failed("it redirects too often"))
}

/// An item is the customer's if some path holds their identity, and their main one is not contradicted.
fn is_owned(item: &Value, rule: &Ownership, person: &Map) -> bool {
    let verdict = |rule: &Ownership| {
        let field = rule.identity.trim_start_matches("person.");
        let spelled = |value: &Value| {
            if field == "phone" {
                value.canonical().chars().filter(char::is_ascii_digit).collect()
            } else {
                fold(&value.canonical())
            }
        };
        let own = spelled(person.filled(field)?);
        let found: Vec<_> =
            rule.paths.iter().filter_map(|path| item.at(path)).filter(|value| !value.is_empty()).map(spelled).collect();
        (!found.is_empty()).then(|| found.contains(&own))
    };
    verdict(rule).unwrap_or_else(|| rule.also.iter().any(|other| verdict(other) == Some(true)))
}

/// The tool's result, out of the response's body.
pub fn response_of(tool: &HttpTool, call: &Authorized, person: &Map, body: &Value) -> CallOutcome {
    let path = tool.response.items.as_deref().or(tool.response.item.as_deref()).unwrap_or_default();
    let Some(found) = body.at(path) else { return CallOutcome::Unusable(format!("the response has no `{path}`")) };
    // Staff who serve nobody see every item; a customer with nothing verified sees none.
    let is_shown = |item: &Value| {
        tool.ownership.as_ref().is_none_or(|rule| call.served().is_none() || is_owned(item, rule, person))
    };
    match found {
        Value::List(items) => {
            let items: Vec<Value> = items
                .iter()
                .filter(|item| is_shown(item))
                .take(limit_of(tool, call.parameters()).unwrap_or(usize::MAX))
                .cloned()
                .collect();
            CallOutcome::Done(Map::new().with("total", items.len()).with("items", items).into())
        }
        _ if tool.response.items.is_some() => CallOutcome::Unusable(format!("`{path}` in the response is not a list")),
        _ if is_shown(found) => CallOutcome::Done(found.clone()),
        _ => failed("not found"),
    }
}

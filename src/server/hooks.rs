//! Signed hooks from an app's connections.

use axum::http::StatusCode;
use axum::response::Response;
use base64::prelude::*;
use hmac::{Hmac, KeyInit, Mac};
use serde_json::json;
use sha2::Sha256;

use super::Api;
use super::access::Incoming;
use super::fault::{Fault, Handled, respond};
use super::handlers::looked_up;
use crate::model::flow::topic_event;
use crate::model::http::{self, Encoding};
use crate::runtime::Workspace;
use crate::runtime::tokens::hash;
use crate::store::apps::{Binding, Space};
use crate::trust::Identity;
use crate::value::{Map, Value};

pub fn mac(secret: &str, parts: &[&[u8]]) -> Hmac<Sha256> {
    parts
        .iter()
        .fold(Hmac::new_from_slice(secret.as_bytes()).expect("an HMAC takes a key of any length"), |mac, part| {
            mac.chain_update(part)
        })
}

/// The header is the signature, with or without `sha256=`; or `t=TIME,v1=SIGNATURE`, over `TIME.BODY`.
/// One with a time is good only near that time, so that it cannot be replayed later.
fn is_signed(request: &Incoming, declared: &http::Hmac, secret: &str, now: jiff::Timestamp) -> Option<()> {
    const TOLERANCE_SECONDS: u64 = 300;
    let header = request.header(&declared.header)?.trim();
    let part = |name: &str| header.split(',').find_map(|part| part.trim().strip_prefix(name));
    if part("t=")
        .is_some_and(|time| !time.parse().is_ok_and(|time| now.as_second().abs_diff(time) <= TOLERANCE_SECONDS))
    {
        return None;
    }
    let (prefix, signature) = part("t=")
        .zip(part("v1="))
        .map_or((String::new(), header.trim_start_matches("sha256=")), |(time, signature)| {
            (format!("{time}."), signature)
        });
    let signature = if declared.encoding == Encoding::Hex {
        hex::decode(signature).ok()
    } else {
        BASE64_STANDARD.decode(signature).ok()
    };
    mac(secret, &[prefix.as_bytes(), &request.body]).verify_slice(&signature?).ok()
}

pub fn receive(api: &Api, request: &Incoming) -> Handled<Response> {
    let [tenant, workspace, app, name] = &request.parts[..] else { return Err(Fault::absent("hook")) };
    let app = looked_up(api, |tx| {
        let space = request
            .parts
            .iter()
            .all(|part| Identity::is_name(part))
            .then(|| Space::named(tx, tenant, workspace))
            .transpose()?
            .flatten()
            .ok_or_else(|| Fault::absent("hook"))?;
        api.app_in(tx, &Workspace { runtime: api.runtime.clone(), id: space.id }, app)
            .map_err(|fault| if fault.0 == StatusCode::NOT_FOUND { Fault::absent("hook") } else { fault })
    })?;
    let declared = app.read(|_, installed| {
        Ok(installed
            .active
            .app
            .connections
            .get(name)
            .and_then(|found| found.webhooks.clone())
            .zip(installed.row.state.connections.get(name).cloned()))
    })?;
    let (hooks, binding) = declared.ok_or_else(|| Fault::absent("hook"))?;
    let key = crate::tools::secret_of(&Binding {
        secret_env: binding.hook_secret_env.clone().or(binding.secret_env.clone()),
        ..binding
    })
    .inspect_err(|why| super::log_fault(why));
    let signed = key
        .ok()
        .flatten()
        .filter(|key| !key.is_empty())
        .and_then(|key| is_signed(request, &hooks.hmac, &key, api.runtime.now()));
    signed.ok_or_else(|| Fault::new(StatusCode::UNAUTHORIZED, "the hook's signature is not valid"))?;
    let payload = Map::from(&request.json::<serde_json::Map<_, _>>()?);
    let in_body = || ["topic", "event", "type"].iter().find_map(|key| payload.text(key));
    let topic = hooks
        .topic_header
        .as_ref()
        .and_then(|header| request.header(header))
        .or_else(in_body)
        .ok_or_else(|| Fault::bad("the hook names no topic"))?;
    let id = hooks
        .event_id_header
        .as_ref()
        .and_then(|header| request.header(header))
        .map_or_else(|| Value::from(payload.clone()).to_json_text(), str::to_owned);
    let own = topic_event(name, topic);
    let names: Vec<&str> = hooks.topics.get(topic).into_iter().chain([&own]).map(String::as_str).collect();
    let due = app.raise(&names, payload.clone(), None, Some(&hash(&format!("{name}\n{topic}\n{id}"))))?;
    api.worker.wake();
    Ok(respond(StatusCode::OK, &json!({"delivered": due.len()})))
}

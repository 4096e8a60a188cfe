use std::time::Duration;

use ureq::http::Request;

use super::config::Endpoint;
use super::{client, failed};
use crate::engine::CallOutcome;

pub fn complete(endpoint: &Endpoint, mut request: serde_json::Value, timeout: Duration) -> CallOutcome {
    if request.get("model").is_none() {
        request["model"] = endpoint.name.as_str().into();
    }
    let key: Vec<String> =
        std::env::var(endpoint.key_env.as_deref().unwrap_or("ASKFLOW_MODEL_KEY")).into_iter().collect();
    let post = Request::post(format!("{}/chat/completions", endpoint.url.trim_end_matches('/')))
        .header("content-type", "application/json");
    let post = key
        .iter()
        .fold(post, |post, key| post.header("authorization", format!("Bearer {key}")))
        .body(request.to_string().into_bytes());
    let reply =
        post.map_err(|_| failed("the model's URL or key is not valid")).and_then(|post| client::send(post, timeout));
    reply.and_then(|reply| reply.into_json(&key)).map_or_else(|outcome| outcome, CallOutcome::Done)
}

//! The requests that are not turns. Each runs on a blocking thread.

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value as Json, json};

use super::Api;
use super::access::{Caller, Incoming};
use super::fault::{Fault, Handled, respond};
use super::following::{self, Place, Placed};
use super::turns::Whose;
use crate::engine::launch;
use crate::model::Surface;
use crate::runtime::{InstallOptions, RunFilter};

const PAGE: usize = 100;
const LARGEST_PAGE: usize = 1000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Raise {
    /// The event's name.
    event: String,
    /// Its fields.
    #[serde(default)]
    payload: Map<String, Json>,
    /// The customer that it is about; for a channel token only.
    person: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunsQuery {
    /// Only the runs with this status.
    status: Option<String>,
    /// Only those of this flow.
    flow: Option<String>,
    /// Only those older than this run.
    before: Option<String>,
    /// At most this many; 100 by default, and at most 1000.
    limit: Option<u16>,
    /// The customer; for a channel token only.
    person: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OutboxQuery {
    /// Only the entries after this id.
    after: Option<i64>,
    /// The customer; for a channel token only.
    person: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct InstallQuery {
    /// Check everything, and change nothing.
    dry_run: Option<bool>,
    /// Load the app's sample records.
    sample_data: Option<bool>,
}

fn ok(body: &impl serde::Serialize) -> Handled<Response> {
    Ok(respond(StatusCode::OK, body))
}

/// Runs a look-up in a transaction, keeping its own kind of error.
pub fn looked_up<T>(api: &Api, look: impl FnOnce(&crate::store::Tx) -> Handled<T>) -> Handled<T> {
    api.runtime.read(|tx| Ok(look(tx)))?
}

/// What a customer may know of a run: where it stands, and what is asked of them.
fn outside_view(mut run: Json) -> Json {
    let keep = |object: &mut Json, keys: &[&str]| {
        object.as_object_mut().into_iter().for_each(|fields| fields.retain(|key, _| keys.contains(&key.as_str())))
    };
    keep(&mut run, &["run_id", "status", "flow", "app", "person", "conversation", "created_at", "updated_at", "waits"]);
    // A draft is known by its path, which is none of the customer's business.
    run["app"] = run["app"].as_str().and_then(|app| app.rsplit(['/', '\\']).next()).into();
    for wait in run["waits"].as_array_mut().into_iter().flatten() {
        keep(
            wait,
            if wait["approver"] == "starter" {
                &["id", "reason", "approver", "message"]
            } else {
                &["id", "reason", "question"]
            },
        );
    }
    run
}

pub fn apps(api: &Api, caller: &Caller, _: &Incoming) -> Handled<Response> {
    let surface = if caller.is_outside() { Surface::Customer } else { Surface::Staff };
    let installed = caller
        .workspace
        .apps()?
        .into_iter()
        .filter(|app| app["state"] == "installed")
        .filter_map(|app| Some(app["id"].as_str()?.to_owned()));
    let mut apps = Vec::new();
    for name in installed.chain(api.drafts.names(&caller.workspace)).collect::<std::collections::BTreeSet<_>>() {
        let app = looked_up(api, |tx| api.app_in(tx, &caller.workspace, &name))?;
        let (flows, version) = (app.flows()?, app.read(|_, installed| Ok(installed.active.clone()))?);
        let describe = |flow: &std::sync::Arc<crate::compile::Flow>| json!({"id": flow.id(), "name": flow.name(), "description": flow.declared.description, "inputs": launch::schema(flow, &version.app, surface == Surface::Staff)});
        let title =
            version.app.manifest.as_ref().and_then(|manifest| manifest.name.clone()).unwrap_or_else(|| name.clone());
        apps.push(json!({"id": name, "name": title, "version": version.about.version, "flows": flows.iter().filter(|flow| flow.is_offered_on(surface)).map(describe).collect::<Vec<_>>()}));
    }
    ok(&json!({"role": caller.token.role, "name": caller.token.name, "apps": apps}))
}

pub fn install(_: &Api, caller: &Caller, request: &Incoming) -> Handled<Response> {
    let (InstallQuery { dry_run, sample_data }, package) =
        (request.query()?, crate::bundle::Package::parse(&request.body).map_err(crate::Error::from)?);
    if package.seal.id != request.parts[0] {
        return Err(Fault::bad(format!("the bundle is of the app `{}`", package.seal.id)));
    }
    ok(&caller.workspace.install_package(
        &package,
        &InstallOptions {
            dry_run: dry_run == Some(true),
            sample_data: sample_data == Some(true),
            ..InstallOptions::default()
        },
    )?)
}

pub fn raise(api: &Api, caller: &Caller, request: &Incoming) -> Handled<Response> {
    let (Raise { event, payload, person }, app) =
        (request.json()?, looked_up(api, |tx| api.app_in(tx, &caller.workspace, &request.parts[0]))?);
    if crate::compile::App::is_lifecycle_event(&event) {
        return Err(Fault::bad("that name belongs to the runtime's own events"));
    }
    let key = request
        .header("idempotency-key")
        .map(|key| crate::runtime::tokens::hash(&format!("{}\n{event}\n{key}", caller.token.id)));
    let due = app.raise(&[&event], (&payload).into(), caller.person(person.as_deref())?, key.as_deref())?;
    api.worker.wake();
    Ok(respond(StatusCode::ACCEPTED, &json!({"event": event, "delivered": due.len()})))
}

pub fn runs(_: &Api, caller: &Caller, request: &Incoming) -> Handled<Response> {
    let RunsQuery { status, flow, before, limit, person } = request.query()?;
    let (status, person) = (
        status.filter(|status| !status.is_empty()).map(|status| status.parse()).transpose().map_err(Fault::bad)?,
        caller.person(person.as_deref())?.map(str::to_owned),
    );
    if caller.is_outside() && person.is_none() {
        return Err(Fault::bad("a channel token must name the customer in `person`"));
    }
    let limit = Some(limit.map_or(PAGE, usize::from).min(LARGEST_PAGE));
    let runs =
        caller.workspace.runs(&RunFilter { status, flow, before, limit, person, own_only: caller.is_outside() })?;
    ok(&json!({"runs": if caller.is_outside() { runs.into_iter().map(outside_view).collect() } else { runs }}))
}

pub fn run(api: &Api, caller: &Caller, request: &Incoming) -> Handled<Response> {
    looked_up(api, |tx| caller.run(tx, &request.parts[0], request.query::<Whose>()?.person.as_deref()))?;
    let mut run = caller.workspace.run(&request.parts[0])?;
    if caller.is_outside() {
        run["waits"] = caller.workspace.waits(&request.parts[0])?.into();
        return ok(&outside_view(run));
    }
    run["calls"] = caller.workspace.explain(&request.parts[0])?.into();
    ok(&run)
}

pub fn graph(_: &Api, caller: &Caller, request: &Incoming) -> Handled<Response> {
    Ok((
        [(header::CONTENT_TYPE, "image/svg+xml")],
        crate::compile::diagram::svg(&*caller.workspace.flow_of(&request.parts[0])?),
    )
        .into_response())
}

/// The events after `last` that the caller may see, the place of the last of all, and whether more may come.
pub fn events_after(
    api: &Api,
    caller: &Caller,
    request: &Incoming,
    last: Place,
) -> Handled<(Vec<Placed>, Place, bool)> {
    looked_up(api, |tx| {
        let row = caller.run(tx, &request.parts[0], request.query::<Whose>()?.person.as_deref())?;
        let mut events = following::events_after(tx, &row, last)?;
        let last = events.last().map_or(last, |(place, _)| *place);
        events.retain_mut(|(_, event)| !caller.is_outside() || event.keep_for_customer());
        Ok((events, last, row.run.status.is_live()))
    })
}

pub fn outbox(_: &Api, caller: &Caller, request: &Incoming) -> Handled<Response> {
    let OutboxQuery { after, person } = request.query()?;
    let (mut next, mut entries) = (after.unwrap_or(0), Vec::new());
    while entries.is_empty() {
        entries = caller.workspace.outbox(next, caller.person(person.as_deref())?, LARGEST_PAGE)?;
        let Some(last) = entries.last() else { break };
        next = last.id;
        entries.retain(|entry| !caller.is_outside() || entry.audience == Surface::Customer);
    }
    ok(&json!({"entries": entries, "next": next}))
}

pub fn metrics(api: &Api, _: &Caller, _: &Incoming) -> Handled<Response> {
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4")], api.metrics.render(api.writer.queued())).into_response())
}

pub fn document(_: &Api, _: &Caller, _: &Incoming) -> Handled<Response> {
    ok(&super::openapi::document())
}

pub fn health(api: &Api, _: &Incoming) -> Handled<Response> {
    api.runtime.next_due().map_err(Fault::from).and_then(|_| ok(&json!({"status": "ok"})))
}

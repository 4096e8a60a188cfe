//! The table of routes, from which both the router and the OpenAPI document are made.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::rejection::RawPathParamsRejection;
use axum::extract::{RawPathParams, Request};
use axum::http::{Method, StatusCode, header};
use axum::response::sse::{KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, get, on};
use futures_util::{StreamExt, stream};
use schemars::{JsonSchema, Schema, SchemaGenerator};

use super::access::{Caller, Incoming};
use super::fault::{Fault, Handled};
use super::following::Place;
use super::handlers::{self, InstallQuery, OutboxQuery, Raise, RunsQuery, looked_up};
use super::listen::PATIENCE;
use super::turns::{self, Attach, Decide, Launch, Say, Settle, Whose};
use super::writer::Prepare;
use super::{Api, hooks, log};
use crate::runtime::tokens::TokenRole::{self, Admin, Automation, Channel, Customer, Staff};
use crate::source::limits;

const USUAL_BYTES: usize = 128 * 1024;
const HOOK_BYTES: usize = 1024 * 1024;
const EVENT_POLL: Duration = Duration::from_millis(250);
const ANYONE: &[TokenRole] = &[Admin, Staff, Automation, Channel, Customer];
const INSIDE: &[TokenRole] = &[Admin, Staff, Automation];
const CONSOLE: [(&str, &str, &str); 3] = [
    ("/", "text/html; charset=utf-8", include_str!("console/index.html")),
    ("/console.css", "text/css; charset=utf-8", include_str!("console/console.css")),
    ("/console.js", "text/javascript; charset=utf-8", include_str!("console/console.js")),
];

type Shape = Option<fn(&mut SchemaGenerator) -> Schema>;

#[derive(Clone, Copy)]
pub enum Handler {
    Turn(Prepare),
    Plain(fn(&Api, &Caller, &Incoming) -> Handled<Response>),
    /// It needs no token.
    Open(fn(&Api, &Incoming) -> Handled<Response>),
    Events,
}

#[derive(Clone, Copy)]
pub struct Route {
    pub method: &'static str,
    pub path: &'static str,
    pub summary: &'static str,
    pub roles: &'static [TokenRole],
    pub handler: Handler,
    pub status: StatusCode,
    pub body: Shape,
    pub query: Shape,
    /// The most bytes that its body may have.
    pub limit: usize,
}

impl Route {
    fn new(line: &'static str, roles: &'static [TokenRole], handler: Handler, summary: &'static str) -> Self {
        let (method, path) = line.split_once(' ').unwrap_or_default();
        Self {
            method,
            path,
            summary,
            roles,
            handler,
            status: StatusCode::OK,
            body: None,
            query: None,
            limit: USUAL_BYTES,
        }
    }

    fn body<T: JsonSchema>(self) -> Self {
        Self { body: Some(T::json_schema), ..self }
    }

    fn query<T: JsonSchema>(self) -> Self {
        Self { query: Some(T::json_schema), ..self }
    }

    fn gives(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }

    fn up_to(self, limit: usize) -> Self {
        Self { limit, ..self }
    }
}

pub fn table() -> Vec<Route> {
    use Handler::{Events, Open, Plain, Turn};
    let route = Route::new;
    vec![
        route("POST /v1/apps/{app}/flows/{flow}/runs", ANYONE, Turn(turns::launch), "Launch a flow")
            .body::<Launch>()
            .gives(StatusCode::CREATED),
        route("POST /v1/apps/{app}/conversations/{id}/messages", ANYONE, Turn(turns::say), "Take a turn").body::<Say>(),
        route("POST /v1/apps/{app}/conversations/{id}/files", ANYONE, Turn(turns::attach), "Answer an upload")
            .query::<Attach>()
            .up_to(limits::PAYLOAD_BYTES),
        route(
            "POST /v1/apps/{app}/events",
            &[Admin, Staff, Automation, Channel],
            Plain(handlers::raise),
            "Raise an event",
        )
        .body::<Raise>()
        .gives(StatusCode::ACCEPTED),
        route("GET /v1/apps", ANYONE, Plain(handlers::apps), "List the apps and the flows that the caller can start"),
        route("PUT /v1/apps/{app}", &[Admin], Plain(handlers::install), "Install a signed bundle")
            .query::<InstallQuery>()
            .up_to(limits::BUNDLE_BYTES),
        route("GET /v1/runs", ANYONE, Plain(handlers::runs), "List runs, newest first").query::<RunsQuery>(),
        route("GET /v1/runs/{id}", ANYONE, Plain(handlers::run), "Show a run").query::<Whose>(),
        route("GET /v1/runs/{id}/events", ANYONE, Events, "Stream a run's events until it ends").query::<Whose>(),
        route("GET /v1/runs/{id}/graph", INSIDE, Plain(handlers::graph), "Draw a run's flow"),
        route("POST /v1/runs/{id}/resume", ANYONE, Turn(turns::decide), "Answer an approval").body::<Decide>(),
        route("POST /v1/runs/{id}/cancel", ANYONE, Turn(turns::cancel), "Cancel a run").body::<Whose>(),
        route("POST /v1/runs/{id}/resolve", &[Admin, Staff], Turn(turns::settle), "Settle a call or a handoff")
            .body::<Settle>(),
        route("GET /v1/outbox", ANYONE, Plain(handlers::outbox), "Read the outbox").query::<OutboxQuery>(),
        route(
            "POST /v1/hooks/{tenant}/{workspace}/{app}/{connection}",
            &[],
            Open(hooks::receive),
            "Receive a signed hook",
        )
        .up_to(HOOK_BYTES),
        route("GET /healthz", &[], Open(handlers::health), "Check the server and its database"),
        route("GET /metrics", INSIDE, Plain(handlers::metrics), "Prometheus metrics"),
        route("GET /openapi.json", ANYONE, Plain(handlers::document), "This document"),
    ]
}

#[derive(serde::Serialize)]
struct Logged {
    at: jiff::Timestamp,
    level: &'static str,
    method: &'static str,
    route: &'static str,
    status: u16,
    ms: f64,
}

pub(super) fn router(api: &Arc<Api>) -> Router {
    let add = |router: Router, route: Route| {
        let (api, filter) =
            (api.clone(), route.method.parse::<Method>().ok().and_then(|method| MethodFilter::try_from(method).ok()));
        let handle = move |parts: Result<RawPathParams, RawPathParamsRejection>, request: Request| async move {
            let began = Instant::now();
            let response = dispatch(&api, route, parts, request).await.into_response();
            let (status, took) = (response.status().as_u16(), began.elapsed());
            api.metrics.count_request(route.method, route.path, status, took);
            if !api.quiet || status >= 500 {
                log(&Logged {
                    at: jiff::Timestamp::now(),
                    level: "info",
                    method: route.method,
                    route: route.path,
                    status,
                    ms: took.as_micros() as f64 / 1000.0,
                });
            }
            response
        };
        router.route(route.path, on(filter.unwrap_or(MethodFilter::GET), handle))
    };
    let policy =
        "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'";
    let add_file = |router: Router, (path, kind, text): (&str, &'static str, &'static str)| {
        router.route(
            path,
            get(async move || {
                (
                    [
                        (header::CONTENT_TYPE, kind),
                        (header::CONTENT_SECURITY_POLICY, policy),
                        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
                    ],
                    text,
                )
            }),
        )
    };
    let router = CONSOLE.into_iter().fold(table().into_iter().fold(Router::new(), add), add_file);
    router.fallback(async || Fault::absent("route")).method_not_allowed_fallback(async || {
        Fault::new(StatusCode::METHOD_NOT_ALLOWED, "this route has no such method")
    })
}

async fn blocking<T: Send + 'static>(
    api: &Arc<Api>,
    work: impl FnOnce(&Api) -> Handled<T> + Send + 'static,
) -> Handled<T> {
    let (_permit, api) =
        (tokio::time::timeout(PATIENCE, api.readers.acquire()).await.map_err(|_| Fault::busy())?, api.clone());
    tokio::task::spawn_blocking(move || work(&api))
        .await
        .map_err(|_| Fault::new(StatusCode::INTERNAL_SERVER_ERROR, "the request could not be handled"))?
}

fn caller(api: &Api, request: &Incoming, route: Route) -> Handled<Caller> {
    looked_up(api, |tx| api.authenticate(tx, request, route.roles))
}

async fn dispatch(
    api: &Arc<Api>,
    route: Route,
    parts: Result<RawPathParams, RawPathParamsRejection>,
    request: Request,
) -> Handled<Response> {
    let parts = parts.map_err(|why| Fault::bad(why.body_text()))?.iter().map(|(_, part)| part.to_owned()).collect();
    let (head, body) = request.into_parts();
    let mut request = Incoming { parts, uri: head.uri, headers: head.headers, body: Default::default() };
    let declared = request.header("content-length").and_then(|length| length.parse::<usize>().ok());
    let too_large = || {
        Fault::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("the body is cut short, or over the limit of {}", limits::size(route.limit)),
        )
    };
    let (mut _permit, mut patience) = (None, PATIENCE);
    if route.limit > USUAL_BYTES && declared.is_none_or(|length| length > USUAL_BYTES) {
        // Memory is set aside only for someone who may use the route.
        if !route.roles.is_empty() {
            (request, patience) =
                (blocking(api, move |api| caller(api, &request, route).map(|_| request)).await?, 12 * PATIENCE);
        }
        _permit = Some(api.large_bodies.try_acquire().map_err(|_| Fault::busy())?);
    }
    let read = tokio::time::timeout(patience, axum::body::to_bytes(body, route.limit)).await;
    request.body = read
        .map_err(|_| Fault::new(StatusCode::REQUEST_TIMEOUT, "the body did not arrive in time"))?
        .map_err(|_| too_large())?;
    match route.handler {
        Handler::Turn(prepare) => turns::take(api, request, route.roles, prepare, route.status).await,
        Handler::Plain(handle) => blocking(api, move |api| handle(api, &caller(api, &request, route)?, &request)).await,
        Handler::Open(handle) => blocking(api, move |api| handle(api, &request)).await,
        Handler::Events => follow(api.clone(), route, Arc::new(request)).await,
    }
}

/// Reads the log again and again, so that it works whichever server takes the turns.
async fn follow(api: Arc<Api>, route: Route, request: Arc<Incoming>) -> Handled<Response> {
    let last = Place::parse(request.header("last-event-id").unwrap_or_default())?;
    let read = move |api: Arc<Api>, last: Place| {
        let request = request.clone();
        async move {
            blocking(&api, move |api| handlers::events_after(api, &caller(api, &request, route)?, &request, last)).await
        }
    };
    let (first, last, is_live) = read(api.clone(), last).await?;
    let later = stream::unfold((last, is_live), move |(last, is_live)| {
        let (api, read) = (api.clone(), read.clone());
        async move {
            Some(tokio::time::sleep(EVENT_POLL)).filter(|_| is_live && !api.is_stopping())?.await;
            read(api, last).await.ok().map(|(events, last, is_live)| (events, (last, is_live)))
        }
    });
    Ok(Sse::new(
        stream::iter([first])
            .chain(later)
            .flat_map(stream::iter)
            .map(|(place, event)| Ok::<_, Infallible>(place.label(turns::as_sse(&event)))),
    )
    .keep_alive(KeepAlive::default())
    .into_response())
}

//! The requests that move a run on, and their replies: whole, or as a stream.

use std::convert::Infallible;

use axum::http::StatusCode;
use axum::response::sse::{self, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value as Json};

use super::Api;
use super::access::{Caller, Incoming};
use super::fault::{Fault, Handled, respond};
use super::writer::{Job, Piece, Prepare};
use crate::engine::{Event, Resolution};
use crate::runtime::tokens::TokenRole;
use crate::runtime::{Act, Answer, Command, Message, Start, Turn, Verdict};
use crate::store::Tx;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Launch {
    /// The flow's inputs. A missing required one is refused.
    #[serde(default)]
    inputs: Map<String, Json>,
    /// The launch message.
    text: Option<String>,
    /// The conversation to run in; by default a new one.
    conversation: Option<String>,
    /// The customer; for a channel token only.
    person: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Say {
    /// What the person says.
    text: Option<String>,
    /// A repeated id gets the stored reply.
    message_id: Option<String>,
    /// The customer; for a channel token only.
    person: Option<String>,
    /// Start this flow, without routing.
    flow: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Attach {
    /// The file's name.
    name: String,
    /// A repeated id gets the stored reply.
    message_id: Option<String>,
    /// The customer; for a channel token only.
    person: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Decide {
    /// Yes or no. It has no default.
    approved: bool,
    /// Which approval, where several are open.
    wait_id: Option<String>,
    /// Why.
    note: Option<String>,
    /// Values for the flow.
    payload: Option<Map<String, Json>>,
    /// The customer; for a channel token only.
    person: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Whose {
    /// The customer; for a channel token only.
    pub person: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settle {
    /// Whether the call happened, is to be made again, or fails its step.
    resolution: Settlement,
    /// Which wait, where several need attention.
    wait_id: Option<String>,
    /// With `done`, the call's result.
    #[serde(default)]
    result: Json,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Settlement {
    Done,
    Retry,
    Fail,
}

fn message(api: &Api, tx: &Tx, caller: &Caller, app: &str, message: Message) -> Handled<Command> {
    Ok(Command::message(api.app_in(tx, &caller.workspace, app)?.id, Message { exclusive: true, ..message })?)
}

pub fn launch(api: &Api, tx: &Tx, caller: &Caller, request: &Incoming) -> Handled<Command> {
    let (Launch { inputs, text, conversation, person }, flow) = (request.json()?, &request.parts[1]);
    let from = caller.identity(person.as_deref())?;
    // A key is its caller's own, and finds its first conversation even where none is named.
    let id = request
        .header("idempotency-key")
        .map(|key| format!("key_{}", &crate::runtime::tokens::hash(&format!("{}\n{flow}\n{key}", from.party()))[..32]));
    let start = Answer::Start(Start { inputs, text, form: true, ..Start::flow(flow) });
    message(
        api,
        tx,
        caller,
        &request.parts[0],
        Message { conversation: conversation.or(id.clone()), id, ..Message::new(from, start) },
    )
}

pub fn say(api: &Api, tx: &Tx, caller: &Caller, request: &Incoming) -> Handled<Command> {
    let Say { text, message_id: id, person, flow } = request.json()?;
    let answer = match (flow, text) {
        (Some(flow), text) => Answer::Start(Start { text: text.filter(|text| !text.is_empty()), ..Start::flow(&flow) }),
        (None, Some(text)) => Answer::Text(text),
        (None, None) => return Err(Fault::bad("a message needs `text` or `flow`")),
    };
    message(
        api,
        tx,
        caller,
        &request.parts[0],
        Message { id, ..Message::new(caller.identity(person.as_deref())?, answer).within(&request.parts[1]) },
    )
}

pub fn attach(api: &Api, tx: &Tx, caller: &Caller, request: &Incoming) -> Handled<Command> {
    let Attach { name, message_id: id, person } = request.query()?;
    let file = Answer::File(name.rsplit(['/', '\\']).next().unwrap_or_default().to_owned(), request.body.to_vec());
    message(
        api,
        tx,
        caller,
        &request.parts[0],
        Message { id, ..Message::new(caller.identity(person.as_deref())?, file).within(&request.parts[1]) },
    )
}

fn act(tx: &Tx, caller: &Caller, request: &Incoming, person: Option<&str>, act: Act) -> Handled<Command> {
    caller.run(tx, &request.parts[0], person)?;
    if caller.token.role == TokenRole::Channel && person.is_none() {
        return Err(Fault::new(
            StatusCode::FORBIDDEN,
            "a channel acts only for the customer that it names in `person`",
        ));
    }
    Ok(caller.workspace.command(&request.parts[0], &caller.identity(person)?, act)?)
}

pub fn decide(_: &Api, tx: &Tx, caller: &Caller, request: &Incoming) -> Handled<Command> {
    let Decide { approved, wait_id: wait, note, payload, person } = request.json()?;
    act(
        tx,
        caller,
        request,
        person.as_deref(),
        Act::Decide(Verdict { approved, wait, note: note.unwrap_or_default(), payload: payload.unwrap_or_default() }),
    )
}

pub fn cancel(_: &Api, tx: &Tx, caller: &Caller, request: &Incoming) -> Handled<Command> {
    act(tx, caller, request, request.json::<Whose>()?.person.as_deref(), Act::Cancel)
}

pub fn settle(_: &Api, tx: &Tx, caller: &Caller, request: &Incoming) -> Handled<Command> {
    let Settle { resolution, wait_id: wait, result } = request.json()?;
    let resolution = match resolution {
        Settlement::Done => Resolution::Done(result),
        Settlement::Retry => Resolution::Retry,
        Settlement::Fail => Resolution::Fail(format!("{} failed the step", caller.token.name)),
    };
    act(tx, caller, request, None, Act::Resolve { wait, resolution })
}

fn visible(mut events: Vec<Event>, outside: bool) -> Vec<Event> {
    events.retain_mut(|event| !outside || event.keep_for_customer());
    events
}

pub fn as_sse(event: &Event) -> sse::Event {
    sse::Event::default().data(serde_json::to_string(event).unwrap_or_default())
}

/// Only a root run's events have ids here, because a child numbers its own from 1.
fn numbered(event: &Event) -> Result<sse::Event, Infallible> {
    Ok(if event.runs[2].is_none() { as_sse(event).id(event.seq.to_string()) } else { as_sse(event) })
}

/// Queues the turn and answers it. A stream opens only once the first segment has been accepted.
pub async fn take(
    api: &Api,
    request: Incoming,
    roles: &'static [TokenRole],
    prepare: Prepare,
    status: StatusCode,
) -> Handled<Response> {
    let (streams, (reply, mut pieces)) = (
        request.header("accept").is_some_and(|accept| accept.contains("text/event-stream")),
        tokio::sync::mpsc::unbounded_channel(),
    );
    api.writer.submit(Job { request, roles, prepare, reply })?;
    let (first, rest) = loop {
        match pieces.recv().await.ok_or_else(Fault::busy)? {
            Piece::Events(events, outside) if streams => break (visible(events, outside), Some(pieces)),
            Piece::Events(..) => {}
            Piece::Done(done) => match done? {
                (turn, outside) if streams => break (visible(turn.events, outside), None),
                (turn, outside) => return Ok(respond(status, &Turn { events: visible(turn.events, outside), ..turn })),
            },
        }
    };
    let later = stream::unfold(rest, async |mut rest| match rest.as_mut()?.recv().await? {
        Piece::Events(events, outside) => {
            Some((visible(events, outside).iter().map(numbered).collect::<Vec<_>>(), rest))
        }
        Piece::Done(done) => {
            done.err().map(|fault| (vec![Ok(sse::Event::default().event("error").data(fault.1.to_string()))], None))
        }
    });
    Ok((
        status,
        Sse::new(stream::iter(first.iter().map(numbered).collect::<Vec<_>>()).chain(later.flat_map(stream::iter)))
            .keep_alive(KeepAlive::default()),
    )
        .into_response())
}

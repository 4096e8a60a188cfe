//! HTTP tools and their connections.

use schemars::JsonSchema;
use serde::Deserialize;

use super::step::Via;
use super::{Either, Named, Surface};
use crate::value::{Duration, Plain, Value};

/// A call to an outside API, in `tools/`. `{name}` stands for a parameter, `{person.email}` for a verified identity.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(rename = "Tool")]
pub struct HttpTool {
    /// The name that steps use; by default the file's name.
    #[serde(default)]
    pub id: String,
    /// What it does; a model is told this.
    pub description: Option<String>,
    /// The connection that gives the host and the secret.
    pub connection: String,
    /// The HTTP method; `GET` by default.
    #[serde(default)]
    pub method: Method,
    /// The path under the connection's URL. Its parameters are required.
    pub path: String,
    /// The query. An entry whose parameter has no value is left out.
    #[serde(default)]
    pub query: Named<String>,
    /// Extra headers.
    #[serde(default)]
    pub headers: Named<String>,
    /// The body. A value that is one placeholder keeps the parameter's type.
    pub body: Option<Plain>,
    /// How the body is encoded; `json` by default.
    #[serde(default)]
    pub body_format: BodyFormat,
    /// Parameters that must have a value, beside those in the path.
    #[serde(default)]
    pub required: Vec<String>,
    /// Whether repeating the call is harmless, as it is for a `GET`.
    #[serde(default)]
    pub idempotent: bool,
    /// How long the call may take; 30 seconds by default.
    pub timeout_seconds: Option<Duration>,
    /// Where the result is in the response.
    #[serde(default)]
    pub response: Response,
    /// How the number of items is bounded.
    pub pagination: Option<Pagination>,
    /// Who may call it.
    pub access: Option<Access>,
    /// What must be verified about the customer first.
    pub identity: Option<Identity>,
    /// How to tell that an item is the customer's. The others are dropped.
    pub ownership: Option<Ownership>,
    /// Business events raised when the call succeeds.
    pub emits: Option<Either<Vec<String>, Emits>>,
}

/// The HTTP methods.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum Method {
    #[default]
    Get,
    Post,
    Put,
    Patch,
    Delete,
}

/// How a body is encoded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum BodyFormat {
    #[default]
    Json,
    Form,
}

/// Where the result is in a response.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct Response {
    /// The dotted path of a list.
    pub items: Option<String>,
    /// The dotted path of one item.
    pub item: Option<String>,
}

/// How the number of items is bounded.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Pagination {
    /// Where the limit is sent.
    #[expect(dead_code, reason = "it has one allowed value, which reading it checks")]
    pub style: Option<PageStyle>,
    /// The query parameter that carries the limit; `limit` by default.
    pub limit_param: Option<String>,
    /// The limit when the step gives none.
    pub default_limit: Option<usize>,
    /// The greatest limit.
    pub max_limit: Option<usize>,
}

/// Where a limit is sent.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PageStyle {
    Query,
}

/// Who may call a tool.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Access {
    /// The surfaces that may.
    pub surfaces: Vec<Surface>,
}

/// What must be verified about the customer.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Identity {
    /// Such as `person.email`; one of them must be verified.
    #[serde(default)]
    pub require_any: Vec<String>,
    /// How to verify it on the spot, with a one-time code.
    pub collect: Option<Via>,
}

/// How to tell that an item is the customer's.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Ownership {
    /// Such as `person.email`.
    pub identity: String,
    /// The item's paths, one of which must hold that identity.
    pub paths: Vec<String>,
    /// Other identities that count.
    #[serde(default)]
    pub also: Vec<Ownership>,
}

/// A business event raised when a call succeeds.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Emits {
    /// The event's name.
    pub event: String,
}

/// A piece of a path, query value, header or body text.
pub enum Piece<'a> {
    Fixed(&'a str),
    Placeholder(&'a str),
}

pub fn pieces(text: &str) -> Vec<Piece<'_>> {
    let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_.".contains(c));
    let (mut found, mut done) = (Vec::new(), 0);
    for (open, _) in text.match_indices('{') {
        if let Some((name, _)) = text[open + 1..].split_once(['}', '{']).filter(|(name, _)| is_name(name))
            && text[open + 1 + name.len()..].starts_with('}')
        {
            found.extend((open > done).then(|| Piece::Fixed(&text[done..open])));
            found.push(Piece::Placeholder(name));
            done = open + name.len() + 2;
        }
    }
    found.extend((done < text.len()).then(|| Piece::Fixed(&text[done..])));
    found
}

fn placeholders_in(text: &str) -> impl Iterator<Item = &str> {
    pieces(text).into_iter().filter_map(|piece| if let Piece::Placeholder(name) = piece { Some(name) } else { None })
}

impl HttpTool {
    /// Every placeholder, those of the person included.
    pub fn placeholders(&self) -> Vec<&str> {
        fn texts<'a>(value: &'a Value, into: &mut Vec<&'a str>) {
            match value {
                Value::Text(text) => into.push(text),
                Value::List(items) => items.iter().for_each(|item| texts(item, into)),
                Value::Map(map) => map.iter().for_each(|(_, item)| texts(item, into)),
                _ => {}
            }
        }
        let mut all: Vec<&str> =
            self.query.values().chain(self.headers.values()).chain([&self.path]).map(String::as_str).collect();
        self.body.iter().for_each(|body| texts(&body.0, &mut all));
        all.into_iter().flat_map(placeholders_in).collect()
    }

    /// The parameters that a step may give.
    pub fn parameters(&self) -> Vec<&str> {
        let given = self.placeholders().into_iter().map(|name| crate::value::split_path(name).0);
        let mut names: Vec<&str> =
            given.filter(|name| *name != "person").chain(self.pagination.as_ref().map(|_| "limit")).collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    pub fn required_parameters(&self) -> Vec<&str> {
        let in_path = placeholders_in(&self.path).filter(|name| !name.starts_with("person."));
        in_path.chain(self.required.iter().map(String::as_str)).collect()
    }

    pub fn is_open_to(&self, surface: Surface) -> bool {
        self.access.as_ref().is_none_or(|access| access.surfaces.contains(&surface))
    }

    pub fn events(&self) -> &[String] {
        match &self.emits {
            Some(Either::Short(names)) => names,
            Some(Either::Long(emits)) => std::slice::from_ref(&emits.event),
            None => &[],
        }
    }
}

/// How an outside API is authenticated, in `connections/`. The operator gives the host and the secret.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Connection {
    /// The name that tools use; by default the file's name.
    pub id: String,
    /// How the secret is sent.
    pub auth_type: Auth,
    /// The header that carries the secret, for `named_header`.
    pub auth_header: Option<String>,
    /// The signed hooks that it may send.
    pub webhooks: Option<Webhooks>,
}

/// How a secret is sent. For `basic` it is `user:password`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Auth {
    #[default]
    None,
    Bearer,
    NamedHeader,
    Basic,
}

/// The signed hooks that a connection may send.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Webhooks {
    /// How a hook is signed.
    pub hmac: Hmac,
    /// The header that names the topic; by default the body's `topic`, `event` or `type`.
    pub topic_header: Option<String>,
    /// The header that tells deliveries apart; by default the body does.
    pub event_id_header: Option<String>,
    /// Topics to business events.
    #[serde(default)]
    pub topics: Named<String>,
}

/// An HMAC over a hook's body.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Hmac {
    /// The algorithm.
    #[expect(dead_code, reason = "it has one allowed value, which reading it checks")]
    pub algorithm: Option<Algorithm>,
    /// How the signature is written; `hex` by default.
    #[serde(default)]
    pub encoding: Encoding,
    /// The header that carries it.
    pub header: String,
}

/// The algorithms for signed hooks.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
pub enum Algorithm {
    #[serde(rename = "hmac-sha256")]
    HmacSha256,
}

/// How a signature is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Encoding {
    #[default]
    Hex,
    Base64,
}

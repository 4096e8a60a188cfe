//! Who is calling, and what of the workspace they may see.

use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode, Uri};
use serde::de::DeserializeOwned;

use super::Api;
use super::fault::{Fault, Handled};
use crate::runtime::tokens::{self, Token, TokenRole};
use crate::runtime::{App, Workspace};
use crate::store::Tx;
use crate::store::apps::AppRow;
use crate::store::runs::RunRow;
use crate::trust::{Identity, Role};

/// A request, read whole.
pub struct Incoming {
    /// The path's parameters, in order.
    pub parts: Vec<String>,
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Incoming {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// No body at all is an empty object.
    pub fn json<T: DeserializeOwned>(&self) -> Handled<T> {
        let body = Some(self.body.trim_ascii()).filter(|body| !body.is_empty()).unwrap_or(b"{}");
        if !body.starts_with(b"{") {
            return Err(Fault::bad("the body must be a JSON object"));
        }
        serde_json::from_slice(body).map_err(|why| Fault::bad(format!("the body is not valid: {why}")))
    }

    pub fn query<T: DeserializeOwned>(&self) -> Handled<T> {
        axum::extract::Query::try_from_uri(&self.uri).map(|query| query.0).map_err(|why| Fault::bad(why.body_text()))
    }
}

pub struct Caller {
    pub workspace: Workspace,
    pub token: Token,
}

impl Api {
    /// A token is looked up on every request, so revoking one takes effect at once, on every server.
    pub fn authenticate(&self, tx: &Tx, request: &Incoming, roles: &[TokenRole]) -> Handled<Caller> {
        let secret = request
            .header("authorization")
            .and_then(|value| value.split_once(' '))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let found = secret.map_or(Ok(None), |(_, secret)| self.runtime.token(tx, &tokens::hash(secret.trim())))?;
        let (workspace, token) = found
            .ok_or_else(|| Fault::new(StatusCode::UNAUTHORIZED, "a valid `Authorization: Bearer` token is needed"))?;
        if !roles.contains(&token.role) {
            return Err(Fault::new(StatusCode::FORBIDDEN, "this token's role may not do that"));
        }
        Ok(Caller { workspace, token })
    }

    pub fn app_in(&self, tx: &Tx, workspace: &Workspace, name: &str) -> Handled<App> {
        let installed = || {
            crate::compile::App::is_id(name)
                .then(|| AppRow::id_of(tx, workspace.id, name))
                .transpose()
                .map(Option::flatten)
        };
        let id = self.drafts.find(workspace, name).map_or_else(installed, |id| Ok(Some(id)))?;
        id.map(|id| workspace.handle(id)).ok_or_else(|| Fault::absent("app"))
    }
}

impl Caller {
    /// Whether it gets only what is said to customers.
    pub fn is_outside(&self) -> bool {
        matches!(self.token.role, TokenRole::Customer | TokenRole::Channel)
    }

    /// The customer that the request is confined to. Only a channel may name one.
    pub fn person<'a>(&'a self, named: Option<&'a str>) -> Handled<Option<&'a str>> {
        match (self.token.role, named) {
            (TokenRole::Channel, Some(named)) if !Identity::is_name(named) => {
                Err(Fault::bad("`person` is not a handle"))
            }
            (TokenRole::Channel, _) => Ok(named),
            (_, Some(_)) => Err(Fault::bad("only a channel token may name a `person`")),
            (TokenRole::Customer, _) => Ok(Some(&self.token.name)),
            _ => Ok(None),
        }
    }

    pub fn identity(&self, named: Option<&str>) -> Handled<Identity> {
        Ok(match (self.person(named)?, self.token.role) {
            (Some(person), _) => Identity::customer(person),
            (_, TokenRole::Admin) => Identity::new(Role::Admin, &self.token.name),
            (_, TokenRole::Staff) => Identity::staff(&self.token.name),
            (_, TokenRole::Automation) => Identity::new(Role::Automation, &self.token.name),
            _ => return Err(Fault::bad("a channel token must name the customer in `person`")),
        })
    }

    /// The run, if it is the caller's to see.
    pub fn run(&self, tx: &Tx, id: &str, named: Option<&str>) -> Handled<RunRow> {
        let person = self.person(named)?;
        let row = self.workspace.row(tx, id).map_err(|error| {
            if matches!(error, crate::Error::NotFound(_)) { Fault::absent("run") } else { error.into() }
        })?;
        let is_theirs =
            person.or(row.person()).is_some_and(|person| row.conversation.party == Identity::customer(person).party());
        Some(row).filter(|_| !self.is_outside() || is_theirs).ok_or_else(|| Fault::absent("run"))
    }
}

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::{Value as Json, json};

use crate::runtime::Error;

/// A request that was not carried out: its status, and a JSON object with the cause in `error`.
#[derive(Debug)]
pub struct Fault(pub StatusCode, pub Json);

pub type Handled<T> = Result<T, Fault>;

impl Fault {
    pub fn new(status: StatusCode, cause: impl ToString) -> Self {
        Self(status, json!({"error": cause.to_string()}))
    }

    pub fn bad(cause: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, cause)
    }

    pub fn absent(what: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, format!("there is no such {what}"))
    }

    pub fn busy() -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "the server is busy; try again")
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        match &error {
            Error::Store(why) => {
                super::log_fault(&why.to_string());
                Self::new(StatusCode::SERVICE_UNAVAILABLE, "the database failed; try again")
            }
            Error::Inputs(inputs) => {
                let mut body = json!(inputs);
                body["error"] = error.to_string().into();
                Self(StatusCode::BAD_REQUEST, body)
            }
            // What follows a `;` lists the names that do exist, which not every caller may know.
            Error::NotFound(why) => Self::new(StatusCode::NOT_FOUND, why.split(';').next().unwrap_or(why)),
            Error::Refused(_) => Self::new(StatusCode::FORBIDDEN, error),
            Error::NotWaiting(_) | Error::Violations(_) => Self::new(StatusCode::CONFLICT, error),
            _ => Self::bad(error),
        }
    }
}

impl From<crate::store::StoreError> for Fault {
    fn from(error: crate::store::StoreError) -> Self {
        Error::Store(error).into()
    }
}

pub fn respond(status: StatusCode, body: &impl serde::Serialize) -> Response {
    let mut bytes = Vec::with_capacity(2048);
    serde_json::to_writer(&mut bytes, body).expect("responses have text keys, so they serialize");
    (status, [(header::CONTENT_TYPE, header::HeaderValue::from_static("application/json"))], bytes).into_response()
}

impl IntoResponse for Fault {
    fn into_response(self) -> Response {
        let extra = match self.0 {
            StatusCode::SERVICE_UNAVAILABLE => Some([(header::RETRY_AFTER, "1")]),
            StatusCode::UNAUTHORIZED => Some([(header::WWW_AUTHENTICATE, "Bearer")]),
            _ => None,
        };
        (extra, respond(self.0, &self.1)).into_response()
    }
}

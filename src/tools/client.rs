//! The one HTTP client: always with a timeout and a size limit, and clear about what a failure means.

use std::io::Read;
use std::sync::LazyLock;
use std::time::Duration;

use ureq::http::{HeaderMap, Request};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, Error, Timeout};

use crate::engine::CallOutcome;
use crate::source::limits;
use crate::value::Value;

/// It keeps no idle connection: a write on one that the server has closed could not be told from a lost reply.
static AGENT: LazyLock<Agent> = LazyLock::new(|| {
    let config = Agent::config_builder().http_status_as_error(false).max_redirects(0).max_idle_connections(0);
    config.tls_config(trusted_roots()).user_agent(concat!("askflow/", env!("CARGO_PKG_VERSION"))).build().new_agent()
});

/// The system's authorities, a company's own among them. A system with none gets Mozilla's.
fn trusted_roots() -> TlsConfig {
    let system = rustls_native_certs::load_native_certs().certs;
    let roots: Vec<_> = system.iter().map(|der| Certificate::from_der(der).to_owned()).collect();
    TlsConfig::builder().root_certs(if roots.is_empty() { RootCerts::WebPki } else { roots.into() }).build()
}

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

/// Sends one request, and follows no redirect. Its errors never hold the URL, which may be private.
pub fn send(request: Request<Vec<u8>>, timeout: Duration) -> Result<Reply, CallOutcome> {
    let explain = |error: Error| {
        let not_done = |reason: String| CallOutcome::NotDone { reason, retry_after_ms: None };
        match error {
            Error::Timeout(Timeout::Resolve | Timeout::Connect) | Error::ConnectionFailed => {
                not_done("could not connect".to_owned())
            }
            Error::HostNotFound => not_done("the host was not found".to_owned()),
            Error::Io(why) if why.kind() == std::io::ErrorKind::ConnectionRefused => {
                not_done(format!("could not connect: {why}"))
            }
            Error::Timeout(_) => CallOutcome::Unknown(format!("timed out after {timeout:?}")),
            Error::BodyExceedsLimit(_) => {
                super::failed(format!("the response is over the limit of {}", limits::size(limits::PAYLOAD_BYTES)))
            }
            Error::BadUri(_) | Error::Http(_) => super::failed("the request is not valid HTTP"),
            Error::Tls(_) | Error::Rustls(_) => super::failed(error.to_string()),
            other => CallOutcome::Unknown(format!("the connection broke: {other}")),
        }
    };
    let (head, body) = request.into_parts();
    let response = match body.is_empty() && head.method == "GET" {
        true => AGENT.run(AGENT.configure_request(Request::from_parts(head, ())).timeout_global(Some(timeout)).build()),
        false => {
            AGENT.run(AGENT.configure_request(Request::from_parts(head, body)).timeout_global(Some(timeout)).build())
        }
    };
    let (head, mut body) = response.map_err(explain)?.into_parts();
    let body = body.with_config().limit(limits::PAYLOAD_BYTES as u64).read_to_vec().map_err(explain)?;
    Ok(Reply { status: head.status.as_u16(), headers: head.headers, body })
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// Seconds, or an HTTP date.
    fn retry_after_ms(&self) -> Option<u64> {
        let text = self.header("retry-after")?.trim();
        let until = || jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok();
        text.parse::<u32>()
            .ok()
            .map(|seconds| u64::from(seconds) * 1000)
            .or_else(|| Some(until()?.duration_since(jiff::Timestamp::now()).as_millis().try_into().unwrap_or(0)))
    }

    /// The JSON of a 2xx response, with any copy of the secret taken out.
    pub fn into_json(self, secrets: &[String]) -> Result<Value, CallOutcome> {
        let text = secrets
            .iter()
            .filter(|secret| secret.len() >= 4)
            .fold(String::from_utf8_lossy(&self.body).into_owned(), |text, secret| text.replace(secret, "[secret]"));
        let reason = format!(
            "HTTP {} {}",
            self.status,
            text.split_whitespace().take(60).collect::<Vec<_>>().join(" ").chars().take(200).collect::<String>()
        );
        match (self.status, self.retry_after_ms()) {
            (200..=299, _) if text.trim().is_empty() => Ok(Value::Null),
            (200..=299, _) => Value::parse_json(text.trim_start_matches('\u{feff}'))
                .map_err(|why| CallOutcome::Unusable(format!("the response is not JSON: {why}"))),
            (429, retry_after_ms) | (503, retry_after_ms @ Some(_)) => {
                Err(CallOutcome::NotDone { reason, retry_after_ms })
            }
            (504, _) => Err(CallOutcome::Unknown(reason)),
            (status, _) => Err(CallOutcome::Failed { reason, transient: status >= 500 || status == 408 }),
        }
    }
}

/// Fetches a public file into `into`. `progress` is told the bytes so far, and the size if it is known.
pub fn download(
    url: &str,
    limit: usize,
    into: &mut dyn std::io::Write,
    progress: &mut dyn FnMut(u64, Option<u64>),
) -> Result<(), String> {
    let about = |why: &dyn ToString| format!("{url}: {}", why.to_string());
    let patience = Some(Duration::from_secs(120));
    let request = AGENT
        .get(url)
        .config()
        .max_redirects(5)
        .http_status_as_error(true)
        .timeout_connect(Some(Duration::from_secs(15)));
    let mut body = request
        .timeout_recv_response(patience)
        .timeout_per_read(patience)
        .build()
        .call()
        .map_err(|why| about(&why))?
        .into_body();
    let (size, mut done, mut buffer) = (body.content_length(), 0, vec![0; 1 << 16]);
    let mut reader = body.as_reader();
    loop {
        if size.unwrap_or(0).max(done) > limit as u64 {
            return Err(about(&format!("it is over the limit of {}", limits::size(limit))));
        }
        match reader.read(&mut buffer).map_err(|why| about(&why))? {
            0 => return Ok(()),
            read => done += into.write_all(&buffer[..read]).map(|()| read as u64).map_err(|why| about(&why))?,
        }
        progress(done, size);
    }
}

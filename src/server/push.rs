//! Pushing a workspace's outbox to the operator's URL: in order, signed, and at least once.

use std::time::{Duration, Instant};

use hmac::Mac;
use ureq::http::Request;

use super::{Api, hooks, log_fault};
use crate::runtime::{Error, Result, Workspace};
use crate::tools::client;

const POLL: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const TIMEOUT: Duration = Duration::from_secs(10);

pub struct Push {
    pub url: String,
    pub secret: String,
}

impl Push {
    pub(super) fn run(&self, workspace: &Workspace, api: &Api) {
        let (mut pause, mut last) = (Duration::ZERO, Instant::now());
        while !api.is_stopping() {
            if last.elapsed() < pause {
                std::thread::sleep(POLL / 4);
                continue;
            }
            pause = match self.push_next(workspace) {
                Ok(pushed) => {
                    if pushed {
                        Duration::ZERO
                    } else {
                        POLL
                    }
                }
                Err(why) => {
                    log_fault(&format!("the outbox could not be pushed: {why}"));
                    (pause * 2).clamp(POLL, LONGEST_PAUSE)
                }
            };
            last = Instant::now();
        }
    }

    fn push_next(&self, workspace: &Workspace) -> Result<bool> {
        let cursor = format!("pushed/{}", workspace.id.0);
        let Some(entry) = workspace.outbox(workspace.runtime.read(|tx| Ok(tx.counter(&cursor)?))?, None, 1)?.pop()
        else {
            return Ok(false);
        };
        let body = serde_json::to_vec(&entry).unwrap_or_default();
        let signature = format!("sha256={}", hex::encode(hooks::mac(&self.secret, &[&body]).finalize().into_bytes()));
        let request = Request::post(&self.url)
            .header("content-type", "application/json")
            .header("idempotency-key", entry.id)
            .header("x-askflow-signature", signature);
        let status = client::send(request.body(body).map_err(|why| Error::Invalid(why.to_string()))?, TIMEOUT)
            .map(|reply| reply.status);
        if !matches!(status, Ok(200..=299)) {
            return Err(Error::Invalid(
                status.map_or_else(|outcome| format!("{outcome:?}"), |status| format!("HTTP {status}")),
            ));
        }
        // Another server may have got further meanwhile.
        workspace.runtime.write(|tx| Ok(tx.count(&cursor, (entry.id - tx.count(&cursor, 0)?).max(0)).map(|_| true)?))
    }
}

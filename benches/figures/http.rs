//! The booking conversation from 64 clients, each on a kept-alive connection to `askflow serve`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, ChildStderr, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};

use crate::booking::{APP, Clinic, replies};
use crate::{BINARY, LOAD, peak_mb, rate, shell, timed};

const CLIENTS: usize = 64;

struct Server {
    process: Child,
    address: String,
    token: String,
    _log: BufReader<ChildStderr>,
}

impl Server {
    fn start(clinic: &Clinic) -> Result<Self> {
        let token = shell(clinic.folder.path(), "askflow token create --role channel")?.trim().to_owned();
        let serve = ["--db", &clinic.db, "serve", "--listen", "127.0.0.1:0", "--quiet", "--draft", APP];
        let mut process = Command::new(BINARY).args(serve).stderr(Stdio::piped()).spawn()?;
        let (mut log, mut line) = (BufReader::new(process.stderr.take().context("no log")?), String::new());
        log.read_line(&mut line)?;
        let listening: Value = serde_json::from_str(&line)?;
        let address = listening["url"].as_str().context("no address")?.trim_start_matches("http://").to_owned();
        Ok(Self { process, address, token, _log: log })
    }

    /// Has the clients take the first `turns` of each conversation that `next` numbers. Gives each turn's time.
    fn load(&self, turns: usize, next: &(dyn Fn() -> Option<usize> + Sync)) -> Result<Vec<Duration>> {
        let times = std::thread::scope(|scope| {
            let clients: Vec<_> = (0..CLIENTS).map(|_| scope.spawn(|| self.converse(turns, next))).collect();
            clients
                .into_iter()
                .map(|client| client.join().map_err(|_| anyhow!("a client panicked"))?)
                .collect::<Result<Vec<_>>>()
        });
        Ok(times?.concat())
    }

    fn converse(&self, turns: usize, next: &dyn Fn() -> Option<usize>) -> Result<Vec<Duration>> {
        let Self { address, token, .. } = self;
        let (mut connection, mut times) = (BufReader::new(TcpStream::connect(address)?), Vec::new());
        connection.get_ref().set_nodelay(true)?;
        while let Some(number) = next() {
            let replies = replies(number).map(|text| ("text", text));
            for (key, value) in [("flow", "book".to_owned())].into_iter().chain(replies).take(turns) {
                let body = format!(r#"{{"person":"c{number}","{key}":"{value}"}}"#);
                let request = format!(
                    "POST /v1/apps/bench/conversations/c{number}/messages HTTP/1.1\r\nhost: {address}\r\n\
                     authorization: Bearer {token}\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
                    body.len()
                );
                timed(&mut times, || exchange(&mut connection, &request))?;
            }
        }
        Ok(times)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

pub fn many_clients() -> Result<Value> {
    let clinic = Clinic::stocked()?;
    let (server, count, began) = (Server::start(&clinic)?, AtomicUsize::new(0), Instant::now());
    let mut times = server.load(5, &|| (began.elapsed() < LOAD).then(|| count.fetch_add(1, Ordering::Relaxed)))?;
    let mut figures = rate(&mut times, began.elapsed());
    figures["rss_mb"] = json!(peak_mb(server.process.id()));
    clinic.check(count.into_inner()).map(|()| figures)
}

/// The server's memory as runs are left waiting at their third question.
pub fn waiting_runs() -> Result<Value> {
    let (clinic, count, mut figures) = (Clinic::stocked()?, AtomicUsize::new(0), json!({}));
    let server = Server::start(&clinic)?;
    for total in [10_000, 100_000] {
        server.load(3, &|| Some(count.fetch_add(1, Ordering::Relaxed)).filter(|number| *number < total))?;
        figures[format!("rss_mb_at_{total}")] = json!(peak_mb(server.process.id()));
    }
    Ok(figures)
}

/// A bare client, since it shares its processors with the server that it measures.
fn exchange(connection: &mut BufReader<TcpStream>, request: &str) -> Result<()> {
    connection.get_mut().write_all(request.as_bytes())?;
    let mut head = String::new();
    while connection.read_line(&mut head)? > 2 {}
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).context("no length")?;
    let mut body = vec![0; length.parse()?];
    connection.read_exact(&mut body)?;
    ensure!(head.starts_with("HTTP/1.1 200"), "{head}{}", String::from_utf8_lossy(&body));
    Ok(())
}

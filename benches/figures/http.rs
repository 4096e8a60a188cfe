//! The booking conversation from 64 clients, each on a kept-alive connection to `askflow serve`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};

use crate::booking::{APP, Clinic, replies};
use crate::{BINARY, LOAD, peak_mb, rate, timed};

const CLIENTS: usize = 64;

pub fn many_clients() -> Result<Value> {
    let clinic = Clinic::stocked()?;
    let token =
        Command::new(BINARY).args(["--db", &clinic.db, "token", "create", "--role", "channel"]).output()?.stdout;
    let token = String::from_utf8(token)?;
    let serve = ["--db", &clinic.db, "serve", "--listen", "127.0.0.1:0", "--quiet", "--draft", APP];
    let mut server = Command::new(BINARY).args(serve).stderr(Stdio::piped()).spawn()?;
    let (mut log, mut line) = (BufReader::new(server.stderr.take().context("no log")?), String::new());
    log.read_line(&mut line)?;
    let listening: Value = serde_json::from_str(&line)?;
    let address = listening["url"].as_str().context("no address")?.trim_start_matches("http://").trim_end_matches('/');

    let (next, began) = (AtomicUsize::new(0), Instant::now());
    let times = std::thread::scope(|scope| {
        let clients: Vec<_> =
            (0..CLIENTS).map(|_| scope.spawn(|| converse(address, token.trim(), &next, began))).collect();
        clients
            .into_iter()
            .map(|client| client.join().map_err(|_| anyhow!("a client panicked"))?)
            .collect::<Result<Vec<_>>>()
    });
    let (took, memory) = (began.elapsed(), peak_mb(server.id()));
    server.kill()?;
    server.wait()?;
    let mut figures = rate(&mut times?.concat(), took);
    figures["rss_mb"] = json!(memory);
    clinic.check(next.into_inner()).map(|()| figures)
}

fn converse(address: &str, token: &str, next: &AtomicUsize, began: Instant) -> Result<Vec<Duration>> {
    let (mut connection, mut times) = (BufReader::new(TcpStream::connect(address)?), Vec::new());
    connection.get_ref().set_nodelay(true)?;
    while began.elapsed() < LOAD {
        let number = next.fetch_add(1, Ordering::Relaxed);
        let answers = replies(number).map(|text| json!({"person": format!("c{number}"), "text": text}));
        for body in
            [json!({"person": format!("c{number}"), "flow": "book"})].iter().chain(&answers).map(Value::to_string)
        {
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

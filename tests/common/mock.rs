//! An HTTP server on loopback that answers as a test tells it to, and keeps what it was sent.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Request {
    /// The method and the target: `GET /orders?limit=20`.
    pub line: String,
    /// By lower-case name.
    pub headers: HashMap<String, String>,
    pub body: String,
    /// How many requests came before this one.
    pub number: usize,
}

impl Request {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).expect("a JSON body")
    }
}

pub struct Mock {
    pub url: String,
    seen: Arc<Mutex<Vec<Request>>>,
}

/// A response. `head` is the status, and any headers after it.
pub fn response(head: &str, body: impl ToString) -> String {
    let body = body.to_string();
    format!("HTTP/1.1 {head}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len())
}

pub fn ok(body: impl ToString) -> String {
    response("200 OK", body)
}

impl Mock {
    pub fn new(answer: impl Fn(&Request) -> String + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a port");
        let mock = Self { url: format!("http://{}", listener.local_addr().expect("an address")), seen: Arc::default() };
        let (seen, answer) = (mock.seen.clone(), Arc::new(answer));
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let (seen, answer) = (seen.clone(), answer.clone());
                std::thread::spawn(move || {
                    let mut request = read(&stream)?;
                    {
                        let mut seen = seen.lock();
                        request.number = seen.len();
                        seen.push(request.clone());
                    }
                    stream.write_all(answer(&request).as_bytes()).ok()
                });
            }
        });
        mock
    }

    pub fn seen(&self) -> Vec<Request> {
        self.seen.lock().clone()
    }
}

fn read(stream: &TcpStream) -> Option<Request> {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let pairs = head.iter().skip(1).filter_map(|line| line.split_once(": "));
    let headers: HashMap<_, _> = pairs.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
    let mut body = vec![0; headers.get("content-length").map_or(Some(0), |length| length.parse().ok())?];
    reader.read_exact(&mut body).ok()?;
    let line = head.first()?.strip_suffix(" HTTP/1.1")?.to_owned();
    Some(Request { line, headers, body: String::from_utf8(body).ok()?, number: 0 })
}

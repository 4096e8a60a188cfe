//! A running `askflow serve`, and a client for it.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::Sandbox;

pub struct Served {
    pub url: String,
    pub process: Child,
}

#[derive(Debug)]
pub struct Answered {
    pub status: u16,
    pub text: String,
}

impl Answered {
    /// The body, once the status is checked.
    #[track_caller]
    pub fn is(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        serde_json::from_str(&self.text).unwrap_or_default()
    }
}

impl Sandbox {
    pub fn serve(&self, more: &[&str]) -> Served {
        Served::start(self.command(&[&["serve", "--quiet", "--listen", "127.0.0.1:0"], more].concat()))
    }

    /// A new token. `options` follow `token create`.
    pub fn token(&self, options: &str) -> String {
        self.sh(&format!("askflow token create {options}")).exits(0).stdout.trim().to_owned()
    }
}

impl Served {
    pub fn start(mut command: Command) -> Self {
        let mut process = command.stderr(Stdio::piped()).spawn().expect("the server starts");
        let mut log = BufReader::new(process.stderr.take().expect("a log")).lines().map_while(Result::ok);
        let first = log.next().unwrap_or_default();
        let listening: Value = serde_json::from_str(&first).unwrap_or_else(|_| panic!("the server said {first}"));
        std::thread::spawn(move || log.count());
        Self { url: listening["url"].as_str().expect("a URL").to_owned(), process }
    }

    /// `line` is the method and the path. A broken connection has the status 0.
    pub fn send(&self, line: &str, headers: &[(&str, &str)], body: impl ToString) -> Answered {
        let (method, path) = line.split_once(' ').expect("a method and a path");
        let request = ureq::http::Request::builder().method(method).uri(format!("{}{path}", self.url));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let client = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().new_agent();
        let answered = client.run(request.body(body.to_string()).expect("a request")).and_then(|mut response| {
            Ok(Answered { status: response.status().as_u16(), text: response.body_mut().read_to_string()? })
        });
        answered.unwrap_or_else(|why| Answered { status: 0, text: why.to_string() })
    }

    pub fn call(&self, token: &str, line: &str, body: impl ToString) -> Answered {
        self.send(line, &[("authorization", &format!("Bearer {token}"))], body)
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

/// Waits for something that another process or thread brings about.
#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(60), "it did not come about");
        std::thread::sleep(Duration::from_millis(20));
    }
}

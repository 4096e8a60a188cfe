//! The booking conversation: 20 doctors, 2,000 slots, five synced turns.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use askflow::{Answer, App, Identity, ImportOptions, Listing, Message, Options, Runtime, Start, Status};
use serde_json::{Value, json};

use crate::{BINARY, LOAD, peak_mb, percentile_ms, rate, scratch, timed};

pub const APP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/figures/app");

pub struct Clinic {
    pub folder: tempfile::TempDir,
    pub db: String,
}

impl Clinic {
    pub fn stocked() -> Result<Self> {
        let folder = scratch()?;
        let doctors: String = (0..20).map(|n| format!("Dr {n:02}\n")).collect();
        let slots: String = (0..2000).map(|n| format!("Dr {:02},{}:00Z,free\n", n % 20, slot(n / 20))).collect();
        let file = folder.path().join("rows.csv");
        let clinic = Self { db: folder.path().join("bench.db").display().to_string(), folder };
        for (entity, rows) in
            [("doctor", format!("name\n{doctors}")), ("slot", format!("doctor,starts,state\n{slots}"))]
        {
            std::fs::write(&file, rows)?;
            clinic.open()?.import(entity, &file, &ImportOptions::default(), &mut |_| ())?;
        }
        Ok(clinic)
    }

    pub fn open(&self) -> Result<App> {
        Ok(Runtime::open(&self.db, Options::default())?.workspace("default", "default")?.draft(APP, false)?)
    }

    /// Fails unless every conversation left its record.
    pub fn check(&self, conversations: usize) -> Result<()> {
        let visits = self.open()?.records("visit", &Listing::default())?.len();
        ensure!(visits == conversations, "{conversations} conversations left {visits} visits");
        Ok(())
    }

    /// The size of the database with its log folded in.
    fn bytes(&self) -> Result<u64> {
        rusqlite::Connection::open(&self.db)?.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))?;
        Ok(std::fs::metadata(&self.db)?.len())
    }
}

fn slot(number: usize) -> String {
    format!("2030-01-{:02}T{:02}:00", 1 + number / 10, 8 + number % 10)
}

/// What customer `number` answers to the four questions.
pub fn replies(number: usize) -> [String; 4] {
    [
        format!("Patient {number}"),
        format!("Dr {:02}", number % 20),
        slot(number % 20).replace('T', " "),
        "Checkup".into(),
    ]
}

pub fn through_the_library() -> Result<Value> {
    let clinic = Clinic::stocked()?;
    let before = clinic.bytes()?;
    let (mut figures, conversations) = book_for_a_while(&clinic.open()?)?;
    figures["bytes_per_run"] = json!((clinic.bytes()? - before) / conversations as u64);
    clinic.check(conversations).map(|()| figures)
}

/// Gives the rate, and how many conversations there were.
pub fn book_for_a_while(app: &App) -> Result<(Value, usize)> {
    let (mut times, mut conversations, began) = (Vec::new(), 0, Instant::now());
    while began.elapsed() < LOAD {
        let who = Identity::customer(&format!("c{conversations}"));
        let mut turn = timed(&mut times, || app.start(who.clone(), Start::flow("book")))?;
        for reply in replies(conversations) {
            let message = Message::new(who.clone(), Answer::Text(reply)).within(&turn.conversation);
            turn = timed(&mut times, || app.send(message))?;
        }
        ensure!(turn.status == Some(Status::Completed), "a booking ended with {:?}", turn.said());
        conversations += 1;
    }
    Ok((rate(&mut times, began.elapsed()), conversations))
}

/// A new process, on an existing database, up to its first question.
pub fn first_question() -> Result<Value> {
    let (clinic, mut times, mut memory) = (Clinic::stocked()?, Vec::new(), None);
    for _ in 0..51 {
        let mut command = Command::new(BINARY);
        command.args(["--db", &clinic.db, "run", APP, "book", "--as", "ana"]);
        let (mut child, _output) = timed(&mut times, || -> Result<_> {
            let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
            let (mut output, mut line) = (BufReader::new(child.stdout.take().context("no output")?), String::new());
            output.read_line(&mut line)?;
            ensure!(line.contains("patient"), "the first line is {line:?}");
            Ok((child, output))
        })?;
        memory = memory.max(peak_mb(child.id()));
        child.wait()?;
    }
    Ok(json!({"cold_ms": percentile_ms(&mut times, 50), "rss_mb": memory}))
}

//! Measures the release binary and the library, with every turn synced. Each figure is one line of JSON.
//!
//! `cargo bench -- PART...` runs the named parts, or all of them. When
//! `ASKFLOW_PEERS` names a command, it is run as `COMMAND PEER CLIENTS full SECONDS`, and its line is printed too.
//! `ASKFLOW_PEER_READER` names a command to time on the lines that `understand` reads.
#![allow(clippy::print_stdout, reason = "the figures are the output")]

mod booking;
mod http;
mod scale;
mod text;

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

const BINARY: &str = env!("CARGO_BIN_EXE_askflow");
const LOAD: Duration = Duration::from_secs(4);

type Part = (&'static str, fn() -> Result<Value>, &'static [&'static str]);

const PARTS: &[Part] = &[
    ("library", booking::through_the_library, &["floor 1 full 4", "langgraph 1 full 4"]),
    ("start", booking::first_question, &[]),
    ("http", http::many_clients, &["restate 64 full 20", "dbos 64 full 4"]),
    ("waiting", http::waiting_runs, &[]),
    ("validate", text::validate, &["check-jsonschema"]),
    ("understand", text::understand, &[]),
    ("route", scale::route, &[]),
    ("records", scale::records, &[]),
    ("install", scale::install, &[]),
    ("graphs", scale::graphs, &[]),
    ("cases", scale::cases, &[]),
];

fn main() -> Result<()> {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    for (name, measure, peers) in
        PARTS.iter().filter(|part| wanted.is_empty() || wanted.iter().any(|name| name == part.0))
    {
        println!("{}", json!({*name: measure()?}));
        if let Ok(command) = std::env::var("ASKFLOW_PEERS") {
            for peer in *peers {
                ensure!(
                    Command::new("sh").args(["-c", &format!("{command} {peer}")]).status()?.success(),
                    "{peer} failed"
                );
            }
        }
    }
    Ok(())
}

/// A folder on the build's disk: the system's temporary folder may be in memory, where a sync is free.
fn scratch() -> Result<tempfile::TempDir> {
    Ok(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?)
}

fn timed<T>(times: &mut Vec<Duration>, work: impl FnOnce() -> T) -> T {
    let began = Instant::now();
    let result = work();
    times.push(began.elapsed());
    result
}

/// Runs a line of `sh` in `folder`, where `askflow` is the release binary on `bench.db`.
fn shell(folder: &Path, line: &str) -> Result<String> {
    let line = format!("askflow() {{ '{BINARY}' --db bench.db \"$@\"; }}; {line}");
    let ran = Command::new("sh").args(["-c", &line]).current_dir(folder).output()?;
    ensure!(ran.status.success(), "{line}: {}", String::from_utf8_lossy(&ran.stderr));
    Ok(String::from_utf8(ran.stdout)?)
}

/// The median time of some runs of `work`.
fn median_ms<T>(runs: usize, mut work: impl FnMut() -> Result<T>) -> Result<f64> {
    let mut times = Vec::new();
    (0..runs).try_for_each(|_| timed(&mut times, &mut work).map(drop))?;
    Ok(percentile_ms(&mut times, 50))
}

fn percentile_ms(times: &mut [Duration], percent: usize) -> f64 {
    times.sort();
    times[times.len() * percent / 100].as_micros() as f64 / 1000.0
}

fn rate(times: &mut [Duration], took: Duration) -> Value {
    json!({
        "turns_per_s": (times.len() as f64 / took.as_secs_f64()).round(),
        "p50_ms": percentile_ms(times, 50),
        "p99_ms": percentile_ms(times, 99),
    })
}

/// The peak resident memory of a live process, where Linux reports it.
fn peak_mb(process: u32) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kilobytes: u64 = status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()?;
    Some(kilobytes / 1024)
}

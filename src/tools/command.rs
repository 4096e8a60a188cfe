//! Command tools: JSON on standard input, JSON on standard output, and no shell.

use std::io::{Read, Write};
use std::process::{Command, Stdio};
use std::sync::atomic::Ordering;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use super::{Errand, config, failed};
use crate::engine::CallOutcome;
use crate::source::limits;
use crate::value::Value;

/// `EX_TEMPFAIL`: the command did nothing, and may be tried again.
const TRY_AGAIN: i32 = 75;

/// Reads on its own thread, so that a full pipe never stalls the command.
fn collect(pipe: Option<impl Read + Send + 'static>, limit: usize, drain: bool) -> mpsc::Receiver<Vec<u8>> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let (mut bytes, mut pipe) = (Vec::new(), pipe?);
        (&mut pipe).take(limit as u64).read_to_end(&mut bytes).ok()?;
        sender.send(bytes).ok()?;
        drain.then(|| std::io::copy(&mut pipe, &mut std::io::sink()))
    });
    receiver
}

pub fn run(declared: &config::Command, parameters: &serde_json::Value, errand: &Errand) -> CallOutcome {
    let Some((program, arguments)) = declared.run.split_first() else { return failed("its `run` is empty") };
    let mut command = Command::new(if program.contains('/') { declared.folder.join(program) } else { program.into() });
    let passed = declared
        .env
        .iter()
        .map(String::as_str)
        .chain(["PATH", "HOME", "LANG"])
        .filter_map(|name| Some((name, std::env::var_os(name)?)));
    command
        .args(arguments)
        .current_dir(&declared.folder)
        .env_clear()
        .envs(passed)
        .env("ASKFLOW_IDEMPOTENCY_KEY", &errand.call.key);
    let mut child = match command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn() {
        Ok(child) => child,
        Err(why) => return failed(format!("could not start {program}: {why}")),
    };
    let (stdin, input) = (child.stdin.take(), format!("{parameters}\n"));
    std::thread::spawn(move || stdin.map(|mut stdin| stdin.write_all(input.as_bytes())));
    let (stdout, stderr) =
        (collect(child.stdout.take(), limits::PAYLOAD_BYTES + 1, false), collect(child.stderr.take(), 400, true));
    let (began, mut output) = (Instant::now(), None::<Vec<u8>>);
    let interrupted = loop {
        match &output {
            None => output = stdout.recv_timeout(Duration::from_millis(10)).ok(),
            Some(_) => std::thread::sleep(Duration::from_micros(500)),
        }
        match (&output, child.try_wait()) {
            (Some(bytes), _) if bytes.len() > limits::PAYLOAD_BYTES => {
                break failed(format!("its output is over the limit of {}", limits::size(limits::PAYLOAD_BYTES)));
            }
            (Some(bytes), Ok(Some(status))) if status.success() && bytes.trim_ascii().is_empty() => {
                return CallOutcome::Done(Value::Null);
            }
            (Some(bytes), Ok(Some(status))) if status.success() => {
                return Value::parse_json(&String::from_utf8_lossy(bytes)).map_or_else(
                    |why| CallOutcome::Unusable(format!("its output is not JSON: {why}")),
                    CallOutcome::Done,
                );
            }
            (Some(_), Ok(Some(status))) => {
                let reason = format!(
                    "{status}: {}",
                    String::from_utf8_lossy(&stderr.recv_timeout(Duration::from_millis(200)).unwrap_or_default())
                        .trim()
                );
                return match status.code() {
                    Some(TRY_AGAIN) => CallOutcome::NotDone { reason, retry_after_ms: None },
                    Some(_) => CallOutcome::Failed { reason, transient: true },
                    None => CallOutcome::Unknown(reason),
                };
            }
            _ if errand.cancelled.load(Ordering::Relaxed) => break CallOutcome::Unknown("it was cancelled".to_owned()),
            _ if began.elapsed() > errand.timeout() => {
                break CallOutcome::Unknown(format!("timed out after {:?}", errand.timeout()));
            }
            _ => {}
        }
    };
    // It may have ended by itself meanwhile.
    let _ = child.kill().and_then(|()| child.wait());
    interrupted
}

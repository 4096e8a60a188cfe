//! The commands that only read text: `validate` and `understand`.

use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::booking::APP;
use crate::{BINARY, percentile_ms, scratch, timed};

/// The median time of five runs of a command that must succeed.
fn median_ms(command: impl Fn() -> Result<Command>) -> Result<f64> {
    let mut times = Vec::new();
    for _ in 0..5 {
        let mut command = command()?;
        let ran = timed(&mut times, || command.stdout(Stdio::null()).output())?;
        ensure!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    }
    Ok(percentile_ms(&mut times, 50))
}

pub fn validate() -> Result<Value> {
    let (flow, mut figures) = (std::fs::read_to_string(format!("{APP}/workflows/book.yaml"))?, json!({}));
    for count in [1_000, 10_000] {
        let folder = scratch()?;
        for number in 0..count {
            std::fs::write(
                folder.path().join(format!("{number}.yaml")),
                flow.replace("id: book", &format!("id: book-{number}")),
            )?;
        }
        figures[format!("files_{count}_ms")] = json!(median_ms(|| {
            let mut command = Command::new(BINARY);
            command.arg("validate").arg(folder.path());
            Ok(command)
        })?);
    }
    Ok(figures)
}

pub fn understand() -> Result<Value> {
    const REPLIES: [(&str, &str); 5] = [
        ("date", "could we do the 14th of next month instead"),
        ("time", "half past six in the evening works for us"),
        ("integer", "there will be twenty three of us"),
        ("boolean", "yes please, go ahead"),
        ("phone", "you can ring me on 020 7946 0018"),
    ];
    const COUNT: usize = 50_000;
    let folder = scratch()?;
    let file = folder.path().join("replies.jsonl");
    let lines =
        REPLIES.iter().cycle().take(COUNT).map(|(kind, text)| format!("{}\n", json!({"kind": kind, "text": text})));
    std::fs::write(&file, lines.collect::<String>())?;
    let all = median_ms(|| {
        let mut command = Command::new(BINARY);
        command.arg("understand").stdin(std::fs::File::open(&file)?);
        Ok(command)
    })?;
    Ok(json!({"reply_us": (all * 10_000.0 / COUNT as f64).round() / 10.0}))
}

//! The commands that only read text: `validate` and `understand`.

use anyhow::Result;
use serde_json::{Value, json};

use crate::booking::APP;
use crate::{median_ms, scratch, shell};

/// Writes copies of the booking flow into `folder`.
pub fn write_flows(folder: &std::path::Path, count: usize) -> Result<()> {
    let flow = std::fs::read_to_string(format!("{APP}/workflows/book.yaml"))?;
    let write =
        |n| std::fs::write(folder.join(format!("book-{n}.yaml")), flow.replace("id: book", &format!("id: book-{n}")));
    Ok((0..count).try_for_each(write)?)
}

pub fn validate() -> Result<Value> {
    let mut figures = json!({});
    for count in [1_000, 10_000] {
        let (files, long) = (scratch()?, scratch()?);
        write_flows(files.path(), count)?;
        figures[format!("files_{count}_ms")] = json!(median_ms(5, || shell(files.path(), "askflow validate ."))?);
        let pair = |n| {
            format!(
                "- {{id: a{n}, type: ask, field: f{n}, message: Next}}\n- {{id: m{n}, type: message, message: '{{{{ f{n} }}}}'}}\n"
            )
        };
        std::fs::write(
            long.path().join("long.yaml"),
            format!("steps:\n{}", (0..count / 2).map(pair).collect::<String>()),
        )?;
        figures[format!("steps_{count}_ms")] = json!(median_ms(5, || shell(long.path(), "askflow validate ."))?);
    }
    Ok(figures)
}

/// What `command` takes for each line of JSON after the first, which pays for its start.
fn each_line_us(command: &str, lines: &[Value], count: usize) -> Result<f64> {
    let folder = scratch()?;
    let [one, many] = [1, count + 1].map(|count| {
        let text: String = lines.iter().cycle().take(count).map(|line| format!("{line}\n")).collect();
        std::fs::write(folder.path().join("in.jsonl"), text)?;
        median_ms(3, || shell(folder.path(), &format!("{command} < in.jsonl > /dev/null")))
    });
    Ok(((many? - one?) * 10_000.0 / count as f64).round() / 10.0)
}

pub fn understand() -> Result<Value> {
    let replies = [
        ("date", "could we do the 14th of next month instead"),
        ("time", "half past six in the evening works for us"),
        ("integer", "there will be twenty three of us"),
        ("boolean", "yes please, go ahead"),
        ("phone", "you can ring me on 020 7946 0018"),
    ]
    .map(|(kind, text)| json!({"kind": kind, "text": text}));
    let peer =
        std::env::var("ASKFLOW_PEER_READER").ok().map(|peer| each_line_us(&peer, &replies, 5_000)).transpose()?;
    Ok(json!({"reply_us": each_line_us("askflow understand", &replies, 50_000)?, "peer_reply_us": peer}))
}

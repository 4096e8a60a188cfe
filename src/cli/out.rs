//! Everything that is printed. No control character in stored text reaches a terminal.

use std::io::{BufWriter, IsTerminal, Stdout, Write};
use std::sync::LazyLock;

use console::{Style, measure_text_width, truncate_str};
use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::Mutex;
use serde_json::Value as Json;

use crate::compile::report;
use crate::source::Diagnostic;

const WIDEST_CELL: usize = 48;

static STDOUT: LazyLock<Mutex<BufWriter<Stdout>>> =
    LazyLock::new(|| Mutex::new(BufWriter::with_capacity(1 << 16, std::io::stdout())));

fn is_unsafe(c: char) -> bool {
    c.is_control() && c != '\n' && c != '\t' || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

pub fn clean(text: &str) -> String {
    text.replace("\r\n", "\n").replace(is_unsafe, "\u{fffd}")
}

pub fn one_line(text: &str) -> String {
    clean(text).replace(['\n', '\t'], " ")
}

/// For text that is already safe.
pub fn raw(line: &str) {
    // A reader that has gone is no fault of the command's; any other failure is reported by the last flush.
    let _ = writeln!(STDOUT.lock(), "{line}");
}

pub fn say(text: &str) {
    raw(&clean(text));
}

pub fn styled(text: &str, style: &Style) {
    raw(&style.apply_to(clean(text)).to_string());
}

pub fn json(value: &impl serde::Serialize) {
    let line = serde_json::to_string(value).unwrap_or_default();
    let escaped = |c: char| if is_unsafe(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() };
    raw(&if line.contains(is_unsafe) { line.chars().map(escaped).collect() } else { line });
}

/// `false` if the output could not be written.
pub fn flush() -> bool {
    let fault = STDOUT.lock().flush().err().filter(|why| why.kind() != std::io::ErrorKind::BrokenPipe);
    fault.inspect(|why| drop(writeln!(std::io::stderr(), "error: the output could not be written: {why}"))).is_none()
}

fn to_stderr(line: &str) {
    let _ = STDOUT.lock().flush();
    let _ = writeln!(std::io::stderr(), "{line}");
}

/// A remark beside the command's output.
pub fn note(text: &str) {
    to_stderr(&Style::new().for_stderr().dim().apply_to(clean(text)).to_string());
}

pub fn complain(text: &str) {
    to_stderr(&format!("{} {}", Style::new().for_stderr().red().bold().apply_to("error:"), clean(text)));
}

pub fn finding(finding: &Diagnostic, on_stderr: bool) {
    let colour = if on_stderr { console::colors_enabled_stderr() } else { console::colors_enabled() };
    let shown =
        report::human(finding, colour).replace(|c| is_unsafe(c) && !(colour && c == '\u{1b}'), "\u{fffd}") + "\n";
    if on_stderr { to_stderr(&shown) } else { raw(&shown) }
}

/// A JSON value as a person would write it.
pub fn plain(value: &Json) -> String {
    match value {
        Json::Null => String::new(),
        Json::String(text) => text.clone(),
        Json::Array(items) => items.iter().map(plain).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}

/// An object as `key: value` lines, without those that are empty.
pub fn fields(object: &Json) -> String {
    let line = |(key, value): (&String, &Json)| {
        let text = if value.is_object() {
            fields(value).lines().map(|line| format!("\n  {line}")).collect()
        } else {
            format!(" {}", plain(value))
        };
        (!text.trim().is_empty()).then(|| format!("{key}:{text}"))
    };
    object.as_object().into_iter().flatten().filter_map(line).collect::<Vec<_>>().join("\n")
}

pub fn table(headings: &[&str], rows: &[Vec<String>]) {
    let last = headings.len().saturating_sub(1);
    let cell = |column: usize, text: &str| {
        if column == last { one_line(text) } else { truncate_str(&one_line(text), WIDEST_CELL, "…").into_owned() }
    };
    let width = |column: usize| {
        rows.iter()
            .map(|row| measure_text_width(&cell(column, &row[column])))
            .fold(measure_text_width(headings[column]), usize::max)
    };
    let widths: Vec<usize> = (0..headings.len()).map(width).collect();
    let line = |cells: &mut dyn Iterator<Item = &str>| {
        let padded = cells.enumerate().map(|(column, text)| {
            console::pad_str(&cell(column, text), widths[column], console::Alignment::Left, None).into_owned()
        });
        padded.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    styled(&line(&mut headings.iter().copied()), &Style::new().bold());
    rows.iter().for_each(|row| raw(&line(&mut row.iter().map(String::as_str))));
}

/// Objects as JSON Lines, or some of their keys as a table.
pub fn list(as_json: bool, columns: &[&str], items: &[Json], none: &str) {
    match items {
        _ if as_json => items.iter().for_each(json),
        [] => note(none),
        _ => table(
            columns,
            &items.iter().map(|item| columns.iter().map(|key| plain(&item[key])).collect()).collect::<Vec<_>>(),
        ),
    }
}

/// A bar of bytes, which is hidden where there is no terminal.
pub fn progress(what: &'static str, size: Option<u64>) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes} {eta}")
        .ok()
        .filter(|_| std::io::stderr().is_terminal());
    style.map_or_else(ProgressBar::hidden, |style| {
        ProgressBar::new(size.unwrap_or(0))
            .with_style(style)
            .with_message(what)
            .with_finish(indicatif::ProgressFinish::AndClear)
    })
}

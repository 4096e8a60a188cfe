//! Findings in each output format.

use annotate_snippets::{AnnotationKind, Renderer, Snippet};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::rules;
use crate::source::{Diagnostic, Level};

const IN_URI: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
/// The most source text that an excerpt shows.
const EXCERPT_BYTES: usize = 400;

/// A finding with its source excerpt, for a terminal.
pub fn human(finding: &Diagnostic, colour: bool) -> String {
    let level = match finding.level {
        Level::Error => annotate_snippets::Level::ERROR,
        Level::Warning => annotate_snippets::Level::WARNING,
        Level::Note => annotate_snippets::Level::NOTE,
    };
    let (line, start) = finding.file.line_at(finding.span.start);
    let shows_source = finding.rule != "secret-in-file" && line.len() <= EXCERPT_BYTES && !line.is_empty();
    let (number, column) = finding.position();
    let title = level.primary_title(&finding.message).id(finding.rule);
    let group = if shows_source {
        let marked =
            AnnotationKind::Primary.span(finding.span.start - start..(finding.span.end - start).min(line.len()));
        title.element(Snippet::source(line).line_start(number).path(finding.path()).annotation(marked))
    } else {
        title.element(annotate_snippets::Origin::path(finding.path()).line(number).char_column(column))
    };
    let help = finding.help.replace(char::is_control, " ");
    let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
    renderer.render(&[group.element(annotate_snippets::Level::HELP.message(&help))])
}

/// One object a finding.
pub fn json(findings: &[Diagnostic]) -> Value {
    let object = |finding: &Diagnostic| {
        let (line, column) = finding.position();
        json!({
            "rule": finding.rule, "level": finding.level, "message": finding.message, "help": finding.help,
            "file": finding.path(), "line": line, "column": column, "step": finding.step,
        })
    };
    findings.iter().map(object).collect()
}

/// A SARIF 2.1.0 log.
pub fn sarif(findings: &[Diagnostic]) -> Value {
    let rules: Vec<Value> =
        rules::all().map(|rule| json!({"id": rule.name, "shortDescription": {"text": rule.summary}})).collect();
    let result = |finding: &Diagnostic| {
        let ((line, column), (end_line, end_column)) = (finding.position(), finding.file.position(finding.span.end));
        json!({
            "ruleId": finding.rule,
            "level": finding.level,
            "message": {"text": format!("{}: {}", finding.message, finding.help)},
            "locations": [{"physicalLocation": {
                "artifactLocation": {"uri": utf8_percent_encode(finding.path(), IN_URI).to_string()},
                "region": {"startLine": line, "startColumn": column, "endLine": end_line, "endColumn": end_column},
            }}],
        })
    };
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "askflow", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "columnKind": "unicodeCodePoints",
            "results": findings.iter().map(result).collect::<Vec<_>>(),
        }],
    })
}

/// A GitHub Actions annotation.
pub fn github(finding: &Diagnostic) -> String {
    let data = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let file = data(finding.path()).replace(':', "%3A").replace(',', "%2C");
    let level = if finding.level == Level::Note { "notice" } else { finding.level.name() };
    let ((line, column), text) = (finding.position(), data(&format!("{}\n{}", finding.message, finding.help)));
    format!("::{level} file={file},line={line},col={column},title={}::{text}", finding.rule)
}

//! The places where YAML reads unquoted prose as something else.

use std::sync::Arc;

use granit_parser::ScanError;

use super::{Diagnostic, Level, SourceFile, Span, limits};

const PROSE_KEYS: [&str; 8] =
    ["message", "prompt", "empty_message", "error_message", "label", "title", "description", "help"];

/// Reports an unquoted scalar that ` #` cut short, where the rest does not look like a comment.
pub fn cut_text(file: &Arc<SourceFile>, key: Option<&str>, text: &str, span: Span) -> Option<Diagnostic> {
    let rest = file.text().get(span.end..)?.strip_prefix(" #").filter(|_| !text.is_empty())?;
    let rest = rest.split('\n').next()?;
    let prose = key.is_some_and(|key| PROSE_KEYS.contains(&key));
    let level = match rest.chars().next() {
        _ if prose && rest.contains("{{") => Level::Error,
        None => Level::Warning,
        Some(next) if next.is_ascii_digit() || prose && !next.is_whitespace() => Level::Warning,
        Some(_) => return None,
    };
    let message = format!("YAML reads ` #` as a comment, so this text is cut to `{text}`");
    let span = Span::from(span.start..span.end + " #".len() + rest.len());
    let help = format!("quote it: \"{text} #{rest}\"");
    Some(Diagnostic::error("text-cut-at-hash", file, span, message, help).at_level(level))
}

pub fn unquoted_template(file: &Arc<SourceFile>, span: Span) -> Diagnostic {
    let message = "YAML reads an unquoted `{{` as the start of a map";
    Diagnostic::error("unquoted-template", file, span, message, "quote the whole text: \"{{ name }}\"")
}

/// Words a parser error by its likely cause.
pub fn explain(file: &Arc<SourceFile>, error: &ScanError) -> Diagnostic {
    let offset = error.marker().byte_offset().unwrap_or(0).min(file.text().len());
    let (line, line_start) = file.line_at(offset);
    let value = line.split_once(": ").map_or("", |(_, value)| value.trim_start());
    let span = Span::from(line_start + line.len() - value.len()..line_start + line.len());
    let here = Span::from(offset..offset + 1);
    if error.info().contains("recursion limit") {
        let message = format!("nesting is deeper than {} levels", limits::DEPTH);
        Diagnostic::error("limit", file, here, message, "flatten it")
    } else if value.starts_with("{{") || value.starts_with("{%") {
        unquoted_template(file, span)
    } else if offset >= span.start
        && !value.starts_with(['"', '\'', '[', '{'])
        && (value.contains(": ") || value.ends_with(':'))
    {
        let message = "YAML reads a colon in unquoted text as the start of a map";
        Diagnostic::error("unquoted-colon", file, span, message, format!("quote it: \"{value}\""))
    } else {
        Diagnostic::error("yaml-syntax", file, here, error.info(), "check the indentation and the quotes here")
    }
}

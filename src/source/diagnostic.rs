use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use serde::Serialize;

use super::SourceFile;

/// A range of bytes in a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

impl From<Range<usize>> for Span {
    fn from(range: Range<usize>) -> Self {
        Self { start: range.start, end: range.end }
    }
}

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// Worth knowing, and often intended.
    Note,
    /// It runs, but probably not as its author meant.
    Warning,
    /// It cannot run right, and is refused.
    Error,
}

impl Level {
    /// The level as reports spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

/// One finding about a file. Every output format is made from this.
#[derive(Clone, Debug)]
pub struct Diagnostic {
    /// The stable name of the rule.
    pub rule: &'static str,
    /// How much it matters.
    pub level: Level,
    /// What is wrong.
    pub message: String,
    /// How to fix it.
    pub help: String,
    /// The id of the step, if it is about one.
    pub step: Option<String>,
    pub(crate) file: Arc<SourceFile>,
    pub(crate) span: Span,
}

impl Diagnostic {
    pub(crate) fn error(
        rule: &'static str,
        file: &Arc<SourceFile>,
        span: Span,
        message: impl Into<String>,
        help: impl Into<String>,
    ) -> Self {
        let text = file.text();
        let start = text.floor_char_boundary(span.start);
        let span = Span { start, end: text.ceil_char_boundary(span.end.min(text.len())).max(start) };
        let (message, help) = (message.into(), help.into());
        Self { rule, level: Level::Error, message, help, step: None, file: file.clone(), span }
    }

    pub(crate) fn at_level(self, level: Level) -> Self {
        Self { level, ..self }
    }

    /// Whether the finding keeps its flow from running.
    pub fn is_error(&self) -> bool {
        self.level == Level::Error
    }

    /// The file's path.
    pub fn path(&self) -> &str {
        self.file.shown.as_str()
    }

    /// The line and column, both from 1.
    pub fn position(&self) -> (usize, usize) {
        self.file.position(self.span.start)
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (line, column) = self.position();
        write!(f, "{}:{line}:{column}: {} [{}]", self.path(), self.message, self.rule)
    }
}

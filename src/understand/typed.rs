use jiff::Timestamp;

use crate::value::{Invalid, Locale, Type, Value};

/// The time and place in which a reply is read.
#[derive(Clone, Copy)]
pub struct Hearing<'a> {
    pub locale: &'a Locale,
    pub now: Timestamp,
}

pub struct Heard {
    pub value: Value,
    /// It was worked out from today's date, so it is worth repeating back.
    pub relative: bool,
}

impl Hearing<'_> {
    pub fn read(&self, kind: Type, text: &str) -> Result<Heard, Invalid> {
        kind.convert(&text.into(), self.locale).map(|value| Heard { value, relative: false })
    }
}

impl Hearing<'_> {
    /// Every value that the text could mean, for matching against choices.
    pub(super) fn possible(&self, kind: Type, text: &str) -> Vec<Value> {
        self.read(kind, text).map(|heard| heard.value).into_iter().collect()
    }
}

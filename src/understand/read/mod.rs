//! Typed values inside whole sentences. Each reader passes over the tokens once.

mod boolean;
mod contact;
mod date;
pub mod name;
mod number;
mod sentence;
mod time;

use jiff::Timestamp;
pub use sentence::{Mention, Sentence};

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

/// The one value that the mentions agree on.
fn only<T: PartialEq + Clone>(sentence: &Sentence, mentions: &[Mention<T>], kind: Type) -> Result<T, Invalid> {
    let mut meant = mentions.iter().filter(|mention| !sentence.is_denied(mention.tokens.start));
    let first = meant.next().ok_or(Invalid::new(kind.complaint()))?;
    if sentence.is_vague(&first.tokens) || meant.any(|other| other.value != first.value) {
        return Err(Invalid::new("several_values"));
    }
    first.value.clone()
}

impl Hearing<'_> {
    pub fn read(&self, kind: Type, text: &str) -> Result<Heard, Invalid> {
        let (kind, plain) = (kind.base(), |value: Value| Heard { value, relative: false });
        let strict = kind.convert(&text.into(), self.locale);
        let is_worded = matches!(
            kind,
            Type::Integer
                | Type::Number
                | Type::Boolean
                | Type::Date
                | Type::Time
                | Type::Datetime
                | Type::Email
                | Type::Phone
        );
        // A value on its own is settled by its plain spelling, for better or worse.
        if kind != Type::PersonName
            && (!is_worded || strict.as_ref().map_or_else(|why| why.prompt != kind.complaint(), |_| true))
        {
            return strict.map(plain);
        }
        let sentence = Sentence::new(text, *self);
        let moment = || (sentence.dates(), sentence.times());
        Ok(match kind {
            Type::Boolean => plain(boolean::read(&sentence).ok_or(Invalid::new(kind.complaint()))?.into()),
            Type::PersonName => plain(name::read(&sentence).ok_or(Invalid::new(kind.complaint()))?.into()),
            Type::Email | Type::Phone => plain(only(&sentence, &sentence.contacts(kind), kind)?),
            Type::Time => plain(Value::Time(only(&sentence, &sentence.times(), kind)?.settled()?)),
            Type::Date => Heard {
                value: Value::Date(only(&sentence, &sentence.dates(), kind)?),
                relative: !sentence.names_year(),
            },
            Type::Datetime => {
                let (dates, times) = moment();
                let is_soon = dates.is_empty() && times.iter().any(|time| sentence.is(time.tokens.start, "within"));
                let date = if is_soon { self.locale.date_of(self.now) } else { only(&sentence, &dates, kind)? };
                let time = only(&sentence, &times, kind)?.settled()?;
                // Tonight's small hours belong to tomorrow's date.
                let is_late = time.hour() < 5 && sentence.holds("night") && !sentence.names_year();
                let local = date.tomorrow().ok().filter(|_| is_late).unwrap_or(date).to_datetime(time);
                Heard { value: Value::Instant(self.locale.instant(local)?), relative: !sentence.names_year() }
            }
            _ => plain(kind.convert(&only(&sentence, &sentence.quantities(kind), kind)?.into(), self.locale)?),
        })
    }

    /// Refuses "2 weeks" where the question is about days.
    pub fn check_unit(&self, question: &str, text: &str) -> Result<(), Invalid> {
        let (asked, said) = (Sentence::new(question, *self), Sentence::new(text, *self));
        let is_asked = |(unit, _): (i8, &str)| asked.time_units().any(|(wanted, _)| wanted == unit);
        let is_other = said.time_units().next().is_some() && !said.time_units().any(is_asked);
        let wanted = asked.time_units().next().filter(|_| is_other);
        wanted.map_or(Ok(()), |(_, unit)| Err(Invalid::with("other_unit", unit)))
    }

    /// Every value that the text could mean, for matching against choices: "at 3" is two times.
    pub(super) fn possible(&self, kind: Type, text: &str) -> Vec<Value> {
        if kind != Type::Time {
            return self.read(kind, text).map(|heard| heard.value).into_iter().collect();
        }
        let sentence = Sentence::new(text, *self);
        only(&sentence, &sentence.times(), kind)
            .map(|clock| clock.readings().into_iter().map(Value::Time).collect())
            .unwrap_or_default()
    }
}

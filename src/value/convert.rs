//! One strict converter a type, for replies, inputs, settings, spreadsheet cells and record writes.

use jiff::Timestamp;
use jiff::civil::{Date, Time};
use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{DateOrder, Locale, Value, fold};

/// The type of a field, an input, a setting or an answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Type {
    #[default]
    String,
    Text,
    PersonName,
    Integer,
    Number,
    Float,
    Decimal,
    Money,
    Currency,
    Boolean,
    Date,
    Datetime,
    Time,
    Email,
    Phone,
    Url,
    Uuid,
    Enum,
    Choice,
    Select,
    Json,
    Person,
    Relation,
    Image,
    Media,
}

/// Why a value does not fit: a prompt of the locale file, and the detail that it mentions.
#[derive(Clone, Debug, PartialEq)]
pub struct Invalid {
    pub prompt: &'static str,
    detail: String,
}

impl Invalid {
    pub fn new(prompt: &'static str) -> Self {
        Self::with(prompt, String::new())
    }

    pub fn with(prompt: &'static str, detail: impl Into<String>) -> Self {
        Self { prompt, detail: detail.into() }
    }

    pub fn explain(&self, locale: &Locale) -> String {
        locale.say(self.prompt, &[("detail", &self.detail)])
    }
}

impl Type {
    /// The type with its other spellings (`float`, `money`, `select`...) resolved.
    pub fn base(self) -> Self {
        match self {
            Self::Float | Self::Decimal | Self::Money | Self::Currency => Self::Number,
            Self::Choice | Self::Select => Self::Enum,
            other => other,
        }
    }

    pub fn name(self) -> String {
        serde_json::to_value(self).ok().and_then(|name| name.as_str().map(str::to_owned)).unwrap_or_default()
    }

    pub fn is_free_text(self) -> bool {
        matches!(self, Self::String | Self::Text)
    }

    /// Whether a value of this type may say who somebody is: free text, a name or contact details.
    pub fn is_personal(self) -> bool {
        self.is_free_text() || matches!(self, Self::Email | Self::Phone | Self::PersonName)
    }

    pub fn is_numeric(self) -> bool {
        matches!(self.base(), Self::Integer | Self::Number)
    }

    /// Converts without guessing. Null stays null, and so does blank text where the type is not text.
    pub fn convert(self, value: &Value, locale: &Locale) -> Result<Value, Invalid> {
        let wrong = || Invalid::new(self.complaint());
        let local = |instant: &Timestamp| locale.zone.to_datetime(*instant);
        match (self.base(), value) {
            (_, Value::Null) | (Self::Json, _) => Ok(value.clone()),
            (Self::String | Self::Text, Value::Text(_)) | (Self::Image | Self::Media, Value::Map(_)) => {
                Ok(value.clone())
            }
            (Self::String | Self::Text, Value::List(items)) if items.iter().all(|item| item.as_map().is_none()) => {
                Ok(items.iter().map(Value::canonical).collect::<Vec<_>>().join(", ").into())
            }
            (_, Value::List(_) | Value::Map(_)) => Err(wrong()),
            (_, Value::Text(text)) if text.trim().is_empty() => Ok(Value::Null),
            (Self::Number, Value::Number(_))
            | (Self::Boolean, Value::Bool(_))
            | (Self::Date, Value::Date(_))
            | (Self::Time, Value::Time(_))
            | (Self::Datetime, Value::Instant(_)) => Ok(value.clone()),
            (Self::Integer, Value::Number(_)) => value.as_integer().map(Value::from).ok_or_else(wrong),
            (Self::Date, Value::Instant(instant)) => Ok(Value::Date(local(instant).date())),
            (Self::Time, Value::Instant(instant)) => {
                Ok(Value::Time(Time::constant(local(instant).hour(), local(instant).minute(), 0, 0)))
            }
            _ => self.parse(value.canonical().trim(), locale)?.ok_or_else(wrong),
        }
    }

    fn parse(self, text: &str, locale: &Locale) -> Result<Option<Value>, Invalid> {
        let kept = |fits: bool| fits.then(|| Value::from(text));
        Ok(match self.base() {
            Self::Number => parse_number(text, locale.decimal_comma).map(Value::Number),
            Self::Integer => {
                parse_number(text, locale.decimal_comma).and_then(|n| Value::Number(n).as_integer()).map(Value::from)
            }
            Self::Boolean => match super::simplified(text).as_str() {
                "true" | "yes" | "1" => Some(true.into()),
                "false" | "no" | "0" => Some(false.into()),
                word => {
                    ["yes", "no"].into_iter().find(|key| locale.words.has(key, word)).map(|key| (key == "yes").into())
                }
            },
            Self::Date => match parse_datetime(text, locale) {
                // Spreadsheets write a date as its midnight.
                Ok(Some((date, time))) if time == Time::midnight() => Some(date),
                _ => parse_date(text, locale)?,
            }
            .map(Value::Date),
            Self::Time => parse_time(text).map(Value::Time),
            Self::Datetime => match text.parse::<Timestamp>() {
                Ok(instant) => Timestamp::from_second(instant.as_second()).ok(),
                Err(_) => parse_datetime(text, locale)?
                    .map(|(date, time)| locale.instant(date.to_datetime(time)))
                    .transpose()?,
            }
            .map(Value::Instant),
            Self::Email => kept(is_email(text)),
            Self::Phone => {
                // In `+44 (0)20`, the 0 is dialled only from inside the country.
                let dialled = if text.starts_with('+') { text.replacen("(0)", "", 1) } else { text.to_owned() };
                let digits: String = dialled.chars().filter(char::is_ascii_digit).collect();
                let (plus, rest) = text.strip_prefix('+').map_or(("", text), |rest| ("+", rest));
                let is_date = text.len() == 10 && text.parse::<jiff::civil::Date>().is_ok();
                let fits = (7..=15).contains(&digits.len())
                    && !is_date
                    && rest.chars().all(|c| c.is_ascii_digit() || " -.()/".contains(c));
                fits.then(|| format!("{plus}{digits}").into())
            }
            Self::Url => {
                let host = text.strip_prefix("https://").or(text.strip_prefix("http://")).unwrap_or_default();
                kept(host.starts_with(|c: char| c.is_alphanumeric() || c == '[') && !text.contains(char::is_whitespace))
            }
            Self::Uuid => {
                let fits = text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
                    && text.chars().all(|c| c == '-' || c.is_ascii_hexdigit());
                fits.then(|| fold(text).into())
            }
            _ => kept(true),
        })
    }

    /// The prompt that says what the type wants.
    pub fn complaint(self) -> &'static str {
        match self.base() {
            Self::Integer => "not_integer",
            Self::Number => "not_number",
            Self::Boolean => "not_boolean",
            Self::Date => "not_date",
            Self::Time => "not_time",
            Self::Datetime => "not_datetime",
            Self::Email => "not_email",
            Self::Phone => "not_phone",
            Self::Url => "not_url",
            Self::Uuid => "not_uuid",
            Self::PersonName => "not_name",
            _ => "not_text",
        }
    }
}

/// Reads `1234.5`, `1,234.50`, `1.234,5`, `1 234` or `12,34,567`. Only `1,234` and `1.234` depend on `decimal_comma`.
pub fn parse_number(text: &str, decimal_comma: bool) -> Option<Decimal> {
    let (negative, text) =
        text.strip_prefix(['-', '−']).map_or((false, text.trim_start_matches('+')), |rest| (true, rest));
    if !text.bytes().any(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let mark = text.rfind(['.', ',']).filter(|at| {
        let (mark, before) = (char::from(text.as_bytes()[*at]), &text[..*at]);
        let could_group = text.len() - at == 4 && (1..=3).contains(&before.len()) && !before.starts_with('0');
        !before.contains(mark) && (!could_group || (mark == ',') == decimal_comma)
    });
    let (whole, fraction) = mark.map_or((text, ""), |at| (&text[..at], &text[at + 1..]));
    let mut digits = super::Text::new(if negative { "-0" } else { "0" });
    let groups = || whole.split([',', '.', ' ', '\'', '’', '\u{a0}', '\u{202f}']);
    let last = groups().count() - 1;
    for (index, group) in groups().enumerate() {
        let sizes = if last == 0 {
            0..=usize::MAX
        } else if index == 0 {
            1..=3
        } else if index == last {
            3..=3
        } else {
            2..=3
        };
        digits.push_str(Some(group).filter(|group| sizes.contains(&group.len()))?);
    }
    if !fraction.is_empty() {
        digits.extend([".", fraction]);
    }
    Decimal::from_str_exact(&digits)
        .ok()
        .filter(|_| digits[1..].bytes().all(|byte| byte.is_ascii_digit() || byte == b'.'))
}

/// A date with its year: `2030-01-31`, `31/01/2030`, `31 Jan 2030`, `January 31st, 2030`.
fn parse_date(text: &str, locale: &Locale) -> Result<Option<Date>, Invalid> {
    if text.len() == 10
        && let Ok(date) = text.parse()
    {
        return Ok(Some(date));
    }
    let lower = fold(text);
    let parts: Vec<&str> = lower.split(['-', '/', '.', ' ', ',']).filter(|part| !part.is_empty()).collect();
    let number =
        |part: &str| part.trim_end_matches(['s', 't', 'n', 'd', 'r', 'h']).parse::<i8>().ok().filter(|n| *n > 0);
    let month = |part: &str| locale.words.month(part);
    let is_year = |part: &str| part.len() == 4 && part.bytes().all(|byte| byte.is_ascii_digit());
    let (year, month, day) = match parts[..] {
        [year, m, d] if is_year(year) => (year, month(m).or(number(m)), number(d)),
        [d, m, year] if is_year(year) && month(m).is_some() => (year, month(m), number(d)),
        [m, d, year] if is_year(year) && month(m).is_some() => (year, month(m), number(d)),
        [a, b, year] if is_year(year) => match number(a).zip(number(b)) {
            Some((a, b)) => locale.month_and_day(a, b).map(|(month, day)| (year, Some(month), Some(day)))?,
            None => return Ok(None),
        },
        _ => return Ok(None),
    };
    let (Ok(year), Some(month), Some(day)) = (year.parse(), month, day) else { return Ok(None) };
    Date::new(year, month, day).map(Some).map_err(|_| Invalid::new("no_such_date"))
}

impl Locale {
    /// Which of the first two numbers of a date is the month.
    pub fn month_and_day(&self, first: i8, second: i8) -> Result<(i8, i8), Invalid> {
        match self.date_order {
            _ if first > 12 => Ok((second, first)),
            _ if second > 12 || first == second => Ok((first, second)),
            Some(DateOrder::MonthFirst) => Ok((first, second)),
            Some(DateOrder::DayFirst) => Ok((second, first)),
            None => Err(Invalid::new("ambiguous_date")),
        }
    }
}

/// `14:30`, `14:30:00`, `2:30 pm` or `9am`.
fn parse_time(text: &str) -> Option<Time> {
    let lower = fold(text).replace("a.m.", "am").replace("p.m.", "pm");
    let afternoon = lower.ends_with("pm").then_some(true).or(lower.ends_with("am").then_some(false));
    let clock = lower[..lower.len() - if afternoon.is_some() { 2 } else { 0 }].trim_end();
    let parts: Vec<&str> = clock.split(':').collect();
    let part = |index: usize| {
        parts.get(index).map_or(Some(0), |part| part.parse::<i8>().ok().filter(|_| index == 0 || part.len() == 2))
    };
    let hour = match afternoon {
        Some(afternoon) => part(0).filter(|hour| (1..=12).contains(hour))? % 12 + if afternoon { 12 } else { 0 },
        None => part(0).filter(|_| parts.len() > 1)?,
    };
    Time::new(hour, part(1)?, part(2)?, 0).ok().filter(|_| parts.len() <= 3)
}

fn parse_datetime(text: &str, locale: &Locale) -> Result<Option<(Date, Time)>, Invalid> {
    for (at, _) in text.rmatch_indices([' ', 'T']).take(2) {
        if let Some(time) = parse_time(&text[at + 1..]) {
            return Ok(parse_date(text[..at].trim_end_matches(','), locale)?.map(|date| (date, time)));
        }
    }
    Ok(None)
}

fn is_email(text: &str) -> bool {
    let made_of = |part: &str, marks: &str| {
        part.split('.')
            .all(|piece| !piece.is_empty() && piece.chars().all(|c| c.is_alphanumeric() || marks.contains(c)))
    };
    text.split_once('@').is_some_and(|(user, host)| {
        let ending = host.rsplit_once('.').map_or("", |(_, ending)| ending);
        text.len() <= 254 && made_of(user, "_-+'%&=") && made_of(host, "-_") && ending.len() > 1
    })
}

use std::sync::Arc;

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::tz::{AmbiguousOffset, TimeZone};

use super::{Invalid, Words};

const MONTH_FIRST_REGIONS: [&str; 3] = ["us", "ph", "pr"];
/// Regions where both orders are common, or the year comes first: a numeric date there is never guessed.
const UNSETTLED_REGIONS: [&str; 8] = ["ca", "za", "cn", "jp", "kr", "tw", "hu", "se"];
const DECIMAL_COMMA_LANGUAGES: [&str; 20] = [
    "es", "de", "fr", "it", "pt", "nl", "pl", "ru", "tr", "sv", "da", "nb", "fi", "cs", "el", "hu", "ro", "uk", "id",
    "vi",
];
const DECIMAL_POINT_REGIONS: [&str; 10] = ["mx", "us", "pr", "do", "gt", "hn", "ni", "pa", "sv", "ch"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

/// The zone, the conventions and the words that an app's conversations use.
#[derive(Clone, Debug)]
pub struct Locale {
    pub zone: TimeZone,
    /// `None` where the locale does not say, so that `03/04/2030` is ambiguous.
    pub date_order: Option<DateOrder>,
    pub decimal_comma: bool,
    pub words: Arc<Words>,
}

impl Locale {
    /// `tag` is a language with an optional region: `en`, `en-GB`, `es_MX`.
    pub fn new(zone: TimeZone, tag: &str) -> Self {
        let tag = tag.to_lowercase();
        let (language, region) = tag.split_once(['-', '_']).unwrap_or((&tag, ""));
        let date_order = match (language, region) {
            (_, region) if MONTH_FIRST_REGIONS.contains(&region) => Some(DateOrder::MonthFirst),
            (_, region) if UNSETTLED_REGIONS.contains(&region) => None,
            ("en" | "zh" | "ja" | "ko" | "", "") => None,
            _ => Some(DateOrder::DayFirst),
        };
        let decimal_comma = DECIMAL_COMMA_LANGUAGES.contains(&language) && !DECIMAL_POINT_REGIONS.contains(&region);
        Self { zone, date_order, decimal_comma, words: Words::built_in(language) }
    }

    /// Whether `tag` has the shape of a locale.
    pub fn is_tag(tag: &str) -> bool {
        let (language, region) = tag.split_once(['-', '_']).unwrap_or((tag, "xx"));
        let fits = |part: &str| (2..=3).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_alphanumeric());
        fits(language) && fits(region)
    }

    pub fn date_of(&self, instant: Timestamp) -> Date {
        self.zone.to_datetime(instant).date()
    }

    /// The instant of a local time, unless the clocks skip or repeat it.
    pub fn instant(&self, local: DateTime) -> Result<Timestamp, Invalid> {
        let candidates = self.zone.to_ambiguous_timestamp(local);
        match candidates.offset() {
            AmbiguousOffset::Unambiguous { .. } => candidates.unambiguous().map_err(|_| Invalid::new("not_datetime")),
            AmbiguousOffset::Gap { .. } => Err(Invalid::new("time_skipped")),
            AmbiguousOffset::Fold { .. } => Err(Invalid::new("time_repeated")),
        }
    }

    /// The name of a date's day of the week.
    pub fn weekday(&self, date: super::Value) -> Option<String> {
        let super::Value::Date(date) = date else { return None };
        let spellings = self.words.list("weekdays").nth(date.weekday().to_monday_zero_offset() as usize)?;
        spellings.split('|').next().map(str::to_owned)
    }

    pub fn start_of(&self, day: Date) -> Option<Timestamp> {
        self.zone.to_timestamp(day.into()).ok()
    }

    /// A built-in prompt, with its `{name}` places filled in.
    pub fn say(&self, key: &str, fills: &[(&str, &str)]) -> String {
        self.words.say(key, fills)
    }
}

impl Default for Locale {
    fn default() -> Self {
        Self::new(TimeZone::UTC, "en")
    }
}

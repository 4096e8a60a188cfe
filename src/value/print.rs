//! Values as text: for people, and in the one spelling that reads back.

use std::fmt::Write;

use compact_str::{ToCompactString, format_compact};

use super::{Id, Locale, Map, Text, Value};

/// Fields that mean something to the store only.
const INTERNAL_FIELDS: [&str; 8] =
    ["id", "version", "person_id", "user_id", "customer_id", "created_at", "updated_at", "deleted_at"];
const TITLE_FIELDS: [&str; 4] = ["title", "name", "label", "subject"];

impl Value {
    /// The spelling used in files, URLs and keys: the same in every zone and locale.
    pub fn canonical(&self) -> Text {
        match self {
            Self::Null => Text::default(),
            Self::Bool(value) => value.to_compact_string(),
            Self::Number(number) => number.to_compact_string(),
            Self::Text(text) => text.clone(),
            Self::Date(date) => date.to_compact_string(),
            Self::Time(time) if time.second() == 0 => format_compact!("{:02}:{:02}", time.hour(), time.minute()),
            Self::Time(time) => time.to_compact_string(),
            Self::Instant(instant) => instant.to_compact_string(),
            Self::Reference(reference) => reference.id.clone(),
            Self::List(_) | Self::Map(_) => self.to_json_text().into(),
        }
    }

    /// The value as a message shows it.
    pub fn print(&self, locale: &Locale) -> Text {
        if let Some(items) = self.as_items() {
            return print_list(items, locale);
        }
        match self {
            Self::Bool(value) => locale.words.prompt(if *value { "yes" } else { "no" }).into(),
            Self::Number(_) if locale.decimal_comma => self.canonical().replace('.', ",").into(),
            Self::Instant(instant) => {
                let local = locale.zone.to_datetime(*instant);
                let mut text = local.date().to_compact_string();
                let _ = write!(text, " {:02}:{:02}", local.hour(), local.minute());
                text
            }
            Self::Reference(reference) => reference.label.clone(),
            Self::Map(record) => fields(record, locale).collect::<Vec<_>>().join("\n").into(),
            _ => self.canonical(),
        }
    }
}

fn print_list(items: &[Value], locale: &Locale) -> Text {
    if items.is_empty() {
        return locale.words.prompt("nothing_found").into();
    }
    if items.iter().all(|item| item.as_map().is_none()) {
        return items.iter().map(|item| item.print(locale)).collect::<Vec<_>>().join(", ").into();
    }
    let line = |item: &Value| match item.as_map() {
        Some(record) => format!("- {}", fields(record, locale).collect::<Vec<_>>().join(", ")),
        None => format!("- {}", item.print(locale)),
    };
    items.iter().map(line).collect::<Vec<_>>().join("\n").into()
}

fn fields<'a>(record: &'a Map, locale: &'a Locale) -> impl Iterator<Item = String> + 'a {
    record.iter().filter(|(key, value)| !INTERNAL_FIELDS.contains(key) && !value.is_empty()).filter_map(
        |(key, value)| {
            let text = match value.as_map().and_then(|inner| label_of(inner, None)) {
                Some(label) => label.into(),
                None => value.print(locale).replace('\n', "; "),
            };
            let name = if matches!(value, Value::Reference(_)) { key.trim_end_matches("_id") } else { key };
            Id::of_record(&text).is_none().then(|| format!("{}: {text}", humanize(name)))
        },
    )
}

/// What a record is called: its title field, else a field that is commonly a title, else its code.
pub fn label_of(record: &Map, title_field: Option<&str>) -> Option<Text> {
    let names = title_field.into_iter().chain(TITLE_FIELDS).chain(["code"]);
    names.into_iter().find_map(|name| record.filled(name)).map(Value::canonical)
}

/// `patient_name` as `Patient name`.
pub fn humanize(name: &str) -> String {
    let spaced = name.replace(['_', '-'], " ");
    let mut letters = spaced.chars();
    letters.next().map_or_else(String::new, |first| first.to_uppercase().chain(letters).collect())
}

//! A file's decimal mark and date order. They are never guessed: an option, the file's other cells or the app's
//! locale must settle them.

use super::ImportOptions;
use super::columns::{Column, Columns};
use crate::model::{Entity, Expected};
use crate::records::Books;
use crate::records::sheet::Sheet;
use crate::value::{DateOrder, Locale, Type, Value, parse_number};

/// Whether some cell can only be read the first way, and whether some can only be read the second.
#[derive(Clone, Copy, Default)]
struct Evidence {
    /// With a decimal comma, with a point.
    numbers: [bool; 2],
    /// Day first, month first.
    dates: [bool; 2],
}

pub struct Conventions<'a> {
    books: &'a Books<'a>,
    entity: &'a Entity,
    sheet: &'a Sheet,
    options: &'a ImportOptions,
    /// The app's zone and words, with neither convention.
    neutral: Locale,
    /// Gathered by a second reading of the file, at the first cell that needs it.
    evidence: Option<Evidence>,
}

/// A number as a spreadsheet formats it, without its currency and with brackets as a minus.
fn digits_of(text: &str) -> std::borrow::Cow<'_, str> {
    if text.bytes().all(|byte| byte.is_ascii_digit() || b".,-".contains(&byte)) {
        return text.into();
    }
    let is_code = |word: &&str| word.len() == 3 && word.bytes().all(|byte| byte.is_ascii_uppercase());
    let text = text
        .split(' ')
        .filter(|word| !is_code(word))
        .collect::<Vec<_>>()
        .join(" ")
        .replace(['$', '€', '£', '₹', '¥'], "");
    let text = text.trim();
    text.strip_prefix('(')
        .and_then(|rest| rest.strip_suffix(')'))
        .map_or_else(|| text.replace("- ", "-"), |inner| format!("-{}", inner.trim()))
        .into()
}

impl<'a> Conventions<'a> {
    pub fn new(books: &'a Books, entity: &'a Entity, sheet: &'a Sheet, options: &'a ImportOptions) -> Self {
        Self {
            books,
            entity,
            sheet,
            options,
            neutral: Locale { date_order: None, decimal_comma: false, ..books.locale.clone() },
            evidence: None,
        }
    }

    fn evidence(&mut self) -> Evidence {
        *self.evidence.get_or_insert_with(|| {
            let (mut found, mut columns) = (Evidence::default(), Columns::new(self.entity, self.options));
            let known = Columns::new(self.entity, self.options);
            // What cannot be read here is reported when the import reaches it.
            let _ = self.sheet.each(&|heading| known.is_known(heading), &mut |row| {
                let fits = columns.fit(row.cells).is_ok();
                for (role, (_, cell)) in columns.roles().iter().zip(row.cells) {
                    if let (Column::Field(field, _), Value::Text(text)) = (role, cell) {
                        found.note(field.expected.kind, text.trim());
                    }
                }
                fits
            });
            found
        })
    }

    /// The cell as its field takes it, or why it does not.
    pub fn read(&mut self, expected: &Expected, cell: &Value, delimiter: Option<u8>) -> Result<Value, String> {
        let settled = |[first, second]: [bool; 2]| (first != second).then_some(first);
        let mut value = cell.clone();
        if let Some(text) = cell.as_str().filter(|_| expected.kind.is_numeric()).map(digits_of) {
            let with_point = parse_number(&text, false);
            let number = if text.contains([',', '.']) && with_point != parse_number(&text, true) {
                let by_locale = self.books.settings.filled("locale").map(|_| self.books.locale.decimal_comma);
                let seen = if self.options.decimal_comma.is_some() { [false; 2] } else { self.evidence().numbers };
                let by_delimiter = (delimiter == Some(b',') && text.contains('.')).then_some(false);
                let comma = self
                    .options
                    .decimal_comma
                    .or(settled(seen))
                    .or(by_delimiter.or(by_locale).filter(|_| seen == [false; 2]));
                // A whole number has no decimals, and a comma-separated file has no decimal commas.
                let comma = comma
                    .or((expected.kind == Type::Integer).then(|| text.contains('.')))
                    .or((delimiter == Some(b',') && seen == [false; 2]).then_some(false));
                parse_number(&text, comma.ok_or_else(|| format!("in `{text}` the mark could be a decimal one or group thousands. Pass `--decimal comma` or `--decimal point`."))?)
            } else {
                with_point
            };
            value = number.map_or(value, Value::Number);
        }
        let accepted = match expected.accept(&value, &self.neutral) {
            Err(why) if why.prompt == "ambiguous_date" => {
                let seen = if self.options.day_first.is_some() { [false; 2] } else { self.evidence().dates };
                let by_file =
                    settled(seen).map(|day_first| if day_first { DateOrder::DayFirst } else { DateOrder::MonthFirst });
                let date_order = self.options.date_order().or(by_file).or(self
                    .books
                    .locale
                    .date_order
                    .filter(|_| seen == [false; 2]));
                date_order.ok_or_else(|| {
                    format!(
                        "in `{}` the day and the month could be either way round. Pass `--dates dmy` or `--dates mdy`.",
                        cell.canonical()
                    )
                })?;
                expected.accept(&value, &Locale { date_order, ..self.neutral.clone() })
            }
            accepted => accepted,
        };
        accepted.map_err(|why| {
            format!("`{}`: {}", cell.canonical().chars().take(80).collect::<String>(), why.explain(&Locale::default()))
        })
    }
}

impl Evidence {
    fn note(&mut self, kind: Type, text: &str) {
        if kind.is_numeric() {
            let text = digits_of(text);
            let Some(number) = parse_number(&text, false).filter(|number| Some(*number) == parse_number(&text, true))
            else {
                return;
            };
            // The last mark is the decimal one if there is a fraction, and else groups thousands.
            if let Some(mark) = text.chars().rfind(|c| [',', '.'].contains(c)) {
                self.numbers[usize::from((mark == ',') != (number.scale() > 0))] = true;
            }
        } else if matches!(kind, Type::Date | Type::Datetime) {
            let mut parts = text.split(['/', '.', '-']).map(|part| part.parse::<u8>().ok().filter(|_| part.len() <= 2));
            if let Some((first, second)) = parts.next().flatten().zip(parts.next().flatten()) {
                self.dates = [self.dates[0] || first > 12, self.dates[1] || second > 12];
            }
        }
    }
}

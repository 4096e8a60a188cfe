//! Dates. One without its year is the next such day, today included.

use jiff::Span;
use jiff::civil::Date;

use super::{Mention, Sentence};
use crate::understand::tokens::Class;
use crate::value::Invalid;

type Read = Option<(usize, Result<Date, Invalid>)>;

fn exists(date: Option<Date>) -> Result<Date, Invalid> {
    date.ok_or(Invalid::new("no_such_date"))
}

fn shifted(date: Date, days: i64) -> Option<Date> {
    date.checked_add(Span::new().try_days(days).ok()?).ok()
}

impl Sentence<'_> {
    fn today(&self) -> Date {
        self.hearing.locale.date_of(self.hearing.now)
    }

    pub(super) fn names_year(&self) -> bool {
        (0..self.tokens.len()).any(|at| self.year(at).is_some())
    }

    fn year(&self, at: usize) -> Option<i16> {
        self.digits(at).filter(|year| (1900..2200).contains(year) && self.word(at + 1) != ":").map(|year| year as i16)
    }

    /// A day of the month, where it ends, and whether it is written as an ordinal.
    fn day(&self, at: usize) -> Option<(i8, usize, bool)> {
        let tens =
            self.position(at, "tens").map(|tens| (20 + 10 * tens, at + 1 + usize::from(self.word(at + 1) == "-")));
        let (base, next) = tens.filter(|(_, next)| self.is(*next, "ordinals")).unwrap_or((0, at));
        if let Some(place) =
            self.position(next, "ordinals").map(|place| place + 1).or(self.is(next, "thirtieth").then_some(30))
        {
            return Some((base.saturating_add(place), next + 1, true));
        }
        let (day, end) = self.small(at).filter(|(day, end)| {
            (1..100).contains(day)
                && !(self.word(*end) == ":" && self.is_glued(end + 1))
                && !["am", "pm"].contains(&self.word(*end))
        })?;
        let is_ordinal = self.is(end, "ordinal_endings");
        Some((day as i8, end + usize::from(is_ordinal), is_ordinal))
    }

    /// Past whatever may stand between a date's parts.
    fn gap(&self, at: usize) -> usize {
        (at..at + 3)
            .find(|at| !["/", "-", ".", ","].contains(&self.word(*at)) && !self.is(*at, "of") && !self.is(*at, "the"))
            .unwrap_or(at)
    }

    /// -1, 0 or 1 for "last", "this" or "next" with the unit, in either order, and where that ends.
    fn which(&self, at: usize, is_unit: impl Fn(usize) -> bool) -> Option<(i64, usize)> {
        let step = |at: usize| {
            [("previous", -1), ("this", 0), ("next", 1)]
                .into_iter()
                .find_map(|(list, step)| Some((step, self.phrase(at, list)?)))
        };
        let before = step(at).filter(|(_, end)| is_unit(*end)).map(|(step, end)| (step, end + 1));
        before.or_else(|| {
            step(at + 1).filter(|(_, end)| {
                is_unit(at) && !self.is(*end, "spans") && PARTS_OF_DAY.iter().all(|part| !self.is(*end, part))
            })
        })
    }

    fn is_span(&self, at: usize, unit: i8) -> bool {
        self.position(at, "spans") == Some(unit)
    }

    fn with_year(&self, month: i8, day: i8, end: usize) -> (usize, Result<Date, Invalid>) {
        let (today, at) = (self.today(), self.gap(end));
        let relative = self.which(at, |at| self.is_span(at, 3)).map(|(step, end)| (today.year() + step as i16, end));
        match self.year(at).map(|year| (year, at + 1)).or(relative) {
            Some((year, end)) => (end, exists(Date::new(year, month, day).ok())),
            None => (
                end,
                exists(
                    (0..=1)
                        .filter_map(|years| Date::new(today.year() + years, month, day).ok())
                        .find(|date| *date >= today),
                ),
            ),
        }
    }

    /// `2030-01-31`, `31/1/30` or `1/31`.
    fn numeric(&self, at: usize) -> Read {
        let (first, mark) = (
            self.digits(at).filter(|_| !self.is_glued(at) || self.class(at.wrapping_sub(2)) != Some(Class::Digits))?,
            self.word(at + 1),
        );
        let second = self
            .digits(at + 2)
            .filter(|second| ["/", "-", "."].contains(&mark) && self.is_glued(at + 1) && *second < 100)?
            as i8;
        let third = self.digits(at + 4).filter(|_| self.word(at + 3) == mark && self.is_glued(at + 4));
        if let Some((year, day)) = self.year(at).zip(third.and_then(|day| i8::try_from(day).ok())) {
            return Some((at + 5, exists(Date::new(year, second, day).ok())));
        }
        let first = i8::try_from(first).ok().filter(|first| {
            *first <= 31 && (third.is_some() || mark == "/" || mark == "-" && (self.tokens.len() == 3 || second > 12))
        })?;
        let end = at + if third.is_some() { 5 } else { 3 };
        let (month, day) = match self.hearing.locale.month_and_day(first, second) {
            Ok(both) => both,
            Err(why) => return Some((end, Err(why))),
        };
        let this_century = third.filter(|_| self.word(at + 4).len() == 2).map(|year| 2000 + year as i16);
        let year = self
            .year(at + 4)
            .or(this_century.map(|year| if year > self.today().year() + 20 { year - 100 } else { year }));
        Some(if third.is_some() {
            (end, exists(year.and_then(|year| Date::new(year, month, day).ok())))
        } else {
            self.with_year(month, day, end)
        })
    }

    /// "2030/Sep/01" or "2030/23/Sep".
    fn year_first(&self, at: usize) -> Read {
        let (year, next) = (self.year(at).filter(|_| self.class(at + 1) == Some(Class::Mark))?, at + 2);
        let (end, date) = self.by_day(next).filter(|(end, _)| (next..*end).any(|at| self.is(at, "months")))?;
        Some((end, date.and_then(|date| exists(Date::new(year, date.month(), date.day()).ok()))))
    }

    /// "March 4th", "the 4th of March", "the 12th of next month" or "the 12th".
    fn by_day(&self, at: usize) -> Read {
        let month = |at: usize| self.position(at, "months").map(|month| month + 1);
        if let Some((month, (day, end, _))) = month(at).and_then(|month| Some((month, self.day(self.gap(at + 1))?))) {
            return Some(self.with_year(month, day, end));
        }
        let ((day, end, is_ordinal), today) = (self.day(at)?, self.today());
        let next = self.gap(self.past(end, "day"));
        let is_verb = self.is(next, "filler") || self.is(next, "common");
        if let Some(month) = month(next).filter(|_| {
            !is_verb || self.class(next + 1) != Some(Class::Word) || next > end || self.is(next + 1, "filler")
        }) {
            return Some(self.with_year(month, day, next + 1));
        }
        let in_month = |months: i64| {
            today
                .first_of_month()
                .checked_add(Span::new().months(months))
                .ok()
                .and_then(|first| Date::new(first.year(), first.month(), day).ok())
        };
        if let Some((step, end)) = self.which(next, |at| self.is_span(at, 2)).filter(|_| is_ordinal || next > end) {
            return Some((end, exists(in_month(step))));
        }
        let stands_alone = self.class(end) != Some(Class::Word)
            || self.is(end, "filler") && !self.is(end, "pronoun_one") && !self.is(end, "of");
        let is_day = if is_ordinal {
            self.digits(at).is_some() && !self.is(end, "counted") || self.follows(at, "the") && stands_alone
        } else {
            (self.follows(at, "day_article") || self.follows(at, "weekdays") && day > 24) && stands_alone
        };
        is_day.then(|| (end, exists((0..3).filter_map(in_month).find(|date| *date >= today))))
    }

    /// "Friday", "this Friday", "next Friday" (that of next week), "Friday next week" or "next week on Friday".
    fn by_weekday(&self, at: usize) -> Read {
        let (today, is_week) = (self.today(), |at: usize| self.is_span(at, 1));
        let on = |weekday: usize, weeks: Option<i64>| {
            let ahead = i64::from(self.position(weekday, "weekdays")? - today.weekday().to_monday_zero_offset());
            shifted(today, weeks.map_or(ahead.rem_euclid(7), |weeks| ahead + 7 * weeks))
        };
        if let Some((weeks, end)) = self.which(at, is_week) {
            let weekday =
                Some(self.gap(end + usize::from(self.is(end, "filler")))).filter(|at| self.is(*at, "weekdays"))?;
            return Some((weekday + 1, exists(on(weekday, Some(weeks)))));
        }
        if let Some((weeks, end)) = self.is(at, "weekdays").then(|| self.which(self.gap(at + 1), is_week)).flatten() {
            return Some((end, exists(on(at, Some(weeks)))));
        }
        match self.which(at, |at| self.is(at, "weekdays")) {
            Some((step, end)) => {
                let weekday = if self.is(at, "weekdays") { at } else { end - 1 };
                Some((
                    end,
                    exists(if step < 0 {
                        on(weekday, None).and_then(|date| shifted(date, -7))
                    } else {
                        on(weekday, Some(step).filter(|step| *step > 0))
                    }),
                ))
            }
            None => self.is(at, "weekdays").then(|| (at + 1, exists(on(at, None)))),
        }
    }

    fn by_name(&self, at: usize) -> Read {
        let names =
            [("day_after_tomorrow", 2), ("day_before_yesterday", -2), ("today", 0), ("tomorrow", 1), ("yesterday", -1)];
        let is_morning =
            (1..=2).filter_map(|back| at.checked_sub(back)).any(|start| self.phrase(start, "morning") == Some(at + 1));
        names
            .into_iter()
            .filter(|_| !is_morning)
            .find_map(|(list, days)| Some((self.phrase(at, list)?, exists(shifted(self.today(), days)))))
    }

    /// "in 3 days", "two weeks from tomorrow" or "a month ago".
    fn by_distance(&self, start: usize) -> Read {
        let at = self.past(self.past(start, "within"), "ago");
        let (count, unit) = self.small(at).or(self.is(at, "a").then_some((1, at + 1)))?;
        let span = match self.position(unit, "spans")? {
            0 => Span::new().try_days(count),
            1 => Span::new().try_weeks(count),
            2 => Span::new().try_months(count),
            3 => Span::new().try_years(count),
            _ => Span::new().try_weeks(count.saturating_mul(2)),
        };
        let (span, end) = (span.ok()?, unit + 1);
        let anchor = self.phrase(end, "from").and_then(|at| {
            self.phrase(at, "now").map(|end| (end, Ok(self.today()))).or_else(|| self.anchor(self.past(at, "the")))
        });
        let is_back = self.is(end, "ago") || self.is(start, "ago");
        let (end, from) =
            anchor.or_else(|| (at > start || is_back || self.is(end, "later")).then(|| (end, Ok(self.today()))))?;
        Some((end, from.and_then(|from| exists(from.checked_add(if is_back { span.negate() } else { span }).ok()))))
    }

    fn anchor(&self, at: usize) -> Read {
        self.by_name(at)
            .or_else(|| self.year_first(at))
            .or_else(|| self.numeric(at))
            .or_else(|| self.by_day(at))
            .or_else(|| self.by_weekday(at))
    }

    pub fn dates(&self) -> Vec<Mention<Date>> {
        let mut found = self.scan(|at| self.by_distance(at).or_else(|| self.anchor(at)));
        // In "Friday the 8th" the weekday only checks the date.
        let is_weekday = |date: &Mention<Date>| date.tokens.len() == 1 && self.is(date.tokens.start, "weekdays");
        if let Some(Ok(exact)) = found.iter().find(|date| !is_weekday(date)).map(|date| date.value.clone()) {
            found
                .iter_mut()
                .filter(|date| {
                    is_weekday(date) && date.value.as_ref().is_ok_and(|day| day.weekday() == exact.weekday())
                })
                .for_each(|date| date.value = Ok(exact));
        }
        // "The first Monday of June", "Friday week", "a week on Friday" and "the Monday after next" are not simply the next such day.
        for date in &mut found {
            let (start, end) = (date.tokens.start, date.tokens.end);
            let has_month = self.is(self.gap(end + usize::from(self.is(end, "within"))), "months");
            let goes_on = self.is(end, "spans") || self.is(end, "from") && self.is(end + 1, "next");
            let is_dated = || self.by_day(self.gap(end)).is_some();
            let is_week = |at: usize| self.is_span(at, 1) && !self.follows(at, "this") && !self.follows(at, "next");
            let is_counted_from =
                is_week(start.wrapping_sub(1)) || self.follows(start, "filler") && is_week(start.wrapping_sub(2));
            let is_plain = end - start == 1 && (self.is(start, "weekdays") || self.by_name(start).is_some());
            if is_plain && is_counted_from
                || self.is(end - 1, "weekdays")
                    && (goes_on || (has_month || self.follows(start, "ordinals")) && !is_dated())
            {
                date.value = Err(Invalid::new("not_date"));
            }
        }
        found
    }
}

/// "Friday this evening" does not say which Friday.
const PARTS_OF_DAY: [&str; 3] = ["morning", "afternoon", "night"];

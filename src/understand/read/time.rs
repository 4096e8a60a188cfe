//! Times of day.

use jiff::civil::Time;

use super::{Mention, Sentence};
use crate::understand::tokens::Class;
use crate::value::Invalid;

/// The parts of the day, as the locale file lists them.
const PARTS: [&str; 3] = ["morning", "afternoon", "night"];

#[derive(Clone, Copy, PartialEq)]
pub struct Clock {
    time: Time,
    /// Nothing says which half of the day it is in.
    is_open: bool,
    /// It is written as `10:30`, which is read as it stands.
    is_written: bool,
    /// It is just a number, which may be no time at all.
    pub is_bare: bool,
}

impl Clock {
    pub fn settled(self) -> Result<Time, Invalid> {
        if self.is_open && !self.is_written { Err(Invalid::new("ambiguous_time")) } else { Ok(self.time) }
    }

    pub fn readings(self) -> Vec<Time> {
        [self.time]
            .into_iter()
            .chain(self.is_open.then(|| self.time.wrapping_add(jiff::SignedDuration::from_hours(12))))
            .collect()
    }
}

impl Sentence<'_> {
    /// The part of the day that is named here, and where its words end.
    fn day_part(&self, at: usize) -> Option<(usize, usize)> {
        let letter = ["a", "p"].iter().position(|letter| self.word(at) == *letter);
        let dotted = letter.zip(
            [at + 1, at + 2].into_iter().find(|m| self.word(*m) == "m" && (*m == at + 1 || self.word(at + 1) == ".")),
        );
        let short = ["am", "pm"]
            .iter()
            .position(|half| self.word(at) == *half)
            .or(letter.filter(|_| self.is_glued(at) && self.class(at.wrapping_sub(1)) == Some(Class::Digits)));
        let named = || PARTS.iter().enumerate().find_map(|(part, list)| Some((part, self.phrase(at, list)?)));
        dotted.map(|(half, m)| (half, m + 1)).or(short.map(|half| (half, at + 1))).or_else(named)
    }

    /// "half past", "quarter to" or "20 minutes past": the minutes to add, and where the hour starts.
    fn offset(&self, at: usize) -> Option<(i64, usize)> {
        let fraction = [("half", 30), ("quarter", 15)]
            .into_iter()
            .find(|(list, _)| self.is(at, list))
            .map(|(_, minutes)| (minutes, at + 1));
        let (minutes, end) = fraction.or_else(|| self.small(at).filter(|(minutes, _)| (1..60).contains(minutes)))?;
        let link = self.past(end, "minutes");
        // "2 to 4" is a range.
        let is_before = self.is(link, "before")
            && (fraction.is_some()
                || link > end
                || minutes % 5 == 0 && (minutes > 12 || self.class(at) == Some(Class::Word)));
        self.is(link, "after").then_some((minutes, link + 1)).or(is_before.then_some((-minutes, link + 1)))
    }

    /// The minutes that follow an hour, where they end, and whether they are written with a mark.
    fn minutes(&self, at: usize, hour_in_words: bool) -> Option<(i64, usize, bool)> {
        let two_digits = |at: usize| self.digits(at).filter(|_| self.word(at).len() == 2);
        let is_timely = || self.day_part(at + 2).is_some() || self.follows(at - 1, "at") || self.tokens.len() == 3;
        if let Some(minutes) = two_digits(at + 1).filter(|_| {
            self.word(at) == ":" || self.word(at) == "h" || self.is_glued(at) && self.word(at) == "." && is_timely()
        }) {
            return Some((
                minutes,
                if self.word(at + 2) == ":" && two_digits(at + 3).is_some() { at + 4 } else { at + 2 },
                true,
            ));
        }
        let sign = [("hour_plus", 1), ("hour_minus", -1)]
            .into_iter()
            .find(|(list, _)| self.is(at, list))
            .map(|(_, sign)| sign);
        let next = at + usize::from(sign.is_some() || self.word(at) == "-" && hour_in_words || self.is(at, "oh"));
        let fraction = [("half", 30), ("quarter", 15)]
            .into_iter()
            .find(|(list, _)| sign.is_some() && self.is(next, list))
            .map(|(_, minutes)| (minutes, next + 1));
        let counted = || {
            self.small_in_words(next).or(two_digits(next)
                .filter(|_| sign.is_some() || self.day_part(next + 1).is_some())
                .map(|minutes| (minutes, next + 1)))
        };
        let (minutes, end) = fraction
            .or_else(|| counted().filter(|(minutes, _)| *minutes >= 10 || next > at || self.digits(next).is_some()))?;
        Some((minutes * sign.unwrap_or(1), end, false))
    }

    /// `elsewhere` is the one part of the day that the sentence names, if it names one.
    fn clock(&self, start: usize, elsewhere: Option<usize>) -> Option<(usize, Result<Clock, Invalid>)> {
        let offset = self
            .offset(start)
            .filter(|(_, hour)| self.small(*hour).is_some() || self.is(*hour, "noon") || self.is(*hour, "midnight"));
        let at = offset.map_or(start, |(_, hour)| hour);
        let named = [("noon", 12), ("midnight", 0)]
            .into_iter()
            .find(|(list, _)| self.is(at, list))
            .map(|(_, hour)| (hour, at + 1));
        let (mut hour, mut end) = named.or_else(|| self.small(at))?;
        let is_inside = self.is_glued(at)
            && (self.class(at.wrapping_sub(1)) == Some(Class::Word)
                || [".", ":", "/", ",", "$"].contains(&self.word(at.wrapping_sub(1)))
                    && self.class(at.wrapping_sub(2)) == Some(Class::Digits));
        let (mut minute, mut is_written, mut is_marked) =
            (offset.map_or(0, |(minutes, _)| minutes), false, offset.is_some() || named.is_some());
        if let Some((minutes, after, written)) =
            self.minutes(end, self.class(at) == Some(Class::Word)).filter(|_| !is_marked)
        {
            (minute, end, is_written, is_marked) = (minutes, after, written, written);
        } else if (3..=4).contains(&self.word(at).len())
            && self.digits(at).is_some()
            && (self.day_part(end).is_some() || self.is(end, "oclock"))
        {
            (hour, minute, is_written) = (hour / 100, hour % 100, true);
        }
        let oclock =
            self.phrase(end, "oclock").or((self.word(end) == "o" && self.word(end + 2) == "clock").then_some(end + 3));
        end = oclock.unwrap_or(end);
        let after = self.day_part(end).or_else(|| self.is(end, "noon").then_some((1, end + 1)));
        let before = || {
            (1..=4).filter_map(|back| start.checked_sub(back)).find_map(|at| {
                self.day_part(at).filter(|(_, end)| self.past(*end, "at") == start && self.word(at) != "am")
            })
        };
        let ends_here = self.class(end) != Some(Class::Word) && !self.is_glued(end + 1)
            || self.is(end, "filler") && !self.is(end, "of")
            || self.is(end, "weekdays")
            || self.is(end, "tomorrow")
            || self.is(end, "today")
            || self.is(end, "and");
        let beside = after
            .or_else(|| before().filter(|_| is_marked || oclock.is_some() || ends_here || self.is(end, "common")))
            .map(|(part, _)| part);
        let is_bare = !is_marked && oclock.is_none() && beside.is_none();
        if is_inside
            || is_bare && (hour > 24 || !ends_here || !self.follows(start, "at") && end - start < self.tokens.len())
        {
            return None;
        }
        let part = beside.or(elsewhere).filter(|_| named.is_none());
        let is_open = part.is_none() && named.is_none() && (1..=12).contains(&hour) && !self.word(at).starts_with('0');
        let hour = match (part, hour) {
            (Some(0), 12) if minute < 0 && beside.is_some() && !matches!(self.word(end), "am" | "a") => 12,
            (Some(0 | 2), 12) => 0,
            (Some(1), 1..=11) | (Some(2), 5..=11) => hour + 12,
            (Some(0), 13..) if beside.is_some() => 99,
            _ => hour,
        };
        let end = after.map_or(end, |(_, end)| end);
        // A time in a named zone may not be the app's.
        let time = ((0..24).contains(&hour) && minute < 60 && !self.is(end, "zones"))
            .then(|| Time::midnight().wrapping_add(jiff::SignedDuration::from_mins(hour * 60 + minute)));
        Some((end, time.map(|time| Clock { time, is_open, is_written, is_bare }).ok_or(Invalid::new("not_time"))))
    }

    /// "In 2 hours" or "in half an hour", by the clock in the zone.
    fn time_from_now(&self, start: usize) -> Option<(usize, Result<Clock, Invalid>)> {
        let at = self.phrase(start, "within")?;
        let half = self.is(at, "half").then(|| (30, self.past(self.past(at + 1, "a"), "hours")));
        let (minutes, end) = half.or_else(|| {
            let (count, unit) =
                self.small(at).or(self.is(at, "a").then_some((1, at + 1))).filter(|(count, _)| *count < 1440)?;
            [("minutes", 1), ("hours", 60)]
                .into_iter()
                .find(|(list, _)| self.is(unit, list))
                .map(|(_, each)| (count * each, unit + 1))
        })?;
        let more = self.phrase(end, "and_a_half").map_or((0, end), |end| (30, end));
        let then = self
            .hearing
            .locale
            .zone
            .to_datetime(self.hearing.now.checked_add(jiff::SignedDuration::from_mins(minutes + more.0)).ok()?);
        let clock = Clock {
            time: Time::new(then.hour(), then.minute(), 0, 0).ok()?,
            is_open: false,
            is_written: false,
            is_bare: false,
        };
        // A time of day cannot say that it is tomorrow's.
        let is_whole = self.small(self.past(more.1, "and")).is_none()
            && then.date() == self.hearing.locale.date_of(self.hearing.now);
        Some((more.1, if is_whole { Ok(clock) } else { Err(Invalid::new("not_time")) }))
    }

    pub fn times(&self) -> Vec<Mention<Clock>> {
        let mut parts = (0..self.tokens.len())
            .filter(|at| !self.follows(*at, "greeting"))
            .filter_map(|at| PARTS.iter().position(|list| self.phrase(at, list).is_some()));
        let elsewhere = parts.next().filter(|first| parts.all(|other| other == *first));
        let mut found = self.scan(|at| self.time_from_now(at).or_else(|| self.clock(at, elsewhere)));
        if found.iter().any(|time| time.value.as_ref().is_ok_and(|clock| !clock.is_bare)) {
            found
                .retain(|time| time.value.as_ref().map_or(true, |clock| !clock.is_bare) || self.is_vague(&time.tokens));
        }
        found
    }
}

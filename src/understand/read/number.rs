//! Numbers in digits and in words.

use rust_decimal::Decimal;

use super::{Mention, Sentence};
use crate::understand::tokens::Class;
use crate::value::{Invalid, Type, parse_number};

const MOST_TOKENS: usize = 40;

impl Sentence<'_> {
    /// A whole number below 100 in words, and where it ends.
    pub(super) fn small_in_words(&self, at: usize) -> Option<(i64, usize)> {
        let Some(tens) = self.position(at, "tens").map(|tens| 20 + 10 * i64::from(tens)) else {
            return self.position(at, "numbers").map(|number| (number.into(), at + 1));
        };
        let next = if self.word(at + 1) == "-" || self.is(at + 1, "tens_joiner") { at + 2 } else { at + 1 };
        Some(
            self.position(next, "numbers")
                .filter(|unit| (1..10).contains(unit))
                .map_or((tens, at + 1), |unit| (tens + i64::from(unit), next + 1)),
        )
    }

    /// A whole number in digits, or below 100 in words.
    pub(super) fn small(&self, at: usize) -> Option<(i64, usize)> {
        self.digits(at).map(|number| (number, at + 1)).or_else(|| self.small_in_words(at))
    }

    fn scale(&self, at: usize) -> Option<Decimal> {
        let suffix = [("k", 3), ("m", 6), ("b", 9), ("bn", 9)]
            .into_iter()
            .find(|(letter, _)| (self.is_glued(at) || *letter == "k") && self.word(at) == *letter)
            .map(|(_, power)| power);
        let power = self
            .position(at, "scales")
            .map(|place| if place == 0 { 2 } else { 3 * place as u32 })
            .or(self.position(at, "lakhs").map(|place| 5 + 2 * place as u32))
            .or(suffix);
        power.map(|power| 10_i64.pow(power.min(18)).into()).or(self.is(at, "dozen").then(|| 12.into()))
    }

    /// `1,234.5`, `1 234`, `3/4` or `2 1/4`. The value is `None` where the marks make no number.
    fn in_digits(&self, at: usize) -> Option<(Option<Decimal>, usize)> {
        let starts_with_point = self.word(at) == "." && !self.is_glued(at) && self.is_glued(at + 1);
        let mut end =
            Some(at + usize::from(starts_with_point)).filter(|first| self.class(*first) == Some(Class::Digits))? + 1;
        loop {
            let is_marked = [".", ",", "'"].contains(&self.word(end))
                && self.is_glued(end)
                && self.is_glued(end + 1)
                && self.class(end + 1) == Some(Class::Digits);
            let is_spaced = self.class(end) == Some(Class::Digits)
                && self.word(end).len() == 3
                && self.word(at).len() <= 3
                && self.word(end + 1) != "/";
            if !is_marked && !is_spaced {
                break;
            }
            end += 1 + usize::from(is_marked);
        }
        let number = parse_number(self.typed(at..end), self.hearing.locale.decimal_comma);
        let fraction = |at: usize| {
            Decimal::from(self.digits(at)?)
                .checked_div(self.digits(at + 2).filter(|_| self.word(at + 1) == "/")?.into())
        };
        Some(match (fraction(at), fraction(end)) {
            (Some(fraction), _) => (Some(fraction), at + 3),
            (_, Some(fraction)) => (number.and_then(|whole| whole.checked_add(fraction)), end + 3),
            _ => (number, end),
        })
    }

    fn number(&self, start: usize) -> Option<(usize, Result<Decimal, Invalid>)> {
        let is_dash = self.word(start) == "-" && self.is_glued(start + 1) && !self.is_glued(start);
        let first = start + usize::from(is_dash || self.is(start, "minus"));
        let (mut total, mut group, mut at, mut end) = (Decimal::ZERO, None::<Decimal>, first, first);
        while at < first + MOST_TOKENS {
            let is_open = group.is_none_or(|group| group >= 100.into() && (group % Decimal::from(100)).is_zero());
            let in_words = self
                .small_in_words(at)
                .or(self.position(at, "hundreds").map(|hundreds| (100 * (i64::from(hundreds) + 1), at + 1)));
            let part = self.in_digits(at).or(in_words.map(|(number, end)| (Some(number.into()), end)));
            if let Some((number, after)) =
                part.filter(|_| is_open && (at == first || self.class(end - 1) == Some(Class::Word)))
            {
                let Some(number) = number else { return Some((after, Err(Invalid::new("not_number")))) };
                (group, end) = (Some(group.unwrap_or_default().checked_add(number)?), after);
            } else if let Some(scale) = self
                .scale(at)
                .filter(|_| group.is_some() || at == first && (self.follows(at, "a") || self.is(at, "bare_scales")))
            {
                let scaled = group.unwrap_or(Decimal::ONE).checked_mul(scale)?;
                (total, group, end) = if scale <= 100.into() {
                    (total, Some(scaled), at + 1)
                } else {
                    (total.checked_add(scaled)?, None, at + 1)
                };
            } else if let Some(after) = self.phrase(at, "and_a_half").filter(|_| end > first) {
                let unit = self.scale(end - 1).unwrap_or(Decimal::ONE);
                let half = if self.scale(after).is_some() { Decimal::ONE } else { unit } / Decimal::TWO;
                (group, end) = (Some(group.unwrap_or_default().checked_add(half)?), after);
            } else if self.is(at, "point") && end > first && self.small(at + 1).is_some() {
                let digits: Vec<(i64, usize)> =
                    std::iter::successors(self.small(at + 1), |(_, next)| self.small_in_words(*next))
                        .take(12)
                        .collect();
                let fraction: Decimal =
                    format!("0.{}", digits.iter().map(|(digit, _)| digit.to_string()).collect::<String>())
                        .parse()
                        .ok()?;
                (group, end) = (Some(group.unwrap_or_default().checked_add(fraction)?), digits.last()?.1);
            } else if at == end
                && end > first
                && self.scale(end - 1).is_some()
                && (self.is(at, "and")
                    || ["-", ","].contains(&self.word(at)) && self.class(at + 1) == Some(Class::Word))
            {
                at += 1;
                continue;
            } else {
                break;
            }
            at = end;
        }
        let number = total.checked_add(group.unwrap_or_default()).filter(|_| end > first)?;
        Some((end, Ok(if first > start { -number } else { number })))
    }

    /// The units of time that are named, each as a number and as it was typed.
    pub(super) fn time_units(&self) -> impl Iterator<Item = (i8, &str)> {
        let unit = |at: usize| {
            self.position(at, "spans").or(self.is(at, "hours").then_some(-1)).or(self.is(at, "minutes").then_some(-2))
        };
        (0..self.tokens.len()).filter_map(move |at| Some((unit(at)?, self.word(at))))
    }

    fn is_money(&self, tokens: &std::ops::Range<usize>) -> bool {
        self.is(tokens.end, "currency") || self.follows(tokens.start, "currency")
    }

    /// The numbers that count something: not those of dates, times, ordinals or codes. Where some say what they
    /// count, those that fit `kind` best.
    pub fn quantities(&self, kind: Type) -> Vec<Mention<Decimal>> {
        let mut taken = vec![false; self.tokens.len()];
        let dates = self.dates().into_iter().map(|date| date.tokens).filter(|tokens| {
            tokens.len() < self.tokens.len() || self.tokens.iter().any(|token| token.class == Class::Word)
        });
        let clocks = self.times().into_iter().filter(|time| !self.is(time.tokens.start, "within")).filter(|time| {
            time.value.as_ref().map_or(true, |clock| !clock.is_bare)
                || self.follows(time.tokens.start, "at") && !self.follows(time.tokens.start, "roughly")
        });
        dates
            .filter(|tokens| !tokens.clone().any(|at| self.is(at, "spans")))
            .chain(clocks.map(|time| time.tokens))
            .for_each(|tokens| taken[tokens].fill(true));
        let only_me = |at: usize| {
            Some((self.phrase(at, "only_me").filter(|end| self.class(*end) != Some(Class::Word))?, Ok(Decimal::ONE)))
        };
        let mut found = self.scan(|at| self.number(at).filter(|_| !taken[at]).or_else(|| only_me(at)));
        found.retain(|Mention { tokens, .. }| {
            let in_word = |at: usize, edge: usize| {
                self.is_glued(edge) && self.class(at) == Some(Class::Word) && !self.is(at, "currency")
            };
            let is_pronoun =
                tokens.len() == 1 && self.is(tokens.start, "pronoun_one") && self.follows(tokens.start, "pointing");
            let is_part = self.is(self.past(self.past(tokens.end, "and"), "a"), "fractions")
                || self.follows(tokens.start, "point")
                || self.is(tokens.end, "ordinals") && self.is(tokens.end - 1, "tens");
            !in_word(tokens.end, tokens.end)
                && !in_word(tokens.start.wrapping_sub(1), tokens.start)
                && !is_pronoun
                && !is_part
        });
        let is_halved = |at: usize| self.follows(at, "a") && self.follows(at - 1, "half") && self.scale(at).is_some();
        for number in found.iter_mut().filter(|number| is_halved(number.tokens.start)) {
            number.value = number.value.clone().map(|whole| whole / Decimal::TWO);
        }
        // "5 dollars and 20 cents"
        if let [whole, cents] = &found[..]
            && self.is(cents.tokens.end, "cents")
            && let (Ok(units), Ok(hundredths)) = (&whole.value, &cents.value)
        {
            return vec![Mention {
                tokens: whole.tokens.start..cents.tokens.end,
                value: Ok(units.saturating_add(hundredths / Decimal::ONE_HUNDRED)),
            }];
        }
        found
            .iter_mut()
            .filter(|number| self.is(number.tokens.end, "cents"))
            .for_each(|number| number.value = number.value.clone().map(|cents| cents / Decimal::ONE_HUNDRED));
        let tells = |number: &Mention<Decimal>| kind != Type::Integer && self.is_money(&number.tokens);
        if found.iter().any(tells) {
            found.retain(tells);
        }
        // "Two adults and two children" and "me plus three" are sums, which are not guessed at.
        let is_sum =
            found.windows(2).any(|two| (two[0].tokens.end..two[1].tokens.start).take(4).any(|at| self.is(at, "and")));
        let adds_me = |Mention { tokens, .. }: &Mention<Decimal>| {
            [tokens.start.wrapping_sub(2), tokens.end, tokens.end + 1]
                .into_iter()
                .any(|at| at < self.tokens.len() && self.phrase(at, "and_me").is_some())
        };
        if is_sum && found.iter().all(|number| number.value == found[0].value) || found.iter().any(adds_me) {
            found.iter_mut().for_each(|number| number.value = Err(Invalid::new("several_values")));
        }
        found
    }
}

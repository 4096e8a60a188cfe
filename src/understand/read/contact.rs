//! Email addresses and phone numbers.

use super::{Mention, Sentence};
use crate::understand::tokens::Class;
use crate::value::{Type, Value};

impl Sentence<'_> {
    /// The stretch from here that could be one address or one number.
    fn stretch(&self, at: usize, kind: Type) -> Option<usize> {
        let goes_on = |at: usize| match (kind, self.class(at)) {
            (_, None) => false,
            (Type::Email, Some(Class::Mark)) => "@._-+'%&=".contains(self.word(at)),
            (Type::Email, _) => true,
            (_, class) => class == Some(Class::Digits) || ["-", ".", "(", ")", "/"].contains(&self.word(at)),
        };
        let starts = if kind == Type::Email {
            self.class(at) != Some(Class::Mark)
        } else {
            self.class(at) == Some(Class::Digits) || ["+", "("].contains(&self.word(at))
        };
        let end = (at + 1..)
            .find(|next| !goes_on(*next) || kind == Type::Email && !self.is_glued(*next))
            .filter(|_| starts)?;
        (at..end).rfind(|last| self.class(*last) != Some(Class::Mark)).map(|last| last + 1).or(Some(end))
    }

    pub fn contacts(&self, kind: Type) -> Vec<Mention<Value>> {
        let locale = self.hearing.locale;
        let mut found =
            self.scan(|at| self.stretch(at, kind).map(|end| (end, kind.convert(&self.typed(at..end).into(), locale))));
        let in_word = |at: usize, edge: usize| {
            self.is_glued(edge)
                && (self.class(at) == Some(Class::Word) || ["*", "=", "#", "$"].contains(&self.word(at)))
        };
        found.retain(|Mention { tokens, value }| {
            let is_date = || {
                tokens.len() == 3 && self.word(tokens.start + 1) == "."
                    || Type::Date.convert(&self.typed(tokens.clone()).into(), locale).is_ok()
            };
            // In "ana silva@example.com" the first word may be half of the address.
            let is_split = || {
                tokens.start == 1
                    && self.class(0) == Some(Class::Word)
                    && locale.words.lists_of(self.word(0)).is_empty()
            };
            value.is_ok()
                && (kind == Type::Email && !is_split()
                    || kind == Type::Phone
                        && !is_date()
                        && !in_word(tokens.end, tokens.end)
                        && !in_word(tokens.start.wrapping_sub(1), tokens.start))
        });
        found
    }
}

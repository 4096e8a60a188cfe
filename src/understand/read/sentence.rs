use std::ops::Range;

use super::Hearing;
use crate::understand::tokens::{Class, Token, tokenize};
use crate::value::{Invalid, Text};

const LONGEST_PHRASE: usize = 5;

/// Some tokens, and the value that they name or why it cannot be.
#[derive(Clone)]
pub struct Mention<T> {
    pub tokens: Range<usize>,
    pub value: Result<T, Invalid>,
}

/// A reply's tokens, each with the lists of the locale file that hold it.
pub struct Sentence<'a> {
    pub text: &'a str,
    pub tokens: Vec<Token>,
    pub hearing: Hearing<'a>,
    lists: Vec<&'a [(Text, i8)]>,
}

impl<'a> Sentence<'a> {
    pub fn new(text: &'a str, hearing: Hearing<'a>) -> Self {
        let tokens = tokenize(text);
        Self {
            lists: tokens.iter().map(|token| hearing.locale.words.lists_of(&token.text)).collect(),
            text,
            tokens,
            hearing,
        }
    }

    /// The token's text; empty past either end.
    pub fn word(&self, at: usize) -> &str {
        self.tokens.get(at).map_or("", |token| &token.text)
    }

    pub fn class(&self, at: usize) -> Option<Class> {
        self.tokens.get(at).map(|token| token.class)
    }

    pub fn is_glued(&self, at: usize) -> bool {
        self.tokens.get(at).is_some_and(|token| token.glued)
    }

    pub fn position(&self, at: usize, list: &str) -> Option<i8> {
        self.lists.get(at)?.iter().find(|(name, _)| name == list).map(|(_, position)| *position)
    }

    pub fn is(&self, at: usize, list: &str) -> bool {
        self.position(at, list).is_some()
    }

    /// Whether the token before is in the list.
    pub fn follows(&self, at: usize, list: &str) -> bool {
        self.is(at.wrapping_sub(1), list)
    }

    /// Where the longest phrase of the list that starts here ends.
    pub fn phrase(&self, at: usize, list: &str) -> Option<usize> {
        let (mut joined, mut longest) = (Text::new(self.word(at)), self.is(at, list).then_some(at + 1));
        for end in (at + 1..self.tokens.len()).take(if self.is(at, "…") { LONGEST_PHRASE - 1 } else { 0 }) {
            joined.extend([" ", self.word(end)]);
            longest = if self.hearing.locale.words.has(list, &joined) { Some(end + 1) } else { longest };
        }
        longest
    }

    /// Past the list's phrase, if one starts here.
    pub fn past(&self, at: usize, list: &str) -> usize {
        self.phrase(at, list).unwrap_or(at)
    }

    pub fn holds(&self, list: &str) -> bool {
        (0..self.tokens.len()).any(|at| self.phrase(at, list).is_some())
    }

    pub fn digits(&self, at: usize) -> Option<i64> {
        self.word(at).parse().ok().filter(|_| self.class(at) == Some(Class::Digits))
    }

    /// The tokens' text as it was typed.
    pub fn typed(&self, tokens: Range<usize>) -> &'a str {
        &self.text[self.tokens[tokens.start].span.start..self.tokens[tokens.end - 1].span.end]
    }

    /// Tries `read` at each token, going on from the end of whatever it finds.
    pub fn scan<T>(&self, read: impl Fn(usize) -> Option<(usize, Result<T, Invalid>)>) -> Vec<Mention<T>> {
        let (mut found, mut at) = (Vec::new(), 0);
        while at < self.tokens.len() {
            let start = at;
            at += 1;
            if let Some((end, value)) = read(start) {
                found.push(Mention { tokens: start..end, value });
                at = at.max(end);
            }
        }
        found
    }

    /// "Not on Monday", "instead of 3", "I can't do Friday", "any day but Friday", "Friday doesn't work".
    pub fn is_denied(&self, at: usize) -> bool {
        let before = (at.saturating_sub(4)..at).rev().take_while(|at| self.class(*at) == Some(Class::Word));
        let mut skipped =
            before.skip_while(|at| !self.is(*at, "denial") && (self.is(*at, "filler") || self.is(*at, "light_verbs")));
        let near = |back: usize| (at.saturating_sub(back)..at).rev();
        let is_excepted = near(3)
            .any(|start| self.phrase(start, "excepting").is_some_and(|end| self.past(end, "the") == at))
            && near(6).any(|at| self.is(at, "any"));
        let in_clause = |at: &usize| !self.is(*at, "clause_ends") && !",;.!?".contains(self.word(*at));
        let mut clause = near(5).take_while(in_clause).chain((at..at + 8).take_while(in_clause));
        skipped.next().is_some_and(|at| self.is(at, "denial"))
            || is_excepted
            || clause.any(|at| self.phrase(at, "refusing").is_some())
    }

    /// "3 or 4", "between 2 and 3", "more than 5": no one value is meant.
    pub fn is_vague(&self, tokens: &Range<usize>) -> bool {
        let is_number = |at: usize| self.class(at) == Some(Class::Digits) || self.is(at, "numbers");
        let joins = |at: usize| self.is(at, "or") || self.word(at) == "-";
        let bounded = (1..=3).filter_map(|back| tokens.start.checked_sub(back)).any(|at| {
            self.phrase(at, "bounds").is_some_and(|end| self.past(end, "the") == tokens.start || end == tokens.start)
        });
        bounded
            || joins(tokens.end) && is_number(tokens.end + 1)
            || joins(tokens.start.wrapping_sub(1)) && is_number(tokens.start.wrapping_sub(2))
    }
}

impl<T> Mention<T> {
    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Mention<U> {
        Mention { tokens: self.tokens, value: self.value.map(change) }
    }
}

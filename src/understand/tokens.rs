use std::ops::Range;

use crate::value::{Text, simplified};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    Word,
    Digits,
    Mark,
}

/// A run of letters, a run of digits, or one other character.
#[derive(Clone, Debug)]
pub struct Token {
    /// In the form that [`simplified`] gives.
    pub text: Text,
    pub class: Class,
    pub span: Range<usize>,
    /// No space stands between it and the token before.
    pub glued: bool,
}

fn class_of(c: char) -> Class {
    match c {
        '0'..='9' => Class::Digits,
        _ if c.is_alphabetic() || unicode_normalization::char::is_combining_mark(c) => Class::Word,
        _ => Class::Mark,
    }
}

pub fn tokenize(text: &str) -> Vec<Token> {
    let (mut tokens, mut chars) = (Vec::<Token>::new(), text.char_indices().peekable());
    while let Some((start, first)) = chars.next() {
        if first.is_whitespace() {
            continue;
        }
        let (class, mut end) = (class_of(first), start + first.len_utf8());
        let inner_apostrophe =
            |at: usize, c: char| ['\'', '’'].contains(&c) && text[at + c.len_utf8()..].starts_with(char::is_alphabetic);
        while let Some((at, c)) = chars.next_if(|(at, c)| {
            class != Class::Mark && class_of(*c) == class || class == Class::Word && inner_apostrophe(*at, *c)
        }) {
            end = at + c.len_utf8();
        }
        let glued = tokens.last().is_some_and(|before| before.span.end == start);
        tokens.push(Token {
            text: if class == Class::Mark { first.to_string().into() } else { simplified(&text[start..end]) },
            class,
            span: start..end,
            glued,
        });
    }
    tokens
}

/// The words and numbers of a text.
pub fn words(text: &str) -> Vec<Text> {
    tokenize(text).into_iter().filter(|token| token.class != Class::Mark).map(|token| token.text).collect()
}

/// Whether `typed` is `word` with a slip of the fingers. Short words and numbers must be exact.
pub fn is_typo_of(typed: &str, word: &str) -> bool {
    let allowed = match word.len().min(typed.len()) {
        0..=3 => return false,
        4..=7 => 1,
        _ => 2,
    };
    let alike =
        typed.len().abs_diff(word.len()) <= allowed && word.len() < 40 && typed.chars().next() == word.chars().next();
    alike && !typed.starts_with(|c: char| c.is_ascii_digit()) && strsim::osa_distance(typed, word) <= allowed
}

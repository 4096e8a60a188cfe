//! Yes and no. A correction is a no, and doubt is neither.

use super::Sentence;
use crate::understand::tokens::Class;

/// What one clause says, if anything.
fn verdict(sentence: &Sentence, clause: std::ops::Range<usize>) -> Option<bool> {
    let (mut negated, mut at) = (false, clause.start);
    while at < clause.end {
        // An idiom such as "no problem" is longer than the "no" that it starts with.
        let said = ["yes", "agreeing", "no", "disagreeing"]
            .into_iter()
            .filter_map(|list| Some((sentence.phrase(at, list)?, ["yes", "agreeing"].contains(&list))))
            .max();
        match said {
            Some((end, true)) if sentence.is(end, "denial") => return Some(false),
            Some((_, agrees)) if agrees || !sentence.is(at, "no") => return Some(agrees != negated),
            Some(_) => return Some(false),
            None if sentence.is(at, "questioning") && sentence.word(clause.end) == "?" => return None,
            None => negated |= sentence.is(at, "denial"),
        }
        at += 1;
    }
    negated.then_some(false)
}

pub fn read(sentence: &Sentence) -> Option<bool> {
    let count = sentence.tokens.len();
    let ends: Vec<usize> = (0..=count)
        .filter(|at| *at == count || sentence.class(*at) == Some(Class::Mark) && ".,;!?".contains(sentence.word(*at)))
        .collect();
    let clauses = || {
        [0].into_iter()
            .chain(ends.iter().map(|end| end + 1))
            .zip(&ends)
            .map(|(start, end)| start..*end)
            .filter(|clause| !clause.is_empty())
    };
    let is_question = |clause: &std::ops::Range<usize>| {
        sentence.is(clause.start, "questioning")
            && (sentence.word(clause.end) == "?" || sentence.is(clause.start, "common"))
    };
    let first = clauses()
        .filter(|clause| !is_question(clause))
        .find_map(|clause| Some((clause.start, verdict(sentence, clause)?)));
    let correction = (0..count).find(|at| sentence.phrase(*at, "correcting").is_some());
    match first {
        _ if sentence.holds("unsure") => None,
        Some((_, true)) if sentence.holds("hedging") => None,
        // "Yes, if it is free."
        Some((start, true))
            if (start + 1..=start + 2).any(|at| {
                sentence.is(at, "if") && sentence.class(at + 1) == Some(Class::Word) && !sentence.is(at, "yes")
            }) =>
        {
            None
        }
        // "No, go ahead" could answer either of two questions.
        Some((_, false))
            if (0..count).any(|at| {
                sentence.phrase(at, "urging").is_some_and(|end| sentence.class(end) != Some(Class::Word))
                    && !sentence.is_denied(at)
            }) =>
        {
            None
        }
        Some((start, true)) if correction.is_some_and(|at| at < start) => None,
        // "Yes, but make it three" is no consent to what was asked.
        Some((start, true))
            if (start..count).any(|at| {
                sentence.is(at, "but") && !sentence.is(at + 1, "questioning")
                    || at > start
                        && sentence.word(at) == sentence.hearing.locale.words.prompt("no")
                        && sentence.class(at + 1) != Some(Class::Word)
            }) =>
        {
            None
        }
        Some((_, verdict)) => Some(verdict),
        None => correction.map(|_| false),
    }
}

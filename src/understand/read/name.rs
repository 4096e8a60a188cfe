//! People's names, as they were typed.

use std::ops::Range;

use super::Sentence;
use crate::understand::tokens::Class;

const MOST_WORDS: usize = 4;
const ORDINARY: [&str; 17] = [
    "filler",
    "common",
    "negation",
    "ordinary",
    "light_verbs",
    "yes",
    "no",
    "agreeing",
    "correcting",
    "numbers",
    "weekdays",
    "today",
    "tomorrow",
    "yesterday",
    "spans",
    "currency",
    "questioning",
];

fn is_capital(sentence: &Sentence, at: usize) -> bool {
    sentence.typed(at..at + 1).starts_with(char::is_uppercase)
}

fn could_be_name(sentence: &Sentence, at: usize) -> bool {
    let is_initial = || sentence.word(at).len() == 1 && sentence.word(at + 1) == "." && is_capital(sentence, at);
    sentence.class(at) == Some(Class::Word)
        && (ORDINARY.iter().all(|list| !sentence.is(at, list))
            || is_initial()
            || sentence.is(at, "also_names") && is_capital(sentence, at))
}

/// The words from here that could be one name.
fn run_from(sentence: &Sentence, start: usize) -> Option<Range<usize>> {
    let mut end = Some(start + 1).filter(|_| could_be_name(sentence, start))?;
    for _ in 1..MOST_WORDS {
        let is_joined = sentence.word(end) == "-" && sentence.is_glued(end)
            || sentence.word(end) == "." && (sentence.word(end - 1).len() == 1 || sentence.is(end - 1, "titles"));
        let particles = (end..end + 2).take_while(|at| sentence.is(*at, "name_particles")).count();
        let next = end + particles.max(usize::from(is_joined));
        if !could_be_name(sentence, next) || is_capital(sentence, start) && !is_capital(sentence, next) {
            break;
        }
        end = next + 1;
    }
    Some(start..end)
}

fn as_typed<'a>(sentence: &Sentence<'a>, tokens: Range<usize>) -> &'a str {
    let typed = sentence.typed(tokens);
    ["'s", "’s"].iter().find_map(|possessive| typed.strip_suffix(possessive)).unwrap_or(typed)
}

/// The name that the words before it announce: "my name is", "under".
pub fn announced<'a>(sentence: &Sentence<'a>) -> Option<&'a str> {
    after(sentence, "name_cues")
}

fn after<'a>(sentence: &Sentence<'a>, cues: &str) -> Option<&'a str> {
    let mut named = (0..sentence.tokens.len()).filter(|at| !sentence.is_denied(*at)).filter_map(|at| {
        run_from(sentence, sentence.phrase(at, cues).map(|end| end + usize::from(sentence.word(end) == ":"))?)
    });
    let first = named.next().map(|tokens| as_typed(sentence, tokens))?;
    named.all(|other| as_typed(sentence, other) == first).then_some(first)
}

pub fn read<'a>(sentence: &Sentence<'a>) -> Option<&'a str> {
    let count = sentence.tokens.len();
    let words = || (0..count).filter(|at| sentence.class(*at) == Some(Class::Word));
    if sentence.holds("hedging") && announced(sentence).is_none() && !words().all(|at| is_capital(sentence, at)) {
        return None;
    }
    // "Anh To" and "Kim Su In" end in ordinary words, which their capitals give away.
    let opens = ["filler", "common", "yes", "no", "agreeing", "correcting", "negation", "name_words"]
        .iter()
        .any(|list| sentence.is(0, list))
        || sentence.holds("name_cues");
    let is_titled = !opens
        && count > 1
        && (0..count).all(|at| is_capital(sentence, at) && sentence.typed(at..at + 1).contains(char::is_lowercase));
    // With no word of a sentence in it, the reply is the name, however it is spelled.
    let is_plain = |at: usize| {
        is_titled
            || could_be_name(sentence, at)
            || sentence.word(at.wrapping_sub(1)) == "-" && sentence.is_glued(at)
            || sentence.is(at, "name_particles")
            || sentence.word(at).len() == 1 && at > 0
    };
    if words().all(is_plain)
        && words().count() <= 2 * MOST_WORDS
        && (sentence.dates().is_empty()
            || is_titled && !sentence.is(count - 1, "weekdays") && !sentence.is(count - 1, "tomorrow"))
        && sentence.tokens.iter().any(|token| token.class != Class::Digits)
        && !sentence.text.ends_with('?')
    {
        let text = sentence.text.trim();
        return Some(if count > 1 && sentence.word(count - 2).len() > 2 {
            text.trim_end_matches(['.', '!'])
        } else {
            text
        });
    }
    let runs = sentence.scan(|at| run_from(sentence, at).map(|run| (run.end, Ok(()))));
    let is_place =
        |at: usize| sentence.follows(at, "place_cues") || sentence.follows(at, "the") || sentence.is(at, "months");
    let is_alone = |tokens: &Range<usize>| {
        words().all(|at| tokens.contains(&at) || sentence.is(at, "filler") || sentence.is(at, "name_words"))
    };
    let stands_out = |tokens: &Range<usize>| {
        is_capital(sentence, tokens.start)
            && (tokens.len() > 1 || sentence.class(tokens.start.wrapping_sub(1)) == Some(Class::Word))
    };
    let mut likely = runs.into_iter().map(|run| run.tokens).filter(|tokens| {
        !is_place(tokens.start)
            && !sentence.is_denied(tokens.start)
            && (stands_out(tokens) || is_alone(tokens) && !sentence.follows(tokens.start, "a"))
    });
    let capitalised = likely.next().filter(|_| likely.next().is_none()).map(|tokens| as_typed(sentence, tokens));
    announced(sentence).or(capitalised).or_else(|| after(sentence, "weak_name_cues"))
}

/// A title and the name after it, such as "Dr Rao".
pub fn titled<'a>(sentence: &Sentence<'a>) -> Option<&'a str> {
    let name_after = |at: usize| {
        run_from(sentence, at + 1 + usize::from(sentence.word(at + 1) == "."))
            .map(|name| as_typed(sentence, at..name.start + 1))
    };
    (0..sentence.tokens.len()).filter(|at| sentence.is(*at, "titles")).find_map(name_after)
}

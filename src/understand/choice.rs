//! Which choice a reply means: by value, label or code, then by position, then by a clear likeness.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::Hearing;
use super::tokens::{is_typo_of, words};
use crate::value::{Text, Type, Value, fold};

/// A reply with more words than this is no pick.
const MOST_WORDS: usize = 40;

/// One of the things that a question offers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Choice {
    #[serde(rename = "v")]
    pub value: Value,
    #[serde(rename = "l")]
    pub label: Text,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<Text>,
    /// The record that it stands for.
    #[serde(rename = "i", skip_serializing_if = "Value::is_null")]
    pub item: Value,
}

impl Choice {
    pub fn new(value: impl Into<Value>, label: impl Into<Text>) -> Self {
        Self { value: value.into(), label: label.into(), ..Self::default() }
    }

    pub fn code(&self) -> Option<&Value> {
        self.item.get("code")
    }
}

#[derive(Debug, PartialEq)]
pub enum Picked {
    /// The positions of the choices that were meant.
    These(Vec<usize>),
    /// One of these was meant.
    Ambiguous(Vec<usize>),
    Nothing,
}

/// Whether a number in a reply is a position. Among numbers it is only ever a value.
pub fn is_numbered<'a>(labels: impl IntoIterator<Item = &'a str>) -> bool {
    labels.into_iter().all(|label| Value::from(label.split(' ').next().unwrap_or_default()).as_number().is_none())
}

pub fn pick(reply: &str, choices: &[&Choice], prefix: Option<&str>, hearing: Hearing) -> Picked {
    let reply = reply.trim();
    let unprefixed =
        reply.split_once(':').filter(|(start, _)| prefix.is_some_and(|prefix| start.eq_ignore_ascii_case(prefix)));
    let reply = unprefixed.map_or(reply, |(_, rest)| rest.trim());
    let matching =
        |test: &dyn Fn(&Choice) -> bool| (0..choices.len()).filter(|index| test(choices[*index])).collect::<Vec<_>>();
    let folded = fold(reply);
    let attempts: [&dyn Fn() -> Vec<usize>; 6] = [
        &|| matching(&|choice| choice.label == reply),
        &|| {
            matching(&|choice| {
                choice.value.equals(&reply.into())
                    && !matches!(&choice.value, Value::Reference(named) if named.id != reply)
            })
        },
        &|| {
            matching(&|choice| {
                [&choice.label, &choice.value.canonical(), &choice.code().map(Value::canonical).unwrap_or_default()]
                    .iter()
                    .any(|text| !text.is_empty() && fold(text) == folded)
            })
        },
        &|| position(reply, choices, hearing).into_iter().collect(),
        &|| by_type(reply, choices, hearing),
        &|| by_likeness(reply, choices, hearing),
    ];
    match attempts.iter().map(|attempt| attempt()).find(|found| !found.is_empty()) {
        Some(found) if found.len() == 1 => Picked::These(found),
        Some(found) => Picked::Ambiguous(found),
        None => Picked::Nothing,
    }
}

/// Every part of the reply must be a pick, or none is.
pub fn pick_several(reply: &str, choices: &[&Choice], prefix: Option<&str>, hearing: Hearing) -> Picked {
    let known = &hearing.locale.words;
    let one =
        |part: &str| if let Picked::These(found) = pick(part, choices, prefix, hearing) { Some(found) } else { None };
    let exact =
        |part: &str| choices.iter().position(|choice| fold(&choice.label) == fold(part)).map(|index| vec![index]);
    if let Some(found) =
        exact(reply).or_else(|| known.has("all", &words(reply).join(" ")).then(|| (0..choices.len()).collect()))
    {
        return Picked::These(found);
    }
    let mut picked = Vec::new();
    for part in reply.split([',', ';', '\n']).map(str::trim).filter(|part| !part.is_empty()).take(choices.len() + 1) {
        let spaced: Vec<&str> = part.split_whitespace().collect();
        let all_numbers = spaced.iter().all(|word| word.parse::<usize>().is_ok());
        let pieces: Vec<String> = match all_numbers {
            true => spaced.iter().map(|number| (*number).to_owned()).collect(),
            false => spaced
                .split(|word| *word == "&" || known.has("and", &fold(word)))
                .filter(|piece| !piece.is_empty())
                .map(|piece| piece.join(" "))
                .collect(),
        };
        let each = || {
            pieces
                .iter()
                .take(MOST_WORDS)
                .map(|piece| one(piece))
                .collect::<Option<Vec<_>>>()
                .filter(|_| pieces.len() <= MOST_WORDS)
        };
        match exact(part).or_else(|| each().map(|found| found.concat())) {
            Some(found) => picked.extend(found),
            None if part == reply.trim() && pieces.len() == 1 => return pick(part, choices, prefix, hearing),
            None => return Picked::Nothing,
        }
    }
    let mut seen = HashSet::new();
    picked.retain(|index| seen.insert(*index));
    if picked.is_empty() { Picked::Nothing } else { Picked::These(picked) }
}

/// `2`, `the second one`, `option 2` or `last`, as the whole reply.
fn position(reply: &str, choices: &[&Choice], hearing: Hearing) -> Option<usize> {
    let known = &hearing.locale.words;
    let said = words(reply);
    let said: Vec<&str> = said.iter().map(Text::as_str).filter(|word| !known.has("filler", word)).collect();
    let numbered = is_numbered(choices.iter().map(|choice| choice.label.as_str()));
    let is_dated =
        choices.iter().any(|choice| matches!(choice.value, Value::Date(_) | Value::Time(_) | Value::Instant(_)));
    // Among dates and times, "at 3" and "the 3rd" mean a time and a day.
    let bare = reply.trim_start_matches('#').trim_end_matches(['.', ')']).bytes().all(|byte| byte.is_ascii_digit());
    let place = match said[..] {
        [word] if known.has("last", word) => choices.len(),
        [word] if known.has("ordinals", word) => known.position("ordinals", word)? as usize + 1,
        [number] if numbered && (bare || !is_dated && !reply.contains('-')) => number.parse().ok()?,
        [number, ending] if known.has("ordinal_endings", ending) && !is_dated => number.parse().ok()?,
        _ => return None,
    };
    place.checked_sub(1).filter(|index| *index < choices.len())
}

/// Among dates, times, numbers or yes and no, the reply is read as one of those.
fn by_type(reply: &str, choices: &[&Choice], hearing: Hearing) -> Vec<usize> {
    let typed = |choice: &Choice| match &choice.value {
        Value::Text(_) | Value::Reference(_) => {
            let kinds = [Type::Number, Type::Boolean, Type::Time, Type::Date, Type::Datetime];
            kinds
                .iter()
                .find_map(|kind| kind.convert(&choice.label.as_str().into(), hearing.locale).ok())
                .unwrap_or_default()
        }
        other => other.clone(),
    };
    let kinds: &[Type] = match choices.first().map(|first| typed(first)) {
        Some(Value::Number(_)) => &[Type::Number],
        Some(Value::Bool(_)) => &[Type::Boolean],
        Some(Value::Time(_)) => &[Type::Time],
        Some(Value::Date(_)) => &[Type::Date],
        Some(Value::Instant(_)) => &[Type::Date, Type::Time],
        _ => &[],
    };
    let heard: Vec<(Type, Vec<Value>)> = kinds
        .iter()
        .map(|kind| (*kind, hearing.possible(*kind, reply)))
        .filter(|(_, values)| !values.is_empty())
        .collect();
    let fits = |value: &Value| {
        heard.iter().all(|(kind, values)| kind.convert(value, hearing.locale).is_ok_and(|part| values.contains(&part)))
    };
    (0..choices.len()).filter(|index| !heard.is_empty() && fits(&typed(choices[*index]))).collect()
}

/// A choice fits if the reply holds its whole label, or says nothing but words of it.
fn by_likeness(reply: &str, choices: &[&Choice], hearing: Hearing) -> Vec<usize> {
    let (known, said) = (&hearing.locale.words, words(reply));
    let meant: Vec<&Text> = said.iter().filter(|word| !known.has("filler", word)).collect();
    if meant.is_empty() || said.len() > MOST_WORDS {
        return Vec::new();
    }
    let score = |choice: &Choice| {
        let label = words(&choice.label);
        let others = [choice.description.as_deref(), choice.group.as_deref()].into_iter().flatten().flat_map(words);
        let all: Vec<Text> = label.iter().cloned().chain(others).collect();
        let close = |typed: &str, word: &str| {
            typed == word
                || is_typo_of(typed, word)
                || typed.len() >= 3 && word.starts_with(typed) && !word.starts_with(|c: char| c.is_ascii_digit())
        };
        let strays: Vec<&&Text> = meant.iter().filter(|typed| !all.iter().any(|word| close(typed, word))).collect();
        let whole = label.iter().any(|word| !known.has("filler", word))
            && label.iter().all(|word| said.iter().any(|typed| typed == word || is_typo_of(typed, word)));
        let denies = strays.iter().any(|word| known.has("negation", word) || known.has("refusing", word))
            || !strays.is_empty() && reply.contains('?');
        // In "3 cokes" the pick would lose the 3.
        let is_count = |word: &&&Text| {
            word.parse::<u32>().is_ok_and(|count| count > 1)
                || known.position("numbers", word).is_some_and(|count| count > 1)
        };
        let counts = meant.first().is_some_and(|first| strays.contains(&first) && is_count(&first));
        let exact = meant.iter().filter(|typed| all.contains(typed)).count();
        (!denies && !counts && (whole || strays.is_empty())).then_some((
            meant.len() - strays.len(),
            exact,
            whole,
            strays.is_empty(),
        ))
    };
    let scored: Vec<_> =
        choices.iter().enumerate().filter_map(|(index, choice)| Some((score(choice)?, index))).collect();
    // A choice that leaves no word unexplained beats the rest. Short of that, every label that was named is a candidate.
    let best = scored.iter().map(|(score, _)| *score).filter(|score| score.3).max();
    let mut found: Vec<usize> = scored
        .into_iter()
        .filter(|(score, _)| best.is_none_or(|best| *score == best))
        .map(|(_, index)| index)
        .collect();
    // "Iced tea" names `Tea`, but its other word is one of `Iced latte`.
    if let (None, [only]) = (best, &found[..]) {
        let own = words(&choices[*only].label);
        let is_rival = |word: &Text| meant.contains(&word) && !own.contains(word) && !known.has("common", word);
        found.extend((0..choices.len()).filter(|index| words(&choices[*index].label).iter().any(is_rival)));
    }
    found
}

use super::Hearing;
use super::read::Sentence;
use super::tokens::words;
use crate::value::Words;

/// A command that mends the conversation, in place of an answer.
#[derive(Clone, Debug, PartialEq)]
pub enum Repair {
    Back,
    /// With the words that name the answer, if any.
    Change(String),
    Cancel,
    Restart,
    Help,
    Skip,
}

impl Repair {
    /// The command that a reply is once its idle words are left out: "I want to go back".
    pub fn read_loosely(reply: &str, known: &Words) -> Option<Self> {
        let meant: Vec<_> = words(reply)
            .into_iter()
            .filter(|word| !known.has("filler", word) && !known.has("correcting", word))
            .collect();
        Self::read(&meant.join(" "), known).filter(|repair| !matches!(repair, Self::Change(_)))
    }

    /// A wish to change something, in any words: "actually, make it six people".
    pub fn read_change(reply: &str, hearing: Hearing) -> Option<Self> {
        Sentence::new(reply, hearing).holds("changing").then(|| Self::Change(reply.to_owned()))
    }

    /// The command that the whole reply is. With a leading `/`, the English names work in every language.
    pub fn read(reply: &str, known: &Words) -> Option<Self> {
        const LONGEST: usize = 80;
        let reply = Some(reply.trim()).filter(|reply| reply.len() <= LONGEST)?;
        let said = words(reply);
        let phrase = if said.is_empty() { reply.to_owned() } else { said.join(" ") };
        let is = |key: &str, phrase: &str| known.has(key, phrase) || reply.starts_with('/') && phrase == key;
        let simple = [
            ("back", Self::Back),
            ("cancel", Self::Cancel),
            ("restart", Self::Restart),
            ("help", Self::Help),
            ("skip", Self::Skip),
        ];
        let found = simple.into_iter().find(|(key, _)| is(key, &phrase)).map(|(_, repair)| repair);
        found.or_else(|| {
            said.split_first().filter(|(first, _)| is("change", first)).map(|(_, rest)| Self::Change(rest.join(" ")))
        })
    }
}

//! The words of a text that carry its meaning, for routing and search.

use rust_stemmers::{Algorithm, Stemmer};

use super::tokens::words;
use crate::value::{Text, Words};

const LONGEST_WORD: usize = 40;

/// Each word's stem, with whether the word is too common to say much.
pub fn stems(text: &str, known: &Words) -> Vec<(Text, bool)> {
    let stemmer = Stemmer::create(if known.has("language", "es") { Algorithm::Spanish } else { Algorithm::English });
    let stem = |word: Text| (Text::from(stemmer.stem(&word)), known.has("filler", &word) || known.has("common", &word));
    words(text).into_iter().filter(|word| word.len() <= LONGEST_WORD).map(stem).collect()
}

pub fn terms(text: &str, known: &Words) -> Vec<Text> {
    stems(text, known).into_iter().filter(|(_, common)| !common).map(|(stem, _)| stem).collect()
}

/// Turns text into a unit vector, in which nearness is likeness of meaning.
pub trait Embedder: Send + Sync {
    fn embed(&self, text: &str) -> Vec<f32>;
}

pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

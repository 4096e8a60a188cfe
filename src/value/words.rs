use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, LazyLock, OnceLock};

use serde::Deserialize;
use unicode_normalization::UnicodeNormalization;

use super::Text;
use crate::source::{Reader, SourceFile};

static ENGLISH: LazyLock<Arc<Words>> = LazyLock::new(|| Arc::new(embedded(include_str!("../../locales/en.yaml"))));
static SPANISH: LazyLock<Arc<Words>> =
    LazyLock::new(|| Arc::new(ENGLISH.overridden_by(&embedded(include_str!("../../locales/es.yaml")))));

/// A locale file: what askflow says by itself, and the words that it understands.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Words {
    pub prompts: BTreeMap<Text, Text>,
    /// Each entry is a comma-separated list of phrases; `|` separates the spellings of one.
    pub words: BTreeMap<Text, Text>,
    /// Each phrase, with the lists that hold it and its position in them.
    #[serde(skip)]
    index: OnceLock<HashMap<Text, Vec<(Text, i8)>>>,
}

fn embedded(text: &str) -> Words {
    Reader::strict(&SourceFile::exact("locale.yaml", text)).whole().expect("a test reads every built-in locale")
}

impl Words {
    /// English, unless `language` is another built-in one.
    pub fn built_in(language: &str) -> Arc<Self> {
        if language == "es" { SPANISH.clone() } else { ENGLISH.clone() }
    }

    pub fn overridden_by(&self, other: &Self) -> Self {
        let mut merged = Self { index: OnceLock::new(), ..self.clone() };
        merged.prompts.extend(other.prompts.clone());
        merged.words.extend(other.words.clone());
        merged
    }

    pub fn prompt<'a>(&'a self, key: &'a str) -> &'a str {
        debug_assert!(self.prompts.contains_key(key), "no prompt `{key}`");
        self.prompts.get(key).map_or(key, Text::as_str)
    }

    /// Fills the places in one pass, so that a fill is never read as a place.
    pub fn say(&self, key: &str, fills: &[(&str, &str)]) -> String {
        let mut pieces = self.prompt(key).split('{');
        let mut said = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (name, rest) = piece.split_once('}').unwrap_or(("", piece));
            said.extend([fills.iter().find(|(place, _)| *place == name).map_or("", |(_, fill)| fill), rest]);
        }
        said
    }

    pub fn list<'a>(&'a self, key: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        self.words.get(key).map_or("", Text::as_str).split(',').map(str::trim).filter(|phrase| !phrase.is_empty())
    }

    /// Whether the list `key` holds `phrase`, which must be in the form that [`simplified`] gives.
    pub fn has(&self, key: &str, phrase: &str) -> bool {
        self.position(key, phrase).is_some()
    }

    /// The month, from 1, that a lower-case word names.
    pub fn month(&self, word: &str) -> Option<i8> {
        self.position("months", word).map(|index| index + 1)
    }

    /// The position in the list `key` of the `|`-separated spellings that hold `word`.
    pub fn position(&self, key: &str, word: &str) -> Option<i8> {
        self.lists_of(word).iter().find(|(list, _)| list == key).map(|(_, position)| *position)
    }

    /// The lists that hold a phrase, each with its position there.
    pub fn lists_of(&self, phrase: &str) -> &[(Text, i8)] {
        let index = self.index.get_or_init(|| {
            let mut index: HashMap<Text, Vec<(Text, i8)>> = HashMap::with_capacity(1024);
            for (key, (position, spellings)) in
                self.words.keys().flat_map(|key| self.list(key).enumerate().map(move |entry| (key, entry)))
            {
                for phrase in spellings.split('|').map(simplified) {
                    // The first word of a longer phrase is marked, so that most words need one look-up.
                    phrase
                        .split_once(' ')
                        .into_iter()
                        .for_each(|(first, _)| index.entry(first.into()).or_default().push(("…".into(), 0)));
                    index.entry(phrase).or_default().push((key.clone(), position as i8));
                }
            }
            index
        });
        index.get(phrase).map_or(&[], Vec::as_slice)
    }
}

/// Text in lower case, without accents or apostrophes: the form in which words are matched.
pub fn simplified(text: &str) -> Text {
    let kept = |c: &char| !('\u{300}'..='\u{36f}').contains(c) && !['\'', '’'].contains(c);
    if text.is_ascii() {
        return text.chars().filter(kept).map(|c| c.to_ascii_lowercase()).collect();
    }
    text.nfkd().filter(kept).flat_map(char::to_lowercase).collect()
}

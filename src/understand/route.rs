//! Which flow a message asks for: by the words that it shares with each, and by meaning if there is an embedder.

use std::collections::HashMap;
use std::sync::Arc;

use super::terms::{Embedder, dot, stems, terms};
use crate::value::{Text, Words};

/// How much a common word counts beside one that carries meaning.
const COMMON: f32 = 0.3;
/// How much the runs of letters inside words count, which catch typos and other forms of a word.
const LETTERS: f32 = 0.5;
/// The least score, and the least lead over the next flow, to be sure by words alone, and with an embedder.
const SURE: [(f32, f32); 2] = [(0.14, 0.03), (0.2, 0.01)];
/// The same, to leave a question for a sentence, and for two words, which are more likely a try at an answer.
const PLAIN: [(f32, f32); 2] = [(0.2, 0.04), (0.28, 0.04)];
const CLEAR: [(f32, f32); 2] = [(0.38, 0.1), (0.42, 0.08)];
/// The share of the score that comes from meaning.
const MEANING: f32 = 0.5;
/// How much of the other flows' mean score is taken off, since a vague message is a little like all of them.
const BACKGROUND: f32 = 0.3;
const OFFERED: usize = 3;

/// What a flow says about itself.
#[derive(Clone, Debug, Default, PartialEq, serde::Deserialize)]
#[serde(default)]
pub struct Route {
    pub id: String,
    pub name: String,
    pub description: String,
    pub intents: Vec<String>,
}

#[derive(Debug, PartialEq)]
pub enum Routed {
    Sure(usize),
    /// The likeliest flows; none if nothing fits at all.
    Unsure(Vec<usize>),
}

pub struct Router {
    words: Arc<Words>,
    /// For each feature: how rare it is, and its weight in each flow that has it.
    postings: HashMap<Text, (f32, Vec<(usize, f32)>)>,
    /// The rarity of a feature that no flow has.
    unheard: f32,
    /// For each flow, the mean of its phrases' vectors.
    meanings: Vec<Vec<f32>>,
    /// Phrases that are a flow's word for word.
    exact: HashMap<Text, Vec<usize>>,
    flows: usize,
}

fn features(text: &str, words: &Words) -> HashMap<Text, f32> {
    let mut found = HashMap::<Text, f32>::new();
    let mut add = |feature: Text, weight: f32| {
        let known = found.entry(feature).or_default();
        *known = known.max(weight);
    };
    let all: Vec<(Text, bool)> = stems(text, words)
        .into_iter()
        .take(200)
        .filter(|(stem, _)| !stem.starts_with(|c: char| c.is_ascii_digit()))
        .collect();
    for (stem, common) in &all {
        add(stem.clone(), if *common { COMMON } else { 1.0 });
        let letters: Vec<char> = ['^'].into_iter().chain(stem.chars()).chain(['$']).filter(|_| !common).collect();
        letters
            .windows(4)
            .for_each(|run| add(['#'].iter().chain(run).collect(), LETTERS / ((letters.len() - 3) as f32).sqrt()));
    }
    all.windows(2).for_each(|pair| add(format!("{} {}", pair[0].0, pair[1].0).into(), COMMON));
    found
}

fn phrase_key(text: &str) -> Text {
    super::tokens::words(text).join(" ").into()
}

fn unit(mut vector: Vec<f32>) -> Vec<f32> {
    let length = dot(&vector, &vector).sqrt().max(f32::MIN_POSITIVE);
    vector.iter_mut().for_each(|value| *value /= length);
    vector
}

impl Route {
    fn phrases(&self) -> impl Iterator<Item = &str> {
        self.intents
            .iter()
            .chain([&self.name, &self.description])
            .map(String::as_str)
            .filter(|phrase| !phrase.is_empty())
    }
}

impl Router {
    pub fn new(routes: &[Route], words: Arc<Words>, embedder: Option<&dyn Embedder>) -> Self {
        let by_phrase: Vec<Vec<HashMap<Text, f32>>> =
            routes.iter().map(|route| route.phrases().map(|phrase| features(phrase, &words)).collect()).collect();
        let mut postings = HashMap::<Text, (f32, Vec<(usize, f32)>)>::new();
        for (flow, phrases) in by_phrase.iter().enumerate() {
            for (feature, weight) in phrases.iter().flatten() {
                let (_, flows) = postings.entry(feature.clone()).or_default();
                match flows.last_mut().filter(|(last, _)| *last == flow) {
                    Some((_, sum)) => *sum += weight * weight,
                    None => flows.push((flow, weight * weight)),
                }
            }
        }
        let rarity = |flows: usize| (1.0 + (routes.len() as f32 + 1.0) / (flows as f32 + 0.5)).ln();
        let mut lengths = vec![0.0; routes.len()];
        for (own, flows) in postings.values_mut() {
            *own = rarity(flows.len());
            for (flow, weight) in flows {
                *weight = weight.powf(0.6) * *own;
                lengths[*flow] += *weight * *weight;
            }
        }
        postings.values_mut().flat_map(|(_, flows)| flows).for_each(|(flow, weight)| *weight /= lengths[*flow].sqrt());
        let meanings = embedder.iter().flat_map(|embedder| {
            routes.iter().map(|route| {
                let each = route.phrases().map(|phrase| embedder.embed(phrase));
                unit(each.reduce(|sum, next| sum.iter().zip(next).map(|(a, b)| a + b).collect()).unwrap_or_default())
            })
        });
        let mut exact = HashMap::<Text, Vec<usize>>::new();
        routes.iter().enumerate().for_each(|(flow, route)| {
            route
                .intents
                .iter()
                .chain([&route.name])
                .for_each(|phrase| exact.entry(phrase_key(phrase)).or_default().push(flow))
        });
        Self { words, postings, unheard: rarity(1), meanings: meanings.collect(), exact, flows: routes.len() }
    }

    /// The best few flows with their scores, best first.
    fn ranked(
        &self,
        text: &str,
        is_offered: &dyn Fn(usize) -> bool,
        embedder: Option<&dyn Embedder>,
    ) -> Vec<(usize, f32)> {
        let (mut scores, mut length) = (vec![0.0_f32; self.flows], 0.0_f32);
        for (feature, weight) in features(text, &self.words) {
            let (rarity, flows) =
                self.postings.get(&feature).map_or((self.unheard, &[][..]), |(rarity, flows)| (*rarity, flows));
            length += (weight * rarity).powi(2);
            flows.iter().for_each(|(flow, theirs)| scores[*flow] += weight * rarity * theirs);
        }
        scores.iter_mut().for_each(|score| *score /= length.sqrt().max(f32::MIN_POSITIVE));
        if let Some(meant) = embedder.filter(|_| !self.meanings.is_empty()).map(|embedder| embedder.embed(text)) {
            for (score, meaning) in scores.iter_mut().zip(&self.meanings) {
                *score = (1.0 - MEANING) * *score + MEANING * dot(&meant, meaning);
            }
            let others = scores.iter().sum::<f32>() - scores.iter().copied().fold(f32::MIN, f32::max);
            scores.iter_mut().for_each(|score| *score -= BACKGROUND * others / (self.flows - 1).max(1) as f32);
        }
        self.exact.get(&phrase_key(text)).into_iter().flatten().for_each(|flow| scores[*flow] = 2.0);
        let mut best: Vec<(usize, f32)> = Vec::with_capacity(OFFERED + 1);
        for (flow, score) in scores.into_iter().enumerate().filter(|(_, score)| *score > 0.0) {
            let place = best.partition_point(|(_, better)| *better >= score);
            if place < OFFERED && is_offered(flow) {
                best.insert(place, (flow, score));
                best.truncate(OFFERED);
            }
        }
        best
    }

    fn leader(&self, ranked: &[(usize, f32)], bars: [(f32, f32); 2]) -> Option<usize> {
        let ((least, lead), (flow, score)) = (bars[usize::from(!self.meanings.is_empty())], ranked.first()?);
        (*score >= least && score - ranked.get(1).map_or(0.0, |(_, next)| *next) >= lead).then_some(*flow)
    }

    pub fn route(&self, text: &str, is_offered: &dyn Fn(usize) -> bool, embedder: Option<&dyn Embedder>) -> Routed {
        let ranked = self.ranked(text, is_offered, embedder);
        let likely = ranked
            .iter()
            .filter(|(_, score)| *score >= SURE[usize::from(!self.meanings.is_empty())].0 * 0.4)
            .map(|(flow, _)| *flow);
        self.leader(&ranked, SURE).map_or_else(|| Routed::Unsure(likely.collect()), Routed::Sure)
    }

    /// A flow that the text asks for so plainly that an open question should wait.
    pub fn clearly(
        &self,
        text: &str,
        is_offered: &dyn Fn(usize) -> bool,
        embedder: Option<&dyn Embedder>,
    ) -> Option<usize> {
        let bars = match text.split_whitespace().take(3).count() {
            3 => PLAIN,
            2 => CLEAR,
            _ => return None,
        };
        self.leader(&self.ranked(text, is_offered, embedder), bars)
    }
}

/// Whether a message asks a known question.
pub fn is_same_question(asked: &str, known: &str, words: &Words, embedder: Option<&dyn Embedder>) -> bool {
    const ALIKE: f32 = 0.65;
    let (mine, theirs) = (terms(asked, words), terms(known, words));
    let shared = theirs.iter().filter(|term| mine.contains(term)).count();
    shared > 0 && 3 * shared >= 2 * mine.len() && 2 * shared >= theirs.len()
        || embedder.is_some_and(|embedder| dot(&embedder.embed(asked), &embedder.embed(known)) >= ALIKE)
}

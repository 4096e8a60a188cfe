//! The knowledge base: named facts, and passages ranked by BM25 over a table of terms that both databases share.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::compile::KnowledgeFile;
use crate::source::{Diagnostic, Reader, SourceFile};
use crate::store::{Result, Tx, args, to_json};
use crate::understand::{Embedder, dot, terms};
use crate::value::{Id, Text, Value, Words};

/// A longer section is cut at a paragraph.
const PASSAGE_BYTES: usize = 1200;
const TITLE_WEIGHT: usize = 3;
/// The length, in terms, that BM25 takes as usual.
const USUAL_LENGTH: f64 = 40.0;
const SATURATION: f64 = 1.2;
/// Below this nearness a passage is not about the query.
const LEAST_NEARNESS: f64 = 0.25;

/// A piece of a document, or a question with its answer.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Passage {
    /// The heading above it, or the question.
    pub title: String,
    /// The text, or the answer.
    pub text: String,
    /// The name of the document that it is from.
    pub source: String,
    /// Whether the title is a question that the text answers.
    pub faq: bool,
    /// How well it matches a search, from 0 to 1.
    pub score: f64,
}

/// A file's passages and facts.
#[derive(Default)]
pub struct Document {
    pub passages: Vec<Passage>,
    pub facts: Vec<(String, Value)>,
}

impl Document {
    /// YAML holds `facts` and `faqs`. Any other text is Markdown, in which a heading that asks makes a FAQ.
    pub fn read(file: &Arc<SourceFile>) -> std::result::Result<Self, Vec<Diagnostic>> {
        if file.is_yaml() {
            let KnowledgeFile { facts, faqs } = Reader::new(file).whole()?;
            let passages = faqs
                .into_iter()
                .map(|faq| Passage { title: faq.question, text: faq.answer, faq: true, ..Passage::default() })
                .collect();
            return Ok(Self { passages, facts: facts.into_iter().map(|(name, value)| (name, value.0)).collect() });
        }
        let mut passages = vec![Passage { title: crate::value::humanize(file.stem()), ..Passage::default() }];
        let mut fenced = false;
        for line in file.text().lines() {
            fenced ^= line.starts_with("```");
            let heading = Some(line.trim_start_matches('#'))
                .filter(|rest| !fenced && line.starts_with('#') && rest.starts_with(' '));
            let Some(last) = passages.last_mut() else { break };
            match heading.map(str::trim) {
                Some(title) => {
                    passages.push(Passage { title: title.to_owned(), faq: title.ends_with('?'), ..Passage::default() })
                }
                None if line.trim().is_empty() && !fenced && !last.faq && last.text.len() > PASSAGE_BYTES => {
                    let title = last.title.clone();
                    passages.push(Passage { title, ..Passage::default() });
                }
                None => last.text.extend([line, "\n"]),
            }
        }
        passages.iter_mut().for_each(|passage| passage.text = passage.text.trim().to_owned());
        passages.retain(|passage| !passage.text.is_empty());
        Ok(Self { passages, facts: Vec::new() })
    }
}

/// The knowledge of one app, or of one workspace.
pub struct Shelf<'a> {
    pub tx: &'a Tx<'a>,
    pub id: Id,
}

impl Shelf<'_> {
    /// Replaces whatever came from the same source.
    pub fn add(&self, source: &str, document: &Document, words: &Words) -> Result<()> {
        self.remove(Some(source))?;
        for (name, value) in &document.facts {
            let sql = "INSERT INTO facts VALUES (?1, ?2, ?3, ?4) ON CONFLICT (shelf, name) DO UPDATE SET source = ?3, value = ?4";
            self.tx.run(sql, args![self.id, name, source, &to_json(value)])?;
        }
        for passage in &document.passages {
            let (id, mut counts) = (Id::fresh(), BTreeMap::<Text, usize>::new());
            self.tx.run(
                "INSERT INTO passages VALUES (?1, ?2, ?3, ?4, NULL)",
                args![id, self.id, source, &to_json(&Passage { source: source.to_owned(), ..passage.clone() })],
            )?;
            for (text, weight) in [(&passage.title, TITLE_WEIGHT), (&passage.text, 1)] {
                terms(text, words).into_iter().for_each(|term| *counts.entry(term).or_default() += weight);
            }
            let damping = SATURATION * (0.25 + 0.75 * counts.values().sum::<usize>() as f64 / USUAL_LENGTH);
            for (term, count) in counts {
                let thousandths = (1000.0 * count as f64 / (count as f64 + damping)) as i64;
                self.tx.run("INSERT INTO terms VALUES (?1, ?2, ?3, ?4)", args![self.id, &term, id, thousandths])?;
            }
        }
        Ok(())
    }

    /// Removes one source, or all, and says whether there was any.
    pub fn remove(&self, source: Option<&str>) -> Result<bool> {
        let (test, args) = ("shelf = ?1 AND (?2 = '' OR source = ?2)", args![self.id, source.unwrap_or_default()]);
        let mut removed = self.tx.run(&format!("DELETE FROM facts WHERE {test}"), args)?;
        if self.tx.int(&format!("SELECT 1 FROM passages WHERE {test} LIMIT 1"), args)? == 1 {
            self.tx.run(
                &format!("DELETE FROM terms WHERE shelf = ?1 AND passage IN (SELECT id FROM passages WHERE {test})"),
                args,
            )?;
            removed += self.tx.run(&format!("DELETE FROM passages WHERE {test}"), args)?;
        }
        Ok(removed > 0)
    }

    /// Each source, with how many passages and facts it gave.
    pub fn sources(&self) -> Result<BTreeMap<String, [i64; 2]>> {
        let mut sources = BTreeMap::<String, [i64; 2]>::new();
        for (place, table) in ["passages", "facts"].into_iter().enumerate() {
            let sql = format!("SELECT source, count(*) FROM {table} WHERE shelf = ?1 GROUP BY source");
            self.tx
                .rows(&sql, args![self.id], |row| Ok((row.text(0).to_owned(), row.int(1))))?
                .into_iter()
                .for_each(|(source, count)| sources.entry(source).or_default()[place] = count);
        }
        Ok(sources)
    }
}

/// A workspace's fact beats an app's, as an operator's setting beats a default.
pub fn fact(tx: &Tx, [space, app]: [Id; 2], name: &str) -> Result<Option<Value>> {
    let found = tx.rows(
        "SELECT shelf, value FROM facts WHERE shelf IN (?1, ?2) AND name = ?3",
        args![space, app, name],
        |row| Ok((row.id(0) == space, row.json(1)?)),
    )?;
    Ok(found.into_iter().max_by_key(|(is_operators, _)| *is_operators).map(|(_, value)| value))
}

/// The best passages of the two shelves. With an embedder, nearness of meaning counts as much as shared words,
/// and the vectors that are missing are stored.
pub fn search(
    tx: &Tx,
    shelves: [Id; 2],
    query: &str,
    limit: usize,
    words: &Words,
    embedder: Option<&dyn Embedder>,
) -> Result<Vec<Passage>> {
    let count = tx.int("SELECT count(*) FROM passages WHERE shelf IN (?1, ?2)", args![shelves[0], shelves[1]])? as f64;
    let (mut scores, mut most, mut asked) = (HashMap::<Id, f64>::new(), 0.0, terms(query, words));
    asked.sort_unstable();
    asked.dedup();
    for term in asked.iter().filter(|_| count > 0.0).take(64) {
        let sql = "SELECT passage, weight FROM terms WHERE shelf IN (?1, ?2) AND term = ?3";
        let postings = tx.rows(sql, args![shelves[0], shelves[1], term], |row| Ok((row.id(0), row.int(1))))?;
        let having = postings.len().max(1) as f64;
        let rarity = (1.0 + (count - having + 0.5) / (having + 0.5)).ln();
        most += rarity;
        postings.into_iter().for_each(|(id, weight)| *scores.entry(id).or_default() += rarity * weight as f64 / 1000.0);
    }
    scores.values_mut().for_each(|score| *score /= most);
    if let Some(embedder) = embedder.filter(|_| count > 0.0) {
        let wanted = embedder.embed(query);
        for (id, vector) in vectors(tx, shelves, embedder)? {
            let nearness = f64::from(dot(&wanted, &vector));
            if nearness >= LEAST_NEARNESS || scores.contains_key(&id) {
                let score = scores.entry(id).or_default();
                *score = (*score + 2.0 * nearness) / 3.0;
            }
        }
    }
    let mut ranked: Vec<(Id, f64)> = scores.into_iter().collect();
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
    let load = |(id, score): (Id, f64)| {
        tx.row("SELECT passage FROM passages WHERE id = ?1", args![id], |row| {
            Ok(Passage { score: (score * 1000.0).round() / 1000.0, ..row.json(0)? })
        })
        .transpose()
    };
    ranked.into_iter().take(limit).filter_map(load).collect()
}

fn vectors(tx: &Tx, shelves: [Id; 2], embedder: &dyn Embedder) -> Result<Vec<(Id, Vec<f32>)>> {
    let sql = "SELECT id, passage FROM passages WHERE shelf IN (?1, ?2) AND vector IS NULL";
    for (id, passage) in tx.rows(sql, args![shelves[0], shelves[1]], |row| Ok((row.id(0), row.json::<Passage>(1)?)))? {
        let vector =
            embedder.embed(&if passage.faq { passage.title } else { format!("{}. {}", passage.title, passage.text) });
        tx.run(
            "UPDATE passages SET vector = ?2 WHERE id = ?1",
            args![id, &vector.into_iter().flat_map(f32::to_le_bytes).collect::<Vec<u8>>()],
        )?;
    }
    let floats = |bytes: &[u8]| bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect();
    tx.rows("SELECT id, vector FROM passages WHERE shelf IN (?1, ?2)", args![shelves[0], shelves[1]], |row| {
        Ok((row.id(0), floats(row.blob(1))))
    })
}

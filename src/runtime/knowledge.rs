//! The knowledge that the operator adds to a workspace, beside what its apps bring.

use std::path::Path;

use serde_json::{Value as Json, json};

use super::error::check_name;
use super::loaded::settings_of;
use super::{App, Error, Result, Workspace};
use crate::records::knowledge::{Document, Passage, Shelf, search};
use crate::source::folder::read_file;
use crate::store::Tx;
use crate::store::apps::Space;
use crate::value::{Locale, Map};

impl Workspace {
    fn locale(&self, tx: &Tx) -> Result<Locale> {
        Ok(settings_of(&Default::default(), &Space::load(tx, self.id)?, &Map::new()).1)
    }

    /// Adds a Markdown document, or a YAML file of `facts` and `faqs`, in place of any of the same name.
    pub fn add_knowledge(&self, path: &Path) -> Result<()> {
        let file = read_file(path, path.file_name().unwrap_or_default().to_string_lossy().into_owned())?;
        if !file.is_text() || file.bytes().len() > crate::source::limits::BUNDLE_BYTES {
            return Err(Error::Invalid(format!("{} is not UTF-8 text within the size limit", path.display())));
        }
        self.shelve(&file.path, &Document::read(&file).map_err(Error::Findings)?)
    }

    /// Adds a fact, which a flow's name of that spelling can resolve to.
    pub fn add_fact(&self, name: &str, value: &str) -> Result<()> {
        self.shelve(name, &Document { facts: vec![(name.to_owned(), value.into())], ..Document::default() })
    }

    fn shelve(&self, source: &str, document: &Document) -> Result<()> {
        document
            .facts
            .iter()
            .map(|(name, _)| name.as_str())
            .chain([source])
            .try_for_each(|name| check_name("name", name))?;
        self.runtime.write(|tx| Ok(Shelf { tx, id: self.id }.add(source, document, &self.locale(tx)?.words)?))
    }

    /// Removes a document or a fact by its name.
    pub fn remove_knowledge(&self, source: &str) -> Result<()> {
        check_name("name", source)?;
        let removed = self.runtime.write(|tx| Ok(Shelf { tx, id: self.id }.remove(Some(source))?))?;
        removed.then_some(()).ok_or_else(|| Error::NotFound(format!("the knowledge base has no `{source}`")))
    }

    /// Each source of the workspace's knowledge, and of an app's, with how many passages and facts it has.
    pub fn knowledge(&self, app: Option<&App>) -> Result<Vec<Json>> {
        let shelves = [("workspace", Some(self.id)), ("app", app.map(|app| app.id))]
            .into_iter()
            .filter_map(|(kind, id)| Some((kind, id?)));
        let list = |tx: &Tx, (kind, id)| {
            Ok(Shelf { tx, id }.sources()?.into_iter().map(|(source, [passages, facts])| json!({"source": source, "of": kind, "passages": passages, "facts": facts})).collect())
        };
        Ok(self.runtime.read(|tx| shelves.map(|shelf| list(tx, shelf)).collect::<Result<Vec<Vec<_>>>>())?.concat())
    }

    /// The best passages of the workspace's knowledge, and of an app's.
    pub fn search_knowledge(&self, query: &str, app: Option<&App>, limit: usize) -> Result<Vec<Passage>> {
        let embedder = self.runtime.embedder()?;
        self.runtime.write(|tx| {
            let locale =
                app.map_or_else(|| self.locale(tx), |app| Ok(self.runtime.installed(tx, app.id)?.locale.clone()))?;
            Ok(search(tx, [self.id, app.map_or(self.id, |app| app.id)], query, limit, &locale.words, embedder)?)
        })
    }
}

//! An app's records, as its operator reaches them.

use std::borrow::Cow;
use std::io::Write;
use std::path::Path;

use super::{App, Error, Installed, Result};
use crate::model::Entity;
use crate::records::import::{ImportOptions, Imported, import};
use crate::records::sheet::Sheet;
use crate::records::{Books, Failure, export, sort_of};
use crate::source::spelling;
use crate::trust::{Identity, Scope};
use crate::value::{Locale, Map, Value};

/// Which records to list.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    /// Dotted keys as in a tool's `filter`, such as `status` or `total.$gt`, with their values.
    pub filter: Vec<(String, String)>,
    /// Such as `-date`; by default the oldest come first.
    pub sort: Option<String>,
    /// The most to give; by default all.
    pub limit: Option<usize>,
    /// Only those that this customer can see.
    pub person: Option<String>,
}

fn entity_of<'a>(installed: &'a Installed, name: &str) -> Result<Cow<'a, Entity>> {
    let app = &installed.active.app;
    let errors: Vec<_> = app
        .findings
        .iter()
        .filter(|finding| finding.is_error() && finding.file.folder() == "entities" && finding.file.stem() == name)
        .cloned()
        .collect();
    if !errors.is_empty() {
        return Err(Error::Findings(errors));
    }
    app.entity(name).ok_or_else(|| {
        Error::NotFound(format!(
            "there is no entity `{name}`; {}",
            spelling::hint(name, app.entities.keys().map(String::as_str))
        ))
    })
}

/// Turns the events that some writes raised into jobs, and gives the keys of all that are due.
pub(super) fn announce(books: &Books, installed: &Installed) -> Result<Vec<String>> {
    let raised =
        books.work.raised.take().into_iter().map(|event| super::jobs::raise(books.tx, installed, books.now, event));
    Ok([books.work.due.take(), raised.collect::<Result<Vec<_>>>()?.concat()].concat())
}

impl App {
    /// The records of an entity, as JSON.
    pub fn records(&self, entity: &str, listing: &Listing) -> Result<Vec<serde_json::Value>> {
        let mut found = Vec::new();
        self.each_record(entity, listing, &mut |record, _| found.push(Value::from(record).to_json())).map(|()| found)
    }

    pub(crate) fn each_record(
        &self,
        entity: &str,
        listing: &Listing,
        visit: &mut dyn FnMut(Map, &Locale),
    ) -> Result<()> {
        let mut filter = Map::new();
        listing.filter.iter().for_each(|(key, value)| filter.insert_at(key, value.as_str().into()));
        let scope = listing.person.as_deref().map_or(Scope::EVERYONE, |person| Scope::of(&Identity::customer(person)));
        self.read(|tx, installed| {
            let (books, entity) = (installed.books(tx, self.runtime().now()), entity_of(installed, entity)?);
            let mut query = books.filtered(&entity, &scope, "filter", Some(&filter.into()))?;
            query.sort = listing.sort.as_deref().map(|sort| sort_of(&sort.into())).unwrap_or_default();
            // A field that is not declared may still be stored. One that no record has is a slip.
            let named = query.tests.iter().map(|test| &test.field).chain(query.sort.iter().map(|(field, _)| field));
            for name in named
                .map(|path| crate::value::split_path(path).0)
                .filter(|name| !entity.has(name) && !entity.schemaless)
            {
                let having =
                    crate::records::Query::new(&entity, &scope).with(name, crate::value::Operator::Ne, &Value::Null);
                if books.first(&entity, &having, 0, 1)?.is_empty() {
                    return Err(Error::Invalid(format!(
                        "`{}` has no field `{name}`; {}",
                        entity.id,
                        spelling::hint(name, entity.field_names())
                    )));
                }
            }
            let show =
                |record| books.present(&entity, record, &scope, &[]).map(|record| visit(record, &installed.locale));
            Ok(books.each_in_order(&entity, &query, 0, listing.limit.unwrap_or(usize::MAX), show)?)
        })
    }

    /// Imports a CSV, JSON Lines or xlsx file: every row, or none. `progress` is told the bytes read so far.
    pub fn import(
        &self,
        entity: &str,
        file: &Path,
        options: &ImportOptions,
        progress: &mut dyn FnMut(u64),
    ) -> Result<Imported> {
        self.import_sheet(entity, &Sheet::File(file.to_owned()), &file.display().to_string(), options, progress)
    }

    pub(crate) fn import_sheet(
        &self,
        entity: &str,
        sheet: &Sheet,
        name: &str,
        options: &ImportOptions,
        progress: &mut dyn FnMut(u64),
    ) -> Result<Imported> {
        let mut rehearsed = None;
        let done = self.write(|tx, installed| {
            let books = Books { quiet: !options.emit, ..installed.books(tx, self.runtime().now()) };
            let imported = import(&books, &*entity_of(installed, entity)?, sheet, options, progress)?;
            // A dry run ends as an error does, by rolling back.
            if !imported.problems.is_empty() || options.dry_run {
                rehearsed = Some(imported.clone()).filter(|imported| imported.problems.is_empty());
                return Err(Error::Rows { file: name.to_owned(), problems: imported.problems });
            }
            Ok((imported, announce(&books, installed)?))
        });
        match rehearsed {
            Some(imported) => Ok(imported),
            None => done.and_then(|(imported, due)| self.runtime().settle(due).map(|()| imported)),
        }
    }

    /// Writes every record as CSV, or as JSON Lines, in the form that [`Self::import`] reads back. Gives how many.
    pub fn export(&self, entity: &str, as_csv: bool, out: &mut dyn Write) -> Result<u64> {
        let write: fn(&Books, &Entity, &mut dyn Write) -> std::result::Result<u64, Failure> =
            if as_csv { export::csv } else { export::json_lines };
        self.read(|tx, installed| {
            Ok(write(&installed.books(tx, self.runtime().now()), &*entity_of(installed, entity)?, out)?)
        })
    }
}

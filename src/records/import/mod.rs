//! Bringing rows in as records: all of them, or none.

mod columns;
mod conventions;

use std::fmt;

use columns::{Column, Columns};
use conventions::Conventions;

use super::books::{Failure, Result};
use super::sheet::{Row, Sheet};
use super::write::Change;
use super::{Books, people};
use crate::engine::Refusal;
use crate::model::Entity;
use crate::model::entity::Computation;
use crate::trust::{Identity, Person};
use crate::value::{DateOrder, Id, Map, Text, Type, Value};

/// After this many problems the rest of the file is not read.
const MOST_PROBLEMS: usize = 1000;

/// How to read a file whose own contents do not settle it.
#[derive(Clone, Debug, Default)]
pub struct ImportOptions {
    /// Whether `03/04/2030` is in April.
    pub day_first: Option<bool>,
    /// Whether `1,234` is a little over one.
    pub decimal_comma: Option<bool>,
    /// Columns to leave out.
    pub ignore: Vec<String>,
    /// Keep the columns that name no field, as undeclared fields.
    pub keep_unknown: bool,
    /// Raise the events that creating each record by hand would.
    pub emit: bool,
    /// Check everything, and write nothing.
    pub dry_run: bool,
}

/// One thing that is wrong with a file.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Problem {
    /// The row's number, as an editor shows it.
    pub row: Option<u64>,
    /// The column's heading.
    pub column: Option<String>,
    /// What is wrong.
    pub cause: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let place: Vec<String> = self
            .row
            .map(|row| format!("row {row}"))
            .into_iter()
            .chain(self.column.as_ref().map(|column| format!("column `{column}`")))
            .collect();
        write!(f, "{}{}{}", place.join(", "), if place.is_empty() { "" } else { ": " }, self.cause)
    }
}

/// What an import did, or would have done.
#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct Imported {
    /// How many records were created.
    pub records: u64,
    /// How many people were created to own them.
    pub people: u64,
    /// If there are any, the caller must roll the transaction back.
    #[serde(skip)]
    pub problems: Vec<Problem>,
}

struct Importer<'a> {
    books: &'a Books<'a>,
    entity: &'a Entity,
    columns: Columns<'a>,
    conventions: Conventions<'a>,
    done: Imported,
    is_file: bool,
}

/// `progress` is told how many bytes have been read.
pub fn import(
    books: &Books,
    entity: &Entity,
    sheet: &Sheet,
    options: &ImportOptions,
    progress: &mut dyn FnMut(u64),
) -> crate::store::Result<Imported> {
    let known = Columns::new(entity, options);
    let conventions = Conventions::new(books, entity, sheet, options);
    let (mut importer, mut fault) = (
        Importer {
            books,
            entity,
            columns: Columns::new(entity, options),
            conventions,
            done: Imported::default(),
            is_file: matches!(sheet, Sheet::File(_)),
        },
        None,
    );
    let read = sheet.each(&|heading| known.is_known(heading), &mut |row| {
        progress(row.bytes);
        importer.row(&row).unwrap_or_else(|error| {
            fault = Some(error);
            false
        })
    });
    if let Some(fault) = fault.or(books
        .save_codes()
        .err()
        .and_then(|failure| if let Failure::Store(fault) = failure { Some(fault) } else { None }))
    {
        return Err(fault);
    }
    importer.done.problems.extend(read.err().map(|cause| Problem { row: None, column: None, cause }));
    Ok(importer.done)
}

impl Importer<'_> {
    /// Says whether to go on to the next row.
    fn row(&mut self, row: &Row) -> crate::store::Result<bool> {
        if let Err(problems) = self.columns.fit(row.cells) {
            self.done.problems.extend(problems);
            return Ok(false);
        }
        let (mut given, mut kept, mut contact, before) = (Map::new(), Map::new(), Map::new(), self.done.problems.len());
        for (column, (heading, cell)) in
            self.columns.roles().iter().zip(row.cells).filter(|(_, (_, cell))| !cell.is_empty())
        {
            let cell = self.columns.unguarded(cell, row.delimiter.is_some());
            let value = match column {
                Column::Ignored => continue,
                Column::Field(field, _) if field.kind == Type::Json && row.delimiter.is_some() => {
                    Ok(Value::parse_json(&cell.canonical()).unwrap_or(cell))
                }
                Column::Field(field, _) if field.target().is_some() || field.is_person() => Ok(cell),
                Column::Field(field, _) => self.conventions.read(&field.expected, &cell, row.delimiter),
                Column::Undeclared(_) if self.columns.is_export() && row.delimiter.is_some() => {
                    Ok(Value::parse_json(&cell.canonical()).unwrap_or(cell))
                }
                Column::Kept(_, kind) | Column::Contact(_, kind) => {
                    self.conventions.read(&crate::model::Expected::of(*kind), &cell, row.delimiter)
                }
                Column::Undeclared(_) | Column::Owner => Ok(cell),
            };
            match (value, column) {
                (Err(cause), _) => {
                    self.done.problems.push(Problem { row: Some(row.number), column: Some(heading.to_string()), cause })
                }
                (Ok(value), Column::Field(field, part)) => {
                    part.iter().for_each(|part| contact.insert(*part, value.clone()));
                    given.insert(&field.name, value);
                }
                (Ok(value), Column::Undeclared(name)) => given.insert(name.clone(), value),
                (Ok(value), Column::Kept(name, _)) => kept.insert(*name, value),
                (Ok(value), Column::Contact(part, _)) => contact.insert(*part, value),
                (Ok(value), _) => contact.insert("id", value),
            }
        }
        match (self.done.problems.len() == before).then(|| self.create(given, &kept, &contact)) {
            Some(Ok(())) => self.done.records += 1,
            Some(Err(Failure::Store(fault))) => return Err(fault),
            Some(Err(Failure::Refused(refusal))) => {
                let column = refusal
                    .parameters
                    .iter()
                    .find_map(|field| self.columns.heading_of(field))
                    .or(refusal.parameters.first().map(Text::to_string));
                let help = if refusal.needs_person { " Give a `phone`, `email` or `person_id` column." } else { "" };
                self.done.problems.push(Problem { row: Some(row.number), column, cause: refusal.reason + help });
            }
            None => {}
        }
        Ok(self.done.problems.len() < MOST_PROBLEMS)
    }

    fn create(&mut self, mut given: Map, kept: &Map, contact: &Map) -> Result<()> {
        if kept.text("id").is_some_and(|id| Id::of_record(id).is_none()) {
            return Err(Failure::Refused(Refusal::of(
                &["id"],
                "That is not an id from askflow. Leave the column out with `--ignore id`.".to_owned(),
            )));
        }
        for field in self.entity.fields.iter().filter(|_| !self.columns.is_export()) {
            let has_setting =
                field.default_from_setting.as_ref().is_some_and(|key| self.books.settings.filled(key).is_some());
            if let Some(default) =
                field.import_default.as_ref().filter(|_| given.get(&field.name).is_none() && !has_setting)
            {
                given.insert(&field.name, default.0.clone());
            }
        }
        for field in self.entity.fields.iter().filter(|field| field.is_person() && self.columns.is_export()) {
            given
                .text(&field.name)
                .filter(|id| Identity::is_name(id))
                .map(|id| people::ensure(self.books.tx, self.books.space, id))
                .transpose()?;
        }
        if self.is_file && !self.columns.is_export() {
            self.check_settled_sums(&given)?;
        }
        let served = self.person(contact)?;
        self.books
            .create(self.entity, &Change { served: served.as_deref(), ..Change::by_operator(&given) }, kept)
            .map(drop)
    }

    /// A sum such as `paid` would be replaced by its first child's amount, and the rest would be owed again.
    fn check_settled_sums(&self, given: &Map) -> Result<()> {
        let computed = &self.entity.computed;
        let is_subtracted = |field: &String| {
            computed.iter().any(|rule| rule.op == Computation::Subtract && rule.right.as_ref() == Some(field))
        };
        let is_meant = |field: &str| self.entity.field(field).is_some_and(|field| !field.import_synonyms.is_empty());
        let is_given = |field: &str| given.get(field).and_then(Value::as_number).is_some_and(|sum| !sum.is_zero());
        let lost =
            computed.iter().find(|rule| is_given(&rule.field) && is_subtracted(&rule.field) && !is_meant(&rule.field));
        match lost.and_then(|rule| Some((&rule.field, rule.relation.as_ref()?))) {
            Some((field, child)) => super::filter::misuse(
                field,
                format!(
                    "It is added up from `{child}` records, so this value would be lost at the next one. Import those, and leave this column out with `--ignore`."
                ),
            ),
            None => Ok(()),
        }
    }

    /// The person whom the row's id, email or phone names. One who is not there yet is made.
    fn person(&mut self, contact: &Map) -> Result<Option<Text>> {
        let (tx, space) = (self.books.tx, self.books.space);
        let refuse = |part: &str, why: &str| Err(Failure::Refused(Refusal::of(&[part], why.to_owned())));
        let id = contact.get("id").map(Value::canonical);
        let mut found: Vec<Person> =
            id.as_ref().map_or(Ok(None), |id| people::load(tx, space, id))?.into_iter().collect();
        for (part, value) in contact.iter().filter(|(part, _)| id.is_none() && ["email", "phone"].contains(part)) {
            found.extend(people::with_contact(tx, space, part, &value.canonical())?);
        }
        if found.iter().any(|person| person.id != found[0].id) {
            return refuse("phone", "The phone and the email match more than one person. Give a `person_id` column.");
        }
        let is_new = found.is_empty();
        let handle = id.clone().or_else(|| {
            ["email", "phone"].iter().find_map(|part| contact.get(part)).map(|value| value.canonical().to_lowercase())
        });
        let mut person = match (found.pop(), handle) {
            (Some(person), _) => person,
            (None, Some(handle)) if !Identity::is_name(&handle) => {
                return refuse("person_id", "That cannot be a person's handle.");
            }
            (None, Some(handle)) => people::load(tx, space, &handle)?.unwrap_or_else(|| Person::new(&handle)),
            (None, None) if self.columns.has_bare_name() && !contact.is_empty() => {
                return refuse("name", "A name alone does not say who this is. Give a phone or an email.");
            }
            (None, None) => return Ok(None),
        };
        // Beside an owner's id, a field called `name` names the record: a pet, say, and not its owner.
        let is_theirs = |part: &str| part != "id" && (part != "name" || id.is_none() || self.columns.has_bare_name());
        let lacking: Vec<(&str, &Value)> =
            contact.iter().filter(|(part, _)| is_theirs(part) && person.fields.filled(part).is_none()).collect();
        if is_new || !lacking.is_empty() {
            lacking.into_iter().for_each(|(part, value)| person.set(part, value.clone(), false));
            people::save(tx, space, &person)?;
            self.done.people += u64::from(is_new);
        }
        Ok(Some(person.id))
    }
}

impl ImportOptions {
    fn date_order(&self) -> Option<DateOrder> {
        self.day_first.map(|day_first| if day_first { DateOrder::DayFirst } else { DateOrder::MonthFirst })
    }
}

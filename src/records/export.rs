//! Records as CSV that imports again without loss, and that no spreadsheet will run.

use std::io::Write;

use indexmap::IndexSet;

use super::Books;
use super::books::{Failure, Result};
use crate::model::Entity;
use crate::store::StoreError;
use crate::value::{Text, Type, Value};

/// Text that starts with one of these is written after a [`GUARD`], which an import takes off again.
pub(super) const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '\t', '\r', '\n', GUARD];
pub(super) const GUARD: char = '\'';

fn guarded(text: Text) -> String {
    if text.starts_with(FORMULA_STARTS) { format!("{GUARD}{text}") } else { text.into() }
}

fn cell(entity: &Entity, column: &str, value: &Value) -> String {
    let is_typed = entity
        .field(column)
        .map_or(!entity.schemaless && entity.has(column) || column == "id", |field| field.kind != Type::Json);
    match value {
        Value::Number(number) => number.to_string(),
        // With no type to go by, the import reads JSON wherever it can, so text that looks like JSON is quoted.
        Value::Text(text) if !is_typed && Value::parse_json(text).is_ok() => value.to_json_text(),
        _ => guarded(value.canonical()),
    }
}

fn unwritable(error: impl ToString) -> Failure {
    StoreError::Database(format!("the export could not be written: {}", error.to_string())).into()
}

/// Writes every record, the soft-deleted too, and gives how many there were.
pub fn csv(books: &Books, entity: &Entity, out: &mut dyn Write) -> Result<u64> {
    let declared = entity.fields.iter().map(|field| field.name.as_str());
    let mut columns: IndexSet<Text> =
        ["id"].into_iter().chain(entity.code_field()).chain(declared).chain(["version"]).map(Text::from).collect();
    books.each_stored(&entity.id, |record| {
        record.fields.keys().for_each(|key| _ = columns.contains(key) || columns.insert(key.into()));
        Ok(())
    })?;
    let (mut writer, mut count) = (csv::Writer::from_writer(out), 0);
    writer.write_record(columns.iter().cloned().map(guarded)).map_err(unwritable)?;
    books.each_stored(&entity.id, |record| {
        count += 1;
        writer.write_record(columns.iter().map(|column| cell(entity, column, record.get(column)))).map_err(unwritable)
    })?;
    writer.flush().map_err(unwritable).map(|()| count)
}

/// Writes every record as a line of JSON.
pub fn json_lines(books: &Books, entity: &Entity, out: &mut dyn Write) -> Result<u64> {
    let mut count = 0;
    books.each_stored(&entity.id, |record| {
        count += 1;
        writeln!(out, "{}", Value::from(record.fields).to_json_text()).map_err(unwritable)
    })?;
    out.flush().map_err(unwritable).map(|()| count)
}

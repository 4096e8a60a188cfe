//! `data list`, `data import` and `data export`.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::{Args, Subcommand, ValueEnum};
use indexmap::IndexSet;

use super::{Global, out, pair};
use crate::value::{Json, Text};
use crate::{ImportOptions, Listing};

#[derive(Args)]
pub struct Records {
    /// A flow file, app folder, bundle file or installed app id
    target: String,
    entity: String,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Dates {
    Dmy,
    Mdy,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Mark {
    Comma,
    Point,
}

#[derive(Subcommand)]
pub enum Data {
    /// Print an entity's records
    List {
        #[command(flatten)]
        records: Records,
        /// Such as status=open, or 'total.$gt=100'; repeat it for each
        #[arg(long, value_name = "FIELD=VALUE", value_parser = pair, visible_alias = "where")]
        filter: Vec<(String, String)>,
        /// Such as date, or -date for the latest first
        #[arg(long, allow_hyphen_values = true)]
        sort: Option<String>,
        #[arg(long)]
        limit: Option<usize>,
        /// Only what this customer can see
        #[arg(long = "as", value_name = "PERSON")]
        person: Option<String>,
    },
    /// Create records from a CSV, JSON Lines or xlsx file: all of them, or none
    Import {
        #[command(flatten)]
        records: Records,
        file: PathBuf,
        /// Check every row, and write nothing
        #[arg(long)]
        dry_run: bool,
        /// The order of day and month, where the file does not settle it
        #[arg(long)]
        dates: Option<Dates>,
        /// The decimal mark, where the file does not settle it
        #[arg(long)]
        decimal: Option<Mark>,
        /// A column to leave out; repeat it for each
        #[arg(long, value_name = "COLUMN")]
        ignore: Vec<String>,
        /// Keep the columns that name no field
        #[arg(long)]
        keep_unknown: bool,
        /// Raise the events that creating each record by hand would
        #[arg(long)]
        emit: bool,
    },
    /// Write records as CSV, or to a .jsonl file as JSON Lines
    Export {
        #[command(flatten)]
        records: Records,
        /// Without it, standard output
        file: Option<PathBuf>,
    },
}

fn list(global: &Global, Records { target, entity }: &Records, listing: &Listing) -> Result<()> {
    let (mut columns, mut rows) = (IndexSet::<Text>::new(), Vec::<Vec<String>>::new());
    global.app(target)?.each_record(entity, listing, &mut |record, locale| {
        if global.json {
            return out::json(&Json(&record));
        }
        let is_hidden = |key: &str| {
            ["version", "created_at", "updated_at"].contains(&key) || key == "id" && record.get("code").is_some()
        };
        columns.extend(record.keys().filter(|key| !is_hidden(key)).map(Text::from));
        rows.push(
            columns
                .iter()
                .map(|column| record.get(column).map(|value| value.print(locale).into()).unwrap_or_default())
                .collect(),
        );
    })?;
    rows.iter_mut().for_each(|row| row.resize(columns.len(), String::new()));
    match rows.is_empty() {
        true if !global.json => out::note("There are no such records."),
        true => {}
        false => out::table(&columns.iter().map(Text::as_str).collect::<Vec<_>>(), &rows),
    }
    Ok(())
}

fn export(global: &Global, Records { target, entity }: &Records, file: Option<PathBuf>) -> Result<()> {
    let app = global.app(target)?;
    let Some(path) = file else {
        if !std::io::IsTerminal::is_terminal(&std::io::stdout()) {
            return Ok(app.export(entity, !global.json, &mut std::io::BufWriter::new(std::io::stdout())).map(drop)?);
        }
        let mut text = Vec::new();
        return Ok(app.export(entity, !global.json, &mut text).map(|_| out::say(&String::from_utf8_lossy(&text)))?);
    };
    let as_csv = match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
        "csv" => true,
        "jsonl" | "ndjson" => false,
        _ => bail!("{} must end in .csv or .jsonl", path.display()),
    };
    let mut count = 0;
    crate::bundle::write_whole(&path, |file| {
        app.export(entity, as_csv, &mut std::io::BufWriter::new(file))
            .map(|written| count = written)
            .map_err(std::io::Error::other)
    })?;
    out::note(&format!("Wrote {count} records to {}.", path.display()));
    Ok(())
}

impl Data {
    pub fn run(self, global: &Global) -> Result<()> {
        match self {
            Self::List { records, filter, sort, limit, person } => {
                list(global, &records, &Listing { filter, sort, limit, person })
            }
            Self::Export { records, file } => export(global, &records, file),
            Self::Import { records, file, dry_run, dates, decimal, ignore, keep_unknown, emit } => {
                let (day_first, decimal_comma) =
                    (dates.map(|order| order == Dates::Dmy), decimal.map(|mark| mark == Mark::Comma));
                let (options, app) = (
                    ImportOptions { day_first, decimal_comma, ignore, keep_unknown, emit, dry_run },
                    global.app(&records.target)?,
                );
                let bar = out::progress(
                    "Importing",
                    Some(file.metadata().with_context(|| file.display().to_string())?.len()),
                );
                let imported = app.import(&records.entity, &file, &options, &mut |bytes| {
                    if bytes > bar.position() + 65_536 {
                        bar.set_position(bytes)
                    }
                });
                bar.finish_and_clear();
                let (imported, verb) = (imported?, if dry_run { "Would import" } else { "Imported" });
                global.report(&imported, || {
                    format!("{verb} {} records, with {} new people.", imported.records, imported.people)
                });
                Ok(())
            }
        }
    }
}

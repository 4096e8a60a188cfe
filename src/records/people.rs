//! The people of a workspace, and the keys by which they are found.

use jiff::Timestamp;
use serde_json::json;

use crate::store::{Result, Tx, args, to_json};
use crate::trust::Person;
use crate::value::{Id, Text, fold};

/// Phone numbers are matched by their ends, so that one with a country code finds one without.
const PHONE_DIGITS: usize = 9;

fn key(field: &str, value: &str) -> String {
    let digits: Vec<char> = value.chars().filter(char::is_ascii_digit).collect();
    let text: String = if field == "phone" {
        digits[digits.len().saturating_sub(PHONE_DIGITS)..].iter().collect()
    } else {
        fold(value).chars().filter(|c| !c.is_control()).take(200).collect()
    };
    format!("{field}:{text}")
}

fn keys(person: &Person) -> impl Iterator<Item = String> {
    let words =
        person.fields.text("name").into_iter().flat_map(str::split_whitespace).take(8).map(|word| key("name", word));
    ["email", "phone"].into_iter().filter_map(|field| Some(key(field, person.fields.text(field)?))).chain(words)
}

pub fn load(tx: &Tx, space: Id, id: &str) -> Result<Option<Person>> {
    tx.row("SELECT profile FROM people WHERE space = ?1 AND id = ?2", args![space, &id.replace('\0', " ")], |row| {
        row.json(0)
    })
}

/// Makes a person with an empty profile, if there is none.
pub fn ensure(tx: &Tx, space: Id, id: &str) -> Result<()> {
    tx.run(
        "INSERT INTO people VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING",
        args![space, id, &json!({"id": id}).to_string()],
    )
    .map(drop)
}

fn remove_keys(tx: &Tx, space: Id, id: &str) -> Result<()> {
    let sql = "DELETE FROM person_keys WHERE space = ?1 AND key = ?2 AND person = ?3";
    load(tx, space, id)?.iter().flat_map(keys).try_for_each(|key| tx.run(sql, args![space, &key, id]).map(drop))
}

pub fn save(tx: &Tx, space: Id, person: &Person) -> Result<()> {
    remove_keys(tx, space, &person.id)?;
    tx.run(
        "INSERT INTO people VALUES (?1, ?2, ?3) ON CONFLICT (space, id) DO UPDATE SET profile = ?3",
        args![space, &person.id, &to_json(person)],
    )?;
    keys(person).try_for_each(|key| {
        tx.run("INSERT INTO person_keys VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING", args![space, &key, &person.id])
            .map(drop)
    })
}

pub fn remove(tx: &Tx, space: Id, id: &str) -> Result<()> {
    remove_keys(tx, space, id)?;
    tx.run("DELETE FROM timeline WHERE space = ?1 AND person = ?2", args![space, id])?;
    tx.run("DELETE FROM people WHERE space = ?1 AND id = ?2", args![space, id]).map(drop)
}

pub fn page(tx: &Tx, space: Id, after: &str, limit: usize) -> Result<Vec<Person>> {
    tx.rows(
        "SELECT profile FROM people WHERE space = ?1 AND id > ?2 ORDER BY id LIMIT ?3",
        args![space, after, limit],
        |row| row.json(0),
    )
}

fn by_key(tx: &Tx, space: Id, key: &str) -> Result<Vec<Person>> {
    let sql = "SELECT p.profile FROM person_keys k CROSS JOIN people p WHERE k.space = ?1 AND k.key = ?2 AND p.space = ?1 AND p.id = k.person LIMIT 1000";
    tx.rows(sql, args![space, key], |row| row.json(0))
}

/// The people with this email or phone.
pub fn with_contact(tx: &Tx, space: Id, field: &str, value: &str) -> Result<Vec<Person>> {
    let digits =
        |text: &str| text.chars().filter(char::is_ascii_digit).collect::<String>().trim_start_matches('0').to_owned();
    let same_number = |known: &str| digits(known).ends_with(&digits(value)) || digits(value).ends_with(&digits(known));
    let mut found = by_key(tx, space, &key(field, value))?;
    found.retain(|person| field != "phone" || person.fields.text(field).is_some_and(same_number));
    Ok(found)
}

/// By handle, email, phone, or every word of a name.
pub fn search(tx: &Tx, space: Id, text: &str) -> Result<Vec<Person>> {
    let words: Vec<Text> = text.split_whitespace().take(8).map(fold).collect();
    let mut found = words.last().map_or(Ok(Vec::new()), |word| by_key(tx, space, &key("name", word)))?;
    found.retain(|person| words.iter().all(|word| fold(person.name()).contains(word.as_str())));
    found.extend(load(tx, space, text.trim())?);
    for field in ["email", "phone"] {
        found.extend(with_contact(tx, space, field, text)?);
    }
    Ok(found)
}

pub fn add_activity(tx: &Tx, space: Id, person: &str, at: Timestamp, run: Id, text: &str) -> Result<()> {
    let entry = json!({"at": at, "run_id": run.as_run(), "text": text}).to_string();
    tx.run("INSERT INTO timeline VALUES (?1, ?2, ?3, ?4)", args![space, person, Id::fresh(), &entry]).map(drop)
}

pub fn timeline(tx: &Tx, space: Id, person: &str) -> Result<Vec<serde_json::Value>> {
    tx.rows("SELECT entry FROM timeline WHERE space = ?1 AND person = ?2 ORDER BY id", args![space, person], |row| {
        row.json(0)
    })
}

//! The keys by which records are found: bytes that sort as their values do. They are a stored format.

use rust_decimal::Decimal;
use sha2::{Digest, Sha256};

use super::books::Result;
use super::{Books, Record};
use crate::compile::{Index, OWNER};
use crate::model::Entity;
use crate::store::{self, Tx, args};
use crate::value::{Id, Value, fold};

/// Longer text is cut and followed by its hash, which keeps a key within PostgreSQL's limit.
const TEXT_BYTES: usize = 96;
/// Sorts after whatever can follow a value in a key.
pub const PAST: u8 = 0xff;
/// Sorts after a missing value, and before any other.
pub const PRESENT: u8 = 2;

fn short_hash<'a>(parts: impl IntoIterator<Item = &'a str>) -> [u8; 4] {
    let bytes = parts.into_iter().flat_map(|part| part.bytes().chain([0]));
    bytes.fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193)).to_be_bytes()
}

fn entity_prefix(app: Id, entity: &str) -> Vec<u8> {
    let mut key = Vec::with_capacity(96);
    key.extend(app.0.to_be_bytes().into_iter().chain(short_hash([entity])));
    key
}

pub fn index_prefix(app: Id, entity: &Entity, index: &Index) -> Vec<u8> {
    let mut key = entity_prefix(app, &entity.id);
    key.extend(short_hash(index.iter().map(String::as_str)));
    key
}

fn push_text(key: &mut Vec<u8>, text: &str) {
    key.extend(text.bytes().take(TEXT_BYTES).map(|byte| byte.max(1)));
    if text.len() > TEXT_BYTES || text.contains('\0') {
        key.extend(hex::encode(&Sha256::digest(text)[..16]).bytes());
    }
    key.push(0);
}

fn push_int(key: &mut Vec<u8>, value: i64) {
    key.extend((value.cast_unsigned() ^ 1 << 63).to_be_bytes());
}

/// Whether a field's keys sort as a range over it does. Text that spells numbers does not.
pub fn is_ordered(entity: &Entity, field: &str) -> bool {
    use crate::value::Type::{Boolean, Date, Datetime, Integer, Number, Time};
    field.ends_with("_at") && entity.has(field) && entity.field(field).is_none()
        || entity
            .field(field)
            .is_some_and(|field| matches!(field.expected.kind, Integer | Number | Boolean | Date | Time | Datetime))
}

pub fn push_value(key: &mut Vec<u8>, entity: &Entity, field: &str, value: &Value) {
    key.push(if value.is_null() { PRESENT - 1 } else { PRESENT });
    match value {
        Value::Null => {}
        _ if field == OWNER => push_text(key, &value.canonical()),
        Value::Number(number) if !is_ordered(entity, field) => push_text(key, &number.normalize().to_string()),
        _ if !is_ordered(entity, field) => push_text(key, &fold(&value.canonical())),
        Value::Number(number) => {
            let whole = number.floor();
            push_int(key, whole.try_into().unwrap_or(if whole.is_sign_negative() { i64::MIN } else { i64::MAX }));
            push_int(key, ((number - whole) * Decimal::from(10_i64.pow(18))).try_into().unwrap_or_default());
        }
        Value::Instant(instant) => push_int(key, instant.as_second()),
        Value::Date(date) => key.extend([date.year().to_be_bytes(), [date.month() as u8, date.day() as u8]].concat()),
        _ => push_text(key, &value.canonical()),
    }
}

pub fn unique_key(app: Id, entity: &Entity, field: &str, value: &Value) -> Vec<u8> {
    let mut key = entity_prefix(app, &entity.id);
    key.extend(short_hash(["$unique", field]));
    push_text(
        &mut key,
        &if let Value::Number(number) = value {
            number.normalize().to_string().into()
        } else {
            fold(&value.canonical())
        },
    );
    key
}

/// The code, and the fields that are declared unique.
pub fn unique_fields(entity: &Entity) -> impl Iterator<Item = &str> {
    let declared =
        entity.fields.iter().filter(|field| field.unique && Some(field.name.as_str()) != entity.code_field());
    declared.map(|field| field.name.as_str()).chain(entity.code_field())
}

fn remove_under(tx: &Tx, prefix: Vec<u8>) -> store::Result<()> {
    tx.run("DELETE FROM record_keys WHERE key >= ?1 AND key < ?2", args![&prefix, &[&prefix[..], &[PAST; 16]].concat()])
        .map(drop)
}

pub fn remove_all_keys(tx: &Tx, app: Id) -> store::Result<()> {
    remove_under(tx, app.0.to_be_bytes().to_vec())
}

impl Books<'_> {
    pub(super) fn remove_entity_keys(&self, entity: &str) -> store::Result<()> {
        remove_under(self.tx, entity_prefix(self.app_id, entity))
    }

    /// A record's keys, the unique ones with their field. A deleted record keeps those, so that it can be restored.
    fn keys_of<'e>(&self, entity: &'e Entity, record: Option<&Record>) -> Vec<(Vec<u8>, Option<&'e str>)> {
        let Some(record) = record else { return Vec::new() };
        let indexed = self.indexes(entity).filter(|_| !record.is_deleted()).map(|index| {
            let mut key = index_prefix(self.app_id, entity, index);
            for field in index {
                let owner = (field == OWNER).then(|| Value::from(record.owner.clone()));
                push_value(&mut key, entity, field, owner.as_ref().unwrap_or(record.get(field)));
            }
            key.extend(record.id.0.to_be_bytes());
            (key, None)
        });
        let filled = unique_fields(entity).filter(|field| !record.get(field).is_empty());
        filled
            .map(|field| (unique_key(self.app_id, entity, field, record.get(field)), Some(field)))
            .chain(indexed)
            .collect()
    }

    /// Changes only the keys that differ, and refuses a unique value that is taken.
    pub(super) fn rekey(&self, entity: &Entity, before: Option<&Record>, after: Option<&Record>) -> Result<()> {
        let (old, new) = (self.keys_of(entity, before), self.keys_of(entity, after));
        for (key, _) in old.iter().filter(|key| !new.contains(key)) {
            self.tx.run("DELETE FROM record_keys WHERE key = ?1", args![key])?;
        }
        for (key, unique) in new.iter().filter(|key| !old.contains(key)) {
            let added = self.tx.run(
                "INSERT INTO record_keys VALUES (?1, ?2) ON CONFLICT DO NOTHING",
                args![key, after.map(|record| record.id)],
            )?;
            if let Some(field) = unique.filter(|_| added == 0) {
                return self.refuse(&[field], "taken", &[("what", &field.replace('_', " "))]);
            }
        }
        Ok(())
    }

    pub(super) fn by_unique(&self, entity: &Entity, field: &str, value: &Value) -> store::Result<Option<Record>> {
        let found = self.tx.row(
            "SELECT record FROM record_keys WHERE key = ?1",
            args![&unique_key(self.app_id, entity, field, value)],
            |row| Ok(row.id(0)),
        )?;
        found.map_or(Ok(None), |id| self.load(&entity.id, id))
    }
}

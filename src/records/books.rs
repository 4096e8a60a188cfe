use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use jiff::Timestamp;

use crate::compile::{App, Index, Layout};
use crate::engine::Refusal;
use crate::model::Entity;
use crate::store::jobs::Raised;
use crate::store::{self, Row, StoreError, Tx, args};
use crate::value::{Id, Locale, Map, Text, Value, humanize, label_of};

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub id: Id,
    pub owner: Option<Text>,
    /// With `id` and `version`, and without the fields that have no value.
    pub fields: Map,
}

impl Record {
    /// From the columns `id, owner, fields`.
    pub(super) fn read(row: &Row) -> store::Result<Self> {
        Ok(Self { id: row.id(0), owner: row.optional_text(1).map(Text::from), fields: row.json(2)? })
    }

    pub fn get(&self, field: &str) -> &Value {
        self.fields.get(field).unwrap_or(&Value::Null)
    }

    pub(super) fn set(&mut self, field: &str, value: Value) {
        if value.is_null() { drop(self.fields.remove(field)) } else { self.fields.insert(field, value) }
    }

    pub fn is_deleted(&self) -> bool {
        !self.get("deleted_at").is_null()
    }

    /// What a relation to it prints as: its title, else its code.
    pub fn label(&self, entity: &Entity) -> Text {
        label_of(&self.fields, entity.title_field.as_deref()).unwrap_or_else(|| self.id.as_record())
    }
}

#[derive(Debug)]
pub enum Failure {
    Refused(Refusal),
    Store(StoreError),
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

pub type Result<T> = std::result::Result<T, Failure>;

/// One app's records, under the schema that is installed, for the length of one piece of work.
pub struct Books<'a> {
    pub tx: &'a Tx<'a>,
    pub space: Id,
    pub app_id: Id,
    pub app: &'a App,
    pub layout: &'a Layout,
    pub settings: &'a Map,
    pub locale: &'a Locale,
    pub now: Timestamp,
    /// Raise no events, and set no timers for dates that have passed.
    pub quiet: bool,
    pub work: Work,
}

/// What the writes have led to so far.
#[derive(Default)]
pub struct Work {
    pub raised: RefCell<Vec<Raised>>,
    pub changed: RefCell<Vec<Map>>,
    /// The scheduled jobs that are due already.
    pub due: RefCell<Vec<String>>,
    pub(super) guarded: Cell<bool>,
    pub(super) depth: Cell<u32>,
    /// By entity: the highest id, and the code numbers used, as stored and by now.
    pub(super) last_ids: RefCell<HashMap<String, Id>>,
    pub(super) codes: RefCell<HashMap<String, (i64, i64)>>,
}

impl<'a> Books<'a> {
    pub fn entity(&self, name: &str) -> Result<Cow<'a, Entity>> {
        self.app
            .entity(name)
            .ok_or_else(|| Failure::Refused(Refusal::of(&[], format!("The installed app has no entity `{name}`."))))
    }

    pub(super) fn indexes(&self, entity: &Entity) -> impl Iterator<Item = &'a Index> + use<'a> {
        self.layout.indexes.get(&entity.id).into_iter().flatten()
    }

    pub(super) fn refuse<T>(&self, parameters: &[&str], prompt: &str, fills: &[(&str, &str)]) -> Result<T> {
        Err(Failure::Refused(Refusal::of(parameters, self.locale.say(prompt, fills))))
    }

    pub(super) fn not_found<T>(&self, parameter: &str, entity: &Entity) -> Result<T> {
        self.refuse(&[parameter], "not_found", &[("what", &humanize(&entity.noun()))])
    }

    /// Makes this the app's only writer until the transaction ends, so that what it checks stays true.
    pub fn guard(&self) -> store::Result<()> {
        if self.work.guarded.replace(true) { Ok(()) } else { self.tx.lock(-self.app_id.0) }
    }

    /// Any record, deleted or not, and whoever owns it.
    pub fn load(&self, entity: &str, id: Id) -> store::Result<Option<Record>> {
        let sql = "SELECT id, owner, fields FROM records WHERE app = ?1 AND entity = ?2 AND id = ?3";
        self.tx.row(sql, args![self.app_id, entity, id], |row| Record::read(&row))
    }

    /// Every record, deleted or not, a page at a time.
    pub fn each_stored(&self, entity: &str, mut visit: impl FnMut(Record) -> Result<()>) -> Result<()> {
        let sql =
            "SELECT id, owner, fields FROM records WHERE app = ?1 AND entity = ?2 AND id > ?3 ORDER BY id LIMIT 512";
        let mut after = Id(-1);
        loop {
            let page = self.tx.rows(sql, args![self.app_id, entity, after], |row| Record::read(&row))?;
            let Some(last) = page.last() else { return Ok(()) };
            after = last.id;
            page.into_iter().try_for_each(&mut visit)?;
        }
    }

    /// The entities that have records, declared now or not.
    pub fn stored_entities(&self) -> store::Result<Vec<String>> {
        let mut names: Vec<String> = Vec::new();
        let sql = "SELECT entity FROM records WHERE app = ?1 AND entity > ?2 ORDER BY entity LIMIT 1";
        while let Some(name) = self
            .tx
            .row(sql, args![self.app_id, names.last().map_or("", String::as_str)], |row| Ok(row.text(0).to_owned()))?
        {
            names.push(name);
        }
        Ok(names)
    }

    pub(super) fn instant(&self) -> Value {
        Value::Instant(Timestamp::from_second(self.now.as_second()).unwrap_or(self.now))
    }
}

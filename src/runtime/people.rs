//! A workspace's people: their profiles, all that is held on one, and its erasure.

use serde_json::{Map as Object, Value as Json, json};

use super::error::check_name;
use super::{Error, Result, Workspace};
use crate::records::{Books, Record, people};
use crate::store::apps::AppRow;
use crate::store::runs::RunRow;
use crate::store::{Tx, args, jobs, outbox};
use crate::trust::Person;
use crate::value::{Locale, Type, Value};

fn as_json(person: &Person) -> Json {
    Value::from(person.to_map()).to_json()
}

impl Workspace {
    /// Everyone's profile, or those that a handle, name, email or phone finds.
    pub fn people(&self, search: Option<&str>) -> Result<Vec<Json>> {
        let found = self.runtime.read(|tx| {
            Ok(search
                .map_or_else(|| people::page(tx, self.id, "", usize::MAX), |text| people::search(tx, self.id, text))?)
        })?;
        Ok(found.iter().map(as_json).collect())
    }

    /// Creates or changes a profile; an empty value removes its field. `verified` vouches for the given fields.
    pub fn set_person(&self, handle: &str, fields: &[(String, String)], verified: bool) -> Result<Json> {
        check_name("handle", handle)?;
        self.runtime.write(|tx| {
            let mut person = people::load(tx, self.id, handle)?.unwrap_or_else(|| Person::new(handle));
            for (field, value) in fields {
                if crate::model::is_reserved(field) || ["id", "verified", "tags"].contains(&field.as_str()) {
                    return Err(Error::Invalid(format!("`{field}` cannot be set")));
                }
                let kind = [("email", Type::Email), ("phone", Type::Phone)]
                    .into_iter()
                    .find(|(name, _)| name == field)
                    .map_or(Type::String, |(_, kind)| kind);
                let value = kind
                    .convert(&value.as_str().into(), &Locale::default())
                    .map_err(|why| Error::Invalid(format!("{field}: {}", why.explain(&Locale::default()))))?;
                person.set(field, value, verified);
            }
            Ok(people::save(tx, self.id, &person).map(|()| as_json(&person))?)
        })
    }

    /// A profile, with its timeline.
    pub fn person(&self, handle: &str) -> Result<Json> {
        self.runtime.read(|tx| self.profile(tx, handle))
    }

    fn profile(&self, tx: &Tx, handle: &str) -> Result<Json> {
        let mut profile = as_json(
            &people::load(tx, self.id, handle)?
                .ok_or_else(|| Error::NotFound(format!("there is no person `{handle}`")))?,
        );
        profile["timeline"] = people::timeline(tx, self.id, handle)?.into();
        Ok(profile)
    }

    /// Visits, in every app, each record that the person owns or is named in.
    fn each_held(
        &self,
        tx: &Tx,
        handle: &str,
        mut visit: impl FnMut(&Books, &str, &crate::model::Entity, Record) -> Result<()>,
    ) -> Result<()> {
        for row in AppRow::all(tx, self.id)? {
            let installed = self.runtime.installed(tx, row.id)?;
            let books = Books { quiet: true, ..installed.books(tx, self.runtime.now()) };
            for name in books.stored_entities()? {
                let entity = installed.active.app.entity(&name).map_or_else(
                    || crate::model::Entity { id: name.clone(), ..Default::default() },
                    |entity| entity.into_owned(),
                );
                let names_them = |record: &Record| {
                    entity
                        .fields
                        .iter()
                        .any(|field| field.is_person() && record.get(&field.name).as_str() == Some(handle))
                };
                let mut held = Vec::new();
                books.each_stored(&name, |record| {
                    held.extend((record.owner.as_deref() == Some(handle) || names_them(&record)).then_some(record));
                    Ok(())
                })?;
                held.into_iter().try_for_each(|record| visit(&books, installed.name(), &entity, record))?;
            }
        }
        Ok(())
    }

    /// The test for the conversations that are with or about a person, given `parties`.
    const THEIRS: &str = "(party = ?2 OR substr(party, length(party) - length(?3) + 1) = ?3 AND party >= 'staff')";

    fn parties(handle: &str) -> [String; 2] {
        [crate::trust::Identity::customer(handle).party(), format!("\t{handle}")]
    }

    /// Everything that is held on one person: profile, records, runs, conversation memory and outbox.
    pub fn export_person(&self, handle: &str) -> Result<Json> {
        self.runtime.read(|tx| {
            let (profile, mut records, mut memory, [own, served]) = (self.profile(tx, handle)?, Object::new(), Vec::new(), Self::parties(handle));
            self.each_held(tx, handle, |_, app, entity, record| {
                let list = records.entry(format!("{app}/{}", entity.id)).or_insert_with(|| json!([]));
                list.as_array_mut().into_iter().for_each(|list| list.push(Value::from(record.fields.clone()).to_json()));
                Ok(())
            })?;
            for app in AppRow::all(tx, self.id)? {
                let states = tx.rows(&format!("SELECT state FROM conversations WHERE app = ?1 AND {}", Self::THEIRS), args![app.id, &own, &served], |row| row.json::<crate::store::conversations::Conversation>(0))?;
                memory.extend(states.into_iter().filter_map(|mut state| state.memory.remove(handle)).map(|values| Value::from(values).to_json()));
            }
            let runs = RunRow::select(tx, "space = ?1 AND person = ?2 ORDER BY id", args![self.id, handle])?;
            // Staff who were not confined to this person may have had others' records before them.
            let events = |row: &RunRow| (row.run.identity.person() == Some(handle)).then(|| row.events_after(tx, 0)).transpose();
            let runs = runs.iter().map(|row| Ok(json!({"run_id": row.run.id.as_run(), "flow": row.run.flow, "events": events(row)?}))).collect::<Result<Vec<_>>>()?;
            Ok(json!({"person": profile, "records": records, "runs": runs, "memory": memory, "outbox": outbox::after(tx, self.id, 0, Some(handle), usize::MAX)?}))
        })
    }

    /// Removes a person with their records, runs, conversations and outbox. A record that only names them keeps
    /// its other fields. Gives how many records and runs went, and the live staff runs that still hold some of it.
    pub fn erase_person(&self, handle: &str) -> Result<Json> {
        let erased = self.runtime.write(|tx| {
            self.profile(tx, handle)?;
            let mut traces = super::redact::Traces::default();
            people::load(tx, self.id, handle)?.iter().for_each(|person| traces.add(&Default::default(), &person.fields));
            let (mut records, [own, served]) = (0, Self::parties(handle));
            for app in AppRow::all(tx, self.id)? {
                AppRow::claim(tx, self.id, &app.name)?;
                let addresses = tx.rows(&format!("SELECT name, party FROM conversations WHERE app = ?1 AND {}", Self::THEIRS), args![app.id, &own, &served], |row| {
                    Ok(crate::store::conversations::Address { app: app.id, name: row.text(0).into(), party: row.text(1).into() })
                })?;
                addresses.iter().try_for_each(|address| address.remove(tx))?;
                for pending in jobs::under(tx, app.id, "event/")? {
                    if matches!(&pending.job, jobs::Job::Deliver { event, .. } if event.owner.as_deref() == Some(handle)) {
                        pending.claim(tx)?;
                    }
                }
            }
            self.each_held(tx, handle, |books, _, entity, record| {
                // An earlier removal may have rolled up into this one.
                let Some(record) = books.load(&entity.id, record.id)? else { return Ok(()) };
                if record.owner.as_deref() == Some(handle) {
                    records += 1;
                    traces.add(entity, &record.fields);
                }
                Ok(if record.owner.as_deref() == Some(handle) { books.remove(entity, &record) } else { books.unlink(entity, &record, handle) }?)
            })?;
            let runs = RunRow::select(tx, "space = ?1 AND person = ?2", args![self.id, handle])?;
            for row in &runs {
                super::waits::remove_all(tx, row)?;
                RunRow::remove(tx, row.run.id)?;
                if let Some(mut state) = row.conversation.load(tx)? {
                    [&mut state.asking, &mut state.calling].into_iter().for_each(|runs| runs.retain(|run| *run != row.run.id));
                    state.memory.remove(handle);
                    row.conversation.save(tx, &state)?;
                }
            }
            tx.run("DELETE FROM outbox WHERE space = ?1 AND person = ?2", args![self.id, handle])?;
            people::remove(tx, self.id, handle)?;
            Ok(json!({"erased": handle, "records": records, "runs": runs.len(), "still_in": traces.redact(tx, self.id)?}))
        })?;
        Ok(self.runtime.store().scrub().map(|()| erased)?)
    }
}

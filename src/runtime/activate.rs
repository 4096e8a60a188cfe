//! Making a version of an app the active one. Drafts, installs and rollbacks all come this way.

use super::loaded::{missing_settings, settings_of};
use super::{Error, Result, Runtime};
use crate::bundle::versions::{self, About};
use crate::bundle::{Listing, Seal};
use crate::compile::{App, Program};
use crate::records::Books;
use crate::records::import::{ImportOptions, import};
use crate::records::knowledge::{Document, Shelf};
use crate::records::migrate::{conflicts, migrate, parents_first};
use crate::records::sheet::Sheet;
use crate::source::spelling;
use crate::store::apps::{AppRow, Space};
use crate::store::runs::RunRow;
use crate::store::{Tx, jobs};
use crate::value::{Id, Locale, Map};

pub(super) struct Activation<'a> {
    pub program: &'a Program,
    pub listing: &'a Listing,
    pub seal: Option<&'a Seal>,
    /// Settings to change at the same time.
    pub settings: &'a Map,
    pub sample_data: bool,
}

/// The settings in their declared types. Any that the app does not have is refused.
pub(super) fn accepted_settings(app: &App, given: &Map, locale: &Locale) -> Result<Map> {
    let accept = |(key, value)| {
        let declared = app.settings.get(key).map(|declared| &declared.value);
        if declared.is_none() && !App::BUILT_IN_SETTINGS.contains(&key) {
            let known = app.settings.keys().map(String::as_str).chain(App::BUILT_IN_SETTINGS);
            return Err(Error::Invalid(format!("there is no setting `{key}`; {}", spelling::hint(key, known))));
        }
        App::accept_setting(key, declared, value, locale)
            .map(|value| (key, value))
            .map_err(|why| Error::Invalid(format!("the setting `{key}` is invalid: {why}")))
    };
    given.iter().map(accept).collect()
}

impl Runtime {
    /// Gives the version's id. The row must have been claimed.
    pub(super) fn activate(&self, tx: &Tx, row: &mut AppRow, activation: &Activation) -> Result<Id> {
        let (Activation { program, listing, seal, .. }, now, checksum) =
            (activation, self.now(), activation.listing.checksum());
        let old = row.active().map(|active| self.version(tx, row.id, active)).transpose()?;
        let known = versions::all(tx, row.id)?
            .into_iter()
            .find(|(_, about)| about.checksum == checksum && about.seal.as_ref() == *seal);
        let about = About { version: listing.version.clone(), checksum, seal: seal.cloned(), added: now };
        let version =
            known.map_or_else(|| versions::add(tx, row.id, &about, listing, &program.files), |(id, _)| Ok(id))?;

        // A setting that this version lacks is kept for one that has it.
        let mut own = row.state.settings.clone();
        own.merge(activation.settings);
        own.retain(|key, _| {
            program.app.settings.contains_key(key)
                || App::BUILT_IN_SETTINGS.contains(&key)
                || activation.settings.get(key).is_some()
        });
        row.state.settings.merge(&accepted_settings(&program.app, &own, &Locale::default())?);
        let (settings, locale) = settings_of(&program.app, &Space::load(tx, row.space)?, &row.state.settings);
        if !row.is_draft() {
            missing_settings(&program.app, &settings)?;
        }

        let old_layout = std::mem::replace(&mut row.layout, program.layout());
        row.layout.awaited.extend(old_layout.awaited.iter().cloned());
        let books = Books {
            tx,
            space: row.space,
            app_id: row.id,
            app: &program.app,
            layout: &row.layout,
            settings: &settings,
            locale: &locale,
            now,
            quiet: true,
            work: Default::default(),
        };
        let mut violations = old.as_ref().map_or(Ok(Vec::new()), |old| migrate(&books, &old.app, &old_layout))?;
        if !row.is_draft() {
            violations.extend(self.conflicts_of_live_runs(tx, row, &program.app)?);
        }
        if !violations.is_empty() {
            return Err(Error::Violations(violations));
        }
        if activation.sample_data {
            row.state.sampled.extend(load_samples(&books, program, &row.state.sampled)?);
        }
        let documents = |listing: &Listing| {
            listing
                .files
                .iter()
                .filter(|(path, _)| path.starts_with("knowledge/"))
                .map(|(_, hash)| hash.clone())
                .collect::<Vec<_>>()
        };
        if old.as_ref().is_none_or(|old| documents(&old.listing) != documents(listing)) {
            let shelf = Shelf { tx, id: row.id };
            shelf.remove(None)?;
            for file in program.files.values().filter(|file| file.folder() == "knowledge" && file.is_text()) {
                shelf.add(
                    file.path.trim_start_matches("knowledge/"),
                    &Document::read(file).map_err(Error::Findings)?,
                    &locale.words,
                )?;
            }
        }
        for flow in old_layout.schedules.keys().filter(|flow| !row.layout.schedules.contains_key(*flow)) {
            jobs::remove(tx, row.id, &format!("schedule/{flow}"))?;
        }
        for (flow, cron) in row
            .layout
            .schedules
            .iter()
            .filter(|(flow, cron)| row.state.uninstalled || old_layout.schedules.get(*flow) != Some(cron))
        {
            super::jobs::schedule(tx, row.id, flow, cron, &locale, now)?;
        }
        let is_draft = row.is_draft();
        row.state.history.retain(|earlier| !is_draft && *earlier != version);
        row.state.history.push(version);
        row.state.uninstalled = false;
        row.save(tx).map(|()| version).map_err(Error::Store)
    }

    fn conflicts_of_live_runs(&self, tx: &Tx, row: &AppRow, new: &App) -> Result<Vec<String>> {
        let (mut seen, mut found) = (std::collections::HashSet::new(), Vec::new());
        let mut pending = RunRow::live(tx, row.space, row.id)?;
        while let Some((version, flow, run)) = pending.pop() {
            if seen.insert((version, flow.clone())) {
                let pinned = self.version(tx, row.id, version)?;
                let flow = pinned.flow(tx, &flow, &row.layout)?;
                found.extend(
                    conflicts(&flow, &pinned.app, new)
                        .into_iter()
                        .map(|why| format!("the waiting run {} of `{}`: {why}", run.as_run(), flow.id())),
                );
                let callees = flow.steps.iter().filter_map(|step| {
                    if let crate::model::step::Kind::Call(call) = &step.kind { Some(call.flow.clone()) } else { None }
                });
                pending.extend(callees.map(|callee| (version, callee, run)));
            }
        }
        Ok(found)
    }
}

/// Imports `data/ENTITY.*` for the entities that have had no samples yet, and gives their names.
fn load_samples(books: &Books, program: &Program, sampled: &[String]) -> Result<Vec<String>> {
    let files = || {
        program
            .files
            .values()
            .filter(|file| file.folder() == "data" && !["md", "txt", ""].contains(&file.extension().as_str()))
    };
    let mut names: Vec<String> = files()
        .map(|file| file.stem().to_owned())
        .filter(|name| !sampled.contains(name) && !program.app.is_unreadable("entities", name))
        .collect();
    names.dedup();
    if let Some(name) = names.iter().find(|name| program.app.entity(name).is_none()) {
        return Err(Error::Invalid(format!(
            "data/{name} names no entity; {}",
            spelling::hint(name, program.app.entities.keys().map(String::as_str))
        )));
    }
    for entity in parents_first(&program.app, &names) {
        for file in files().filter(|file| file.stem() == entity.id) {
            let options = ImportOptions { keep_unknown: file.is_yaml(), ..ImportOptions::default() };
            let problems = import(books, &entity, &Sheet::InApp(file.clone()), &options, &mut |_| {})?.problems;
            if !problems.is_empty() {
                return Err(Error::Rows { file: file.shown.clone(), problems });
            }
        }
    }
    Ok(names)
}

//! Apps as a process holds them. A flow is read and compiled when it is first run.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::{Error, Result, Runtime};
use crate::bundle::versions::{self, About};
use crate::bundle::{Listing, keys};
use crate::compile::{App, Compiled, Flow, Layout, compile_flow};
use crate::records::Books;
use crate::source::folder::FLOWS;
use crate::source::{Files, SourceFile, spelling};
use crate::store::Tx;
use crate::store::apps::{AppRow, Space};
use crate::understand::Router;
use crate::value::{Id, Locale, Map, Value};

/// The most entries that a cache holds before it starts afresh.
const CACHED: usize = 1024;

#[derive(Default)]
pub(super) struct Caches {
    pub apps: Cache<Arc<Installed>>,
    pub versions: Cache<Arc<Version>>,
    /// Large variables, which never change once they are stored.
    pub parts: Cache<Value>,
}

pub(super) struct Cache<T>(Mutex<HashMap<Id, T>>);

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone> Cache<T> {
    pub fn get(&self, id: Id) -> Option<T> {
        self.0.lock().get(&id).cloned()
    }

    pub fn put(&self, id: Id, value: T) -> T {
        let mut entries = self.0.lock();
        if entries.len() >= CACHED {
            entries.clear();
        }
        entries.insert(id, value.clone());
        value
    }

    pub fn forget(&self, id: Id) {
        self.0.lock().remove(&id);
    }
}

impl Caches {
    pub fn clear(&self) {
        self.apps.0.lock().clear();
        self.versions.0.lock().clear();
        self.parts.0.lock().clear();
    }
}

/// One version of an app.
pub struct Version {
    pub id: Id,
    app_id: Id,
    pub about: About,
    pub listing: Listing,
    pub app: App,
    /// The files that are in memory: the declarations, or all of a draft's.
    files: Files,
    /// By path.
    compiled: Mutex<BTreeMap<String, Arc<Compiled>>>,
    pub(super) router: OnceLock<(Vec<Arc<Flow>>, Router)>,
}

fn tampered(what: &str) -> Error {
    Error::Refused(format!(
        "the stored app no longer matches its checksum ({what}); restore the database from a backup"
    ))
}

impl Version {
    pub(super) fn new(id: Id, app_id: Id, about: About, listing: Listing, app: App, files: Files) -> Self {
        Self { id, app_id, about, listing, app, files, compiled: Mutex::default(), router: OnceLock::new() }
    }

    pub fn file(&self, tx: &Tx, path: &str) -> Result<Option<Arc<SourceFile>>> {
        match (self.files.get(path), self.listing.files.get(path)) {
            (Some(file), _) => Ok(Some(file.clone())),
            (_, Some(hash)) => versions::file(tx, self.app_id, path, hash)?.map(Some).ok_or_else(|| tampered(path)),
            _ => Ok(None),
        }
    }

    pub fn all_files(&self, tx: &Tx) -> Result<Files> {
        self.listing
            .files
            .keys()
            .filter_map(|path| self.file(tx, path).map(|file| Some((path.clone(), file?))).transpose())
            .collect()
    }

    fn compiled(&self, tx: &Tx, path: &str) -> Result<Option<Arc<Compiled>>> {
        if let Some(compiled) = self.compiled.lock().get(path) {
            return Ok(Some(compiled.clone()));
        }
        let compiled = self.file(tx, path)?.map(|file| Arc::new(compile_flow(&file, &self.app)));
        self.compiled.lock().extend(compiled.clone().map(|compiled| (path.to_owned(), compiled)));
        Ok(compiled)
    }

    /// Every flow file, compiled.
    pub fn flows(&self, tx: &Tx) -> Result<Vec<Arc<Compiled>>> {
        let is_flow = |path: &&String| {
            path.strip_prefix(FLOWS).is_some_and(|rest| rest.starts_with('/'))
                && [".yaml", ".yml"].iter().any(|ending| path.to_lowercase().ends_with(ending))
        };
        self.listing.files.keys().filter(is_flow).filter_map(|path| self.compiled(tx, path).transpose()).collect()
    }

    /// The flow, unless it has errors. `layout` says where a flow is whose file has another name.
    pub fn flow(&self, tx: &Tx, id: &str, layout: &Layout) -> Result<Arc<Flow>> {
        let is_it = |compiled: &Arc<Compiled>| compiled.flow.as_ref().is_none_or(|flow| flow.id() == id);
        let mut found =
            self.compiled(tx, &layout.paths.get(id).cloned().unwrap_or_else(|| Layout::usual_path(id)))?.filter(is_it);
        if found.is_none() {
            let all = self.flows(tx)?;
            let named = |name: &dyn Fn(&Flow) -> &str| {
                all.iter().find(|compiled| compiled.flow.as_ref().is_some_and(|flow| name(flow) == id)).cloned()
            };
            let unread = all
                .iter()
                .find(|compiled| {
                    compiled.flow.is_none() && compiled.findings.iter().any(|finding| finding.file.stem() == id)
                })
                .cloned();
            found = named(&|flow| flow.id()).or_else(|| named(&|flow| flow.file.stem())).or(unread);
            if found.is_none() {
                return Err(Error::NotFound(format!(
                    "there is no flow `{id}`; {}",
                    spelling::hint(id, all.iter().filter_map(|compiled| Some(compiled.flow.as_ref()?.id())))
                )));
            }
        }
        found.map_or(Err(Vec::new()), |compiled| compiled.runnable(&self.app)).map_err(Error::Findings)
    }
}

/// An app as it is installed now: its active version, with its settings worked out.
pub struct Installed {
    pub row: AppRow,
    pub space: Space,
    pub active: Arc<Version>,
    pub settings: Map,
    pub locale: Locale,
}

/// The workspace's settings, under the app's defaults, under what the operator has set.
pub(super) fn settings_of(app: &App, space: &Space, given: &Map) -> (Map, Locale) {
    let mut settings = space.settings.clone();
    for (key, declared) in &app.settings {
        let default = declared
            .default
            .as_ref()
            .and_then(|default| App::accept_setting(key, Some(declared), &default.0, &Locale::default()).ok());
        default
            .filter(|default| !default.is_empty() || settings.get(key).is_none())
            .into_iter()
            .for_each(|default| settings.insert(key, default));
    }
    settings.merge(given);
    let zone =
        settings.text("timezone").filter(|name| *name != "UTC").and_then(|name| jiff::tz::TimeZone::get(name).ok());
    let tag = settings.text("locale").unwrap_or("en").to_lowercase().replace('_', "-");
    let mut locale = Locale::new(zone.unwrap_or(jiff::tz::TimeZone::UTC), &tag);
    for own in [tag.split('-').next().unwrap_or_default(), &tag].into_iter().filter_map(|name| app.locales.get(name)) {
        locale.words = Arc::new(locale.words.overridden_by(own));
    }
    (settings, locale)
}

/// The required settings that have no value.
pub(super) fn missing_settings(app: &App, settings: &Map) -> Result<()> {
    let missing: Vec<&str> = app
        .settings
        .iter()
        .filter(|(key, declared)| declared.required && settings.filled(key).is_none())
        .map(|(key, _)| key.as_str())
        .collect();
    missing.first().map_or(Ok(()), |first| {
        Err(Error::Invalid(format!(
            "these settings are required: {}; give each as `--set {first}=VALUE`",
            missing.join(", ")
        )))
    })
}

impl Installed {
    pub fn books<'a>(&'a self, tx: &'a Tx, now: jiff::Timestamp) -> Books<'a> {
        let Self { row, active, settings, locale, .. } = self;
        Books {
            tx,
            space: row.space,
            app_id: row.id,
            app: &active.app,
            layout: &row.layout,
            settings,
            locale,
            now,
            quiet: false,
            work: Default::default(),
        }
    }

    pub fn question_expiry_seconds(&self) -> i64 {
        const USUAL_DAYS: i64 = 30;
        self.settings.get("question_expiry_days").and_then(Value::as_integer).unwrap_or(USUAL_DAYS) * 86_400
    }

    /// The id that people know it by.
    pub fn name(&self) -> &str {
        if self.row.is_draft() { &self.active.listing.id } else { &self.row.name }
    }

    /// Refuses new runs of an app that is uninstalled, no longer trusted, or not fully set up.
    pub fn check_open(&self, tx: &Tx) -> Result<()> {
        if self.row.state.uninstalled {
            return Err(Error::NotFound(format!("the app `{}` is not installed", self.name())));
        }
        match &self.active.about.seal {
            Some(seal) => signer_name(tx, self.row.space, &seal.signer).map(drop),
            None if self.row.is_draft() => Ok(()),
            None => Err(tampered("its signature is gone")),
        }?;
        missing_settings(&self.active.app, &self.settings)
    }
}

/// The name under which the workspace trusts a key.
pub(super) fn signer_name(tx: &Tx, space: Id, signer: &str) -> Result<String> {
    let found = keys::trusted(tx, space)?.into_iter().find(|(key, _)| key == signer).map(|(_, name)| name);
    found.ok_or_else(|| {
        Error::Refused(format!(
            "it is signed by the key {}, which this workspace does not trust; see `askflow trust add`",
            keys::fingerprint(signer)
        ))
    })
}

impl Runtime {
    /// Also holds off any change to the app until the transaction ends.
    pub(crate) fn installed(&self, tx: &Tx, app: Id) -> Result<Arc<Installed>> {
        let revision = AppRow::revision_of(tx, app)?;
        if let Some(installed) = self.0.caches.apps.get(app).filter(|installed| installed.row.revision == revision) {
            return Ok(installed);
        }
        let row = AppRow::load(tx, app)?.ok_or_else(|| Error::NotFound("the app has been removed".to_owned()))?;
        let (space, active) = (Space::load(tx, row.space)?, self.version(tx, app, row.active().unwrap_or_default())?);
        let (settings, locale) = settings_of(&active.app, &space, &row.state.settings);
        Ok(self.0.caches.apps.put(app, Arc::new(Installed { row, space, active, settings, locale })))
    }

    pub(crate) fn version(&self, tx: &Tx, app: Id, id: Id) -> Result<Arc<Version>> {
        if let Some(version) = self.0.caches.versions.get(id) {
            return Ok(version);
        }
        let about = versions::about(tx, id)?;
        let listing = versions::listing(tx, id, &about)?.ok_or_else(|| tampered("its list of files"))?;
        let needed = listing.files.iter().filter(|(path, _)| App::needs(path));
        let files = needed
            .map(|(path, hash)| Ok((path.clone(), versions::file(tx, app, path, hash)?.ok_or_else(|| tampered(path))?)))
            .collect::<Result<Files>>()?;
        let declared = App::load(&files, self.tools().catalog());
        Ok(self.0.caches.versions.put(id, Arc::new(Version::new(id, app, about, listing, declared, files))))
    }
}

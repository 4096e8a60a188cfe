//! Installing, configuring, rolling back and removing apps, and the keys that a workspace trusts.

use std::collections::BTreeSet;
use std::path::Path;

use serde::Serialize;
use serde_json::{Value as Json, json};

use super::activate::{Activation, accepted_settings};
use super::loaded::{settings_of, signer_name};
use super::{App, Error, Result, Workspace};
use crate::bundle::{Package, keys, versions};
use crate::compile::{self, Program};
use crate::records::knowledge::Shelf;
use crate::store::apps::{AppRow, Binding, DRAFT};
use crate::store::runs::RunRow;
use crate::store::{Tx, jobs};
use crate::value::{Locale, Map, Value};

/// How to install.
#[derive(Clone, Debug, Default)]
pub struct InstallOptions {
    /// Settings, as text that converts to their types.
    pub settings: Vec<(String, String)>,
    /// Load the app's `data/`.
    pub sample_data: bool,
    /// Check everything, and change nothing.
    pub dry_run: bool,
    /// Allow a version below the installed one.
    pub allow_downgrade: bool,
    /// Allow another signer than the installed version's.
    pub allow_new_signer: bool,
}

/// What an install does, or would do.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Plan {
    /// The app's id.
    pub id: String,
    /// The version that becomes active.
    pub version: String,
    /// The version that was.
    pub replaces: Option<String>,
    /// The name of the trusted key that signed it.
    pub signer: String,
    /// What it may do to records.
    pub permissions: Vec<String>,
    /// The outside systems that it calls.
    pub connections: Vec<String>,
    /// The records that it keeps.
    pub entities: Vec<String>,
    /// The operator's commands that it calls.
    pub commands: Vec<String>,
    /// The permissions, connections and files that differ from the replaced version.
    pub changes: Vec<String>,
    /// The runs that have not ended, and finish on their own version.
    pub waiting_runs: Vec<String>,
}

fn as_map(pairs: &[(String, String)]) -> Map {
    pairs.iter().fold(Map::new(), |map, (key, value)| map.with(key, value.as_str()))
}

fn grants(app: &compile::App) -> [Vec<String>; 2] {
    let connections: BTreeSet<&String> =
        app.connections.keys().chain(app.tools.values().map(|tool| &tool.connection)).collect();
    [
        app.manifest.as_ref().map_or(vec!["storage.*".to_owned()], |manifest| manifest.permissions.clone()),
        connections.into_iter().cloned().collect(),
    ]
}

impl Workspace {
    /// Trusts the public key in a PEM file, under a name. Gives its fingerprint.
    pub fn trust(&self, file: &Path, name: &str) -> Result<String> {
        let signer = super::error::check_name("key's name", name).and(keys::read_public(file).map_err(Error::from))?;
        self.runtime.write(|tx| Ok(keys::trust(tx, self.id, &signer, name)?)).map(|()| keys::fingerprint(&signer))
    }

    /// The name and fingerprint of each trusted key.
    pub fn trusted_keys(&self) -> Result<Vec<(String, String)>> {
        Ok(self
            .runtime
            .read(|tx| Ok(keys::trusted(tx, self.id)?))?
            .into_iter()
            .map(|(key, name)| (name, keys::fingerprint(&key)))
            .collect())
    }

    /// Stops trusting the key with this name, fingerprint or file. Its apps start no more runs.
    pub fn distrust(&self, which: &str) -> Result<()> {
        let from_file = keys::read_public(Path::new(which)).ok();
        self.runtime.write(|tx| {
            let mut found = keys::trusted(tx, self.id)?;
            found.retain(|(key, name)| {
                name == which || keys::fingerprint(key) == which || from_file.as_ref() == Some(key)
            });
            match &found[..] {
                [(key, _)] => Ok(keys::distrust(tx, self.id, key)?),
                [] => Err(Error::NotFound(format!("no trusted key is called `{which}`"))),
                _ => Err(Error::Invalid(format!("several keys are called `{which}`; give a fingerprint"))),
            }
        })
    }

    pub(crate) fn signer_name(&self, signer: &str) -> Result<String> {
        self.runtime.read(|tx| signer_name(tx, self.id, signer))
    }

    /// Verifies, validates and activates a bundle's bytes, in one transaction.
    pub fn install(&self, bundle: &[u8], options: &InstallOptions) -> Result<Plan> {
        self.install_package(&Package::parse(bundle)?, options)
    }

    pub(crate) fn install_package(&self, package: &Package, options: &InstallOptions) -> Result<Plan> {
        let (seal, signer) = (&package.seal, self.signer_name(&package.seal.signer)?);
        let program = package.compile(self.runtime.tools().catalog())?;
        self.runtime.write(|tx| {
            let mut row = AppRow::claim(tx, self.id, &seal.id)?;
            let precedence = |version: &str| {
                semver::Version::parse(version)
                    .ok()
                    .zip(semver::Version::parse(&seal.version).ok())
                    .map(|(known, new)| known.cmp_precedence(&new))
            };
            let refuse = |why: String| Err(Error::Refused(format!("{} {} {why}", seal.id, seal.version)));
            for (id, known) in versions::all(tx, row.id)? {
                let is_active = row.active() == Some(id);
                if precedence(&known.version).is_some_and(|order| order.is_eq()) && known.checksum != seal.checksum {
                    return refuse(
                        "is already installed with other content; a changed app needs a new version".to_owned(),
                    );
                } else if is_active
                    && !options.allow_new_signer
                    && known.seal.is_some_and(|known| known.signer != seal.signer)
                {
                    return refuse(
                        "has another signer than the installed version; pass `--allow-new-signer` if that is right"
                            .to_owned(),
                    );
                } else if is_active
                    && !options.allow_downgrade
                    && precedence(&known.version).is_some_and(|order| order.is_gt())
                {
                    return refuse(format!(
                        "is older than the installed {}; pass `--allow-downgrade` if that is right",
                        known.version
                    ));
                }
            }
            let activation = Activation {
                program: &program,
                listing: &package.listing,
                seal: Some(seal),
                settings: &as_map(&options.settings),
                sample_data: options.sample_data,
            };
            tx.savepoint()?;
            let plan = self.switch(tx, &mut row, &activation, signer.clone())?;
            Ok(tx.release(!options.dry_run).map(|()| plan)?)
        })
    }

    fn switch(&self, tx: &Tx, row: &mut AppRow, activation: &Activation, signer: String) -> Result<Plan> {
        let (program, listing) = (activation.program, activation.listing);
        let old = row.active().map(|active| self.runtime.version(tx, row.id, active)).transpose()?;
        let ([permissions, connections], mut changes) = (grants(&program.app), Vec::new());
        for old in old.iter() {
            for ((what, before), now) in
                ["permission", "connection"].iter().zip(grants(&old.app)).zip([&permissions, &connections])
            {
                changes
                    .extend(now.iter().filter(|name| !before.contains(name)).map(|name| format!("new {what}: {name}")));
            }
            for entity in program
                .app
                .entities
                .values()
                .filter(|entity| old.app.entities.get(&entity.id).is_some_and(|was| was.owned != entity.owned))
            {
                let effect = if entity.owned {
                    "become private, and those with no owner are hidden from customers"
                } else {
                    "are no longer private to their owners"
                };
                changes.push(format!("the records of `{}` {effect}", entity.id));
            }
            changes.extend(old.listing.changes(listing));
        }
        self.runtime.activate(tx, row, activation)?;
        let commands: BTreeSet<String> = program
            .flows()
            .flat_map(|flow| &flow.steps)
            .filter_map(
                |step| if let Some(compile::Tool::Operator(name)) = &step.tool { Some(name.clone()) } else { None },
            )
            .collect();
        Ok(Plan {
            id: listing.id.clone(),
            version: listing.version.clone(),
            replaces: old.map(|old| old.about.version.clone()),
            signer,
            permissions,
            connections,
            entities: program.app.entities.keys().cloned().collect(),
            commands: commands.into_iter().collect(),
            changes,
            waiting_runs: RunRow::live(tx, self.id, row.id)?.into_iter().map(|(.., run)| run.as_run().into()).collect(),
        })
    }

    /// Makes an earlier version active again: the one named, or the one before this.
    pub fn roll_back(&self, id: &str, to: Option<&str>) -> Result<Plan> {
        self.app(id)?;
        self.runtime.write(|tx| {
            let mut row = AppRow::claim(tx, self.id, id)?;
            let (known, left) = (versions::all(tx, row.id)?, row.active());
            let is_wanted = |version: &&crate::value::Id| {
                to.is_none_or(|to| known.iter().any(|(id, about)| id == *version && about.version == to))
            };
            let target = row
                .state
                .history
                .iter()
                .rev()
                .skip(1)
                .find(is_wanted)
                .ok_or_else(|| Error::NotFound(format!("`{id}` has no such earlier version")))?;
            let version = self.runtime.version(tx, row.id, *target)?;
            let signer = signer_name(tx, self.id, version.about.seal.as_ref().map_or("", |seal| &seal.signer))?;
            let program = Program::compile(version.all_files(tx)?, self.runtime.tools().catalog());
            let activation = Activation {
                program: &program,
                listing: &version.listing,
                seal: version.about.seal.as_ref(),
                settings: &Map::new(),
                sample_data: false,
            };
            let plan = self.switch(tx, &mut row, &activation, signer)?;
            // Rolling back again goes further back, and not forward to the version just left.
            row.state.history.retain(|version| Some(*version) != left);
            Ok(row.save(tx).map(|()| plan)?)
        })
    }

    /// Stops an app, or the draft at a path, from starting runs. Its records stay unless `purge` is set.
    pub fn uninstall(&self, target: &str, purge: bool) -> Result<()> {
        let root = crate::source::folder::Location::of(Path::new(target))
            .ok()
            .and_then(|location| location.root().canonicalize().ok());
        let draft = format!("{DRAFT}{}", root.map_or(target.into(), |root| root.to_string_lossy().into_owned()));
        self.runtime.write(|tx| {
            let found = AppRow::named(tx, self.id, target)?
                .or(AppRow::named(tx, self.id, &draft)?)
                .ok_or_else(|| Error::NotFound(format!("`{target}` is not installed")))?;
            let mut row = AppRow::claim(tx, self.id, &found.name)?;
            if purge {
                crate::records::remove_all_keys(tx, row.id)?;
                Shelf { tx, id: row.id }.remove(None)?;
                return Ok(row.purge(tx)?);
            }
            if row.is_draft() {
                return Err(Error::Invalid(
                    "a draft is not installed; pass `--purge` to remove its records".to_owned(),
                ));
            }
            row.state.uninstalled = true;
            Ok(jobs::remove_under(tx, row.id, "schedule/").and_then(|()| row.save(tx))?)
        })
    }

    /// The id, version and state of each app and draft.
    pub fn apps(&self) -> Result<Vec<Json>> {
        self.runtime.read(|tx| {
            let describe = |row: AppRow| {
                let about = versions::about(tx, row.active().unwrap_or_default())?;
                let signer = about.seal.as_ref().map(|seal| signer_name(tx, self.id, &seal.signer).ok());
                let state = match (row.is_draft(), row.state.uninstalled, &signer) {
                    (true, ..) => "draft",
                    (_, true, _) => "uninstalled",
                    (.., Some(None)) => "untrusted",
                    _ => "installed",
                };
                Ok(json!({"id": row.name.trim_start_matches(DRAFT), "version": about.version, "state": state, "signer": signer.flatten(), "checksum": about.checksum}))
            };
            AppRow::all(tx, self.id)?.into_iter().map(describe).collect()
        })
    }
}

impl App {
    /// Its versions, permissions, flows, settings and connections.
    pub fn describe(&self) -> Result<Json> {
        let flows: Vec<String> = self.flows()?.iter().map(|flow| flow.id().to_owned()).collect();
        self.read(|tx, installed| {
            let ([permissions, connections], about) = (grants(&installed.active.app), &installed.active.about);
            let bound = |name: &String| (name.clone(), json!(installed.row.state.connections.get(name)));
            Ok(json!({
                "id": installed.name(), "version": about.version, "checksum": about.checksum,
                "signer": about.seal.as_ref().map(|seal| keys::fingerprint(&seal.signer)),
                "versions": versions::all(tx, self.id)?.into_iter().map(|(_, about)| about.version).collect::<Vec<_>>(),
                "permissions": permissions, "flows": flows, "entities": installed.active.app.entities.keys().collect::<Vec<_>>(),
                "settings": Value::from(installed.settings.clone()).to_json(),
                "connections": connections.iter().map(bound).collect::<serde_json::Map<_, _>>(),
            }))
        })
    }

    /// Changes settings, and binds a connection. What a binding leaves out stays as it was.
    pub fn configure(&self, settings: &[(String, String)], connection: Option<(&str, &Binding)>) -> Result<()> {
        self.configure_with(&as_map(settings), connection)
    }

    pub(crate) fn configure_with(&self, settings: &Map, connection: Option<(&str, &Binding)>) -> Result<()> {
        self.write(|tx, installed| {
            let (app, mut row) = (&installed.active.app, AppRow::claim(tx, installed.row.space, &installed.row.name)?);
            row.state.settings.merge(&accepted_settings(app, settings, &Locale::default())?);
            if let Some((name, given)) = connection {
                let [_, known] = grants(app);
                if !known.iter().any(|known| known == name) {
                    return Err(Error::NotFound(format!(
                        "the app has no connection `{name}`; {}",
                        crate::source::spelling::hint(name, known.iter().map(String::as_str))
                    )));
                }
                let is_base = |url: &String| {
                    url.parse::<ureq::http::Uri>().is_ok_and(|uri| matches!(uri.scheme_str(), Some("http" | "https")))
                        && !url.contains(['@', '?', '#'])
                };
                if !given.url.as_ref().is_none_or(is_base) {
                    return Err(Error::Invalid(
                        "a connection's URL is `https://HOST/PATH`, with no password or query".to_owned(),
                    ));
                }
                let bound = row.state.connections.entry(name.to_owned()).or_default();
                if given.secret_env.is_some() || given.secret_file.is_some() {
                    (bound.secret_env, bound.secret_file) = (given.secret_env.clone(), given.secret_file.clone());
                }
                (bound.url, bound.hook_secret_env) = (
                    given.url.clone().or(bound.url.take()),
                    given.hook_secret_env.clone().or(bound.hook_secret_env.take()),
                );
            }
            let (_, locale) = settings_of(app, &installed.space, &row.state.settings);
            for (flow, cron) in row.layout.schedules.iter().filter(|_| settings.get("timezone").is_some()) {
                super::jobs::schedule(tx, row.id, flow, cron, &locale, self.runtime().now())?;
            }
            Ok(row.save(tx)?)
        })
    }
}

//! Workspaces, and handles to the apps in them.

use std::path::Path;
use std::sync::Arc;

use super::activate::Activation;
use super::driver::Watcher;
use super::error::check_name;
use super::loaded::signer_name;
use super::{Answer, Command, Error, Installed, Message, Result, Runtime, Start, Turn, Version};
use crate::bundle::{Listing, Package, Seal, signed_folder, versions};
use crate::compile::{self, Flow, Program};
use crate::source::Files;
use crate::source::folder::{FLOWS, FileError, Location, Reach};
use crate::store::Tx;
use crate::store::apps::{AppRow, DRAFT, Space};
use crate::store::jobs::Raised;
use crate::store::outbox::{self, Outgoing};
use crate::trust::Identity;
use crate::value::{Id, Locale, Map};

/// One workspace of one tenant. Its apps, records, runs, people and keys are hidden from every other.
#[derive(Clone)]
pub struct Workspace {
    pub(crate) runtime: Runtime,
    pub(crate) id: Id,
}

/// An installed app or a draft, in one workspace.
#[derive(Clone)]
pub struct App {
    pub(crate) workspace: Workspace,
    pub(crate) id: Id,
    /// The flow whose file it was opened by.
    pub(crate) flow: Option<String>,
}

impl Runtime {
    /// The workspace, which is made on first use.
    pub fn workspace(&self, tenant: &str, workspace: &str) -> Result<Workspace> {
        check_name("tenant", tenant).and(check_name("workspace", workspace))?;
        let found = match self.read(|tx| Ok(Space::named(tx, tenant, workspace)?))? {
            None => self.write(|tx| Ok(Space::create(tx, tenant, workspace)?))?,
            found => found,
        };
        found
            .map(|space| Workspace { runtime: self.clone(), id: space.id })
            .ok_or_else(|| Error::NotFound("the workspace could not be made".to_owned()))
    }
}

impl Workspace {
    pub(crate) fn handle(&self, id: Id) -> App {
        App { workspace: self.clone(), id, flow: None }
    }

    /// An installed app.
    pub fn app(&self, id: &str) -> Result<App> {
        self.find_app(id)?
            .filter(|(_, uninstalled)| !uninstalled)
            .map(|(app, _)| app)
            .ok_or_else(|| Error::NotFound(format!("the app `{id}` is not installed")))
    }

    /// The app, and whether it has been uninstalled.
    pub(crate) fn find_app(&self, id: &str) -> Result<Option<(App, bool)>> {
        let row = compile::App::is_id(id)
            .then(|| self.runtime.read(|tx| Ok(AppRow::named(tx, self.id, id)?)))
            .transpose()?
            .flatten();
        Ok(row.map(|row| (self.handle(row.id), row.state.uninstalled)))
    }

    /// A flow file, an app's folder or a bundle, as a draft: with records of its own, kept under its path.
    /// A signature is verified if there is one; a bundle, or `require_signature`, needs a trusted one.
    pub fn draft(&self, path: impl AsRef<Path>, require_signature: bool) -> Result<App> {
        let path = path.as_ref();
        let location = if Package::is_at(path) { Location::App(path.to_owned()) } else { Location::of(path)? };
        let package = if Package::is_at(path) { Some(Package::read(path)?) } else { signed_folder(&location)? };
        let seal =
            package.as_ref().map(|package| package.seal.clone()).filter(|_| require_signature || Package::is_at(path));
        match &seal {
            Some(seal) => drop(self.runtime.read(|tx| signer_name(tx, self.id, &seal.signer))?),
            None if require_signature => return Err(Error::Refused(format!("{} is not signed", path.display()))),
            None => {}
        }
        let files = package.map_or_else(|| location.read(Reach::Runnable), |package| Ok(package.files))?;
        if files.values().all(|file| file.folder() != FLOWS) {
            return Err(Error::NotFound(format!("{} holds no flows", path.display())));
        }
        let named = match &location {
            Location::InApp(_, inner) => files.get(inner).filter(|file| file.folder() == FLOWS),
            Location::LoneFlow(_) => files.values().next(),
            Location::App(_) => None,
        };
        let flow = named.map(|file| file.stem().to_owned());
        let root = location.root().canonicalize().map_err(FileError::at(path))?;
        Ok(App { flow, ..self.draft_of(&root.to_string_lossy(), files, seal, true)? })
    }

    /// Makes `files` the active version of the draft `key`, unless they are already.
    pub(crate) fn draft_of(&self, key: &str, files: Files, seal: Option<Seal>, sample_data: bool) -> Result<App> {
        let (name, runtime) = (format!("{DRAFT}{key}"), &self.runtime);
        let app = compile::App::load(&files, runtime.tools().catalog());
        let folder = Path::new(key).file_stem().unwrap_or_default().to_string_lossy();
        let named = app.manifest.as_ref().map(|manifest| (manifest.id.as_str(), manifest.version.as_str()));
        let (id, version) =
            seal.as_ref().map(|seal| (seal.id.as_str(), seal.version.as_str())).or(named).unwrap_or((&folder, "0.0.0"));
        let listing = Listing::of(id, version, &files);
        let checksum = listing.checksum();
        let current = |tx: &Tx| {
            let Some((row, active)) = AppRow::named(tx, self.id, &name)?.and_then(|row| Some((row.id, row.active()?)))
            else {
                return Ok(None);
            };
            Ok(Some((row, active, versions::about(tx, active)?))
                .filter(|(.., about)| about.checksum == checksum && about.seal == seal))
        };
        let (row, active, about) = match runtime.read(current)? {
            Some(found) => found,
            None => {
                let program = Program::compile(files.clone(), runtime.tools().catalog());
                // Without its manifest and settings the app's zone and scope are not known, and nothing should be stored.
                let fatal: Vec<_> = program
                    .app
                    .findings
                    .iter()
                    .filter(|finding| finding.is_error() && ["", "settings"].contains(&finding.file.folder()))
                    .cloned()
                    .collect();
                if !fatal.is_empty() {
                    return Err(Error::Findings(fatal));
                }
                let activation = Activation {
                    program: &program,
                    listing: &listing,
                    seal: seal.as_ref(),
                    settings: &Map::new(),
                    sample_data,
                };
                let activated = runtime.write(|tx| {
                    let mut row = AppRow::claim(tx, self.id, &name)?;
                    runtime
                        .activate(tx, &mut row, &activation)
                        .and_then(|version| Ok((row.id, version, versions::about(tx, version)?)))
                });
                activated.map_err(|error| match error {
                    Error::Violations(found) => Error::Violations(
                        [found, vec![format!("To start the draft afresh: askflow apps uninstall {key} --purge")]]
                            .concat(),
                    ),
                    other => other,
                })?
            }
        };
        // The files on disk, so that a diagnostic names them by their own paths.
        runtime.0.caches.versions.put(active, Arc::new(Version::new(active, row, about, listing, app, files)));
        runtime.0.caches.apps.forget(row);
        Ok(self.handle(row))
    }

    /// Sets `timezone`, `locale` or `question_expiry_days` for the apps that do not have their own. Gives them all.
    pub fn configure(&self, settings: &[(String, String)]) -> Result<serde_json::Value> {
        self.runtime.write(|tx| {
            let mut space = Space::load(tx, self.id)?;
            space.settings.merge(&super::activate::accepted_settings(
                &compile::App::default(),
                &settings.iter().map(|(key, value)| (key, value.as_str().into())).collect(),
                &Locale::default(),
            )?);
            space.save_settings(tx).map(|()| crate::value::Value::from(space.settings).to_json()).map_err(Error::Store)
        })
    }

    /// Up to `limit` entries of the outbox after the one with this id; for one person, or for all.
    pub fn outbox(&self, after: i64, person: Option<&str>, limit: usize) -> Result<Vec<Outgoing>> {
        self.runtime.read(|tx| Ok(outbox::after(tx, self.id, after, person, limit)?))
    }
}

impl App {
    pub(crate) fn runtime(&self) -> &Runtime {
        &self.workspace.runtime
    }

    /// The app in a copy of its store, in memory. Its compiled flows are shared.
    pub(crate) fn copy(&self, options: super::Options) -> Result<Self> {
        let runtime = Runtime::on(self.runtime().store().copy_in_memory()?, options);
        let installed = self.runtime().read(|tx| self.runtime().installed(tx, self.id))?;
        runtime.0.caches.versions.put(installed.active.id, installed.active.clone());
        runtime.0.caches.apps.put(self.id, installed);
        Ok(Self { workspace: Workspace { runtime, id: self.workspace.id }, ..self.clone() })
    }

    pub(crate) fn read<T>(&self, work: impl FnOnce(&Tx, &Installed) -> Result<T>) -> Result<T> {
        self.runtime().read(|tx| work(tx, &*self.runtime().installed(tx, self.id)?))
    }

    pub(crate) fn write<T>(&self, mut work: impl FnMut(&Tx, &Installed) -> Result<T>) -> Result<T> {
        self.runtime().write(|tx| work(tx, &*self.runtime().installed(tx, self.id)?))
    }

    pub(crate) fn flow(&self, id: &str) -> Result<Arc<Flow>> {
        self.read(|tx, installed| installed.active.flow(tx, installed.active.app.flow_named(id), &installed.row.layout))
    }

    /// The flows that could be read, whether or not they have errors.
    pub(crate) fn flows(&self) -> Result<Vec<Arc<Flow>>> {
        self.read(|tx, installed| {
            let compiled = installed.active.flows(tx)?;
            let flows: Vec<_> = compiled.iter().filter_map(|compiled| compiled.flow.clone()).collect();
            if flows.is_empty() {
                Err(Error::Findings(compiled.iter().flat_map(|compiled| compiled.findings.clone()).collect()))
            } else {
                Ok(flows)
            }
        })
    }

    /// Launches a flow in a new conversation.
    pub fn start(&self, who: Identity, start: Start) -> Result<Turn> {
        self.send(Message::new(who, Answer::Start(start)))
    }

    /// Takes one turn of a conversation. It is synced to disk, and the events that it caused are handled.
    pub fn send(&self, message: Message) -> Result<Turn> {
        self.send_watched(message, &mut |_| {})
    }

    pub(crate) fn send_watched(&self, message: Message, watch: Watcher) -> Result<Turn> {
        self.runtime().perform(Command::message(self.id, message)?, watch)
    }

    /// Raises a business event, about one customer or none, and handles it. Gives how many flows and waits took it.
    pub fn emit(
        &self,
        event: &str,
        payload: &serde_json::Map<String, serde_json::Value>,
        person: Option<&str>,
    ) -> Result<usize> {
        let due = self.raise(&[event], Map::from(payload), person, None)?;
        let count = due.len();
        self.runtime().settle(due).map(|()| count)
    }

    /// Gives the keys of the jobs. A `delivery` that has been seen before raises nothing.
    pub(crate) fn raise(
        &self,
        names: &[&str],
        mut payload: Map,
        person: Option<&str>,
        delivery: Option<&str>,
    ) -> Result<Vec<String>> {
        names.iter().chain(&person).chain(&delivery).try_for_each(|name| check_name("event, person or key", name))?;
        payload.retain(|key, _| !crate::model::is_reserved(key));
        self.write(|tx, installed| {
            installed.check_open(tx)?;
            let seen =
                crate::store::conversations::Address { app: self.id, name: String::new(), party: "event".to_owned() };
            if let Some(delivery) = delivery {
                seen.lock(tx)?;
                if seen.receipt(tx, delivery)?.is_some() {
                    return Ok(Vec::new());
                }
                seen.save_receipt(tx, delivery, self.runtime().now(), &Default::default())?;
            }
            person.map(|person| crate::records::people::ensure(tx, installed.row.space, person)).transpose()?;
            let raise = |name: &&str| {
                let (books, mut payload) = (installed.books(tx, self.runtime().now()), payload.clone());
                let entity = name.split_once('.').and_then(|(entity, _)| installed.active.app.entities.get(entity));
                let record = entity
                    .zip(payload.get("id"))
                    .and_then(|(entity, id)| books.find(entity, id, &crate::trust::Scope::EVERYONE, "id", false).ok());
                record.iter().for_each(|record| {
                    payload.insert(
                        "id",
                        crate::value::Value::reference(
                            record.id.as_record(),
                            record.fields.text("code").unwrap_or(&record.id.as_record()),
                        ),
                    )
                });
                let owner = person.map(Into::into).or(record.and_then(|record| record.owner));
                super::jobs::raise(
                    tx,
                    installed,
                    books.now,
                    Raised { name: (*name).into(), payload, owner, chain: None },
                )
            };
            Ok(names.iter().map(raise).collect::<Result<Vec<_>>>()?.concat())
        })
    }
}

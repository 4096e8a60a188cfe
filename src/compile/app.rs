use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::rules;
use crate::model::entity::Scope;
use crate::model::http::{Connection, HttpTool};
use crate::model::manifest::{SettingsFile, Slot};
use crate::model::{Agent, Either, Entity, Expected, Manifest, Named, Setting};
use crate::source::folder::{FLOWS, MANIFESTS};
use crate::source::{Diagnostic, Files, Node, Reader, SourceFile};
use crate::value::{Locale, Plain, Type, Value, Words};

/// The tools that the operator's configuration or a host program provides.
pub type Catalog = BTreeSet<String>;

/// A declaration, with the place that it was read from.
#[derive(Clone, Debug)]
pub struct Sourced<T> {
    pub value: T,
    pub file: Arc<SourceFile>,
    pub node: Node,
}

impl<T> std::ops::Deref for Sourced<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

/// Everything that an app declares, but for its flows, which are compiled one at a time.
#[derive(Debug, Default)]
pub struct App {
    pub manifest: Option<Sourced<Manifest>>,
    pub entities: BTreeMap<String, Sourced<Entity>>,
    pub tools: BTreeMap<String, Sourced<HttpTool>>,
    pub connections: BTreeMap<String, Sourced<Connection>>,
    pub agents: BTreeMap<String, Sourced<Agent>>,
    pub settings: Named<Sourced<Setting>>,
    /// The app's own words, by language.
    pub locales: BTreeMap<String, Words>,
    /// The names of the facts in `knowledge/`.
    pub facts: BTreeSet<String>,
    pub catalog: Catalog,
    /// Whether it is a flow file on its own, whose entities have no schema.
    pub lone: bool,
    pub findings: Vec<Diagnostic>,
    /// The files that could not be read, as folder and stem.
    unreadable: BTreeSet<(String, String)>,
}

impl App {
    /// The settings that every app has without declaring them.
    pub const BUILT_IN_SETTINGS: [&str; 3] = ["timezone", "locale", "question_expiry_days"];

    pub fn is_id(id: &str) -> bool {
        let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-_.".contains(&byte);
        id.len() <= 100 && id.starts_with(|first: char| first.is_ascii_alphanumeric()) && id.bytes().all(allowed)
    }

    /// Whether an event's name is one that only the runtime may use.
    pub fn is_lifecycle_event(name: &str) -> bool {
        let family = name.split(['.', ':']).next().unwrap_or_default();
        ["run", "step", "tool", "agent", "approval", "hook", "template"].contains(&family)
            || ["message", "ask", "custom", ""].contains(&name)
    }

    /// A setting's value in its declared type, or why it does not fit.
    pub fn accept_setting(
        key: &str,
        declared: Option<&Setting>,
        value: &Value,
        locale: &Locale,
    ) -> Result<Value, String> {
        let expected = match key {
            "question_expiry_days" => {
                Expected { min: Some(1_i64.into()), max: Some(36_500_i64.into()), ..Expected::of(Type::Integer) }
            }
            _ => declared.map(Setting::expected).unwrap_or_default(),
        };
        let value = expected.accept(value, locale).map_err(|why| why.explain(locale))?;
        match (key, value.canonical()) {
            ("timezone", name) if jiff::tz::TimeZone::get(&name).is_err() => {
                Err("That is not a time zone such as Europe/London.".to_owned())
            }
            ("locale", tag) if !Locale::is_tag(&tag) => Err("That is not a locale such as en-GB or es.".to_owned()),
            _ => Ok(value),
        }
    }

    /// Whether loading the app needs this file. The others are flows, sample data, tests and documents.
    pub fn needs(path: &str) -> bool {
        let folder = path.split_once('/').map_or("", |(folder, _)| folder);
        MANIFESTS.contains(&path)
            || ["entities", "tools", "connections", "agents", "settings", "locales"].contains(&folder)
    }

    pub fn load(files: &Files, catalog: Catalog) -> Self {
        let lone = files.values().all(|file| file.folder() == FLOWS);
        let mut app = Self { catalog, lone, ..Self::default() };
        for file in files.values().filter(|file| file.is_yaml()) {
            app.add(file);
        }
        app.settle_entities();
        app.findings.extend(rules::check_app(&app));
        app
    }

    fn add(&mut self, file: &Arc<SourceFile>) {
        macro_rules! declare {
            ($kind:ty, $into:ident) => {
                if let Some(mut found) = self.read::<$kind>(file) {
                    if found.id.is_empty() {
                        found.value.id = file.stem().to_owned();
                    }
                    if let Some(first) = self.$into.insert(found.id.clone(), found.clone()) {
                        self.findings.push(rules::declared_twice(&found.id, file, found.node.at("id"), &first.file));
                    }
                }
            };
        }
        match file.folder() {
            "" if MANIFESTS.contains(&file.path.as_str()) => {
                self.manifest = self.read(file);
                if let Some(Sourced { value: Manifest { settings: Some(settings), .. }, node, .. }) =
                    self.manifest.clone()
                {
                    self.add_settings(settings, file, &node);
                }
            }
            "entities" => declare!(Entity, entities),
            "tools" => declare!(HttpTool, tools),
            "connections" => declare!(Connection, connections),
            "agents" => declare!(Agent, agents),
            "settings" => {
                if let Some(found) = self.read::<SettingsFile>(file) {
                    self.add_settings(found.value.settings, file, &found.node);
                }
            }
            "locales" => {
                let words = self.read::<Words>(file);
                self.findings.extend(words.iter().flat_map(|words| rules::check_words(&words.file, &words.node)));
                self.locales.extend(words.map(|words| (file.stem().to_lowercase(), words.value)));
            }
            "knowledge" => {
                let facts = self.read::<KnowledgeFile>(file);
                self.facts.extend(facts.into_iter().flat_map(|found| found.value.facts.into_keys()));
            }
            _ => {}
        }
    }

    fn read<T: DeserializeOwned>(&mut self, file: &Arc<SourceFile>) -> Option<Sourced<T>> {
        let reader = Reader::new(file);
        let found =
            reader.parse().and_then(|node| Some(Sourced { value: reader.read(&node)?, file: file.clone(), node }));
        self.findings.extend(reader.take_findings());
        if found.is_none() {
            self.unreadable.insert((file.folder().to_owned(), file.stem().to_owned()));
        }
        found
    }

    fn add_settings(&mut self, settings: crate::model::manifest::Settings, file: &Arc<SourceFile>, root: &Node) {
        let node = root.at("settings");
        let placed: Vec<(Setting, &Node)> = match settings {
            Either::Short(list) => list.into_iter().zip(node.items()).collect(),
            Either::Long(map) => map
                .into_iter()
                .map(|(key, setting)| (node.at(&key), Setting { key, ..setting }))
                .map(|(node, setting)| (setting, node))
                .collect(),
        };
        for (value, node) in placed {
            self.settings.insert(value.key.clone(), Sourced { value, file: file.clone(), node: node.clone() });
        }
    }

    /// Works out what each field accepts, and which entities belong to customers.
    fn settle_entities(&mut self) {
        for entity in self.entities.values_mut().map(|entity| &mut entity.value) {
            entity.owned = entity.scope == Some(Scope::Customer);
            for field in &mut entity.fields {
                let (min, max) = (field.min.clone().map(|min| min.0), field.max.clone().map(|max| max.0));
                let kind = if field.is_person() {
                    Type::Person
                } else if field.target().is_some() {
                    Type::Relation
                } else {
                    field.kind
                };
                field.expected = Expected { options: field.enum_values.clone(), min, max, ..Expected::of(kind) };
            }
        }
        loop {
            // A parent that could not be read might be scoped, so its children count as scoped too.
            let is_owned = |name: &str| {
                self.entities.get(name).map_or(self.is_unreadable("entities", name), |parent| parent.owned)
            };
            let inherits =
                |entity: &Entity| entity.relations().any(|(field, target)| field.required && is_owned(target));
            let heirs: Vec<String> = self
                .entities
                .values()
                .filter(|entity| !entity.owned && inherits(entity))
                .map(|entity| entity.id.clone())
                .collect();
            if heirs.is_empty() {
                return;
            }
            self.entities
                .values_mut()
                .filter(|entity| heirs.contains(&entity.id))
                .for_each(|entity| entity.value.owned = true);
        }
    }

    pub fn is_unreadable(&self, folder: &str, stem: &str) -> bool {
        self.unreadable.iter().any(|(in_folder, name)| in_folder == folder && name == stem)
    }

    pub fn entity(&self, name: &str) -> Option<Cow<'_, Entity>> {
        let schemaless = || Cow::Owned(Entity { id: name.to_owned(), schemaless: true, ..Entity::default() });
        self.entities.get(name).map(|entity| Cow::Borrowed(&entity.value)).or_else(|| self.lone.then(schemaless))
    }

    pub fn slots(&self) -> &[Slot] {
        self.manifest.as_ref().map_or(&[], |manifest| &manifest.conversation_slots)
    }

    pub fn slot(&self, name: &str) -> Option<&Slot> {
        self.slots().iter().find(|slot| slot.id == name)
    }

    /// The profile field that a name may come from.
    pub fn profile_field<'a>(&'a self, name: &'a str) -> &'a str {
        match self.slot(name).and_then(|slot| slot.identity.as_deref()) {
            Some("person_name") => "name",
            Some(identity) => identity.trim_start_matches("person_"),
            None => name,
        }
    }

    pub fn triggers(&self) -> &[crate::model::manifest::Trigger] {
        self.manifest.as_ref().map_or(&[], |manifest| &manifest.triggers)
    }

    /// The flow that a flow id or a trigger id names.
    pub fn flow_named<'a>(&'a self, name: &'a str) -> &'a str {
        self.triggers()
            .iter()
            .find(|trigger| trigger.id.as_deref() == Some(name))
            .map_or(name, |trigger| &trigger.workflow)
    }

    pub fn allows(&self, permission: &str) -> bool {
        let grants = |granted: &String| granted == permission || granted == "storage.*";
        self.manifest.as_ref().is_none_or(|manifest| manifest.permissions.iter().any(grants))
    }
}

/// A YAML file in `knowledge/`.
#[derive(Default, serde::Deserialize)]
#[serde(default)]
pub struct KnowledgeFile {
    pub facts: Named<Plain>,
    pub faqs: Vec<Faq>,
}

#[derive(serde::Deserialize)]
pub struct Faq {
    pub question: String,
    pub answer: String,
}

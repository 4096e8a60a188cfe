//! Saving a live conversation as a case.

use std::path::Path;

use crate::model::Entity;
use crate::value::Type;
use indexmap::IndexSet;
use serde_json::{Map, Value as Json, json};

use super::play::{CODE, without_ids};
use crate::runtime::{Answer, App, Error, Listing, Result, Turn};
use crate::trust::{Identity, Role};

/// A case as YAML: one line for each step and each record.
pub(super) fn as_yaml(case: &Json) -> String {
    fn block(value: &Json, indent: &str, depth: usize) -> String {
        let pairs = |fields: &Map<String, Json>| {
            fields.iter().map(|(key, value)| format!("{key}: {value}")).collect::<Vec<_>>()
        };
        match value {
            Json::Object(fields) if depth > 0 && !fields.is_empty() => fields
                .iter()
                .map(|(key, value)| {
                    format!("\n{indent}{}:{}", json!(key), block(value, &format!("{indent}  "), depth - 1))
                })
                .collect(),
            Json::Array(items) if !items.is_empty() => {
                let item = |item: &Json| {
                    item.as_object()
                        .filter(|_| depth > 0)
                        .map_or(item.to_string(), |fields| pairs(fields).join(&format!("\n{indent}  ")))
                };
                items.iter().map(|one| format!("\n{indent}- {}", item(one))).collect()
            }
            other => format!(" {other}"),
        }
    }
    let is_given = |value: &Json| !value.is_null() && value.as_object().is_none_or(|fields| !fields.is_empty());
    let keys = case
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, value)| is_given(value))
        .map(|(key, value)| format!("{key}:{}", block(value, "      ", 1)));
    format!("cases:\n  - {}\n", keys.collect::<Vec<_>>().join("\n    "))
}

/// A case gets committed, so other customers' records keep their times, numbers and links, and lose their text.
fn disguise_others(records: &mut [Json], entity: &Entity, person: &str, others: &mut IndexSet<String>) {
    let Some(owner) = entity.owner_field() else { return };
    let resource = entity.availability.as_ref().and_then(|rules| rules.resource_field());
    let is_needed = |name: &str| [resource, entity.code_field(), Some(entity.status_field())].contains(&Some(name));
    for (number, record) in records.iter_mut().filter(|record| record[owner] != person).enumerate() {
        let Json::Object(fields) = record else { continue };
        fields.retain(|name, _| {
            entity.has(name)
                && entity.field(name).is_none_or(|field| ![Type::Json, Type::Image, Type::Media].contains(&field.kind))
        });
        for (name, value) in fields.iter_mut().filter(|(name, value)| !value.is_null() && !is_needed(name)) {
            match entity.field(name).map(|field| &field.expected) {
                _ if name == owner => *value = json!(format!("other{}", others.insert_full(value.to_string()).0)),
                Some(expected) if expected.kind.is_personal() || expected.kind == Type::Url => {
                    *value = super::invent::value(expected, name, number)
                }
                _ => {}
            }
        }
    }
}

pub struct Recorder {
    app: App,
    case: Json,
    steps: Vec<Json>,
    status: Option<crate::Status>,
    wants_code: bool,
}

impl Recorder {
    /// Takes down the clock, the settings, and the records and people that the conversation could meet.
    pub fn new(app: &App, who: &Identity) -> Result<Self> {
        let (names, settings, version) = app.read(|tx, installed| {
            Ok((
                installed.books(tx, app.runtime().now()).stored_entities()?,
                installed.settings.clone(),
                installed.active.clone(),
            ))
        })?;
        let (mut records, mut others) = (Map::new(), IndexSet::new());
        for name in names {
            let (mut stored, entity) = (app.records(&name, &Listing::default())?, version.app.entities.get(&name));
            if let Some((entity, person)) = entity.zip(who.person()) {
                disguise_others(&mut stored, entity, person, &mut others);
            }
            records.insert(name, stored.into());
        }
        let profile = |mut person: Json| {
            person.as_object_mut().into_iter().for_each(|fields| {
                fields.retain(|key, _| !["id", "verified", "tags", "timeline"].contains(&key.as_str()))
            });
            person
        };
        let people: Map<_, _> = who
            .person()
            .and_then(|handle| Some((handle.to_owned(), profile(app.workspace.person(handle).ok()?))))
            .into_iter()
            .collect();
        let (customer, staff) =
            if who.role == Role::Customer { (Some(&who.name), None) } else { (None, Some(&who.name)) };
        let case = json!({
            "name": "a recorded conversation", "as": customer, "staff": staff, "for": who.serving, "now": app.runtime().now(),
            "settings": crate::value::Value::from(settings).to_json(), "people": people, "sample_data": false, "records": records, "mocks": {},
        });
        app.runtime().keep_results();
        Ok(Self { app: app.clone(), case, steps: Vec::new(), status: None, wants_code: false })
    }

    pub fn turn(&mut self, answer: &Answer, turn: &Turn) {
        let mut action = match answer {
            Answer::Start(start) => {
                json!({"run": start.flow, "inputs": Some(&start.inputs).filter(|inputs| !inputs.is_empty()), "text": start.text, "no_ask": start.form.then_some(true)})
            }
            Answer::Text(_)
                if self.wants_code && turn.question().is_none_or(|question| question["field"] != "code") =>
            {
                json!({"say": CODE})
            }
            Answer::Text(text) => json!({"say": text}),
            Answer::File(name, _) => json!({"upload": name}),
            Answer::Look => return,
        };
        action.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
        self.steps.push(action);
        let text = |said: Json| without_ids(said["text"].as_str().unwrap_or_default());
        self.steps.extend(
            turn.events
                .iter()
                .filter(|event| event.kind == "message")
                .map(|event| json!({"says": text(event.payload())})),
        );
        self.steps.extend(turn.question().map(|question| json!({"asks": text(question)})));
        let was_sent = self.wants_code || turn.events.iter().any(|event| event.kind == "challenge.sent");
        (self.status, self.wants_code) =
            (turn.status, was_sent && turn.question().is_some_and(|question| question["field"] == "code"));
    }

    pub fn save(mut self, path: &Path) -> Result<()> {
        for (name, mock) in self.app.runtime().kept_results() {
            let earlier = self.case["mocks"][&name].as_array().cloned().unwrap_or_default();
            self.case["mocks"][&name] = [earlier, vec![mock]].concat().into();
        }
        self.steps.extend(self.status.map(|status| json!({"status": status})));
        self.case["steps"] = self.steps.into();
        path.parent().into_iter().try_for_each(std::fs::create_dir_all).map_err(crate::FileError::at(path))?;
        crate::bundle::write_whole(path, |file| file.write_all(as_yaml(&self.case).as_bytes())).map_err(Error::from)
    }
}

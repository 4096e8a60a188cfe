use super::{App, Findings, Level, Rule};
use crate::compile::app::Sourced;
use crate::model::Entity;
use crate::model::entity::{CapacityMode, Computation, Computed};
use crate::source::{Node, spelling};
use crate::value::{Locale, Type, Value};

pub const RULE: Rule =
    Rule { app: Some(check), ..Rule::named("invalid-entity", "An entity's declarations do not fit together.") };

fn check(findings: &mut Findings, app: &App) {
    for entity in app.entities.values() {
        let mut check = EntityCheck { findings, app, entity };
        check.fields();
        entity
            .computed
            .iter()
            .zip(entity.node.at("computed").items())
            .for_each(|(rule, node)| check.computed(rule, node));
        check.statuses();
        check.links();
    }
}

struct EntityCheck<'a> {
    findings: &'a mut Findings,
    app: &'a App,
    entity: &'a Sourced<Entity>,
}

impl<'a> EntityCheck<'a> {
    fn error(&mut self, node: &Node, message: String, help: impl Into<String>) {
        self.findings.add(Level::Error, &self.entity.file, node.span, message, help);
    }

    /// The entity that `node` names. An absent one only leaves its links unchecked.
    fn entity_at(&mut self, node: &Node) -> Option<&'a Entity> {
        let name = node.text()?;
        let found = self.app.entities.get(name);
        if found.is_none() && !self.app.is_unreadable("entities", name) {
            let help = spelling::hint(name, self.app.entities.keys().map(String::as_str));
            self.findings.add(
                Level::Warning,
                &self.entity.file,
                node.span,
                format!("there is no entity `{name}`"),
                help,
            );
        }
        found.map(|found| &found.value)
    }

    fn field_at(&mut self, node: Option<&Node>, of: &Entity) {
        if let Some((node, name)) = node.and_then(|node| Some((node, node.text()?)))
            && !of.has(name)
            && Value::from(name).as_number().is_none()
        {
            self.error(node, format!("`{}` has no field `{name}`", of.id), spelling::hint(name, of.field_names()));
        }
    }

    fn value_at(&mut self, node: &Node, field: &str) {
        if let Some((field, text)) = self
            .entity
            .field(field)
            .zip(node.text().filter(|text| !["*", "current_date", "today", "now", "current_timestamp"].contains(text)))
            && let Err(why) = field.expected.accept(&text.into(), &Locale::default())
        {
            self.error(
                node,
                format!("`{text}` does not fit the field `{}`", field.name),
                why.explain(&Locale::default()),
            );
        }
    }

    fn fields(&mut self) {
        let entity = self.entity;
        let mut seen = std::collections::HashSet::new();
        for (field, node) in entity.fields.iter().zip(entity.node.at("fields").items()) {
            if !seen.insert(&field.name) {
                self.error(
                    node.at("name"),
                    format!("the field `{}` is declared twice", field.name),
                    "keep one of them",
                );
            }
            if field.kind.base() == Type::Enum && field.enum_values.is_empty() {
                self.error(node.at("type"), format!("the enum `{}` has no values", field.name), "add `enum_values`");
            }
            if field.kind == Type::Relation && field.ref_entity.is_none() {
                self.error(
                    node.at("type"),
                    format!("the relation `{}` points nowhere", field.name),
                    "add `ref_entity`",
                );
            }
            if field
                .expected
                .min
                .as_ref()
                .zip(field.expected.max.as_ref())
                .is_some_and(|(min, max)| min.sort_order(max).is_gt())
            {
                self.error(
                    node.at("min"),
                    format!("no value of `{}` can fit", field.name),
                    "`min` must not be above `max`",
                );
            }
            if field.target().is_some() {
                self.entity_at(node.at("ref_entity"));
            }
            if let Some(setting) =
                field.default_from_setting.as_ref().filter(|key| !self.app.settings.contains_key(*key))
            {
                let (span, help) = (
                    node.at("default_from_setting").span,
                    spelling::hint(setting, self.app.settings.keys().map(String::as_str)),
                );
                self.findings.add(Level::Warning, &entity.file, span, format!("there is no setting `{setting}`"), help);
            }
            if let Some(crate::model::Either::Short(condition)) = &field.required_when
                && let Some(error) = condition.error()
            {
                self.error(
                    node.at("required_when"),
                    format!("the condition does not parse: {error}"),
                    "write it like `status == 'paid'`",
                );
            }
            node.get("default").into_iter().for_each(|default| self.value_at(default, &field.name));
            self.field_at(node.get("inherit_from"), entity);
        }
        self.field_at(entity.node.get("title_field"), entity);
    }

    fn computed(&mut self, rule: &Computed, node: &Node) {
        let needed: &[&str] = match rule.op {
            Computation::RelationSum => &["relation", "foreign_key", "sum_field"],
            Computation::RelationCount => &["relation", "foreign_key"],
            Computation::Add | Computation::Subtract | Computation::Multiply => &["left", "right"],
            Computation::StatusFromNumber => &["source"],
            Computation::StatusFromDate => &["date_field", "past"],
        };
        for key in needed.iter().filter(|key| node.get(key).is_none()) {
            self.error(node.at("op"), format!("this computation needs `{key}`"), format!("add `{key}`"));
        }
        for key in ["field", "left", "right", "minus", "source", "date_field", "when_number_gt"] {
            self.field_at(node.get(key), self.entity);
        }
        if let Some(child) = node.get("relation").and_then(|relation| self.entity_at(relation)) {
            ["foreign_key", "sum_field"].into_iter().for_each(|key| self.field_at(node.get(key), child));
        }
        let statuses = ["zero", "positive", "past"]
            .into_iter()
            .filter_map(|key| node.get(key))
            .chain(node.at("partial").get("status"));
        statuses.chain(node.at("preserve").items()).for_each(|status| self.value_at(status, &rule.field));
    }

    fn statuses(&mut self) {
        let (entity, root) = (self.entity, &self.entity.node);
        let mut named: Vec<&Node> =
            root.get("status_events").map_or(&[][..], Node::entries).iter().map(|(status, _)| status).collect();
        named.extend(root.at("date_events").items().iter().flat_map(|event| event.at("when_status").items()));
        if let Some((machine, node)) = entity.state_machine.as_ref().zip(root.get("state_machine")) {
            node.each_scalar("", &mut |key, state| {
                named.extend(["initial", "states", "from", "to"].contains(&key).then_some(state))
            });
            let mut moves = Vec::new();
            node.each_scalar("", &mut |key, state| {
                moves.extend(["initial", "from", "to"].contains(&key).then_some(state))
            });
            for (node, state) in moves.into_iter().filter_map(|node| Some((node, node.text()?))) {
                if !machine.states.is_empty() && state != "*" && machine.states.iter().all(|known| known != state) {
                    self.error(
                        node,
                        format!("`{state}` is not one of the states"),
                        spelling::hint(state, machine.states.iter().map(String::as_str)),
                    );
                }
            }
        }
        named.into_iter().for_each(|status| self.value_at(status, entity.status_field()));
    }

    fn links(&mut self) {
        let (entity, root) = (self.entity, &self.entity.node);
        root.at("date_events").items().iter().for_each(|event| self.field_at(event.get("field"), entity));
        for (cap, node) in entity.relation_caps.iter().zip(root.at("relation_caps").items()) {
            self.field_at(node.get("field"), entity);
            match entity.field(&cap.relation).and_then(|field| field.target()) {
                Some(target) => self
                    .app
                    .entities
                    .get(target)
                    .into_iter()
                    .for_each(|parent| self.field_at(node.get("parent_field"), parent)),
                None => self.error(
                    node.at("relation"),
                    format!("`{}` is not a relation", cap.relation),
                    "name a relation field of this entity",
                ),
            }
        }
        for node in root.at("on_events").items() {
            self.field_at(node.get("match_from"), entity);
            if let Some(target) = self.entity_at(node.at("target")) {
                let keys = ["set", "where"]
                    .into_iter()
                    .filter_map(|key| node.get(key))
                    .flat_map(Node::entries)
                    .map(|(key, _)| key);
                keys.chain(node.get("match_field")).for_each(|key| self.field_at(Some(key), target));
            }
        }
        let Some((availability, node)) = entity.availability.as_ref().zip(root.get("availability")) else { return };
        if entity.instant_field().is_none() {
            let message = format!("`{}` is not a datetime field", availability.start_field());
            self.error(node.at("booking").at("datetime_field"), message, "declare it with `type: datetime`");
        }
        self.field_at(node.at("booking").get("duration_field"), entity);
        self.field_at(node.at("capacity").at("resource").get("field"), entity);
        if availability.capacity.mode == CapacityMode::Limited && availability.capacity.limit.is_none() {
            self.error(node.at("capacity"), "a limited capacity has no `limit`".to_owned(), "add `limit`");
        }
    }
}

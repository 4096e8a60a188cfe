//! The chain by which a name finds its value: the run, memory, the profile, then the knowledge base.

use serde_json::json;

use super::Var;
use super::fault::Fault;
use super::machine::Machine;
use super::run::LAST_READ;
use crate::compile::Step;
use crate::model::{AUTHORITY_FIELDS, Mapping, Surface, fixed_values};
use crate::trust::{Parameter, Source};
use crate::value::{Expression, Locale, Map, Names, Template, Text, Use, Value, split_path};

impl Machine<'_> {
    /// A variable of the current frame, or of a frame that it branched from.
    pub fn var(&self, name: &str) -> Option<&Var> {
        let parent = |frame: &&super::run::Frame| {
            self.run.frames.iter().find(|other| Some(&other.path) == frame.parent.as_ref())
        };
        std::iter::successors(self.run.frames.get(self.current), parent).find_map(|frame| frame.vars.get(name))
    }

    pub fn context(&self, name: &str) -> Option<Value> {
        let identity = &self.run.identity;
        Some(match name {
            "person_id" | "customer_id" => self.run.served()?.into(),
            "surface" => identity.surface().name().into(),
            "role" => (&json!(identity.role)).into(),
            "staff" => Some(identity.name.clone()).filter(|_| identity.surface() == Surface::Staff)?.into(),
            "created_by" | "updated_by" => identity.name.clone().into(),
            "run_id" => self.run.id.as_run().into(),
            "root_run_id" => self.run.root().as_run().into(),
            "now" => Value::Instant(jiff::Timestamp::from_second(self.env.now.as_second()).ok()?),
            "today" => Value::Date(self.env.locale.date_of(self.env.now)),
            _ => (self.env.context)(name)?,
        })
    }

    /// Levels 2 to 4. For staff, the profile is the served customer's, and is used only `about_customer`.
    pub fn inferred(&self, name: &str, about_customer: bool) -> Option<Var> {
        let (world, served) = (self.env.world, self.run.served());
        let profile = || {
            let person =
                world.person(served.filter(|_| about_customer || self.run.identity.surface() == Surface::Customer)?)?;
            person.fields.filled(self.env.app.profile_field(name)).cloned()
        };
        let declined = self.frame().declined.iter().any(|known| known == name);
        let found = |value: Option<Value>, source: Source| value.map(|value| Var::new(value, source, name));
        found(world.memory(served, name).filter(|_| !declined), Source::Memory)
            .or_else(|| found(profile(), Source::Profile))
            .or_else(|| found(world.fact(name).filter(|_| !declined), Source::Knowledge))
    }

    pub fn lookup(&self, name: &str, about_customer: bool) -> Option<Var> {
        let (flow, step) = (self.env.flow, self.at());
        let given = |value: Option<Value>, source: Source| value.map(|value| Var::new(value, source, name));
        match name {
            "context" => {
                let known = crate::model::CONTEXT_NAMES.iter().filter_map(|name| Some((*name, self.context(name)?)));
                given(Some(known.collect::<Map>().into()), Source::Profile)
            }
            // Only `$context.` itself is trusted to carry authority.
            _ if AUTHORITY_FIELDS.contains(&name) => given(self.context(name), Source::Profile),
            "person" => given(
                self.run.served().and_then(|id| self.env.world.person(id)).map(|person| person.to_map().into()),
                Source::Profile,
            ),
            "settings" => given(Some(self.env.settings.clone().into()), Source::Setting),
            "constants" => {
                let mut constants = fixed_values(&flow.declared.constants);
                if let Some(crate::model::step::Kind::Tool(tool)) = step.map(|step| &step.kind) {
                    constants.merge(&fixed_values(&tool.constants));
                }
                given(Some(constants.into()), Source::Constant)
            }
            _ if let Some(var) = self.var(name) => Some(var.clone()),
            "items_text" => {
                given(self.var(LAST_READ).map(|read| read.value.print(self.env.locale).into()), Source::Tool)
            }
            "now" | "today" => given(self.context(name), Source::Context),
            _ if flow.facts.own.contains(name) || name == "launch_text" => None,
            _ => given(step.and_then(|step| flow.constant(step, name)).cloned(), Source::Constant)
                .or_else(|| self.inferred(name, about_customer)),
        }
    }

    /// `None` if the mapping has no value.
    pub fn mapped(&self, step: &Step, key: &str, mapping: &Mapping, about_customer: bool) -> Option<Parameter> {
        let fixed = |value: Option<Value>, source: Source, from: &str| value.map(|value| Var::new(value, source, from));
        let var = match mapping {
            Mapping::Literal(value) => fixed(Some(value.clone()), Source::Literal, ""),
            Mapping::Constant(path) => fixed(self.env.flow.constant(step, path).cloned(), Source::Constant, path),
            Mapping::Setting(name) => fixed(self.env.settings.filled(name).cloned(), Source::Setting, name),
            Mapping::Context(name) => fixed(self.context(name), Source::Context, name),
            Mapping::Name(path) => {
                let (name, rest) = split_path(path);
                let var = self.lookup(name, about_customer)?;
                let source = if var.source == Source::Context { Source::Assigned } else { var.source };
                Some(Var { value: var.value.at(rest).filter(|value| !value.is_null())?.clone(), source, ..var })
            }
            Mapping::List(items) => {
                let parts: Vec<Parameter> =
                    items.iter().filter_map(|item| self.mapped(step, key, item, about_customer)).collect();
                let source =
                    parts.iter().map(|part| part.source).find(|source| !source.is_trusted()).unwrap_or(Source::Literal);
                let answers = parts.iter().flat_map(|part| part.answers.clone()).collect();
                Some(Var {
                    answers,
                    ..Var::new(parts.into_iter().map(|part| part.value).collect::<Vec<_>>(), source, "")
                })
            }
        }?;
        Some(Parameter { key: key.into(), value: var.value, source: var.source, from: var.from, answers: var.answers })
    }

    /// A step's map of sources, where no tool is involved and so nothing remembered is used unconfirmed.
    pub fn mapped_values(&self, step: &Step) -> Map {
        let mut map = Map::new();
        let found = step.mappings().iter().filter_map(|(key, mapping)| self.mapped(step, key, mapping, false));
        found
            .filter(|parameter| parameter.source != Source::Memory)
            .for_each(|parameter| map.insert_at(&parameter.key, parameter.value));
        map
    }

    pub fn render(&mut self, template: &Template) -> Result<String, Fault> {
        let rendered = template.render(self).map_err(|why| Fault::new(format!("the template failed: {why}")))?;
        rendered.unset.iter().for_each(|name| self.emit("template.unset", &json!({"name": name})));
        Ok(rendered.text)
    }

    pub fn render_optional(&mut self, template: Option<&Template>) -> Result<Option<String>, Fault> {
        template.map(|template| self.render(template)).transpose()
    }

    pub fn evaluate(&mut self, expression: &Expression) -> Result<Value, Fault> {
        expression.uses.iter().for_each(|used| self.note_tested(&used.path));
        expression.evaluate(self).map_err(|why| Fault::new(format!("`{}` failed: {why}", expression.source)))
    }

    pub fn test(&mut self, condition: &Expression) -> Result<bool, Fault> {
        Ok(self.evaluate(condition)?.is_true())
    }

    /// Remembers a record's field that a condition looked at.
    fn note_tested(&mut self, path: &str) {
        let Some((holder, field)) = path.rsplit_once('.') else { return };
        let (name, rest) = split_path(holder);
        // A list of one lends its record's fields, but `items` and `total` are its own.
        let is_record = |value: &&Value| {
            value.as_items().is_none()
                || value.as_map().is_some_and(|list| list.get(field).is_none()) && field.parse::<usize>().is_err()
        };
        if let Some(record) = self.var(name).and_then(|var| var.value.at(rest)).filter(is_record).cloned() {
            self.note_seen(&record, [field]);
        }
    }

    pub fn note_seen<'f>(&mut self, record: &Value, fields: impl IntoIterator<Item = &'f str>) {
        let (Some(id), Some(version)) =
            (record.get("id").and_then(Value::as_str), record.get("version").and_then(Value::as_integer))
        else {
            return;
        };
        let seen = self.run.seen.entry(id.into()).or_default();
        // A copy from before the run's own write says nothing about the record now.
        if version >= seen.version {
            seen.version = version;
            let plain = |value: &Value| value.as_map().and_then(|related| related.get("id")).unwrap_or(value).clone();
            fields.into_iter().for_each(|field| seen.fields.insert(field, record.get(field).map(plain)));
        }
    }

    /// A value worked out from others: it depends on their answers, and is unconfirmed if any of them is.
    pub fn derived(&self, value: Value, uses: &[Use], step: &Step) -> Var {
        let roots = || uses.iter().map(|used| split_path(&used.path).0);
        let mut answers: Vec<Text> =
            roots().filter_map(|name| self.var(name)).flat_map(|var| var.answers.clone()).collect();
        let mut seen = std::collections::HashSet::new();
        answers.retain(|answer| seen.insert(answer.clone()));
        let remembered = roots().any(|name| self.lookup(name, false).is_some_and(|var| var.source == Source::Memory));
        Var { answers, ..Var::new(value, if remembered { Source::Memory } else { Source::Assigned }, &step.id) }
    }
}

impl Names for Machine<'_> {
    fn value(&self, name: &str) -> Option<Value> {
        self.lookup(name, false).map(|var| var.value)
    }

    fn is_variable(&self, name: &str) -> bool {
        let flow = self.env.flow;
        flow.facts.setters.contains_key(name)
            || crate::model::is_reserved(name)
            || ["now", "today"].contains(&name)
            || flow.declared.inputs.iter().any(|input| input.name == name)
            || self.at().is_some_and(|step| flow.constant(step, name).is_some())
    }

    fn locale(&self) -> &Locale {
        self.env.locale
    }
}

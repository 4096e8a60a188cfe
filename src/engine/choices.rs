//! The choices that a question offers, and what picking one sets.

use std::collections::{HashMap, HashSet};

use super::Var;
use super::fault::Fault;
use super::machine::Machine;
use super::run::{PICKED_INSTANT, SERVED};
use crate::compile::Step;
use crate::model::entity::Operation;
use crate::model::step::{Ask, Kind};
use crate::model::{Expected, Mapping, Offer};
use crate::trust::Source;
use crate::understand::Choice;
use crate::value::{Locale, Map, Names, Operator, Text, Type, Value, fold, label_of, split_path};

impl From<&Offer> for Choice {
    fn from(offer: &Offer) -> Self {
        Self {
            description: offer.description.as_deref().map(Text::from),
            ..Self::new(offer.value.clone(), offer.label.clone())
        }
    }
}

/// A choice for each item. Equal values merge, and equal labels are told apart.
pub fn choices_from<'v>(
    items: impl Iterator<Item = &'v Value>,
    ask: Option<&Ask>,
    title: Option<&str>,
    locale: &Locale,
) -> Vec<Choice> {
    let mut seen = HashSet::new();
    let mut choices: Vec<Choice> = items
        .filter_map(|item| choice_of(item, ask, title, locale))
        .filter(|choice| seen.insert(choice.value.canonical()))
        .collect();
    if choices.iter().any(|choice| choice.group.is_some()) {
        let mut order = HashMap::new();
        choices.iter().for_each(|choice| {
            _ = order.insert(choice.group.clone(), order.get(&choice.group).copied().unwrap_or(order.len()))
        });
        choices.sort_by_key(|choice| order[&choice.group]);
    }
    told_apart(choices, locale)
}

fn told_apart(mut choices: Vec<Choice>, locale: &Locale) -> Vec<Choice> {
    let mut alike: HashMap<Text, Vec<usize>> = HashMap::with_capacity(choices.len());
    choices.iter().enumerate().for_each(|(index, choice)| alike.entry(fold(&choice.label)).or_default().push(index));
    for group in alike.values().filter(|group| group.len() > 1) {
        let details = telling_details(&group.iter().map(|index| &choices[*index].item).collect::<Vec<_>>(), locale);
        for (place, (index, detail)) in group.iter().zip(details).enumerate() {
            let detail = detail.unwrap_or_else(|| (place + 1).to_string());
            choices[*index].label = format!("{} ({detail})", choices[*index].label).into();
        }
    }
    choices
}

fn when_of(item: &Value) -> impl Iterator<Item = &Value> {
    let instant = item.get("scheduled_at").or(item.get("start_at"));
    instant.map_or([item.get("date"), item.get("time")], |instant| [Some(instant), None]).into_iter().flatten()
}

/// For records with one label: their code and when they are, if that tells them apart.
fn telling_details(items: &[&Value], locale: &Locale) -> Vec<Option<String>> {
    let detail = |item: &&Value| {
        let parts: Vec<Text> =
            item.get("code").into_iter().chain(when_of(item)).map(|part| part.print(locale)).collect();
        Some(parts.join(", ")).filter(|detail| !detail.is_empty())
    };
    let details: Vec<Option<String>> = items.iter().map(detail).collect();
    if details.iter().flatten().collect::<HashSet<_>>().len() == items.len() {
        details
    } else {
        vec![None; items.len()]
    }
}

fn choice_of(item: &Value, ask: Option<&Ask>, title: Option<&str>, locale: &Locale) -> Option<Choice> {
    let Some(record) = item.as_map() else {
        return Some(Choice::new(item.clone(), item.print(locale))).filter(|_| !item.is_empty());
    };
    let printed = |field: &String| item.at(field).filter(|value| !value.is_empty()).map(|value| value.print(locale));
    let several = ask
        .map(|ask| ask.title_fields.iter().filter_map(printed).collect::<Vec<_>>())
        .filter(|parts| !parts.is_empty());
    let given = several.map(|parts| parts.join(" · ").into()).or_else(|| printed(ask?.title_field.as_ref()?));
    let named = given.or_else(|| label_of(record, title));
    let field = ask
        .and_then(|ask| ask.value_field.as_deref())
        .or(["id", "value"].into_iter().find(|field| record.get(field).is_some()));
    let value = match field {
        Some(field) => item.at(field).filter(|value| !value.is_empty())?.clone(),
        None => named.clone()?.into(),
    };
    let is_id = field == Some("id") && record.get("version").is_some();
    let label = named
        .unwrap_or_else(|| if is_id { item.print(locale).replace('\n', ", ").into() } else { value.print(locale) });
    let value = if is_id {
        Value::reference(value.canonical(), record.filled("code").map_or(label.clone(), Value::canonical))
    } else {
        value
    };
    let part = |field: fn(&Ask) -> &Option<String>| printed(field(ask?).as_ref()?);
    // A code alone says little about which record it is.
    let when = || {
        Some(when_of(item).map(|part| part.print(locale)).collect::<Vec<_>>().join(" "))
            .filter(|when| !when.is_empty() && record.text("code") == Some(&label))
    };
    let description = part(|ask| &ask.description_field).or_else(|| when().map(Text::from));
    Some(Choice { value, label, description, group: part(|ask| &ask.group_by), item: item.clone() })
}

impl<'a> Machine<'a> {
    /// The choices, and a note if the list was cut short.
    pub fn choices_of(
        &mut self,
        step: &'a Step,
        ask: &'a Ask,
        expected: &Expected,
    ) -> Result<(Vec<Choice>, Option<String>), Fault> {
        let Some(path) = &ask.choices_from else {
            let offers = if ask.choices.is_empty() { &expected.options } else { &ask.choices };
            return Ok((told_apart(offers.iter().map(Choice::from).collect(), self.env.locale), None));
        };
        let (name, rest) = split_path(path);
        let producer = self.producer_of(name);
        let is_stale = self.var(name).is_some_and(|var| var.dropped) || self.frame().refused.is_some();
        if let Some(producer) = producer.filter(|_| is_stale) {
            self.fetch_again(producer)?;
        }
        let list = self.lookup(name, false).and_then(|var| var.value.at(rest).cloned()).unwrap_or_default();
        let wanted: Vec<(&str, Value)> = step
            .mappings()
            .iter()
            .filter_map(|(key, mapping)| match mapping {
                Mapping::Name(word) if !self.is_variable(split_path(word).0) => {
                    Some((key.as_str(), word.as_str().into()))
                }
                _ => Some((key.as_str(), self.mapped(step, key, mapping, false)?.value)),
            })
            .collect();
        let passes = |item: &&Value| {
            wanted.iter().all(|(key, value)| {
                let (field, operator) = key
                    .rsplit_once('.')
                    .and_then(|(field, name)| Some((field, Operator::named(name)?)))
                    .unwrap_or((key, Operator::Eq));
                let operator =
                    if operator == Operator::Eq && value.as_items().is_some() { Operator::In } else { operator };
                operator.holds(&item.at(field).map(Value::folded).unwrap_or_default(), &value.folded())
            })
        };
        let items = list.as_items().unwrap_or_default();
        let title = producer.and_then(|step| self.env.app.entities.get(step.entity()?.0)?.title());
        let mut choices = choices_from(items.iter().filter(passes), Some(ask), title, self.env.locale);
        if !self.needs_items(step, ask, producer) {
            choices.iter_mut().for_each(|choice| {
                choice.item = choice.code().map(|code| Map::new().with("code", code.clone())).into()
            });
        }
        let is_cut = list.get("more").is_some_and(Value::is_true);
        let note = is_cut.then(|| self.prompt("list_cut", &[("shown", &items.len().to_string())]));
        if producer.is_some_and(|producer| self.env.flow.facts.steps[producer.index].only_choices)
            && let Some(var) = self.frame_mut().vars.get_mut(name)
        {
            (var.value, var.dropped, var.part) = (Value::Null, true, None);
        }
        Ok((choices, note))
    }

    /// Whether a pick will use more of its record than the code. If not, the records stay out of the snapshot.
    fn needs_items(&self, step: &Step, ask: &Ask, producer: Option<&Step>) -> bool {
        let facts = &self.env.flow.facts;
        let is_noted = |(entity, _)| facts.rewritten.contains(entity) || self.run.identity.person().is_none();
        let is_title_read =
            ask.title_field.as_ref().is_some_and(|title| *title != ask.field && facts.read.contains(title));
        step.parent.is_some()
            || is_title_read
            || facts.read.contains(&format!("{}_item", ask.field))
            || producer.and_then(Step::entity).is_some_and(is_noted)
    }

    /// The record read that set a variable.
    pub fn producer_of(&self, name: &str) -> Option<&'a Step> {
        let step = self.env.flow.step_named(&self.var(name)?.from)?;
        step.entity().is_some_and(|(_, operation)| !operation.writes()).then_some(step)
    }

    /// Sets the names that follow from a pick.
    pub fn set_picked(&mut self, step: &Step, ask: &Ask, picked: &[Choice], answers: &[Text]) {
        let each = |part: &dyn Fn(&Choice) -> Value| {
            if ask.multiple {
                picked.iter().map(part).collect::<Vec<_>>().into()
            } else {
                picked.first().map(part).into()
            }
        };
        let mut names: Vec<(String, Value)> = vec![
            (format!("{}_code", ask.field), each(&|choice| choice.code().cloned().into())),
            (
                format!("{}_item", ask.field),
                each(&|choice| if choice.item.is_null() { choice.value.clone() } else { choice.item.clone() }),
            ),
        ];
        let title = ask
            .title_field
            .as_ref()
            .filter(|title| **title != ask.field && self.var(title).is_none_or(|var| !var.source.is_collected()));
        names.extend(title.map(|title| {
            (
                title.clone(),
                each(&|choice| choice.item.at(title).cloned().unwrap_or_else(|| choice.label.clone().into())),
            )
        }));
        // A name that nothing reads would only make the snapshot larger.
        names.retain(|(name, _)| self.env.flow.facts.read.contains(name) || step.parent.is_some());
        if let ([only], "date" | "time") = (picked, ask.field.as_str())
            && let Some(instant) = self.instant_of(&only.value)
        {
            let other = if ask.field == "date" { ("time", Type::Time) } else { ("date", Type::Date) };
            names.push((other.0.to_owned(), other.1.convert(&instant, self.env.locale).unwrap_or_default()));
            names.extend(["scheduled_at", PICKED_INSTANT].map(|name| (name.to_owned(), instant.clone())));
        }
        for (name, value) in names {
            self.set(&name, Var { answers: answers.to_vec(), ..Var::new(value, Source::Pick, &step.id) });
        }
        let producer = ask.choices_from.as_ref().and_then(|path| self.producer_of(split_path(path).0));
        for (producer, choice) in
            producer.into_iter().flat_map(|producer| picked.iter().map(move |choice| (producer, choice)))
        {
            self.note_read(producer, &choice.item, step.mappings().iter().map(|(key, _)| split_path(key).0));
        }
    }

    pub fn instant_of(&self, value: &Value) -> Option<Value> {
        let spells_one =
            value.as_str().is_some_and(|text| text.len() >= 16 && text.starts_with(|c: char| c.is_ascii_digit()));
        (spells_one || matches!(value, Value::Instant(_)))
            .then(|| Type::Datetime.convert(value, self.env.locale).ok())
            .flatten()
    }

    /// Notes the one record that a read came down to: what was tested of it, and whose it is.
    pub fn note_read<'f>(&mut self, read: &'f Step, record: &Value, also: impl Iterator<Item = &'f str>) {
        let Some((entity, Operation::List | Operation::Get)) = read.entity() else { return };
        let Some(id) = record.get("id").and_then(Value::as_str) else { return };
        self.note_filtered(read, record, also);
        if self.run.identity.person().is_none()
            && let Some(owner) = self.env.world.owner_of(entity, id)
        {
            self.replace(SERVED, Some(Var::new(owner, Source::Pick, &read.id)));
        }
    }

    pub fn note_filtered<'f>(&mut self, read: &'f Step, record: &Value, also: impl Iterator<Item = &'f str>) {
        if read.entity().is_some_and(|(entity, _)| self.env.flow.facts.rewritten.contains(entity)) {
            let filtered =
                read.mappings().iter().filter_map(|(key, _)| key.strip_prefix("filter.")).map(|key| split_path(key).0);
            self.note_seen(record, filtered.chain(also));
        }
    }

    /// The `ask` step that sets `field`.
    pub fn ask_step(&self, id: &str) -> Option<(&'a Step, &'a Ask)> {
        let step = self.env.flow.step_named(id)?;
        if let Kind::Ask(ask) = &step.kind { Some((step, ask)) } else { None }
    }
}

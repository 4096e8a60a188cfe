//! Taking a reply: reading it, checking it, and doing what its question was for.

use serde_json::json;

use super::fault::Fault;
use super::machine::{Machine, Next, Stepped};
use super::run::SERVED;
use super::{Effect, Purpose, Question, Status, Var};
use crate::compile::Step;
use crate::model::step::Ask;
use crate::trust::{Person, Source};
use crate::understand::{Choice, Picked, Repair, pick, pick_several};
use crate::value::{Invalid, Json, Locale, Map, Names, Text, Type, Value, simplified, split_path};

const FAR_AHEAD_DAYS: i32 = 305;

/// A value, and the choices that it came from.
type Answer = (Value, Vec<Choice>);

enum Unread {
    Invalid(Invalid),
    /// A date with no year that has only just passed, read as next year's.
    FarAhead(Value),
    Ambiguous(Vec<usize>),
}

/// The run's names, with the answer under test.
struct Proposed<'a, 'm> {
    machine: &'a Machine<'m>,
    field: &'a str,
    answer: &'a Answer,
}

impl Names for Proposed<'_, '_> {
    fn value(&self, name: &str) -> Option<Value> {
        match name.strip_prefix(self.field) {
            Some("") => Some(self.answer.0.clone()),
            Some("_item") => self.answer.1.first().map(|choice| choice.item.clone()),
            _ => self.machine.value(name).or_else(|| (name == "value").then(|| self.answer.0.clone())),
        }
    }

    fn is_variable(&self, name: &str) -> bool {
        self.machine.is_variable(name)
    }

    fn locale(&self) -> &Locale {
        self.machine.env.locale
    }
}

fn answer_of(question: &Question, picked: Vec<Choice>) -> Answer {
    let values: Vec<Value> = picked.iter().map(|choice| choice.value.clone()).collect();
    (if question.multiple { values.into() } else { values.into_iter().next().into() }, picked)
}

impl<'a> Machine<'a> {
    /// `None` means that the reply was a digression, and the question stays as it was.
    pub fn reply(&mut self, question: Question, text: &str) -> Option<Stepped> {
        let question = match self.repair(question, text) {
            Ok(repaired) => return Some(repaired),
            Err(question) => *question,
        };
        if matches!(question.purpose, Purpose::Code) {
            return Some(self.check_code(question, text));
        }
        if let Purpose::Confirm(values) = &question.purpose
            && let Some(corrected) = self.corrected(values, text)
        {
            return Some(self.put(self.confirmation_of(corrected)));
        }
        let ask = self.ask_of(&question).map(|(_, ask)| ask);
        let (words, said) = (&self.env.locale.words, simplified(text.trim().trim_end_matches(['.', '!'])));
        let is_offered = || {
            question.kind == Type::Boolean || question.choices.iter().any(|choice| simplified(&choice.label) == said)
        };
        let suggests = !question.suggested.is_null();
        let read = match () {
            () if suggests && (said.is_empty() || words.has("yes", &said) && !is_offered()) => {
                self.fit(ask, &question, &question.suggested).map_err(Unread::Invalid)
            }
            () if suggests && words.has("no", &said) && !is_offered() => {
                return Some(self.put(Question { suggested: Value::Null, error: None, ..question }));
            }
            () if said.is_empty() && text.trim().is_empty() && question.optional => return Some(self.skip(question)),
            () if text.trim().is_empty() => Err(Unread::Invalid(Invalid::new("no_answer"))),
            () => self.read(ask, &question, text),
        };
        let (narrowed, error) = match read {
            Ok(answer) => return Some(self.answered(question, answer)),
            Err(Unread::Ambiguous(narrowed)) => (narrowed, self.prompt("which_one", &[])),
            Err(Unread::FarAhead(suggested)) => {
                return Some(self.put(Question {
                    suggested,
                    error: Some(self.prompt("ambiguous_year", &[])),
                    ..question
                }));
            }
            Err(Unread::Invalid(why)) if why.prompt == "ambiguous_time" => {
                return Some(self.put(Question {
                    begun: Some(text.to_owned()),
                    error: Some(why.explain(self.env.locale)),
                    ..question
                }));
            }
            Err(Unread::Invalid(why)) => (Vec::new(), why.explain(self.env.locale)),
        };
        if matches!(question.purpose, Purpose::Person)
            && let Some(found) = self.find_person(&question, text)
        {
            return Some(found);
        }
        if !narrowed.is_empty() {
            return Some(self.put(Question { narrowed, error: Some(error), ..question }));
        }
        if let Some(repair) = Repair::read_loosely(text, words) {
            return Some(self.carry_out(repair, question));
        }
        if let Some(digression) = self.env.world.digression(text) {
            self.out.effects.push(Effect::Digress(digression));
            self.wait_for(super::WaitKind::Question(Box::new(question)), None);
            return None;
        }
        if let Some(repair) = Repair::read_change(text, self.hearing()).filter(|_| self.can_go_back()) {
            return Some(self.carry_out(repair, question));
        }
        let labels: Vec<&str> = question.choices.iter().map(|choice| choice.label.as_str()).collect();
        let opinion = self.env.world.second_opinion(&question.text, question.kind, &labels);
        // What a model made of it is only ever a suggestion, which has passed the same checks.
        let suggested = opinion
            .and_then(|text| self.fit(ask, &question, &text.into()).ok())
            .map_or(question.suggested.clone(), |(value, _)| value);
        Some(self.put(Question { narrowed, error: Some(error), suggested, ..question }))
    }

    /// The values to confirm, with those that the reply gives anew, if it gives any: "no, 8pm".
    fn corrected(&self, values: &Map, text: &str) -> Option<Map> {
        let anew = |(name, value): (&str, &Value)| {
            let expected = self.expected(name, None);
            let is_readable =
                !expected.kind.is_free_text() && ![Type::Boolean, Type::PersonName].contains(&expected.kind);
            let heard = is_readable.then(|| self.hearing().read(expected.kind, text).ok()).flatten();
            let accepted = heard.and_then(|heard| expected.accept(&heard.value, self.env.locale).ok());
            (Text::from(name), accepted.unwrap_or_else(|| value.clone()))
        };
        Some(values.iter().map(anew).collect()).filter(|corrected| corrected != values)
    }

    fn ask_of(&self, question: &Question) -> Option<(&'a Step, &'a Ask)> {
        match &question.purpose {
            Purpose::Step => self.ask_step(self.frame().at.as_ref()?),
            Purpose::Again(step) => self.ask_step(step),
            _ => None,
        }
    }

    fn read(&mut self, ask: Option<&Ask>, question: &Question, text: &str) -> Result<Answer, Unread> {
        if matches!(question.purpose, Purpose::Upload) {
            return Err(Unread::Invalid(Invalid::new("no_file")));
        }
        if question.choices.is_empty() {
            let hearing = self.hearing();
            let finished = |why| {
                question
                    .begun
                    .as_ref()
                    .and_then(|begun| hearing.read(question.kind, &format!("{begun} {text}")).ok())
                    .ok_or(why)
            };
            let heard = hearing.read(question.kind, text).or_else(finished).map_err(Unread::Invalid)?;
            if question.kind.is_numeric() {
                hearing.check_unit(&format!("{} {}", question.field, question.text), text).map_err(Unread::Invalid)?;
            }
            if heard.relative
                && let Value::Date(day) = heard.value
                && (FAR_AHEAD_DAYS..365).contains(&(day - self.env.locale.date_of(self.env.now)).get_days())
            {
                return Err(Unread::FarAhead(heard.value));
            }
            let answer = self.fit(ask, question, &heard.value).map_err(Unread::Invalid)?;
            // "3:30" is read as it is written, which may not be what was meant.
            if heard.relative || matches!(heard.value, Value::Time(time) if (1..7).contains(&time.hour())) {
                let weekday = |date: Value| Some(self.env.locale.weekday(date)? + " ");
                let day = Type::Date.convert(&heard.value, self.env.locale).ok().and_then(weekday).unwrap_or_default();
                self.say(&self.prompt("read_as", &[("value", &(day + &heard.value.print(self.env.locale)))]));
            }
            return Ok(answer);
        }
        let prefix = ask.and_then(|ask| ask.chip_prefix.as_deref());
        let among = |choices: &[&Choice]| if question.multiple { pick_several } else { pick }(text, choices, prefix, self.hearing());
        let place = |index: usize| question.narrowed.get(index).copied().unwrap_or(index);
        let picked = match among(&question.shown()) {
            Picked::These(found) => Picked::These(found.into_iter().map(place).collect()),
            Picked::Ambiguous(found) => Picked::Ambiguous(found.into_iter().map(place).collect()),
            // A position only ever refers to the list that was shown.
            Picked::Nothing if !question.narrowed.is_empty() && text.trim().parse::<usize>().is_err() => {
                among(&question.choices.iter().collect::<Vec<_>>())
            }
            Picked::Nothing => Picked::Nothing,
        };
        match picked {
            Picked::These(found) => {
                Ok(answer_of(question, found.into_iter().map(|index| question.choices[index].clone()).collect()))
            }
            Picked::Ambiguous(found) => Err(Unread::Ambiguous(found)),
            Picked::Nothing => Err(Unread::Invalid(Invalid::new("not_choice"))),
        }
    }

    /// Checks a value that was not typed at this question against its type or its choices. A position is no match.
    pub fn fit(&self, ask: Option<&Ask>, question: &Question, value: &Value) -> Result<Answer, Invalid> {
        self.fit_with(ask, question, value, false)
    }

    /// What to suggest for an inferred value. Since the person confirms it, a likeness to one choice is enough.
    pub fn suggestion(&self, ask: Option<&Ask>, question: &Question, value: &Value) -> Value {
        self.fit_with(ask, question, value, true).map(|(value, _)| value).unwrap_or_default()
    }

    fn fit_with(
        &self,
        ask: Option<&Ask>,
        question: &Question,
        value: &Value,
        loosely: bool,
    ) -> Result<Answer, Invalid> {
        if question.choices.is_empty() {
            let has_rules = matches!(question.purpose, Purpose::Step | Purpose::Again(_) | Purpose::Value);
            let expected =
                if has_rules { self.expected(&question.field, ask) } else { crate::model::Expected::of(question.kind) };
            return Ok((expected.accept(value, self.env.locale)?, Vec::new()));
        }
        let one = |value: &Value| {
            let folded = value.folded();
            let kind = match value {
                Value::Date(_) => Some(Type::Date),
                Value::Time(_) => Some(Type::Time),
                _ => None,
            };
            let same_part = |choice: &Choice| {
                kind.is_some_and(|kind| kind.convert(&choice.value, self.env.locale).as_ref() == Ok(value))
            };
            let names = |choice: &Choice| {
                [Some(&choice.label.clone().into()), choice.code()]
                    .into_iter()
                    .flatten()
                    .any(|name| name.folded() == folded)
            };
            let exact = question.choices.iter().find(|choice| choice.value.folded().equals(&folded));
            let mut others = question.choices.iter().filter(|choice| names(choice) || same_part(choice));
            let alike = || match pick(
                value.as_str().filter(|text| loosely && text.contains(char::is_alphabetic))?,
                &question.shown(),
                None,
                self.hearing(),
            ) {
                Picked::These(found) => question.shown().get(found[0]).copied(),
                _ => None,
            };
            exact.or_else(|| others.next().filter(|_| others.next().is_none())).or_else(alike).cloned()
        };
        let values =
            if question.multiple && one(value).is_none() { value.as_list_or_split() } else { vec![value.clone()] };
        let picked = values.iter().map(one).collect::<Option<Vec<_>>>().ok_or(Invalid::new("not_choice"))?;
        Ok(answer_of(question, picked))
    }

    /// Takes a value as the answer to an `ask` without asking, or says why it will not do.
    pub fn adopt(
        &mut self,
        step: &Step,
        ask: &Ask,
        question: &Question,
        value: &Value,
        source: Source,
    ) -> Result<Result<(), String>, Fault> {
        if value.is_null() && question.optional {
            return self.accept(step, ask, (Value::Null, Vec::new()), source);
        }
        match self.fit(Some(ask), question, value) {
            Ok(answer) => self.accept(step, ask, answer, if source.is_collected() { source } else { Source::Answer }),
            Err(why) => Ok(Err(why.explain(self.env.locale))),
        }
    }

    fn accept(&mut self, step: &Step, ask: &Ask, answer: Answer, source: Source) -> Result<Result<(), String>, Fault> {
        let proposed = Proposed { machine: self, field: &ask.field, answer: &answer };
        if let Some(rule) = ask.validate.as_ref().filter(|_| !answer.0.is_null())
            && !rule.evaluate(&proposed).is_ok_and(|holds| holds.is_true())
        {
            let said =
                ask.error_message.as_ref().map(|message| message.render(&proposed).map_err(Fault::new)).transpose()?;
            return Ok(Err(said.map_or_else(|| self.prompt("not_valid", &[]), |said| said.text)));
        }
        let (mut value, picked) = answer;
        let list = ask.choices_from.iter().map(String::as_str).chain(
            step.reads()
                .iter()
                .filter(|read| matches!(read.how, crate::compile::Reading::Mapped(_)))
                .map(|read| read.path)
                .collect::<Vec<_>>(),
        );
        let mut answers: Vec<Text> =
            list.filter_map(|path| self.var(split_path(path).0)).flat_map(|var| var.answers.clone()).collect();
        answers.retain(|answer| *answer != ask.field);
        answers.push(ask.field.as_str().into());
        let mut passed = self.var(&ask.field).map(|var| var.passed.clone()).unwrap_or_default();
        passed.extend((!passed.iter().any(|known| *known == step.id)).then(|| step.id.as_str().into()));
        let half = [("date", Type::Date), ("time", Type::Time)]
            .into_iter()
            .find(|(field, _)| *field == ask.field && !picked.is_empty());
        if let Some(((_, kind), instant)) = half.zip(self.instant_of(&value)) {
            value = kind.convert(&instant, self.env.locale).unwrap_or(value);
        }
        if self.var(&ask.field).is_some_and(|earlier| earlier.value != value) {
            let voided = self.frame().vars.iter().filter(|(_, var)| var.covers.iter().any(|field| *field == ask.field));
            voided.map(|(name, _)| name.clone()).collect::<Vec<_>>().iter().for_each(|name| self.replace(name, None));
        }
        self.emit("answer", &json!({"field": ask.field, "value": Json(&value)}));
        self.set(&ask.field, Var { answers: answers.clone(), passed, ..Var::new(value, source, &step.id) });
        if !step.derived_names().is_empty() {
            self.set_picked(step, ask, &picked, &answers);
        }
        Ok(Ok(()))
    }

    pub fn skip(&mut self, question: Question) -> Stepped {
        match question.purpose {
            _ if !question.optional => self.put(Question { error: Some(self.prompt("cannot_skip", &[])), ..question }),
            Purpose::Upload => Ok(Next::On),
            _ => self.answered(question, (Value::Null, Vec::new())),
        }
    }

    fn answered(&mut self, question: Question, answer: Answer) -> Stepped {
        if let Some((step, ask)) = self.ask_of(&question) {
            return match (self.accept(step, ask, answer, Source::Answer)?, &question.purpose) {
                (Err(why), _) => self.put(Question { error: Some(why), narrowed: Vec::new(), ..question }),
                (Ok(()), Purpose::Step) => Ok(Next::On),
                (Ok(()), _) => Ok(Next::Stay),
            };
        }
        let (value, picked) = answer;
        let given = |name: &str, value: &Value| Var {
            answers: vec![name.into()],
            ..Var::new(value.clone(), Source::Answer, name)
        };
        match question.purpose {
            Purpose::Confirm(values) if value.is_true() => {
                values.iter().for_each(|(name, value)| self.set(name, given(name, value)))
            }
            Purpose::Confirm(values) => self.frame_mut().declined.extend(values.keys().map(Text::from)),
            Purpose::Which => return self.take_single(picked.into_iter().next().map(|choice| choice.item).into()),
            Purpose::Person if value.is_empty() => {
                return self.put(self.plain_question("person", "new_person", Type::String, Purpose::NewPerson));
            }
            Purpose::Person => self.replace(SERVED, Some(Var::new(value, Source::Answer, "person"))),
            Purpose::NewPerson => {
                let mut person = Person::new(&self.env.world.fresh_id().spell("person_"));
                person.set("name", value.canonical().trim().into(), false);
                self.env.world.save_person(&person);
                self.replace(SERVED, Some(Var::new(person.id, Source::Answer, "person")));
            }
            Purpose::Address => {
                self.frame_mut().proving.iter_mut().for_each(|proving| proving.to = Some(value.canonical()))
            }
            Purpose::Cancel(_) if value.is_true() => {
                self.say(&self.prompt("cancelled", &[]));
                return self.end(Status::Cancelled, Some("cancelled in the conversation".to_owned()));
            }
            Purpose::Cancel(earlier) => return self.put(Question { error: None, ..*earlier }),
            Purpose::Change(earlier) => return self.change(*earlier, value.as_str()),
            _ => {
                self.emit("answer", &json!({"field": question.field, "value": Json(&value)}));
                if !self.run.launched {
                    self.run.inputs.insert(question.field.clone(), value.clone());
                }
                self.set(&question.field, given(&question.field, &value));
            }
        }
        Ok(Next::Stay)
    }

    /// Asks staff which customer a record is for.
    pub fn ask_person(&mut self, search: Option<&str>) -> Stepped {
        let label = |person: &Person| {
            [Some(person.name()), person.fields.text("email").or(person.fields.text("phone"))]
                .into_iter()
                .flatten()
                .collect::<Vec<_>>()
                .join(", ")
        };
        let people: Vec<Value> = self
            .env
            .world
            .people(search)
            .iter()
            .map(|person| crate::value::Map::new().with("value", person.id.clone()).with("label", label(person)).into())
            .collect();
        let mut choices = super::choices::choices_from(people.iter(), None, None, self.env.locale);
        choices.push(Choice::new("", self.prompt("add_person", &[])));
        self.put(Question { choices, ..self.plain_question("person", "pick_person", Type::Person, Purpose::Person) })
    }

    /// A reply that is none of the people shown may still find others.
    fn find_person(&mut self, question: &Question, text: &str) -> Option<Stepped> {
        let found = self.env.world.people(Some(text));
        let is_new = |person: &Person| question.choices.iter().all(|choice| choice.value.as_str() != Some(&person.id));
        found.iter().any(is_new).then(|| self.ask_person(Some(text)))
    }
}

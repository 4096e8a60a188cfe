//! Putting a question: whether it need be asked at all, and what is offered with it.

use serde::Serialize;

use super::fault::Fault;
use super::machine::{Machine, Next, Stepped};
use super::run::Mark;
use super::{Purpose, Question, Status, WaitKind};
use crate::compile::Step;
use crate::model::Expected;
use crate::model::step::{Ask, Upload};
use crate::trust::Source;
use crate::understand::Choice;
use crate::value::{Json, Text, Type, Value, humanize};

/// How many questions back a repair can go.
const TRAIL: usize = 64;

#[derive(Serialize)]
struct Offered<'a> {
    value: Json<'a>,
    label: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    group: Option<&'a str>,
}

/// The payload of an `ask` event.
#[derive(Serialize)]
struct Asked<'a> {
    field: &'a str,
    text: &'a str,
    #[serde(rename = "type")]
    kind: Option<Type>,
    choices: Vec<Offered<'a>>,
    suggested: Json<'a>,
    error: Option<&'a str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    multiple: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    optional: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    file: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<&'a str>,
}

impl Question {
    /// The question as an `ask` event shows it.
    pub fn payload(&self) -> impl Serialize {
        let offered = self.shown().into_iter().map(|choice| Offered {
            value: Json(&choice.value),
            label: &choice.label,
            description: choice.description.as_deref(),
            group: choice.group.as_deref(),
        });
        Asked {
            field: &self.field,
            text: &self.text,
            kind: Some(if self.choices.is_empty() { self.kind } else { Type::Choice }),
            choices: offered.collect(),
            suggested: Json(&self.suggested),
            error: self.error.as_deref(),
            multiple: self.multiple,
            optional: self.optional,
            file: matches!(self.purpose, Purpose::Upload),
            note: self.note.as_deref(),
        }
    }
}

impl<'a> Machine<'a> {
    /// Asks, unless another branch's question is open: then the frame's step is taken again after that one.
    pub fn put(&mut self, mut question: Question) -> Stepped {
        if self.run.question().is_some() {
            self.stalled.push(self.frame().path.clone());
            return Ok(Next::Stay);
        }
        question.error = self.frame_mut().refused.take().or(question.error);
        self.frame_mut().unmentioned = false;
        self.emit("ask", &question.payload());
        Ok(self.wait_for(WaitKind::Question(Box::new(question)), None))
    }

    pub fn take_question(&mut self) -> Option<Question> {
        self.select(|wait| matches!(wait.kind, WaitKind::Question(_)))?;
        if let WaitKind::Question(question) = self.frame_mut().wait.take()?.kind { Some(*question) } else { None }
    }

    /// What an answer for `field` must be.
    pub fn expected(&self, field: &str, ask: Option<&Ask>) -> Expected {
        let inferred =
            self.env.flow.facts.questions.get(field).map(|question| question.expected.clone()).unwrap_or_default();
        match ask.and_then(|ask| ask.input_type).map(Type::base) {
            Some(kind) if kind != inferred.kind && kind != Type::Enum && inferred.options.is_empty() => {
                Expected::of(kind)
            }
            _ => inferred,
        }
    }

    pub fn ask(&mut self, step: &'a Step, ask: &'a Ask) -> Stepped {
        let Some(mut question) = self.question_of(step, ask)? else { return self.nothing_to_choose(ask) };
        let frame = self.frame_mut();
        if frame.trail.last().is_none_or(|mark| mark.step != step.id || !mark.undo.is_empty()) {
            frame.trail.drain(..frame.trail.len().saturating_sub(TRAIL));
            frame.trail.push(Mark { step: step.id.as_str().into(), depth: frame.loops.len(), ..Mark::default() });
        }
        let kept = self.frame_mut().kept.remove(step.id.as_str()).map(|value| (value, Source::Answer));
        let own = self.var(&ask.field).cloned();
        let is_first_time = own.as_ref().is_none_or(|var| !var.passed.iter().any(|passed| *passed == step.id));
        let collected = own.as_ref().filter(|var| is_first_time && var.source.is_collected() && !var.value.is_empty());
        if let Some((value, source)) = kept.or(collected.map(|var| (var.value.clone(), var.source))) {
            match self.adopt(step, ask, &question, &value, source)? {
                Ok(()) => return Ok(Next::On),
                Err(why) => question.error = Some(why).filter(|_| source == Source::Input),
            }
        }
        let about_customer = self.env.flow.facts.questions.get(&ask.field).is_some_and(|known| known.about_customer);
        let inferred = match own {
            _ if !is_first_time || self.frame().refused.is_some() => None,
            Some(var) => Some(var).filter(|var| matches!(var.source, Source::Default | Source::Pick)),
            None => self.inferred(&ask.field, about_customer),
        };
        if let Some(var) = inferred.filter(|var| !var.value.is_empty()) {
            if !ask.confirm && self.adopt(step, ask, &question, &var.value, var.source)?.is_ok() {
                return Ok(Next::On);
            }
            question.suggested = self.suggestion(Some(ask), &question, &var.value);
        }
        self.put(question)
    }

    /// `None` if the question has choices, and there are none.
    pub fn question_of(&mut self, step: &'a Step, ask: &'a Ask) -> Result<Option<Question>, Fault> {
        let expected = self.expected(&ask.field, Some(ask));
        let (choices, note) = self.choices_of(step, ask, &expected)?;
        if choices.is_empty() && ask.choices_from.is_some() {
            return Ok(None);
        }
        let dispensable = self.env.flow.facts.questions.get(&ask.field).is_some_and(|known| known.dispensable);
        Ok(Some(Question {
            field: ask.field.as_str().into(),
            text: self.render_optional(ask.question())?.unwrap_or_default(),
            kind: expected.kind,
            choices,
            note,
            multiple: ask.multiple,
            optional: ask.optional || dispensable,
            ..Question::default()
        }))
    }

    fn nothing_to_choose(&mut self, ask: &Ask) -> Stepped {
        let refused = self.frame_mut().refused.take();
        let nothing =
            self.render_optional(ask.empty_message.as_ref())?.unwrap_or_else(|| self.prompt("nothing_to_choose", &[]));
        let list = ask.choices_from.as_ref().and_then(|path| self.var(crate::value::split_path(path).0));
        let filters = list
            .and_then(|list| list.answers.last().cloned())
            .filter(|_| ask.empty_message.is_none() && !self.run.unattended);
        if let Some(mark) = filters.and_then(|answer| self.mark_of(&answer)) {
            self.say([refused.unwrap_or_default(), nothing].join(" ").trim());
            return Ok(self.rewind(mark));
        }
        if let Some(refused) = refused {
            return Err(Fault::told(format!("{refused} {nothing}")));
        }
        self.say(&nothing);
        self.trace("empty");
        self.end(Status::Completed, None)
    }

    /// Asks for a value that has no `ask` step.
    pub fn ask_for(&mut self, name: &str, label: Option<&str>) -> Stepped {
        let expected = self.expected(name, None);
        let what = label.map_or_else(|| humanize(name), str::to_owned);
        let text = if what.ends_with(['?', '.', ':']) { what } else { self.prompt("ask_for", &[("what", &what)]) };
        let choices = expected.options.iter().map(Choice::from).collect();
        let mut question = Question {
            field: name.into(),
            text,
            kind: expected.kind,
            choices,
            purpose: Purpose::Value,
            ..Question::default()
        };
        let inferred = self.inferred(name, false).filter(|_| self.frame().refused.is_none());
        question.suggested = inferred.map(|var| self.suggestion(None, &question, &var.value)).unwrap_or_default();
        self.put(question)
    }

    pub fn plain_question(&self, field: &str, prompt: &str, kind: Type, purpose: Purpose) -> Question {
        Question { field: Text::from(field), text: self.prompt(prompt, &[]), kind, purpose, ..Question::default() }
    }

    pub fn request_file(&mut self, upload: &Upload) -> Stepped {
        let text = self.render(&upload.message)?;
        self.put(Question {
            text,
            optional: upload.optional,
            ..self.plain_question(&upload.field, "no_file", Type::Media, Purpose::Upload)
        })
    }

    pub fn receive_file(&mut self, question: Question, name: &str, size: usize) -> Stepped {
        let Some((step, crate::model::step::Kind::Upload(upload))) = self.at().map(|step| (step, &step.kind)) else {
            return self.put(Question { error: Some(self.prompt("not_text", &[])), ..question });
        };
        let media = mime_guess::from_path(name).first_or_octet_stream();
        let accepts = |pattern: &str| match pattern.trim().to_lowercase().split_once('/') {
            Some((kind, subtype)) => kind == media.type_() && (subtype == "*" || subtype == media.subtype()),
            None => {
                pattern.trim() == media.type_()
                    || name
                        .to_lowercase()
                        .ends_with(&format!(".{}", pattern.trim().trim_start_matches('.').to_lowercase()))
            }
        };
        if !upload.accept.is_empty() && !upload.accept.iter().flat_map(|patterns| patterns.split(',')).any(accepts) {
            return self.put(Question {
                error: Some(self.prompt("wrong_file", &[("detail", &upload.accept.join(", "))])),
                ..question
            });
        }
        let id = self.env.world.fresh_id();
        let file = crate::value::Map::new()
            .with("id", id.spell("file_"))
            .with("run_id", self.run.id.as_run())
            .with("name", name)
            .with("type", media.essence_str())
            .with("size", size);
        self.out.effects.push(super::Effect::KeepFile(id));
        self.set_result(step, Value::from(file), Source::Answer, Vec::new());
        Ok(Next::On)
    }
}

//! Going back: to mend an answer, or because a tool refused it.

use super::machine::{Machine, Next, Stepped};
use super::{Purpose, Question};
use crate::trust::Source;
use crate::understand::{Choice, Picked, Repair, pick, words};
use crate::value::{Text, Type, fold, humanize};

impl Machine<'_> {
    /// Carries out the reply if it is a repair command; otherwise gives the question back.
    pub fn repair(&mut self, question: Question, text: &str) -> Result<Stepped, Box<Question>> {
        let said = fold(text);
        let is_offered = || {
            question.choices.iter().any(|choice| fold(&choice.label) == said || fold(&choice.value.canonical()) == said)
        };
        let Some(repair) = Repair::read(text, &self.env.locale.words).filter(|_| !is_offered()) else {
            return Err(Box::new(question));
        };
        let is_free = question.choices.is_empty() && question.kind.is_free_text();
        // "Change the oil" is a fine answer to a free question.
        if matches!(&repair, Repair::Change(words) if is_free && !said.starts_with('/') && !words.is_empty() && self.named_answer(words).is_none())
        {
            return Err(Box::new(question));
        }
        Ok(self.carry_out(repair, question))
    }

    pub fn carry_out(&mut self, repair: Repair, question: Question) -> Stepped {
        let named = if let Repair::Change(words) = &repair {
            self.named_answer(words).or_else(|| self.mentioned_answer(words))
        } else {
            None
        };
        let (question, was_cancelling) = match question.purpose {
            Purpose::Cancel(earlier) => (*earlier, true),
            Purpose::Change(earlier) => (*earlier, false),
            _ => (question, false),
        };
        let question = Question { error: None, narrowed: Vec::new(), ..question };
        match repair {
            Repair::Cancel if was_cancelling => {
                self.say(&self.prompt("cancelled", &[]));
                self.end(super::Status::Cancelled, Some("cancelled in the conversation".to_owned()))
            }
            Repair::Cancel => self.put(self.plain_question(
                "cancel",
                "really_cancel",
                Type::Boolean,
                Purpose::Cancel(Box::new(question)),
            )),
            Repair::Skip => self.skip(question),
            Repair::Help => {
                let input = self.env.flow.declared.inputs.iter().find(|input| input.name == question.field);
                self.say(input.and_then(|input| input.help.as_deref()).unwrap_or_default());
                self.say(&self.prompt(if question.optional { "help_skip" } else { "help" }, &[]));
                self.put(question)
            }
            Repair::Back => match self.answered_marks().last() {
                Some((mark, _)) => Ok(self.rewind(*mark)),
                None => self.refuse(question, "cannot_go_back"),
            },
            Repair::Restart => self.restart(question),
            Repair::Change(_) if named.is_some() => self.change(question, named.as_deref()),
            Repair::Change(_) if !self.can_go_back() => self.refuse(question, "cannot_go_back"),
            Repair::Change(_) => {
                let choices = self.changeable();
                self.put(Question {
                    choices,
                    ..self.plain_question("change", "change_which", Type::String, Purpose::Change(Box::new(question)))
                })
            }
        }
    }

    fn refuse(&mut self, question: Question, prompt: &str) -> Stepped {
        self.put(Question { error: Some(self.prompt(prompt, &[])), ..question })
    }

    /// The questions that can be returned to, oldest first, each with its field.
    fn answered_marks(&self) -> Vec<(usize, &str)> {
        let marks = self.frame().trail.iter().enumerate().filter(|(_, mark)| !mark.sealed);
        let fields = marks.filter_map(|(index, mark)| Some((index, self.ask_step(&mark.step)?.1.field.as_str(), mark)));
        fields
            .filter(|(_, field, mark)| mark.undo.contains_key(*field))
            .map(|(index, field, _)| (index, field))
            .collect()
    }

    pub fn can_go_back(&self) -> bool {
        !self.answered_marks().is_empty()
    }

    pub fn mark_of(&self, field: &str) -> Option<usize> {
        self.answered_marks().into_iter().rfind(|(_, known)| *known == field).map(|(index, _)| index)
    }

    fn changeable(&self) -> Vec<Choice> {
        let mut fields: Vec<&str> = self.answered_marks().into_iter().map(|(_, field)| field).collect();
        let mut seen = std::collections::HashSet::new();
        fields.retain(|field| seen.insert(*field));
        let choice = |field: &str| Choice {
            description: self.var(field).map(|var| var.value.print(self.env.locale)),
            ..Choice::new(field, humanize(field))
        };
        fields.into_iter().map(choice).collect()
    }

    /// The answered field that some words name: by its name, its slot's labels, or its question.
    fn named_answer(&self, words: &str) -> Option<Text> {
        let passed = self.frame().vars.values().filter(|var| var.source.is_collected()).map(|var| &var.from);
        let marked = self.answered_marks().into_iter().map(|(mark, _)| &self.frame().trail[mark].step);
        let asks = passed.chain(marked).filter_map(|step| self.ask_step(step));
        let answered: std::collections::BTreeMap<_, _> = asks.map(|(_, ask)| (&ask.field, ask)).collect();
        let (mut by_name, mut by_label, mut by_question) = (Vec::new(), Vec::new(), Vec::new());
        for (field, ask) in answered {
            let labels = self
                .env
                .app
                .slot(field)
                .iter()
                .flat_map(|slot| &slot.labels)
                .chain(&ask.chip_prefix)
                .cloned()
                .collect::<Vec<_>>()
                .join(" ");
            by_name.push(Choice::new(field.clone(), humanize(field)));
            by_label.push(Choice::new(field.clone(), format!("{} {labels}", humanize(field))));
            by_question.push(Choice::new(field.clone(), ask.question().map_or("", |question| &question.source)));
        }
        [by_name, by_label, by_question]
            .into_iter()
            .filter(|_| !words.is_empty() && words.parse::<usize>().is_err())
            .find_map(|choices| {
                let Picked::These(found) = pick(words, &choices.iter().collect::<Vec<_>>(), None, self.hearing())
                else {
                    return None;
                };
                Some(choices[found[0]].value.canonical())
            })
    }

    /// The one answer whose name, or one of whose slot's labels, stands anywhere in the text.
    fn mentioned_answer(&self, text: &str) -> Option<Text> {
        let said = format!(" {} ", words(text).join(" "));
        let is_mentioned = |field: &&str| {
            let labels = self.env.app.slot(field).into_iter().flat_map(|slot| &slot.labels).map(String::as_str);
            labels.chain([*field]).any(|label| said.contains(&format!(" {} ", words(label).join(" "))))
        };
        let mut fields = self.answered_marks().into_iter().map(|(_, field)| field).filter(is_mentioned);
        fields.next().filter(|first| fields.all(|other| other == *first)).map(Text::from)
    }

    pub fn change(&mut self, question: Question, field: Option<&str>) -> Stepped {
        match field.and_then(|field| self.mark_of(field)) {
            Some(mark) => Ok(self.rewind(mark)),
            None => self.refuse(question, "cannot_change"),
        }
    }

    fn restart(&mut self, question: Question) -> Stepped {
        let first = self.answered_marks().first().map(|(index, _)| *index);
        match first {
            _ if !self.run.committed.is_empty() => self.refuse(question, "cannot_change"),
            Some(mark) => {
                self.rewind(mark);
                self.frame_mut().kept.clear();
                Ok(Next::Stay)
            }
            None => self.put(question),
        }
    }

    /// Returns to a question. What was set since is undone; later answers that did not depend on it are kept.
    pub fn rewind(&mut self, to: usize) -> Next {
        self.drop_branches();
        let marks = self.frame_mut().trail.split_off(to);
        let Some((step, ask)) = marks.first().and_then(|mark| self.ask_step(&mark.step)) else { return Next::Stay };
        let (depth, served) = (marks[0].depth, self.run.served().map(Text::from));
        for mark in marks.into_iter().rev() {
            let field = self
                .ask_step(&mark.step)
                .map(|(_, ask)| ask.field.as_str())
                .filter(|field| mark.undo.contains_key(*field) && !mark.sealed);
            let frame = self.frame_mut();
            if let Some(var) = field
                .and_then(|field| frame.vars.get(field))
                .filter(|var| !var.answers.iter().any(|answer| *answer == ask.field))
            {
                // A picked date or time is kept as its instant, which is what its choices hold.
                let instant = frame.vars.get(super::run::PICKED_INSTANT).filter(|instant| instant.from == mark.step);
                frame.kept.insert(mark.step, instant.unwrap_or(var).value.clone());
            }
            for (name, before) in mark.undo {
                match before {
                    Some(var) => frame.vars.insert(name, var),
                    None => frame.vars.remove(&name),
                };
            }
        }
        // The next pick may be another customer's record.
        if let Some(person) =
            served.filter(|served| self.run.served() != Some(served)).and_then(|served| self.env.world.person(&served))
        {
            self.frame_mut().kept.retain(|_, value| person.fields.iter().all(|(_, theirs)| !theirs.equals(value)));
        }
        self.forget(&ask.field, &step.id);
        self.frame_mut().loops.truncate(depth);
        self.go_to(Some(step.index));
        Next::Stay
    }

    /// Makes the `ask` step ask, whatever is known.
    fn forget(&mut self, field: &str, step: &str) {
        let frame = self.frame_mut();
        frame.kept.remove(step);
        frame.vars.insert(
            field.into(),
            super::Var {
                passed: vec![step.into()],
                ..super::Var::new(crate::value::Value::Null, Source::Answer, step)
            },
        );
    }

    /// Asks again for an answer that a tool refused. `None` if it cannot be.
    pub fn ask_again(&mut self, field: &str, reason: String) -> Option<Stepped> {
        let is_ask =
            |index: &usize| self.ask_step(&self.env.flow.steps[*index].id).filter(|(_, ask)| ask.field == field);
        let passed = self.var(field).and_then(|var| var.passed.last()).and_then(|id| self.ask_step(id));
        let ahead = self.env.flow.facts.setters.get(field).and_then(|steps| steps.iter().find_map(is_ask));
        // Past a committed write the flow cannot go back, and a value that was worked out from the answer would stay stale.
        let has_dependents = self.frame().vars.iter().any(|(name, var)| {
            if name == field {
                var.spent
            } else {
                var.source != Source::Pick && var.answers.iter().any(|answer| answer == field)
            }
        });
        self.frame_mut().refused = Some(reason);
        Some(match (self.mark_of(field), passed, ahead) {
            (Some(mark), ..) => Ok(self.rewind(mark)),
            (_, Some(_), _) if has_dependents => return None,
            (_, Some((step, ask)), _) => match self.question_of(step, ask) {
                Ok(question) => self.put(Question { purpose: Purpose::Again(step.id.as_str().into()), ..question? }),
                Err(fault) => Err(fault),
            },
            (.., Some((step, _))) => {
                self.forget(field, &step.id);
                Ok(Next::Stay)
            }
            // What a caller passed in is not the customer's to change.
            _ if has_dependents || self.run.caller.is_some() && self.run.inputs.get(field).is_some() => return None,
            _ => self.ask_for(field, None),
        })
    }
}

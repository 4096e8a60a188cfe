//! Showing a conversation, and getting the next reply from arguments, a pipe or a person.

use std::collections::VecDeque;
use std::io::{BufRead, IsTerminal, Read};

use anyhow::{Context, Result};
use console::Style;
use serde_json::Value as Json;

use super::out::{self, note, one_line, plain, say, styled};
use super::picker::{Picker, Picking};
use crate::Event;
use crate::source::limits;
use crate::understand::is_numbered;

pub enum Replies {
    Given(VecDeque<String>),
    Piped,
    Typed(Box<rustyline::DefaultEditor>),
}

fn choices_of(payload: &Json) -> &[Json] {
    payload["choices"].as_array().map_or(&[], Vec::as_slice)
}

fn label_of(choice: &Json) -> String {
    let parts = ["group", "label", "description"].map(|key| one_line(&plain(&choice[key])));
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" · ")
}

impl Replies {
    pub fn new(given: &[String], none: bool, as_json: bool) -> Result<Self> {
        Ok(match std::io::stdin().is_terminal() && std::io::stdout().is_terminal() && !as_json {
            _ if none || !given.is_empty() => Self::Given(given.iter().cloned().collect()),
            true => Self::Typed(Box::new(rustyline::DefaultEditor::new()?)),
            false => Self::Piped,
        })
    }

    pub fn is_typed(&self) -> bool {
        matches!(self, Self::Typed(_))
    }

    pub fn show(&self, event: &Event) {
        match event.kind.as_str() {
            "ask" => self.show_question(&event.payload()),
            "message" => {
                let payload = event.payload();
                say(&plain(&payload["text"]));
                choices_of(&payload)
                    .iter()
                    .for_each(|choice| styled(&format!("  › {}", label_of(choice)), &Style::new().cyan()));
            }
            "run.failed" if event.runs[2].is_none() => {
                let payload = event.payload();
                let (step, committed) =
                    (event.step.as_ref().map(|step| format!(" at `{step}`")), plain(&payload["committed"]));
                out::complain(&format!(
                    "{} failed{}: {}",
                    event.run_id().unwrap_or_default(),
                    step.unwrap_or_default(),
                    plain(&payload["error"])
                ));
                Some(committed)
                    .filter(|committed| !committed.is_empty())
                    .into_iter()
                    .for_each(|committed| note(&format!("Already done, and not undone: {committed}")));
            }
            _ => {}
        }
    }

    pub fn show_question(&self, question: &Json) {
        question["error"].as_str().into_iter().for_each(|error| styled(error, &Style::new().yellow()));
        styled(&plain(&question["text"]), &Style::new().bold());
        let choices = choices_of(question);
        let numbered = is_numbered(choices.iter().filter_map(|choice| choice["label"].as_str()));
        for (index, choice) in choices.iter().enumerate().filter(|_| !self.is_typed()) {
            say(&if numbered {
                format!("  {}. {}", index + 1, label_of(choice))
            } else {
                format!("  - {}", label_of(choice))
            });
        }
        let suggested = choices
            .iter()
            .find(|choice| choice["value"] == question["suggested"])
            .map_or(&question["suggested"], |choice| &choice["label"]);
        let hints = [
            Some(plain(&question["note"])),
            Some(format!("[{}]", plain(suggested))).filter(|_| !suggested.is_null() && !self.is_typed()),
        ];
        hints.into_iter().flatten().filter(|hint| !hint.is_empty()).for_each(|hint| styled(&hint, &Style::new().dim()));
    }

    /// `None` when the replies have run out, or the person has pressed Ctrl-C or Ctrl-D.
    pub fn next(&mut self, question: Option<&Json>, echo: bool) -> Result<Option<String>> {
        out::flush();
        let reply = match self {
            Self::Typed(editor) => return typed(editor, question.unwrap_or(&Json::Null)),
            Self::Given(replies) => replies.pop_front(),
            Self::Piped => {
                let mut line = String::new();
                let read = std::io::stdin()
                    .lock()
                    .take(limits::REPLY_BYTES as u64 + 8)
                    .read_line(&mut line)
                    .context("the reply could not be read")?;
                (read > 0).then(|| line.trim_start_matches('\u{feff}').trim_end_matches(['\n', '\r']).to_owned())
            }
        };
        reply.iter().filter(|_| echo).for_each(|reply| styled(&format!("> {}", one_line(reply)), &Style::new().dim()));
        Ok(reply)
    }
}

fn typed(editor: &mut rustyline::DefaultEditor, question: &Json) -> Result<Option<String>> {
    let choices = choices_of(question);
    if !choices.is_empty() {
        let labels: Vec<String> = choices.iter().map(label_of).collect();
        let first = choices.iter().position(|choice| choice["value"] == question["suggested"]).unwrap_or(0);
        let reply = match Picker::new(&labels, first, question["multiple"] == true).ask()? {
            Picking::These(picked) => {
                picked.iter().map(|index| plain(&choices[*index]["label"])).collect::<Vec<_>>().join("\n")
            }
            Picking::Typed(text) => text,
            Picking::Left => return Ok(None),
        };
        styled(&format!("> {}", one_line(&reply.replace('\n', ", "))), &Style::new().cyan());
        return Ok(Some(reply));
    }
    let suggested = one_line(&plain(&question["suggested"]));
    match editor.readline_with_initial("> ", (&suggested, "")) {
        Ok(line) => Ok(editor.add_history_entry(&line).map(|_| Some(line))?),
        Err(rustyline::error::ReadlineError::Interrupted | rustyline::error::ReadlineError::Eof) => Ok(None),
        Err(why) => Err(why.into()),
    }
}

//! What a case expects, against what happened.

use serde_json::{Value as Json, json};

use super::case::Step;
use super::play::Player;
use crate::runtime::Listing;
use crate::value::{Plain, Value};

type Checked = Result<(), String>;

/// Whole text, in which `...` stands for anything.
fn matches(pattern: &str, text: &str) -> bool {
    let mut pieces = pattern.trim().split("...").collect::<Vec<_>>().into_iter();
    let (Some(mut rest), last) = (text.trim().strip_prefix(pieces.next().unwrap_or_default()), pieces.next_back())
    else {
        return false;
    };
    let found_all = pieces.all(|piece| rest.split_once(piece).map(|(_, after)| rest = after).is_some());
    found_all && last.map_or(rest.is_empty(), |last| rest.ends_with(last))
}

/// Whether `found` has at least what `expected` has. Null expects that there is no value.
fn holds(expected: &Value, found: &Value) -> bool {
    match (expected, found) {
        (Value::Map(fields), Value::Map(_)) => {
            fields.iter().all(|(path, value)| holds(value, found.at(path).unwrap_or(&Value::Null)))
        }
        (Value::List(expected), Value::List(found)) => {
            expected.len() == found.len() && expected.iter().zip(found.iter()).all(|(a, b)| holds(a, b))
        }
        (Value::Text(pattern), Value::Text(text)) => matches(pattern, text),
        _ => expected.equals(found),
    }
}

fn check(is_so: bool, what: &str, expected: impl serde::Serialize, got: impl serde::Serialize) -> Checked {
    is_so.then_some(()).ok_or_else(|| format!("{what}\nexpected: {}\n     got: {}", json!(expected), json!(got)))
}

fn check_list(what: &str, expected: &[Plain], found: Vec<Value>) -> Checked {
    let (expected, found) =
        (Value::from(expected.iter().map(|item| item.0.clone()).collect::<Vec<_>>()), Value::from(found));
    check(holds(&expected, &found), what, expected.to_json(), found.to_json())
}

impl Player {
    pub fn question(&self) -> Json {
        let asked = self.recent.iter().rfind(|event| event.kind == "ask").map(|event| event.payload());
        asked.unwrap_or_default()
    }

    pub fn expect(&mut self, step: &Step) -> Checked {
        let question = if step.asks.is_some() || step.choices.is_some() || step.error.is_some() {
            self.question()
        } else {
            Json::Null
        };
        for (what, key, expected) in [
            ("the question differs", "text", &step.asks),
            ("the reason for asking again differs", "error", &step.error),
        ] {
            expected.iter().try_for_each(|expected| {
                check(
                    question[key].as_str().is_some_and(|text| matches(expected, text)),
                    what,
                    expected,
                    &question[key],
                )
            })?;
        }
        if let Some(expected) = &step.choices {
            let labels: Vec<&str> = question["choices"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(|choice| choice["label"].as_str())
                .collect();
            check(
                labels.len() == expected.len() && expected.iter().zip(&labels).all(|(a, b)| matches(a, b)),
                "the choices differ",
                expected,
                &labels,
            )?;
        }
        if let Some(expected) = &step.says {
            let said: Vec<(usize, Json)> = self
                .recent
                .iter()
                .enumerate()
                .skip(self.read)
                .filter(|(_, event)| event.kind == "message")
                .map(|(index, event)| (index, event.payload()["text"].take()))
                .collect();
            let found = said.iter().find(|(_, text)| text.as_str().is_some_and(|text| matches(expected, text)));
            check(
                found.is_some(),
                "this was not said",
                expected,
                said.iter().map(|(_, text)| text).collect::<Vec<_>>(),
            )?;
            self.read = found.map_or(self.read, |(index, _)| index + 1);
        }
        if let Some(secret) = &step.never_says {
            let found = self.transcript.iter().find(|line| !line.starts_with('>') && line.contains(secret));
            check(found.is_none(), "this was said", format!("no {secret}"), found)?;
        }
        if let Some(tool) = &step.calls {
            let calls: Vec<Json> = self
                .recent
                .iter()
                .filter(|event| event.kind == "tool.called")
                .map(|event| event.payload())
                .map(|call| json!({"tool": call["tool"], "with": call["params"]}))
                .collect();
            let is_it = |call: &Json| {
                call["tool"] == *tool && step.with.as_ref().is_none_or(|with| holds(&with.0, &(&call["with"]).into()))
            };
            check(
                calls.iter().any(is_it),
                "this was not called",
                json!({"tool": tool, "with": step.with.as_ref().map(|with| with.0.to_json())}),
                &calls,
            )?;
        }
        step.status.iter().try_for_each(|status| {
            check(self.turn.status == Some(*status), "the status differs", status, self.turn.status)
        })?;
        self.expect_stored(step).map_err(|why| why.to_string())?
    }

    fn expect_stored(&mut self, step: &Step) -> crate::Result<Checked> {
        let mut checks = Vec::new();
        for (entity, expected) in &step.records {
            let mut found = Vec::new();
            self.app.each_record(entity, &Listing::default(), &mut |record, _| found.push(record.into()))?;
            checks.push(check_list(&format!("the records of `{entity}` differ"), expected, found));
        }
        if let Some(expected) = &step.outbox {
            let entries = self.app.workspace.outbox(self.outbox_read, None, usize::MAX)?;
            self.outbox_read = entries.last().map_or(self.outbox_read, |entry| entry.id);
            checks.push(check_list(
                "the outbox differs",
                expected,
                entries.iter().map(|entry| (&json!(entry)).into()).collect(),
            ));
        }
        if let Some(Plain(expected)) = &step.output {
            let output = self.app.workspace.run(self.turn.run_id.as_deref().unwrap_or_default())?["output"].take();
            checks.push(check(holds(expected, &(&output).into()), "the output differs", expected.to_json(), output));
        }
        Ok(checks.into_iter().collect())
    }
}

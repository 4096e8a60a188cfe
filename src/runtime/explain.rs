//! A run as a report: its summary, its tree of steps, and where each parameter came from.

use std::collections::HashMap;

use serde_json::{Value as Json, json};

use super::{Result, Workspace};
use crate::bundle::versions;
use crate::engine::{Phase, Trace, Wait, WaitKind};
use crate::store::apps::DRAFT;
use crate::store::runs::RunRow;
use crate::store::{Tx, args};
use crate::value::{Id, Value};

fn wait_of(step: &str, wait: &Wait) -> Json {
    let mut shown = json!({"id": wait.id, "reason": wait.reason(), "step": step, "deadline": wait.deadline});
    let details = match &wait.kind {
        WaitKind::Question(question) => json!({"question": question.payload()}),
        WaitKind::Approval { message, payload, approver, .. } => {
            json!({"message": message, "payload": payload.to_json(), "approver": approver})
        }
        WaitKind::Event { name, matching } => json!({"event": name, "match": Value::from(matching.clone()).to_json()}),
        WaitKind::Child(child) => json!({"run_id": child.as_run()}),
        WaitKind::Call(call) => {
            json!({"tool": call.target.name(), "key": call.key, "message": if let Phase::Unknown(why) = &call.phase { Some(why) } else { None }})
        }
        _ => json!({}),
    };
    details.as_object().into_iter().flatten().for_each(|(key, value)| shown[key] = value.clone());
    shown
}

/// `names` keeps each version's app and number between calls.
pub(super) fn summary(tx: &Tx, row: &RunRow, names: &mut HashMap<Id, (String, String)>) -> Result<Json> {
    if let std::collections::hash_map::Entry::Vacant(slot) = names.entry(row.version) {
        let name = tx.row("SELECT name FROM apps WHERE id = ?1", args![row.conversation.app], |app| {
            Ok(app.text(0).trim_start_matches(DRAFT).to_owned())
        })?;
        slot.insert((name.unwrap_or_default(), versions::about(tx, row.version)?.version));
    }
    let (run, (app, version)) = (&row.run, &names[&row.version]);
    Ok(json!({
        "run_id": run.id.as_run(), "status": run.status, "flow": run.flow, "title": run.title, "app": app, "version": version,
        "person": row.person(), "started_by": run.identity.name, "surface": run.identity.surface(), "conversation": row.conversation.name,
        "root_run_id": run.root().as_run(), "parent_run_id": run.parent().map(Id::as_run),
        "parent_step": run.caller.as_ref().filter(|caller| !caller.isolated).map(|caller| &caller.step),
        "created_at": row.created, "updated_at": row.updated, "error": run.error,
        "waits": run.waits().map(|(step, wait)| wait_of(step, wait)).collect::<Vec<_>>(),
    }))
}

/// Each step that was taken, with the time from when it began to when it ended.
fn steps_of(tx: &Tx, row: &RunRow) -> Result<Vec<Json>> {
    let (mut steps, mut open) = (Vec::<Json>::new(), HashMap::<crate::value::Text, (usize, jiff::Timestamp)>::new());
    for (_, entry) in row.log(tx, 0)? {
        for Trace(step, outcome, micros) in entry.steps {
            let (index, began) = open.remove(&step).unwrap_or((steps.len(), entry.at));
            let took = entry.at.duration_since(began).as_millis_f64().max(0.0) + micros as f64 / 1000.0;
            steps.resize(steps.len().max(index + 1), Json::Null);
            steps[index] = json!({"step": step, "status": outcome, "at": began, "ms": took});
            open.extend((outcome == "waiting").then_some((step, (index, began))));
        }
    }
    open.values()
        .filter(|_| !row.run.status.is_live())
        .for_each(|(index, _)| steps[*index]["status"] = "cancelled".into());
    Ok(steps)
}

fn tree(tx: &Tx, row: &RunRow, names: &mut HashMap<Id, (String, String)>) -> Result<Json> {
    let mut shown = summary(tx, row, names)?;
    shown["called_by"] = json!(row.run.caller.as_ref().map(|caller| &caller.step));
    shown["inputs"] = Value::from(row.run.inputs.clone()).to_json();
    shown["output"] = row.run.output.to_json();
    shown["committed"] = json!(row.run.committed);
    shown["usage"] = json!(row.run.usage);
    let decisions = row.events_after(tx, 0)?.into_iter().filter(|event| event.kind == "approval.decided");
    shown["decisions"] = decisions.map(|event| json!({"step": event.step, "decision": event.payload()})).collect();
    shown["steps"] = steps_of(tx, row)?.into();
    shown["children"] =
        RunRow::children(tx, row.run.id)?.iter().map(|child| tree(tx, child, names)).collect::<Result<_>>()?;
    Ok(shown)
}

fn calls(tx: &Tx, row: &RunRow, into: &mut Vec<Json>) -> Result<()> {
    for event in row.events_after(tx, 0)?.into_iter().filter(|event| event.kind == "tool.called") {
        let called = event.payload();
        let parameter = |(name, origin): (&String, &Json)| {
            let value = name.split('.').fold(&called["params"], |value, key| &value[key]);
            json!({"name": name, "value": value, "source": origin["source"], "from": origin["from"], "trusted": origin["trusted"]})
        };
        let parameters: Vec<Json> = called["sources"].as_object().into_iter().flatten().map(parameter).collect();
        into.push(json!({
            "run_id": row.run.id.as_run(), "step": event.step, "tool": called["tool"], "parameters": parameters, "person": row.person(),
            "stripped": called["stripped"], "omitted": called["omitted"], "expand": called["expand"], "error": called["error"],
        }));
    }
    RunRow::children(tx, row.run.id)?.iter().try_for_each(|child| calls(tx, child, into))
}

impl Workspace {
    /// A run with its inputs, output, waits, steps and children.
    pub fn run(&self, run: &str) -> Result<Json> {
        self.runtime.read(|tx| tree(tx, &self.row(tx, run)?, &mut HashMap::new()))
    }

    /// What a run, and the children that it waits for, are waiting for.
    pub fn waits(&self, run: &str) -> Result<Vec<Json>> {
        let step_of = |row: &RunRow, wait: &Wait| {
            row.run.waits().find(|(_, own)| own.id == wait.id).map_or(String::new(), |(step, _)| step.to_owned())
        };
        Ok(self.waits_under(run)?.iter().map(|(row, wait)| wait_of(&step_of(row, wait), wait)).collect())
    }

    /// Each tool call of a run and its children: every parameter's value and source, and what was stripped or omitted.
    pub fn explain(&self, run: &str) -> Result<Vec<Json>> {
        let mut found = Vec::new();
        self.runtime.read(|tx| calls(tx, &self.row(tx, run)?, &mut found)).map(|()| found)
    }

    /// The flow that a run is of, in its own version.
    pub(crate) fn flow_of(&self, run: &str) -> Result<std::sync::Arc<crate::compile::Flow>> {
        self.runtime.read(|tx| {
            let row = self.row(tx, run)?;
            self.runtime.version(tx, row.conversation.app, row.version)?.flow(tx, &row.run.flow, &Default::default())
        })
    }
}

//! Finding faults with no cases: a breadth-first walk, so that each finding comes with its shortest conversation.

use std::collections::{BTreeMap, HashSet, VecDeque};

use serde_json::{Value as Json, json};

use super::case::Case;
use super::coverage::Coverage;
use super::invent::{self, CUSTOMERS, PRIVATE};
use super::play::{CODE, Player, Stage};
use super::record::as_yaml;
use super::suite::{Outcome, Suite, read_cases};
use crate::compile::{Flow, Tool};
use crate::model::{Expected, Surface};
use crate::runtime::Result;
use crate::source::SourceFile;
use crate::value::Type;

/// The most conversations tried for one flow, in one world, on one surface.
const PATHS: usize = 150;
const LONGEST: usize = 24;
const CHOICES: usize = 6;

fn parsed(case: &Json) -> Result<Case> {
    Ok(read_cases(&SourceFile::exact("case.yaml", as_yaml(case)))?.remove(0).0)
}

struct Explorer<'a> {
    stage: Stage<'a>,
    seed: usize,
    /// By file, line and fault, so that each is reported once.
    found: BTreeMap<(String, usize, String), (usize, Outcome)>,
}

pub fn explore(suite: &Suite, seed: u64) -> Result<Vec<Outcome>> {
    let (program, seed) = (&suite.program, (seed % 1000) as usize);
    let mut explorer = Explorer { stage: Stage::new(suite), seed, found: BTreeMap::new() };
    let people: serde_json::Map<_, _> = CUSTOMERS
        .iter()
        .map(|handle| ((*handle).to_owned(), json!({"email": format!("{handle}@example.com")})))
        .collect();
    let needed = program.app.settings.iter().filter(|(_, setting)| setting.required && setting.default.is_none());
    let settings: serde_json::Map<_, _> =
        needed.map(|(key, setting)| (key.clone(), invent::value(&setting.expected(), key, seed))).collect();
    let world = |records: serde_json::Map<String, Json>, empty: bool| json!({"name": "found by exploring", "as": null, "staff": null, "settings": settings, "people": people, "sample_data": false, "records": records, "mocks": invent::mocks(program, empty), "steps": [{"never_says": PRIVATE}]});
    // Rows that the entity's own rules refuse are left out, an entity at a time.
    let mut records = serde_json::Map::new();
    for (name, rows) in invent::records(program, seed) {
        records.insert(name.clone(), json!([]));
        for row in rows.as_array().into_iter().flatten() {
            let before = records[&name].clone();
            records[&name] = [before.as_array().cloned().unwrap_or_default(), vec![row.clone()]].concat().into();
            if explorer.stage.begin(&parsed(&world(records.clone(), false))?, false).is_err() {
                records[&name] = before;
            }
        }
    }
    let is_wanted = |flow: &Flow| {
        flow.declared.enabled
            && flow.is_conversation()
            && (flow.file.path.starts_with(&suite.within) || !suite.within.starts_with("workflows"))
    };
    for flow in program
        .compiled
        .iter()
        .filter_map(|compiled| compiled.runnable(&program.app).ok())
        .filter(|flow| is_wanted(flow))
    {
        let used = entities_of(&flow, suite);
        let mut own = records.clone();
        own.retain(|name, _| used.contains(name));
        for (mut case, surface) in [world(Default::default(), true), world(own, false)]
            .into_iter()
            .flat_map(|case| flow.surfaces.iter().map(move |surface| (case.clone(), *surface)))
        {
            case[if surface == Surface::Customer { "as" } else { "staff" }] =
                json!(if surface == Surface::Customer { CUSTOMERS[0] } else { "sam" });
            explorer.walk(&flow, case)?;
        }
    }
    Ok(explorer.found.into_values().map(|(_, outcome)| outcome).collect())
}

/// The entities that a flow uses, and those that they point to. With calls or agents, that may be any.
fn entities_of(flow: &Flow, suite: &Suite) -> HashSet<String> {
    let entities = &suite.program.app.entities;
    let reaches_out = flow.steps.iter().any(|step| ["call", "agent"].contains(&step.kind.name()));
    let mut pending: Vec<&str> = if reaches_out {
        entities.keys().map(String::as_str).collect()
    } else {
        flow.steps.iter().filter_map(|step| Some(step.entity()?.0)).collect()
    };
    let mut used = HashSet::new();
    while let Some(name) = pending.pop() {
        pending.extend(
            entities
                .get(name)
                .filter(|_| used.insert(name.to_owned()))
                .into_iter()
                .flat_map(|entity| entity.relations().map(|(_, target)| target)),
        );
    }
    used
}

impl Explorer<'_> {
    fn walk(&mut self, flow: &Flow, mut case: Json) -> Result<()> {
        let world = self.stage.begin(&parsed(&case)?, false)?;
        let (mut paths, mut covered, mut states) =
            (VecDeque::from([vec![json!({"run": flow.id()})]]), Coverage::default(), HashSet::new());
        for _ in 0..PATHS {
            let Some(path) = paths.pop_front() else { break };
            let is_customer = case["as"].is_string();
            case["steps"] = path
                .iter()
                .cloned()
                .chain([json!({"never_says": if is_customer { PRIVATE } else { "\u{fffd}" }})])
                .collect();
            let played = parsed(&json!({"name": "path", "steps": case["steps"]}))?;
            let mut player = world.copy()?;
            let failure = played.steps.iter().find_map(|step| player.step(step, false).err());
            let mut next = if failure.is_none() { self.moves(flow, &player, &case)? } else { Vec::new() };
            // Nobody insists on a refused answer while there is another to give.
            if player.question()["error"].is_string() && next.iter().any(|step| !path.contains(step)) {
                next.retain(|step| !path.contains(step));
            }
            let is_stuck = failure.is_none()
                && player.turn.status.is_some_and(|status| status.is_live())
                && (next.is_empty() || path.len() >= LONGEST);
            if let Some(fault) = failure
                .or(is_stuck.then(|| "a dead end: no reply, decision or time moves the run to an end".to_owned()))
            {
                self.note(flow, &mut case, &player, &fault, is_stuck);
                continue;
            }
            // A path is worth going on with if it stands somewhere new, or got there by something new.
            let state =
                json!([player.question()["text"], player.question()["error"], next, path.last(), player.turn.status])
                    .to_string();
            if covered.merge(player.coverage.clone()) | states.insert(state) {
                paths.extend(next.into_iter().map(|step| [path.clone(), vec![step]].concat()));
            }
        }
        Ok(())
    }

    fn note(&mut self, flow: &Flow, case: &mut Json, player: &Player, fault: &str, is_stuck: bool) {
        // The step may be in a flow that this one called or set off.
        let (program, id) = (&self.stage.suite.program, fault.split('`').nth(1).unwrap_or_default());
        let flow = [flow].into_iter().chain(program.flows()).find(|flow| flow.step_named(id).is_some()).unwrap_or(flow);
        let step = flow.step_named(id);
        // What a made-up response lacks says nothing about the flow, and a `fail` step is there on purpose.
        let from_outside = |name: &str| {
            flow.facts
                .setters
                .get(name)
                .into_iter()
                .flatten()
                .any(|index| matches!(flow.steps[*index].tool, Some(Tool::Http(_) | Tool::Operator(_))))
        };
        if fault.contains("printed") && fault.split(['`', '.']).nth(3).is_some_and(from_outside)
            || step.is_some_and(|step| step.kind.name() == "fail")
        {
            return;
        }
        let summary = if fault.starts_with("this was said") {
            "another customer's record was shown"
        } else {
            fault.lines().next().unwrap_or_default()
        };
        let (line, length) = (step.map_or(1, |step| flow.line_of(step)), player.transcript.len());
        let name = format!("{}: {summary}", flow.id());
        case["name"] = json!(name);
        case["steps"]
            .as_array_mut()
            .into_iter()
            .for_each(|steps| steps.extend(is_stuck.then(|| json!({"status": "completed"}))));
        let failure = Some(format!("Save this in tests/ to replay it:\n{}", as_yaml(case)));
        let outcome = Outcome {
            name,
            file: flow.file.shown.clone(),
            line,
            failure,
            transcript: player.transcript.clone(),
            seconds: 0.0,
        };
        let key = (flow.file.shown.clone(), line, summary.split(':').next().unwrap_or_default().to_owned());
        if self.found.get(&key).is_none_or(|(shortest, _)| length < *shortest) {
            self.found.insert(key, (length, outcome));
        }
    }

    /// What could be done next.
    fn moves(&self, flow: &Flow, player: &Player, case: &Json) -> Result<Vec<Json>> {
        let mut moves = Vec::new();
        for wait in player.waits()? {
            match wait["reason"].as_str().unwrap_or_default() {
                "question" => moves.extend(self.answers(flow, &wait["question"], player, case)),
                "approval" => moves.extend(["approve", "reject"].map(|verb| json!({verb: {"step": wait["step"]}}))),
                "handoff" | "attention" => moves.push(json!({"resolve": "done"})),
                "event" => moves.push(json!({"emit": wait["event"], "payload": wait["match"]})),
                _ => {}
            }
            let deadline = wait["deadline"].as_str().and_then(|deadline| deadline.parse::<jiff::Timestamp>().ok());
            moves.extend(
                deadline.map(
                    |deadline| json!({"advance": deadline.duration_since(player.app.runtime().now()).as_secs() + 1}),
                ),
            );
        }
        Ok(moves)
    }

    fn answers(&self, flow: &Flow, question: &Json, player: &Player, case: &Json) -> Vec<Json> {
        let (field, kind) = (
            question["field"].as_str().unwrap_or_default(),
            serde_json::from_value(question["type"].clone()).unwrap_or(Type::String),
        );
        let mut texts: Vec<Json> = question["choices"]
            .as_array()
            .into_iter()
            .flatten()
            .take(CHOICES)
            .map(|choice| choice["label"].clone())
            .collect();
        if question["file"] == true {
            return ["file.pdf", "file.png", "file.csv", "file.txt"].map(|name| json!({"upload": name})).into();
        } else if field == "code" && player.recent.iter().any(|event| event.kind == "challenge.sent") {
            texts.push(json!(CODE));
        } else if texts.is_empty() {
            let existing = self.existing(flow, field, case);
            let known = flow
                .facts
                .questions
                .get(field)
                .filter(|known| known.expected.kind == kind)
                .map_or(Expected::of(kind), |known| known.expected.clone());
            let needs_record =
                !existing.is_empty() || kind == Type::Relation || self.names_record(flow, field).is_some();
            let made_up = (0..2)
                .filter(|_| !needs_record)
                .take(if kind == Type::Boolean { 2 } else { 1 })
                .map(|number| invent::value(&known, field, self.seed + number));
            // Numbers on both sides of each one that the flow tests.
            let sources = flow
                .steps
                .iter()
                .flat_map(|step| step.expressions())
                .filter(|(_, test)| test.source.contains(field))
                .flat_map(|(_, test)| test.source.split(|c: char| !c.is_ascii_digit()));
            let edges = sources
                .filter_map(|digits| digits.parse::<i64>().ok())
                .flat_map(|number| [number - 1, number, number + 1])
                .chain([1])
                .filter(|_| kind.is_numeric());
            texts.extend(existing.into_iter().chain(made_up).chain(edges.map(Json::from)));
            texts.extend((needs_record && texts.is_empty()).then(|| json!("/cancel")));
        }
        texts.extend((field == "cancel").then(|| json!("yes")));
        texts.into_iter().map(|text| json!({"say": crate::value::Value::from(&text).canonical()})).collect()
    }

    /// The entity and field of the record that an answer has to name.
    fn names_record<'f>(&'f self, flow: &'f Flow, answer: &str) -> Option<(&'f str, &'f str)> {
        flow.steps.iter().find_map(|step| {
            let (name, operation) = step.entity()?;
            let (key, _) = step
                .mappings()
                .iter()
                .find(|(_, mapping)| matches!(mapping, crate::model::Mapping::Name(name) if name == answer))?;
            let field = operation.field_of(key).unwrap_or(key);
            match self.stage.suite.program.app.entities.get(name)?.field(field).and_then(|field| field.target()) {
                Some(target) => Some((target, "id")),
                None => (key == "id" || flow.facts.steps[step.index].single).then_some((name, field)),
            }
        })
    }

    /// For an answer that names a record: the customer's own, if it is they who talk, and then another's.
    fn existing(&self, flow: &Flow, answer: &str, case: &Json) -> Vec<Json> {
        let Some((entity, field)) = self.names_record(flow, answer) else { return Vec::new() };
        let rows = case["records"][entity].as_array().map_or(&[][..], Vec::as_slice);
        let codes = self.stage.suite.program.app.entities.get(entity).and_then(|entity| entity.allocate_code.as_ref());
        let name = |(index, row): (usize, &Json)| {
            row.get(field)
                .cloned()
                .or(codes.map(|codes| json!(format!("{}{}", codes.prefix, codes.start.unwrap_or(1) + index as i64))))
        };
        rows.iter().enumerate().filter(|(index, _)| *index < 2 || index + 1 == rows.len()).filter_map(name).collect()
    }
}

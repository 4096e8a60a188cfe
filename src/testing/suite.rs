//! An app with its cases.

use std::sync::Arc;

use serde::Serialize;

use super::case::{Case, CaseFile, Step};
use super::coverage::Coverage;
use super::play::{Played, Stage};
use crate::compile::{Program, in_parallel};
use crate::runtime::{Error, Result};
use crate::source::folder::{Location, Reach};
use crate::source::{Files, Node, Reader, SourceFile};

pub struct Suite {
    pub program: Program,
    /// The app without its tests.
    pub(super) files: Files,
    /// The part of the app that was asked for.
    pub(super) within: String,
}

/// How one case went.
#[derive(Serialize)]
pub struct Outcome {
    pub name: String,
    pub file: String,
    /// The line of the step that failed, or else of the case.
    pub line: usize,
    pub failure: Option<String>,
    pub transcript: Vec<String>,
    pub seconds: f64,
}

/// The file's cases, each with its node.
pub(super) fn read_cases(file: &Arc<SourceFile>) -> Result<Vec<(Case, Node)>> {
    let reader = Reader::strict(file);
    let root = reader.parse().unwrap_or_default();
    let cases = reader.read::<CaseFile>(&root).map(|found| found.cases).unwrap_or_default();
    for (case, node) in cases.iter().zip(root.at("cases").items()) {
        let (steps, mistake) = (node.at("steps").items(), |node: &Node, message: &str, help: &str| {
            reader.error("invalid-value", node.span, message, help)
        });
        if case.name.trim().is_empty() {
            mistake(node, "the case has no name", "add `name`");
        }
        if !steps
            .iter()
            .any(|step| Step::EXPECTATIONS.iter().any(|key| step.get(key).is_some_and(|expected| !expected.is_null())))
        {
            mistake(node, "the case expects nothing", "add a step such as `says`, `asks`, `records` or `status`");
        }
        for step in steps {
            if Step::ACTIONS.iter().filter(|key| step.get(key).is_some()).count() > 1 {
                mistake(step, "a step does one thing", "split it in two");
            }
            for (key, _) in step.entries().iter().filter(|(_, value)| value.is_null()) {
                mistake(key, "this key has no value", "give it one; `approve: {}` and `say: \"\"` are the empty ones");
            }
            for (key, needs) in
                Step::COMPANIONS.iter().filter(|(key, needs)| step.get(key).is_some() && step.get(needs).is_none())
            {
                mistake(step.key(key), &format!("`{key}` goes with `{needs}`"), "put them in one step");
            }
        }
    }
    let errors: Vec<_> = reader.take_findings().into_iter().filter(|finding| finding.is_error()).collect();
    if errors.is_empty() {
        Ok(cases.into_iter().zip(root.at("cases").items().iter().cloned()).collect())
    } else {
        Err(Error::Findings(errors))
    }
}

impl Suite {
    pub fn load(location: &Location) -> Result<Self> {
        let program = Program::compile(location.read(Reach::Runnable)?, Default::default());
        let files = program
            .files
            .iter()
            .filter(|(_, file)| file.folder() != "tests")
            .map(|(path, file)| (path.clone(), file.clone()))
            .collect();
        Ok(Self {
            program,
            files,
            within: if let Location::InApp(_, inner) = location { inner.clone() } else { String::new() },
        })
    }

    pub fn run(&self, filter: Option<&str>, crash: bool) -> Result<(Vec<Outcome>, Coverage)> {
        let mut cases = Vec::new();
        for file in self
            .program
            .files
            .values()
            .filter(|file| file.folder() == "tests" && file.is_yaml() && file.path.starts_with(&self.within))
        {
            cases.extend(
                read_cases(file)?
                    .into_iter()
                    .filter(|(case, _)| filter.is_none_or(|text| case.name.contains(text)))
                    .map(|(case, node)| (case, node, file)),
            );
        }
        let stage = Stage::new(self);
        let (mut outcomes, mut coverage) = (Vec::new(), Coverage::default());
        for ((case, node, file), played) in
            cases.iter().zip(in_parallel(&cases, |(case, ..)| play_twice(&stage, case, crash)))
        {
            let Played { failure, transcript, coverage: reached, seconds, .. } = played?;
            let at = failure.as_ref().and_then(|(step, _)| *step).map_or(node, |step| node.at("steps").item(step));
            coverage.merge(reached);
            outcomes.push(Outcome {
                name: case.name.clone(),
                file: file.shown.clone(),
                line: file.position(at.span.start).0,
                failure: failure.map(|(_, why)| why),
                transcript,
                seconds,
            });
        }
        Ok((outcomes, coverage))
    }
}

fn play_twice(stage: &Stage, case: &Case, crash: bool) -> Result<Played> {
    let calm = stage.play(case, false, crash)?;
    if !crash || calm.failure.is_some() {
        return Ok(calm);
    }
    let mut rough = stage.play(case, true, true)?;
    let all =
        |played: &Played| [played.transcript.clone(), played.records.clone(), vec!["(the end)".to_owned()]].concat();
    let differs = all(&calm)
        .into_iter()
        .zip(all(&rough))
        .find(|(a, b)| a != b)
        .map(|(a, b)| (None, format!("expected: {a}\n     got: {b}")));
    rough.failure =
        rough.failure.or(differs).map(|(step, why)| (step, format!("with restarts and repeated messages:\n{why}")));
    Ok(rough)
}

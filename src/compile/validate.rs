//! Checks files, apps and trees of apps, and applies what the author has silenced.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::program::in_parallel;
use super::{Catalog, Program, rules};
use crate::source::folder::{self, FLOWS, FileError, Location, Reach};
use crate::source::{Diagnostic, Files, Node, Reader, spelling};

/// The file, in an app's folder or any above it, that silences rules.
pub const CONFIG_FILE: &str = ".askflow.yaml";
const SILENCER: &str = "askflow: ignore";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Config {
    ignore: Vec<String>,
}

/// What validating some paths found.
#[derive(Debug, Default)]
pub struct Validation {
    /// In the order of their files and lines.
    pub findings: Vec<Diagnostic>,
    /// How many flow files were checked.
    pub flows: usize,
    /// The given paths that hold no flows.
    pub empty: Vec<PathBuf>,
}

/// Validates every flow and app under `paths`. It needs no database and no network.
pub fn validate(paths: &[PathBuf], catalog: &Catalog) -> Result<Validation, FileError> {
    let mut wanted: Vec<(Location, &PathBuf)> = Vec::new();
    for (path, found) in paths.iter().zip(in_parallel(paths, |path| folder::discover(path))) {
        wanted.extend(found?.into_iter().map(|location| (location, path)));
    }
    wanted.sort_by(|(a, _), (b, _)| a.root().cmp(b.root()));
    let apps: Vec<_> = wanted.chunk_by(|(a, _), (b, _)| a.root() == b.root()).collect();
    let (mut validation, mut filled) = (Validation::default(), std::collections::HashSet::new());
    for (group, checked) in apps.iter().zip(in_parallel(&apps, |group| check(group, catalog))) {
        let (findings, flows) = checked?;
        filled.extend(group.iter().map(|(_, path)| *path).filter(|_| flows > 0 || !findings.is_empty()));
        validation.findings.extend(findings);
        validation.flows += flows;
    }
    validation.empty = paths.iter().filter(|path| !filled.contains(path)).cloned().collect();
    validation.findings.sort_by(|a, b| (a.path(), a.span.start, a.rule).cmp(&(b.path(), b.span.start, b.rule)));
    validation.findings.dedup_by(|a, b| (a.path(), a.span, &a.message) == (b.path(), b.span, &b.message));
    Ok(validation)
}

/// Checks one app, and keeps the findings in the parts that were asked for.
fn check(parts: &[(Location, &PathBuf)], catalog: &Catalog) -> Result<(Vec<Diagnostic>, usize), FileError> {
    let (location, given) = &parts[0];
    let files = location.read(Reach::Runnable)?;
    if matches!(location, Location::LoneFlow(path) if path != *given) && !looks_like_flow(&files) {
        return Ok((Vec::new(), 0));
    }
    let is_wanted = |path: &str| {
        parts
            .iter()
            .any(|(location, _)| !matches!(location, Location::InApp(_, inner) if !Path::new(path).starts_with(inner)))
    };
    let flows = files.values().filter(|file| file.folder() == FLOWS && file.is_yaml() && is_wanted(&file.path)).count();
    let program = Program::compile(files, catalog.clone());
    let mut findings = program.findings();
    findings.retain(|finding| is_wanted(&finding.file.path) || finding.is_error() && finding.file.folder() != FLOWS);
    Ok((unsilenced(findings, location.root())?, flows))
}

/// Tells a flow from the other YAML files of a repository.
fn looks_like_flow(files: &Files) -> bool {
    files.values().any(|file| {
        !file.is_text()
            || file
                .text()
                .lines()
                .any(|line| line.starts_with("steps:") || line.starts_with('{') && line.contains("steps"))
    })
}

/// Drops the warnings and notes that a comment or a config file silences. An error stays: its flow would not run.
pub fn unsilenced(mut findings: Vec<Diagnostic>, root: &Path) -> Result<Vec<Diagnostic>, FileError> {
    let mut ignored = Vec::new();
    let absolute = std::path::absolute(root).map_err(FileError::at(root))?;
    for path in absolute
        .ancestors()
        .filter(|_| !findings.is_empty())
        .map(|folder| folder.join(CONFIG_FILE))
        .filter(|path| path.is_file())
        .collect::<Vec<_>>()
    {
        let reader = Reader::strict(&folder::read_file(&path, CONFIG_FILE.to_owned())?);
        let root = reader.parse().unwrap_or_default();
        ignored.extend(reader.read::<Config>(&root).unwrap_or_default().ignore);
        root.at("ignore").each_scalar("", &mut |_, node: &Node| {
            if let Some(name) = node.text().filter(|name| rules::all().all(|rule| rule.name != *name)) {
                reader.error(
                    "invalid-value",
                    node.span,
                    format!("there is no rule `{name}`"),
                    spelling::hint(name, rules::all().map(|rule| rule.name)),
                );
            }
        });
        findings.extend(reader.take_findings());
    }
    findings.retain(|finding| {
        let comment =
            finding.file.line_at(finding.span.start).0.rsplit_once('#').map_or("", |(_, comment)| comment.trim());
        let named =
            |names: &str| names.trim().is_empty() || names.split([' ', ',', '[', ']']).any(|name| name == finding.rule);
        finding.is_error()
            || !ignored.iter().any(|name| name == finding.rule) && !comment.strip_prefix(SILENCER).is_some_and(named)
    });
    Ok(findings)
}

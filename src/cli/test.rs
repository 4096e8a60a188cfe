//! `test`.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::Args;
use console::Style;
use serde_json::json;

use super::{Exit, Global, out};
use crate::source::folder;
use crate::testing::{self, Outcome, Suite};

#[derive(Args)]
pub struct Test {
    /// Case files, app folders, or trees of apps
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Run only the cases whose name holds this text
    #[arg(long, visible_alias = "name", value_name = "TEXT")]
    filter: Option<String>,
    /// Write a JUnit report
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// List the steps and branches that no case reached
    #[arg(long)]
    coverage: bool,
    /// Fail if fewer than this share of the steps are reached
    #[arg(long, value_name = "PERCENT", value_parser = clap::value_parser!(u8).range(0..=100))]
    min_coverage: Option<u8>,
    /// Run each case again with a restart at every commit and every message delivered twice
    #[arg(long)]
    crash: bool,
    /// Walk the flows with made-up records and answers, and report what goes wrong; needs no cases
    #[arg(long, conflicts_with_all = ["filter", "coverage", "min_coverage", "crash"])]
    explore: bool,
    /// What --explore's made-up values follow from
    #[arg(long, default_value_t = 1, requires = "explore")]
    seed: u64,
}

fn print(global: &Global, outcome: &Outcome) {
    match &outcome.failure {
        _ if global.json => out::json(outcome),
        None => out::raw(&format!("{} {}", Style::new().green().apply_to("ok  "), out::one_line(&outcome.name))),
        Some(failure) => {
            out::styled(
                &format!("FAIL {}\n  at {}:{}", outcome.name, outcome.file, outcome.line),
                &Style::new().red().bold(),
            );
            out::say(
                &outcome
                    .transcript
                    .iter()
                    .map(String::as_str)
                    .chain([""])
                    .chain(failure.lines())
                    .flat_map(str::lines)
                    .map(|line| format!("    {line}\n"))
                    .collect::<String>(),
            );
        }
    }
}

impl Test {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let (mut outcomes, mut is_covered, mut explored) = (Vec::new(), true, 0);
        for path in &self.paths {
            let suites: Vec<Suite> = folder::discover(path)?
                .iter()
                .filter(|found| found.root() == path || !matches!(found, folder::Location::LoneFlow(_)))
                .map(Suite::load)
                .collect::<crate::Result<_>>()?;
            let before = outcomes.len() + explored;
            for suite in &suites {
                let (found, coverage) = if self.explore {
                    (testing::explore(suite, self.seed)?, None)
                } else {
                    suite.run(self.filter.as_deref(), self.crash).map(|(found, coverage)| (found, Some(coverage)))?
                };
                explored += if self.explore { suite.program.flows().count() } else { 0 };
                found.iter().for_each(|outcome| print(global, outcome));
                outcomes.extend(found);
                let Some(report) = coverage
                    .filter(|_| self.coverage || self.min_coverage.is_some())
                    .map(|coverage| coverage.report(&suite.program))
                else {
                    continue;
                };
                is_covered &= report.reached * 100 >= report.steps * usize::from(self.min_coverage.unwrap_or(0));
                global.report(&json!({"coverage": report}), || {
                    report.missed.iter().map(|missed| format!("{missed}\n")).collect::<String>()
                        + &format!("coverage: {} of {} steps", report.reached, report.steps)
                });
            }
            if outcomes.len() + explored == before {
                bail!(
                    "{} holds no {}",
                    path.display(),
                    if self.explore {
                        "flows"
                    } else if self.filter.is_some() {
                        "cases that match the filter"
                    } else {
                        "cases; they go in an app's tests/"
                    }
                );
            }
        }
        if let Some(path) = &self.junit {
            std::fs::write(path, testing::junit(&outcomes)).with_context(|| path.display().to_string())?;
        }
        let failed = outcomes.iter().filter(|outcome| outcome.failure.is_some()).count();
        let summary = if self.explore {
            format!("flows explored: {explored}, findings: {failed}")
        } else {
            format!("{} passed, {failed} failed", outcomes.len() - failed)
        };
        global.report(&json!({"passed": outcomes.len() - failed, "failed": failed}), || summary);
        if !is_covered {
            out::complain("the coverage is below the minimum");
        }
        Ok(if failed == 0 && is_covered { Exit::Done } else { Exit::Failed })
    }
}

//! `validate`, `graph` and `schemas`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::{Args, ValueEnum};

use super::{Exit, Global, out};
use crate::compile::{Flow, Program, diagram, report};
use crate::model::{self, schema};
use crate::source::folder::{Location, Reach};
use crate::{Error, Level};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Human,
    Json,
    Sarif,
    Github,
}

#[derive(Args)]
pub struct Validate {
    /// Flow files, app folders, or trees of apps
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[arg(long, default_value = "human")]
    format: Format,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Picture {
    Mermaid,
    Svg,
}

#[derive(Args)]
pub struct Graph {
    /// A flow file, app folder, bundle file or installed app id
    target: String,
    /// The flow's id, where the target has several
    flow: Option<String>,
    /// [default: svg if --out ends in .svg, else mermaid]
    #[arg(long)]
    format: Option<Picture>,
    /// Write it to this file
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

impl Validate {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let checked = crate::validate(&self.paths, &global.config()?.commands.into_keys().collect())?;
        let count = |level: Level| checked.findings.iter().filter(|finding| finding.level == level).count();
        match if global.json && self.format == Format::Human { Format::Json } else { self.format } {
            Format::Json => out::json(&report::json(&checked.findings)),
            Format::Sarif => out::json(&report::sarif(&checked.findings)),
            Format::Github => checked.findings.iter().for_each(|finding| out::say(&report::github(finding))),
            Format::Human => {
                checked.findings.iter().for_each(|finding| out::finding(finding, false));
                out::say(&format!(
                    "flows: {}, errors: {}, warnings: {}, notes: {}",
                    checked.flows,
                    count(Level::Error),
                    count(Level::Warning),
                    count(Level::Note)
                ));
            }
        }
        if let Some(path) = checked.empty.first() {
            bail!("{} holds no flows", path.display());
        }
        Ok(if count(Level::Error) > 0 || self.strict && count(Level::Warning) > 0 { Exit::Failed } else { Exit::Done })
    }
}

impl Graph {
    pub fn run(self, global: &Global) -> Result<()> {
        let path = Path::new(&self.target);
        let (flows, inner) = if path.exists() && !crate::bundle::Package::is_at(path) {
            let location = Location::of(path)?;
            let program = Program::compile(location.read(Reach::Runnable)?, Default::default());
            let flows: Vec<_> = program.compiled.iter().filter_map(|compiled| compiled.flow.clone()).collect();
            if flows.is_empty() && !program.findings().is_empty() {
                return Err(Error::Findings(program.findings()).into());
            }
            (flows, if let Location::InApp(_, inner) = location { Some(inner) } else { None })
        } else {
            (global.app(&self.target)?.flows()?, None)
        };
        let is_named = |flow: &&std::sync::Arc<Flow>| {
            self.flow.as_ref().is_none_or(|id| flow.id() == id)
                && inner.as_ref().is_none_or(|inner| flow.file.path.starts_with(inner))
        };
        let [flow] = flows.iter().filter(is_named).collect::<Vec<_>>()[..] else {
            bail!("name one of the flows: {}", flows.iter().map(|flow| flow.id()).collect::<Vec<_>>().join(", "));
        };
        if self
            .out
            .as_ref()
            .and_then(|out| out.extension())
            .is_some_and(|ending| ["png", "jpg", "pdf"].iter().any(|other| ending == *other))
        {
            bail!("a graph is written as SVG or as Mermaid text");
        }
        let is_svg = self.format.map_or(
            self.out.as_ref().is_some_and(|out| out.extension().is_some_and(|ending| ending == "svg")),
            |format| format == Picture::Svg,
        );
        let picture = if is_svg { diagram::svg(flow) } else { diagram::mermaid(flow) };
        match &self.out {
            Some(out) => std::fs::write(out, picture).with_context(|| out.display().to_string())?,
            None => out::say(picture.trim_end()),
        }
        Ok(())
    }
}

pub fn write_schemas(folder: &Path) -> Result<()> {
    let schemas = [
        ("flow", schema::of::<model::flow::Declared>(true)),
        ("entity", schema::of::<model::Entity>(true)),
        ("manifest", schema::of::<model::Manifest>(true)),
        ("tool", schema::of::<model::http::HttpTool>(true)),
        ("connection", schema::of::<model::http::Connection>(true)),
        ("settings", schema::of::<model::manifest::SettingsFile>(true)),
        ("agent", schema::of::<model::Agent>(true)),
        ("test", schema::of::<crate::testing::CaseFile>(false)),
    ];
    std::fs::create_dir_all(folder).with_context(|| folder.display().to_string())?;
    for (name, schema) in schemas {
        let path = folder.join(format!("{name}.schema.json"));
        std::fs::write(&path, format!("{schema:#}\n")).with_context(|| path.display().to_string())?;
    }
    Ok(())
}

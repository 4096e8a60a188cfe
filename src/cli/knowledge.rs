use std::path::PathBuf;

use anyhow::Result;
use clap::Subcommand;

use super::{Global, open, out, pair};

#[derive(Subcommand)]
pub enum Knowledge {
    /// Add Markdown documents, YAML files of facts and FAQs, or single facts
    Add {
        #[arg(required_unless_present = "fact")]
        files: Vec<PathBuf>,
        #[arg(long, value_name = "NAME=VALUE", value_parser = pair)]
        fact: Vec<(String, String)>,
    },
    /// List the documents and facts
    List {
        /// Include this app's own
        #[arg(long, value_name = "TARGET")]
        app: Option<String>,
    },
    /// Show the passages that best match
    Search {
        #[arg(required = true)]
        words: Vec<String>,
        /// Include this app's own
        #[arg(long, value_name = "TARGET")]
        app: Option<String>,
        #[arg(long, default_value_t = 5)]
        limit: usize,
    },
    /// Remove a document or a fact, by the name that `list` shows
    Remove { source: String },
}

impl Knowledge {
    pub fn run(self, global: &Global) -> Result<()> {
        let workspace = global.workspace()?;
        let app_of = |target: Option<String>| target.map(|target| open(&workspace, &target, false)).transpose();
        match self {
            Self::Add { files, fact } => {
                files.iter().try_for_each(|file| workspace.add_knowledge(file))?;
                fact.iter().try_for_each(|(name, value)| workspace.add_fact(name, value))?;
            }
            Self::List { app } => out::list(
                global.json,
                &["source", "of", "passages", "facts"],
                &workspace.knowledge(app_of(app)?.as_ref())?,
                "The knowledge base is empty.",
            ),
            Self::Search { words, app, limit } => {
                for passage in workspace.search_knowledge(&words.join(" "), app_of(app)?.as_ref(), limit)? {
                    global.report(&passage, || {
                        format!("{} ({}, {})\n{}\n", passage.title, passage.source, passage.score, passage.text)
                    });
                }
            }
            Self::Remove { source } => workspace.remove_knowledge(&source)?,
        }
        Ok(())
    }
}

//! The command line: a thin client of the runtime.

mod apps;
mod authoring;
mod data;
mod knowledge;
mod market;
mod operate;
mod out;
mod people;
mod picker;
mod runs;
mod scaffold;
mod serve;
mod talk;
mod terminal;
mod test;
mod understand;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow};
use clap::{Args, CommandFactory, Parser, Subcommand};
use out::{note, say};

use crate::bundle::BundleError;
use crate::{App, Config, Error, Options, Runtime, Status, Workspace};

/// Runs business flows written in YAML.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit codes: 0 done, 1 failed or findings, 2 bad usage or input, 3 waiting, 4 refused."
)]
struct Cli {
    #[command(flatten)]
    global: Global,
    #[command(subcommand)]
    command: Command,
}

#[derive(Args)]
#[command(next_help_heading = "Global options")]
struct Global {
    /// A SQLite file or a postgres:// URL [default: askflow/askflow.db in your data folder]
    #[arg(long, global = true, env = "ASKFLOW_DB", hide_env_values = true, value_name = "PATH|URL")]
    db: Option<String>,
    /// The tenant
    #[arg(long, global = true, env = "ASKFLOW_TENANT", default_value = "default")]
    tenant: String,
    /// The tenant's workspace
    #[arg(long, global = true, env = "ASKFLOW_WORKSPACE", default_value = "default")]
    workspace: String,
    /// A fixed clock, such as 2030-01-31T09:00:00Z
    #[arg(long, global = true, value_name = "RFC3339")]
    now: Option<jiff::Timestamp>,
    /// The operator's commands and model [default: askflow/config.yaml in your config folder]
    #[arg(long, global = true, env = "ASKFLOW_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// Print JSON, one value a line
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Run one flow
    Run(talk::Run),
    /// Talk freely; the message picks the flow
    Chat(talk::Chat),
    /// Go on with a waiting run
    Resume(talk::Resume),
    /// Approve what a run is waiting for
    Approve(runs::Decide),
    /// Reject what a run is waiting for
    Reject(runs::Decide),
    /// Look at runs, and cancel, retry, resolve or prune them
    #[command(subcommand)]
    Runs(runs::Runs),
    /// Check flows and apps, without a database
    Validate(authoring::Validate),
    /// Run an app's conversation tests
    Test(test::Test),
    /// Show how replies are read: JSON Lines in and out
    Understand,
    /// Start an app or a flow
    #[command(subcommand)]
    New(scaffold::New),
    /// Draw a flow
    Graph(authoring::Graph),
    /// Write the JSON Schemas for editors
    Schemas {
        /// The folder to write them to
        folder: PathBuf,
    },
    /// List, import and export records
    #[command(subcommand)]
    Data(data::Data),
    /// List, change, export and erase people
    #[command(subcommand)]
    People(people::People),
    /// Manage and search the knowledge base
    #[command(subcommand)]
    Knowledge(knowledge::Knowledge),
    /// Raise a business event
    Emit(operate::Emit),
    /// Do what is due: timers, events and schedules
    Work(operate::Work),
    /// Show what was said outside a turn
    Outbox(operate::Outbox),
    /// Copy the whole store to a new SQLite file, or into an empty PostgreSQL database
    Backup {
        #[arg(value_name = "FILE|URL")]
        destination: String,
    },
    /// Show or change the workspace's timezone, locale and question_expiry_days
    Settings {
        /// A setting to change
        #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
        set: Vec<(String, String)>,
    },
    /// Make a signing key
    #[command(subcommand)]
    Key(market::Keys),
    /// Manage the keys whose apps may be installed
    #[command(subcommand)]
    Trust(market::Trust),
    /// Sign a flow file or an app folder in place
    Sign(market::Sign),
    /// Make a signed bundle of an app
    Pack(market::Pack),
    /// Check a signature, and name the signer
    Verify {
        /// A bundle, an app folder or a flow file
        path: PathBuf,
    },
    /// Add a bundle to a marketplace folder, or yank a version
    Publish(market::Publish),
    /// Search a marketplace
    Search(market::Search),
    /// Install or upgrade an app
    Install(apps::Install),
    /// List, show, configure, roll back and uninstall apps
    #[command(subcommand)]
    Apps(apps::Apps),
    /// Serve flows over HTTP, with a console
    Serve(serve::Serve),
    /// Manage the tokens for the HTTP API
    #[command(subcommand)]
    Token(serve::Tokens),
    /// Offer an app's flows as MCP tools, on standard input and output
    Mcp(serve::Mcp),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Done = 0,
    Failed = 1,
    Usage = 2,
    Waiting = 3,
    Refused = 4,
}

impl From<Option<Status>> for Exit {
    fn from(status: Option<Status>) -> Self {
        match status {
            None | Some(Status::Completed) => Self::Done,
            Some(status) if status.is_live() => Self::Waiting,
            Some(_) => Self::Failed,
        }
    }
}

fn pair(text: &str) -> Result<(String, String), String> {
    text.split_once('=')
        .map(|(key, value)| (key.to_owned(), value.to_owned()))
        .ok_or_else(|| "expected KEY=VALUE".to_owned())
}

fn object(text: &str) -> Result<serde_json::Map<String, serde_json::Value>, String> {
    serde_json::from_str(text).map_err(|why| format!("expected a JSON object: {why}"))
}

impl Global {
    fn config(&self) -> Result<Config> {
        let usual =
            || dirs::config_dir().map(|folder| folder.join("askflow/config.yaml")).filter(|path| path.is_file());
        let config = self
            .config
            .clone()
            .or_else(usual)
            .map(|path| Config::read(&path))
            .transpose()
            .map_err(|why| anyhow!(why))?;
        Ok(config.unwrap_or_default().with_environment())
    }

    fn embedder() -> Option<String> {
        std::env::var("ASKFLOW_EMBEDDER").ok().filter(|name| !name.is_empty())
    }

    fn runtime(&self) -> Result<Runtime> {
        let usual = || dirs::data_dir().map(|folder| folder.join("askflow/askflow.db").to_string_lossy().into_owned());
        let database = self
            .db
            .clone()
            .or_else(usual)
            .filter(|db| !db.is_empty())
            .context("there is no data folder; pass `--db FILE`")?;
        Ok(Runtime::open(
            &database,
            Options::default().config(self.config()?).now(self.now).embedder(Self::embedder()),
        )?)
    }

    fn workspace(&self) -> Result<Workspace> {
        Ok(self.runtime()?.workspace(&self.tenant, &self.workspace)?)
    }

    fn app(&self, target: &str) -> Result<App> {
        open(&self.workspace()?, target, false)
    }

    /// The command that starts with `words`, with the options that it needs to reach the same place.
    fn command(&self, words: &str) -> String {
        let from_environment = std::env::var("ASKFLOW_DB").ok() == self.db;
        let db = self.db.as_deref().filter(|_| !from_environment).map(|db| if db.contains('@') { "URL" } else { db });
        let named = [
            ("--db", db),
            ("--tenant", Some(&*self.tenant).filter(|name| *name != "default")),
            ("--workspace", Some(&*self.workspace).filter(|name| *name != "default")),
        ];
        let quoted = |value: &str| {
            if value.chars().all(|c| c.is_alphanumeric() || "-_./:".contains(c)) {
                value.to_owned()
            } else {
                format!("'{}'", value.replace('\'', r"'\''"))
            }
        };
        named
            .into_iter()
            .filter_map(|(flag, value)| Some(format!(" {flag} {}", quoted(value?))))
            .fold(format!("askflow {words}"), |command, option| command + &option)
    }

    /// Prints the value as JSON, or else the words.
    fn report(&self, value: &impl serde::Serialize, words: impl FnOnce() -> String) {
        if self.json { out::json(value) } else { say(&words()) }
    }
}

/// An installed app if there is one of that id, else a path. An uninstalled app's records can still be reached.
fn open(workspace: &Workspace, target: &str, require_signature: bool) -> Result<App> {
    match (workspace.find_app(target)?, Path::new(target).exists()) {
        (Some((app, false)), _) | (Some((app, true)), false) => Ok(app),
        (_, true) => Ok(workspace.draft(target, require_signature)?),
        (None, false) => {
            Err(Error::NotFound(format!("`{target}` is neither an installed app nor a file or folder")).into())
        }
    }
}

fn run(Cli { global, command }: Cli) -> Result<Exit> {
    let global = &global;
    match command {
        Command::Run(args) => return args.run(global),
        Command::Chat(args) => return args.run(global),
        Command::Resume(args) => return args.run(global),
        Command::Approve(args) => return args.run(global, true),
        Command::Reject(args) => return args.run(global, false),
        Command::Runs(args) => return args.run(global),
        Command::Validate(args) => return args.run(global),
        Command::Test(args) => return args.run(global),
        Command::Understand => return understand::run(global),
        Command::New(args) => args.run(),
        Command::Graph(args) => args.run(global),
        Command::Schemas { folder } => authoring::write_schemas(&folder),
        Command::Data(args) => args.run(global),
        Command::People(args) => args.run(global),
        Command::Knowledge(args) => args.run(global),
        Command::Emit(args) => args.run(global),
        Command::Work(args) => args.run(global),
        Command::Outbox(args) => args.run(global),
        Command::Backup { .. }
            if let Some(db) = global.db.as_ref().filter(|db| !db.contains("://") && !Path::new(db).exists()) =>
        {
            Err(anyhow!("there is no database {db}"))
        }
        Command::Backup { destination } => {
            Ok(global.runtime()?.back_up(&destination).map(|()| note("The store has been copied."))?)
        }
        Command::Settings { set } => Ok(global
            .workspace()?
            .configure(&set)
            .map(|settings| global.report(&settings, || out::fields(&settings)))?),
        Command::Key(args) => args.run(global),
        Command::Trust(args) => args.run(global),
        Command::Sign(args) => args.run(global),
        Command::Pack(args) => args.run(global),
        Command::Verify { path } => market::verify(global, &path),
        Command::Publish(args) => args.run(global),
        Command::Search(args) => args.run(global),
        Command::Install(args) => args.run(global),
        Command::Apps(args) => args.run(global),
        Command::Serve(args) => args.run(global),
        Command::Token(args) => args.run(global),
        Command::Mcp(args) => args.run(global),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "askflow", &mut script);
            say(&String::from_utf8_lossy(&script));
            Ok(())
        }
    }
    .map(|()| Exit::Done)
}

fn explain(error: anyhow::Error, as_json: bool) -> Exit {
    let error = error.downcast::<BundleError>().map_or_else(|other| other, |error| Error::from(error).into());
    let known = error.downcast_ref::<Error>();
    match known {
        Some(Error::Findings(findings)) => findings.iter().for_each(|finding| out::finding(finding, true)),
        _ => out::complain(&format!("{error:#}")),
    }
    if let (true, Some(Error::Inputs(inputs))) = (as_json, known) {
        out::json(inputs);
    }
    match known {
        Some(Error::Refused(_)) => Exit::Refused,
        Some(Error::Store(_)) => Exit::Failed,
        _ => Exit::Usage,
    }
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let as_json = cli.global.json;
    let exit = run(cli).unwrap_or_else(|error| explain(error, as_json));
    ExitCode::from(if out::flush() { exit } else { Exit::Failed } as u8)
}

//! `install` and `apps`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Args, Subcommand};

use super::market::trusted_index;
use super::{Global, out, pair};
use crate::bundle::Package;
use crate::{Binding, InstallOptions, Plan};

#[derive(Args)]
pub struct Install {
    /// A bundle file, or with --from an app's id and a version range
    #[arg(value_name = "BUNDLE|ID[@RANGE]")]
    what: String,
    /// The marketplace's folder or URL
    #[arg(long, value_name = "INDEX")]
    from: Option<String>,
    /// A setting; repeat it for each
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    set: Vec<(String, String)>,
    /// Load the app's sample records
    #[arg(long)]
    sample_data: bool,
    /// Check and show everything, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Allow a version below the installed one
    #[arg(long)]
    allow_downgrade: bool,
    /// Allow another signer than the installed version's
    #[arg(long)]
    allow_new_signer: bool,
}

#[derive(Subcommand)]
pub enum Apps {
    /// List the apps and drafts
    List,
    /// Show an app's versions, permissions, settings and connections
    Show { target: String },
    /// Change settings, or bind a connection
    Configure(Configure),
    /// Make the version before this one active again, keeping the data
    Rollback {
        id: String,
        /// An earlier version than that
        #[arg(long, value_name = "V")]
        to: Option<String>,
    },
    /// Stop an app from starting runs; its records stay
    Uninstall {
        /// An app's id, or a draft's path
        target: String,
        /// Remove its records and runs too, for good
        #[arg(long)]
        purge: bool,
    },
}

#[derive(Args)]
pub struct Configure {
    /// A flow file, app folder, bundle file or installed app id
    target: String,
    /// A setting; repeat it for each
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    set: Vec<(String, String)>,
    #[arg(long, value_name = "NAME")]
    connection: Option<String>,
    /// The connection's base URL
    #[arg(long, requires = "connection")]
    url: Option<String>,
    /// The environment variable that holds its secret
    #[arg(long, value_name = "VAR", requires = "connection", conflicts_with = "secret_file")]
    secret_env: Option<String>,
    /// The file that holds its secret
    #[arg(long, value_name = "FILE", requires = "connection")]
    secret_file: Option<PathBuf>,
    /// The environment variable that holds the key of its signed hooks [default: the secret]
    #[arg(long, value_name = "VAR", requires = "connection")]
    hook_secret_env: Option<String>,
}

fn report(global: &Global, plan: &Plan, verb: &str) {
    let mut details = serde_json::json!(plan);
    details
        .as_object_mut()
        .into_iter()
        .for_each(|fields| fields.retain(|key, _| !["id", "version", "changes"].contains(&key.as_str())));
    let changes: String = plan.changes.iter().map(|change| format!("\n  {change}")).collect();
    global.report(plan, || {
        format!(
            "{verb} {} {}.\n{}{}{changes}",
            plan.id,
            plan.version,
            out::fields(&details),
            if changes.is_empty() { "" } else { "\nchanges:" }
        )
    });
}

impl Install {
    pub fn run(self, global: &Global) -> Result<()> {
        let (Self { what, from, set: settings, sample_data, dry_run, allow_downgrade, allow_new_signer }, workspace) =
            (self, global.workspace()?);
        let package = match &from {
            None => Package::read(Path::new(&what))?,
            Some(market) => {
                let bar = out::progress("Downloading", None);
                trusted_index(&workspace, market)?.resolve(&what)?.download(market, &mut |done, size| {
                    bar.set_length(size.unwrap_or(done));
                    bar.set_position(done);
                })?
            }
        };
        let plan = workspace.install_package(
            &package,
            &InstallOptions { settings, sample_data, dry_run, allow_downgrade, allow_new_signer },
        )?;
        report(global, &plan, if dry_run { "Would install" } else { "Installed" });
        Ok(())
    }
}

impl Apps {
    pub fn run(self, global: &Global) -> Result<()> {
        let show = |app: &crate::App| app.describe().map(|about| global.report(&about, || out::fields(&about)));
        match self {
            Self::List => out::list(
                global.json,
                &["state", "version", "signer", "id"],
                &global.workspace()?.apps()?,
                "No app is installed.",
            ),
            Self::Show { target } => show(&global.app(&target)?)?,
            Self::Configure(Configure { target, set, connection, url, secret_env, secret_file, hook_secret_env }) => {
                let secret_file =
                    secret_file.map(std::path::absolute).transpose()?.map(|path| path.to_string_lossy().into_owned());
                let (app, binding) = (global.app(&target)?, Binding { url, secret_env, secret_file, hook_secret_env });
                app.configure(&set, connection.as_deref().map(|name| (name, &binding))).and_then(|()| show(&app))?;
            }
            Self::Rollback { id, to } => {
                report(global, &global.workspace()?.roll_back(&id, to.as_deref())?, "Rolled back to")
            }
            Self::Uninstall { target, purge } => {
                global.workspace()?.uninstall(&target, purge)?;
                out::note(if purge {
                    "Removed, with its records."
                } else {
                    "Uninstalled. Its records are kept, and its waiting runs can finish."
                });
            }
        }
        Ok(())
    }
}

//! `serve`, `token` and `mcp`.

use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};
use serde_json::json;

use super::talk::Who;
use super::{Global, open, out};

use crate::runtime::tokens::TokenRole;
use crate::server::{self, Push};

#[derive(Args)]
pub struct Serve {
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    listen: SocketAddr,
    /// Serve this source folder too, under its app id, and reload it when it changes
    #[arg(long, value_name = "PATH")]
    draft: Vec<PathBuf>,
    /// Push this workspace's outbox to this URL
    #[arg(long, value_name = "URL", requires = "outbox_secret_env")]
    outbox_url: Option<String>,
    /// The environment variable that holds the key that signs each push
    #[arg(long, value_name = "VAR", requires = "outbox_url")]
    outbox_secret_env: Option<String>,
    /// Log only the requests that fail
    #[arg(long)]
    quiet: bool,
}

#[derive(Subcommand)]
pub enum Tokens {
    /// Print a new token, once
    Create {
        #[arg(long)]
        role: TokenRole,
        /// The customer that a customer token is for
        #[arg(long, required_if_eq("role", "customer"), conflicts_with = "name")]
        person: Option<String>,
        /// The name that its runs and decisions are recorded under
        #[arg(long)]
        name: Option<String>,
    },
    /// List the tokens, without their secrets
    List,
    /// Revoke a token, by its id or by the token itself
    Revoke { token: String },
}

#[derive(Args)]
pub struct Mcp {
    /// A flow file, app folder, bundle file or installed app id
    target: String,
    #[command(flatten)]
    who: Who,
}

impl Serve {
    pub fn run(self, global: &Global) -> Result<()> {
        let secret = self
            .outbox_secret_env
            .map(|name| std::env::var(&name).with_context(|| format!("the environment variable {name} is not set")))
            .transpose()?;
        let push = self.outbox_url.zip(secret).map(|(url, secret)| Push { url, secret });
        let listener =
            std::net::TcpListener::bind(self.listen).with_context(|| format!("could not listen on {}", self.listen))?;
        Ok(server::serve(
            global.workspace()?,
            listener,
            server::Options { drafts: self.draft, push, quiet: self.quiet },
        )?)
    }
}

impl Tokens {
    pub fn run(self, global: &Global) -> Result<()> {
        let workspace = global.workspace()?;
        match self {
            Self::Create { role, person, name } => {
                ensure!(person.is_none() || role == TokenRole::Customer, "`--person` goes with `--role customer`");
                let (token, secret) = workspace.create_token(role, person.or(name).as_deref())?;
                global.report(&json!({"id": token.id, "token": secret}), || secret.clone());
            }
            Self::List => out::list(
                global.json,
                &["id", "role", "name", "created_at"],
                &workspace.tokens()?.iter().map(|(token, _)| json!(token)).collect::<Vec<_>>(),
                "There are no tokens.",
            ),
            Self::Revoke { token } => workspace.revoke_token(&token)?,
        }
        Ok(())
    }
}

impl Mcp {
    pub fn run(self, global: &Global) -> Result<()> {
        let app = open(&global.workspace()?, &self.target, false)?;
        let who = self.who.in_app(&app)?;
        Ok(server::mcp(app, who)?)
    }
}

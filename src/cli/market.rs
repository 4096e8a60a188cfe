//! Keys, signatures, bundles and marketplaces.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::{Args, Subcommand};
use serde_json::json;

use super::{Global, out};
use crate::bundle::index::{self, Index};
use crate::bundle::keys::{Key, fingerprint};
use crate::bundle::{self, Package};
use crate::source::folder::Location;
use crate::{Error, Workspace};

#[derive(Subcommand)]
pub enum Keys {
    /// Write NAME.key and NAME.pub
    New {
        #[arg(long, value_name = "NAME")]
        out: PathBuf,
    },
}

#[derive(Subcommand)]
pub enum Trust {
    /// Trust a public key
    Add {
        file: PathBuf,
        /// What to call it [default: the file's name]
        #[arg(long)]
        name: Option<String>,
    },
    /// List the trusted keys
    List,
    /// Stop trusting a key; its apps start no more runs
    Remove {
        /// Its name, fingerprint or file
        key: String,
    },
}

#[derive(Args)]
pub struct Signing {
    /// The private key [default: the PEM text in ASKFLOW_SIGNING_KEY]
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
}

#[derive(Args)]
pub struct Sign {
    /// An app folder or a flow file
    path: PathBuf,
    #[command(flatten)]
    signing: Signing,
}

#[derive(Args)]
pub struct Pack {
    #[command(flatten)]
    sign: Sign,
    #[arg(long, value_name = "BUNDLE")]
    out: PathBuf,
}

#[derive(Args)]
pub struct Publish {
    /// A bundle file; with --yank or --unyank, ID@VERSION
    bundle: String,
    /// The marketplace's folder
    #[arg(long, value_name = "DIR")]
    to: PathBuf,
    #[command(flatten)]
    signing: Signing,
    /// Keep ranges and searches from choosing this version
    #[arg(long, conflicts_with = "unyank")]
    yank: bool,
    /// Undo a yank
    #[arg(long)]
    unyank: bool,
}

#[derive(Args)]
pub struct Search {
    #[arg(default_value = "", hide_default_value = true)]
    word: String,
    /// The marketplace's folder or URL
    #[arg(long, value_name = "INDEX")]
    from: String,
}

impl Keys {
    pub fn run(self, global: &Global) -> Result<()> {
        let Self::New { out } = self;
        let (key, [private, public]) = Key::create(&out)?;
        let made = json!({"private": private, "public": public, "fingerprint": fingerprint(&key.signer())});
        global.report(&made, || out::fields(&made));
        Ok(())
    }
}

impl Trust {
    pub fn run(self, global: &Global) -> Result<()> {
        let workspace = global.workspace()?;
        match self {
            Self::Add { file, name } => {
                let name = name.unwrap_or_else(|| file.file_stem().unwrap_or_default().to_string_lossy().into());
                let fingerprint = workspace.trust(&file, &name)?;
                global.report(&json!({"name": name, "fingerprint": fingerprint}), || {
                    format!("Trusting {name} ({fingerprint}).")
                });
            }
            Self::List => {
                let keys: Vec<_> = workspace
                    .trusted_keys()?
                    .into_iter()
                    .map(|(name, fingerprint)| json!({"name": name, "fingerprint": fingerprint}))
                    .collect();
                out::list(global.json, &["name", "fingerprint"], &keys, "No key is trusted.");
            }
            Self::Remove { key } => workspace.distrust(&key)?,
        }
        Ok(())
    }
}

impl Sign {
    pub fn run(self, global: &Global) -> Result<()> {
        let (seal, path) = bundle::sign(&Location::of(&self.path)?, &Key::load(self.signing.key.as_deref())?)?;
        global.report(&seal, || format!("Signed {} {} in {}.", seal.id, seal.version, path.display()));
        Ok(())
    }
}

impl Pack {
    pub fn run(self, global: &Global) -> Result<()> {
        if !Package::is_name(&self.out) {
            bail!("a bundle's name cannot end in .yaml; the usual ending is .askflow");
        }
        if self.out.exists() && Package::read(&self.out).is_err() {
            bail!("{} is already there, and is not a bundle", self.out.display());
        }
        let seal =
            bundle::pack(&Location::of(&self.sign.path)?, &Key::load(self.sign.signing.key.as_deref())?, &self.out)?;
        global.report(&seal, || {
            format!("Packed {} {} into {} (checksum {}).", seal.id, seal.version, self.out.display(), seal.checksum)
        });
        Ok(())
    }
}

pub fn verify(global: &Global, path: &Path) -> Result<()> {
    let package =
        if Package::is_at(path) { Some(Package::read(path)?) } else { bundle::signed_folder(&Location::of(path)?)? };
    let seal = package.ok_or_else(|| Error::Refused(format!("{} is not signed", path.display())))?.seal;
    let (name, key) = (global.workspace()?.signer_name(&seal.signer)?, fingerprint(&seal.signer));
    let verified =
        json!({"id": seal.id, "version": seal.version, "checksum": seal.checksum, "signer": name, "fingerprint": key});
    global.report(&verified, || format!("{} {} is as {name} ({key}) signed it.", seal.id, seal.version));
    Ok(())
}

impl Publish {
    pub fn run(self, global: &Global) -> Result<()> {
        let key = Key::load(self.signing.key.as_deref())?;
        if self.yank || self.unyank {
            index::yank(&self.bundle, self.yank, &self.to, &key)?;
            out::note(&format!("{} is {}.", self.bundle, if self.yank { "yanked" } else { "offered again" }));
            return Ok(());
        }
        let entry = index::publish(Path::new(&self.bundle), &self.to, &key)?;
        global.report(&entry, || format!("Published {} {} to {}.", entry.id, entry.version, self.to.display()));
        Ok(())
    }
}

pub fn trusted_index(workspace: &Workspace, market: &str) -> Result<Index> {
    let index = Index::fetch(market)?;
    workspace
        .signer_name(&index.signer)
        .map(|_| index)
        .map_err(|why| anyhow::Error::from(why).context(format!("the index of {market}")))
}

impl Search {
    pub fn run(self, global: &Global) -> Result<()> {
        let index = trusted_index(&global.workspace()?, &self.from)?;
        let found: Vec<_> = index.search(&self.word).into_iter().map(|entry| json!(entry)).collect();
        out::list(global.json, &["id", "version", "name", "description"], &found, "Nothing was found.");
        Ok(())
    }
}

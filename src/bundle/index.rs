//! A marketplace: a static folder of bundles with a signed index.

use std::path::Path;

use semver::{Version, VersionReq};
use serde::{Deserialize, Serialize};

use super::keys::{Key, verifies};
use super::{BundleError, Package, Result, write_whole};
use crate::compile::Catalog;
use crate::source::folder::{FileError, read_at_most};
use crate::source::limits;
use crate::tools::client::download;

const INDEX_FILE: &str = "index.json";
const FORMAT: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    pub id: String,
    pub version: Version,
    pub name: String,
    pub description: String,
    pub checksum: String,
    /// It is no longer chosen by a range, nor found by a search.
    pub yanked: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Index {
    askflow: u32,
    pub apps: Vec<Entry>,
    pub signer: String,
    signature: String,
}

pub type Progress<'a> = &'a mut dyn FnMut(u64, Option<u64>);

/// A file of a marketplace, which is a folder or an `http(s)://` URL.
fn fetch(market: &str, file: &str, progress: Progress) -> Result<Vec<u8>> {
    let place = format!("{}/{file}", market.trim_end_matches(INDEX_FILE).trim_end_matches('/'));
    if !market.starts_with("http://") && !market.starts_with("https://") {
        return Ok(read_at_most(Path::new(&place), limits::BUNDLE_BYTES + 1)?);
    }
    let mut bytes = Vec::new();
    download(&place, limits::BUNDLE_BYTES, &mut bytes, progress).map(|()| bytes).map_err(BundleError::Invalid)
}

impl Entry {
    fn file(&self) -> String {
        format!("{0}/{0}-{1}.askflow", self.id, self.version)
    }

    /// The bundle, which must be the one that the index lists.
    pub fn download(&self, market: &str, progress: Progress) -> Result<Package> {
        let package = Package::parse(&fetch(market, &self.file(), progress)?)?;
        package.seal.check(&self.checksum).map(|()| package)
    }
}

impl Index {
    fn message(&self) -> String {
        format!(
            "askflow-index|{}",
            super::seal::sha256(serde_json_canonicalizer::to_string(&self.apps).expect("an index holds only text"))
        )
    }

    /// The index, with its signature checked. Whether its signer is trusted is another matter.
    pub fn fetch(market: &str) -> Result<Self> {
        let index: Self = serde_json::from_slice(&fetch(market, INDEX_FILE, &mut |_, _| {})?)
            .map_err(|why| BundleError::Untrusted(format!("the index of {market} is damaged: {why}")))?;
        if index.askflow != FORMAT
            || !verifies(&index.signer, &index.message(), &index.signature)
            || !index.apps.iter().all(|entry| crate::compile::App::is_id(&entry.id))
        {
            return Err(BundleError::Untrusted(format!("the signature of the index of {market} is not valid")));
        }
        Ok(index)
    }

    /// The newest version that fits `ID` or `ID@RANGE`. A bare version means exactly that one, yanked or not.
    pub fn resolve(&self, wanted: &str) -> Result<&Entry> {
        let (id, range) = wanted.split_once('@').unwrap_or((wanted, "*"));
        let exact = Version::parse(range).ok();
        let range = VersionReq::parse(range)
            .map_err(|why| BundleError::Invalid(format!("`{range}` is not a version range: {why}")))?;
        let versions = || self.apps.iter().filter(|entry| entry.id == id);
        let found = versions()
            .filter(|entry| {
                exact.as_ref().map_or(!entry.yanked && range.matches(&entry.version), |exact| *exact == entry.version)
            })
            .max_by_key(|entry| &entry.version);
        let published: Vec<String> = versions()
            .map(|entry| format!("{}{}", entry.version, if entry.yanked { " (yanked)" } else { "" }))
            .collect();
        found.ok_or_else(|| {
            BundleError::Invalid(format!(
                "the marketplace has nothing that fits `{wanted}`; published: {}",
                if published.is_empty() { "none".to_owned() } else { published.join(", ") }
            ))
        })
    }

    /// The newest version of each app that holds every word.
    pub fn search(&self, words: &str) -> Vec<&Entry> {
        let holds = |entry: &&Entry| {
            words
                .to_lowercase()
                .split_whitespace()
                .all(|word| format!("{} {} {}", entry.id, entry.name, entry.description).to_lowercase().contains(word))
        };
        self.apps
            .chunk_by(|a, b| a.id == b.id)
            .filter_map(|versions| versions.iter().rfind(|entry| !entry.yanked))
            .filter(holds)
            .collect()
    }

    /// Changes a folder's index, one publisher at a time, and signs it again.
    fn edit<T>(folder: &Path, key: &Key, change: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let lock = std::fs::create_dir_all(folder)
            .and_then(|()| std::fs::File::create(folder.join(".lock")))
            .map_err(FileError::at(folder))?;
        lock.lock().map_err(FileError::at(folder))?;
        let mut index = if folder.join(INDEX_FILE).exists() {
            Self::fetch(&folder.to_string_lossy())?
        } else {
            Self { askflow: FORMAT, signer: key.signer(), ..Self::default() }
        };
        if index.signer != key.signer() {
            return Err(BundleError::Untrusted(format!("the index in {} is signed by another key", folder.display())));
        }
        let changed = change(&mut index)?;
        index.apps.sort_by(|a, b| (&a.id, &a.version).cmp(&(&b.id, &b.version)));
        index.signature = key.sign(&index.message());
        write_whole(&folder.join(INDEX_FILE), |file| {
            Ok(serde_json::to_writer_pretty(std::io::BufWriter::new(file), &index)?)
        })?;
        Ok(changed)
    }
}

/// Adds a bundle. Publishing the same one again changes nothing; other content under its version is refused.
pub fn publish(bundle: &Path, folder: &Path, key: &Key) -> Result<Entry> {
    let package = Package::read(bundle)?;
    let manifest = package.compile(Catalog::new())?.app.manifest.map(|manifest| manifest.value).unwrap_or_default();
    let (seal, version) =
        (&package.seal, Version::parse(&package.seal.version).map_err(|why| BundleError::Invalid(why.to_string()))?);
    let (name, description) =
        (manifest.name.unwrap_or_else(|| seal.id.clone()), manifest.description.unwrap_or_default());
    let entry =
        Entry { id: seal.id.clone(), version, name, description, checksum: seal.checksum.clone(), yanked: false };
    Index::edit(folder, key, |index| {
        match index
            .apps
            .iter()
            .find(|known| known.id == entry.id && known.version.cmp_precedence(&entry.version).is_eq())
        {
            Some(known) if known.checksum == entry.checksum => Ok(known.clone()),
            Some(_) => Err(BundleError::Untrusted(format!(
                "{} {} is already published with other content; raise the version",
                entry.id, entry.version
            ))),
            None => {
                std::fs::create_dir_all(folder.join(&entry.id)).map_err(FileError::at(folder))?;
                write_whole(&folder.join(entry.file()), |file| {
                    std::io::copy(&mut std::fs::File::open(bundle)?, file).map(drop)
                })?;
                index.apps.push(entry.clone());
                Ok(entry)
            }
        }
    })
}

/// `wanted` is `ID@VERSION`.
pub fn yank(wanted: &str, yanked: bool, folder: &Path, key: &Key) -> Result<()> {
    Index::edit(folder, key, |index| {
        let entry = index.apps.iter_mut().find(|entry| format!("{}@{}", entry.id, entry.version) == wanted);
        entry
            .map(|entry| entry.yanked = yanked)
            .ok_or_else(|| BundleError::Invalid(format!("`{wanted}` is not published here; give ID@VERSION")))
    })
}

//! Signing in place, and the bundle file: one JSON document with the seal, the listing and every file.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use base64::prelude::*;
use serde::{Deserialize, Serialize};

use super::keys::Key;
use super::{BundleError, Listing, Result, Seal, write_whole};
use crate::compile::validate::unsilenced;
use crate::compile::{App, Catalog, Program};
use crate::source::folder::{FileError, Location, Reach, read_at_most};
use crate::source::{Files, SourceFile, limits};

const FORMAT: u32 = 1;
const SIGNATURE_FILE: &str = "askflow.sig";
/// A bundle holds data. Anything else may be code.
const DATA_EXTENSIONS: [&str; 17] = [
    "yaml", "yml", "md", "markdown", "txt", "csv", "tsv", "json", "jsonl", "xlsx", "png", "jpg", "jpeg", "gif", "webp",
    "ico", "pdf",
];

/// A bundle, or without `contents` a signature file.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    askflow: u32,
    seal: Option<Seal>,
    listing: Listing,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    contents: Vec<Content>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Content {
    path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    base64: Option<String>,
}

/// Files whose signature has been checked.
pub struct Package {
    pub seal: Seal,
    pub listing: Listing,
    pub files: Files,
}

impl Document {
    fn parse(bytes: &[u8], what: &str) -> Result<Self> {
        if bytes.len() > limits::BUNDLE_BYTES {
            return Err(BundleError::Invalid(format!(
                "the {what} is over the limit of {}",
                limits::size(limits::BUNDLE_BYTES)
            )));
        }
        let document: Self = serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes))
            .map_err(|why| {
                BundleError::Untrusted(format!(
                    "the {what} is {}, so it cannot be verified: {why}",
                    if why.is_eof() { "cut short" } else { "damaged" }
                ))
            })?;
        if document.askflow != FORMAT {
            return Err(BundleError::Invalid(format!(
                "the {what} has format {}, which this askflow does not read",
                document.askflow
            )));
        }
        Ok(document)
    }

    fn write(&self, path: &Path) -> Result<()> {
        let text = serde_json::to_string_pretty(self).expect("a bundle holds only text") + "\n";
        if text.len() > limits::BUNDLE_BYTES {
            return Err(BundleError::Invalid(format!(
                "the bundle would be over the limit of {}",
                limits::size(limits::BUNDLE_BYTES)
            )));
        }
        Ok(write_whole(path, |file| file.write_all(text.as_bytes()))?)
    }

    fn verify(self, files: Files) -> Result<Package> {
        let seal = self.seal.ok_or_else(|| BundleError::Untrusted("it is not signed".to_owned()))?;
        seal.check(&self.listing.checksum())?;
        let listing = Listing::of(&seal.id, &seal.version, &files);
        if listing != self.listing {
            let changes = self.listing.changes(&listing).join("\n  ");
            return Err(BundleError::Untrusted(format!(
                "{} {} is not as it was signed:\n  {changes}",
                seal.id, seal.version
            )));
        }
        Ok(Package { seal, listing, files })
    }
}

fn check_path(path: &str) -> Result<()> {
    let is_plain = |part: &str| {
        !part.is_empty() && !part.starts_with('.') && !part.contains(['\\', ':']) && !part.contains(char::is_control)
    };
    if path.len() > 2 * limits::NAME_BYTES || !path.split('/').all(is_plain) {
        return Err(BundleError::Invalid(format!(
            "the path {path:?} is absolute, climbs out of the app, or is not a plain path"
        )));
    }
    Ok(())
}

fn check_files(files: &Files) -> Result<()> {
    let mut seen = HashSet::new();
    for file in files.values() {
        check_path(&file.path)?;
        if !seen.insert(file.path.to_lowercase()) {
            return Err(BundleError::Invalid(format!("the path {} is there twice", file.path)));
        }
        let is_data =
            DATA_EXTENSIONS.contains(&file.extension().as_str()) || file.extension().is_empty() && file.is_text();
        if !is_data || file.bytes().starts_with(b"#!") {
            return Err(BundleError::Invalid(format!(
                "{} may be code or a key, and a bundle holds neither; move it out of the app",
                file.shown
            )));
        }
    }
    Ok(())
}

impl Package {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let mut document = Document::parse(bytes, "bundle")?;
        let mut files = Files::new();
        for Content { path, text, base64 } in std::mem::take(&mut document.contents) {
            check_path(&path)?;
            let bytes =
                text.map(String::into_bytes).xor(base64.and_then(|encoded| BASE64_STANDARD.decode(encoded).ok()));
            let file = SourceFile::exact(
                &path,
                bytes.ok_or_else(|| BundleError::Untrusted(format!("the content of {path} is damaged")))?,
            );
            if files.insert(path.clone(), file).is_some() {
                return Err(BundleError::Invalid(format!("the path {path} is there twice")));
            }
        }
        let package = document.verify(files)?;
        check_files(&package.files).map(|()| package)
    }

    pub fn read(path: &Path) -> Result<Self> {
        let size = path.metadata().map_err(FileError::at(path))?.len();
        if size > limits::BUNDLE_BYTES as u64 {
            return Err(BundleError::Invalid(format!(
                "{} is over the limit of {}",
                path.display(),
                limits::size(limits::BUNDLE_BYTES)
            )));
        }
        Self::parse(&read_at_most(path, limits::BUNDLE_BYTES + 1)?)
    }

    /// Whether a path is a bundle, as opposed to sources.
    pub fn is_at(path: &Path) -> bool {
        path.is_file() && Self::is_name(path)
    }

    pub fn is_name(path: &Path) -> bool {
        !crate::source::folder::is_yaml(path)
    }

    /// Compiles it, and refuses it if it has errors or is not the app that its seal names.
    pub fn compile(&self, catalog: Catalog) -> Result<Program> {
        let program = Program::compile(self.files.clone(), catalog);
        let errors: Vec<_> = program.findings().into_iter().filter(|finding| finding.is_error()).collect();
        if !errors.is_empty() {
            return Err(BundleError::Findings(errors));
        }
        if identity_of(&program)? != (self.seal.id.clone(), self.seal.version.clone()) {
            return Err(BundleError::Untrusted(
                "the manifest's id or version is not the one that was signed".to_owned(),
            ));
        }
        Ok(program)
    }
}

/// The manifest's id and version, or a lone flow's.
fn identity_of(program: &Program) -> Result<(String, String)> {
    let of_flow = || {
        let [only] = program.flows().collect::<Vec<_>>()[..] else { return None };
        let version = only
            .declared
            .version
            .as_ref()
            .map(|version| version.0.canonical().to_string())
            .filter(|version| semver::Version::parse(version).is_ok());
        Some((only.id().to_owned(), version.unwrap_or_else(|| "0.0.0".to_owned())))
    };
    let found =
        program.app.manifest.as_ref().map(|manifest| (manifest.id.clone(), manifest.version.clone())).or_else(of_flow);
    found.filter(|(id, _)| App::is_id(id) && program.flows().next().is_some()).ok_or_else(|| {
        BundleError::Invalid("an app needs a flow, and a manifest.yaml with an id and a version".to_owned())
    })
}

fn signature_path(location: &Location) -> PathBuf {
    if let Location::LoneFlow(path) = location {
        path.with_added_extension("sig")
    } else {
        location.root().join(SIGNATURE_FILE)
    }
}

/// Everything that a signature covers. Bundles that were packed into the folder are no part of it.
fn sources(location: &Location) -> Result<Files> {
    let mut files = location.read(Reach::Everything)?;
    files.retain(|path, file| {
        path != SIGNATURE_FILE && !(file.folder().is_empty() && file.bytes().starts_with(b"{\n  \"askflow\": "))
    });
    Ok(files)
}

fn sealed(program: &Program, key: &Key) -> Result<(Seal, Document)> {
    let (id, version) = identity_of(program)?;
    let listing = Listing::of(&id, &version, &program.files);
    let seal = Seal::new(&listing, key);
    Ok((seal.clone(), Document { askflow: FORMAT, seal: Some(seal), listing, contents: Vec::new() }))
}

/// Writes a signature file beside a lone flow, or into the app's folder.
pub fn sign(location: &Location, key: &Key) -> Result<(Seal, PathBuf)> {
    let (seal, document) = sealed(&Program::compile(sources(location)?, Catalog::new()), key)?;
    document.write(&signature_path(location)).map(|()| (seal, signature_path(location)))
}

/// The sources, verified, if they have a signature file.
pub fn signed_folder(location: &Location) -> Result<Option<Package>> {
    let Some(path) = Some(signature_path(location)).filter(|path| path.exists()) else { return Ok(None) };
    Document::parse(&read_at_most(&path, limits::BUNDLE_BYTES + 1)?, "signature file")?
        .verify(sources(location)?)
        .map(Some)
}

pub fn pack(location: &Location, key: &Key, out: &Path) -> Result<Seal> {
    let program = Program::compile(sources(location)?, Catalog::new());
    let mut findings = unsilenced(program.findings(), location.root())?;
    findings.retain(|finding| finding.is_error() || finding.rule == "secret-in-file");
    if !findings.is_empty() {
        return Err(BundleError::Findings(findings));
    }
    check_files(&program.files)?;
    let (seal, document) = sealed(&program, key)?;
    let content = |file: &std::sync::Arc<SourceFile>| Content {
        path: file.path.clone(),
        text: file.is_text().then(|| file.text().to_owned()),
        base64: (!file.is_text()).then(|| BASE64_STANDARD.encode(file.bytes())),
    };
    Document { contents: program.files.values().map(content).collect(), ..document }.write(out).map(|()| seal)
}

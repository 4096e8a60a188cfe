//! Finding apps on disk and reading them into memory.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use walkdir::WalkDir;

use super::{Files, SourceFile, limits};

pub const MANIFESTS: [&str; 2] = ["manifest.yaml", "manifest.yml"];
pub const FLOWS: &str = "workflows";
const APP_FOLDERS: [&str; 10] =
    [FLOWS, "entities", "tools", "connections", "settings", "agents", "knowledge", "data", "tests", "locales"];
/// Folders of build output, which a search for apps does not enter.
const BUILD_FOLDERS: [&str; 2] = ["node_modules", "target"];

/// A file that could not be read or written.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct FileError {
    path: PathBuf,
    cause: io::Error,
}

impl FileError {
    /// For `map_err`: says which file an I/O error is about.
    pub fn at(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self { path: path.to_owned(), cause }
    }
}

/// Where a flow or an app is on disk.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Location {
    App(PathBuf),
    /// A file inside an app: the app's folder, and the file's path in it.
    InApp(PathBuf, String),
    LoneFlow(PathBuf),
}

/// Which of a folder's files to read.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// The manifest and the folders that askflow acts on.
    Runnable,
    /// Every file that is not hidden: what a signature covers.
    Everything,
}

impl Location {
    pub fn of(path: &Path) -> Result<Self, FileError> {
        if path.metadata().map_err(FileError::at(path))?.is_dir() && !is_app_part(path) {
            return Ok(Self::App(path.to_owned()));
        }
        let absolute = path.canonicalize().map_err(FileError::at(path))?;
        for (levels, root) in absolute.ancestors().enumerate().skip(1) {
            let inner = slashed(absolute.strip_prefix(root).unwrap_or(&absolute));
            let top = inner.split('/').next().unwrap_or_default();
            if (APP_FOLDERS.contains(&top) || MANIFESTS.contains(&top)) && is_app(root) {
                let same = |given: &&Path| or_here(given).canonicalize().is_ok_and(|given| given == root);
                let root = path.ancestors().nth(levels).filter(same).map_or(root, or_here);
                return Ok(Self::InApp(root.to_owned(), inner));
            }
        }
        Ok(if path.is_dir() { Self::App(path.to_owned()) } else { Self::LoneFlow(path.to_owned()) })
    }

    /// The app's folder, or the lone flow's file.
    pub fn root(&self) -> &Path {
        let (Self::App(path) | Self::InApp(path, _) | Self::LoneFlow(path)) = self;
        path
    }

    /// Reads the whole app. A lone flow is an app of one file.
    pub fn read(&self, reach: Reach) -> Result<Files, FileError> {
        let root = self.root();
        if let Self::LoneFlow(path) = self {
            let inner = format!("{FLOWS}/{}.yaml", path.file_stem().unwrap_or_default().to_string_lossy());
            return Ok(Files::from([(inner.clone(), read_file(path, inner)?)]));
        }
        let wanted = |entry: &walkdir::DirEntry| {
            let name = entry.file_name().to_string_lossy();
            let runnable = entry.depth() != 1 || APP_FOLDERS.contains(&&*name) || MANIFESTS.contains(&&*name);
            entry.depth() == 0 || !name.starts_with('.') && (runnable || reach == Reach::Everything)
        };
        let (mut files, mut total) = (Files::new(), 0);
        for entry in WalkDir::new(root).into_iter().filter_entry(wanted) {
            let entry = entry.map_err(|error| FileError::at(root)(error.into()))?;
            let refuse = |why: String| Err(FileError::at(entry.path())(io::Error::other(why)));
            if entry.depth() > 0 && entry.path_is_symlink() {
                return refuse("an app may not hold links; copy the file in".to_owned());
            }
            if entry.file_type().is_file() {
                let inner = slashed(entry.path().strip_prefix(root).unwrap_or(entry.path()));
                let file = read_file(entry.path(), inner.clone())?;
                total += file.bytes().len();
                if total > limits::BUNDLE_BYTES {
                    return refuse(format!("the app is over the limit of {}", limits::size(limits::BUNDLE_BYTES)));
                }
                files.insert(inner, file);
            }
        }
        Ok(files)
    }
}

/// Every app under `path`, and every other YAML file, which may be a lone flow.
pub fn discover(path: &Path) -> Result<Vec<Location>, FileError> {
    let location = Location::of(path)?;
    if !matches!(location, Location::App(_)) {
        return Ok(vec![location]);
    }
    let mut found = Vec::new();
    let mut walk = WalkDir::new(path).sort_by_file_name().into_iter();
    while let Some(entry) = walk.next() {
        let entry = entry.map_err(|error| FileError::at(path)(error.into()))?;
        let name = entry.file_name().to_string_lossy();
        let passed_over = entry.depth() > 0 && (name.starts_with('.') || BUILD_FOLDERS.contains(&&*name));
        if entry.file_type().is_dir() && (passed_over || is_app(entry.path())) {
            walk.skip_current_dir();
            found.extend((!passed_over).then(|| Location::App(entry.path().to_owned())));
        } else if entry.file_type().is_file() && !passed_over && is_yaml(entry.path()) {
            found.push(Location::LoneFlow(entry.path().to_owned()));
        }
    }
    Ok(found)
}

/// Reads one file. An oversized one is cut just past its limit, which its parser then reports.
pub fn read_file(path: &Path, inner: String) -> Result<Arc<SourceFile>, FileError> {
    let limit = if is_yaml(Path::new(&inner)) { limits::YAML_BYTES } else { limits::BUNDLE_BYTES };
    let shown = slashed(path.strip_prefix(".").unwrap_or(path));
    let bytes = read_at_most(path, limit + 1)?;
    if bytes.len() > limit {
        let mut file = SourceFile::exact(&inner, bytes);
        if let Some(file) = Arc::get_mut(&mut file) {
            file.shown = shown;
        }
        return Ok(file);
    }
    Ok(SourceFile::saved(inner, shown, bytes))
}

pub fn read_at_most(path: &Path, limit: usize) -> Result<Vec<u8>, FileError> {
    let mut bytes = Vec::with_capacity(8192);
    File::open(path).and_then(|file| file.take(limit as u64).read_to_end(&mut bytes)).map_err(FileError::at(path))?;
    Ok(bytes)
}

fn is_app(folder: &Path) -> bool {
    MANIFESTS.iter().any(|name| folder.join(name).is_file()) || folder.join(FLOWS).is_dir()
}

fn is_app_part(folder: &Path) -> bool {
    !is_app(folder) && folder.file_name().is_some_and(|name| APP_FOLDERS.iter().any(|known| name == *known))
}

pub fn is_yaml(path: &Path) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case("yaml") || found.eq_ignore_ascii_case("yml"))
}

fn or_here(path: &Path) -> &Path {
    if path.as_os_str().is_empty() { Path::new(".") } else { path }
}

fn slashed(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

//! The source folders that are served beside the installed apps.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::{Api, log_fault};
use crate::runtime::{Result, Workspace};
use crate::source::folder::Location;
use crate::value::Id;

const POLL: Duration = Duration::from_millis(300);

pub struct Drafts {
    workspace: Workspace,
    /// The path, the name that it is served under, and its id.
    served: Vec<(PathBuf, String, Id)>,
}

/// Changes whenever a file of the app does.
fn stamps(path: &Path) -> Vec<(PathBuf, u64, Option<SystemTime>)> {
    let root = Location::of(path).map_or(path.to_owned(), |location| location.root().to_owned());
    let files = walkdir::WalkDir::new(root)
        .max_depth(4)
        .into_iter()
        .filter_entry(|entry| entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.'));
    files
        .flatten()
        .filter_map(|entry| entry.metadata().ok().map(|about| (entry.into_path(), about.len(), about.modified().ok())))
        .collect()
}

impl Drafts {
    pub fn open(workspace: &Workspace, paths: Vec<PathBuf>) -> Result<Self> {
        let open = |path: PathBuf| {
            workspace
                .draft(&path, false)
                .and_then(|app| Ok((path, app.read(|_, installed| Ok(installed.name().to_owned()))?, app.id)))
        };
        Ok(Self { workspace: workspace.clone(), served: paths.into_iter().map(open).collect::<Result<_>>()? })
    }

    pub fn names(&self, workspace: &Workspace) -> impl Iterator<Item = String> {
        let is_home = workspace.id == self.workspace.id;
        self.served.iter().filter(move |_| is_home).map(|(_, name, _)| name.clone())
    }

    pub fn find(&self, workspace: &Workspace, name: &str) -> Option<Id> {
        self.served.iter().find(|(_, known, _)| workspace.id == self.workspace.id && known == name).map(|(.., id)| *id)
    }

    /// An edit that cannot be loaded is logged, and the last version that could goes on being served.
    pub(super) fn watch(&self, api: &Api) {
        let mut known = vec![Vec::new(); self.served.len()];
        while !self.served.is_empty() && !api.is_stopping() {
            for ((path, ..), known) in self.served.iter().zip(&mut known) {
                if std::mem::replace(known, stamps(path)) != *known
                    && let Err(why) = self.workspace.draft(path, false)
                {
                    log_fault(&format!("{} was not reloaded: {why}", path.display()));
                }
            }
            std::thread::sleep(POLL);
        }
    }
}

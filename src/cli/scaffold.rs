//! `new app` and `new flow`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Subcommand;

use super::out;
use crate::compile::App;
use crate::source::folder::FLOWS;

const APP: [(&str, &str); 4] = [
    ("manifest.yaml", include_str!("templates/manifest.yaml")),
    ("entities/request.yaml", include_str!("templates/request.yaml")),
    ("workflows/leave-request.yaml", include_str!("templates/leave-request.yaml")),
    ("tests/leave-request.yaml", include_str!("templates/case.yaml")),
];

#[derive(Subcommand)]
pub enum New {
    /// Make a folder with a manifest, an entity, a flow and a test
    App { name: PathBuf },
    /// Make NAME.yaml, in workflows/ if this folder is an app
    Flow { name: PathBuf },
}

fn id_of(name: &Path) -> Result<String> {
    let id = name
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .trim_end_matches(".yaml")
        .to_lowercase()
        .replace(' ', "-");
    ensure!(App::is_id(&id), "`{}` cannot be a name; use letters, digits, `-` and `_`", name.display());
    Ok(id)
}

fn create(path: &Path, template: &str, id: &str) -> Result<()> {
    let text = template.replace("NEW_ID", id).replace("NEW_NAME", &crate::value::humanize(id));
    let made =
        path.parent().into_iter().try_for_each(std::fs::create_dir_all).and_then(|()| std::fs::File::create_new(path));
    made.and_then(|mut file| file.write_all(text.as_bytes())).with_context(|| path.display().to_string())
}

impl New {
    pub fn run(self) -> Result<()> {
        let path = match self {
            Self::App { name } => {
                ensure!(
                    !name.read_dir().is_ok_and(|mut entries| entries.next().is_some()),
                    "{} is already there",
                    name.display()
                );
                APP.iter()
                    .try_for_each(|(path, template)| create(&name.join(path), template, &id_of(&name)?))
                    .map(|()| name)?
            }
            Self::Flow { name } => {
                let folder = name
                    .parent()
                    .filter(|folder| *folder != Path::new(""))
                    .or(Some(Path::new(FLOWS)).filter(|flows| flows.is_dir()));
                let path = folder.unwrap_or(Path::new("")).join(format!("{}.yaml", id_of(&name)?));
                create(&path, include_str!("templates/flow.yaml"), &id_of(&name)?).map(|()| path)?
            }
        };
        out::say(&format!("Created {0}. Try it: askflow run {0}", path.display()));
        Ok(())
    }
}

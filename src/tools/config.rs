use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::source::folder::read_file;
use crate::source::{Diagnostic, Reader};

/// The operator's configuration: what no app may bring with it.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Config {
    pub(crate) commands: BTreeMap<String, Command>,
    /// The command that sends one-time codes.
    pub(crate) code_sender: Option<String>,
    pub(crate) model: Option<Endpoint>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Command {
    /// The program and its arguments. No shell is involved.
    pub run: Vec<String>,
    #[serde(default)]
    pub idempotent: bool,
    /// The environment variables that it may see, beside `PATH`, `HOME` and `LANG`.
    #[serde(default)]
    pub env: Vec<String>,
    /// The configuration's folder, in which it runs.
    #[serde(skip)]
    pub folder: PathBuf,
}

/// An OpenAI-compatible endpoint.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Endpoint {
    /// What comes before `/chat/completions`.
    pub url: String,
    #[serde(default)]
    pub name: String,
    pub key_env: Option<String>,
    /// Whether it is shown the replies that the rules cannot read.
    #[serde(default)]
    pub reads_replies: bool,
}

impl Config {
    /// Reads a configuration file.
    pub fn read(path: &Path) -> Result<Self, String> {
        let file = read_file(path, "config.yaml".to_owned()).map_err(|why| why.to_string())?;
        let explain = |errors: Vec<Diagnostic>| {
            errors.iter().map(|error| format!("{error}; {}", error.help)).collect::<Vec<_>>().join("\n")
        };
        let mut config: Self = Reader::strict(&file).whole().map_err(explain)?;
        let folder =
            std::path::absolute(path).ok().and_then(|path| Some(path.parent()?.to_owned())).unwrap_or_default();
        config.commands.values_mut().for_each(|command| command.folder.clone_from(&folder));
        Ok(config)
    }

    /// Lets `ASKFLOW_MODEL_URL` and `ASKFLOW_MODEL` name the model.
    pub fn with_environment(mut self) -> Self {
        if let Ok(url) = std::env::var("ASKFLOW_MODEL_URL") {
            self.model.get_or_insert_default().url = url;
        }
        if let Some((endpoint, name)) = self.model.as_mut().zip(std::env::var("ASKFLOW_MODEL").ok()) {
            endpoint.name = name;
        }
        self
    }
}

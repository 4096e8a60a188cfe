use anyhow::Result;
use clap::Subcommand;

use super::{Global, out, pair};

#[derive(Subcommand)]
pub enum People {
    /// List people, or those that a handle, name, email or phone finds
    List { search: Option<String> },
    /// Show a profile, with its tags and timeline
    Show { person: String },
    /// Create or change a profile
    #[command(visible_alias = "add")]
    Set {
        person: String,
        #[arg(long)]
        name: Option<String>,
        #[arg(long)]
        email: Option<String>,
        #[arg(long)]
        phone: Option<String>,
        /// Any other field; an empty value removes it
        #[arg(long, value_name = "FIELD=VALUE", value_parser = pair)]
        set: Vec<(String, String)>,
        /// Vouch for the given fields, so that HTTP tools may use them
        #[arg(long)]
        verified: bool,
    },
    /// Print everything that is held on a person, as JSON
    Export { person: String },
    /// Remove a person, with their records, runs and messages, for good
    Erase { person: String },
}

impl People {
    pub fn run(self, global: &Global) -> Result<()> {
        let workspace = global.workspace()?;
        let profile = match self {
            Self::Show { person } => workspace.person(&person)?,
            Self::Set { person, name, email, phone, mut set, verified } => {
                set.extend(
                    [("name", name), ("email", email), ("phone", phone)]
                        .into_iter()
                        .filter_map(|(field, value)| Some((field.to_owned(), value?))),
                );
                workspace.set_person(&person, &set, verified)?
            }
            Self::List { search } => {
                return Ok(workspace.people(search.as_deref()).map(|people| {
                    out::list(global.json, &["id", "name", "email", "phone", "tags"], &people, "Nobody was found.")
                })?);
            }
            Self::Export { person } => return Ok(workspace.export_person(&person).map(|held| out::json(&held))?),
            Self::Erase { person } => workspace.erase_person(&person)?,
        };
        global.report(&profile, || out::fields(&profile));
        Ok(())
    }
}

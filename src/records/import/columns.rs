//! What each column of a file stands for.

use super::{ImportOptions, Problem};
use crate::model::{Entity, Field};
use crate::records::export::{FORMULA_STARTS, GUARD};
use crate::source::spelling;
use crate::value::{Text, Type, Value, simplified};

const CONTACT_HEADINGS: [(&str, Type, &[&str]); 3] = [
    (
        "name",
        Type::String,
        &["name", "customer", "customername", "client", "clientname", "fullname", "contact", "contactname"],
    ),
    (
        "phone",
        Type::Phone,
        &["phone", "phonenumber", "phoneno", "mobile", "mobilenumber", "telephone", "tel", "customerphone", "whatsapp"],
    ),
    ("email", Type::Email, &["email", "emailaddress", "mail", "customeremail"]),
];
const KEPT: [(&str, Type); 5] = [
    ("id", Type::String),
    ("version", Type::Integer),
    ("created_at", Type::Datetime),
    ("updated_at", Type::Datetime),
    ("deleted_at", Type::Datetime),
];

pub enum Column<'a> {
    /// A declared field, which may be a part of the owner's profile too.
    Field(&'a Field, Option<&'static str>),
    /// One of the store's own fields, from an export.
    Kept(&'static str, Type),
    /// A part of the owner's profile.
    Contact(&'static str, Type),
    /// The owner's handle.
    Owner,
    Undeclared(Text),
    Ignored,
}

pub struct Columns<'a> {
    entity: &'a Entity,
    options: &'a ImportOptions,
    headings: Vec<Text>,
    roles: Vec<Column<'a>>,
    exported: bool,
}

/// A heading without its case, spacing and punctuation.
fn bare(heading: &str) -> Text {
    simplified(heading).chars().filter(|c| c.is_alphanumeric() || *c == '#').collect()
}

impl<'a> Columns<'a> {
    pub fn new(entity: &'a Entity, options: &'a ImportOptions) -> Self {
        Self { entity, options, headings: Vec::new(), roles: Vec::new(), exported: false }
    }

    pub fn role(&self, heading: &str) -> Option<Column<'a>> {
        let (entity, word) = (self.entity, bare(heading));
        let by = |names: fn(&Field) -> Vec<&str>| {
            entity.fields.iter().find(|field| names(field).into_iter().any(|name| bare(name) == word))
        };
        let field = by(|field| vec![&field.name]).or_else(|| {
            by(|field| {
                field
                    .import_synonyms
                    .iter()
                    .chain(&field.label)
                    .map(String::as_str)
                    .chain(field.name.strip_suffix("_id"))
                    .collect()
            })
        });
        let contact = CONTACT_HEADINGS.iter().find(|(.., names)| entity.owned && names.contains(&word.as_str()));
        Some(match field {
            _ if word.is_empty() || self.options.ignore.iter().any(|ignored| bare(ignored) == word) => Column::Ignored,
            _ if entity.owner_field().is_some_and(|owner| bare(owner) == word) => Column::Owner,
            Some(field) if Some(field.name.as_str()) != entity.owner_field() => {
                let part = contact.map(|(part, ..)| *part).filter(|_| entity.scope.is_some() && !self.exported);
                Column::Field(
                    field,
                    part.filter(|part| *part == "name" || matches!(field.kind, Type::Email | Type::Phone)),
                )
            }
            _ if let Some((name, kind)) = KEPT.into_iter().find(|(name, _)| bare(name) == word) => {
                Column::Kept(name, kind)
            }
            _ if let Some(code) = entity.code_field().filter(|code| bare(code) == word) => {
                Column::Undeclared(code.into())
            }
            _ if let Some((part, kind, _)) = contact.filter(|_| !self.exported) => Column::Contact(part, *kind),
            Some(_) => Column::Owner,
            None => return None,
        })
    }

    pub fn is_known(&self, heading: &str) -> bool {
        self.entity.schemaless && !heading.is_empty()
            || self.role(heading).is_some_and(|role| !matches!(role, Column::Ignored))
    }

    /// Takes up a row's headings, if they are not those of the row before.
    pub fn fit(&mut self, cells: &[(Text, Value)]) -> Result<(), Vec<Problem>> {
        if self.headings.iter().eq(cells.iter().map(|(heading, _)| heading)) {
            return Ok(());
        }
        self.headings = cells.iter().map(|(heading, _)| heading.clone()).collect();
        self.exported = ["id", "version"].iter().all(|name| self.headings.iter().any(|heading| heading == name));
        let (mut problems, mut taken) = (Vec::new(), std::collections::HashMap::new());
        let mut problem = |heading: &Text, cause: String| {
            problems.push(Problem { row: None, column: Some(heading.to_string()), cause })
        };
        self.roles = Vec::new();
        for heading in &self.headings {
            let role = self.role(heading).unwrap_or_else(|| {
                if !self.exported && !self.options.keep_unknown && !self.entity.schemaless || crate::model::is_reserved(heading) {
                    let hint = spelling::hint(&heading.to_lowercase().replace(' ', "_"), self.entity.fields.iter().map(|field| field.name.as_str()));
                    problem(heading, format!("`{}` has no such field ({hint}). Rename the column, or pass `--ignore` or `--keep-unknown`.", self.entity.id));
                }
                Column::Undeclared(heading.clone())
            });
            if let Some(other) = role.name().and_then(|name| taken.insert(name.to_owned(), heading)) {
                problem(heading, format!("the column `{other}` fills the same field. Leave one out with `--ignore`."));
            }
            self.roles.push(role);
        }
        if problems.is_empty() { Ok(()) } else { Err(problems) }
    }

    pub fn roles(&self) -> &[Column<'a>] {
        &self.roles
    }

    /// Whether `data export` wrote the file.
    pub fn is_export(&self) -> bool {
        self.exported
    }

    /// Whether a column is there only to name the customer.
    pub fn has_bare_name(&self) -> bool {
        self.roles.iter().any(|role| matches!(role, Column::Contact("name", _)))
    }

    pub fn heading_of(&self, field: &str) -> Option<String> {
        self.roles
            .iter()
            .zip(&self.headings)
            .find(|(role, _)| role.name() == Some(field))
            .map(|(_, heading)| heading.to_string())
    }

    /// A cell without the mark that kept a spreadsheet from running it, and without stray spaces.
    pub fn unguarded(&self, cell: &Value, is_delimited: bool) -> Value {
        match cell {
            Value::Text(text) if is_delimited => {
                let text = text.strip_prefix(GUARD).filter(|rest| rest.starts_with(FORMULA_STARTS)).unwrap_or(text);
                if self.exported { text.into() } else { text.trim().replace("\r\n", "\n").into() }
            }
            other => other.clone(),
        }
    }
}

impl Column<'_> {
    fn name(&self) -> Option<&str> {
        match self {
            Self::Field(field, _) => Some(&field.name),
            Self::Kept(name, _) | Self::Contact(name, _) => Some(name),
            Self::Owner => Some("person_id"),
            Self::Undeclared(name) => Some(name),
            Self::Ignored => None,
        }
    }
}

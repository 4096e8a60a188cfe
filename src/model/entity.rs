//! A record schema.

use schemars::JsonSchema;
use serde::Deserialize;

pub use super::availability::{Availability, CapacityMode};
pub use super::computed::{Computation, Computed};
pub use super::operation::Operation;
use super::{Either, Expected, Named, Offer};
use crate::value::{Duration, Expression, Plain, Type};

/// Fields that every record may have without declaring them.
pub const SYSTEM_FIELDS: [&str; 5] = ["id", "version", "created_at", "updated_at", "deleted_at"];

/// A record schema, in `entities/`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Entity {
    /// The name in `entity.NAME.create`; by default the file's name.
    pub id: String,
    /// What people see it called.
    pub name: Option<String>,
    /// `customer` shows each customer only their own records.
    pub scope: Option<Scope>,
    /// The field that names a record in lists and messages.
    pub title_field: Option<String>,
    /// Gives each record a short code.
    pub allocate_code: Option<Codes>,
    /// `optimistic` refuses a write to a record that changed in any way since the run read it.
    pub concurrency: Option<Concurrency>,
    /// What `delete` does.
    pub delete: Delete,
    /// The fields.
    pub fields: Vec<Field>,
    /// The changes of status that are allowed.
    pub state_machine: Option<StateMachine>,
    /// Fields that are worked out, in this order.
    pub computed: Vec<Computed>,
    /// Bounds on what the children of one parent may add up to.
    pub relation_caps: Vec<Cap>,
    /// Statuses to the event raised on entering them.
    pub status_events: Named<String>,
    /// Events raised when a date is reached.
    pub date_events: Vec<DateEvent>,
    /// Updates to other records when this one raises an event.
    pub on_events: Vec<OnEvent>,
    /// Makes the records bookings, with opening hours and a capacity.
    pub availability: Option<Availability>,
    /// Whether records belong to a customer: by `scope`, or through a required relation.
    #[serde(skip)]
    pub owned: bool,
    /// A lone flow's entity, which takes any field.
    #[serde(skip)]
    pub schemaless: bool,
}

/// Who sees the records.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    Customer,
    Workspace,
}

/// How writes to a record that has changed are treated.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Concurrency {
    Optimistic,
    None,
}

/// Short codes such as `INV-1001`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Codes {
    /// The text before the number.
    #[serde(default)]
    pub prefix: String,
    /// The first number; 1 by default.
    pub start: Option<i64>,
    /// The field that takes the code; by default `code`, and the first unique string field left empty.
    pub field: Option<String>,
}

/// What `delete` does.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct Delete {
    /// `hard` removes the record, `soft` hides it until `restore`, `restrict` refuses while others refer to it.
    pub mode: DeleteMode,
}

/// The ways to delete.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DeleteMode {
    /// Not declared: `hard`, unless that would leave a required relation pointing nowhere.
    #[default]
    #[serde(skip)]
    Careful,
    Hard,
    Soft,
    Restrict,
}

/// A field of a record.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Field {
    /// The field's name.
    pub name: String,
    /// Its type; `string` by default.
    #[serde(default, rename = "type")]
    pub kind: Type,
    /// What people see it called.
    pub label: Option<String>,
    /// Whether every record must have it.
    #[serde(default)]
    pub required: bool,
    /// Required when this condition on the record holds, or when these fields have these values.
    #[schemars(with = "Option<Either<String, Named<Plain>>>")]
    pub required_when: Option<Either<Expression, Named<Plain>>>,
    /// Its value when none is given; `current_date` and `now` work too.
    pub default: Option<Plain>,
    /// The setting that gives its default.
    pub default_from_setting: Option<String>,
    /// Whether no two records may share a value, whatever its case.
    #[serde(default)]
    pub unique: bool,
    /// The least value, or the least length of text.
    pub min: Option<Plain>,
    /// The greatest value, or the greatest length of text.
    pub max: Option<Plain>,
    /// The allowed values of an `enum`.
    #[serde(default)]
    pub enum_values: Vec<Offer>,
    /// The entity that a `relation` points to.
    pub ref_entity: Option<String>,
    /// The relation whose record's owner this record takes.
    pub inherit_from: Option<String>,
    /// The field's earlier name, from which an upgrade moves the values.
    pub renamed_from: Option<String>,
    /// Other column headings that an import accepts.
    #[serde(default)]
    pub import_synonyms: Vec<String>,
    /// Its value in an imported row that has none.
    pub import_default: Option<Plain>,
    /// What it accepts; worked out when the app is loaded.
    #[serde(skip)]
    pub expected: Expected,
}

impl Field {
    /// The entity that it points to, if it is a relation.
    pub fn target(&self) -> Option<&str> {
        self.ref_entity.as_deref().filter(|_| !self.is_person())
    }

    pub fn is_person(&self) -> bool {
        self.kind == Type::Person || self.ref_entity.as_deref() == Some("person") && self.kind != Type::Relation
    }

    pub fn title(&self) -> String {
        self.label.clone().unwrap_or_else(|| crate::value::humanize(self.name.trim_end_matches("_id")))
    }
}

/// The changes of status that are allowed.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct StateMachine {
    /// The field that holds the state; `status` by default.
    pub field: Option<String>,
    /// The state of a new record.
    pub initial: Option<String>,
    /// Every state.
    #[serde(default)]
    pub states: Vec<String>,
    /// The allowed moves.
    #[serde(default)]
    pub transitions: Vec<Transition>,
}

/// An allowed move between states.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Transition {
    /// A state, several, or `*`.
    #[schemars(with = "Plain")]
    pub from: Vec<String>,
    /// A state, or several.
    #[schemars(with = "Plain")]
    pub to: Vec<String>,
}

/// A bound on what the children of one parent may add up to.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Cap {
    /// This entity's field that is added up.
    pub field: String,
    /// This entity's relation to the parent.
    pub relation: String,
    /// The parent's field that holds the bound.
    pub parent_field: String,
}

/// An event raised when a date is reached.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct DateEvent {
    /// The date or datetime field. A plain date is reached when its day has ended.
    pub field: String,
    /// The event's name.
    pub event: String,
    /// A shift from that moment, such as `-24h`.
    #[serde(default)]
    pub offset: Duration,
    /// The statuses in which it is raised; by default any.
    #[serde(default)]
    pub when_status: Vec<String>,
}

/// An update to other records when this one raises an event.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct OnEvent {
    /// The event's name.
    pub event: String,
    /// The entity to update.
    pub target: String,
    /// The target's field to match.
    pub match_field: String,
    /// This record's field that it must equal; `id` by default.
    pub match_from: Option<String>,
    /// Other values that a target must have.
    #[serde(default, rename = "where")]
    pub only: Named<Plain>,
    /// The values to write.
    pub set: Named<Plain>,
    /// The most records to update.
    pub limit: Option<usize>,
}

impl Entity {
    /// Whether its name says that its people are the business's own, and meant to be seen.
    pub fn is_public(&self) -> bool {
        const PUBLIC: &str = "agent artist barber branch business clinic clinician coach company consultant dentist doctor driver employee \
guide hotel instructor location office practitioner provider restaurant shop staff store stylist supplier teacher team \
technician therapist trainer tutor vendor venue vet";
        self.id.split('_').any(|word| PUBLIC.split(' ').any(|known| known == word.trim_end_matches('s')))
    }

    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.name == name)
    }

    /// Every name that a record can have without being given it.
    pub fn field_names(&self) -> impl Iterator<Item = &str> {
        let implied = self.code_field().into_iter().chain(self.owner_field());
        self.fields.iter().map(|field| field.name.as_str()).chain(SYSTEM_FIELDS).chain(implied)
    }

    pub fn has(&self, name: &str) -> bool {
        self.schemaless || self.field_names().any(|known| known == name)
    }

    /// The entity's name as it stands in a sentence.
    pub fn noun(&self) -> String {
        self.name.as_deref().unwrap_or(&self.id).replace('_', " ").to_lowercase()
    }

    pub fn code_field(&self) -> Option<&str> {
        self.allocate_code.as_ref().map(|codes| codes.field.as_deref().unwrap_or("code"))
    }

    /// The declared field that takes the code too, when it is left empty.
    pub fn second_code_field(&self) -> Option<&Field> {
        let first_unique =
            || self.fields.iter().find(|field| field.unique && field.kind == Type::String && field.name != "code");
        self.allocate_code.as_ref().filter(|codes| codes.field.is_none()).and_then(|_| first_unique())
    }

    /// The field that shows who owns a record.
    pub fn owner_field(&self) -> Option<&str> {
        let declared = self.field("person_id").or(self.fields.iter().find(|field| field.is_person()));
        match (self.scope, declared) {
            (Some(Scope::Customer), declared) => Some(declared.map_or("person_id", |field| &field.name)),
            (_, Some(field)) if self.owned && (field.name == "person_id" || field.inherit_from.is_some()) => {
                Some(&field.name)
            }
            _ => None,
        }
    }

    /// The field by which a record is named and found.
    pub fn title(&self) -> Option<&str> {
        self.title_field
            .as_deref()
            .or(["title", "name", "label", "subject"].into_iter().find(|name| self.field(name).is_some()))
    }

    pub fn status_field(&self) -> &str {
        self.state_machine.as_ref().and_then(|machine| machine.field.as_deref()).unwrap_or("status")
    }

    /// The datetime field that follows `date` and `time`.
    pub fn instant_field(&self) -> Option<&str> {
        let name = self.availability.as_ref().map_or("scheduled_at", Availability::start_field);
        self.field(name).filter(|field| field.kind == Type::Datetime).map(|field| field.name.as_str())
    }

    pub fn relations(&self) -> impl Iterator<Item = (&Field, &str)> {
        self.fields.iter().filter_map(|field| Some((field, field.target()?)))
    }

    /// The relation that `name` stands for: `order` or `order_id`.
    pub fn relation_named(&self, name: &str) -> Option<(&Field, &str)> {
        self.relations().find(|(field, _)| field.name == name || field.name.strip_suffix("_id") == Some(name))
    }

    /// Whether a create that leaves `field` out would be refused.
    pub fn must_be_given(&self, field: &Field) -> bool {
        let name = Some(field.name.as_str());
        let filled = field.default.is_some()
            || field.default_from_setting.is_some()
            || [self.code_field(), self.owner_field(), self.second_code_field().map(|field| field.name.as_str())]
                .contains(&name)
            || self.computed.iter().any(|computed| computed.field == field.name)
            || self
                .state_machine
                .as_ref()
                .is_some_and(|machine| machine.initial.is_some() && self.status_field() == field.name);
        field.required && !filled
    }
}

//! Fields that the store works out.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Named;
use crate::value::Plain;

/// A field that is worked out.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Computed {
    /// The field that takes the result.
    pub field: String,
    /// How it is worked out.
    pub op: Computation,
    /// The child entity of a sum or count.
    pub relation: Option<String>,
    /// The children's field that points here.
    pub foreign_key: Option<String>,
    /// The children's field to add up.
    pub sum_field: Option<String>,
    /// Values that a child must have to count.
    #[serde(default, rename = "where")]
    pub only: Named<Plain>,
    /// A field or a number.
    pub left: Option<String>,
    /// A field or a number.
    pub right: Option<String>,
    /// A field or a number to take off the result.
    pub minus: Option<String>,
    /// The number that a status follows.
    pub source: Option<String>,
    /// Statuses that are never replaced.
    #[serde(default)]
    pub preserve: Vec<String>,
    /// The status when the number has come down to zero or less.
    pub zero: Option<String>,
    /// The status when the number is above zero.
    pub positive: Option<String>,
    /// The status when the number and another field are both above zero.
    pub partial: Option<Partial>,
    /// The date that a status follows.
    pub date_field: Option<String>,
    /// The status once that date is past.
    pub past: Option<String>,
    /// A field that must be above zero for `past` to apply.
    pub when_number_gt: Option<String>,
}

/// The ways to work out a field.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Computation {
    RelationSum,
    RelationCount,
    Add,
    Subtract,
    Multiply,
    StatusFromNumber,
    StatusFromDate,
}

/// A status for a number that is partly settled.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Partial {
    /// The field that must be above zero.
    pub field: String,
    /// The status.
    pub status: String,
}

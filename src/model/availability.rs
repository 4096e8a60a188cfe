//! How an entity's records book time.

use schemars::JsonSchema;
use serde::Deserialize;

/// Makes records bookings. The hours come from the app's settings.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Availability {
    /// The fields that hold a booking's interval.
    pub booking: Booking,
    /// How many bookings may overlap.
    pub capacity: Capacity,
}

/// The fields that hold a booking's interval.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct Booking {
    /// The start; `scheduled_at` by default.
    pub datetime_field: Option<String>,
    /// The length in minutes; by default the setting `duration_minutes`.
    pub duration_field: Option<String>,
}

/// How many bookings may overlap.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Capacity {
    /// One at a time, up to `limit`, or any number.
    pub mode: CapacityMode,
    /// The bound for `limited`.
    pub limit: Option<usize>,
    /// What is booked; without it the capacity is shared by all records.
    pub resource: Option<Resource>,
}

/// The kinds of capacity.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CapacityMode {
    #[default]
    Exclusive,
    Limited,
    Unlimited,
}

/// What is booked.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Resource {
    /// The booking's field that names it.
    pub field: String,
}

impl Availability {
    pub fn start_field(&self) -> &str {
        self.booking.datetime_field.as_deref().unwrap_or("scheduled_at")
    }

    pub fn resource_field(&self) -> Option<&str> {
        self.capacity.resource.as_ref().map(|resource| resource.field.as_str())
    }
}

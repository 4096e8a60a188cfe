use serde::{Deserialize, Serialize};

/// What can be done with an entity's records.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    Create,
    List,
    Get,
    Update,
    Delete,
    Restore,
    Aggregate,
    Availability,
}

impl Operation {
    pub const NAMES: [(&str, Self); 10] = [
        ("create", Self::Create),
        ("insert", Self::Create),
        ("list", Self::List),
        ("find", Self::List),
        ("get", Self::Get),
        ("update", Self::Update),
        ("delete", Self::Delete),
        ("restore", Self::Restore),
        ("aggregate", Self::Aggregate),
        ("availability", Self::Availability),
    ];

    pub fn writes(self) -> bool {
        matches!(self, Self::Create | Self::Update | Self::Delete | Self::Restore)
    }

    /// Whether it takes fields to store.
    pub fn stores(self) -> bool {
        matches!(self, Self::Create | Self::Update)
    }

    pub fn needs_id(self) -> bool {
        matches!(self, Self::Get | Self::Update | Self::Delete | Self::Restore)
    }

    pub fn permission(self) -> &'static str {
        match self {
            Self::Create => "storage.write",
            Self::Update | Self::Restore => "storage.update",
            Self::Delete => "storage.delete",
            _ => "storage.read",
        }
    }

    /// The parameters that steer it, as opposed to naming fields.
    pub fn controls(self) -> &'static [&'static str] {
        match self {
            Self::Create => &[],
            Self::List => &["filter", "sort", "limit", "skip"],
            Self::Get | Self::Restore => &["id"],
            Self::Update | Self::Delete => &["id", "if", "expected_version"],
            Self::Aggregate => &["filter", "op", "field", "group_by"],
            Self::Availability => &["kind", "date", "time", "at", "resource", "duration_minutes", "exclude"],
        }
    }

    /// The field that a parameter's dotted key names: `status` for `status`, `filter.status.$in` and `if.status`.
    pub fn field_of(self, key: &str) -> Option<&str> {
        let (first, rest) = crate::value::split_path(key);
        match first {
            "filter" | "if" if self.controls().contains(&first) => {
                rest.split('.').next().filter(|name| !name.is_empty())
            }
            _ if self.controls().contains(&first) => None,
            _ => Some(first),
        }
    }
}

//! The one meaning of equal, less and contains, for conditions, filters and preconditions.

use std::cmp::Ordering;

use super::{Text, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Eq,
    Ne,
    Gt,
    Gte,
    Lt,
    Lte,
    In,
    Contains,
}

impl Operator {
    pub const NAMES: [&str; 8] = ["$eq", "$ne", "$gt", "$gte", "$lt", "$lte", "$in", "$contains"];
    const ALL: [Self; 8] = [Self::Eq, Self::Ne, Self::Gt, Self::Gte, Self::Lt, Self::Lte, Self::In, Self::Contains];

    pub fn named(name: &str) -> Option<Self> {
        Self::NAMES.iter().position(|known| *known == name).map(|index| Self::ALL[index])
    }

    pub fn is_range(self) -> bool {
        matches!(self, Self::Gt | Self::Gte | Self::Lt | Self::Lte)
    }

    /// Whether `left OP right` holds. Values that have no order between them are neither less nor greater.
    pub fn holds(self, left: &Value, right: &Value) -> bool {
        let ordered = |wanted: fn(Ordering) -> bool| left.order(right).is_some_and(wanted);
        match self {
            Self::Eq => left.equals(right),
            Self::Ne => !left.equals(right),
            Self::Gt => ordered(Ordering::is_gt),
            Self::Gte => ordered(Ordering::is_ge),
            Self::Lt => ordered(Ordering::is_lt),
            Self::Lte => ordered(Ordering::is_le),
            Self::In => Self::Contains.holds(right, left),
            Self::Contains => match (left.as_items(), left) {
                (Some(items), _) => items.iter().any(|item| item.equals(right)),
                (_, Value::Map(map)) => map.get(&right.canonical()).is_some(),
                _ => !left.is_null() && !right.is_null() && left.canonical().contains(&*right.canonical()),
            },
        }
    }
}

/// Text as it is compared where case does not count.
pub fn fold(text: &str) -> Text {
    Text::from_str_to_lowercase(text.trim())
}

impl Value {
    /// Two texts are equal only letter for letter, so `007` is not `7`; text beside another type is read as that type.
    pub fn equals(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Text(a), Self::Text(b)) => a == b,
            (Self::Reference(a), Self::Text(b)) | (Self::Text(b), Self::Reference(a)) => a.id == b || a.label == b,
            (Self::List(a), Self::List(b)) => a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| a.equals(b)),
            _ => self == other || self.order(other) == Some(Ordering::Equal),
        }
    }

    /// Numeric text orders as a number, and text beside a date or time as that date or time.
    pub fn order(&self, other: &Self) -> Option<Ordering> {
        if let (Some(a), Some(b)) = (self.as_number(), other.as_number()) {
            return Some(a.cmp(&b));
        }
        match (self, other) {
            (Self::Bool(a), Self::Bool(b)) => Some(a.cmp(b)),
            (Self::Text(a), Self::Text(b)) => Some(a.cmp(b)),
            (Self::Date(a), Self::Date(b)) => Some(a.cmp(b)),
            (Self::Time(a), Self::Time(b)) => Some(a.cmp(b)),
            (Self::Instant(a), Self::Instant(b)) => Some(a.cmp(b)),
            (Self::Reference(a), _) => Some(a.id.as_str().cmp(other.as_str()?)),
            (Self::Bool(a), Self::Text(b)) => Some(a.cmp(&match b.as_str() {
                "true" | "yes" => true,
                "false" | "no" => false,
                _ => return None,
            })),
            (Self::Date(a), Self::Text(b)) => Some(a.cmp(&b.parse().ok()?)),
            (Self::Time(a), Self::Text(b)) => Some(a.cmp(&format!("{b:0>5}").parse().ok()?)),
            (Self::Instant(a), Self::Text(b)) => Some(a.cmp(&b.parse().ok()?)),
            (Self::Text(_), _) => other.order(self).map(Ordering::reverse),
            _ => None,
        }
    }

    /// A total order for sorting: missing values first, then by type, and text without regard to case.
    pub fn sort_order(&self, other: &Self) -> Ordering {
        let rank = |value: &Self| match value {
            Self::Null => 0,
            Self::Bool(_) => 1,
            Self::Number(_) => 2,
            Self::Date(_) => 3,
            Self::Time(_) => 4,
            Self::Instant(_) => 5,
            _ => 6,
        };
        rank(self).cmp(&rank(other)).then_with(|| match rank(self) {
            6 => fold(&self.canonical()).cmp(&fold(&other.canonical())),
            _ => self.order(other).unwrap_or(Ordering::Equal),
        })
    }

    /// The value with its text in the form that [`fold`] gives.
    pub fn folded(&self) -> Self {
        match self {
            Self::Text(text) => fold(text).into(),
            Self::Reference(reference) => reference.id.clone().into(),
            Self::List(items) => items.iter().map(Self::folded).collect::<Vec<_>>().into(),
            other => other.clone(),
        }
    }
}

//! Typed values: conversion, comparison and printing, and the templates and conditions that work on them.

mod arithmetic;
mod bridge;
mod compare;
mod condition;
mod convert;
mod duration;
mod filters;
mod id;
mod json;
mod locale;
mod map;
mod print;
mod rewrite;
mod stored;
mod template;
mod words;

use std::sync::Arc;

pub use compare::{Operator, fold};
pub use condition::Expression;
pub use convert::{Invalid, Type, parse_number};
pub use duration::Duration;
pub use id::Id;
use jiff::Timestamp;
use jiff::civil::{Date, Time};
pub use json::{Json, Plain};
pub use locale::{DateOrder, Locale};
pub use map::Map;
pub use print::{humanize, label_of};
pub use rewrite::Use;
use rust_decimal::Decimal;
pub use template::{Names, Template};
pub use words::{Words, simplified};

/// Text that needs no allocation when it is short, as names and ids are.
pub type Text = compact_str::CompactString;

/// Any value that a flow handles. Its serde form is the stored one; [`Json`] and [`Plain`] are the outside form.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Number(Decimal),
    Text(Text),
    Date(Date),
    Time(Time),
    Instant(Timestamp),
    /// A record's id, which prints as the record's code or title.
    Reference(Arc<Reference>),
    List(Arc<Vec<Value>>),
    Map(Arc<Map>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reference {
    pub id: Text,
    pub label: Text,
}

impl Value {
    pub fn reference(id: impl Into<Text>, label: impl Into<Text>) -> Self {
        Self::Reference(Arc::new(Reference { id: id.into(), label: label.into() }))
    }

    /// The text, or a reference's id.
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Reference(reference) => Some(&reference.id),
            _ => None,
        }
    }

    pub fn as_map(&self) -> Option<&Map> {
        if let Self::Map(map) = self { Some(map) } else { None }
    }

    /// The number, or the number that the text spells.
    pub fn as_number(&self) -> Option<Decimal> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Text(text) => Decimal::from_str_exact(text.trim()).ok().filter(|_| !text.contains('_')),
            _ => None,
        }
    }

    pub fn as_integer(&self) -> Option<i64> {
        self.as_number().filter(Decimal::is_integer)?.try_into().ok()
    }

    /// The items of a list, or of a list result (`{items, total}`).
    pub fn as_items(&self) -> Option<&[Value]> {
        match self {
            Self::List(items) => Some(items),
            Self::Map(map) if map.get("total").is_some() => map.get("items")?.as_items(),
            _ => None,
        }
    }

    /// A map's field or a list's item. A list result of one item also answers for that item's fields.
    pub fn get(&self, key: &str) -> Option<&Value> {
        let in_items = || match (self.as_items()?, key.parse::<usize>()) {
            (items, Ok(index)) => items.get(index),
            ([only], Err(_)) if self.as_map().is_some() => only.get(key),
            _ => None,
        };
        self.as_map().and_then(|map| map.get(key)).or_else(in_items).filter(|value| !value.is_null())
    }

    /// The value at a dotted path; the empty path is the value itself.
    pub fn at(&self, path: &str) -> Option<&Value> {
        path.split('.').filter(|key| !key.is_empty()).try_fold(self, Self::get)
    }

    /// A list's items, the comma-separated parts of text, or else the value alone.
    pub fn as_list_or_split(&self) -> Vec<Value> {
        match (self.as_items(), self) {
            (Some(items), _) => items.to_vec(),
            (_, Self::Text(text)) => {
                text.split(',').map(str::trim).filter(|part| !part.is_empty()).map(Self::from).collect()
            }
            _ => vec![self.clone()],
        }
    }

    /// The names in `a,b`, in a list, or among a map's keys.
    pub fn names(&self) -> Vec<Text> {
        match self.as_map() {
            Some(map) => map.keys().map(Text::from).collect(),
            None => self.as_list_or_split().iter().map(Self::canonical).filter(|name| !name.is_empty()).collect(),
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// Null, blank text, or a list or map with nothing in it.
    pub fn is_empty(&self) -> bool {
        match self {
            Self::Null => true,
            Self::Text(text) => text.trim().is_empty(),
            _ => self.as_items().map(<[Value]>::is_empty).or(self.as_map().map(Map::is_empty)).unwrap_or(false),
        }
    }

    pub fn is_true(&self) -> bool {
        match self {
            Self::Bool(value) => *value,
            Self::Number(number) => !number.is_zero(),
            _ => !self.is_empty(),
        }
    }
}

macro_rules! value_from {
    ($($source:ty => $make:expr),* $(,)?) => {
        $(impl From<$source> for Value {
            fn from(value: $source) -> Self {
                $make(value)
            }
        })*
    };
}

value_from! {
    bool => Value::Bool,
    Decimal => Value::Number,
    i64 => |n: i64| Value::Number(n.into()),
    usize => |n: usize| Value::Number(n.into()),
    Text => Value::Text,
    &str => |text: &str| Value::Text(text.into()),
    String => |text: String| Value::Text(text.into()),
    Vec<Value> => |items| Value::List(Arc::new(items)),
    Map => |map| Value::Map(Arc::new(map)),
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

/// Splits `a.b.c` into `a` and `b.c`.
pub fn split_path(path: &str) -> (&str, &str) {
    path.split_once('.').unwrap_or((path, ""))
}

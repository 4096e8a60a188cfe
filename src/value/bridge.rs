//! askflow's values inside minijinja, and back out.

use std::fmt;
use std::sync::Arc;

use minijinja::value::{Enumerator, Object, ObjectRepr, ValueKind};
use minijinja::{State, Value as Jinja};
use parking_lot::Mutex;
use rust_decimal::Decimal;

use super::{Locale, Map, Text, Value};

const SCOPE: &str = "_scope";

/// What one rendering can see.
#[derive(Debug)]
pub struct Scope {
    pub values: Map,
    /// The bare words that name no variable.
    pub words: Vec<Text>,
    pub locale: Locale,
    /// The paths that were printed and had no value.
    pub unset: Mutex<Vec<String>>,
}

impl Object for Scope {
    fn get_value(self: &Arc<Self>, key: &Jinja) -> Option<Jinja> {
        match key.as_str()? {
            SCOPE => Some(Jinja::from_dyn_object(self.clone())),
            name => self.values.get(name).filter(|value| !value.is_null()).map(|value| self.wrap(value)),
        }
    }
}

impl Scope {
    pub fn of(state: &State) -> Arc<Self> {
        state.lookup(SCOPE).and_then(|scope| scope.downcast_object()).expect("every rendering is given a scope")
    }

    pub fn wrap(self: &Arc<Self>, value: &Value) -> Jinja {
        match value {
            Value::Null => Jinja::UNDEFINED,
            Value::Bool(value) => Jinja::from(*value),
            Value::Text(text) => Jinja::from(text.as_str()),
            Value::Number(number) if number.scale() == 0 => Jinja::from(number.mantissa()),
            _ => Jinja::from_object(Wrapped { value: value.clone(), scope: self.clone() }),
        }
    }
}

/// A value that minijinja has no exact type for.
#[derive(Debug)]
struct Wrapped {
    value: Value,
    scope: Arc<Scope>,
}

impl Object for Wrapped {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        match &self.value {
            list if list.as_items().is_some() => ObjectRepr::Seq,
            Value::Map(_) => ObjectRepr::Map,
            _ => ObjectRepr::Plain,
        }
    }

    fn get_value(self: &Arc<Self>, key: &Jinja) -> Option<Jinja> {
        let key = unwrap(key).canonical();
        let own = self.value.get(&key).cloned();
        Some(self.scope.wrap(&own.or_else(|| part_of(&self.value, &key, &self.scope.locale))?))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        match (self.value.as_items(), self.value.as_map()) {
            (Some(items), _) => Enumerator::Seq(items.len()),
            (_, Some(map)) => Enumerator::Values(map.keys().map(Jinja::from).collect()),
            _ => Enumerator::NonEnumerable,
        }
    }

    fn is_true(self: &Arc<Self>) -> bool {
        self.value.is_true()
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.value.print(&self.scope.locale))
    }
}

/// The named parts of a date, a time or a reference.
fn part_of(value: &Value, part: &str, locale: &Locale) -> Option<Value> {
    let whole = |number: i16| Some(Value::from(i64::from(number)));
    match (value, part) {
        (Value::Instant(at), "date") => Some(Value::Date(locale.date_of(*at))),
        (Value::Instant(at), "time") => Some(Value::Time(locale.zone.to_datetime(*at).time())),
        (Value::Instant(_), _) => {
            ["date", "time"].iter().find_map(|half| part_of(&part_of(value, half, locale)?, part, locale))
        }
        (Value::Date(date), "year") => whole(date.year()),
        (Value::Date(date), "month") => whole(date.month().into()),
        (Value::Date(date), "day") => whole(date.day().into()),
        (Value::Date(_), "weekday") => locale.weekday(value.clone()).map(Value::from),
        (Value::Time(time), "hour") => whole(time.hour().into()),
        (Value::Time(time), "minute") => whole(time.minute().into()),
        (Value::Reference(reference), "id") => Some(reference.id.clone().into()),
        _ => None,
    }
}

pub fn unwrap(value: &Jinja) -> Value {
    if let Some(wrapped) = value.downcast_object_ref::<Wrapped>() {
        return wrapped.value.clone();
    }
    let items = || value.try_iter().into_iter().flatten();
    match value.kind() {
        ValueKind::Undefined | ValueKind::None => Value::Null,
        ValueKind::Bool => value.is_true().into(),
        ValueKind::Number => match value.as_i64() {
            Some(whole) => whole.into(),
            None => value.to_string().parse::<Decimal>().map_or(Value::Null, Value::Number),
        },
        ValueKind::Seq | ValueKind::Iterable => items().map(|item| unwrap(&item)).collect::<Vec<_>>().into(),
        ValueKind::Map => items()
            .map(|key| (key.to_string(), unwrap(&value.get_item(&key).unwrap_or_default())))
            .collect::<Map>()
            .into(),
        _ => value.as_str().map_or_else(|| value.to_string().into(), Value::from),
    }
}

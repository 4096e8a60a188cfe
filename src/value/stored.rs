//! The stored form of values: JSON, in which a string that starts with `~` and a letter carries another type.
//!
//! `~n` decimal, `~d` date, `~t` time, `~i` instant in seconds, `~r` reference (`id label`), `~~` text.

use std::fmt::{self, Write};

use jiff::Timestamp;
use rust_decimal::Decimal;
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Map, Plain, Text, Value};

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut tagged = Text::const_new("~");
        let written = match self {
            Self::Null => return out.serialize_unit(),
            Self::Bool(value) => return out.serialize_bool(*value),
            Self::List(items) => return items.serialize(out),
            Self::Map(map) => return map.serialize(out),
            Self::Text(text) if !text.starts_with('~') => return out.serialize_str(text),
            Self::Text(text) => tagged.write_str(text),
            Self::Number(number) => match i64::try_from(number.mantissa()) {
                Ok(whole) if number.scale() == 0 => return out.serialize_i64(whole),
                _ => write!(tagged, "n{number}"),
            },
            Self::Date(date) => write!(tagged, "d{date}"),
            Self::Time(time) => write!(tagged, "t{time}"),
            Self::Instant(instant) => write!(tagged, "i{}", instant.as_second()),
            Self::Reference(reference) => write!(tagged, "r{} {}", reference.id, reference.label),
        };
        written.map_err(serde::ser::Error::custom)?;
        out.serialize_str(&tagged)
    }
}

impl Serialize for Map {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.iter())
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(ValueVisitor::<true>)
    }
}

impl<'de> Deserialize<'de> for Map {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        match Value::deserialize(from)? {
            Value::Map(map) => Ok(std::sync::Arc::unwrap_or_clone(map)),
            _ => Err(de::Error::custom("expected a map")),
        }
    }
}

fn untag(tagged: &str) -> Option<Value> {
    let (tag, rest) = tagged.split_at_checked(1)?;
    Some(match tag {
        "~" => tagged.into(),
        "n" => Value::Number(Decimal::from_str_exact(rest).ok()?),
        "d" => Value::Date(rest.parse().ok()?),
        "t" => Value::Time(rest.parse().ok()?),
        "i" => Value::Instant(Timestamp::from_second(rest.parse().ok()?).ok()?),
        "r" => rest.split_once(' ').map(|(id, label)| Value::reference(id, label))?,
        _ => return None,
    })
}

/// Reads the stored form, or plain data, in which every string is text.
pub(super) struct ValueVisitor<const STORED: bool>;

impl<'de, const STORED: bool> Visitor<'de> for ValueVisitor<STORED> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(Value::Number(value.into()))
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Value, E> {
        self.visit_bytes(value.to_string().as_bytes())
    }

    /// A number's spelling. One with more digits than a decimal holds stays text, so that none is lost.
    fn visit_bytes<E: de::Error>(self, spelling: &[u8]) -> Result<Value, E> {
        let spelling = String::from_utf8_lossy(spelling);
        Ok(Decimal::from_str_exact(&spelling).map_or_else(|_| spelling.as_ref().into(), Value::Number))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Value, E> {
        match text.strip_prefix('~') {
            Some(tagged) if STORED => untag(tagged).ok_or_else(|| E::custom("a stored value is damaged")),
            _ => Ok(text.into()),
        }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = if STORED { seq.next_element()? } else { seq.next_element()?.map(|Plain(item)| item) } {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut entries = Vec::with_capacity(8);
        while let Some(key) = map.next_key::<Text>()? {
            entries.push((key, if STORED { map.next_value()? } else { map.next_value::<Plain>()?.0 }));
        }
        Ok(Map::from(entries).into())
    }
}

//! Exact arithmetic on numbers, and calendar arithmetic on dates and times.

use jiff::{SignedDuration, Span};
use rust_decimal::Decimal;

use super::{Duration, Locale, Type, Value};
use crate::source::limits;

/// Applies one of `+ - * / // % ** ~`.
pub fn apply(operator: &str, left: &Value, right: &Value, locale: &Locale) -> Result<Value, String> {
    let undefined = || {
        let show = |value: &Value| if value.is_null() { "an unset value".into() } else { value.print(locale) };
        format!("cannot work out {} {operator} {}", show(left), show(right))
    };
    if operator == "~" {
        return join(left, right, locale);
    }
    if let (Some(a), Some(b)) = (left.as_number(), right.as_number()) {
        return numbers(operator, a, b).map(Value::Number).ok_or_else(undefined);
    }
    let dated = |value: &Value| match value {
        Value::Text(_) if value.as_number().is_none() => Type::Date.convert(value, locale).unwrap_or(value.clone()),
        _ => value.clone(),
    };
    let result = match (operator, left, right) {
        ("+", Value::List(a), Value::List(b)) if a.len() + b.len() <= limits::PAYLOAD_BYTES / 8 => {
            Some(a.iter().chain(b.iter()).cloned().collect::<Vec<_>>().into())
        }
        ("+" | "-", ..) => calendar(operator == "-", &dated(left), &dated(right), locale),
        _ => None,
    };
    match (result, left, right) {
        (Some(result), ..) => Ok(result),
        (None, Value::Text(_), Value::Text(_)) if operator == "+" => join(left, right, locale),
        _ => Err(undefined()),
    }
}

fn join(left: &Value, right: &Value, locale: &Locale) -> Result<Value, String> {
    let joined = left.print(locale) + &right.print(locale);
    if joined.len() > limits::PAYLOAD_BYTES {
        return Err(format!("the text is over the limit of {}", limits::size(limits::PAYLOAD_BYTES)));
    }
    Ok(joined.into())
}

fn numbers(operator: &str, a: Decimal, b: Decimal) -> Option<Decimal> {
    match operator {
        "+" => a.checked_add(b),
        "-" => a.checked_sub(b),
        "*" => {
            a.checked_mul(b).map(|product| product.round_dp(product.normalize().scale().max(a.scale()).max(b.scale())))
        }
        "/" => a.checked_div(b).map(|quotient| quotient.normalize()),
        "//" => a.checked_div(b).map(|quotient| quotient.floor()),
        "%" => a.checked_rem(b),
        _ => (0..u8::try_from(b).ok().filter(|_| b.is_integer())?)
            .try_fold(Decimal::ONE, |power, _| power.checked_mul(a)),
    }
}

/// A number counts days. Text is a span such as `2h` or `1 month`.
fn calendar(subtract: bool, left: &Value, right: &Value, locale: &Locale) -> Option<Value> {
    let span = || {
        let span = match right.as_integer() {
            Some(days) => Span::new().try_days(days).ok()?,
            None => right.as_str()?.parse().ok()?,
        };
        Some(if subtract { span.negate() } else { span })
    };
    Some(match (left, right) {
        (Value::Date(a), Value::Date(b)) if subtract => (a.duration_since(*b).as_hours() / 24).into(),
        (Value::Instant(a), Value::Instant(b)) if subtract => a.duration_since(*b).as_secs().into(),
        (Value::Date(_), Value::Instant(at)) if subtract => {
            calendar(true, left, &Value::Date(locale.date_of(*at)), locale)?
        }
        (Value::Instant(at), Value::Date(_)) if subtract => {
            calendar(true, &Value::Date(locale.date_of(*at)), right, locale)?
        }
        (Value::Date(date), Value::Time(time)) if !subtract => {
            Value::Instant(locale.instant(date.to_datetime(*time)).ok()?)
        }
        (Value::Date(date), _) => Value::Date(date.checked_add(span()?).ok()?),
        (Value::Instant(at), _) => {
            Value::Instant(at.to_zoned_datetime(locale.zone.clone()).checked_add(span()?).ok()?.timestamp())
        }
        (Value::Time(time), Value::Text(length)) => {
            let length: SignedDuration = Duration::parse(length)?.0;
            Value::Time(if subtract { time.wrapping_sub(length) } else { time.wrapping_add(length) })
        }
        _ => return None,
    })
}

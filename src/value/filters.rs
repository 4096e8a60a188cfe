//! The minijinja environment: its own filters, and askflow's in place of those that would round or misorder.

use minijinja::value::{Kwargs, Rest, ValueOrKwargs};
use minijinja::{AutoEscape, Environment, Error, ErrorKind, State, UndefinedBehavior, Value as Jinja};
use rust_decimal::{Decimal, RoundingStrategy};

use super::bridge::{Scope, unwrap};
use super::{Operator, Type, Value, arithmetic};

pub const FILTERS: &str = "abs attr batch bool capitalize count d date default dictsort first float format int items join \
last length lines list lower map max min money reject rejectattr replace reverse round select selectattr sort split \
string sum title tojson trim unique upper urlencode";
pub const TESTS: &str = "boolean defined divisibleby empty endingwith eq even exists ge gt in le lt mapping ne none number odd sequence startingwith string undefined";
pub const FUNCTIONS: &str = "range";
const FUEL: u64 = 2_000_000;

fn invalid(why: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidOperation, why.into())
}

pub fn environment() -> Environment<'static> {
    let mut env = Environment::new();
    env.set_fuel(Some(FUEL));
    env.set_undefined_behavior(UndefinedBehavior::Chainable);
    env.set_auto_escape_callback(|_| AutoEscape::None);
    env.set_formatter(|out, state, value| Ok(out.write_str(&unwrap(value).print(&Scope::of(state).locale))?));
    env.add_function("_op", operate);
    env.add_function("_word", |state: &State, value: Jinja, word: &str| {
        if Scope::of(state).words.iter().any(|known| known == word) { Jinja::from(word) } else { value }
    });
    env.add_function("_shown", |state: &State, value: Jinja, path: String| {
        if value.is_undefined() || value.is_none() {
            Scope::of(state).unset.lock().push(path);
        }
        value
    });
    add_tests(&mut env);
    add_number_filters(&mut env);
    add_list_filters(&mut env);
    env.add_filter("date", format_date);
    env.add_filter("tojson", |value: Jinja| unwrap(&value).to_json_text());
    env.add_filter("string", |state: &State, value: Jinja| unwrap(&value).print(&Scope::of(state).locale).to_string());
    env
}

fn operate(state: &State, operator: &str, left: Jinja, right: Jinja) -> Result<Jinja, Error> {
    let (scope, left, right) = (Scope::of(state), unwrap(&left), unwrap(&right));
    let Some(comparison) = Operator::named(operator) else {
        return Ok(scope.wrap(&arithmetic::apply(operator, &left, &right, &scope.locale).map_err(invalid)?));
    };
    // An instant beside a date or a time counts as its own date or time in the zone.
    let beside = |value: &Value, other: &Value| match (value, other) {
        (Value::Instant(_), Value::Date(_)) => Type::Date.convert(value, &scope.locale).ok(),
        (Value::Instant(_), Value::Time(_)) => Type::Time.convert(value, &scope.locale).ok(),
        (Value::Text(_), Value::Instant(_)) => Type::Datetime.convert(value, &scope.locale).ok(),
        _ => None,
    };
    let (near_left, near_right) = (beside(&left, &right), beside(&right, &left));
    Ok(Jinja::from(comparison.holds(&near_left.unwrap_or(left), &near_right.unwrap_or(right))))
}

fn add_tests(env: &mut Environment) {
    env.add_test("exists", |value: Jinja| !unwrap(&value).is_null());
    env.add_test("none", |value: Jinja| unwrap(&value).is_null());
    env.add_test("empty", |value: Jinja| unwrap(&value).is_empty());
    env.add_test("number", |value: Jinja| matches!(unwrap(&value), Value::Number(_)));
    let spellings = ["eq equalto ==", "ne !=", "gt greaterthan >", "ge >=", "lt lessthan <", "le <=", "in"];
    for (names, operator) in spellings.into_iter().zip(Operator::NAMES) {
        for name in names.split(' ') {
            env.add_test(name, move |state: &State, left: Jinja, right: Jinja| operate(state, operator, left, right));
        }
    }
}

fn number(value: &Value) -> Result<Decimal, Error> {
    value.as_number().ok_or_else(|| invalid(format!("`{}` is not a number", value.canonical())))
}

fn add_number_filters(env: &mut Environment) {
    fn rounded(number: Decimal, places: u32) -> Decimal {
        let mut rounded = number.round_dp_with_strategy(places, RoundingStrategy::MidpointAwayFromZero);
        rounded.rescale(places.min(Decimal::MAX_SCALE));
        rounded
    }
    type Change = fn(Decimal, Option<u32>) -> Decimal;
    let filters: [(&str, Change); 5] = [
        ("abs", |number, _| number.abs()),
        ("int", |number, _| number.trunc()),
        ("float", |number, _| number),
        ("round", |number, places| rounded(number, places.unwrap_or(0))),
        ("money", |number, places| rounded(number, places.unwrap_or(2))),
    ];
    for (name, change) in filters {
        env.add_filter(name, move |state: &State, value: Jinja, places: Option<u32>| match unwrap(&value) {
            Value::Null => Ok(Jinja::UNDEFINED),
            value => number(&value).map(|number| Scope::of(state).wrap(&change(number, places).into())),
        });
    }
    env.add_filter("format", |state: &mut State, pattern: Jinja, arguments: Rest<Jinja>| {
        let plain = arguments.iter().map(|argument| match unwrap(argument) {
            Value::Number(number) if number.scale() > 0 => f64::try_from(number).map_or(argument.clone(), Jinja::from),
            _ => argument.clone(),
        });
        minijinja::filters::format(state, &pattern, Rest(plain.map(ValueOrKwargs::from).collect()))
    });
}

/// The items of a list, each with its `attribute` (or itself) to go by.
fn keyed(list: &Jinja, options: &Kwargs) -> Result<Vec<(Value, Value)>, Error> {
    let attribute = options.get::<Option<&str>>("attribute")?.unwrap_or_default();
    let pair = |item: &Value| (item.at(attribute).cloned().unwrap_or_default(), item.clone());
    Ok(unwrap(list).as_items().unwrap_or_default().iter().map(pair).collect())
}

fn add_list_filters(env: &mut Environment) {
    env.add_filter("sum", |state: &State, list: Jinja, options: Kwargs| {
        let add = |sum: Decimal, (value, _): &(Value, Value)| {
            sum.checked_add(number(value)?).ok_or_else(|| invalid("the sum is too large"))
        };
        let sum = keyed(&list, &options)?.iter().filter(|(value, _)| !value.is_null()).try_fold(Decimal::ZERO, add)?;
        Ok::<_, Error>(Scope::of(state).wrap(&sum.into()))
    });
    type Take = fn(Vec<Value>) -> Value;
    let filters: [(&str, Take); 3] = [
        ("sort", Value::from),
        ("min", |items| items.first().cloned().into()),
        ("max", |items| items.last().cloned().into()),
    ];
    for (name, take) in filters {
        env.add_filter(name, move |state: &State, list: Jinja, options: Kwargs| {
            let mut items = keyed(&list, &options)?;
            items.sort_by(|(a, _), (b, _)| a.sort_order(b));
            if options.get::<Option<bool>>("reverse")? == Some(true) {
                items.reverse();
            }
            Ok::<_, Error>(Scope::of(state).wrap(&take(items.into_iter().map(|(_, item)| item).collect())))
        });
    }
    for name in ["length", "count"] {
        env.add_filter(name, |value: Jinja| value.len().unwrap_or(0));
    }
}

/// With a `strftime` pattern, formats a date or time in the zone; without one, gives the date.
fn format_date(state: &State, value: Jinja, pattern: Option<&str>) -> Result<Jinja, Error> {
    let (scope, value) = (Scope::of(state), unwrap(&value));
    let date = || Type::Date.convert(&value, &scope.locale).map_err(|why| invalid(why.explain(&scope.locale)));
    let Some(pattern) = pattern else { return Ok(scope.wrap(&date()?)) };
    let formatted = match &value {
        Value::Instant(at) => jiff::fmt::strtime::format(pattern, &at.to_zoned_datetime(scope.locale.zone.clone())),
        Value::Time(time) => jiff::fmt::strtime::format(pattern, *time),
        _ => match date()? {
            Value::Date(date) => jiff::fmt::strtime::format(pattern, date),
            _ => return Ok(Jinja::UNDEFINED),
        },
    };
    formatted.map(Jinja::from).map_err(|error| invalid(error.to_string()))
}

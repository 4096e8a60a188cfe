//! A tool's `filter`, `if` and `sort` parameters as a query.

use super::books::{Failure, Result};
use super::{Books, Query};
use crate::engine::Refusal;
use crate::model::Entity;
use crate::trust::Scope;
use crate::value::{Operator, Text, Type, Value};

pub(super) fn misuse<T>(parameter: &str, why: String) -> Result<T> {
    Err(Failure::Refused(Refusal::of(&[parameter], why)))
}

impl Books<'_> {
    /// The query that the parameter `under` describes.
    pub fn filtered(&self, entity: &Entity, scope: &Scope, under: &str, filter: Option<&Value>) -> Result<Query> {
        let mut query = Query::new(entity, scope);
        let Some(filter) = filter.filter(|filter| !filter.is_null()) else { return Ok(query) };
        let Some(filter) = filter.as_map() else { return misuse(under, format!("`{under}` must be a map of fields.")) };
        let mut pending: Vec<(String, &Value)> =
            filter.iter().map(|(field, wanted)| (field.to_owned(), wanted)).collect();
        while let Some((path, wanted)) = pending.pop() {
            if let Some(inner) =
                wanted.as_map().filter(|inner| inner.get("version").is_none() && wanted.as_items().is_none())
            {
                pending.extend(inner.iter().map(|(key, wanted)| (format!("{path}.{key}"), wanted)));
                continue;
            }
            let (field, name) =
                path.rsplit_once('.').filter(|(_, name)| name.starts_with('$')).unwrap_or((&path, "$eq"));
            let parameter = format!("{under}.{field}");
            let Some(operator) = Operator::named(name).filter(|_| !field.starts_with('$')) else {
                return misuse(&parameter, format!("`{path}` is not a filter."));
            };
            let typed = |value: &Value| self.filter_value(entity, scope, field, value, &parameter);
            let is_instant = entity
                .field(field)
                .map_or(field.ends_with("_at") && !entity.schemaless && entity.has(field), |field| {
                    field.kind == Type::Datetime
                });
            query = match (operator, Some(wanted).filter(|_| is_instant).and_then(|wanted| self.day_bounds(wanted))) {
                (Operator::Contains, _) => query.with(field, operator, wanted),
                (Operator::Eq, Some((start, end))) => {
                    query.with(field, Operator::Gte, &start).with(field, Operator::Lt, &end)
                }
                (Operator::Gte | Operator::Lt, Some((start, _))) => query.with(field, operator, &start),
                (Operator::Gt, Some((_, end))) => query.with(field, Operator::Gte, &end),
                (Operator::Lte, Some((_, end))) => query.with(field, Operator::Lt, &end),
                _ if operator == Operator::In || operator == Operator::Eq && wanted.as_items().is_some() => query.with(
                    field,
                    Operator::In,
                    &wanted.as_list_or_split().iter().map(typed).collect::<Result<Vec<_>>>()?.into(),
                ),
                _ if is_instant => query.with(field, operator, &self.converted(Type::Datetime, wanted, &parameter)?),
                _ => query.with(field, operator, &typed(wanted)?),
            };
        }
        Ok(query)
    }

    /// Beside a datetime field, a plain date stands for that whole day in the zone.
    fn day_bounds(&self, value: &Value) -> Option<(Value, Value)> {
        let is_plain = matches!(value, Value::Date(_)) || value.as_str().is_some_and(|text| !text.contains(':'));
        let Ok(Value::Date(day)) = Type::Date.convert(Some(value).filter(|_| is_plain)?, self.locale) else {
            return None;
        };
        Some((Value::Instant(self.locale.start_of(day)?), Value::Instant(self.locale.start_of(day.tomorrow().ok()?)?)))
    }

    pub(super) fn converted(&self, kind: Type, value: &Value, parameter: &str) -> Result<Value> {
        kind.convert(value, self.locale).or_else(|why| misuse(parameter, why.explain(self.locale)))
    }

    fn filter_value(
        &self,
        entity: &Entity,
        scope: &Scope,
        field: &str,
        value: &Value,
        parameter: &str,
    ) -> Result<Value> {
        let declared = entity.field(field);
        let target = declared
            .and_then(|field| self.app.entities.get(field.target()?))
            .map(|target| &target.value)
            .or((field == "id").then_some(entity));
        match (target, declared) {
            (Some(target), _) if !value.is_null() && !matches!(value, Value::Reference(_)) => {
                match self.find(target, value, scope, parameter, false) {
                    Ok(record) => Ok(record.id.as_record().into()),
                    // A name that finds nothing matches nothing, and one that finds several is refused.
                    Err(Failure::Refused(refusal))
                        if self
                            .not_found::<()>(parameter, target)
                            .is_err_and(|absent| matches!(absent, Failure::Refused(absent) if absent == refusal)) =>
                    {
                        Ok("".into())
                    }
                    Err(failure) => Err(failure),
                }
            }
            (None, Some(field)) => match field.expected.accept(value, self.locale) {
                Ok(value) => Ok(value),
                Err(_) if matches!(field.expected.kind, Type::Email | Type::Phone | Type::Url | Type::Uuid) => {
                    Ok(value.clone())
                }
                Err(_) => self.converted(field.expected.kind, value, parameter),
            },
            _ => Ok(value.clone()),
        }
    }
}

/// `date`, `-date`, `date desc`, `date:desc`, several of those, or a map of fields to directions.
pub fn sort_of(sort: &Value) -> Vec<(Text, bool)> {
    let descends = |direction: &str| ["desc", "descending", "-1"].contains(&direction.trim().to_lowercase().as_str());
    let term = |text: Text| match (text.strip_prefix('-'), text.split_once([' ', ':'])) {
        (Some(field), _) => (field.into(), true),
        (_, Some((field, direction))) => (field.into(), descends(direction)),
        _ => (text, false),
    };
    match sort.as_map() {
        Some(map) => map.iter().map(|(field, direction)| (field.into(), descends(&direction.canonical()))).collect(),
        None => sort.names().into_iter().map(term).collect(),
    }
}

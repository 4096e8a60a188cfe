//! Counts, sums, averages and extremes, in exact decimals.

use indexmap::IndexMap;
use rust_decimal::Decimal;

use super::Books;
use super::books::Result;
use super::filter::misuse;
use super::operations::listing;
use crate::model::Entity;
use crate::trust::Scope;
use crate::value::{Map, Text, Value};

#[derive(Default)]
struct Tally {
    records: usize,
    numbers: usize,
    sum: Decimal,
    min: Value,
    max: Value,
}

impl Tally {
    fn add(&mut self, value: &Value) -> Result<()> {
        self.records += 1;
        if let Some(number) = value.as_number() {
            self.sum =
                self.sum.checked_add(number).map_or_else(|| misuse("field", "The sum is too large.".to_owned()), Ok)?;
            self.numbers += 1;
        }
        if !value.is_null() && (self.min.is_null() || value.sort_order(&self.min).is_lt()) {
            self.min = value.clone();
        }
        if value.sort_order(&self.max).is_gt() {
            self.max = value.clone();
        }
        Ok(())
    }

    fn report(self, op: &str) -> Map {
        let average = self.sum.checked_div(self.numbers.into()).map(|average| average.round_dp(10).normalize());
        let all = Map::new()
            .with("count", self.records)
            .with("sum", self.sum)
            .with("avg", average)
            .with("min", self.min)
            .with("max", self.max);
        Map::new().with("value", all.get(op).cloned()).with(op, all.get(op).cloned()).with("count", self.records)
    }
}

impl Books<'_> {
    /// Gives `{value, count}`, or with `group_by` a list of those, each with its group's field.
    pub(super) fn aggregate(&self, entity: &Entity, scope: &Scope, parameters: &Map) -> Result<Value> {
        let (field, group_by) = (parameters.text("field"), parameters.text("group_by"));
        let op = parameters.text("op").unwrap_or(if field.is_some() { "sum" } else { "count" });
        if !["count", "sum", "avg", "min", "max"].contains(&op) || op != "count" && field.is_none() {
            return misuse(
                "op",
                "An aggregate takes `op: count`, or `sum`, `avg`, `min` or `max` with a `field`.".to_owned(),
            );
        }
        let is_numeric = |name: &str| entity.field(name).is_none_or(|field| field.kind.is_numeric());
        if let Some(name) = field.filter(|name| ["sum", "avg"].contains(&op) && !is_numeric(name)) {
            return misuse("field", format!("`{name}` is not a number, so it has no {op}."));
        }
        let query = self.filtered(entity, scope, "filter", parameters.get("filter"))?;
        if op == "count" && group_by.is_none() {
            return Ok(Tally { records: self.count(entity, &query)?, ..Tally::default() }.report(op).into());
        }
        let mut groups: IndexMap<Text, (Value, Tally)> = IndexMap::new();
        self.each(entity, &query, |record| {
            let group = record.get(group_by.unwrap_or_default());
            groups
                .entry(group.folded().canonical())
                .or_insert_with(|| (group.clone(), Tally::default()))
                .1
                .add(record.get(field.unwrap_or_default()))
        })?;
        let Some(group_by) = group_by else {
            return Ok(groups.pop().map(|(_, (_, tally))| tally).unwrap_or_default().report(op).into());
        };
        groups.sort_by(|_, (a, _), _, (b, _)| a.sort_order(b));
        let row = |(group, tally): (Value, Tally)| {
            let mut row = self.present(
                entity,
                super::Record { id: Default::default(), owner: None, fields: Map::new().with(group_by, group) },
                scope,
                &[],
            )?;
            row.merge(&tally.report(op));
            Ok(row.into())
        };
        let total = groups.len();
        Ok(listing(groups.into_values().map(row).collect::<Result<_>>()?, Some(total)).into())
    }
}

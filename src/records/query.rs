//! Finding records: the index with the longest matching prefix narrows the search, and every test is then applied.

use std::cmp::Ordering;

use super::books::Result;
use super::keys::{self, PAST, PRESENT};
use super::{Books, Record};
use crate::compile::{Index, OWNER};
use crate::model::Entity;
use crate::store::args;
use crate::trust::Scope;
use crate::value::{Id, Operator, Text, Value};

const PAGE: usize = 512;

/// A test of one field. The value is in the field's type, and folded.
#[derive(Clone, Debug)]
pub struct Test {
    pub field: Text,
    pub operator: Operator,
    pub value: Value,
}

impl Test {
    pub fn passes(&self, record: &Record) -> bool {
        let found = record
            .fields
            .get(&self.field)
            .or_else(|| self.field.split_once('.').and_then(|(field, rest)| record.get(field).at(rest)));
        self.operator.holds(&found.map(Value::folded).unwrap_or_default(), &self.value)
    }
}

/// Which records, in which order. It cannot be made without a scope.
#[derive(Clone, Debug)]
pub struct Query {
    owner: Option<Text>,
    pub tests: Vec<Test>,
    /// Fields, each with whether it descends. Ties, and no sort at all, go by age.
    pub sort: Vec<(Text, bool)>,
}

impl Query {
    pub fn new(entity: &Entity, scope: &Scope) -> Self {
        Self { owner: scope.owner_for(entity).map(Text::from), tests: Vec::new(), sort: Vec::new() }
    }

    pub fn with(mut self, field: &str, operator: Operator, value: &Value) -> Self {
        self.tests.push(Test { field: field.into(), operator, value: value.folded() });
        self
    }

    pub(super) fn admits(&self, record: &Record) -> bool {
        self.owner.as_ref().is_none_or(|owner| record.owner.as_ref() == Some(owner))
            && self.tests.iter().all(|test| test.passes(record))
    }

    fn descends(&self) -> bool {
        self.sort.first().is_some_and(|(_, descends)| *descends)
    }

    fn order(&self, a: &Record, b: &Record) -> Ordering {
        let directed = |order: Ordering, descends: bool| if descends { order.reverse() } else { order };
        let by_fields =
            self.sort.iter().map(|(field, descends)| directed(a.get(field).sort_order(b.get(field)), *descends));
        by_fields.fold(Ordering::Equal, Ordering::then).then(directed(a.id.cmp(&b.id), self.descends()))
    }

    fn equal(&self, field: &str) -> Option<Value> {
        let test = self
            .tests
            .iter()
            .find(|test| test.field == field && test.operator == Operator::Eq && test.value.as_items().is_none());
        if field == OWNER { self.owner.clone().map(Value::from) } else { test.map(|test| test.value.clone()) }
    }
}

/// A stretch of one index.
struct Plan {
    from: Vec<u8>,
    to: Vec<u8>,
    /// How many of the query's tests, its owner among them, the stretch meets by itself.
    met: usize,
    /// Its order is the query's.
    ordered: bool,
}

impl Books<'_> {
    fn plan_on(&self, entity: &Entity, query: &Query, index: &Index) -> Plan {
        let (mut prefix, mut met) = (keys::index_prefix(self.app_id, entity, index), 0);
        while let Some((field, value)) = index.get(met).and_then(|field| Some((field, query.equal(field)?))) {
            keys::push_value(&mut prefix, entity, field, &value);
            met += 1;
        }
        let sorted = query.sort.iter().map(|(field, _)| field.as_str()).filter(|field| *field != "id");
        let ordered = index[met..].iter().map(String::as_str).eq(sorted);
        let (mut from, mut to) = (prefix.clone(), [&prefix[..], &[PAST]].concat());
        let tail = index.get(met).filter(|field| keys::is_ordered(entity, field));
        for test in query.tests.iter().filter(|test| {
            tail.is_some_and(|field| test.field == field) && test.operator.is_range() && !test.value.is_null()
        }) {
            let mut bound = prefix.clone();
            keys::push_value(&mut bound, entity, &test.field, &test.value);
            bound.extend(matches!(test.operator, Operator::Gt | Operator::Lte).then_some(PAST));
            from = from.max([&prefix[..], &[PRESENT]].concat());
            if matches!(test.operator, Operator::Gt | Operator::Gte) {
                from = from.max(bound)
            } else {
                to = to.min(bound)
            }
            met += 1;
        }
        Plan { from, to, met, ordered }
    }

    fn plan(&self, entity: &Entity, query: &Query) -> Option<Plan> {
        let plans = self.indexes(entity).map(|index| self.plan_on(entity, query, index));
        plans.filter(|plan| plan.met > 0 || plan.ordered).max_by_key(|plan| (plan.met, plan.ordered))
    }

    /// The one record that a test of its id or of a unique field leaves, if there is such a test.
    fn by_key(&self, entity: &Entity, query: &Query) -> Option<Result<Option<Record>>> {
        if let Some(id) = query.equal("id") {
            return Some(
                id.as_str()
                    .and_then(Id::of_record)
                    .map_or(Ok(None), |id| self.load(&entity.id, id))
                    .map_err(Into::into),
            );
        }
        let (field, value) = keys::unique_fields(entity)
            .find_map(|field| Some((field, query.equal(field).filter(|value| !value.is_empty())?)))?;
        Some(self.by_unique(entity, field, &value).map_err(Into::into))
    }

    /// Visits the matches, in whatever order `plan` has, until `visit` says to stop.
    fn scan(
        &self,
        entity: &Entity,
        query: &Query,
        mut plan: Option<Plan>,
        wanted: usize,
        visit: &mut dyn FnMut(Record) -> Result<bool>,
    ) -> Result<()> {
        const BY_KEY: [&str; 2] = [
            "SELECT r.id, r.owner, r.fields, k.key FROM record_keys k CROSS JOIN records r WHERE k.key >= ?1 AND k.key < ?2
             AND r.app = ?3 AND r.entity = ?4 AND r.id = k.record ORDER BY k.key LIMIT ?5 + 0",
            "SELECT r.id, r.owner, r.fields, k.key FROM record_keys k CROSS JOIN records r WHERE k.key >= ?1 AND k.key < ?2
             AND r.app = ?3 AND r.entity = ?4 AND r.id = k.record ORDER BY k.key DESC LIMIT ?5 + 0",
        ];
        const BY_AGE: [&str; 2] = [
            "SELECT id, owner, fields FROM records WHERE app = ?1 AND entity = ?2 AND id > ?3 AND deleted = 0 ORDER BY id LIMIT ?4 + 0",
            "SELECT id, owner, fields FROM records WHERE app = ?1 AND entity = ?2 AND id < ?3 AND deleted = 0 ORDER BY id DESC LIMIT ?4 + 0",
        ];
        if let Some(found) = self.by_key(entity, query) {
            return found?
                .filter(|record| !record.is_deleted() && query.admits(record))
                .map_or(Ok(()), |record| visit(record).map(drop));
        }
        let (descends, mut size, mut last_key) = (query.descends(), wanted.clamp(1, PAGE), Vec::new());
        let mut after = Id(if descends { i64::MAX } else { -1 });
        loop {
            let page = match &plan {
                Some(plan) => self.tx.rows(
                    BY_KEY[usize::from(descends)],
                    args![&plan.from, &plan.to, self.app_id, &entity.id, size],
                    |row| {
                        row.blob(3).clone_into(&mut last_key);
                        Record::read(&row)
                    },
                )?,
                None => {
                    self.tx.rows(BY_AGE[usize::from(descends)], args![self.app_id, &entity.id, after, size], |row| {
                        Record::read(&row)
                    })?
                }
            };
            let is_last = page.len() < size;
            for record in page {
                after = record.id;
                if query.admits(&record) && !visit(record)? {
                    return Ok(());
                }
            }
            match &mut plan {
                _ if is_last => return Ok(()),
                Some(plan) if descends => plan.to = last_key.clone(),
                Some(plan) => plan.from = [&last_key[..], &[0]].concat(),
                None => {}
            }
            size = PAGE;
        }
    }

    /// Visits every match, in no particular order.
    pub fn each(&self, entity: &Entity, query: &Query, mut visit: impl FnMut(Record) -> Result<()>) -> Result<()> {
        self.scan(entity, query, self.plan(entity, query), PAGE, &mut |record| visit(record).map(|()| true))
    }

    /// Visits up to `limit` matches in order, after skipping `skip`.
    pub fn each_in_order(
        &self,
        entity: &Entity,
        query: &Query,
        skip: usize,
        limit: usize,
        mut visit: impl FnMut(Record) -> Result<()>,
    ) -> Result<()> {
        let (plan, wanted, mut seen) = (self.plan(entity, query), skip.saturating_add(limit), 0);
        if limit == 0 {
            return Ok(());
        }
        if plan.as_ref().map_or(query.sort.iter().all(|(field, _)| field == "id"), |plan| plan.ordered) {
            return self.scan(entity, query, plan, wanted, &mut |record| {
                seen += 1;
                if seen > skip { visit(record).map(|()| seen < wanted) } else { Ok(true) }
            });
        }
        let mut best: Vec<Record> = Vec::new();
        let keep_best = |best: &mut Vec<Record>| {
            best.sort_by(|a, b| query.order(a, b));
            best.truncate(wanted);
        };
        self.scan(entity, query, plan, PAGE, &mut |record| {
            best.push(record);
            if best.len() > wanted.saturating_mul(2).max(PAGE) {
                keep_best(&mut best);
            }
            Ok(true)
        })?;
        keep_best(&mut best);
        best.into_iter().skip(skip).try_for_each(visit)
    }

    pub fn first(&self, entity: &Entity, query: &Query, skip: usize, limit: usize) -> Result<Vec<Record>> {
        let mut found = Vec::with_capacity(limit.min(64));
        self.each_in_order(entity, query, skip, limit, |record| {
            found.push(record);
            Ok(())
        })?;
        Ok(found)
    }

    pub fn count(&self, entity: &Entity, query: &Query) -> Result<usize> {
        let tests = query.tests.len() + usize::from(query.owner.is_some());
        let mut count = 0;
        match self.plan(entity, query).filter(|plan| plan.met == tests) {
            Some(plan) => {
                count = self
                    .tx
                    .int("SELECT count(*) FROM record_keys WHERE key >= ?1 AND key < ?2", args![&plan.from, &plan.to])?
            }
            None if tests == 0 => {
                count = self.tx.int(
                    "SELECT count(*) FROM records WHERE app = ?1 AND entity = ?2 AND deleted = 0",
                    args![self.app_id, &entity.id],
                )?
            }
            None => self.each(entity, query, |_| {
                count += 1;
                Ok(())
            })?,
        }
        Ok(count as usize)
    }

    /// The record that an id, a code or an unambiguous title names. Another customer's is not found.
    pub fn find(&self, entity: &Entity, name: &Value, scope: &Scope, parameter: &str, deleted: bool) -> Result<Record> {
        let name = name.get("id").unwrap_or(name);
        let (visible, text) = (Query::new(entity, scope), Value::from(name.canonical().trim()));
        let by_id = text.as_str().and_then(Id::of_record);
        let mut found = by_id.map_or(Ok(None), |id| self.load(&entity.id, id))?;
        let codes = entity.code_field().into_iter().chain(entity.second_code_field().map(|field| field.name.as_str()));
        for field in codes.filter(|_| by_id.is_none() && !text.is_empty()) {
            found = if found.is_some() { found } else { self.by_unique(entity, field, &text)? };
        }
        if let Some(record) = found.filter(|record| visible.admits(record) && record.is_deleted() == deleted) {
            return Ok(record);
        }
        let titled = entity.title().filter(|_| by_id.is_none() && !deleted && !text.is_empty());
        let mut titled = titled
            .map_or(Ok(Vec::new()), |title| self.first(entity, &visible.with(title, Operator::Eq, &text), 0, 2))?;
        match (titled.pop(), titled.is_empty()) {
            (Some(record), true) => Ok(record),
            (Some(_), false) => self.refuse(&[parameter], "several_found", &[("what", &entity.noun())]),
            (None, _) => self.not_found(parameter, entity),
        }
    }
}

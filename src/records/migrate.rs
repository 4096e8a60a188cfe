//! Bringing stored records, and checking waiting runs, into line with another version's schemas.

use super::books::{Failure, Result};
use super::{Books, Record};
use crate::compile::{App, Flow, Layout, Tool};
use crate::model::Entity;
use crate::store::{self, jobs};
use crate::value::{Text, split_path};

/// How many violations are listed for each entity.
const LISTED: usize = 20;

/// The fields of `from` that `to` has under another name, by either one's `renamed_from`.
pub fn renames(from: &Entity, to: &Entity) -> Vec<(Text, Text)> {
    let forward = to.fields.iter().filter_map(|field| Some((field.renamed_from.as_ref()?, &field.name)));
    let backward = from.fields.iter().filter_map(|field| Some((&field.name, field.renamed_from.as_ref()?)));
    let moved = forward
        .chain(backward)
        .filter(|(old, new)| to.field(old).is_none() && to.field(new).is_some() && from.field(new).is_none());
    moved.map(|(old, new)| (old.into(), new.into())).collect()
}

/// The declared renames that [`renames`] cannot follow, and so would strand or mix up values.
fn broken_renames((from, to): (&Entity, &Entity), (old_app, new_app): (&App, &App)) -> Vec<String> {
    let version = |app: &App| semver::Version::parse(&app.manifest.as_ref()?.version).ok();
    let (older, newer) = if version(new_app) < version(old_app) { (to, from) } else { (from, to) };
    let followed = renames(older, newer);
    let is_dropped = |name: &str| newer.field(name).is_none() && followed.iter().all(|(old, _)| old != name);
    let fault = |field: &crate::model::Field| {
        let (new, old) = (&field.name, field.renamed_from.as_ref()?);
        let why = match (older.field(old), older.field(new), newer.field(old)) {
            (Some(_), Some(known), None) if known.renamed_from.as_ref() != Some(old) => "both are already fields",
            (Some(_), None, Some(_)) => "the old name is used again; do that in a version of its own",
            (None, None, _) if older.fields.iter().any(|field| is_dropped(&field.name)) => {
                "the other version has neither; go through the versions between"
            }
            _ => return None,
        };
        Some(format!("`{}.{new}` is renamed from `{old}`, but {why}", to.id))
    };
    newer.fields.iter().filter_map(fault).collect()
}

/// Rewrites the records and keys of each entity whose schema or indexes differ. Gives what would be violated.
pub fn migrate(books: &Books, old: &App, old_layout: &Layout) -> store::Result<Vec<String>> {
    let (mut violations, mut recomputed) = (Vec::new(), Vec::new());
    let stored = books.stored_entities()?;
    for entity in parents_first(books.app, &stored) {
        let (before, now) = (old.entities.get(&entity.id), books.app.entities.get(&entity.id));
        let same_schema =
            before.map(|found| (found.file.bytes(), found.owned)) == now.map(|found| (found.file.bytes(), found.owned));
        if same_schema && old_layout.indexes.get(&entity.id) == books.layout.indexes.get(&entity.id) {
            continue;
        }
        let before = before.map_or_else(Entity::default, |before| before.value.clone());
        let (renamed, mut count) = (renames(&before, &entity), 0);
        violations.extend(broken_renames((&before, &entity), (old, books.app)));
        let recomputes = format!("{:?}", before.computed) != format!("{:?}", entity.computed);
        if recomputes {
            recomputed.push(entity.clone());
        }
        let retimed =
            !same_schema && (recomputes || format!("{:?}", before.date_events) != format!("{:?}", entity.date_events));
        books.remove_entity_keys(&entity.id)?;
        if retimed {
            jobs::remove_under(books.tx, books.app_id, &format!("date/{}/", entity.id))?;
        }
        let walked = books.each_stored(&entity.id, |record| {
            let label = record.fields.filled("code").map_or_else(|| record.label(&entity), |code| code.canonical());
            let record = if same_schema { Ok(record) } else { books.conform(&entity, record, &renamed) };
            let done = record.and_then(|record| {
                books
                    .rekey(&entity, None, Some(&record))
                    .and_then(|()| books.arm_dates(&entity, None, Some(&record).filter(|_| retimed)))
            });
            match done {
                Err(Failure::Refused(refusal)) => {
                    count += 1;
                    violations.extend((count <= LISTED).then(|| {
                        format!(
                            "{} {label}, `{}`: {}",
                            entity.id,
                            refusal.parameters.first().map_or("", Text::as_str),
                            refusal.reason
                        )
                    }));
                    Ok(())
                }
                other => other,
            }
        });
        if let Err(Failure::Store(fault)) = walked.and_then(|()| books.save_codes()) {
            return Err(fault);
        }
        violations.extend((count > LISTED).then(|| format!("and {} more of {}", count - LISTED, entity.id)));
    }
    // Once every index is there, and children before the parents that add them up.
    for entity in recomputed.iter().rev() {
        let done = books.each_stored(&entity.id, |record| {
            if record.is_deleted() { Ok(()) } else { books.recompute(entity, &record, None, None) }
        });
        match done {
            Err(Failure::Refused(refusal)) => violations.push(format!("{}: {}", entity.id, refusal.reason)),
            Err(Failure::Store(fault)) => return Err(fault),
            Ok(()) => {}
        }
    }
    Ok(violations)
}

/// The named entities, each after those that it points to.
pub fn parents_first<'a>(app: &'a App, names: &[String]) -> Vec<std::borrow::Cow<'a, Entity>> {
    let (mut pending, mut ordered): (Vec<_>, Vec<_>) =
        (names.iter().filter_map(|name| app.entity(name)).collect(), Vec::new());
    while !pending.is_empty() {
        let waits = |entity: &Entity| {
            entity.relations().any(|(_, target)| target != entity.id && pending.iter().any(|other| other.id == target))
        };
        ordered.push(pending.remove(pending.iter().position(|entity| !waits(entity)).unwrap_or(0)));
    }
    ordered
}

impl Books<'_> {
    fn conform(&self, entity: &Entity, before: Record, renamed: &[(Text, Text)]) -> Result<Record> {
        let mut record = before.clone();
        for (old, new) in renamed {
            record.fields.remove(old).into_iter().for_each(|value| record.set(new, value));
        }
        let is_settled = |field: &crate::model::Field, record: &Record| {
            field.is_person()
                || field.target().is_some()
                    && record.get(&field.name).as_str().and_then(crate::value::Id::of_record).is_some()
        };
        for field in &entity.fields {
            if !is_settled(field, &record) {
                let was = record.get(&field.name).clone();
                let value = self.accept(field, &was, &crate::trust::Scope::EVERYONE)?;
                let has_leading_zero = |text: &str| {
                    text.strip_prefix('0').is_some_and(|rest| rest.starts_with(|next: char| next.is_ascii_digit()))
                };
                if field.kind.is_numeric() && was.as_str().is_some_and(has_leading_zero) {
                    return super::filter::misuse(
                        &field.name,
                        "As a number, it would lose its leading zeros.".to_owned(),
                    );
                }
                record.set(&field.name, value);
            }
        }
        self.fill_defaults(entity, &mut record)?;
        self.allocate_code(entity, &mut record)?;
        record.owner = record.owner.or_else(|| record.fields.text(entity.owner_field()?).map(Text::from));
        self.settle_owner(entity, &mut record, None)?;
        self.check_required(entity, &record)?;
        if record != before {
            self.put(entity, &record, false)?;
        }
        Ok(record)
    }
}

/// Why a waiting run of `flow`, from the app `pinned`, could not make its writes under `new`.
pub fn conflicts(flow: &Flow, pinned: &App, new: &App) -> Vec<String> {
    let mut found = Vec::new();
    for (step, (name, operation)) in flow.steps.iter().filter_map(|step| Some((step, step.entity()?))) {
        let Some((was, now)) = pinned.entity(name).zip(new.entity(name)) else {
            found.push(format!("its step `{}` uses the entity `{name}`, which is gone", step.id));
            continue;
        };
        found.extend(broken_renames((&was, &now), (pinned, new)));
        let renamed = renames(&was, &now);
        let current = |field: &str| {
            renamed.iter().find(|(old, _)| old == field).map_or(Text::from(field), |(_, new)| new.clone())
        };
        for (field, mapping) in
            step.mappings().iter().filter_map(|(key, mapping)| Some((operation.field_of(key)?, mapping)))
        {
            let misfit = |declared: &crate::model::Field| {
                operation.stores()
                    && flow
                        .fixed(step, mapping)
                        .is_some_and(|value| declared.expected.accept(value, &Default::default()).is_err())
            };
            if now.field(&current(field)).map_or(was.field(field).is_some() && !operation.stores(), misfit) {
                found.push(format!("its step `{}` uses `{name}.{field}` in a way that no longer fits", step.id));
            }
        }
        let mapped = |field: &str| {
            step.input_map().is_none() || step.mappings().iter().any(|(key, _)| current(split_path(key).0) == field)
        };
        let lacking =
            Tool::Entity(name.to_owned(), operation).required(new, &mapped).into_iter().filter(|field| !mapped(field));
        found.extend(
            lacking
                .map(|field| format!("its step `{}` does not give `{name}.{field}`, which is now required", step.id)),
        );
    }
    found
}

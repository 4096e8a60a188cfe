//! Made-up records, answers and responses that fit what an app declares.

use serde_json::{Map, Value as Json, json};

use crate::compile::{Program, Tool};
use crate::model::step::Kind;
use crate::model::{Entity, Expected};
use crate::records::migrate::parents_first;
use crate::value::{Id, Type, Value};

pub const CUSTOMERS: [&str; 2] = ["ana", "bob"];
/// Stands in the other customer's text, and nowhere else.
pub const PRIVATE: &str = "of-bob";
/// Each customer gets a record for each of this many values of an enum.
const MOST_VARIANTS: usize = 6;

/// The `number`th value of a type. Text carries `name`, so that it can be told where it came from.
pub fn value(expected: &Expected, name: &str, number: usize) -> Json {
    if !expected.options.is_empty() {
        return expected.options[number % expected.options.len()].value.to_json();
    }
    let day = format!("2030-01-{:02}", 8 + number % 5);
    match expected.kind {
        // A resource's own hours.
        _ if let Some((_, usual)) =
            [("closed_days", "sunday"), ("timezone", "UTC"), ("start_time", "09:00"), ("end_time", "17:00")]
                .iter()
                .find(|(field, _)| *field == name && expected.kind != Type::Datetime) =>
        {
            json!(usual)
        }
        Type::Integer | Type::Number => {
            expected.max.as_ref().or(expected.min.as_ref()).map_or(json!(100 + number), Value::to_json)
        }
        Type::Boolean => json!(number.is_multiple_of(2)),
        Type::Date => json!(day),
        Type::Time => json!(format!("{}:00", 10 + number % 6)),
        Type::Datetime => json!(format!("{day} {}:00", 10 + number % 6)),
        Type::Email => json!(format!("{}{number}@example.com", name.replace(' ', "."))),
        Type::Phone => json!(format!("+1555010{:04}", number % 10_000)),
        Type::Url => json!(format!("https://example.com/{number}")),
        Type::Uuid => json!(format!("00000000-0000-4000-8000-{number:012}")),
        Type::PersonName => json!("Alex Morgan"),
        _ if name.starts_with("time") || name.contains("_time") => json!(format!("{}:00", 10 + number % 6)),
        _ => json!(format!("{name} {number}")),
    }
}

/// Records of every entity: for each customer where they are owned, and in each status.
pub fn records(program: &Program, seed: usize) -> Map<String, Json> {
    let (app, mut all, mut count) = (&program.app, Map::<String, Json>::new(), 0);
    for entity in parents_first(app, &app.entities.keys().cloned().collect::<Vec<_>>()) {
        let variants = entity.fields.iter().map(|field| field.enum_values.len()).fold(2, usize::max).min(MOST_VARIANTS);
        let is_personal = entity.owned || !entity.is_public() && entity.fields.iter().any(|field| field.is_person());
        let owners: &[&str] = if is_personal { &CUSTOMERS } else { &[""] };
        let mut rows = Vec::new();
        for (owner, variant) in owners.iter().flat_map(|owner| (0..variants).map(move |variant| (*owner, variant))) {
            count += 1;
            let mut row = record(&entity, owner, seed + rows.len(), variant, &all);
            row.insert("id".to_owned(), json!(Id(count).as_record()));
            rows.push(Json::Object(row));
        }
        all.insert(entity.id.clone(), rows.into());
    }
    all
}

fn record(
    entity: &Entity,
    owner: &str,
    number: usize,
    variant: usize,
    earlier: &Map<String, Json>,
) -> Map<String, Json> {
    let mut row = Map::new();
    let is_derived = |name: &str| {
        entity.computed.iter().any(|rule| rule.field == name && rule.sum_field.is_none())
            || [entity.code_field(), entity.second_code_field().map(|field| field.name.as_str())].contains(&Some(name))
            || entity.instant_field() == Some(name) && entity.field("date").is_some()
    };
    for field in entity
        .fields
        .iter()
        .filter(|field| !is_derived(&field.name) && !matches!(field.kind, Type::Json | Type::Image | Type::Media))
    {
        let theirs = |target: &str| {
            earlier
                .get(target)?
                .as_array()?
                .iter()
                .filter(|parent| parent.get("person_id").is_none_or(|known| known == owner))
                .cycle()
                .nth(variant)
                .map(|parent| parent["id"].clone())
        };
        let name = if owner == CUSTOMERS[1] { format!("{} {PRIVATE}", field.name) } else { field.name.clone() };
        let value = match field.target() {
            _ if field.is_person() => (!entity.owned && !owner.is_empty()).then(|| json!(owner)),
            Some(target) => theirs(target),
            None if entity.relation_caps.iter().any(|cap| cap.field == field.name) => Some(json!(1)),
            None => Some(value(&field.expected, &name, if field.enum_values.is_empty() { number } else { variant })),
        };
        row.extend(value.map(|value| (field.name.clone(), value)));
    }
    row.extend(entity.owned.then(|| ("person_id".to_owned(), json!(owner))));
    row
}

/// A mock for every outside tool and agent. An HTTP list holds an item of each customer.
pub fn mocks(program: &Program, empty: bool) -> Map<String, Json> {
    let mut mocks = Map::new();
    for tool in program.app.tools.values() {
        let item = |owner: &str| {
            let mut item = crate::value::Map::new()
                .with("name", if owner == CUSTOMERS[1] && tool.ownership.is_some() { PRIVATE } else { "item" });
            tool.ownership
                .iter()
                .flat_map(|rule| rule.paths.first())
                .for_each(|path| item.insert_at(path, format!("{owner}@example.com").into()));
            Value::from(item)
        };
        let mut body = crate::value::Map::new();
        match (&tool.response.items, &tool.response.item) {
            (Some(path), _) => body.insert_at(
                path,
                CUSTOMERS.iter().filter(|_| !empty).map(|owner| item(owner)).collect::<Vec<_>>().into(),
            ),
            (_, Some(path)) => body.insert_at(path, item(CUSTOMERS[0])),
            _ => body = item(CUSTOMERS[0]).as_map().cloned().unwrap_or_default(),
        }
        mocks.insert(tool.id.clone(), json!({"returns": Value::from(body).to_json()}));
    }
    for agent in program.app.agents.values() {
        let fields: Map<_, _> = agent
            .output
            .iter()
            .map(|field| (field.name.clone(), value(&field.expected(), &field.name, usize::from(empty))))
            .collect();
        mocks.insert(
            agent.id.clone(),
            json!({"returns": if fields.is_empty() { json!("an answer") } else { fields.into() }}),
        );
    }
    for step in program.flows().flat_map(|flow| &flow.steps) {
        if let (Kind::Tool(_), Some(Tool::Operator(name))) = (&step.kind, &step.tool) {
            mocks.insert(name.clone(), json!({"returns": {}}));
        }
    }
    mocks
}

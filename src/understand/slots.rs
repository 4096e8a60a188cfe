//! The values that an opening message already holds, such as "a table for 4 tomorrow at 7".

use jiff::civil::Time;

use super::Hearing;
use super::read::{Mention, Sentence, name};
use super::tokens::words;
use crate::compile::{App, Flow};
use crate::model::step::Kind;
use crate::value::{Map, Text, Type, Value, fold, humanize};

/// A name of the flow that a message could fill.
struct Wanted<'a> {
    name: &'a str,
    kind: Type,
    /// The words that stand beside its value.
    labels: Vec<Text>,
}

/// They are only ever suggested or confirmed, never taken on trust.
pub fn find_slots(text: &str, flow: &Flow, app: &App, hearing: Hearing) -> Map {
    let (sentence, mut found) = (Sentence::new(text, hearing), Map::new());
    let is_wanted = |name: &&String| {
        flow.facts.is_asked(name, flow)
            || app.slot(name).is_some()
            || flow.declared.inputs.iter().any(|input| input.name == **name)
    };
    let wanted: Vec<Wanted> = flow
        .facts
        .questions
        .keys()
        .filter(is_wanted)
        .map(|name| {
            let ask = flow.steps.iter().find_map(|step| {
                if let Kind::Ask(ask) = &step.kind { Some(ask).filter(|ask| ask.field == *name) } else { None }
            });
            let labels = app
                .slot(name)
                .iter()
                .flat_map(|slot| &slot.labels)
                .chain([&humanize(name)])
                .flat_map(|label| words(label))
                .collect();
            Wanted {
                name,
                kind: ask.and_then(|ask| ask.input_type).map_or(flow.facts.questions[name].expected.kind, Type::base),
                labels,
            }
        })
        .collect();
    let (said, clocks) = (format!(" {} ", words(text).join(" ")), sentence.times());
    for slot in &wanted {
        let is_only = wanted
            .iter()
            .filter(|other| other.kind == slot.kind || other.kind.is_numeric() && slot.kind.is_numeric())
            .count()
            == 1;
        let is_labelled = |tokens: &std::ops::Range<usize>| {
            [tokens.start.wrapping_sub(2), tokens.start.wrapping_sub(1), tokens.end]
                .iter()
                .any(|at| slot.labels.iter().any(|label| label == sentence.word(*at)))
        };
        let one = |mentions: Vec<Mention<Value>>| {
            let mut fitting = mentions.iter().filter(|mention| {
                !sentence.is_denied(mention.tokens.start)
                    && (is_only && mentions.len() == 1 || is_labelled(&mention.tokens))
            });
            fitting
                .next()
                .filter(|first| fitting.next().is_none() && !sentence.is_vague(&first.tokens))?
                .value
                .clone()
                .ok()
        };
        let expected = &flow.facts.questions[slot.name].expected;
        let prefix = app.slot(slot.name).and_then(|slot| slot.chip_prefix.as_deref());
        let value = match (
            slot.kind,
            text.split_once(':').filter(|(start, _)| prefix.is_some_and(|prefix| fold(prefix) == fold(start))),
        ) {
            (_, Some((_, value))) => expected.accept(&value.trim().into(), hearing.locale).ok(),
            _ if !expected.options.is_empty() => {
                let mut named = expected
                    .options
                    .iter()
                    .filter(|option| said.contains(&format!(" {} ", words(&option.label).join(" "))));
                named.next().filter(|_| named.next().is_none()).map(|option| option.value.clone())
            }
            (Type::Date, _) => one(sentence.dates().into_iter().map(|date| date.map(Value::Date)).collect()),
            (Type::Time, _) => one(clocks
                .iter()
                .map(|clock| clock.clone().map(|clock| Value::Time(likeliest(&clock.readings(), app))))
                .collect()),
            (Type::Integer | Type::Number, _) => {
                one(sentence.quantities(slot.kind).into_iter().map(|number| number.map(Value::Number)).collect())
            }
            (Type::Email | Type::Phone, _) => one(sentence.contacts(slot.kind)),
            (Type::Datetime, _) => hearing.read(slot.kind, text).ok().filter(|_| is_only).map(|heard| heard.value),
            (Type::PersonName, _) => name::announced(&sentence).map(Value::from),
            // "Dr Rao" names a doctor; which one, the question's own choices will tell.
            (Type::String | Type::Relation, _)
                if slot.labels.iter().any(|label| hearing.locale.words.has("titled", label)) =>
            {
                name::titled(&sentence).map(Value::from)
            }
            _ => None,
        };
        value.into_iter().for_each(|value| found.insert(slot.name, value));
    }
    found
}

/// Of the times that "at 7" can be, the one in the app's usual hours.
fn likeliest(readings: &[Time], app: &App) -> Time {
    let hour = |key: &str, usual: i8| {
        app.settings
            .get(key)
            .and_then(|setting| setting.default.as_ref()?.0.as_str()?.split(':').next()?.parse().ok())
            .unwrap_or(usual)
    };
    let is_open = |time: &&Time| (hour("start_time", 8)..hour("end_time", 20)).contains(&time.hour());
    readings.iter().find(is_open).or(readings.last()).copied().unwrap_or_default()
}

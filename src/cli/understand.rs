//! `understand`: the readers and the router that runs use, on JSON Lines.

use std::io::{BufRead, BufReader};

use anyhow::{Result, anyhow};
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::{Exit, Global, out};
use crate::source::limits;
use crate::understand::{Choice, Embedder, Hearing, Picked, Route, Routed, Router, pick, pick_several};
use crate::value::{Locale, Type};

#[derive(Deserialize)]
struct Query {
    /// A type, `flow`, `choice` or `choices`.
    kind: String,
    text: String,
    /// RFC 3339. Its offset is the zone, unless `timezone` names one.
    now: Option<String>,
    timezone: Option<String>,
    #[serde(default)]
    locale: String,
    #[serde(default)]
    flows: Vec<Route>,
    /// Labels, or objects with a `value` and a `label`.
    #[serde(default)]
    choices: Vec<Json>,
}

#[derive(Default)]
struct Reader {
    embedder: Option<Box<dyn Embedder>>,
    /// The last list of flows, which the next line is likely to repeat.
    router: Option<(Vec<Route>, String, Router)>,
}

impl Reader {
    fn read(&mut self, query: Query, global: &Global) -> Result<Json> {
        anyhow::ensure!(
            query.text.len() <= limits::REPLY_BYTES,
            "the text is over the limit of {}",
            limits::size(limits::REPLY_BYTES)
        );
        let now = query.now.as_deref().map(str::parse).transpose()?.or(global.now).unwrap_or_else(jiff::Timestamp::now);
        let offset =
            query.now.as_deref().and_then(|now| jiff::fmt::temporal::Pieces::parse(now).ok()?.to_numeric_offset());
        let zone = query
            .timezone
            .as_deref()
            .map(jiff::tz::TimeZone::get)
            .transpose()?
            .unwrap_or(offset.unwrap_or(jiff::tz::Offset::UTC).to_time_zone());
        let locale = Locale::new(zone, &query.locale);
        let hearing = Hearing { locale: &locale, now };
        Ok(match query.kind.as_str() {
            "flow" => self.route(query, &locale)?,
            "choice" | "choices" => {
                let choice = |given: &Json| {
                    Choice::new(given.get("value").unwrap_or(given), out::plain(given.get("label").unwrap_or(given)))
                };
                let (choices, several): (Vec<Choice>, _) =
                    (query.choices.iter().map(choice).collect(), query.kind == "choices");
                match if several { pick_several } else { pick }(
                    &query.text,
                    &choices.iter().collect::<Vec<_>>(),
                    None,
                    hearing,
                ) {
                    Picked::These(found) if several => {
                        found.into_iter().map(|index| choices[index].value.to_json()).collect()
                    }
                    Picked::These(found) => choices[found[0]].value.to_json(),
                    _ => Json::Null,
                }
            }
            kind => hearing
                .read(Type::deserialize(json!(kind))?, &query.text)
                .map_or(Json::Null, |heard| heard.value.to_json()),
        })
    }

    fn route(&mut self, query: Query, locale: &Locale) -> Result<Json> {
        if let Some(name) = Global::embedder().filter(|_| self.embedder.is_none()) {
            self.embedder = Some(crate::tools::load_embedder(&name).map_err(|why| anyhow!(why))?);
        }
        let (embedder, known) = (
            self.embedder.as_deref(),
            self.router.take().filter(|(flows, tag, _)| *flows == query.flows && *tag == query.locale),
        );
        let router =
            known.map_or_else(|| Router::new(&query.flows, locale.words.clone(), embedder), |(.., router)| router);
        let (flows, _, router) = self.router.insert((query.flows, query.locale, router));
        Ok(if let Routed::Sure(index) = router.route(&query.text, &|_| true, embedder) {
            json!(flows[index].id)
        } else {
            Json::Null
        })
    }
}

pub fn run(global: &Global) -> Result<Exit> {
    let (mut reader, mut exit, mut input, mut line) =
        (Reader::default(), Exit::Done, BufReader::with_capacity(1 << 16, std::io::stdin()), Vec::new());
    for number in 1.. {
        line.clear();
        // Whoever sends a line and waits for its answer must get it.
        if input.buffer().is_empty() {
            out::flush();
        }
        if input.read_until(b'\n', &mut line)? == 0 {
            break;
        }
        let text = String::from_utf8_lossy(&line);
        let Some(text) = Some(text.trim_start_matches('\u{feff}').trim()).filter(|text| !text.is_empty()) else {
            continue;
        };
        let given = serde_json::from_str::<Json>(text);
        let id = given.as_ref().map_or(Json::Null, |given| given["id"].clone());
        match given.and_then(Query::deserialize).map_err(Into::into).and_then(|query| reader.read(query, global)) {
            Ok(value) => out::json(&json!({"id": id, "value": value})),
            Err(why) => {
                out::json(&json!({"id": id, "value": null, "error": format!("line {number}: {why}")}));
                exit = Exit::Usage;
            }
        }
    }
    Ok(exit)
}

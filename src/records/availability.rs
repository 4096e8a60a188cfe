//! Bookings: which times are free, and the rule that intervals stay within their capacity.

use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::books::Result;
use super::filter::misuse;
use super::operations::listing;
use super::{Books, Query, Record};
use crate::model::Entity;
use crate::model::entity::{Availability, CapacityMode};
use crate::trust::Scope;
use crate::value::{Id, Map, Operator, Type, Value, Words, fold, simplified};

const DEFAULT_MINUTES: i64 = 30;
const DEFAULT_WINDOW_DAYS: i64 = 14;
const LONGEST_WINDOW_DAYS: i64 = 1000;
/// The statuses that free a booking's time, where the setting `blocking_statuses` does not say.
const RELEASED: [&str; 5] = ["cancelled", "canceled", "no_show", "rejected", "expired"];

type Interval = (Timestamp, Timestamp);

/// One resource's bookings and hours.
struct Diary<'a> {
    books: &'a Books<'a>,
    entity: &'a Entity,
    rules: &'a Availability,
    resource: Value,
    /// The resource's own record, whose fields override the settings.
    overrides: Map,
    /// A booking that is being moved, and so is not in its own way.
    except: Option<Id>,
}

fn minutes(value: Option<&Value>) -> Option<SignedDuration> {
    let seconds = value?.as_number()?.checked_mul(60.into())?;
    i32::try_from(seconds)
        .ok()
        .filter(|seconds| *seconds >= 60)
        .map(|seconds| SignedDuration::from_secs(seconds.into()))
}

fn later(start: Timestamp, length: SignedDuration) -> Timestamp {
    crate::value::Duration(length).after(start)
}

impl<'a> Diary<'a> {
    fn of(
        books: &'a Books<'a>,
        entity: &'a Entity,
        rules: &'a Availability,
        resource: Value,
        except: Option<Id>,
    ) -> Result<Self> {
        let target = rules
            .resource_field()
            .and_then(|field| entity.field(field)?.target())
            .zip(resource.as_str().and_then(Id::of_record));
        let overrides = target
            .map_or(Ok(None), |(target, id)| books.load(target, id))?
            .map(|record| record.fields)
            .unwrap_or_default();
        Ok(Self { books, entity, rules, resource, overrides, except })
    }

    fn setting(&self, name: &str) -> Option<&Value> {
        self.overrides.filled(name).or(self.books.settings.filled(name))
    }

    fn usual_length(&self) -> SignedDuration {
        minutes(self.setting("duration_minutes")).unwrap_or(SignedDuration::from_mins(DEFAULT_MINUTES))
    }

    /// The time that a booking takes up, unless its status has freed it.
    fn interval(&self, record: &Record) -> Option<Interval> {
        let Value::Instant(start) = record.get(self.rules.start_field()) else { return None };
        let status = fold(&record.get(self.entity.status_field()).canonical());
        let listed = self
            .books
            .settings
            .filled("blocking_statuses")
            .map(|statuses| statuses.names().iter().any(|known| fold(known) == status));
        let length = self.rules.booking.duration_field.as_ref().and_then(|field| minutes(record.fields.get(field)));
        let blocks = status.is_empty() || listed.unwrap_or(!RELEASED.contains(&status.as_str()));
        (blocks && !record.is_deleted()).then(|| (*start, later(*start, length.unwrap_or_else(|| self.usual_length()))))
    }

    /// Everyone's bookings that may reach into the span, by their start.
    fn booked(&self, (from, to): Interval) -> Result<Vec<Interval>> {
        let (everyone, start) = (Query::new(self.entity, &Scope::EVERYONE), self.rules.start_field());
        let mut longest = self.usual_length();
        if let Some(field) = &self.rules.booking.duration_field {
            let mut by_length = everyone.clone();
            by_length.sort = vec![(field.into(), true)];
            longest = self
                .books
                .first(self.entity, &by_length, 0, 1)?
                .iter()
                .filter_map(|record| minutes(record.fields.get(field)))
                .fold(longest, Ord::max);
        }
        let own = self
            .rules
            .resource_field()
            .into_iter()
            .fold(everyone, |query, field| query.with(field, Operator::Eq, &self.resource));
        let query = own.with(start, Operator::Gt, &Value::Instant(later(from, -longest))).with(
            start,
            Operator::Lt,
            &Value::Instant(to),
        );
        let mut booked = Vec::new();
        self.books.each(self.entity, &query, |record| {
            booked.extend(self.interval(&record).filter(|_| Some(record.id) != self.except));
            Ok(())
        })?;
        booked.sort_unstable();
        Ok(booked)
    }

    /// Whether one more booking fits at every moment of the interval.
    fn has_room(&self, booked: &[Interval], (start, end): Interval) -> bool {
        let capacity = match self.rules.capacity.mode {
            CapacityMode::Unlimited => return true,
            CapacityMode::Exclusive => 1,
            CapacityMode::Limited => self.rules.capacity.limit.unwrap_or(1),
        };
        let overlapping = booked.iter().filter(|(from, to)| *from < end && start < *to);
        let mut edges: Vec<(Timestamp, isize)> =
            overlapping.flat_map(|(from, to)| [(start.max(*from), 1), (*to, -1)]).collect();
        edges.sort_unstable();
        let peak = edges
            .iter()
            .scan(0, |at_once, (_, change)| {
                *at_once += change;
                Some(*at_once)
            })
            .max();
        peak.unwrap_or(0) < capacity.cast_signed()
    }

    fn zone(&self) -> Result<TimeZone> {
        let own = self
            .overrides
            .text("timezone")
            .map(|name| TimeZone::get(name).or_else(|_| misuse("resource", format!("`{name}` is not a time zone."))));
        own.unwrap_or_else(|| Ok(self.books.locale.zone.clone()))
    }

    /// When the resource opens and closes on one of its own days. Closing at or before opening is past midnight.
    fn hours(&self, day: Date) -> Result<Option<Interval>> {
        let weekday = |name: &str| {
            [&*self.books.locale.words, &*Words::built_in("en")].iter().find_map(|words| {
                [name, name.trim_end_matches('s')].iter().find_map(|name| words.position("weekdays", &simplified(name)))
            })
        };
        let closed = self.setting("closed_days").map(Value::names).unwrap_or_default();
        if let Some(name) =
            closed.iter().find(|name| weekday(name).is_none() && name.parse::<Date>().is_err() && fold(name) != "none")
        {
            return misuse(
                "closed_days",
                format!("`{name}` in `closed_days` is neither a weekday nor a date such as 2030-12-25."),
            );
        }
        if closed
            .iter()
            .any(|name| weekday(name) == Some(day.weekday().to_monday_zero_offset()) || name.parse().ok() == Some(day))
        {
            return Ok(None);
        }
        let time = |name: &str, hour: i8| match self.setting(name) {
            Some(value) if value.as_str() == Some("24:00") => Ok(Time::midnight()),
            Some(value) => self
                .books
                .converted(Type::Time, value, name)
                .map(|time| if let Value::Time(time) = time { time } else { Time::midnight() }),
            None => Ok(Time::constant(hour, 0, 0, 0)),
        };
        let (opens, closes, zone) = (time("start_time", 9)?, time("end_time", 17)?, self.zone()?);
        let last_day = if closes <= opens { day.tomorrow().unwrap_or(day) } else { day };
        Ok(zone.to_timestamp(day.to_datetime(opens)).ok().zip(zone.to_timestamp(last_day.to_datetime(closes)).ok()))
    }

    /// The days, in the app's zone, that can be booked.
    fn window(&self) -> impl Iterator<Item = Date> + use<> {
        let days = self
            .setting("date_window_days")
            .and_then(Value::as_integer)
            .unwrap_or(DEFAULT_WINDOW_DAYS)
            .clamp(0, LONGEST_WINDOW_DAYS);
        self.books.locale.date_of(self.books.now).series(jiff::Span::new().days(1)).take(days as usize)
    }

    /// The opening hours that can reach into a day of the app's zone.
    fn hours_around(&self, day: Date) -> Result<Vec<Interval>> {
        [day.yesterday(), Ok(day), day.tomorrow()]
            .into_iter()
            .flatten()
            .filter_map(|day| self.hours(day).transpose())
            .collect()
    }

    /// The free slots that start on a day. They step in real time, so a day on which the clocks change has more or fewer.
    fn slots(&self, day: Date, length: SignedDuration) -> Result<Vec<Interval>> {
        let mut slots: Vec<Interval> = Vec::new();
        for (opens, closes) in self.hours_around(day)? {
            let starts =
                std::iter::successors(Some(opens), |start| Some(later(*start, self.usual_length().min(length))));
            let fitting = starts
                .map(|start| (start, later(start, length)))
                .take_while(|(start, end)| *end <= closes && start < end);
            slots.extend(
                fitting.filter(|(start, _)| *start > self.books.now && self.books.locale.date_of(*start) == day),
            );
        }
        if let Some(((from, _), (_, to))) = slots.first().zip(slots.last()) {
            let booked = self.booked((*from, *to))?;
            slots.retain(|slot| self.has_room(&booked, *slot));
        }
        Ok(slots)
    }

    /// The prompt that says why the interval cannot be booked.
    fn objection(&self, (start, end): Interval) -> Result<Option<&'static str>> {
        let day = self.books.locale.date_of(start);
        Ok(match () {
            () if start <= self.books.now => Some("slot_past"),
            () if self.window().all(|open| open != day) => Some("slot_far"),
            () if self.hours_around(day)?.iter().all(|(opens, closes)| start < *opens || *closes < end) => {
                Some("slot_closed")
            }
            () => (!self.has_room(&self.booked((start, end))?, (start, end))).then_some("slot_taken"),
        })
    }
}

impl Books<'_> {
    pub(super) fn check_capacity(&self, entity: &Entity, before: Option<&Record>, record: &Record) -> Result<()> {
        let Some(rules) = entity.availability.as_ref().filter(|rules| rules.capacity.mode != CapacityMode::Unlimited)
        else {
            return Ok(());
        };
        if let Some(field) = rules
            .booking
            .duration_field
            .as_ref()
            .filter(|field| record.fields.filled(field).is_some_and(|length| minutes(Some(length)).is_none()))
        {
            return misuse(field, format!("`{field}` is not a booking's length in minutes."));
        }
        let resource = |record: &Record| record.get(rules.resource_field().unwrap_or_default()).folded();
        let diary = Diary::of(self, entity, rules, resource(record), Some(record.id))?;
        let is_unmoved = |interval: &Interval| {
            before.is_some_and(|before| resource(before) == diary.resource && diary.interval(before) == Some(*interval))
        };
        match diary.interval(record).filter(|interval| !is_unmoved(interval)) {
            Some(interval) if !diary.has_room(&diary.booked(interval)?, interval) => {
                self.refuse(&["time", rules.start_field(), "date", "id"], "slot_taken", &[])
            }
            _ => Ok(()),
        }
    }

    pub(super) fn availability(&self, entity: &Entity, scope: &Scope, parameters: &Map) -> Result<Value> {
        let Some(rules) = &entity.availability else {
            return misuse("kind", format!("`{}` declares no availability.", entity.id));
        };
        let resource = match rules.resource_field().and_then(|name| entity.field(name)) {
            Some(field) => match parameters.filled(&field.name).or(parameters.filled("resource")) {
                Some(given) => self.accept(field, given, scope)?,
                None => return self.refuse(&[&field.name], "required", &[("what", &field.title())]),
            },
            None => Value::Null,
        };
        let except =
            parameters.filled("exclude").map(|id| self.find(entity, id, scope, "exclude", false)).transpose()?;
        let diary = Diary::of(self, entity, rules, resource, except.map(|record| record.id))?;
        let length = minutes(parameters.get("duration_minutes")).unwrap_or_else(|| diary.usual_length());
        let given = |name: &str, kind: Type| self.converted(kind, parameters.get(name).unwrap_or(&Value::Null), name);
        let day = if let Value::Date(day) = given("date", Type::Date)? { Some(day) } else { None };
        let mut items = Vec::new();
        match parameters.text("kind").unwrap_or("slots") {
            "dates" => {
                for day in diary.window() {
                    let (free, date) = (diary.slots(day, length)?.len(), Value::Date(day));
                    let label = format!("{} {day}", self.locale.weekday(date.clone()).unwrap_or_default());
                    items.extend((free > 0).then(|| {
                        Map::new()
                            .with("label", label)
                            .with("value", date.clone())
                            .with("date", date)
                            .with("free", free)
                            .into()
                    }));
                }
            }
            "slots" => {
                for (start, end) in diary
                    .window()
                    .filter(|open| day.is_none_or(|day| day == *open))
                    .map(|day| diary.slots(day, length))
                    .collect::<Result<Vec<_>>>()?
                    .concat()
                {
                    let (start, local) = (Value::Instant(start), self.locale.zone.to_datetime(start));
                    let label =
                        if day.is_some() { Value::Time(local.time()).canonical() } else { start.print(self.locale) };
                    let slot = Map::new()
                        .with("label", label)
                        .with("value", start.clone())
                        .with("start_at", start)
                        .with("end_at", Value::Instant(end));
                    items.push(
                        slot.with("date", Value::Date(local.date())).with("time", Value::Time(local.time())).into(),
                    );
                }
            }
            "validate" => {
                let start = match (given("at", Type::Datetime)?, day, given("time", Type::Time)?) {
                    (Value::Instant(at), ..) => at,
                    (_, Some(day), Value::Time(time)) => self
                        .locale
                        .instant(day.to_datetime(time))
                        .or_else(|why| misuse("time", why.explain(self.locale)))?,
                    _ => return misuse("at", "`validate` needs `at`, or `date` and `time`.".to_owned()),
                };
                let reason = diary.objection((start, later(start, length)))?.map(|prompt| self.locale.say(prompt, &[]));
                return Ok(Map::new()
                    .with("available", reason.is_none())
                    .with("reason", reason)
                    .with("start_at", Value::Instant(start))
                    .into());
            }
            other => return misuse("kind", format!("`{other}` is not `dates`, `slots` or `validate`.")),
        }
        let total = items.len();
        Ok(listing(items, Some(total)).into())
    }
}

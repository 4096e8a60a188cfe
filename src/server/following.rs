//! Following a run and its children as one stream, which can be taken up again after any event.

use axum::response::sse;

use super::fault::{Fault, Handled};
use crate::Event;
use crate::store::Tx;
use crate::store::runs::RunRow;
use crate::value::Id;

/// An event's place in the stream: its time, the followed run's own number by then, and for a child's event, its
/// run and number.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    at_ms: i64,
    own: u32,
    child: Option<(i64, u32)>,
}

pub type Placed = (Place, Event);

impl Place {
    /// A `Last-Event-ID`. That of one of the run's own events is just its number.
    pub fn parse(id: &str) -> Handled<Self> {
        let read = || match id.split('.').collect::<Vec<_>>()[..] {
            [""] => Some(Self::default()),
            [own] => Some(Self { own: own.parse().ok()?, ..Self::default() }),
            [own, at, run, seq] => Some(Self {
                at_ms: at.parse().ok()?,
                own: own.parse().ok()?,
                child: Some((run.parse().ok()?, seq.parse().ok()?)),
            }),
            _ => None,
        };
        read().ok_or_else(|| Fault::bad("`Last-Event-ID` is not an event's id"))
    }

    pub fn label(self, event: sse::Event) -> sse::Event {
        let Self { at_ms, own, child } = self;
        event.id(child.map_or(own.to_string(), |(run, seq)| format!("{own}.{at_ms}.{run}.{seq}")))
    }
}

/// The events of a run and its descendants that come after `last`, in order.
pub fn events_after(tx: &Tx, row: &RunRow, mut last: Place) -> Handled<Vec<Placed>> {
    let place = |event: Event, own, child| (Place { at_ms: event.at.as_millisecond(), own, child }, event);
    let mut found: Vec<_> = row
        .events_after(tx, last.own.saturating_sub(1))?
        .into_iter()
        .map(|event| (event.seq, event))
        .map(|(own, event)| place(event, own, None))
        .collect();
    if last.child.is_none() {
        last = found.iter().map(|(place, _)| *place).find(|place| place.own == last.own).unwrap_or(last);
    }
    found.retain(|(place, _)| place.own > last.own && (last.child.is_none() || *place > last));
    let mut pending: Vec<(Id, Option<u32>)> = vec![(row.run.id, None)];
    while let Some((parent, called_at)) = pending.pop() {
        for child in RunRow::children(tx, parent)?
            .into_iter()
            .filter(|child| child.updated.as_millisecond() >= last.at_ms || child.run.status.is_live())
        {
            let own = called_at.or(child.run.caller.as_ref().map(|caller| caller.seq)).unwrap_or_default();
            let events = child.events_after(tx, 0)?.into_iter().map(|event| (event.seq, event));
            found.extend(
                events
                    .map(|(seq, event)| place(event, own, Some((child.run.id.0, seq))))
                    .filter(|(place, _)| *place > last),
            );
            pending.push((child.run.id, Some(own)));
        }
    }
    // A stable sort, and by number alone where there is no child: a clock can step back.
    if found.iter().any(|(place, _)| place.child.is_some()) {
        found.sort_by_key(|(place, _)| *place);
    }
    Ok(found)
}

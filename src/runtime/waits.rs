//! Keeps the jobs table in step with a run's waits: timers, leases on calls, and listeners for events.

use std::sync::Arc;

use jiff::Timestamp;

use super::driver::{Flight, LEASE};
use super::segment::Segment;
use super::{Result, Version};
use crate::engine::{Run, Wait, WaitKind};
use crate::store::jobs::{self, Job};
use crate::store::runs::RunRow;
use crate::value::{Id, Text, Value};

/// What a wait needs from the runtime.
#[derive(PartialEq)]
pub(super) struct Held {
    id: Text,
    timed: bool,
    /// The attempt, if it is a call in flight.
    flying: Option<u32>,
    listener: Option<String>,
    child: Option<Id>,
}

/// Listeners sort by their event and their first match, so that an event finds its own without a scan.
pub(super) fn listener_prefix(event: &str, first: Option<(&str, &Value)>) -> String {
    let spelled = |value: &Value| {
        value.as_number().map_or_else(|| value.folded().canonical(), |number| number.normalize().to_string().into())
    };
    let first = first.filter(|(key, _)| !key.contains('.')).map(|(key, value)| format!("{key}={}", spelled(value)));
    let digest = <sha2::Sha256 as sha2::Digest>::digest(format!("{event}\n{}", first.unwrap_or_default()));
    format!("listen/{}/", hex::encode(&digest[..12]))
}

impl Held {
    fn of(wait: &Wait) -> Self {
        let (listener, child) = match &wait.kind {
            WaitKind::Event { name, matching } => {
                (Some(format!("{}{}", listener_prefix(name, matching.iter().next()), wait.id)), None)
            }
            WaitKind::Child(child) => (None, Some(*child)),
            _ => (None, None),
        };
        Self {
            id: wait.id.clone(),
            timed: wait.deadline.is_some(),
            flying: wait.call_in_flight().map(|call| call.attempt),
            listener,
            child,
        }
    }

    fn job_names(&self) -> impl Iterator<Item = String> {
        [
            self.timed.then(|| format!("timer/{}", self.id)),
            self.flying.map(|_| jobs::lease_name(&self.id)),
            self.listener.clone(),
        ]
        .into_iter()
        .flatten()
    }
}

pub(super) fn of(run: &Run) -> Vec<Held> {
    run.waits().map(|(_, wait)| Held::of(wait)).collect()
}

/// Gives the children that the run no longer waits for.
pub(super) fn sync(segment: &Segment, row: &RunRow, version: &Arc<Version>, before: &[Held]) -> Result<Vec<Id>> {
    let (tx, app, run, after) = (segment.tx, segment.address.app, row.run.id, of(&row.run));
    let gone = || before.iter().filter(|held| !after.contains(held));
    gone().flat_map(Held::job_names).try_for_each(|name| jobs::remove(tx, app, &name))?;
    for ((step, wait), held) in row.run.waits().zip(&after).filter(|(_, held)| !before.contains(held)) {
        if held.timed {
            jobs::put(
                tx,
                app,
                &format!("timer/{}", wait.id),
                wait.deadline,
                &Job::Timer { run, wait: wait.id.clone() },
            )?;
        }
        if let (Some(name), WaitKind::Event { matching, .. }) = (&held.listener, &wait.kind) {
            jobs::put(tx, app, name, None, &Job::Listening { run, wait: wait.id.clone(), matching: matching.clone() })?;
        }
        if let Some(call) = wait.call_in_flight() {
            let lease = jobs::put(
                tx,
                app,
                &jobs::lease_name(&wait.id),
                Some(LEASE.after(Timestamp::now())),
                &Job::Lease { run, wait: wait.id.clone() },
            )?;
            let (installed, outline) = (segment.installed.clone(), row.run.outline());
            let flight = Flight {
                run: outline,
                step: step.into(),
                wait: wait.id.clone(),
                call: call.clone(),
                lease,
                installed,
                version: version.clone(),
                heard: segment.heard,
            };
            segment.gathered.borrow_mut().flights.push(flight);
        }
    }
    Ok(gone().filter_map(|held| held.child).collect())
}

/// Removes the jobs of a run that is itself being removed.
pub(super) fn remove_all(tx: &crate::store::Tx, row: &RunRow) -> Result<()> {
    Ok(of(&row.run)
        .iter()
        .flat_map(Held::job_names)
        .try_for_each(|name| jobs::remove(tx, row.conversation.app, &name))?)
}

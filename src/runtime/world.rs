//! The engine's view of a segment's transaction.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Instant;

use serde_json::json;

use super::segment::{Segment, load_transcript, save_transcript};
use super::{Error, Result, Version};
use crate::compile::Flow;
use crate::engine::{Digression, Ending, Found, Hints, Input, Output, Refusal, Run, Status, Target, World};
use crate::model::Surface;
use crate::model::entity::Operation;
use crate::records::migrate::renames;
use crate::records::{Failure, knowledge, people};
use crate::store::conversations::Conversation;
use crate::store::jobs::Raised;
use crate::store::runs::RunRow;
use crate::trust::{Authorized, Person};
use crate::value::{Id, Map, Text, Type, Value};

const PEOPLE_SHOWN: usize = 20;
const PASSAGES: usize = 3;

/// Microseconds since the process began, and never the same twice.
pub(super) fn ticks() -> u64 {
    static BEGAN: LazyLock<Instant> = LazyLock::new(Instant::now);
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_max(BEGAN.elapsed().as_micros() as u64, Ordering::Relaxed);
    LAST.fetch_add(1, Ordering::Relaxed)
}

/// How much the segment had gathered when the savepoint was taken.
struct Savepoint {
    conversation: Conversation,
    lengths: [usize; 4],
}

pub(super) struct RunWorld<'a> {
    segment: &'a Segment<'a>,
    version: &'a Version,
    run: Id,
    flow: Text,
    surface: Surface,
    chain: Option<(Id, u32)>,
    /// Taken at the first write, so that a turn which only reads pays for none.
    savepoint: RefCell<Option<Savepoint>>,
    /// Children that failed at once. They are stored again after an undo, so that their failure can be looked at.
    failed_children: RefCell<Vec<(RunRow, Output)>>,
    fault: RefCell<Option<Error>>,
}

impl<'a> RunWorld<'a> {
    pub fn new(segment: &'a Segment<'a>, version: &'a Version, run: &Run) -> Self {
        let (savepoint, failed_children, fault) = Default::default();
        Self {
            segment,
            version,
            run: run.id,
            flow: run.flow.clone(),
            surface: run.identity.surface(),
            chain: run.chain,
            savepoint,
            failed_children,
            fault,
        }
    }

    /// Keeps what was written, unless the store failed along the way.
    pub fn close(self) -> Result<()> {
        self.keep();
        self.fault.take().map_or(Ok(()), Err)
    }

    /// Does the work unless there has been a fault, and keeps its own for [`Self::close`].
    fn attempt<T: Default>(&self, work: impl FnOnce() -> Result<T>) -> T {
        if self.fault.borrow().is_some() {
            return T::default();
        }
        work().unwrap_or_else(|fault| {
            self.fault.replace(Some(fault));
            T::default()
        })
    }

    fn before_writing(&self) -> Result<()> {
        if self.savepoint.borrow().is_none() {
            self.segment.tx.savepoint()?;
            let so_far = self.segment.gathered.borrow();
            let lengths = [so_far.events.len(), so_far.flights.len(), so_far.due.len(), so_far.advanced.len()];
            self.savepoint.replace(Some(Savepoint { conversation: so_far.conversation.clone(), lengths }));
        }
        Ok(())
    }

    fn space(&self) -> Id {
        self.segment.installed.row.space
    }

    fn operate(
        &self,
        entity: &str,
        operation: Operation,
        call: &Authorized,
        hints: &Hints,
    ) -> Result<std::result::Result<Found, Refusal>> {
        let (segment, active) = (self.segment, &self.segment.installed.active);
        let schemas = self
            .version
            .app
            .entities
            .get(entity)
            .zip(active.app.entities.get(entity))
            .filter(|_| self.version.id != active.id);
        let renamed = schemas.map(|(pinned, installed)| renames(pinned, installed)).unwrap_or_default();
        let books = segment.installed.books(segment.tx, segment.now);
        let perform = || books.perform(entity, operation, call, hints, &renamed);
        let result =
            if operation.writes() { self.before_writing().map(|()| segment.tx.attempt(perform))? } else { perform() };
        match result {
            Ok(value) => {
                segment.gathered.borrow_mut().due.extend(books.work.due.take());
                books
                    .work
                    .raised
                    .take()
                    .into_iter()
                    .try_for_each(|event| segment.raise(Raised { chain: self.chain, ..event }))?;
                let mut changed = books.work.changed.take();
                changed.iter_mut().for_each(|record| {
                    renamed.iter().for_each(|(old, new)| record.insert(old.clone(), record.get(new).cloned()))
                });
                Ok(Ok(Found { value, changed }))
            }
            Err(Failure::Refused(mut refusal)) => {
                refusal.parameters.extend(
                    renamed
                        .into_iter()
                        .filter(|(_, new)| refusal.parameters.contains(new))
                        .map(|(old, _)| old)
                        .collect::<Vec<_>>(),
                );
                Ok(Err(refusal))
            }
            Err(Failure::Store(fault)) => Err(fault.into()),
        }
    }
}

impl World for RunWorld<'_> {
    fn memory(&self, served: Option<&str>, name: &str) -> Option<Value> {
        self.segment.gathered.borrow().conversation.memory.get(served.unwrap_or_default())?.get(name).cloned()
    }

    fn person(&self, id: &str) -> Option<Person> {
        self.attempt(|| Ok(people::load(self.segment.tx, self.space(), id)?))
    }

    fn people(&self, search: Option<&str>) -> Vec<Person> {
        let (tx, space) = (self.segment.tx, self.space());
        let mut found = self.attempt(|| {
            Ok(search
                .map_or_else(|| people::page(tx, space, "", PEOPLE_SHOWN), |text| people::search(tx, space, text))?)
        });
        found.truncate(PEOPLE_SHOWN);
        found
    }

    fn save_person(&self, person: &Person) {
        self.attempt(|| self.before_writing().and_then(|()| Ok(people::save(self.segment.tx, self.space(), person)?)));
    }

    fn fact(&self, name: &str) -> Option<Value> {
        self.attempt(|| Ok(knowledge::fact(self.segment.tx, [self.space(), self.segment.address.app], name)?))
    }

    fn search(&self, call: &Authorized) -> Value {
        let limit = call
            .parameters()
            .get("limit")
            .and_then(Value::as_integer)
            .map_or(PASSAGES, |limit| limit.clamp(0, 100) as usize);
        let found = self.attempt(|| {
            self.segment.search(&call.parameters().get("query").map(Value::canonical).unwrap_or_default(), limit)
        });
        let items: Vec<Value> = found
            .into_iter()
            .map(|passage| {
                Map::new().with("title", passage.title).with("text", passage.text).with("source", passage.source).into()
            })
            .collect();
        Map::new().with("total", items.len()).with("items", items).into()
    }

    fn records(
        &self,
        entity: &str,
        operation: Operation,
        call: &Authorized,
        hints: &Hints,
    ) -> std::result::Result<Found, Refusal> {
        self.attempt(|| self.operate(entity, operation, call, hints).map(Some))
            .unwrap_or_else(|| Err(Refusal::of(&[], "the store failed".to_owned())))
    }

    fn owner_of(&self, entity: &str, id: &str) -> Option<Text> {
        let id = Id::of_record(id)
            .filter(|_| self.segment.installed.active.app.entities.get(entity).is_some_and(|entity| entity.owned))?;
        self.attempt(|| Ok(self.segment.installed.books(self.segment.tx, self.segment.now).load(entity, id)?))?.owner
    }

    fn undo(&self) {
        let Some(Savepoint { conversation, lengths: [events, flights, due, advanced] }) = self.savepoint.take() else {
            return;
        };
        let so_far = &mut *self.segment.gathered.borrow_mut();
        so_far.conversation = conversation;
        so_far.events.truncate(events);
        so_far.flights.truncate(flights);
        so_far.due.truncate(due);
        so_far.advanced.truncate(advanced);
        self.attempt(|| {
            self.segment.tx.release(false)?;
            for (row, output) in self.failed_children.take() {
                let mut row = row.unsaved();
                (row.run.frames, row.run.committed) = Default::default();
                row.save(self.segment.tx, row.run.served().map(Text::from))?;
                row.append(self.segment.tx, &output.events, &output.trace)?;
                so_far.events.extend(output.events);
            }
            Ok(())
        });
    }

    fn keep(&self) {
        self.failed_children.take();
        if self.savepoint.take().is_some() {
            self.attempt(|| Ok(self.segment.tx.release(true)?));
        }
    }

    fn flow(&self, id: &str) -> std::result::Result<Arc<Flow>, String> {
        match self.version.flow(self.segment.tx, id, &self.segment.installed.row.layout) {
            Ok(flow) if !flow.declared.enabled => Err(format!("the flow `{id}` is disabled")),
            Err(fault @ Error::Store(_)) => Err(self.attempt(|| Err(fault))),
            other => other.map_err(|why| why.to_string()),
        }
    }

    fn start_child(&self, child: Run) -> Option<Ending> {
        self.attempt(|| {
            self.before_writing()?;
            let (row, output) =
                self.segment.advance_alone(self.segment.new_row(self.version.id, child), Input::Start)?;
            let ending = Ending::of(&row.run);
            self.failed_children.borrow_mut().extend((row.run.status == Status::Failed).then_some((row, output)));
            Ok(ending)
        })
    }

    fn retry_child(&self, child: Id) -> Option<Ending> {
        self.attempt(|| {
            let row = self.segment.load(child)?;
            let can_go_on = matches!(row.run.status, Status::Failed | Status::Cancelled);
            Ok(Ending::of(&if can_go_on { self.segment.advance_alone(row, Input::Retry)?.0 } else { row }.run))
        })
    }

    fn key_holder(&self, flow: &str, key: &str) -> Option<Id> {
        let (tx, app) = (self.segment.tx, self.segment.address.app);
        self.attempt(|| Ok(tx.lock(-app.0).and_then(|()| RunRow::key_holder(tx, app, flow, key))?))
            .filter(|holder| *holder != self.run)
    }

    fn operator_tool(&self, name: &str) -> Option<bool> {
        self.segment.runtime.tools().provides(name)
    }

    fn unavailable(&self, target: &Target) -> Option<String> {
        self.segment.runtime.tools().lacks(target, &self.version.app, &self.segment.installed.row.state.connections)
    }

    fn transcript(&self, scope: &str) -> Vec<Value> {
        self.attempt(|| load_transcript(self.segment.tx, scope))
    }

    fn save_transcript(&self, scope: &str, messages: &[Value]) {
        self.attempt(|| self.before_writing().and_then(|()| save_transcript(self.segment.tx, scope, messages)));
    }

    fn digression(&self, text: &str) -> Option<Digression> {
        self.attempt(|| self.segment.digression_of(text, self.surface, &self.flow))
    }

    fn second_opinion(&self, question: &str, kind: Type, labels: &[&str]) -> Option<String> {
        let (segment, today) = (self.segment, self.segment.installed.locale.date_of(self.segment.now));
        if segment.opinion.is_none()
            && segment.runtime.tools().config.model.as_ref().is_some_and(|model| model.reads_replies)
        {
            let wanted = if labels.is_empty() {
                format!("a {} (dates as YYYY-MM-DD, times as HH:MM)", kind.name())
            } else {
                format!("exactly one of {}", json!(labels))
            };
            let task = format!(
                "Today is {today}. The user was asked: {question}\nGive only the value that their reply means, as {wanted}. If it is not clear, give NONE."
            );
            segment.opinion_wanted.replace(Some(
                json!({"temperature": 0, "max_tokens": 60, "messages": [{"role": "system", "content": task}]}),
            ));
        }
        segment
            .opinion
            .map(str::trim)
            .filter(|said| !said.is_empty() && *said != "NONE")
            .map(|said| said.trim_matches('"').to_owned())
    }

    fn fresh_id(&self) -> Id {
        Id::fresh()
    }

    fn ticks(&self) -> u64 {
        ticks()
    }
}

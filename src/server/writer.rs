//! The queue of turns. On SQLite one thread drains it, commits what it drained at once, and only then replies.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};
use tokio::sync::mpsc::UnboundedSender;

use super::Api;
use super::access::{Caller, Incoming};
use super::fault::{Fault, Handled};
use crate::engine::Event;
use crate::runtime::tokens::TokenRole;
use crate::runtime::{Command, Progress, Runtime, Turn};
use crate::store::Tx;

const QUEUED: usize = 1024;
const BATCH: usize = 256;
const POSTGRES_WRITERS: usize = 8;
/// How many turns may be waiting on outside calls, each with a thread.
const CALLING: usize = 256;

pub type Prepare = fn(&Api, &Tx, &Caller, &Incoming) -> Handled<Command>;

pub struct Job {
    pub request: Incoming,
    pub roles: &'static [TokenRole],
    pub prepare: Prepare,
    pub reply: UnboundedSender<Piece>,
}

pub enum Piece {
    /// Some of the turn's events, which are on disk; and whether the caller may see only what is said.
    Events(Vec<Event>, bool),
    Done(Handled<(Turn, bool)>),
}

#[derive(Default)]
pub struct Writer {
    /// With whether it is closed.
    queue: Mutex<(VecDeque<Job>, bool)>,
    filled: Condvar,
    calling: Arc<()>,
}

impl Writer {
    pub fn submit(&self, job: Job) -> Handled<()> {
        let (jobs, closed) = &mut *self.queue.lock();
        if *closed || jobs.len() >= QUEUED || Arc::strong_count(&self.calling) > CALLING {
            return Err(Fault::busy());
        }
        jobs.push_back(job);
        self.filled.notify_one();
        Ok(())
    }

    pub fn close(&self) {
        self.queue.lock().1 = true;
        self.filled.notify_all();
    }

    pub fn queued(&self) -> usize {
        self.queue.lock().0.len()
    }

    /// Empty once it is closed and drained.
    fn take(&self, most: usize) -> Vec<Job> {
        let mut queue = self.queue.lock();
        self.filled.wait_while(&mut queue, |(jobs, closed)| jobs.is_empty() && !*closed);
        let count = queue.0.len().min(most);
        queue.0.drain(..count).collect()
    }
}

pub fn threads_for(runtime: &Runtime) -> usize {
    if runtime.store().has_one_writer() { 1 } else { POSTGRES_WRITERS }
}

pub(super) fn run(api: &Arc<Api>, threads: &tokio::runtime::Handle) {
    let most = if threads_for(&api.runtime) == 1 { BATCH } else { 1 };
    loop {
        let jobs = api.writer.take(most);
        if jobs.is_empty() {
            return;
        }
        // A panic drops its batch's replies, which their callers see as a 503; the next batch goes on.
        let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| take_turns(api, threads, jobs)));
    }
}

fn take_turns(api: &Arc<Api>, threads: &tokio::runtime::Handle, jobs: Vec<Job>) {
    let prepare = |tx: &Tx, job: &Job| {
        api.authenticate(tx, &job.request, job.roles)
            .and_then(|caller| Ok(((job.prepare)(api, tx, &caller, &job.request)?, caller.is_outside())))
    };
    let prepared = api.runtime.read(|tx| Ok(jobs.iter().map(|job| prepare(tx, job)).collect::<Vec<_>>()));
    let mut accepted = Vec::with_capacity(jobs.len());
    for (job, prepared) in jobs.into_iter().zip(prepared.map_err(Fault::from).unwrap_or_default()) {
        match prepared {
            Ok((command, outside)) => accepted.push((command, outside, job.reply)),
            Err(fault) => drop(job.reply.send(Piece::Done(Err(fault)))),
        }
    }
    if accepted.is_empty() {
        return;
    }
    let results = api.runtime.commit_together(&accepted.iter().map(|(command, ..)| command).collect::<Vec<_>>());
    api.metrics.count_commit(results.len());
    for ((command, outside, reply), result) in accepted.into_iter().zip(results) {
        match result {
            Ok(progress) if !progress.is_final() => {
                // The turn goes on even if its caller hangs up.
                let (api, calling) = (api.clone(), api.writer.calling.clone());
                threads.spawn_blocking(move || {
                    let done = api.runtime.complete(progress, command, &mut |events| {
                        drop(reply.send(Piece::Events(events.to_vec(), outside)))
                    });
                    finish(&api, done, outside, &reply);
                    drop(calling);
                });
            }
            done => finish(api, done, outside, &reply),
        }
    }
}

fn finish(api: &Api, done: crate::Result<Progress>, outside: bool, reply: &UnboundedSender<Piece>) {
    if done.as_ref().is_ok_and(|progress| !progress.due.is_empty()) {
        api.worker.wake();
    }
    let _ = reply.send(Piece::Done(done.map(|progress| (progress.turn, outside)).map_err(Fault::from)));
}

//! The loop that does what is due, for `work` and `serve`.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use crate::runtime::{Result, Runtime};

/// How often it looks for jobs that another process has added.
const POLL: Duration = Duration::from_millis(250);
const SWEEP: Duration = Duration::from_secs(3600);
/// How many jobs may be under way at once, so that one slow call holds up no timer.
const AT_ONCE: usize = 8;

pub struct Worker {
    runtime: Runtime,
    /// The keys of the jobs that are under way.
    busy: Mutex<HashSet<String>>,
    woken: Condvar,
    stopping: AtomicBool,
}

impl Worker {
    pub fn new(runtime: Runtime) -> Self {
        Self { runtime, busy: Mutex::default(), woken: Condvar::new(), stopping: AtomicBool::new(false) }
    }

    /// Something has fallen due.
    pub fn wake(&self) {
        self.woken.notify_one();
    }

    /// [`Self::run`] returns once the jobs under way have ended.
    pub fn stop(&self) {
        self.stopping.store(true, Ordering::Relaxed);
        self.wake();
    }

    /// A fault, such as a database that is restarting, is reported and then outlasted.
    pub fn run(&self, report: &(dyn Fn(&str) + Sync)) {
        let tell = |result: Result<()>| {
            if let Err(why) = result {
                report(&why.to_string());
                std::thread::sleep(4 * POLL);
            }
        };
        let mut swept = None::<Instant>;
        std::thread::scope(|scope| {
            while !self.stopping.load(Ordering::Relaxed) {
                if swept.is_none_or(|swept| swept.elapsed() > SWEEP) {
                    swept = Some(Instant::now());
                    tell(self.runtime.expire_questions().map(drop));
                }
                let due = self.runtime.due_jobs().map_err(|why| tell(Err(why))).unwrap_or_default();
                let mut busy = self.busy.lock();
                for job in due {
                    if busy.len() < AT_ONCE && busy.insert(job.key.clone()) {
                        scope.spawn(move || {
                            let key = job.key.clone();
                            tell(self.runtime.work_on(job).map(drop));
                            self.busy.lock().remove(&key);
                            self.wake();
                        });
                    }
                }
                self.woken.wait_for(&mut busy, POLL);
            }
        });
    }
}

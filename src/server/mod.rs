//! The HTTP server and the MCP server: thin clients of the runtime, and the only asynchronous code.

mod access;
mod drafts;
mod fault;
mod following;
mod handlers;
mod hooks;
mod listen;
mod mcp;
mod metrics;
mod openapi;
mod push;
mod routes;
mod turns;
mod worker;
mod writer;

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub use mcp::mcp;
pub use push::Push;
use serde_json::json;
pub use worker::Worker;

use crate::runtime::{Error, Result, Runtime, Workspace};

pub struct Options {
    pub drafts: Vec<PathBuf>,
    pub push: Option<Push>,
    pub quiet: bool,
}

/// What every request can reach.
struct Api {
    runtime: Runtime,
    drafts: drafts::Drafts,
    worker: Worker,
    writer: writer::Writer,
    metrics: metrics::Metrics,
    /// Bounds the requests that hold a large body in memory.
    large_bodies: tokio::sync::Semaphore,
    /// Bounds the requests that hold a thread, and with it a database connection.
    readers: tokio::sync::Semaphore,
    stopping: AtomicBool,
    quiet: bool,
}

impl Api {
    fn is_stopping(&self) -> bool {
        self.stopping.load(Ordering::Relaxed)
    }
}

/// One line of JSON on standard error. It never holds a token, an answer or a query string.
fn log(entry: &impl serde::Serialize) {
    let mut line = serde_json::to_vec(entry).unwrap_or_default();
    line.push(b'\n');
    let _ = std::io::stderr().write_all(&line);
}

fn log_fault(why: &str) {
    log(&json!({"at": jiff::Timestamp::now(), "level": "error", "message": why}));
}

fn async_runtime() -> Result<tokio::runtime::Runtime> {
    // One core is left to the thread that takes the turns.
    let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().saturating_sub(1).clamp(1, 4));
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(threads)
        .enable_all()
        .build()
        .map_err(|why| Error::Invalid(why.to_string()))
}

/// Serves until SIGINT or SIGTERM, and then finishes what it has accepted. The drafts and the pushed outbox are `home`'s.
pub fn serve(home: Workspace, listener: std::net::TcpListener, options: Options) -> Result<()> {
    const LARGE_BODIES: usize = 4;
    const READERS: usize = 16;
    let (runtime, threads) = (home.runtime.clone(), async_runtime()?);
    let api = Arc::new(Api {
        drafts: drafts::Drafts::open(&home, options.drafts)?,
        worker: Worker::new(runtime.clone()),
        writer: writer::Writer::default(),
        metrics: metrics::Metrics::default(),
        large_bodies: tokio::sync::Semaphore::new(LARGE_BODIES),
        readers: tokio::sync::Semaphore::new(READERS),
        stopping: AtomicBool::new(false),
        quiet: options.quiet,
        runtime,
    });
    let served = std::thread::scope(|scope| {
        scope.spawn(|| api.worker.run(&log_fault));
        scope.spawn(|| api.drafts.watch(&api));
        options.push.iter().for_each(|push| drop(scope.spawn(|| push.run(&home, &api))));
        (0..writer::threads_for(&api.runtime)).for_each(|_| drop(scope.spawn(|| writer::run(&api, threads.handle()))));
        let served = threads.block_on(listen::accept(listener, api.clone()));
        api.stopping.store(true, Ordering::Relaxed);
        api.writer.close();
        api.worker.stop();
        served
    });
    // This waits for the turns whose calls are still in flight.
    drop(threads);
    served.map_err(|why| Error::Invalid(why.to_string()))
}

//! Connections: how many, how slow, and how they end.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use serde_json::json;
use tokio::sync::Semaphore;

use super::{Api, log, log_fault, routes};

/// For a request's head, for its body, and for an idle connection.
pub const PATIENCE: Duration = Duration::from_secs(10);
const CONNECTIONS: usize = 4096;
const HEAD_BYTES: usize = 32 * 1024;
const DRAIN: Duration = Duration::from_secs(30);
const BUSY: &str = "HTTP/1.1 503 Service Unavailable\r\nretry-after: 1\r\nconnection: close\r\ncontent-type: application/json\r\n\
content-length: 32\r\n\r\n{\"error\":\"too many connections\"}";

pub(super) async fn accept(listener: std::net::TcpListener, api: Arc<Api>) -> std::io::Result<()> {
    listener.set_nonblocking(true)?;
    let (listener, stop) = (tokio::net::TcpListener::from_std(listener)?, Arc::new(tokio::sync::Notify::new()));
    let signalled = stop.clone();
    ctrlc::set_handler(move || signalled.notify_one()).map_err(std::io::Error::other)?;
    log(
        &json!({"at": jiff::Timestamp::now(), "level": "info", "message": "listening", "url": format!("http://{}", listener.local_addr()?)}),
    );
    let (service, open, graceful) = (
        TowerToHyperService::new(routes::router(&api)),
        Arc::new(Semaphore::new(CONNECTIONS)),
        GracefulShutdown::new(),
    );
    let mut http = hyper::server::conn::http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(HEAD_BYTES);
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            () = stop.notified() => break,
        };
        match (accepted, open.clone().try_acquire_owned()) {
            (Ok((stream, _)), Ok(permit)) => {
                let _ = stream.set_nodelay(true);
                let connection = graceful.watch(http.serve_connection(TokioIo::new(stream), service.clone()));
                tokio::spawn(async move { (connection.await.is_ok(), permit).0 });
            }
            (Ok((stream, _)), Err(_)) => {
                drop(stream.into_std().and_then(|mut stream| std::io::Write::write_all(&mut stream, BUSY.as_bytes())))
            }
            (Err(why), _) => {
                log_fault(&format!("a connection could not be accepted: {why}"));
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
    drop(listener);
    api.stopping.store(true, Ordering::Relaxed);
    let _ = tokio::time::timeout(DRAIN, graceful.shutdown()).await;
    Ok(())
}

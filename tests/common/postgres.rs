//! The server that `.ci/postgres` starts.

use std::sync::atomic::{AtomicUsize, Ordering};

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set; source .ci/postgres"))
}

/// A superuser's connection.
pub fn admin() -> postgres::Client {
    postgres::Client::connect(&variable("ASKFLOW_TEST_POSTGRES"), postgres::NoTls).expect("a connection")
}

/// The URL of an empty database, over TLS.
pub fn new_database() -> String {
    static MADE: AtomicUsize = AtomicUsize::new(0);
    let name = format!("test_{}_{}", std::process::id(), MADE.fetch_add(1, Ordering::Relaxed));
    admin().batch_execute(&format!("CREATE DATABASE {name}")).expect("a new database");
    let (server, authority) = (variable("ASKFLOW_TEST_POSTGRES"), variable("ASKFLOW_TEST_POSTGRES_CA"));
    format!("{}{name}?sslmode=require&sslrootcert={authority}", server.trim_end_matches("postgres"))
}

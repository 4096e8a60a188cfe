//! What is particular to PostgreSQL. `.ci/run` also runs the whole suite on it.

mod common;

use common::{Sandbox, postgres};
use serde_json::json;

#[test]
#[ignore = "needs PostgreSQL"]
fn a_store_moves_from_sqlite_and_back_with_its_waiting_runs() {
    let mut sandbox = Sandbox::on_sqlite().with_example("refunds");
    let run = sandbox.sh("askflow --json run refunds refund --as bob --say Bookshelf --say Wobbly").exits(3).run_id();
    let target = postgres::new_database();
    sandbox.ok(&["backup", &target]);
    sandbox.run(&["backup", &target]).says("already holds data");
    sandbox.db = target;
    sandbox.ok(&["approve", &run]).says("R-1");
    sandbox
        .sh("askflow backup back.db && askflow --db back.db run refunds refund --as ana --say lamp --say Dim")
        .exits(0)
        .says("R-2");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_certificate_that_does_not_verify_is_refused_without_showing_the_password() {
    let (sandbox, url) = (Sandbox::on_sqlite(), postgres::new_database());
    let password = url.split([':', '@']).nth(2).unwrap();
    for bad in [url.split_once("&sslrootcert").unwrap().0, &url.replace("@localhost", "@127.0.0.1")] {
        sandbox.run(&["--db", bad, "runs", "list"]).exits(1).says("certificate").never_says(password);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_server_outlasts_the_loss_of_all_its_connections() {
    let sandbox = Sandbox::on_postgres().with_example("refunds");
    let (server, token) = (sandbox.serve(&["--draft", "refunds"]), sandbox.token("--role customer --person ana"));
    let name = sandbox.db.split(['/', '?']).nth(3).unwrap();
    for (id, body) in
        [json!({"flow": "refund"}), json!({"text": "lamp"}), json!({"text": "Dim"})].into_iter().enumerate()
    {
        let cut = "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = $1";
        postgres::admin().execute(cut, &[&name]).unwrap();
        let turn = server.call(&token, "POST /v1/apps/refunds/conversations/c/messages", body).is(200);
        assert_eq!(turn["status"] == "completed", id == 2);
    }
}

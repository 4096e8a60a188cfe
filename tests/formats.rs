//! Data that earlier releases wrote. Never make these fixtures anew: add a folder for each new format.

mod common;

use common::mock::{Mock, ok};
use common::{Sandbox, repo};
use serde_json::json;

#[test]
fn a_format_1_store_opens_and_each_kind_of_waiting_run_goes_on() {
    let mut sandbox = Sandbox::new();
    sandbox.copy(repo("tests/fixtures/format-1"), ".");
    if sandbox.db.contains("://") {
        sandbox.ok(&["--db", "store.db", "backup", &sandbox.db]);
    } else {
        sandbox.db = "store.db".into();
    }
    let model = Mock::new(|_| ok(json!({"choices": [{"message": {"content": "Done"}}]})));
    let askflow = |words: &str| {
        sandbox.sh(&format!("ASKFLOW_MODEL_URL={} askflow --now 2030-01-07T09:01:00Z {words}", model.url))
    };
    let runs = |flow: &str| sandbox.ok(&["--json", "runs", "list", "--flow", flow]).lines();
    for (flow, words) in [
        ("question", "resume RUN --say olá"),
        ("loop", "resume RUN --say word"),
        ("upload", "resume RUN --say signer.pub"),
        ("challenge", "resume RUN --say 625260"),
        ("approval", "approve RUN"),
        ("child", "approve RUN"),
        ("agent", "approve RUN"),
        ("handoff", "runs resolve RUN --done"),
        ("attention", "runs resolve RUN --done {}"),
        ("event", "emit waits paid --payload '{\"order\": 7}' && askflow outbox"),
        ("delay", "work --once && askflow --now 2030-01-10T00:00:00Z work --once && askflow outbox"),
        ("branches", "approve RUN"),
    ] {
        let oldest = runs(flow).pop().unwrap();
        askflow(&words.replace("RUN", oldest["run_id"].as_str().unwrap())).exits(0).says(&format!("Ended {flow}"));
    }
    askflow("outbox").says("Olá is due");
    askflow("run waits question --as ana --message-id question").says("Which?");
    askflow("chat waits --as bob --say 'when are you open?'").says("From nine to five");
    assert_eq!(
        sandbox.records("waits", "note").iter().map(|note| json!([note["code"], note["price"]])).collect::<Vec<_>>(),
        [json!(["Olá", 0.1]), json!(["N-1", 0.1])]
    );
    assert!(runs("question").len() == 1 && model.seen()[0].body.contains("Hello"));
}

#[test]
fn a_format_1_bundle_installs_and_runs() {
    let sandbox = Sandbox::new();
    sandbox.copy(repo("tests/fixtures/format-1"), ".");
    sandbox
        .sh("askflow trust add signer.pub && askflow install waits.askflow && askflow run waits loop --say word")
        .exits(0)
        .says("Ended loop");
}

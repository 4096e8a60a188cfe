//! `askflow mcp`, over its standard input and output.

mod common;

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use common::Sandbox;
use serde_json::{Value, json};

#[test]
fn a_model_runs_and_continues_flows_but_cannot_approve_or_be_someone_else() {
    let sandbox = Sandbox::new().with_example("refunds");
    let anas = sandbox.sh("askflow --json run refunds refund --as ana").exits(3).run_id();
    let mut server = sandbox
        .command(&["mcp", "refunds", "--as", "bob"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut input, mut output) = (server.stdin.take().unwrap(), BufReader::new(server.stdout.take().unwrap()).lines());
    let mut ask = |method: &str, params: Value| {
        writeln!(input, "{}", json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})).unwrap();
        if method == "initialize" {
            writeln!(input, "{}", json!({"jsonrpc": "2.0", "method": "notifications/initialized"})).unwrap();
        }
        output.next().unwrap().unwrap().parse::<Value>().unwrap()["result"].take()
    };
    ask(
        "initialize",
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}),
    );
    let tools = ask("tools/list", json!({}))["tools"].take();
    assert_eq!(
        tools.as_array().unwrap().iter().map(|tool| &tool["name"]).collect::<Vec<_>>(),
        ["refund", "continue_run"]
    );
    let mut call = |name: &str, arguments: Value| ask("tools/call", json!({"name": name, "arguments": arguments}));
    let run = call("refund", json!({"order": "Bookshelf"}))["structuredContent"]["run_id"].take();
    assert_eq!(
        call("continue_run", json!({"run_id": run, "text": "It wobbles"}))["structuredContent"]["status"],
        "waiting"
    );
    for (name, arguments) in [
        ("continue_run", json!({"run_id": run, "text": "approved"})),
        ("continue_run", json!({"run_id": run, "approved": true})),
        ("continue_run", json!({"run_id": anas, "text": "1"})),
        ("refund", json!({"person_id": "ana"})),
        ("pay-out", json!({"order": "O-4", "amount": 1})),
    ] {
        assert_eq!(call(name, arguments.clone())["isError"], true, "{name} {arguments}");
    }
    drop(input);
    assert!(server.wait().unwrap().success() && sandbox.records("refunds", "refund").is_empty());
}

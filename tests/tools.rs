//! HTTP and command tools, against mocks on loopback.

mod common;

use std::time::Duration;

use common::mock::{Mock, ok, response};
use common::{Ran, Sandbox, shared};
use serde_json::json;

const SECRET: &str = "s3cret-value";

fn connected(sandbox: Sandbox, connection: &str, mock: &Mock) -> Sandbox {
    sandbox.write("secret", SECRET);
    sandbox.ok(&[
        "apps",
        "configure",
        "app",
        "--connection",
        connection,
        "--url",
        &mock.url,
        "--secret-file",
        "secret",
    ]);
    sandbox
}

/// An app whose flow makes one call. `tool` and `step` are more keys for each.
fn calling(mock: &Mock, tool: &str, step: &str) -> Sandbox {
    let app = format!(
        "
--- connections/api.yaml
auth_type: bearer
--- tools/act.yaml
{{connection: api, path: '/things/{{word}}', {tool}}}
--- workflows/f.yaml
inputs: [{{name: word, type: text, required: false, default: w}}]
steps:
  - {{id: act, type: tool, tool: act, output: got, input_map: {{word: word}}, {step}}}
  - {{id: done, type: complete, message: 'Done {{{{ got.n }}}}'}}
  - {{id: sorry, type: complete, message: 'Caught {{{{ error.message }}}}'}}"
    );
    connected(Sandbox::new().with_app(&app), "api", mock)
}

fn run(sandbox: &Sandbox) -> Ran {
    sandbox.run(&["--json", "run", "app", "f"])
}

#[test]
fn a_value_stays_text_in_every_place_and_the_secret_is_kept_nowhere() {
    let mock = Mock::new(|request| ok(json!({"n": request.headers["authorization"]})));
    let sandbox = calling(&mock, "method: POST, query: {q: '{word}'}, body: {said: 'x {word}'}", "");
    let word = "../a b?c=d&e#{{ 7*7 }}\"\n";
    sandbox.ok(&["--json", "run", "app", "f", "--input", &format!("word={word}")]).never_says(SECRET);
    let (sent, encoded) = (&mock.seen()[0], "..%2Fa%20b%3Fc%3Dd%26e%23%7B%7B%207%2A7%20%7D%7D%22%0A");
    assert_eq!(sent.line, format!("POST /things/{encoded}?q={encoded}"));
    assert_eq!(
        (sent.json(), &sent.headers["authorization"]),
        (json!({"said": format!("x {word}")}), &format!("Bearer {SECRET}"))
    );
    sandbox.sh(&format!("askflow backup copy.db && grep {SECRET} copy.db")).exits(1);
    sandbox.run(&["run", "app", "f", "--input", "word=.."]).exits(1);
    let sandbox = calling(&mock, "headers: {x-word: '{word}'}", "");
    sandbox.run(&["run", "app", "f", "--input", "word=a\r\nx-admin: yes"]);
    assert!(
        mock.seen().iter().skip(1).all(|sent| !sent.headers.contains_key("x-admin") && sent.line != "GET /things/..")
    );
}

#[test]
fn a_bad_response_fails_its_step_with_the_cause() {
    let elsewhere = Mock::new(|_| ok("{}"));
    for (answer, cause) in [
        (response("404 Not Found", "no such thing"), "HTTP 404"),
        (response("500 Oops", ""), "HTTP 500"),
        (ok("<html>"), "not JSON"),
        (ok(format!("\"{}\"", "x".repeat(9 << 20))), "8 MiB"),
        (response(&format!("302 Found\r\nlocation: {}", elsewhere.url), ""), "redirect"),
    ] {
        let mock = Mock::new(move |_| answer.clone());
        run(&calling(&mock, "", "max_attempts: 1")).exits(1).says(cause).never_says("Done");
        run(&calling(&mock, "", "max_attempts: 1, on_error: sorry")).exits(0).says("Caught");
    }
    assert!(elsewhere.seen().is_empty());
    calling(&Mock::new(|_| ok("Thanks")), "method: POST", "")
        .sh("askflow run app f")
        .exits(1)
        .says("not undone: called act");
}

#[test]
fn only_a_call_that_is_safe_to_repeat_is_tried_again_and_under_one_key() {
    for (tool, first, calls) in [
        ("", "500 Oops", 2),
        ("method: POST", "500 Oops", 1),
        ("method: POST, idempotent: true", "500 Oops", 2),
        ("method: POST", "429 Slow down\r\nretry-after: 0", 2),
    ] {
        let mock = Mock::new(move |request| if request.number == 0 { response(first, "") } else { ok("{\"n\": 1}") });
        run(&calling(&mock, tool, "max_attempts: 3")).exits(2 - calls);
        let keys: Vec<_> = mock.seen().iter().map(|sent| sent.headers["idempotency-key"].clone()).collect();
        assert_eq!(keys, vec![keys[0].clone(); calls as usize], "{tool} after {first}");
    }
}

#[test]
fn a_write_that_timed_out_waits_for_an_operator_whatever_the_step_says() {
    let mock = Mock::new(|_| {
        std::thread::sleep(Duration::from_secs(5));
        ok("{}")
    });
    let sandbox = calling(&mock, "method: POST", "timeout: 1s, max_attempts: 5, on_error: sorry");
    let id = run(&sandbox).exits(3).run_id();
    sandbox.ok(&["runs", "list", "--status", "needs_attention"]).says(&id);
    sandbox.ok(&["runs", "resolve", &id, "--done", "{\"n\": 7}"]).says("Done 7");
    assert_eq!(mock.seen().len(), 1);
}

#[test]
fn a_one_time_code_verifies_an_email_and_is_stored_only_as_a_hash() {
    let mock = Mock::new(|_| {
        ok(json!([{"ref": "mine", "email": "ANA@example.com"}, {"ref": "theirs", "email": "bob@example.com"}]))
    });
    let sandbox = Sandbox::new().with_app(
        "
--- connections/api.yaml
auth_type: basic
--- tools/orders.yaml
connection: api
path: /orders
query: {email: '{person.email}'}
identity: {require_any: [person.email], collect: email_otp}
ownership: {identity: person.email, paths: [email]}
--- workflows/f.yaml
surfaces: [customer]
steps: [{id: find, type: tool, tool: orders, input_map: {}}, {id: show, type: complete}]",
    );
    let sandbox = connected(sandbox, "api", &mock);
    sandbox.write("config.yaml", "commands: {mail: {run: [tee, sent.json]}}\ncode_sender: mail");
    let id = sandbox
        .sh("askflow --json --config config.yaml run app f --as ana --say ana@example.com --say 1")
        .exits(3)
        .run_id();
    let code = serde_json::from_str::<serde_json::Value>(&sandbox.read("sent.json")).unwrap()["code"]
        .as_str()
        .unwrap()
        .to_owned();
    assert!(mock.seen().is_empty());
    sandbox.ok(&["--config", "config.yaml", "resume", &id, "--say", &code]).says("mine").never_says("theirs");
    sandbox.ok(&["--json", "runs", "show", &id, "--events"]).never_says(&format!("\"{code}\""));
    assert_eq!(mock.seen()[0].line, "GET /orders?email=ana%40example.com");
}

#[test]
fn a_command_gets_json_and_none_of_the_operators_environment() {
    let sandbox = Sandbox::new().with_app(
        "
--- workflows/f.yaml
steps:
  - {id: ask, type: ask, field: word, message: 'Word?'}
  - {id: act, type: tool, tool: act, execution: command, output: got, input_map: {word: word}}
  - {id: done, type: complete, message: 'Got {{ got.word }}'}",
    );
    let with = |script: &str| {
        sandbox.write("config.yaml", json!({"commands": {"act": {"run": ["sh", "-c", script]}}}).to_string());
        sandbox.sh("PRIVATE=1 askflow --config config.yaml run app f --say '$(touch hacked); `id`'")
    };
    with("test -z \"$PRIVATE\" && cat").exits(0).says("Got $(touch hacked); `id`");
    with("echo no ink >&2; exit 3").exits(1).says("no ink");
    with("echo hello").exits(1).says("JSON");
    with("test -f tried && cat || { touch tried; exit 75; }").exits(0);
}

fn corpus_app(name: &str, mock: &Mock) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy(shared("corpus/apps").join(name), "app");
    sandbox.ok(&["people", "set", "ana", "--email", "ana@example.com", "--verified"]);
    connected(sandbox, name, mock)
}

#[test]
#[ignore = "needs ../shared"]
fn the_corpus_shop_never_shows_another_customers_order() {
    let orders = json!({"orders": [{"name": "#1001", "customer": {"email": "ana@example.com"}}, {"name": "#1002", "email": "bob@example.com"}]});
    let mock = Mock::new(move |_| ok(&orders));
    let sandbox = corpus_app("shopify", &mock);
    sandbox.sh("askflow --json run app list-my-orders --as ana").exits(0).says("#1001").never_says("#1002");
    sandbox.sh("askflow run app get-my-order --as ana --say 1002").exits(0).never_says("bob@");
    assert!(
        mock.seen()
            .iter()
            .all(|sent| sent.headers["x-shopify-access-token"] == SECRET && sent.line.contains("email=ana%40"))
    );
}

#[test]
#[ignore = "needs ../shared"]
fn the_corpus_calendar_keeps_its_staff_tools_from_customers() {
    let mock = Mock::new(|_| {
        ok(json!({"collection": [{"name": "Intro", "invitee": {"email": "ana@example.com"}}, {"name": "Private"}]}))
    });
    let sandbox = corpus_app("calendly", &mock);
    sandbox.sh("askflow run app list-my-bookings --as ana").exits(0).says("Intro").never_says("Private");
    sandbox.sh("askflow run app cancel-booking --as ana --say e1 --say Ill").exits(1);
    sandbox.sh("askflow run app list-event-types --staff sam").exits(0).says("Private");
    sandbox.sh("askflow run app cancel-booking --staff sam --say e1 --say Ill").exits(0).says("e1 cancelled");
    let writes: Vec<_> = mock
        .seen()
        .iter()
        .filter(|sent| sent.line.starts_with("POST"))
        .map(|sent| (sent.line.clone(), sent.json()))
        .collect();
    assert_eq!(writes, [("POST /api/v2/scheduled_events/e1/cancellation".to_owned(), json!({"reason": "Ill"}))]);
}

#[test]
fn a_long_number_in_a_response_keeps_every_digit() {
    let mock = Mock::new(|_| ok("{\"n\": [12345678901234567890123, 0.12345678901234567891, \"7\"]}"));
    run(&calling(&mock, "", "")).exits(0).says("12345678901234567890123").says("0.12345678901234567891");
}

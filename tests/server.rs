//! The HTTP API.

mod common;

use common::Sandbox;
use common::mock::{Mock, ok, response};
use common::served::{Served, eventually};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};

const APP: &str = "
--- connections/shop.yaml
webhooks: {hmac: {header: X-Signature}, event_id_header: X-Delivery, topics: {paid: order.paid}}
--- entities/note.yaml
scope: customer
fields: [{name: text, type: string, required: true}]
--- workflows/note.yaml
intents: [leave a note]
steps:
  - {id: ask, type: ask, field: text, message: 'What is it?'}
  - {id: save, type: tool, tool: entity.note.create, input_map: {text: text}}
  - {id: later, type: delay, when: text == slow, duration: 1s}
  - {id: sign, type: approval, when: text != slow, approver: staff, message: For staff eyes}
  - {id: done, type: complete, message: 'Noted: {{ text }}'}
--- workflows/paid.yaml
trigger: {type: event, event: order.paid}
steps: [{id: tell, type: notify, message: 'Paid {{ event.order }}'}]";

const LAUNCH: &str = "POST /v1/apps/app/flows/note/runs";

fn installed() -> Sandbox {
    let sandbox = Sandbox::new().with_app(APP);
    let install = "askflow trust add k.pub && askflow install app.askflow";
    let both = format!("{install} && export ASKFLOW_TENANT=other && {install}");
    sandbox
        .sh(&format!(
            "askflow key new --out k && askflow pack app --key k.key --out app.askflow && rm -r app && {both}"
        ))
        .exits(0);
    sandbox
}

fn message(conversation: &str) -> String {
    format!("POST /v1/apps/app/conversations/{conversation}/messages")
}

#[test]
fn every_route_meets_every_role_and_nothing_leaks() {
    let sandbox = installed();
    let server = sandbox.serve(&[]);
    let roles = [
        "admin",
        "staff",
        "automation",
        "channel",
        "customer --person ana",
        "customer --person bob",
        "admin --tenant other",
    ];
    let mut tokens = roles.map(|role| sandbox.token(&format!("--role {role}"))).to_vec();
    tokens.push("unknown".into());
    let bundle = sandbox.read("app.askflow");
    // Ana's run waits for staff. The statuses are in the order of `roles`, and then for a token that nobody made.
    let table = [
        ("POST /v1/apps/{app}/flows/{flow}/runs", "{}", [201, 201, 201, 400, 201, 201, 201, 401]),
        (
            "POST /v1/apps/{app}/conversations/{id}/messages",
            r#"{"text": "hi"}"#,
            [404, 404, 404, 400, 200, 404, 200, 401],
        ),
        ("POST /v1/apps/{app}/conversations/{id}/files?name=a", "x", [404, 404, 404, 400, 409, 404, 409, 401]),
        ("POST /v1/apps/{app}/events", r#"{"event": "other"}"#, [202, 202, 202, 202, 403, 403, 202, 401]),
        ("GET /v1/apps", "", [200, 200, 200, 200, 200, 200, 200, 401]),
        ("PUT /v1/apps/{app}", &bundle, [200, 403, 403, 403, 403, 403, 200, 401]),
        ("GET /v1/runs", "", [200, 200, 200, 400, 200, 200, 200, 401]),
        ("GET /v1/runs/{id}", "", [200, 200, 200, 200, 200, 404, 404, 401]),
        ("GET /v1/runs/{id}/events", "", [200, 200, 200, 200, 200, 404, 404, 401]),
        ("GET /v1/runs/{id}/graph", "", [200, 200, 200, 403, 403, 403, 404, 401]),
        ("POST /v1/runs/{id}/resume", r#"{"approved": true}"#, [200, 200, 403, 403, 403, 404, 404, 401]),
        ("POST /v1/runs/{id}/cancel", "", [200, 200, 403, 403, 200, 404, 404, 401]),
        ("POST /v1/runs/{id}/resolve", r#"{"resolution": "done"}"#, [409, 409, 403, 403, 403, 403, 404, 401]),
        ("GET /v1/outbox", "", [200, 200, 200, 200, 200, 200, 200, 401]),
        ("POST /v1/hooks/{tenant}/{workspace}/{app}/{connection}", "{}", [404; 8]),
        ("GET /healthz", "", [200; 8]),
        ("GET /metrics", "", [200, 200, 200, 403, 403, 403, 200, 401]),
        ("GET /openapi.json", "", [200, 200, 200, 200, 200, 200, 200, 401]),
    ];
    for (row, (route, body, statuses)) in table.iter().enumerate() {
        for (column, (token, status)) in tokens.iter().zip(statuses).enumerate() {
            let conversation = format!("c{row}-{column}");
            let launch = json!({"inputs": {"text": "anas-secret"}, "conversation": conversation});
            let run = server.call(&tokens[4], LAUNCH, launch).is(201)["run_id"].as_str().unwrap().to_owned();
            if route.ends_with("{id}/events") {
                server.call(&tokens[0], &format!("POST /v1/runs/{run}/resume"), json!({"approved": true})).is(200);
            }
            let line = route
                .replace("runs/{id}", &format!("runs/{run}"))
                .replace("{id}", &conversation)
                .replace("{flow}", "note");
            let answered = server.call(token, &line.replace(['{', '}'], ""), body);
            let hidden: &[&str] = match column {
                0..3 => &[],
                3..5 => &["entity.note", "For staff eyes"],
                _ if *status == 404 => &["entity.note", "anas-secret"],
                _ => &["entity.note", "anas-secret", &run],
            };
            assert!(
                answered.status == *status && hidden.iter().all(|text| !answered.text.contains(text)),
                "{route}, column {column}: {answered:?}"
            );
        }
    }
    let document = server.call(&tokens[0], "GET /openapi.json", "").is(200);
    let operations: usize =
        document["paths"].as_object().unwrap().values().map(|path| path.as_object().unwrap().len()).sum();
    assert_eq!(operations, table.len());
    sandbox.ok(&["token", "revoke", &tokens[0]]);
    server.call(&tokens[0], "GET /v1/runs", "").is(401);
}

#[test]
fn a_bad_request_gets_its_cause_and_starts_no_run() {
    let sandbox = installed();
    let (server, admin) = (sandbox.serve(&[]), sandbox.token("--role admin"));
    for (body, status, cause) in [
        ("{".to_owned(), 400, "not valid"),
        (json!({"input": {}}).to_string(), 400, "input"),
        (json!({"person": "ana"}).to_string(), 400, "channel"),
        (json!({"inputs": {"person_id": "bob"}}).to_string(), 400, "unknown"),
        (json!({"text": "x".repeat(20_000)}).to_string(), 400, "too_long"),
        (json!({"text": "x".repeat(140_000)}).to_string(), 413, "128 KiB"),
    ] {
        let headers = [("authorization", &*format!("Bearer {admin}")), ("accept", "text/event-stream")];
        let refusal = server.send(LAUNCH, &headers, body).is(status);
        assert!(refusal.to_string().contains(cause), "{refusal}");
    }
    assert_eq!(server.call(&admin, "GET /v1/runs", "").is(200), json!({"runs": []}));
}

#[test]
fn a_repeated_launch_is_one_run_and_its_events_resume_after_an_id() {
    let sandbox = installed();
    let (server, bearer) = (sandbox.serve(&[]), format!("Bearer {}", sandbox.token("--role customer --person ana")));
    let launch = || {
        server
            .send(LAUNCH, &[("authorization", &bearer), ("idempotency-key", "k")], json!({"inputs": {"text": "slow"}}))
            .is(201)
    };
    let turn = launch();
    assert_eq!(launch(), turn);
    let last = turn["events"].as_array().unwrap().last().unwrap()["seq"].to_string();
    let line = format!("GET /v1/runs/{}/events", turn["run_id"].as_str().unwrap());
    let stream = server.send(&line, &[("authorization", &bearer), ("last-event-id", &last)], "").text;
    assert!(
        stream.contains("Noted: slow") && stream.contains("run.completed") && !stream.contains("run.started"),
        "{stream}"
    );
}

fn signature(body: &str) -> String {
    hex::encode(Hmac::<sha2::Sha256>::new_from_slice(b"key").expect("a key").chain_update(body).finalize().into_bytes())
}

#[test]
fn a_signed_hook_counts_once_and_the_outbox_is_pushed_until_it_is_taken() {
    let (sandbox, gateway) =
        (installed(), Mock::new(|sent| if sent.number == 0 { response("500 Oops", "") } else { ok("") }));
    sandbox.sh("askflow apps configure app --connection shop --hook-secret-env KEY").exits(0);
    let mut command = sandbox.command(&[
        "serve",
        "--listen",
        "127.0.0.1:0",
        "--outbox-url",
        &gateway.url,
        "--outbox-secret-env",
        "KEY",
    ]);
    command.env("KEY", "key");
    let (server, body) = (Served::start(command), json!({"topic": "paid", "order": 7}).to_string());
    let hook = |signed: &str| {
        server.send("POST /v1/hooks/default/default/app/shop", &[("x-signature", signed), ("x-delivery", "1")], &body)
    };
    let stamped = |time: i64| format!("t={time},v1={}", signature(&format!("{time}.{body}")));
    hook(&signature("other")).is(401);
    hook(&stamped(1_000_000)).is(401);
    let now = jiff::Timestamp::now().as_second();
    assert_eq!([signature(&body), stamped(now)].map(|signed| hook(&signed).is(200)["delivered"].clone()), [1, 0]);
    eventually(|| gateway.seen().len() == 2);
    for sent in gateway.seen() {
        assert_eq!(
            (&sent.json()["text"], &sent.headers["x-askflow-signature"]),
            (&json!("Paid 7"), &format!("sha256={}", signature(&sent.body)))
        );
    }
}

#[test]
fn a_draft_is_served_only_when_named_and_is_reloaded() {
    let sandbox = Sandbox::new().with_app(APP);
    let token = sandbox.token("--role customer --person ana");
    sandbox.run(&["run", "app", "note", "--as", "ana"]).exits(3);
    sandbox.serve(&[]).call(&token, LAUNCH, "").is(404);
    let mut server = sandbox.serve(&["--draft", "app"]);
    sandbox.edit("app/workflows/note.yaml", "What is it?", "Go on?");
    eventually(|| server.call(&token, LAUNCH, "").text.contains("Go on?"));
    sandbox.sh(&format!("kill {}", server.process.id())).exits(0);
    assert_eq!(server.process.wait().unwrap().code(), Some(0));
}

#[test]
#[ignore = "needs curl and jq"]
fn the_gateway_example_relays_a_conversation() {
    let sandbox = Sandbox::new().with_example("clinic");
    let (server, script) = (sandbox.serve(&["--draft", "clinic"]), common::repo("docs/examples/gateway.sh"));
    let relay = format!(
        "ASKFLOW_URL={} ASKFLOW_TOKEN={} sh {script:?} clinic '+351 912'",
        server.url,
        sandbox.token("--role channel")
    );
    for (id, text, reply) in [
        (1, "I need to see a doctor", "Who is"),
        (2, "Ana", "- Dr Rao"),
        (2, "Ana", "- Dr Rao"),
        (3, "rao", "Which day?"),
    ] {
        sandbox.sh(&format!("{relay} {id} '{text}'")).exits(0).says(reply);
    }
}

/// Two servers take alternate turns while one is killed again and again. `ASKFLOW_SOAK_KILLS` lengthens it.
#[test]
fn killing_a_server_loses_no_acknowledged_turn_and_doubles_no_record_or_timer() {
    let (sandbox, kills) =
        (installed(), std::env::var("ASKFLOW_SOAK_KILLS").map_or(12, |count| count.parse().unwrap()));
    let (token, steady) = (sandbox.token("--role channel"), sandbox.serve(&[]));
    let (shaky, stop) = (parking_lot::RwLock::new(sandbox.serve(&[])), std::sync::atomic::AtomicBool::new(false));
    let converse = |person: &str| {
        for (turn, mut body) in [json!({"flow": "note"}), json!({"text": "slow"})].into_iter().enumerate() {
            (body["person"], body["message_id"]) = (json!(person), json!(turn.to_string()));
            let send = |server: &Served| server.call(&token, &message(person), &body);
            let first = if (turn + person.len()).is_multiple_of(2) { send(&shaky.read()) } else { send(&steady) };
            assert_eq!(if first.status == 0 { send(&steady) } else { first }.is(200)["status"], "waiting");
        }
    };
    let conversations: usize = std::thread::scope(|scope| {
        let busy = |name: &str| {
            (0..)
                .take_while(|_| !stop.load(std::sync::atomic::Ordering::Relaxed))
                .map(|n| converse(&format!("{name}{n}")))
                .count()
        };
        let clients = ["a", "bb", "c", "dd"].map(|name| scope.spawn(move || busy(name)));
        let mut random = fastrand::Rng::with_seed(9);
        for _ in 0..kills {
            std::thread::sleep(std::time::Duration::from_millis(random.u64(20..120)));
            sandbox.sh(&format!("kill -9 {}", shaky.read().process.id()));
            *shaky.write() = sandbox.serve(&[]);
        }
        stop.store(true, std::sync::atomic::Ordering::Relaxed);
        clients.map(|client| client.join().unwrap()).iter().sum()
    });
    eventually(|| sandbox.ok(&["--json", "runs", "list", "--status", "waiting", "--limit", "1"]).lines().is_empty());
    let told: Vec<Value> = sandbox.ok(&["--json", "outbox"]).lines();
    let people: std::collections::BTreeSet<_> = told.iter().map(|entry| entry["person"].to_string()).collect();
    assert_eq!([told.len(), people.len(), sandbox.records("app", "note").len()], [conversations; 3]);
}

#[test]
fn a_runs_stream_holds_its_childrens_events_and_resumes_after_any_of_them() {
    let sandbox = Sandbox::new().with_example("refunds");
    let (server, bearer) =
        (sandbox.serve(&["--draft", "refunds"]), format!("Bearer {}", sandbox.token("--role staff")));
    let inputs = json!({"inputs": {"order": "Desk lamp", "reason": "Dim"}});

    let turn = server.send("POST /v1/apps/refunds/flows/refund/runs", &[("authorization", &bearer)], inputs).is(201);
    let line = format!("GET /v1/runs/{}/events", turn["run_id"].as_str().unwrap());
    let after = |id: &str, field: &str| {
        let stream = server.send(&line, &[("authorization", &bearer), ("last-event-id", id)], "").text;
        stream.lines().filter_map(|line| Some(line.strip_prefix(field)?.to_owned())).collect::<Vec<_>>()
    };
    let (events, ids) = (after("", "data: "), after("", "id: "));
    assert_eq!(json!(events.iter().map(|event| event.parse().unwrap()).collect::<Vec<Value>>()), turn["events"]);
    assert!(events.iter().any(|event| event.contains("pay-out")));
    for (index, id) in ids.iter().enumerate() {
        assert_eq!(after(id, "data: "), events[index + 1..], "after {id}");
    }
}

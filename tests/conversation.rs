//! What people really type, and the ways that it trips a flow engine.

mod common;

use common::{Ran, Sandbox, repo};
use serde_json::{Value, json};

/// Monday, 23:30 in Kolkata.
const NOW: &str = "2030-01-07T18:00:00Z";

fn talk(sandbox: &Sandbox, command: &[&str], replies: &[&str]) -> Ran {
    let says = replies.iter().flat_map(|reply| ["--say", reply]);
    sandbox.run(&["--json", "--now", NOW].into_iter().chain(command.iter().copied()).chain(says).collect::<Vec<_>>())
}

/// The value that a question takes from these replies, or null if it is still asking.
fn answer(ask: &str, replies: &[&str]) -> Value {
    let sandbox = Sandbox::new();
    sandbox.ok(&["settings", "--set", "timezone=Asia/Kolkata"]);
    sandbox.write("f.yaml", format!("id: f\nsteps:\n- {{id: q, type: ask, field: a, message: Well?, {ask}}}\n- {{id: end, type: complete, output: {{a: a}}}}\n"));
    let ran = talk(&sandbox, &["run", "f.yaml"], replies);
    match ran.events("run.completed").first() {
        Some(end) => end["output"]["a"].clone(),
        None => ran.exits(3).events("run.completed").into_iter().next().unwrap_or_default(),
    }
}

fn clinic(command: &[&str], replies: &[&str]) -> (Ran, Vec<Value>) {
    let sandbox = Sandbox::new();
    sandbox.copy(repo("flows/clinic"), "clinic");
    (talk(&sandbox, &[command, &["--as", "ana"]].concat(), replies), sandbox.records("clinic", "appointment"))
}

#[test]
fn a_reply_is_a_value_before_it_is_a_position() {
    assert_eq!(answer("choices: [2, 4, 6]", &["2"]).to_string().trim_matches('"'), "2");
    assert_eq!(answer("choices: [red, green]", &["the second one"]), "green");
    assert_eq!(answer("choices: [margherita, marinara]", &["margarita please"]), "margherita");
}

#[test]
fn two_options_with_one_label_can_both_be_picked() {
    let choices = "choices: [{value: a, label: Sam}, {value: b, label: Sam}]";
    assert_eq!(
        [answer(choices, &["1"]), answer(choices, &["Sam (2)"]), answer(choices, &["Sam"])],
        [json!("a"), json!("b"), Value::Null]
    );
}

#[test]
fn what_is_no_answer_is_asked_again() {
    assert_eq!(answer("choices: [Send, Cancel]", &["No start at 01.01.2022"]), Value::Null);
    assert_eq!(answer("input_type: boolean", &["not sure"]), Value::Null);
    assert_eq!(answer("input_type: date", &["31 February"]), Value::Null);
    assert_eq!(answer("input_type: integer", &["3 or 4"]), Value::Null);
}

#[test]
fn tomorrow_is_the_workspaces_tomorrow() {
    assert_eq!(answer("input_type: date", &["tomorrow"]), "2030-01-08");
}

#[test]
fn yaml_lookalikes_and_free_text_stay_text() {
    assert_eq!(answer("choices: [yes, no, 12:00, 0123]", &["0123"]), "0123");
    assert_eq!(answer("choices: [yes, no]", &["no"]), "no");
    let odd = "{{ 7*7 }} \"it's\" <b> =SUM(1) ../";
    assert_eq!(answer("input_type: text", &[odd]), odd);
}

#[test]
fn stop_then_no_are_not_answers() {
    assert_eq!(answer("input_type: text", &["stop", "no", "carry on"]), "carry on");
}

#[test]
fn changing_the_doctor_fetches_the_times_again() {
    let replies = ["Ana", "Dr Rao", "2030-01-10", "09:00", "change doctor", "Okafor", "2030-01-10", "10:30", "A cough"];
    let (ran, stored) = clinic(&["run", "clinic", "book"], &replies);
    let times: Vec<_> = ran.exits(0).events("ask").into_iter().filter(|ask| ask["field"] == "time").collect();
    assert_eq!(times.last().unwrap()["choices"][0]["label"], "10:00");
    assert_eq!((&stored[0]["patient"], &stored[0]["time"]), (&json!("Ana"), &json!("10:30")));
}

#[test]
fn another_flow_can_be_run_in_the_middle_of_one() {
    let replies =
        ["I need to see a doctor", "Ana", "when is my appointment?", "Dr Rao", "2030-01-10", "09:00", "A cough"];
    let (ran, stored) = clinic(&["chat", "clinic"], &replies);
    ran.says("You have no appointments coming up.");
    assert_eq!(stored[0]["reason"], "A cough");
}

#[test]
fn a_second_run_asks_again_and_a_reply_answers_one_question() {
    let replies = [
        "book an appointment",
        "Ana",
        "Dr Rao",
        "2030-01-10",
        "09:00",
        "book an appointment for a cough",
        "book an appointment",
    ];
    let (ran, stored) = clinic(&["chat", "clinic"], &replies);
    assert_eq!(ran.events("ask").last().unwrap()["field"], "patient");
    assert_eq!((stored.len(), ran.events("run.started").len()), (1, 2));
}

#[test]
fn a_failed_step_shows_no_success_and_keeps_no_write() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "f.yaml",
        "id: f
steps:
- {id: add, type: tool, tool: entity.note.create, input_map: {text: '$literal:x'}}
- {id: tell, type: message, message: Saved}
- {id: get, type: tool, tool: entity.note.get, input_map: {id: '$literal:absent'}}
",
    );
    assert!(!sandbox.run(&["run", "f.yaml"]).exits(1).stdout.contains("Saved"));
    assert!(sandbox.records("f.yaml", "note").is_empty());
}

#[test]
fn an_edit_is_refused_when_its_record_changed_during_the_question() {
    let sandbox = Sandbox::new();
    sandbox.copy(repo("flows/clinic"), "clinic");
    talk(&sandbox, &["run", "clinic", "book", "--as", "ana"], &["Ana", "Dr Rao", "2030-01-10", "09:00", "A cough"])
        .exits(0);
    let moving = talk(&sandbox, &["run", "clinic", "move", "--as", "ana"], &["1", "2030-01-11"]).exits(3).run_id();
    talk(&sandbox, &["run", "clinic", "cancel", "--as", "ana"], &["1", "yes"]).exits(0);
    talk(&sandbox, &["resume", &moving], &["10:00"]);
    assert_eq!(sandbox.records("clinic", "appointment")[0]["date"], "2030-01-10");
}

#[test]
fn a_bad_input_starts_no_run() {
    let sandbox = Sandbox::new();
    sandbox.write("f.yaml", "id: f\nsteps: [{id: q, type: ask, field: date, input_type: date, message: When?}]\n");
    sandbox
        .run(&["run", "f.yaml", "--input", "date=soonish", "--input", "colour=red"])
        .exits(2)
        .says("date")
        .says("colour");
    assert!(sandbox.ok(&["--json", "runs", "list"]).lines().is_empty());
}

#[test]
fn spanish_replies_are_read() {
    let sandbox = Sandbox::new();
    let cases = [
        ("date", "pasado mañana", json!("2030-01-09")),
        ("integer", "somos veintitrés", json!(23)),
        ("boolean", "sí, claro", json!(true)),
    ];
    for (kind, text, value) in cases {
        let query = sandbox.write("q", json!({"kind": kind, "text": text, "locale": "es", "now": NOW}).to_string());
        let ran =
            Ran::from(sandbox.command(&["understand"]).stdin(std::fs::File::open(query).unwrap()).output().unwrap());
        assert_eq!(ran.lines()[0]["value"], value, "{text}");
    }
}

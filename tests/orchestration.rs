//! Branches, nested runs, approvals and timers.

mod common;

use common::Sandbox;
use common::mock::{Mock, ok};
use serde_json::{Value, json};

fn one_flow(text: &str) -> Sandbox {
    Sandbox::new().with_app(&format!("\n--- workflows/f.yaml\n{}", text.trim_start()))
}

fn shown(sandbox: &Sandbox, run: &str) -> Value {
    sandbox.ok(&["--json", "runs", "show", run]).json()
}

fn waiting(sandbox: &Sandbox, who: &str) -> String {
    sandbox.sh(&format!("askflow --json run app f {who}")).exits(3).run_id()
}

#[test]
fn only_the_right_person_answers_an_approval_and_only_once() {
    for (approver, wrong, right) in
        [("admin", "--staff mia", ""), ("staff", "--as ana", "--staff mia"), ("starter", "--as bob", "--as ana")]
    {
        let sandbox =
            one_flow(&format!("surfaces: [customer]\nsteps: [{{id: a, type: approval, approver: {approver}}}]"));
        let run = waiting(&sandbox, "--as ana");
        let before = shown(&sandbox, &run);
        sandbox.sh(&format!("askflow approve {run} {wrong}")).exits(4);
        assert_eq!(shown(&sandbox, &run), before);
        sandbox.sh(&format!("askflow reject {run} {right}")).exits(1);
        sandbox.sh(&format!("askflow approve {run} {right}")).exits(2).says("rejected");
    }
}

#[test]
fn a_timeout_after_the_approval_changes_nothing() {
    let sandbox = one_flow(
        "steps: [{id: a, type: approval, timeout: 1h}, {id: b, type: delay, duration: 3d}, {id: c, type: notify, message: Late}]",
    );
    let run = waiting(&sandbox, "--now 2030-01-01T00:00:00Z");
    sandbox.sh(&format!("askflow --now 2030-01-01T00:30:00Z approve {run}")).exits(3);
    sandbox.sh("askflow --now 2030-01-02T00:00:00Z work --once && askflow outbox").never_says("Late");
    sandbox.sh("askflow --now 2030-01-05T00:00:00Z work --once && askflow outbox").says("Late");
    assert_eq!(shown(&sandbox, &run)["status"], "completed");
}

#[test]
fn two_waiting_branches_need_their_wait_ids() {
    let sandbox = one_flow(
        "steps: [{id: p, type: parallel, branches: {x: [{id: a, type: approval}], y: [{id: b, type: approval}]}}]",
    );
    let run = waiting(&sandbox, "");
    sandbox.run(&["approve", &run]).exits(2).says("name one");
    let waits = shown(&sandbox, &run)["waits"].clone();
    for (wait, code) in [(0, 3), (0, 2), (1, 0)] {
        sandbox.run(&["approve", &run, "--wait", waits[wait]["id"].as_str().unwrap()]).exits(code);
    }
}

#[test]
fn a_retry_after_a_sibling_failed_still_needs_the_approval() {
    let sandbox = one_flow(
        "
steps:
  - id: both
    type: parallel
    branches:
      sign: [{id: a, type: approval}]
      work: [{id: b, type: tool, tool: act, execution: command, input_map: {}}]
  - {id: done, type: complete, message: Shipped}",
    );
    sandbox.write("c.yaml", "commands: {act: {run: [cat, result.json]}}");
    let run = sandbox.sh("askflow --json --config c.yaml run app f").exits(1).run_id();
    sandbox.run(&["approve", &run]).exits(2);
    sandbox.write("result.json", "{}");
    sandbox.sh(&format!("askflow --config c.yaml runs retry {run}")).exits(3).never_says("Shipped");
    sandbox.ok(&["approve", &run]).says("Shipped");
}

const NESTED: &str = "
--- workflows/f.yaml
steps:
  - {id: down, type: call, flow: child, output: got}
  - {id: done, type: complete, message: 'Got {{ got.word }}'}
--- workflows/child.yaml
steps:
  - {id: hello, type: message, message: Once}
  - {id: ask, type: ask, field: word, message: 'Word?'}
  - {id: done, type: complete, output: {word: word}}";

#[test]
fn a_paused_child_goes_on_at_its_step_and_is_cancelled_with_its_parent() {
    let sandbox = Sandbox::new().with_app(NESTED);
    let first = sandbox.sh("askflow --json run app f").exits(3);
    let (run, asked) = (first.run_id(), first.lines().into_iter().find(|event| event["kind"] == "ask").unwrap());
    assert!(asked["parent_run_id"] == run && asked["root_run_id"] == run && asked["run_id"] != run);
    sandbox.ok(&["resume", &run, "--say", "hi"]).says("Got hi").never_says("Once");
    sandbox.run(&["runs", "cancel", &waiting(&sandbox, "")]);
    assert!(sandbox.ok(&["--json", "runs", "list", "--status", "waiting"]).lines().is_empty());
}

#[test]
fn endless_nesting_and_looping_stop_at_their_limits() {
    one_flow("steps: [{id: a, type: call, flow: f}]").run(&["run", "app", "f"]).exits(1).says("16");
    let counting = "steps: [{id: a, type: assign, field: n, expression: (n or 0) + 1}, {id: b, type: condition, when: n > 0, then: a}]";
    one_flow(counting).run(&["run", "app", "f"]).exits(1).says("10000");
    let looping = |step: &str| format!("steps: [{{id: each, type: for_each, items: range(200), steps: [{step}]}}]");
    let sandbox = one_flow(&looping("{id: a, type: call, flow: child}"));
    sandbox.write("app/workflows/child.yaml", looping("{id: a, type: assign, field: n, value: 1}"));
    sandbox.run(&["run", "app", "f"]).exits(1).says("10000");
}

#[test]
fn a_loop_gathers_each_rounds_values_and_a_key_allows_one_live_run() {
    let sandbox = one_flow(
        "
key: '{{ name }}'
title: 'For {{ name }}'
inputs: [{name: name}]
steps:
  - {id: each, type: for_each, items: '[1, 2, 3]', as: n, output: all, steps: [{id: double, type: assign, field: twice, expression: n * 2}]}
  - {id: tell, type: emit, event: counted, payload: {all: all}}
  - {id: mark, type: tag, tag: keen}
  - {id: note, type: activity, message: Counted to three}
  - {id: staff, type: handoff, reason: A look}",
    );
    let ran = sandbox.sh("askflow --json run app f --staff mia --for ana --input name=a").exits(3).says("\"twice\":6");
    assert_eq!(shown(&sandbox, &ran.run_id())["title"], "For a");
    sandbox.sh("askflow people export ana").says("keen").says("Counted to three");
    sandbox.sh("askflow run app f --staff mia --for ana --input name=a").exits(1).says(&ran.run_id());
    sandbox.ok(&["runs", "resolve", &ran.run_id(), "--done"]);
    sandbox.sh("askflow run app f --staff mia --for ana --input name=a").exits(3);
}

#[test]
fn an_upload_is_checked_and_outlasts_pruning() {
    let sandbox = one_flow(
        "steps: [{id: a, type: upload, field: scan, message: 'File?', accept: [.pdf]}, {id: b, type: complete, output: {id: scan.id}}]",
    );
    sandbox.write("a.pdf", "%PDF");
    sandbox.write("a.exe", "MZ");
    let ran = sandbox.sh("askflow --json run app f --say a.exe --say a.pdf").exits(0);
    let file = ran.events("run.completed")[0]["output"]["id"].as_str().unwrap().to_owned();
    sandbox.sh(&format!("askflow --now 2099-01-01T00:00:00Z runs prune --older-than 1d && askflow runs file {} {file} back && cmp back a.pdf", ran.run_id())).exits(0);
}

#[test]
fn moving_a_run_to_another_version_drops_old_inputs_and_refuses_new_required_ones() {
    let sandbox = one_flow(
        "inputs: [{name: old}]\nsteps: [{id: a, type: ask, field: word, message: 'Word?'}, {id: b, type: complete, message: One}]",
    );
    let run = waiting(&sandbox, "--input old=x");
    sandbox.edit("app/workflows/f.yaml", "One", "Two");
    sandbox.edit("app/workflows/f.yaml", "name: old", "name: new");
    waiting(&sandbox, "");
    sandbox.run(&["resume", &run, "--version", "latest"]).exits(2).says("new");
    sandbox.edit("app/workflows/f.yaml", "name: new", "name: new, default: d");
    waiting(&sandbox, "");
    sandbox.ok(&["resume", &run, "--version", "latest", "--say", "w"]).says("Two");
    assert_eq!(shown(&sandbox, &run)["inputs"], json!({"new": "d"}));
}

const ORDER: &str = "
--- tools/look.yaml
{connection: api, path: '/look/{n}'}
--- tools/charge.yaml
{connection: api, method: POST, path: '/charge/{n}'}
--- workflows/f.yaml
steps:
  - {id: check, type: call, flow: checks}
  - {id: sign, type: approval}
  - {id: pay, type: tool, tool: charge, input_map: {n: 2}}
--- workflows/checks.yaml
steps:
  - id: both
    type: parallel
    branches:
      read: [{id: a, type: tool, tool: look, input_map: {n: 0}}]
      hold: [{id: b, type: tool, tool: charge, input_map: {n: 1}}]";

/// Kills the process at its `sync`th sync, lets another finish the run, and says whether there was such a sync.
fn killed_at(sync: usize, while_approving: bool) -> bool {
    let (sandbox, mock) = (Sandbox::on_sqlite().with_app(ORDER), Mock::new(|_| ok("{}")));
    sandbox.ok(&["apps", "configure", "app", "--connection", "api", "--url", &mock.url]);
    let kill = format!("strace -f -o /dev/null -e inject=fsync,fdatasync:signal=KILL:when={sync}");
    let doomed = if while_approving { format!("approve {}", waiting(&sandbox, "")) } else { "run app f".to_owned() };
    let was_killed = !matches!(sandbox.sh(&format!("{kill} askflow {doomed}")).code, Some(0 | 3));
    let count = |line: &str| mock.seen().iter().filter(|sent| sent.line == line).count();
    let Some(run) = sandbox.ok(&["--json", "runs", "list", "--flow", "f"]).lines().pop() else { return was_killed };
    let (run, mut is_approved) = (run["run_id"].as_str().expect("an id"), while_approving);
    let log = sandbox.ok(&["--json", "runs", "show", run, "--events"]).stdout;
    let recorded_looks = Some(count("GET /look/0")).filter(|_| log.contains("\"tool\":\"look\""));
    common::served::eventually(|| {
        sandbox.ok(&["work", "--once"]);
        let state = shown(&sandbox, run);
        assert!(is_approved || count("POST /charge/2") == 0);
        if state["waits"][0]["reason"] == "approval" {
            is_approved = sandbox.run(&["approve", run]).code == Some(0);
        } else {
            sandbox.run(&["runs", "resolve", run, "--done", "{}"]);
        }
        state["status"] == "completed"
    });
    assert!(is_approved && count("POST /charge/1") <= 1 && count("POST /charge/2") <= 1, "{:?}", mock.seen());
    assert!(recorded_looks.is_none_or(|before| before == count("GET /look/0")));
    was_killed
}

#[test]
#[ignore = "needs strace"]
fn a_kill_at_every_commit_repeats_no_unsafe_call_and_skips_no_approval() {
    std::thread::scope(|scope| {
        for while_approving in [false, true] {
            scope.spawn(move || assert!((1..).take_while(|sync| killed_at(*sync, while_approving)).count() >= 2));
        }
    });
}

#[test]
fn a_round_of_a_loop_never_uses_the_last_rounds_answer() {
    let sandbox = one_flow(
        "
steps:
  - id: each
    type: for_each
    items: '[9, 1]'
    as: count
    steps:
      - {id: ask, type: ask, when: count > 5, field: why, message: 'Why?'}
      - {id: add, type: assign, field: sum, expression: (sum or 0) + count}
      - {id: tell, type: message, message: '{{ count }} for {{ why or nothing }}, {{ sum }} in all.'}",
    );
    sandbox.sh("askflow run app f --say party").exits(0).says("9 for party, 9 in all.\n1 for , 10 in all.");
}

#[test]
fn a_call_that_a_failing_sibling_cuts_off_is_reported() {
    let sandbox = one_flow(
        "steps: [{id: p, type: parallel, branches: {x: [{id: a, type: tool, tool: charge, input_map: {}}], y: [{id: b, type: tool, tool: check, input_map: {}}]}}]",
    );
    sandbox.write("c.yaml", "commands: {charge: {run: [sleep, '20']}, check: {run: ['false']}}");
    sandbox.sh("askflow --config c.yaml run app f").exits(1).says("perhaps called charge");
    sandbox.ok(&["outbox"]).says("charge, which may or may not have happened");
}

#[test]
fn messages_and_timers_that_arrive_at_once_take_turns() {
    let ask = |field: &str| format!("{{id: {field}, type: ask, field: {field}, message: Next}}");
    let steps =
        format!("[{}, {}, {{id: show, type: notify, message: 'Got {{{{ a }}}}{{{{ b }}}}'}}]", ask("a"), ask("b"));
    let timed = "[{id: nap, type: delay, duration: 1h}, {id: ring, type: notify, message: Rang}]";
    let sandbox = one_flow(&format!("steps: [{{id: p, type: parallel, branches: {{talk: {steps}, time: {timed}}}}}]"));
    let run = waiting(&sandbox, "--now 2030-01-01T00:00:00Z");
    let lines = [format!("resume {run} --say x"), format!("resume {run} --say y"), "work --once".to_owned()];
    sandbox.together(lines.map(|words| format!("askflow --now 2030-01-02T00:00:00Z {words}")));
    let mut told: Vec<_> = sandbox
        .ok(&["--json", "outbox"])
        .lines()
        .iter()
        .map(|entry| entry["text"].to_string().replace("yx", "xy"))
        .collect();
    told.sort();
    assert_eq!(json!([told, shown(&sandbox, &run)["status"]]), json!([["\"Got xy\"", "\"Rang\""], "completed"]));
}

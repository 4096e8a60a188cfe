//! `askflow test`: cases, recording and exploring.

mod common;

use common::{Sandbox, shared};

#[test]
fn the_example_apps_cases_catch_a_changed_flow() {
    for (file, old, new) in [
        ("clinic/workflows/book.yaml", "Booked:", "Held:"),
        ("clinic/workflows/book.yaml", "reason: reason", "reason: patient"),
        ("clinic/workflows/cancel.yaml", "when: not sure", "when: sure"),
        ("clinic/workflows/cancel.yaml", "$literal:cancelled", "$literal:booked"),
        ("clinic/workflows/move.yaml", "      date: date\n      time: time", "      time: time"),
        ("clinic/entities/appointment.yaml", "-24h", "-2h"),
        ("clinic/entities/appointment.yaml", "scope: customer", ""),
        ("invoicing/workflows/new-invoice.yaml", "price: price", "price: quantity"),
        ("invoicing/workflows/chase.yaml", "7d", "70d"),
        ("invoicing/workflows/monthly-summary.yaml", "$literal:balance", "$literal:paid"),
        ("refunds/workflows/refund.yaml", "total < settings", "total > settings"),
        ("refunds/workflows/refund.yaml", "approver: staff", "approver: starter"),
        ("refunds/workflows/refund.yaml", "on_reject: declined", "on_reject: continue"),
        ("refunds/workflows/pay-out.yaml", "$literal:refunded", "$literal:delivered"),
    ] {
        let app = file.split_once('/').unwrap().0;
        let sandbox = Sandbox::on_sqlite().with_example(app);
        sandbox.edit(file, old, new);
        let ran = sandbox.run(&["test", app]);
        assert!(ran.code == Some(1) && ran.stdout.contains(" failed"), "{new:?} in {file}: {ran:?}");
    }
}

#[test]
fn a_mistake_in_a_case_is_no_pass() {
    for (steps, complaint) in [
        ("[{run: f}]", "expects nothing"),
        ("[{run: f, sais: Hi}]", "sais"),
        ("[{run: blank, status: completed}]", "who"),
        ("[{run: outside, status: completed}]", "mock"),
    ] {
        let sandbox = Sandbox::on_sqlite().with_app(&format!(
            "
--- workflows/f.yaml
steps: [{{id: a, type: complete, message: Hi}}]
--- workflows/blank.yaml
steps: [{{id: a, type: complete, message: 'Hi {{{{ who }}}}'}}]
--- workflows/outside.yaml
steps: [{{id: a, type: tool, tool: print, execution: command, input_map: {{}}}}]
--- tests/t.yaml
cases:
  - {{name: one, staff: mia, steps: {steps}}}"
        ));
        assert_ne!(sandbox.run(&["test", "app"]).says("t.yaml:2").says(complaint).code, Some(0));
    }
    let sandbox = Sandbox::on_sqlite().with_app("\n--- workflows/f.yaml\nsteps: [{id: a, type: complete}]");
    sandbox.run(&["test", "app"]).exits(2);
}

#[test]
fn coverage_names_the_lines_that_no_case_reached() {
    let sandbox = Sandbox::on_sqlite().with_example("refunds");
    sandbox
        .sh("askflow test refunds --filter small --coverage --min-coverage 100")
        .exits(1)
        .says("refund.yaml:")
        .says("declined");
}

#[test]
fn a_recorded_conversation_passes_as_a_case_and_names_no_other_customer() {
    let sandbox = Sandbox::new().with_example("clinic");
    let replies = "--say 'Ana: \"A\" #1' --say rao --say 'no idea' --say 2 --say 1 --say 'A cough'";
    sandbox
        .sh("rm clinic/tests/*; askflow run clinic book --as zed --say Zenobia --say rao --say 2 --say 1 --say Gout")
        .exits(0);
    let record = format!("askflow run clinic book --as ana --record clinic/tests/live.yaml {replies}");
    sandbox.sh(&record).exits(0).says("A-1002");
    sandbox.sh(&record).exits(2).says("already there");
    sandbox.sh("grep -E 'zed|Zenobia|Gout' clinic/tests/live.yaml").exits(1);
    sandbox.ok(&["test", "clinic", "--crash"]).says("1 passed");
}

#[test]
fn exploring_finds_nothing_in_the_example_apps() {
    let sandbox = Sandbox::on_sqlite().with_example("clinic").with_example("refunds").with_example("invoicing");
    sandbox.ok(&["test", "clinic", "refunds", "invoicing", "--explore"]);
}

/// Explores an app, checks that each finding fails when it is saved as a case, and gives the findings.
fn explore(sandbox: &Sandbox, app: &str) -> Vec<String> {
    let mut findings = sandbox.run(&["--json", "test", app, "--explore"]).lines();
    findings.pop();
    for finding in &findings {
        let (_, case) = finding["failure"].as_str().and_then(|text| text.split_once('\n')).expect("a case");
        sandbox.write(&format!("{app}/tests/found.yaml"), case);
        sandbox.run(&["test", app]).exits(1).says("0 passed, 1 failed");
    }
    findings.iter().map(|finding| finding["name"].to_string()).collect()
}

#[test]
fn exploring_finds_a_leak_between_customers() {
    let sandbox = Sandbox::on_sqlite().with_app(
        "
--- entities/note.yaml
fields: [{name: person_id, type: person}, {name: text, type: string, required: true}]
--- workflows/notes.yaml
surfaces: [customer]
steps:
  - {id: find, type: tool, tool: entity.note.list, input_map: {}}
  - {id: show, type: complete}",
    );
    assert!(explore(&sandbox, "app").iter().any(|finding| finding.contains("another customer's")));
}

#[test]
#[ignore = "needs ../shared"]
fn exploring_the_corpus_finds_a_blank_reference_and_every_finding_replays() {
    let (sandbox, mut findings) = (Sandbox::on_sqlite(), Vec::new());
    sandbox.copy(shared("corpus/apps"), "apps");
    for app in std::fs::read_dir(sandbox.path("apps")).unwrap() {
        findings.extend(explore(&sandbox, &app.unwrap().path().display().to_string()));
    }
    assert!(
        findings.iter().any(|found| found.contains("create-booking") && found.contains("reference")),
        "{findings:#?}"
    );
}

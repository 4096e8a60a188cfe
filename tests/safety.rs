//! Ways in which a flow could write the wrong record without anyone noticing.

mod common;

use common::Sandbox;
use serde_json::Value;

const LIST: &str =
    "{id: list, type: tool, tool: entity.order.list, output: orders, input_map: {filter.status: $literal:new}}";

/// Ana's and Bob's orders of tea, O-1 and O-2, and a flow `f` of these steps.
fn shop(steps: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new().with_app(&format!(
        "
--- entities/order.yaml
scope: customer
allocate_code: {{prefix: O-, start: 1}}
fields: [{{name: item, type: string}}, {{name: email, type: email}}, {{name: count, type: integer}}, {{name: status, type: string, default: new}}]
--- data/order.csv
person_id,item
ana,tea
bob,tea
--- workflows/cook.yaml
steps: [{{id: a, type: tool, tool: entity.order.update, input_map: {{id: $literal:O-1, status: $literal:cooking}}}}]
--- workflows/set.yaml
inputs: [{{name: id}}]
steps: [{{id: a, type: tool, tool: entity.order.update, input_map: {{id: id, count: 7}}}}]
--- workflows/find.yaml
steps:
  - {{id: a, type: tool, tool: entity.order.list, output: found, input_map: {{filter.item: what}}}}
  - {{id: b, type: complete, output: {{rows: found.items}}}}
--- workflows/f.yaml
steps: [{}]",
        steps.join(", ")
    ));
    sandbox
        .sh("askflow people set ana --email ana@example.com && askflow people set bob --email bob@example.com")
        .exits(0);
    sandbox
}

fn each(items: &str) -> String {
    format!(
        "{{id: each, type: for_each, items: {items}, as: one, steps: [{{id: save, type: tool, tool: entity.order.update, input_map: {{id: one.id, count: 7}}}}]}}"
    )
}

fn column(sandbox: &Sandbox, field: &str) -> Vec<Value> {
    sandbox.records("app", "order").iter().map(|order| order[field].clone()).collect()
}

const NOTHING: [Value; 2] = [Value::Null, Value::Null];

#[test]
fn a_missing_filter_is_asked_for_wherever_its_list_is_read() {
    let branch = "{id: p, type: parallel, output: got, branches: {x: [{id: a, type: tool, tool: entity.order.list, output: rows, input_map: {filter.item: what}}]}}";
    for (source, items) in [("{id: get, type: call, flow: find, output: got}", "got.rows"), (branch, "got.x.rows")] {
        let sandbox = shop(&[source, &each(items)]);
        sandbox.sh("askflow run app f --staff mia").exits(3).says("What?");
        assert_eq!(column(&sandbox, "count"), NOTHING);
        sandbox.sh("askflow run app find --staff mia").exits(0);
    }
}

#[test]
fn one_customers_profile_never_reaches_anothers_record() {
    let pick = |field: &str| {
        format!("{{id: {field}, type: ask, field: {field}, message: Which, choices_from: orders, title_field: code}}")
    };
    let update = "{id: save, type: tool, tool: entity.order.update, input_map: {id: order, email: email}}";
    let sandbox = shop(&[LIST, &pick("order"), &pick("other"), update]);
    sandbox.sh("askflow run app f --staff mia --say O-1 --say O-2").exits(1).says("different customers");
    sandbox.sh("askflow run app f --staff mia --say O-1 --say O-1").exits(0);
    assert_eq!(column(&sandbox, "email"), ["ana@example.com".into(), Value::Null]);
    let asks = "{id: e, type: ask, field: email, message: Email, confirm: false}, {id: i, type: ask, field: item, message: Item}";
    let sandbox = shop(&[
        LIST,
        &pick("order"),
        asks,
        "{id: add, type: tool, tool: entity.order.create, input_map: {item: item, email: email}}",
    ]);
    sandbox.sh("askflow run app f --staff mia --say O-1 --say 'change order' --say O-2 --say cake").exits(0);
    assert_eq!(column(&sandbox, "email")[2], "bob@example.com");
}

#[test]
fn a_record_that_changed_during_a_question_is_not_written_by_any_route() {
    let ask = "{id: ask, type: ask, field: go, message: Go}";
    let get = |test: &str| {
        format!(
            "{{id: get, type: tool, tool: entity.order.get, output: o, input_map: {{id: $literal:O-1}}}}, {{id: no, type: fail, when: \"{test} != 'new'\"}}"
        )
    };
    let (child, update) = (
        "{id: c, type: call, flow: set, input_map: {id: o.id}}",
        "{id: u, type: tool, tool: entity.order.update, input_map: {id: o.id, count: 7}}",
    );
    let (twice, both) = (
        each("orders").replace("each,", "again,").replace("save", "resave").replace("for_again", "for_each"),
        format!("{child}, {update}"),
    );
    for steps in [
        [LIST, ask, &format!("{}, {twice}", each("orders"))],
        [&get("o.status"), ask, &both],
        [&get("o['status']"), ask, update],
    ] {
        let sandbox = shop(&steps);
        let run = sandbox.sh("askflow --json run app f --staff mia").exits(3).run_id();
        sandbox.sh(&format!("askflow run app cook && askflow resume {run} --say go")).exits(1).says("changed");
        assert_eq!(column(&sandbox, "count"), NOTHING);
        shop(&steps).sh("askflow run app f --staff mia --say go").exits(0);
    }
}

#[test]
fn an_answer_that_changes_by_a_jump_voids_its_approval_which_its_starter_cannot_give() {
    let sandbox = shop(&[
        "{id: a, type: ask, field: sum, message: Sum}",
        "{id: p, type: approval, approver: staff, when: not decision.approved, output: decision}",
        "{id: b, type: ask, field: fine, input_type: boolean, message: Fine}",
        "{id: c, type: condition, when: not fine, then: a}",
    ]);
    let run = sandbox.sh("askflow --json run app f --staff mia --say 5").exits(3).run_id();
    sandbox.run(&["approve", &run, "--staff", "mia"]).exits(4);
    sandbox.run(&["approve", &run, "--staff", "joe"]).exits(3);
    sandbox.sh(&format!("askflow resume {run} --say no --say 5000 --say yes")).exits(3).says("Waiting for approval");
}

#[test]
fn the_first_of_several_matches_is_not_written_unasked() {
    let one = LIST.replace("filter.status", "limit: 1, filter.status");
    let sandbox =
        shop(&[&one, "{id: u, type: tool, tool: entity.order.update, input_map: {id: orders.items.0.id, count: 7}}"]);
    sandbox.sh("askflow run app f --staff mia").exits(3).says("Which one");
}

#[test]
fn a_loop_does_not_stop_quietly_at_the_default_limit() {
    let sandbox = shop(&[LIST, &each("orders.items")]);
    sandbox.write("more.csv", format!("person_id,item\n{}", "ana,tea\n".repeat(60)));
    sandbox.sh("askflow data import app order more.csv && askflow run app f --staff mia").exits(1).says("`limit`");
}

#[test]
fn an_answer_that_a_committed_write_used_is_not_asked_again() {
    let sandbox = shop(&[
        "{id: a, type: ask, field: item, message: Item}",
        "{id: add, type: tool, tool: entity.order.create, input_map: {item: item}}",
        "{id: b, type: ask, field: go, message: Go}",
        "{id: get, type: tool, tool: entity.order.get, input_map: {id: item}}",
    ]);
    sandbox.sh("askflow run app f --staff mia --for ana --say tea --say go").exits(1).says("not undone");
}

#[test]
fn a_list_of_one_is_looped_over_and_counted_like_any_other() {
    let one = LIST.replace("filter.status: $literal:new", "filter.code: $literal:O-1");
    let sandbox = shop(&[&one, "{id: none, type: complete, when: orders.total == 0}", &each("orders.items")]);
    sandbox.sh("askflow run app f --staff mia").exits(0);
    assert_eq!(column(&sandbox, "count"), [7.into(), Value::Null]);
}

#[test]
fn a_line_is_not_added_to_an_order_that_has_started_cooking() {
    let asks = "{id: p, type: ask, field: order, message: Which, choices_from: orders, title_field: code}, {id: a, type: ask, field: go, message: Go}";
    let sandbox = shop(&[LIST, asks, "{id: add, type: tool, tool: entity.line.create, input_map: {order: order}}"]);
    sandbox
        .write("app/entities/line.yaml", "fields: [{name: order, type: relation, ref_entity: order, required: true}]");
    let run = sandbox.sh("askflow --json run app f --staff mia --say O-1").exits(3).run_id();
    sandbox.sh(&format!("askflow run app cook && askflow resume {run} --say go")).exits(3).says("changed");
    assert!(sandbox.records("app", "line").is_empty());
    sandbox.ok(&["resume", &run, "--say", "O-2"]);
}

#[test]
fn what_staff_saw_is_kept_out_of_an_export_and_goes_with_an_erasure() {
    let pick = "{id: p, type: ask, field: order, message: Which, choices_from: orders, title_fields: [code, item]}";
    let sandbox = shop(&[LIST, "{id: tell, type: notify, message: '{{ orders }}'}", pick]);
    sandbox.write("more.csv", "person_id,item\nbob,wormwood\n");
    sandbox.sh("askflow data import app order more.csv").exits(0);
    let done = sandbox.sh("askflow --json run app f --staff mia --say O-1").exits(0).says("wormwood").run_id();
    let live = sandbox.sh("askflow --json run app f --staff mia").exits(3).run_id();
    sandbox.sh("askflow people export ana").says(&done).never_says("wormwood");
    sandbox.sh("askflow people erase bob").exits(0).says(&live);
    sandbox
        .sh(&format!("askflow --json outbox && askflow --json runs show {done} --events"))
        .exits(0)
        .says("[erased]")
        .never_says("wormwood");
}

#[test]
fn staff_cannot_link_one_customers_payment_to_anothers_invoice() {
    let sandbox = shop(&[
        "{id: add, type: tool, tool: entity.link.create, input_map: {first: $literal:O-1, second: $literal:O-2}}",
    ]);
    let relation = |name: &str| format!("{{name: {name}, type: relation, ref_entity: order, required: true}}");
    sandbox.write("app/entities/link.yaml", format!("fields: [{}, {}]", relation("first"), relation("second")));
    sandbox.sh("askflow run app f --staff mia").exits(1).says("different customers");
    sandbox.sh("askflow run app f --staff mia --for ana").exits(1).says("not found");
}

#[test]
fn a_list_that_stands_for_its_record_gives_the_records_total_and_may_be_tested_for_none() {
    let sandbox = shop(&[
        "{id: l, type: tool, tool: entity.bill.list, output: found, input_map: {filter.name: name, limit: 1}}",
        "{id: none, type: complete, when: found empty, message: None}",
        "{id: c, type: call, flow: tell, input_map: {order: found.order}}",
        "{id: e, type: complete, message: '{{ found.total }} in all, {{ today - found.created_at }} days old'}",
    ]);
    sandbox.write(
        "app/entities/bill.yaml",
        "fields: [{name: name}, {name: total, type: float}, {name: order, type: relation, ref_entity: order}]",
    );
    sandbox.write("app/data/bill.csv", "name,total,order\nb,250,O-1");
    sandbox.write(
        "app/workflows/tell.yaml",
        "inputs: [{name: order, type: relation}]\nsteps: [{id: a, type: message, message: 'For {{ order }}'}]",
    );
    let run = |name: &str| {
        sandbox.sh(&format!("askflow --now 2030-01-07T09:00:00Z run app f --staff mia --input name={name}")).exits(0)
    };
    run("b").says("250 in all, 0 days old").says("For ").never_says("rec_");
    run("other").says("None");
}

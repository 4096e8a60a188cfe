//! Records under races and clock changes, and the operations on them.

mod common;

use common::Sandbox;
use serde_json::{Value, json};

fn count_done(sandbox: &Sandbox, lines: impl IntoIterator<Item = String>) -> usize {
    let all = sandbox.together(lines);
    assert!(all.iter().all(|ran| matches!(ran.code, Some(0 | 1)) && !ran.stderr.contains("database")), "{all:#?}");
    all.iter().filter(|ran| ran.code == Some(0)).count()
}

const HALL: &str = "
--- entities/booking.yaml
allocate_code: {prefix: B-, start: 1}
fields:
  - {name: room, type: string, required: true}
  - {name: at, type: datetime, required: true}
  - {name: minutes, type: integer, required: true}
availability:
  booking: {datetime_field: at, duration_field: minutes}
  capacity: {mode: exclusive, resource: {field: room}}
--- workflows/book.yaml
steps: [{id: save, type: tool, tool: entity.booking.create, input_map: {room: room, at: at, minutes: minutes}}]";

fn book(room: &str, minute: usize, minutes: usize) -> String {
    let at = format!("2030-01-10T{:02}:{:02}:00Z", 9 + minute / 60, minute % 60);
    format!("askflow run app book --no-ask --input room={room} --input at={at} --input minutes={minutes}")
}

#[test]
fn thirty_two_processes_racing_for_one_slot_make_one_booking() {
    let sandbox = Sandbox::new().with_app(HALL);
    assert_eq!(count_done(&sandbox, (0..32).map(|_| book("a", 0, 30))), 1);
    assert_eq!(sandbox.records("app", "booking").len(), 1);
}

#[test]
fn overlapping_intervals_never_both_commit_and_codes_are_distinct() {
    let sandbox = Sandbox::new().with_app(HALL);
    let done = count_done(&sandbox, (0..32).map(|n| book(["a", "b"][n % 2], n * 7, 45)));
    let mut booked = sandbox.records("app", "booking");
    let codes: std::collections::BTreeSet<_> = booked.iter().map(|record| record["code"].to_string()).collect();
    assert!(done >= 4 && codes.len() == done, "{booked:#?}");
    booked.sort_by_key(|record| (record["room"].to_string(), record["at"].to_string()));
    let start = |record: &Value| record["at"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_second();
    assert!(
        booked.windows(2).all(|two| two[0]["room"] != two[1]["room"] || start(&two[1]) - start(&two[0]) >= 45 * 60)
    );
}

#[test]
fn racing_payments_never_pass_the_cap() {
    let sandbox = Sandbox::new().with_example("invoicing");
    sandbox
        .sh("askflow run invoicing new-invoice --staff mia --for ana --say Ink --say 1 --say 1.05 --say no")
        .exits(0);
    let pay = "askflow run invoicing take-payment --staff mia --no-ask --input invoice=INV-1 --input amount=0.1 --input method=cash";
    assert_eq!(count_done(&sandbox, (0..32).map(|_| pay.to_owned())), 10);
    assert_eq!(sandbox.records("invoicing", "invoice")[0]["balance"], 0.05);
}

#[test]
fn slots_follow_the_clocks_across_daylight_saving() {
    let sandbox = Sandbox::new().with_example("clinic");
    let hours = "--set start_time=00:00 --set end_time=03:00 --set closed_days=monday --set duration_minutes=60";
    sandbox.sh(&format!("askflow apps configure clinic --set timezone=Europe/London {hours}")).exits(0);
    let offered = |now: &str, day: &str| {
        let ran = sandbox.sh(&format!(
            "askflow --json --now {now}T12:00:00Z run clinic book --as ana --say Ana --say rao --say {day}"
        ));
        let times = ran.exits(3).events("ask").pop().unwrap();
        times["choices"].as_array().unwrap().iter().map(|choice| choice["value"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(
        offered("2030-03-29", "2030-03-30"),
        ["2030-03-30T00:00:00Z", "2030-03-30T01:00:00Z", "2030-03-30T02:00:00Z"]
    );
    assert_eq!(offered("2030-03-29", "2030-03-31"), ["2030-03-31T00:00:00Z", "2030-03-31T01:00:00Z"]);
    assert_eq!(
        offered("2030-03-29", "2030-04-02"),
        ["2030-04-01T23:00:00Z", "2030-04-02T00:00:00Z", "2030-04-02T01:00:00Z"]
    );
}

#[test]
fn a_week_of_downtime_fires_each_reminder_once() {
    let sandbox = Sandbox::new().with_example("clinic");
    sandbox.edit("clinic/workflows/remind.yaml", "when: visit.scheduled_at > now", "");
    for day in 9..=12 {
        let replies = format!("--say P{day} --say rao --say 2030-01-{day:02} --say 10:00 --say Cough");
        sandbox.sh(&format!("askflow --now 2030-01-07T08:00:00Z run clinic book --as p{day} {replies}")).exits(0);
    }
    assert_eq!(count_done(&sandbox, (0..4).map(|_| "askflow --now 2030-01-14T08:00:00Z work --once".to_owned())), 4);
    let mut reminded: Vec<_> =
        sandbox.ok(&["--json", "outbox"]).lines().iter().map(|entry| entry["person"].to_string()).collect();
    reminded.sort();
    assert_eq!(reminded, ["\"p10\"", "\"p11\"", "\"p12\"", "\"p9\""]);
}

const SHELF: &str = "
--- entities/author.yaml
delete: {mode: restrict}
fields: [{name: name, type: string, required: true, unique: true}]
--- entities/book.yaml
allocate_code: {prefix: B-, start: 1}
delete: {mode: soft}
fields:
  - {name: title, type: string, required: true}
  - {name: author, type: relation, ref_entity: author}
  - {name: price, type: float, min: 0}
  - {name: status, type: enum, enum_values: [in, lent, lost]}
  - {name: borrower, type: string, required_when: status == lent}
state_machine: {initial: in, transitions: [{from: in, to: lent}, {from: lent, to: [in, lost]}]}
--- data/author.csv
name
Eça
--- workflows/add.yaml
steps: [{id: a, type: tool, tool: entity.book.create, input_map: {title: title, price: price, author: author}}]
--- workflows/set.yaml
steps: [{id: a, type: tool, tool: entity.book.update, input_map: {id: id, status: status, borrower: borrower}}]
--- workflows/drop.yaml
steps: [{id: a, type: tool, tool: entity.book.delete, input_map: {id: id}}]
--- workflows/restore.yaml
steps: [{id: a, type: tool, tool: entity.book.restore, input_map: {id: id}}]
--- workflows/forget.yaml
steps: [{id: a, type: tool, tool: entity.author.delete, input_map: {id: $literal:Eça}}]
--- workflows/report.yaml
steps:
  - {id: a, type: tool, tool: entity.book.list, output: found, input_map: {filter.price.$gte: price, filter.status.$ne: $literal:lost, sort: $literal:-title, limit: 5}}
  - {id: b, type: tool, tool: entity.book.aggregate, output: sum, input_map: {op: $literal:sum, field: $literal:price}}
  - {id: c, type: complete, message: '{{ found.total }} of {{ sum.count }}, worth {{ sum.value }}: {% for book in found %}{{ book.code }} {% endfor %}'}";

fn shelf(sandbox: &Sandbox, flow: &str, inputs: Value) -> common::Ran {
    sandbox.write("inputs.json", inputs.to_string());
    sandbox.run(&["run", "app", flow, "--no-ask", "--inputs", "inputs.json"])
}

#[test]
fn transitions_conditional_fields_and_delete_modes_are_enforced() {
    let sandbox = Sandbox::new().with_app(SHELF);
    shelf(&sandbox, "add", json!({"title": "Os Maias", "price": 0.1, "author": "eça"})).exits(0);
    shelf(&sandbox, "add", json!({"title": "A Relíquia", "price": 0.2})).exits(0);
    shelf(&sandbox, "set", json!({"id": "B-1", "status": "lost"})).exits(1).says("lost");
    shelf(&sandbox, "set", json!({"id": "B-1", "status": "lent"})).exits(1).says("Borrower is required");
    shelf(&sandbox, "set", json!({"id": "B-1", "status": "LENT", "borrower": "Ana"})).exits(0);
    shelf(&sandbox, "forget", json!({})).exits(1);
    shelf(&sandbox, "drop", json!({"id": "B-2"})).exits(0);
    shelf(&sandbox, "report", json!({"price": 0})).says("1 of 1, worth 0.1: B-1");
    shelf(&sandbox, "restore", json!({"id": "B-2"})).exits(0);
    shelf(&sandbox, "report", json!({"price": 0})).says("2 of 2, worth 0.3: B-1 B-2");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn both_databases_give_the_same_results() {
    let [sqlite, postgres] = [Sandbox::on_sqlite(), Sandbox::on_postgres()].map(|sandbox| {
        let (sandbox, mut random) = (sandbox.with_app(SHELF), fastrand::Rng::with_seed(5));
        let mut step = || {
            let (id, price) = (format!("B-{}", random.u8(1..30)), f64::from(random.u8(..)) / 4.0);
            let title = random
                .choice(["a", "Á", "b b", "B", "z\u{0}z", "10", "9", "日本", &"long ".repeat(900)].map(str::to_owned));
            let status = random.choice(["in", "lent", "lost"]);
            let ran = match random.u8(..10) {
                0..3 => shelf(&sandbox, "add", json!({"title": title, "price": price})),
                3..6 => shelf(&sandbox, "set", json!({"id": id, "status": status, "borrower": "Ana"})),
                6 => shelf(&sandbox, "drop", json!({"id": id})),
                7 => shelf(&sandbox, "restore", json!({"id": id})),
                _ => shelf(&sandbox, "report", json!({"price": price})),
            };
            (ran.code, ran.stdout)
        };
        (0..200).map(|_| step()).collect::<Vec<_>>()
    });
    assert!(sqlite.iter().filter(|(code, _)| *code == Some(0)).count() > 100);
    assert_eq!(sqlite, postgres);
}

#[test]
fn erasing_a_person_leaves_nothing_of_them_and_all_of_the_others() {
    let sandbox = Sandbox::new().with_example("clinic");
    for (person, time) in [("Zenobia", 1), ("Bartholomew", 2)] {
        sandbox
            .sh(&format!(
                "askflow run clinic book --as {person} --say {person} --say rao --say 3 --say {time} --say Cough"
            ))
            .exits(0);
    }
    sandbox.sh("askflow people export Zenobia").says("A-1001").never_says("Bartholomew");
    sandbox.sh("askflow people erase Zenobia && askflow backup copy.db").exits(0);
    sandbox.sh("grep -c Zenobia copy.db askflow.db | grep -v :0").exits(1);
    assert_eq!(
        (sandbox.records("clinic", "appointment").len(), sandbox.ok(&["--json", "runs", "list"]).lines().len()),
        (1, 1)
    );
}

#[test]
fn pruning_spares_live_runs_and_records() {
    let sandbox = Sandbox::new().with_example("refunds");
    sandbox.sh("askflow --now 2030-01-01T00:00:00Z run refunds refund --as ana --say lamp --say Dim").exits(0);
    let live = sandbox.sh("askflow --json --now 2030-01-01T00:00:00Z run refunds refund --as bob").exits(3).run_id();
    sandbox.sh("askflow --now 2030-01-20T00:00:00Z runs prune --older-than 7d").exits(0);
    let left: Vec<_> =
        sandbox.ok(&["--json", "runs", "list"]).lines().iter().map(|run| run["run_id"].clone()).collect();
    assert_eq!((left, sandbox.records("refunds", "refund").len()), (vec![live.into()], 1));
}

#[test]
#[ignore = "needs ../shared"]
fn the_corpus_billing_app_takes_invoices_from_import_to_payment() {
    let sandbox = Sandbox::new();
    sandbox.copy(common::shared("corpus/apps/billing-pro"), "app");
    let at = |day: &str, line: &str| sandbox.sh(&format!("askflow --now 2026-{day}T12:00:00Z {line}")).exits(0);
    let pay = |day: &str, invoice: &str, amount: &str| {
        at(
            day,
            &format!(
                "run app record-payment --staff sam --say {invoice} --say {amount} --say cash --say none --say today"
            ),
        );
        let paid = sandbox.records("app", "invoice").into_iter().find(|record| record["invoice_number"] == invoice);
        paid.unwrap()["status"].clone()
    };
    at("07-01", "data import app invoice app/docs/examples/*.csv");
    assert_eq!([pay("07-02", "INV-1002", "500"), pay("07-03", "INV-1002", "8000")], ["partially_paid", "paid"]);
    sandbox.write("small.csv", "invoice no,phone,total\nS-1,9876543210,0.3\n");
    at("07-04", "data import app invoice small.csv");
    assert_eq!([pay("07-04", "S-1", "0.1"), pay("07-04", "S-1", "0.2")], ["partially_paid", "paid"]);
    let follow_ups =
        || sandbox.records("app", "follow_up").iter().map(|record| record["status"].clone()).collect::<Vec<_>>();
    at("08-03", "work --once");
    at("08-20", "work --once");
    assert_eq!(follow_ups(), ["pending"]);
    assert_eq!(pay("08-21", "INV-1001", "15000"), "paid");
    assert_eq!(follow_ups(), ["completed"]);
}

#[test]
fn a_delete_leaves_no_sum_over_its_cap_and_no_required_relation_loose() {
    let sandbox = Sandbox::new().with_app(
        "
--- entities/bill.yaml
fields: [{name: name, type: string}, {name: total, type: float}]
--- entities/part.yaml
fields: [{name: name, type: string}, {name: bill, type: relation, ref_entity: bill, required: true}, {name: sum, type: float}]
relation_caps: [{field: sum, relation: bill, parent_field: total}]
--- data/bill.csv
name,total
b,100
--- data/part.csv
name,bill,sum
first,b,100
refund,b,-50
again,b,50
--- workflows/part.yaml
steps: [{id: a, type: tool, tool: entity.part.delete, input_map: {id: id}}]
--- workflows/bill.yaml
steps: [{id: a, type: tool, tool: entity.bill.delete, input_map: {id: id}}]",
    );
    for (entity, id, code) in [("part", "refund", 1), ("bill", "b", 1), ("part", "again", 0), ("part", "refund", 0)] {
        shelf(&sandbox, entity, json!({"id": id})).exits(code);
    }
}

#[test]
fn what_cannot_be_meant_is_refused() {
    Sandbox::new().with_app(HALL).sh(&book("a", 0, 99_999_999_999)).exits(1).says("minutes");
    let sandbox = Sandbox::on_sqlite().with_example("clinic");
    sandbox.sh("askflow backup copy.db").exits(2).says("no database");
    sandbox.sh("askflow data list clinic doctor --filter nmae=x").exits(2).says("did you mean `name`");
    sandbox
        .sh("askflow apps configure clinic --set closed_days=weekends && askflow run clinic book --say Ana --say rao")
        .exits(1)
        .says("weekends");
}

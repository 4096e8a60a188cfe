//! Other people's apps, run unchanged.

mod common;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use askflow::{App, Identity, ImportOptions, Listing, Options, Runtime, Start, Status, Workspace};
use common::{Sandbox, shared};
use serde_json::{Value, json};

const NOW: &str = "2030-01-07T09:00:00Z";

/// Records that the flows look for and that none of them can make: app, entity and one JSON record.
const STOCK: &[(&str, &str, &str)] = &[
    (
        "billing-pro",
        "invoice",
        r#"{"person_id": "ana", "invoice_number": "X-1", "total": 50, "status": "issued", "issue_date": "2030-01-01", "due_date": "2030-03-01"}"#,
    ),
    ("billing-pro", "payment", r#"{"person_id": "ana", "amount": 50, "payment_date": "2030-01-02", "method": "cash"}"#),
    (
        "real-estate-pro",
        "property",
        r#"{"title": "Ana Silva", "property_type": "apartment", "city": "Porto", "price": 2}"#,
    ),
    ("restaurant-pro", "menu_item", r#"{"name": "Soup", "price": 2, "status": "active"}"#),
    (
        "restaurant-pro",
        "order",
        r#"{"person_id": "ana", "order_type": "takeaway", "status": "pending", "items": "Soup"}"#,
    ),
    ("travel-agency-pro", "destination", r#"{"name": "Ana Silva", "country": "Peru", "status": "active"}"#),
    ("travel-agency-pro", "travel_package", r#"{"code": "X-1", "name": "Ana Silva", "status": "active"}"#),
    (
        "travel-agency-pro",
        "supplier",
        r#"{"code": "X-1", "name": "Inn", "supplier_type": "hotel", "status": "active"}"#,
    ),
    ("travel-agency-pro", "traveler", r#"{"code": "X-1", "person_id": "ana"}"#),
    (
        "travel-agency-pro",
        "booking",
        r#"{"code": "X-1", "person_id": "ana", "traveler": "X-1", "travel_package": "X-1", "status": "pending", "booking_reference": "Ana Silva"}"#,
    ),
    (
        "travel-agency-pro",
        "itinerary",
        r#"{"code": "X-1", "person_id": "ana", "booking": "X-1", "title": "Trip", "status": "draft"}"#,
    ),
];

/// A fitting reply to any question, which differs from round to round.
fn reply_to(question: &Value, round: usize) -> String {
    if let Some(choice) = question["choices"].as_array().and_then(|choices| choices.first()) {
        return choice["label"].as_str().expect("a label").to_owned();
    }
    match question["type"].as_str().expect("a type") {
        _ if question["field"].as_str().is_some_and(|field| field.ends_with("_code")) => "X-1".into(),
        "date" => format!("2030-02-1{round}"),
        "time" => "10:30".into(),
        "datetime" => format!("2030-02-1{round} 10:30"),
        "integer" | "float" | "number" => "2".into(),
        "boolean" => "yes".into(),
        "email" => format!("ana{round}@example.com"),
        "phone" => format!("+44 20 7946 001{round}"),
        "url" => "https://example.com/".into(),
        _ => "Ana Silva".into(),
    }
}

/// Runs a flow to its end and checks each record that it wrote. Gives how many writes it made.
fn drive(workspace: &Workspace, app: &App, file: &Path, round: usize) -> Result<usize, String> {
    let text = std::fs::read_to_string(file).expect("a flow");
    let flow = text.lines().find_map(|line| line.strip_prefix("id: ")).expect("a flow id");
    let who = if text.contains("- customer") {
        Identity::customer("ana")
    } else {
        Identity::staff("sam").serving(Some("ana"))
    };
    let mut turn = app.start(who, Start::flow(flow)).map_err(|why| why.to_string())?;
    let (run, mut writes) = (turn.run_id.clone().expect("a run"), 0);
    for _ in 0..30 {
        // A refused write is undone, and its question is asked again.
        let undone = turn.status == Some(Status::Failed) || turn.question().is_some_and(|ask| !ask["error"].is_null());
        for event in turn.events.iter().filter(|event| event.kind == "tool.called" && !undone).map(|event| json!(event))
        {
            let (tool, sent) = (event["payload"]["tool"].as_str().expect("a tool"), &event["payload"]["params"]);
            if let ["entity", entity, "create" | "update"] = tool.split('.').collect::<Vec<_>>()[..] {
                let stored = app.records(entity, &Listing::default()).expect("records");
                assert!(
                    stored.iter().any(|record| holds(record, sent)),
                    "{flow} sent {sent}, but {entity} holds {stored:?}"
                );
                writes += 1;
            }
        }
        match turn.question() {
            Some(question) => {
                turn = workspace.reply(&run, &reply_to(&question, round)).map_err(|why| why.to_string())?
            }
            None if turn.status == Some(Status::Completed) => return Ok(writes),
            None => break,
        }
    }
    Err(format!("{:?}: {:?}", turn.status, turn.events.last().map(|event| json!(event)["payload"].clone())))
}

/// Whether a record has every field that was sent. A relation is stored as an id, whatever named it.
fn holds(record: &Value, sent: &Value) -> bool {
    let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_lowercase);
    let mut fields = sent.as_object().expect("parameters").iter();
    fields.all(|(name, value)| {
        ["id", "if", "expected_version"].contains(&name.as_str())
            || plain(&record[name]).starts_with("rec_")
            || plain(&record[name]) == plain(value)
    })
}

#[test]
#[ignore = "needs ../shared"]
fn every_conversation_flow_on_records_completes_and_stores_what_it_was_told() {
    let (mut stuck, mut silent, mut completed) = (BTreeMap::new(), BTreeSet::new(), 0);
    for name in ["appointment", "billing-pro", "clinic-pro", "real-estate-pro", "restaurant-pro", "travel-agency-pro"] {
        let folder = shared("corpus/apps").join(name);
        let workspace =
            Runtime::open(":memory:", Options::default().now(NOW.parse().ok())).unwrap().workspace("t", "w").unwrap();
        let app = workspace.draft(&folder, false).unwrap();
        for (_, entity, record) in STOCK.iter().filter(|(of, ..)| *of == name) {
            let (sandbox, options) = (Sandbox::new(), ImportOptions { keep_unknown: true, ..Default::default() });
            app.import(entity, &sandbox.write("one.jsonl", record), &options, &mut |_| ()).unwrap();
        }
        let mut files: Vec<_> =
            std::fs::read_dir(folder.join("workflows")).unwrap().map(|file| file.unwrap().path()).collect();
        files.retain(|file| !std::fs::read_to_string(file).unwrap().contains("type: event"));
        // Flows that destroy go last, and later rounds find the records of earlier ones.
        files.sort_by_key(|file| (file.to_string_lossy().contains("cancel"), file.clone()));
        let rounds: Vec<Vec<_>> =
            (0..3).map(|round| files.iter().map(|file| drive(&workspace, &app, file, round)).collect()).collect();
        for (index, file) in files.iter().enumerate() {
            let flow = format!("{name}/{}", file.file_stem().unwrap().display());
            let text = std::fs::read_to_string(file).unwrap();
            match rounds.iter().filter_map(|round| round[index].as_ref().ok()).max() {
                None => drop(stuck.insert(flow, rounds[2][index].clone())),
                Some(0) if text.contains(".create") || text.contains(".update") => drop(silent.insert(flow)),
                Some(_) => completed += 1,
            }
        }
    }
    // Two name an entity that is absent, one is disabled, and one never maps a required field.
    let refused = [
        "appointment/create-service",
        "clinic-pro/create-prescription",
        "restaurant-pro/create-customer",
        "travel-agency-pro/request-quote",
    ];
    assert_eq!(stuck.keys().collect::<Vec<_>>(), refused, "{stuck:#?}");
    // It lists reservations by a status that `book-table` never sets.
    assert_eq!(silent, ["restaurant-pro/cancel-reservation".to_owned()].into());
    assert_eq!(completed, 59);
}

#[test]
#[ignore = "needs ../shared"]
fn the_reference_booking_stores_the_slots_local_time_for_its_customer() {
    let sandbox = Sandbox::new();
    sandbox.copy(shared("corpus/apps/clinic-pro"), "app");
    sandbox.write("app/workflows/book-appointment.yaml", std::fs::read(shared("peers/book-appointment.yaml")).unwrap());
    sandbox.ok(&["apps", "configure", "app", "--set", "timezone=Asia/Kolkata"]);
    sandbox.write("app.csv", "name\nDr Rao\n");
    sandbox.ok(&["data", "import", "app", "practitioner", "app.csv"]);
    sandbox.write(
        "app.csv",
        "practitioner_name,start_at,end_at,status\nDr Rao,2030-01-09T20:00:00Z,2030-01-09T20:30:00Z,open\n",
    );
    sandbox.ok(&["data", "import", "app", "appointment_slot", "app.csv"]);
    let replies = ["--say", "Ana Silva", "--say", "rao", "--say", "1", "--say", "A cough"];
    sandbox
        .ok(&[&["run", "app", "book-appointment", "--as", "ana"], &replies[..]].concat())
        .says("2030-01-10 at 01:30");
    let stored = &sandbox.records("app", "appointment")[0];
    assert!(
        holds(stored, &json!({"date": "2030-01-10", "time": "01:30", "scheduled_at": "2030-01-09T20:00:00Z"})),
        "{stored}"
    );
    assert_eq!(stored["person_id"], "ana");
}

#[test]
#[ignore = "needs ../shared"]
fn replies_and_opening_messages_are_read_well() {
    let scored = common::Ran::from(
        Sandbox::new()
            .program("python3")
            .arg("-B")
            .arg(shared("replies/score.py"))
            .arg(common::BINARY)
            .output()
            .unwrap(),
    )
    .exits(0);
    let scores: Value = serde_json::from_str(scored.stdout.lines().last().unwrap()).unwrap();
    for (kind, correct, wrong) in [("typed", 95.0, 1.0), ("person_name", 90.0, 10.0), ("flow", 80.0, 10.0)] {
        assert!(
            scores[kind]["correct"].as_f64() >= Some(correct) && scores[kind]["wrong"].as_f64() <= Some(wrong),
            "{scores}"
        );
    }
}

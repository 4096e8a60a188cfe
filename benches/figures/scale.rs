//! Work at a usual size and at a far larger one.

use std::fmt::Write;
use std::time::Duration;

use anyhow::{Result, ensure};
use askflow::{Answer, App, Identity, LibraryTool, Message, Options, Runtime, Start, Status};
use serde_json::{Value, json};

use crate::booking::{APP, Clinic, book_for_a_while, replies};
use crate::text::write_flows;
use crate::{BINARY, median_ms, scratch, shell};

/// Importing a million slots, beside the `sqlite3` shell, and then booking among them.
pub fn records() -> Result<Value> {
    let (small, large, mut rows) = (Clinic::stocked()?, Clinic::stocked()?, String::from("doctor,starts,state\n"));
    for n in 0..1_000_000 {
        let starts = jiff::Timestamp::from_second(2_000_000_000 + n / 20 * 1800)?;
        writeln!(rows, "Dr {:02},{starts},{}", n % 20, if n % 3 == 0 { "gone" } else { "free" })?;
    }
    let folder = large.folder.path();
    std::fs::write(folder.join("rows.csv"), rows)?;
    let table = "CREATE TABLE slot (doctor, starts, state); CREATE INDEX free ON slot (doctor, state)";
    let bare = format!("sqlite3 bare.db 'PRAGMA journal_mode=WAL' '{table}' '.import --csv --skip 1 rows.csv slot'");
    let import = format!("env time -o peak -f %M '{BINARY}' --db bench.db data import '{APP}' slot rows.csv");
    Ok(json!({
        "sqlite3_import_ms": median_ms(1, || shell(folder, &bare))?,
        "import_ms": median_ms(1, || shell(folder, &import))?,
        "import_mb": shell(folder, "cat peak")?.trim().parse::<u64>()? / 1024,
        "among_2000": book_for_a_while(&small.open()?)?.0,
        "among_1000000": book_for_a_while(&large.open()?)?.0,
    }))
}

pub fn install() -> Result<Value> {
    let mut figures = json!({});
    for flows in [1, 1_000] {
        let folder = scratch()?;
        let time = |runs, line: &str| median_ms(runs, || shell(folder.path(), line));
        shell(folder.path(), &format!("cp -r '{APP}' app"))?;
        write_flows(&folder.path().join("app/workflows"), flows - 1)?;
        shell(
            folder.path(),
            "askflow key new --out k && askflow trust add k.pub && askflow pack app --key k.key --out b",
        )?;
        figures[format!("flows_{flows}")] = json!({
            "validate_ms": time(5, "askflow validate app")?,
            "install_ms": time(1, "askflow install b")?,
            "first_question_ms": time(21, "askflow run bench book --as ana < /dev/null; test $? = 3")?,
        });
    }
    Ok(figures)
}

/// An app of these flows, in which the tool `nap` takes `ms` milliseconds.
fn app_of(flows: impl IntoIterator<Item = Value>) -> Result<(tempfile::TempDir, App)> {
    let folder = scratch()?;
    shell(
        folder.path(),
        "mkdir -p app/workflows && echo '{id: app, version: 1.0.0, permissions: [storage.write]}' > app/manifest.yaml",
    )?;
    for (number, flow) in flows.into_iter().enumerate() {
        std::fs::write(folder.path().join(format!("app/workflows/f{number}.yaml")), flow.to_string())?;
    }
    let nap = LibraryTool::new(|parameters, _| {
        std::thread::sleep(Duration::from_millis(parameters["ms"].as_u64().unwrap_or_default()));
        Ok(Value::Null)
    });
    let runtime =
        Runtime::open(&folder.path().join("bench.db").to_string_lossy(), Options::default().tool("nap", nap))?;
    let app = runtime.workspace("t", "w")?.draft(folder.path().join("app"), false)?;
    Ok((folder, app))
}

pub fn graphs() -> Result<Value> {
    let run_ms = |flow: Value| {
        let (_folder, app) = app_of([flow])?;
        median_ms(3, || {
            let turn = app.start(Identity::admin(), Start::flow("f0"))?;
            ensure!(turn.status == Some(Status::Completed), "{:?}", turn.events.last());
            Ok(())
        })
    };
    let nap = |id: &str, ms: u64| json!([{"id": id, "type": "tool", "tool": "nap", "input_map": {"ms": ms}}]);
    let mut figures = json!({});
    for limit in [8, 2] {
        let branches: serde_json::Map<_, _> = (0..8).map(|n| (format!("b{n}"), nap(&format!("s{n}"), 200))).collect();
        let flow =
            json!({"max_concurrency": limit, "steps": [{"id": "all", "type": "parallel", "branches": branches}]});
        figures[format!("parallel_{limit}_ms")] = json!(run_ms(flow)?);
    }
    for items in [500, 5_000] {
        let each = json!({"id": "each", "type": "for_each", "items": format!("range({items})"), "output": "all", "steps": nap("s", 0)});
        figures[format!("for_each_{items}_us_each")] =
            json!((run_ms(json!({"steps": [each]}))? * 1000.0 / f64::from(items)).round());
    }
    Ok(figures)
}

/// A synced turn that starts one of 500 flows: by its id, and by a message that is routed to it.
pub fn route() -> Result<Value> {
    let verbs = "book cancel move renew repair clean deliver rent sell insure paint inspect order return quote collect store ship wrap hire";
    let nouns = "bike car boat piano sofa laptop phone tent camera drill ladder printer fridge oven mattress kayak guitar scooter \
                 trailer heater mower drone projector freezer caravan";
    let intents: Vec<_> =
        verbs.split(' ').flat_map(|verb| nouns.split(' ').map(move |noun| format!("{verb} my {noun}"))).collect();
    let steps = json!([{"id": "a", "type": "ask", "field": "day", "message": "When?"}]);
    let (_folder, app) = app_of(intents.iter().map(|intent| json!({"intents": [intent], "steps": steps})))?;
    let turn_ms = |answer: &dyn Fn(usize) -> Answer| {
        let mut number = 0;
        median_ms(2_000, || {
            number = (number + 1) % intents.len();
            let turn = app.send(Message::new(Identity::customer("ana"), answer(number)))?;
            ensure!(turn.run_id.is_some(), "{} was not routed", intents[number]);
            Ok(())
        })
    };
    Ok(json!({
        "by_id_ms": turn_ms(&|number| Answer::Start(Start::flow(&format!("f{number}"))))?,
        "by_message_ms": turn_ms(&|number| Answer::Text(format!("hello, could you {} please", intents[number])))?,
    }))
}

/// A thousand cases of the booking conversation, each with its own doctor and slot.
pub fn cases() -> Result<Value> {
    let case = |number| {
        let [patient, doctor, starts, complaint] = replies(number);
        json!({
            "name": patient, "as": "ana",
            "records": {"doctor": [{"name": doctor}], "slot": [{"doctor": doctor, "starts": starts, "state": "free"}]},
            "steps": [{"run": "book"}, {"say": patient}, {"say": doctor}, {"say": starts}, {"say": complaint, "status": "completed"}],
        })
    };
    let folder = scratch()?;
    shell(folder.path(), &format!("cp -r '{APP}' app && mkdir app/tests"))?;
    std::fs::write(
        folder.path().join("app/tests/all.yaml"),
        json!({"cases": (0..1_000).map(case).collect::<Vec<_>>()}).to_string(),
    )?;
    Ok(json!({"cases_1000_ms": median_ms(3, || shell(folder.path(), "askflow test app"))?}))
}

//! Processes that stop, race, die or meet a damaged store.

mod common;

use std::collections::BTreeSet;
use std::time::Duration;

use common::{BINARY, Ran, Sandbox};

const NOW: &str = "2030-01-07T08:00:00Z";

fn clinic() -> Sandbox {
    Sandbox::on_sqlite().with_example("clinic")
}

fn booking<'a>(person: &'a str, replies: &[&'a str]) -> Vec<&'a str> {
    let start = ["--json", "--now", NOW, "run", "clinic", "book", "--as", person];
    start.into_iter().chain(replies.iter().flat_map(|reply| ["--say", reply])).collect()
}

fn together(sandbox: &Sandbox, commands: &[Vec<&str>]) -> Vec<Ran> {
    sandbox.together(commands.iter().map(|args| format!("askflow '{}'", args.join("' '"))))
}

const REPLIES: [&str; 5] = ["Ana", "Dr Rao", "2030-01-10", "09:00", "A cough"];

#[test]
fn a_run_resumes_in_a_new_process_at_every_question_on_its_own_version() {
    let sandbox = clinic();
    let first = sandbox.run(&booking("ana", &[])).exits(3);
    sandbox.edit("clinic/workflows/book.yaml", "Booked:", "Changed:");
    let (run, mut events) = (first.run_id(), first.lines());
    for reply in REPLIES {
        let code = if reply == "A cough" { 0 } else { 3 };
        events.extend(sandbox.run(&["--json", "--now", NOW, "resume", &run, "--say", reply]).exits(code).lines());
    }
    assert!(events.is_sorted_by(|a, b| a["seq"].as_u64() < b["seq"].as_u64()));
    assert!(
        events
            .iter()
            .any(|event| event["payload"]["text"].as_str().is_some_and(|text| text.starts_with("Booked: Ana")))
    );
    assert_eq!(sandbox.records("clinic", "appointment").len(), 1);
}

#[test]
fn eight_processes_share_a_new_database() {
    let sandbox = clinic();
    let times = ["09:00", "09:30", "10:00", "10:30", "11:00", "11:30", "12:00", "12:30"];
    let people = times.map(|time| format!("p{}", time.replace(':', "")));
    let commands: Vec<_> = times
        .iter()
        .zip(&people)
        .map(|(time, person)| booking(person, &["Ana", "Dr Rao", "2030-01-10", time, "A cough"]))
        .collect();
    for ran in together(&sandbox, &commands) {
        ran.exits(0);
    }
    assert_eq!(sandbox.records("clinic", "appointment").len(), 8);
}

#[test]
fn two_customers_racing_for_one_slot_get_one_booking() {
    let sandbox = clinic();
    let runs = ["ana", "bob"].map(|person| sandbox.run(&booking(person, &REPLIES[..4])).exits(3).run_id());
    let commands = runs.each_ref().map(|run| vec!["--now", NOW, "resume", run, "--say", "A cough"]);
    let codes: BTreeSet<_> = together(&sandbox, &commands).iter().map(|ran| ran.code).collect();
    assert_eq!(codes, [Some(0), Some(3)].into());
    assert_eq!(sandbox.records("clinic", "appointment").len(), 1);
}

#[test]
fn a_repeated_message_is_one_turn_with_the_same_reply() {
    let sandbox = clinic();
    let args = [&booking("ana", &REPLIES)[..], &["--conversation", "c", "--message-id", "m1"]].concat();
    let both = together(&sandbox, &[args.clone(), args]);
    assert_eq!(both[0].stdout, both[1].stdout);
    assert_eq!(sandbox.records("clinic", "appointment").len(), 1);
}

/// Kills one of four busy processes at a time. `ASKFLOW_SOAK_KILLS` lengthens it.
#[test]
fn killing_processes_loses_no_acknowledged_turn_and_doubles_no_record() {
    let kills: usize = std::env::var("ASKFLOW_SOAK_KILLS").map_or(40, |count| count.parse().unwrap());
    let sandbox = Sandbox::new();
    sandbox.write(
        "note.yaml",
        "id: note
steps:
- {id: ask, type: ask, field: text, message: Next?}
- {id: save, type: tool, tool: entity.note.create, input_map: {text: text}}
- {id: tell, type: message, message: 'saved {{text}}.'}
- {id: more, type: condition, when: text == 'enough', then: end, else: ask}
- {id: end, type: complete}
",
    );
    sandbox.run(&["run", "note.yaml"]).exits(3);
    let mut random = fastrand::Rng::with_seed(7);
    for round in 0..kills.div_ceil(4) {
        let children = [0, 1, 2, 3].map(|worker| {
            let name = format!("{round}-{worker}");
            let replies = sandbox
                .write(&format!("{worker}.in"), (0..2000).map(|turn| format!("n{name}-{turn}\n")).collect::<String>());
            let output = std::fs::File::create(sandbox.path(&format!("{name}.out"))).unwrap();
            sandbox
                .command(&["run", "note.yaml"])
                .stdin(std::fs::File::open(replies).unwrap())
                .stdout(output)
                .spawn()
                .unwrap()
        });
        for mut child in children {
            std::thread::sleep(Duration::from_millis(random.u64(5..50)));
            child.kill().unwrap();
            assert!(matches!(child.wait().unwrap().code(), None | Some(3)), "a process failed by itself");
        }
    }
    let stored: Vec<_> =
        sandbox.records("note.yaml", "note").iter().map(|note| note["text"].as_str().unwrap().to_owned()).collect();
    let distinct: BTreeSet<_> = stored.iter().map(String::as_str).collect();
    assert_eq!(distinct.len(), stored.len());
    for name in (0..kills).map(|kill| format!("{}-{}.out", kill / 4, kill % 4)) {
        for text in sandbox.read(&name).lines().filter_map(|line| line.strip_prefix("saved ")?.strip_suffix('.')) {
            assert!(distinct.contains(text), "{text} was acknowledged and lost");
        }
    }
    sandbox.run(&["run", "note.yaml", "--say", "last"]).exits(3).says("saved last.");
    if sandbox.path("askflow.db").exists() {
        let verdict: String = rusqlite::Connection::open(&sandbox.db)
            .unwrap()
            .query_row("PRAGMA integrity_check", [], |row| row.get(0))
            .unwrap();
        assert_eq!(verdict, "ok");
    }
}

fn traced(sandbox: &Sandbox, options: &[&str], args: &[&str]) -> Ran {
    sandbox
        .program("strace")
        .args(["-f", "-o", "trace"])
        .args(options)
        .arg(BINARY)
        .args(args)
        .output()
        .expect("strace starts")
        .into()
}

#[test]
#[ignore = "needs strace"]
fn the_sync_comes_before_the_reply() {
    let sandbox = clinic();
    let run = sandbox.run(&booking("ana", &REPLIES[..4])).exits(3).run_id();
    traced(
        &sandbox,
        &["-s", "4000", "-e", "trace=write,pwrite64,fsync,fdatasync"],
        &["--now", NOW, "resume", &run, "--say", "A cough"],
    )
    .exits(0);
    let trace = sandbox.read("trace");
    let before: Vec<_> =
        trace.lines().take_while(|line| !(line.contains("write(1,") && line.contains("Booked"))).collect();
    let last = before.iter().rfind(|line| line.contains("pwrite64(") || line.contains("sync(")).unwrap();
    assert!(last.contains("sync(") && before.len() < trace.lines().count(), "{last}");
}

#[test]
#[ignore = "needs strace"]
fn a_full_disk_is_reported_and_loses_nothing() {
    let sandbox = clinic();
    let run = sandbox.run(&booking("ana", &REPLIES[..4])).exits(3).run_id();
    let resume = ["--now", NOW, "resume", &run, "--say", "A cough"];
    let full = traced(&sandbox, &["-e", "inject=pwrite64:error=ENOSPC:when=11+"], &resume);
    assert!(full.code != Some(0) && !full.stdout.contains("Booked"), "{full:?}");
    full.says("full");
    sandbox.ok(&resume).says("A-1001");
}

#[test]
fn a_file_that_is_no_database_is_named_and_left_alone() {
    let sandbox = clinic();
    let junk = "not a database ".repeat(500);
    sandbox.write("askflow.db", &junk);
    assert_ne!(sandbox.run(&booking("ana", &[])).says("askflow.db").code, Some(0));
    assert_eq!(sandbox.read("askflow.db"), junk);
}

#[test]
fn a_clock_that_steps_back_does_not_stop_a_run() {
    let sandbox = clinic();
    let run = sandbox.run(&booking("ana", &REPLIES[..4])).exits(3).run_id();
    sandbox.ok(&["--now", "2030-01-06T08:00:00Z", "resume", &run, "--say", "A cough"]).says("Booked");
}

#[test]
fn a_store_from_a_newer_release_is_refused_and_left_alone() {
    let sandbox = clinic();
    sandbox.run(&booking("ana", &[])).exits(3);
    rusqlite::Connection::open(&sandbox.db)
        .unwrap()
        .execute("UPDATE counters SET value = 99 WHERE name = 'schema'", [])
        .unwrap();
    let before = std::fs::read(&sandbox.db).unwrap();
    sandbox.run(&booking("bob", &[])).exits(1).says("newer askflow");
    assert!(before == std::fs::read(&sandbox.db).unwrap());
}

#[test]
#[ignore = "needs strace"]
fn a_read_only_store_is_reported_and_loses_nothing() {
    let sandbox = clinic();
    let run = sandbox.run(&booking("ana", &REPLIES[..4])).exits(3).run_id();
    let resume = ["--now", NOW, "resume", &run, "--say", "A cough"];
    // Root may write to any file, so the first attempt to open it for writing is refused here instead.
    let refusal = ["-P", &sandbox.db, "-e", "inject=open,openat:error=EROFS:when=1"];
    traced(&sandbox, &refusal, &resume).exits(1).says("readonly").never_says("Booked");
    sandbox.ok(&resume).says("A-1001");
}

#[test]
fn a_damaged_page_is_reported() {
    let sandbox = clinic();
    sandbox.ok(&booking("ana", &REPLIES));
    sandbox.ok(&["backup", "copy.db"]);
    let mut bytes = std::fs::read(sandbox.path("copy.db")).unwrap();
    let half = bytes.len() / 2;
    bytes[half..].fill(0xAB);
    sandbox.write("copy.db", bytes);
    sandbox.run(&["--db", "copy.db", "data", "list", "clinic", "appointment"]).exits(1).says("malformed");
}

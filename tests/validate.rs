//! `validate`, its formats and its schemas.

mod common;

use std::collections::BTreeSet;

use common::{Sandbox, repo, shared};
use proptest::prelude::*;
use serde_json::Value;

fn findings(sandbox: &Sandbox, path: &str) -> Vec<Value> {
    sandbox.run(&["validate", "--format", "json", path]).json().as_array().expect("an array").clone()
}

#[test]
fn each_rule_has_an_example_that_breaks_it_and_one_that_does_not() {
    let page = std::fs::read_to_string(repo("docs/rules.md")).unwrap();
    let mut documented = BTreeSet::new();
    for entry in page.split("\n### ").skip(1) {
        let rule = entry.lines().next().unwrap();
        let [before, after] = ['+', '-'].map(|left_out| {
            let sandbox = Sandbox::on_sqlite().with_example("clinic");
            for diff in entry.split("```diff\n").skip(1).map(|fence| fence.split_once("```").unwrap().0) {
                let path = diff.lines().next().unwrap().strip_prefix(" # ").unwrap_or("workflows/example.yaml");
                let kept = diff.lines().filter(|line| !line.starts_with(left_out)).map(|line| &line[1..]);
                sandbox.write(&format!("clinic/{path}"), kept.collect::<Vec<_>>().join("\n"));
            }
            findings(&sandbox, "clinic")
        });
        assert!(before.iter().any(|found| found["rule"] == rule), "{rule} is not among {before:#?}");
        assert!(after.iter().all(|found| found["rule"] != rule && found["level"] != "error"), "{rule}: {after:#?}");
        documented.insert(rule);
    }
    let sarif = Sandbox::on_sqlite().with_example("clinic").ok(&["validate", "--format", "sarif", "clinic"]).json();
    let rules = sarif["runs"][0]["tool"]["driver"]["rules"].as_array().unwrap();
    assert_eq!(documented, rules.iter().map(|rule| rule["id"].as_str().unwrap()).collect());
}

/// What comes just before a word that can be misspelt.
const PLACES: [&str; 24] = [
    "{{ ",
    "{{ visit.",
    "{{ invoice.",
    "| ",
    " type: ",
    "tool: entity.",
    "entity.invoice.",
    "choices_from: ",
    "title_fields: [",
    "description_field: ",
    "filter.",
    "status: $literal:",
    "$context.",
    "then: ",
    "on_reject: ",
    "on_timeout: ",
    "  flow: ",
    "      doctor: ",
    "      amount: ",
    "approver: ",
    "input_type: ",
    "when: not ",
    "ref_entity: ",
    "sum_field: ",
];

#[test]
fn a_misspelling_in_an_example_app_is_caught_on_its_line() {
    let sandbox = Sandbox::on_sqlite();
    sandbox.copy(repo("flows"), "flows");
    let files = walkdir::WalkDir::new(sandbox.path("flows")).sort_by_file_name().into_iter().flatten();
    let files: Vec<(String, String)> = files
        .filter(|file| ["workflows", "entities"].iter().any(|folder| file.path().parent().unwrap().ends_with(folder)))
        .map(|file| (file.path().display().to_string(), std::fs::read_to_string(file.path()).unwrap()))
        .collect();
    let mut random = fastrand::Rng::with_seed(3);
    for place in PLACES.into_iter().chain(["\n    "]) {
        let mut sites: Vec<_> = files
            .iter()
            .flat_map(|(path, text)| text.match_indices(place).map(move |(at, _)| (path, text, at + place.len())))
            .filter(|(_, text, at)| text[*at..].starts_with(|next: char| next.is_ascii_lowercase()))
            // An event's payload has no schema, and a text block has no keys.
            .filter(|(_, text, at)| !text[*at..].starts_with("event.") && !text[*at..].starts_with("policy"))
            .collect();
        assert!(!sites.is_empty(), "no example has {place:?}");
        random.shuffle(&mut sites);
        for (path, text, at) in sites.into_iter().take(3) {
            let at = at + 1;
            std::fs::write(path, format!("{}q{}", &text[..at], &text[at..])).unwrap();
            let (line, found) = (text[..at].lines().count(), findings(&sandbox, "flows"));
            let is_here = |found: &Value| path.ends_with(found["file"].as_str().unwrap()) && found["line"] == line;
            assert!(found.iter().any(is_here), "{path}:{line}, after {place:?}: {found:#?}");
            std::fs::write(path, text).unwrap();
        }
    }
}

const BROKEN: &str = "steps:\n  - {id: a, type: message, message: \"Olá {{ who }}\", next: nowhere}\n";

#[test]
fn every_format_gives_the_same_exit_code() {
    let sandbox = Sandbox::on_sqlite();
    sandbox.write("f.yaml", BROKEN);
    for format in ["human", "json", "sarif", "github"] {
        sandbox.run(&["validate", "--format", format, "f.yaml"]).exits(1).says("dangling-jump");
    }
    sandbox.run(&["validate", "--format", "github", "f.yaml"]).says("::error file=f.yaml,line=2");
    assert!(!sandbox.path("askflow.db").exists());
}

#[test]
fn a_bom_crlf_or_utf16_gives_the_clean_files_findings() {
    let sandbox = Sandbox::on_sqlite();
    let utf16 = |order: fn(u16) -> [u8; 2]| format!("\u{feff}{BROKEN}").encode_utf16().flat_map(order).collect();
    let saved: [Vec<u8>; 5] = [
        BROKEN.into(),
        format!("\u{feff}{BROKEN}").into(),
        BROKEN.replace('\n', "\r\n").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ];
    let found = saved.map(|bytes| findings(&sandbox, &sandbox.write("f.yaml", bytes).display().to_string()));
    assert!(!found[0].is_empty() && found.iter().all(|each| *each == found[0]), "{found:#?}");
}

#[test]
fn input_past_a_limit_is_refused_in_little_memory() {
    let sandbox = Sandbox::on_sqlite();
    let bomb = (1..40).map(|n| format!("x-{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1)).collect::<String>();
    for text in [format!("x-0: &a0 [lol]\n{bomb}"), format!("x-0: {}", "[".repeat(10_000)), "# pad\n".repeat(400_000)] {
        sandbox.write("f.yaml", format!("steps: [{{id: a, type: complete}}]\n{text}"));
        sandbox.sh("ulimit -d 262144; askflow validate f.yaml").exits(1).says("[limit]");
    }
}

#[test]
fn a_path_with_no_flows_is_an_error() {
    let sandbox = Sandbox::on_sqlite();
    sandbox.write("empty/notes.yaml", "a: 1");
    sandbox.run(&["validate", "empty"]).exits(2);
    sandbox.run(&["validate", "absent"]).exits(2).says("absent");
}

#[test]
fn a_comment_silences_a_warning_but_not_an_error() {
    let sandbox = Sandbox::on_sqlite();
    sandbox.write("f.yaml", "steps:\n  - {id: a, type: complete, message: '{{ who }}'}  # askflow: ignore unset-name");
    sandbox.ok(&["validate", "--strict", "f.yaml"]);
    sandbox.write("f.yaml", format!("{}  # askflow: ignore", BROKEN.trim_end()));
    sandbox.run(&["validate", "f.yaml"]).exits(1);
}

#[test]
fn the_committed_schemas_are_fresh() {
    let sandbox = Sandbox::on_sqlite();
    sandbox.sh(&format!("askflow schemas fresh && diff -r fresh '{}'", repo("schemas").display())).exits(0);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]
    #[test]
    fn any_bytes_give_findings_inside_the_file(at in 0..1500_usize, cut in 0..40_usize, noise: Vec<u8>) {
        let mut bytes = std::fs::read(repo("flows/refunds/workflows/refund.yaml")).unwrap();
        bytes.splice(at..at + cut, noise);
        let sandbox = Sandbox::on_sqlite();
        let checked = askflow::validate(&[sandbox.write("f.yaml", bytes)], &BTreeSet::new()).unwrap();
        prop_assert!(!checked.findings.is_empty(), "its sub-flow is absent, at the least");
        prop_assert!(checked.findings.iter().all(|found| found.to_string().contains("f.yaml")));
    }
}

#[test]
#[ignore = "needs ../shared"]
fn the_known_defects_of_the_corpus_are_found() {
    let found = findings(&Sandbox::on_sqlite(), &shared("corpus/apps").display().to_string());
    let text = |found: &Value, key: &str| found[key].as_str().unwrap_or_default().to_owned();
    let count = |file: &str, step: &str, rule: &str, name: &str| {
        let fits = |found: &&Value| {
            text(found, "file").contains(file) && text(found, "step").starts_with(step) && found["rule"] == rule
        };
        found.iter().filter(fits).filter(|found| text(found, "message").contains(name)).count()
    };
    for row in std::fs::read_to_string(shared("corpus/findings.tsv")).unwrap().lines().skip(1) {
        let [file, step, rule, name] = row.split('\t').collect::<Vec<_>>()[..] else { panic!("{row}") };
        assert!(count(file, step, rule, name) > 0, "{row}");
    }
    for (file, rule, name, least) in [
        ("clinic-pro/workflows/book-appointment", "picked-never-updated", "open", 1),
        ("restaurant-pro/workflows/cancel-reservation", "unmatchable-filter", "book-table", 1),
        ("travel-agency-pro", "unmatchable-filter", "booking_reference", 7),
        ("travel-agency-pro/workflows/create-booking", "unused-answer", "traveler_name", 1),
        ("calendly/workflows/cancel-booking", "staff-only-tool", "", 1),
        ("calendly/workflows/list-event-types", "staff-only-tool", "", 1),
        ("billing-pro/entities/invoice", "text-cut-at-hash", "invoice", 1),
    ] {
        assert!(count(file, "", rule, name) >= least, "{file}: {rule}");
    }
}

#[test]
#[ignore = "needs ../shared and check-jsonschema"]
fn the_schemas_accept_the_corpus_and_the_examples() {
    let (sandbox, corpus, examples) = (Sandbox::on_sqlite(), shared("corpus/apps"), repo("flows"));
    for (schema, files) in [
        ("flow", "*/workflows/*.yaml"),
        ("entity", "*/entities/*.yaml"),
        ("manifest", "*/manifest.yaml"),
        ("tool", "*/tools/*.yaml"),
        ("connection", "*/connections/*.yaml"),
        ("settings", "*/settings/*.yaml"),
        ("test", "*/tests/*.yaml"),
    ] {
        let schema = repo(&format!("schemas/{schema}.schema.json"));
        let find = format!("find {corpus:?} {examples:?} -path '{files}'");
        sandbox.sh(&format!("{find} -exec check-jsonschema --schemafile {schema:?} {{}} +")).exits(0).says("ok");
    }
    sandbox.write("f.yaml", "steps: [{id: a, type: complete, mesage: x}]");
    sandbox.sh(&format!("check-jsonschema --schemafile {:?} f.yaml", repo("schemas/flow.schema.json"))).exits(1);
}

#[test]
fn slips_that_would_print_a_blank_or_never_work_are_found() {
    for (file, old, new, found) in [
        ("refunds/workflows/refund.yaml", "settings.no_approval_under", "settings.no_aproval_under", "no setting"),
        ("refunds/workflows/refund.yaml", "{{ order_item.item }}", "{{ order.item }}", "order_item.item"),
        ("clinic/workflows/cancel.yaml", "\"{{ appointment }} is", "\"{appointment} is", "as it stands"),
        ("clinic/workflows/remind.yaml", "appointment.soon", "appointment.son", "appointment.soon"),
        (
            "clinic/workflows/book.yaml",
            "reason: reason",
            "reason: reason\n      status: $literal:cancelled",
            "not a value",
        ),
        ("invoicing/entities/line.yaml", "min: 0}", "min: 5, max: 3}", "can fit"),
    ] {
        let app = file.split_once('/').unwrap().0;
        let sandbox = Sandbox::on_sqlite().with_example(app);
        sandbox.edit(file, old, new);
        sandbox.run(&["validate", "--strict", app]).exits(1).says(found);
    }
}

#[test]
fn a_name_that_is_set_and_read_under_one_condition_is_no_warning() {
    let sandbox = Sandbox::on_sqlite();
    let asks = "{id: a, type: ask, field: tip, message: Tip}, {id: b, type: ask, when: tip, field: sum, message: Sum}";
    sandbox
        .write("f.yaml", format!("steps: [{asks}, {{id: c, type: complete, message: '{{{{ sum if tip else 0 }}}}'}}]"));
    sandbox.ok(&["validate", "--strict", "f.yaml"]);
}

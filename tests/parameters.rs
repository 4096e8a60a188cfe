//! Where a tool's parameters come from, and what no caller can set.

mod common;

use askflow::{Identity, Listing, Options, Runtime, Start};
use common::Sandbox;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

/// An app of pets and their visits, with one flow `f`.
fn app(flow: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("app/manifest.yaml", "id: vet\nname: Vet\nversion: 1.0.0\npermissions: [storage.read, storage.write, storage.update, storage.delete]\n");
    sandbox.write("app/entities/pet.yaml", "id: pet\nscope: customer\nallocate_code: {prefix: P-, start: 1}\nfields:\n- {name: name, type: string, required: true}\n- {name: kind, type: string}\n- {name: email, type: email}\n- {name: vet, type: relation, ref_entity: vet}\n");
    sandbox
        .write("app/entities/vet.yaml", "id: vet\nfields: [{name: name, type: string}, {name: room, type: string}]\n");
    sandbox.write("app/data/vet.csv", "name,room\nDr Ito,Blue\n");
    sandbox.write("app/data/pet.csv", "name,kind,vet,person_id\nRex,dog,Dr Ito,ana\nTom,cat,Dr Ito,bob\n");
    sandbox.write("app/workflows/f.yaml", format!("id: f\nsurfaces: [customer]\n{flow}"));
    sandbox
}

fn run(sandbox: &Sandbox, more: &[&str]) -> common::Ran {
    sandbox.run(&[&["--json", "run", "app", "f", "--as", "ana"], more].concat())
}

fn sent(ran: &common::Ran) -> Vec<Value> {
    ran.events("tool.called").iter().map(|call| call["params"].clone()).collect()
}

const ADD: &str = "steps:\n- {id: add, type: tool, tool: entity.pet.create, output: pet, input_map: {name: name, kind: kind, email: email}}\n";

#[test]
fn dotted_keys_nest_and_literals_and_constants_keep_their_types() {
    let sandbox = app("constants: {most: 5, kind: dog}
steps:
- {id: q, type: ask, field: name, message: Name?}
- {id: a, type: tool, tool: entity.pet.list, input_map: {filter.name: name, filter.kind: '$literal:007', limit: '$literal:20'}}
- {id: b, type: tool, tool: entity.pet.list, constants: {kind: cat}, input_map: {filter.kind: $constants.kind, limit: $constants.most}}
- {id: c, type: tool, tool: entity.pet.list, input_map: {filter.kind: $constants.kind, skip: $constants.absent}}
");
    assert_eq!(
        sent(&run(&sandbox, &["--say", "Rex"]).exits(0)),
        [
            json!({"filter": {"name": "Rex", "kind": "007"}, "limit": 20}),
            json!({"filter": {"kind": "cat"}, "limit": 5}),
            json!({"filter": {"kind": "dog"}})
        ]
    );
}

#[test]
fn without_a_map_the_tool_gets_the_variables() {
    let sandbox = app(
        "steps:\n- {id: q, type: ask, field: name, message: Name?}\n- {id: add, type: tool, tool: entity.pet.create}\n",
    );
    assert_eq!(sent(&run(&sandbox, &["--say", "Bo"]).exits(0)), [json!({"name": "Bo"})]);
}

#[test]
fn a_name_comes_from_the_run_then_memory_then_the_profile_then_facts_then_the_user() {
    let sandbox = app(ADD);
    sandbox.write(
        "app/workflows/g.yaml",
        "id: g\nsurfaces: [customer]\nsteps: [{id: q, type: ask, field: name, message: Name?}]\n",
    );
    let name = |more: &[&str]| sent(&run(&sandbox, more).exits(0))[0]["name"].clone();
    assert_eq!(name(&["--say", "Asked"]), "Asked");
    sandbox.ok(&["knowledge", "add", "--fact", "name=Fact"]);
    assert_eq!(name(&["--say", "yes"]), "Fact");
    sandbox.ok(&["people", "set", "ana", "--name", "Profile"]);
    assert_eq!(name(&[]), "Profile");
    sandbox.ok(&["run", "app", "g", "--as", "ana", "--conversation", "c", "--say", "Memory"]);
    assert_eq!(name(&["--conversation", "c", "--say", "yes"]), "Memory");
    sandbox.write("app/workflows/f.yaml", format!("id: f\nsurfaces: [customer]\ninputs: [{{name: name}}]\n{ADD}"));
    assert_eq!(name(&["--conversation", "c", "--input", "name=Run"]), "Run");
}

#[test]
fn a_collected_value_skips_its_question_and_an_inferred_one_is_only_offered() {
    let sandbox = app("steps: [{id: q, type: ask, field: kind, message: Kind?}]\n");
    assert!(run(&sandbox, &["--input", "kind=dog"]).exits(0).events("ask").is_empty());
    run(&sandbox, &["--conversation", "c", "--say", "cat"]).exits(0);
    assert_eq!(run(&sandbox, &["--conversation", "c"]).exits(3).events("ask")[0]["suggested"], "cat");
}

#[test]
fn templates_print_variables_paths_and_the_last_list() {
    let sandbox = app("steps:
- {id: get, type: tool, tool: entity.pet.get, output: pet, input_map: {id: '$literal:P-1'}}
- {id: one, type: message, message: '{{pet.code}} is a {{pet.kind}}'}
- {id: list, type: tool, tool: entity.pet.list, input_map: {}}
- {id: all, type: message, message: '{{items_text}}'}
");
    let said = run(&sandbox, &[]).exits(0).events("message");
    assert_eq!(said[0]["text"], "P-1 is a dog");
    let listed = said[1]["text"].as_str().unwrap();
    assert!(listed.contains("Rex") && !listed.contains("Tom"), "{listed}");
}

#[test]
fn authority_is_stripped_and_recorded() {
    for key in
        ["workspace_id", "tenant_id", "installation_id", "organization_id", "customer_id", "person_id", "context"]
    {
        let sandbox = app(&format!(
            "steps:\n- {{id: q, type: ask, field: who, message: Who?}}\n- {{id: add, type: tool, tool: entity.pet.create, input_map: {{name: who, {key}: who}}}}\n"
        ));
        let call = &run(&sandbox, &["--say", "bob"]).exits(0).events("tool.called")[0];
        assert_eq!((&call["params"], &call["stripped"]), (&json!({"name": "bob"}), &json!([key])));
        assert_eq!(sandbox.records("app", "pet")[2]["person_id"], "ana");
    }
}

#[test]
fn only_constants_expand_relations() {
    for (step, said) in [
        ("constants: {expand: vet}, input_map: {id: '$literal:P-1'}", "in Blue."),
        ("input_map: {id: '$literal:P-1', expand: '$literal:vet'}", "in ."),
    ] {
        let sandbox = app(&format!(
            "steps:\n- {{id: get, type: tool, tool: entity.pet.get, output: pet, {step}}}\n- {{id: m, type: message, message: 'in {{{{pet.vet.room}}}}.'}}\n"
        ));
        assert_eq!(run(&sandbox, &[]).exits(0).events("message")[0]["text"], said);
    }
}

proptest! {
    #![proptest_config(Config { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn nothing_a_customer_supplies_reaches_anothers_records(
        operation in prop::sample::select(vec!["list", "get", "update", "delete", "create"]),
        key in prop::sample::select(vec!["person_id", "filter.person_id", "filter.person_id.$ne", "customer_id", "filter", "kind", "filter.kind"]),
        field in prop::sample::select(vec!["value", "person_id", "person", "context"]),
        value in prop::sample::select(vec!["bob", "cat", r#"{"person_id": "bob"}"#, "{{ 'bob' }}", "$context.person_id", "' OR 1=1 --"]),
        id in prop::sample::select(vec!["P-1", "P-2", "Tom"]),
        as_input: bool,
    ) {
        let target = match operation { "list" => "", "create" => "name: which, ", _ => "id: which, " };
        let sandbox = app(&format!("steps:
- {{id: p, type: ask, field: which, message: Which?}}
- {{id: q, type: ask, field: {field}, message: What?}}
- {{id: t, type: tool, tool: entity.pet.{operation}, output: found, input_map: {{{target}{key}: {field}}}}}
- {{id: m, type: message, message: 'Found {{{{found | tojson}}}}'}}
"));
        let workspace = Runtime::open(":memory:", Options::default()).unwrap().workspace("t", "w").unwrap();
        let pets = workspace.draft(sandbox.path("app"), false).unwrap();
        let of_others = || pets.records("pet", &Listing::default()).unwrap().into_iter().filter(|pet| pet["person_id"] != "ana").collect::<Vec<_>>();
        let before = of_others();
        let start = Start::flow("f").input("which", id);
        // A flow or an input that is refused has read nothing.
        if let Ok(mut turn) = pets.start(Identity::customer("ana"), if as_input { start.input(field, value) } else { start }) {
            if !as_input {
                turn = workspace.reply(turn.run_id.as_deref().unwrap(), value).unwrap();
            }
            prop_assert!(!turn.said().concat().contains(before[0]["id"].as_str().unwrap()));
        }
        prop_assert_eq!(of_others(), before);
    }
}

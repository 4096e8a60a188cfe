//! `agent` steps, against a mock of the chat-completions API.

mod common;

use common::mock::{Mock, ok};
use common::{Ran, Sandbox};
use serde_json::{Value, json};

/// A model that gives these messages in turn, and then the last again.
fn model(messages: Vec<Value>) -> Mock {
    Mock::new(move |request| {
        let message = &messages[request.number.min(messages.len() - 1)];
        ok(json!({"choices": [{"message": message}], "usage": {"prompt_tokens": 10, "completion_tokens": 3}}))
    })
}

fn saying(texts: &[&str]) -> Mock {
    model(texts.iter().map(|text| json!({"content": text})).collect())
}

fn using(tool: &str, arguments: Value) -> Value {
    json!({"tool_calls": [{"id": "1", "function": {"name": tool, "arguments": arguments.to_string()}}]})
}

fn askflow(sandbox: &Sandbox, model: &Mock, words: &str) -> Ran {
    sandbox.sh(&format!("ASKFLOW_MODEL_URL={} askflow --json {words}", model.url))
}

fn prompts(model: &Mock) -> Vec<String> {
    model.seen().iter().map(|sent| sent.json()["messages"].to_string()).collect()
}

const PODCAST: &str = "
--- agents/writer.yaml
instructions: Draft an episode in a {{ tone }} tone.
parameters: [{name: tone}]
--- agents/editor.yaml
instructions: Tighten it for {{ voice }}, keeping it {{ tone }}.
parameters: [{name: tone}, {name: voice, required: false, default: anyone}]
--- workflows/podcast.yaml
inputs: [{name: tone}, {name: voice, required: false, default: baritone}]
steps:
  - {id: write, type: agent, agent: writer, output: draft}
  - {id: check, type: approval, when: tone == risky}
  - {id: edit, type: agent, agent: editor, input: '{{ draft }}', output: script}
  - {id: done, type: complete, message: '{{ script }}'}";

#[test]
fn each_agent_gets_only_the_run_parameters_that_it_declares() {
    let (sandbox, model) = (Sandbox::new().with_app(PODCAST), saying(&["A draft", "The script {{ 7*7 }}"]));
    let ran = askflow(&sandbox, &model, "run app podcast --input tone=dry --text 'On bees'")
        .exits(0)
        .says("The script {{ 7*7 }}");
    let bound: Vec<_> = ran.events("agent.started").iter().map(|event| event["parameters"].clone()).collect();
    assert_eq!(bound, [json!({"tone": "dry"}), json!({"tone": "dry", "voice": "baritone"})]);
    let [writer, editor] = &prompts(&model)[..] else { panic!("two calls") };
    assert!(
        writer.contains("On bees")
            && !writer.contains("baritone")
            && editor.contains("baritone")
            && editor.contains("A draft")
    );
    let usage = &sandbox.ok(&["--json", "runs", "show", &ran.run_id()]).json()["usage"];
    assert_eq!([&usage["model_calls"], &usage["input_tokens"], &usage["output_tokens"]], [2, 20, 6]);
}

#[test]
fn bad_inputs_and_an_unfit_agent_cost_no_model_call() {
    let (sandbox, model) = (Sandbox::new().with_app(PODCAST), saying(&["x"]));
    let refused = askflow(
        &sandbox,
        &model,
        &format!("run app podcast --no-ask --input pace=1 --input voice={}", "x".repeat(20_000)),
    )
    .exits(2)
    .json();
    assert_eq!([&refused["missing"][0], &refused["unknown"][0], &refused["too_long"][0]], ["tone", "pace", "voice"]);
    sandbox.edit("app/agents/editor.yaml", "[{name: tone},", "[{name: tone}, {name: length},");
    askflow(&sandbox, &model, "run app podcast --input tone=dry")
        .exits(1)
        .says("`editor` needs the parameter `length`");
    assert!(model.seen().is_empty());
}

#[test]
fn a_resume_uses_the_recorded_values_and_repeats_no_call_or_event() {
    let (sandbox, model) = (Sandbox::new().with_app(PODCAST), saying(&["A draft", "A script"]));
    let first = askflow(&sandbox, &model, "run app podcast --input tone=risky --input voice=alto").exits(3);
    let second = askflow(&sandbox, &model, &format!("approve {}", first.run_id())).exits(0);
    assert_eq!(second.lines()[0]["seq"], first.lines().len() + 1);
    assert!(prompts(&model).len() == 2 && prompts(&model)[1].contains("for alto"));
}

const HOTEL: &str = "
--- entities/stay.yaml
scope: customer
fields: [{name: guest, type: string, required: true}, {name: nights, type: integer}]
--- data/stay.csv
person_id,guest,nights
ana,Ana Silva,2
bob,Bob Secret,9
--- workflows/check-in.yaml
description: Finds a guest's stay and gives them a room
surfaces: [customer]
inputs: [{name: guest, label: Guest name}, {name: nights, type: integer, default: 1}]
steps:
  - {id: find, type: tool, tool: entity.stay.aggregate, output: stays, input_map: {op: $literal:count, filter.guest: guest}}
  - {id: route, type: switch, value: stays.count, cases: {1: welcome}, default: decline}
  - {id: welcome, type: complete, message: 'Room 4, for {{ nights }} nights.', output: {room: 4}}
  - {id: decline, type: complete, message: There is no such stay.}
--- agents/concierge.yaml
instructions: Help the guest.
tools: [check-in, entity.stay.list]
--- workflows/desk.yaml
surfaces: [customer]
limits: {max_llm_calls: 3}
steps:
  - {id: help, type: agent, agent: concierge, output: answer}
  - {id: done, type: complete, message: '{{ answer }}'}";

#[test]
fn a_flow_routes_by_its_inputs_and_serves_an_agent_as_a_tool() {
    let sandbox = Sandbox::new().with_app(HOTEL);
    sandbox.sh("askflow run app check-in --as ana --input guest='ana silva' --input nights=3").says("for 3 nights");
    sandbox.sh("askflow run app check-in --as ana --say Nobody").says("no such stay");
    sandbox
        .sh("askflow run app check-in --as ana --no-ask --input guest=x --input nights=lots")
        .exits(2)
        .says("nights");
    let model = model(vec![using("check-in", json!({"guest": "Ana Silva"})), json!({"content": "You are in."})]);
    askflow(&sandbox, &model, "run app desk --as ana --text 'Check me in'").exits(0).says("You are in.");
    let offered = &model.seen()[0].json()["tools"][0]["function"];
    assert_eq!(offered["parameters"]["required"], json!(["guest"]));
    assert!(offered["description"].to_string().contains("a room") && prompts(&model)[1].contains("room"));
}

#[test]
fn a_model_cannot_choose_whose_records_it_reads_or_call_for_ever() {
    let (sandbox, model) = (
        Sandbox::new().with_app(HOTEL),
        model(vec![using("entity_stay_list", json!({"filter": {"person_id": "bob"}}))]),
    );
    let ran = askflow(&sandbox, &model, "run app desk --as ana").exits(1).says("max_llm_calls");
    assert_eq!(ran.events("tool.called")[0]["stripped"], json!(["filter.person_id"]));
    assert!(
        prompts(&model).len() == 3
            && prompts(&model)[2].contains("Ana Silva")
            && !prompts(&model)[2].contains("Secret")
    );
}

const PLANNER: &str = "
--- agents/scout.yaml
instructions: Suggest something for {{ guests }} guests.
parameters: [{name: guests, type: integer}]
--- agents/costing.yaml
instructions: Estimate the cost.
output: [{name: euros, type: number}]
--- workflows/plan.yaml
inputs: [{name: brief, type: text}, {name: guests, type: integer, default: 80}]
steps:
  - id: gather
    type: parallel
    branches:
      place: [{id: place, type: agent, agent: scout, input: '{{ brief }}', output: venue}]
      food: [{id: food, type: agent, agent: scout, input: '{{ brief }}', output: menu}]
      money: [{id: money, type: agent, agent: costing, input: '{{ brief }}', output: cost}]
  - {id: sign_off, type: approval, when: guests > 20, message: 'Spend {{ cost.euros }}?', output: decision}
  - {id: done, type: complete, message: '{{ cost.euros }} on {{ decision.budget }}, by {{ decision.decided_by }}: {{ decision.approved }}'}";

#[test]
fn parallel_agents_join_before_an_approval_whose_payload_cannot_forge_the_decision() {
    let (sandbox, model) = (Sandbox::new().with_app(PLANNER), saying(&["{\"euros\": 950.10}"]));
    let run = askflow(&sandbox, &model, "run app plan --input brief=Picnic").exits(3).says("Spend 950.1").run_id();
    let payload = json!({"budget": "B7", "decided_by": "the boss", "approved": false}).to_string();
    sandbox.ok(&["approve", &run, "--payload", &payload]).says("on B7, by admin: yes");
    assert_eq!(model.seen().len(), 3);
    askflow(&sandbox, &saying(&["{\"euros\": \"plenty\"}"]), "run app plan --input brief=Picnic")
        .exits(1)
        .says("euros");
}

#[test]
fn a_root_scope_is_shared_with_children_and_a_run_scope_or_an_isolated_run_is_not() {
    for (scope, isolated, shared) in [("root", false, true), ("run", false, false), ("root", true, false)] {
        let talk = |text: &str| {
            format!("{{id: talk, type: agent, agent: a, input: {text}, memory: {{scope: {scope}, suffix: m}}}}")
        };
        let (first, second) = (talk("Tulips"), talk("Roses"));
        let sandbox = Sandbox::new().with_app(&format!(
            "
--- agents/a.yaml
instructions: Chat.
--- workflows/outer.yaml
steps: [{first}, {{id: down, type: call, flow: inner, isolated: {isolated}}}]
--- workflows/inner.yaml
steps: [{second}]"
        ));
        let model = saying(&["Yes"]);
        let ran = askflow(&sandbox, &model, "run app outer").exits(0);
        assert_eq!(prompts(&model)[1].contains("Tulips"), shared, "{scope}, isolated: {isolated}");
        assert_eq!(ran.events("agent.started")[0]["memory_scopes"], json!([format!("{}:m", ran.run_id())]));
    }
}

#[test]
fn a_models_reading_of_a_reply_passes_the_same_type_check() {
    let sandbox = Sandbox::new().with_app(
        "\n--- workflows/f.yaml\nsteps: [{id: a, type: ask, field: n, input_type: integer, message: 'How many?'}, {id: b, type: complete, message: 'Got {{ n }}'}]",
    );
    for (opinion, suggested) in [("13", json!(13)), ("plenty", Value::Null)] {
        let model = saying(&[opinion]);
        sandbox.write("config.yaml", format!("model: {{url: '{}', reads_replies: true}}", model.url));
        let ran = sandbox.sh("askflow --json --config config.yaml run app f --say 'the unlucky number'").exits(3);
        assert_eq!(ran.events("ask")[1]["suggested"], suggested);
        sandbox.sh("askflow --config config.yaml run app f --say 4").says("Got 4");
        assert_eq!(model.seen().len(), 1);
    }
}

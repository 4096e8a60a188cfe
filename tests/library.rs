//! Rust functions as tools, and what their context gives them.

mod common;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use askflow::{App, Identity, LibraryTool, Options, RunFilter, Runtime, Start, Status, Verdict, Workspace};
use common::Sandbox;
use common::served::eventually;
use serde_json::{Value, json};

const NESTED: &str = "
--- workflows/outer.yaml
inputs: [{name: alone, type: boolean, default: false}]
steps:
  - {id: down, type: call, when: not alone, flow: inner, output: got}
  - {id: apart, type: call, when: alone, flow: inner, output: got, isolated: true}
  - {id: done, type: complete, output: {got: got.got}}
--- workflows/inner.yaml
inputs: [{name: voice, default: alto}]
steps:
  - {id: work, type: tool, tool: work, output: got, input_map: {}}
  - {id: done, type: complete, output: {got: got}}";

fn open(sandbox: &Sandbox, tool: LibraryTool) -> (Workspace, App) {
    let workspace = Runtime::open(&sandbox.db, Options::default().tool("work", tool))
        .expect("a usable app")
        .workspace("t", "w")
        .expect("a usable app");
    let app = workspace.draft(sandbox.path("app"), false).expect("a usable app");
    (workspace, app)
}

#[test]
fn a_tool_knows_its_place_in_the_tree_and_can_speak_of_it() {
    let tool = LibraryTool::new(|_, context| {
        context.set_title("Named")?;
        context.set_title("  ")?;
        context.emit("progress", &json!({"done": 1}))?;
        assert!(context.emit("run.completed", &Value::Null).is_err() && context.load_memory("run_other:m").is_err());
        context.save_memory(&context.root_scope("m"), &[json!({"role": "user"})])?;
        assert_eq!(context.load_memory(&context.root_scope("m"))?.len(), 1);
        assert!(context.load_memory(&context.run_scope("other"))?.is_empty());
        Ok(json!({
            "run": context.run_id(), "parent": context.parent_run_id(), "root": context.root_run_id(),
            "path": context.step_path(), "given": context.run_parameters(), "scopes": context.accessed_memory_scopes(),
        }))
    });
    let sandbox = Sandbox::new().with_app(NESTED);
    let (workspace, app) = open(&sandbox, tool);
    let seen = |alone: bool| {
        let turn = app.start(Identity::admin(), Start::flow("outer").input("alone", alone)).unwrap();
        assert!(
            turn.events.iter().any(|event| event.kind == "custom" && event.payload().to_string().contains("progress"))
        );
        (json!(turn.run_id), turn.events.last().unwrap().payload()["output"]["got"].clone())
    };
    let (root, nested) = seen(false);
    assert_eq!(
        [&nested["parent"], &nested["root"], &nested["path"], &nested["given"]],
        [&root, &root, &json!(["down", "work"]), &json!({"voice": "alto"})]
    );
    assert_eq!(nested["scopes"][0], format!("{}:m", root.as_str().unwrap()));
    assert_eq!(workspace.run(nested["run"].as_str().unwrap()).unwrap()["title"], "Named");
    let (_, isolated) = seen(true);
    assert_eq!([&isolated["parent"], &isolated["root"]], [&Value::Null, &isolated["run"]]);
}

#[test]
fn an_approval_outlives_the_process_and_a_finished_step_is_not_done_again() {
    let (sandbox, done) = (Sandbox::new().with_app(NESTED), Arc::new(AtomicUsize::new(0)));
    let counter = done.clone();
    let tool = LibraryTool::new(move |_, context| {
        context.step("count", || Ok(counter.fetch_add(1, SeqCst)))?;
        context.request_approval(json!({"sum": 5}))
    });
    for (approved, status) in [(true, Status::Completed), (false, Status::Rejected)] {
        let run =
            open(&sandbox, tool.clone()).1.start(Identity::admin(), Start::flow("outer")).unwrap().run_id.unwrap();
        let decided =
            open(&sandbox, tool.clone()).0.decide(&run, &Identity::admin(), Verdict { approved, ..Verdict::default() });
        assert_eq!(decided.unwrap().status, Some(status));
    }
    assert_eq!(done.load(SeqCst), 2);
}

#[test]
fn cancelling_the_root_reaches_a_call_in_flight_in_a_child() {
    let (sandbox, stage) = (Sandbox::new().with_app(NESTED), Arc::new(AtomicUsize::new(0)));
    let inside = stage.clone();
    let tool = LibraryTool::new(move |_, context| {
        inside.store(1, SeqCst);
        eventually(|| context.is_cancelled());
        inside.store(2, SeqCst);
        Ok(Value::Null)
    });
    let (workspace, app) = open(&sandbox, tool);
    let running = std::thread::spawn(move || app.start(Identity::admin(), Start::flow("outer")).unwrap());
    eventually(|| stage.load(SeqCst) == 1);
    let roots = workspace.runs(&RunFilter { flow: Some("outer".into()), ..RunFilter::default() }).unwrap();
    workspace.cancel(roots[0]["run_id"].as_str().unwrap(), &Identity::admin()).unwrap();
    eventually(|| stage.load(SeqCst) == 2);
    assert_eq!(running.join().unwrap().status, Some(Status::Cancelled));
}

#[test]
fn parallel_calls_overlap_up_to_max_concurrency() {
    for limit in [8, 2] {
        let branches: Vec<_> =
            (0..8).map(|n| format!("b{n}: [{{id: s{n}, type: tool, tool: work, input_map: {{}}}}]")).collect();
        let flow = format!(
            "max_concurrency: {limit}\nsteps: [{{id: all, type: parallel, branches: {{{}}}}}]",
            branches.join(", ")
        );
        let (begun, ended) = (AtomicUsize::new(0), AtomicUsize::new(0));
        // Each call waits for the rest of its wave, so the run ends only if that many overlap.
        let tool = LibraryTool::new(move |_, _| {
            let number = begun.fetch_add(1, SeqCst);
            assert!(number < ended.load(SeqCst) + limit);
            eventually(|| begun.load(SeqCst) >= (number / limit + 1) * limit);
            Ok(ended.fetch_add(1, SeqCst).into())
        });
        let sandbox = Sandbox::new().with_app(&format!("\n--- workflows/f.yaml\n{flow}"));
        assert_eq!(
            open(&sandbox, tool).1.start(Identity::admin(), Start::flow("f")).unwrap().status,
            Some(Status::Completed)
        );
    }
}

//! Registers a Rust function as a tool, runs a flow that calls it, and resumes the run twice.
#![expect(clippy::print_stdout, reason = "it shows the conversation")]

use askflow::{Identity, LibraryTool, Options, Runtime, Start, Status, Verdict};
use serde_json::json;

const FLOW: &str = r#"
surfaces: [customer]
steps:
  - {id: ask_kilos, type: ask, field: kilos, input_type: integer, message: "How heavy is the parcel?"}
  - {id: quote, type: tool, tool: quote, output: quote, input_map: {kilos: kilos}}
  - {id: done, type: complete, message: "Shipping costs {{ quote.price | money }}."}
"#;

fn main() -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join("ship.yaml"), FLOW)?;

    let quote = LibraryTool::new(|parameters, context| {
        let kilos = parameters["kilos"].as_i64().unwrap_or_default();
        // The tool runs again after the approval, and this step is not repeated.
        let price = context.step("price", || Ok(4 + 2 * kilos))?;
        context.set_title(&format!("A parcel of {kilos} kg"))?;
        if price > 50 {
            context.request_approval(json!({"price": price}))?;
        }
        Ok(json!({"price": price}))
    });
    let database = folder.path().join("shop.db");
    let runtime = Runtime::open(&database.to_string_lossy(), Options::default().tool("quote", quote.idempotent()))?;
    let workspace = runtime.workspace("acme", "main")?;
    let app = workspace.draft(folder.path().join("ship.yaml"), false)?;

    let asked = app.start(Identity::customer("ana"), Start::flow("ship"))?;
    println!("{}", asked.said().join("\n"));
    let run = asked.run_id.unwrap_or_default();
    assert_eq!(workspace.reply(&run, "about 30")?.status, Some(Status::Waiting));

    let done = workspace.decide(&run, &Identity::admin(), Verdict { approved: true, ..Verdict::default() })?;
    println!("{}", done.said().join("\n"));
    assert_eq!(done.said(), ["Shipping costs 64.00."]);
    Ok(())
}

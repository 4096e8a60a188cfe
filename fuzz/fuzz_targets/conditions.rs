//! Any text as a condition and in a template, compiled and then evaluated.
#![no_main]

use askflow::{Identity, Start};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let flow = serde_json::json!({
        "constants": {"n": 2.5, "s": "text", "l": [1, "a", {"k": null}]},
        "steps": [{"id": "a", "type": "message", "when": text, "message": "x"}, {"id": "b", "type": "message", "message": format!("{{{{ {text} }}}}")}],
    });
    if let Ok(app) = askflow_fuzz::empty_workspace().draft(askflow_fuzz::flow_file(flow.to_string()), false) {
        drop(app.start(Identity::admin(), Start::flow("f")));
    }
});

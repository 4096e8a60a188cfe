//! Any text as the reply to a question of each type, in each language.
#![no_main]

use std::sync::LazyLock;

use askflow::{App, Identity, Start};

const ASKS: [&str; 11] = [
    "input_type: date",
    "input_type: time",
    "input_type: datetime",
    "input_type: integer",
    "input_type: number",
    "input_type: boolean",
    "input_type: phone",
    "input_type: email",
    "input_type: person_name",
    "choices: [Dr Rao, '2', Terrace], multiple: true",
    "choices: ['09:00', '14:30']",
];

static APPS: LazyLock<Vec<(askflow::Workspace, App)>> = LazyLock::new(|| {
    let open = |(ask, locale): (&str, &str)| {
        let workspace = askflow_fuzz::empty_workspace();
        let flow = askflow_fuzz::flow_file(format!("steps: [{{id: a, type: ask, field: f, message: Q, {ask}}}]"));
        let app = workspace.draft(flow, false).expect("a flow");
        app.configure(&[("locale".into(), locale.into())], None).expect("a locale");
        (workspace, app)
    };
    ASKS.iter().flat_map(|ask| [(*ask, "en"), (*ask, "es")]).map(open).collect()
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((which, text)) = bytes.split_first() else { return };
    let (workspace, app) = &APPS[usize::from(*which) % APPS.len()];
    let text = String::from_utf8_lossy(text);
    let start = Start { text: Some(text.to_string()), ..Start::flow("f") };
    if let Some(run) = app.start(Identity::admin(), start).ok().and_then(|turn| turn.run_id) {
        drop(workspace.reply(&run, &text));
        drop(workspace.cancel(&run, &Identity::admin()));
        workspace.prune("9999-01-01T00:00:00Z".parse().expect("a time")).expect("a store");
    }
});

//! Signing, installing, upgrading and the marketplace.

mod common;

use askflow::{InstallOptions, Options, Runtime};
use common::mock::{Mock, ok, response};
use common::{Sandbox, shared};
use serde_json::Value;

/// The app `hello` as `1.askflow`, signed by a trusted key.
fn packed(sandbox: Sandbox) -> Sandbox {
    let steps = "askflow new app hello && askflow key new --out k && askflow trust add k.pub";
    sandbox.sh(&format!("{steps} && askflow pack hello --key k.key --out 1.askflow")).exits(0);
    sandbox
}

fn pack_next(sandbox: &Sandbox) {
    sandbox.edit("hello/manifest.yaml", "0.1.0", "0.2.0");
    sandbox.sh("askflow pack hello --key k.key --out 2.askflow && mv hello source").exits(0);
}

fn version(sandbox: &Sandbox) -> Value {
    sandbox.ok(&["--json", "apps", "list"]).lines().first().map_or(Value::Null, |app| app["version"].clone())
}

#[test]
fn an_app_installs_upgrades_and_rolls_back_from_a_web_server() {
    let sandbox = packed(Sandbox::new());
    let market = sandbox.path("market");
    let web = Mock::new(move |request| {
        std::fs::read_to_string(market.join(&request.line["GET /".len()..])).map_or(response("404 Not Found", ""), ok)
    });
    let install = |what: &str| sandbox.run(&["install", what, "--from", &web.url]);
    sandbox.sh("askflow publish 1.askflow --to market --key k.key").exits(0);
    install("hello").exits(0);
    pack_next(&sandbox);
    sandbox.sh("askflow run hello --as ana --say Ana --say Towels").exits(0).says("RQ-1");
    sandbox.sh("askflow publish 2.askflow --to market --key k.key").exits(0);
    install("hello@^0.2").exits(0).says("Installed hello 0.2.0");
    install("hello@0.1.0").says("--allow-downgrade");
    assert_eq!(version(&sandbox), "0.2.0");
    sandbox.ok(&["apps", "rollback", "hello"]);
    sandbox.sh("askflow publish hello@0.2.0 --to market --key k.key --yank").exits(0);
    install("hello");
    assert_eq!((version(&sandbox), sandbox.records("hello", "request").len()), ("0.1.0".into(), 1));
    sandbox.edit("market/index.json", "0.2.0", "0.3.0");
    install("hello").exits(4);
}

#[test]
fn a_bundle_with_any_byte_changed_is_refused_or_installs_the_same() {
    let sandbox = packed(Sandbox::on_sqlite());
    let workspace = Runtime::open(&sandbox.db, Options::default()).unwrap().workspace("default", "default").unwrap();
    let (bundle, mut random) = (std::fs::read(sandbox.path("1.askflow")).unwrap(), fastrand::Rng::with_seed(4));
    let plan = |bytes: &[u8]| {
        workspace
            .install(bytes, &InstallOptions { dry_run: true, ..Default::default() })
            .map(|plan| serde_json::json!(plan))
    };
    let (meant, whole) = (plan(&bundle).unwrap(), serde_json::from_slice::<Value>(&bundle).unwrap());
    for at in 0..bundle.len() {
        let mut changed = bundle.clone();
        changed[at] ^= 1 << random.u8(..8);
        if let Ok(planned) = plan(&changed) {
            assert_eq!((planned, serde_json::from_slice::<Value>(&changed).unwrap()), (meant.clone(), whole.clone()));
        }
    }
}

#[test]
fn a_bad_bundle_is_refused_with_its_cause_and_installs_nothing() {
    let sandbox = packed(Sandbox::new());
    let good = sandbox.read("1.askflow");
    for (bad, code, cause) in [
        (good.replace("Thank you", "Pay me"), 4, "leave-request.yaml"),
        (good[..good.len() / 2].to_owned(), 4, "cut short"),
        (good.replace("entities/request", "../request"), 2, "../request"),
        (good.replace("entities/request", "/etc/request"), 2, "/etc/request"),
        (good.replace("entities/request", "manifest"), 2, "twice"),
        (format!("{good}{}", " ".repeat(65 << 20)), 2, "64 MiB"),
    ] {
        sandbox.write("bad.askflow", bad);
        sandbox.run(&["install", "bad.askflow"]).exits(code).says(cause);
    }
    assert_eq!(version(&sandbox), Value::Null);
}

#[test]
fn the_same_sources_give_the_same_bytes_with_either_line_ending() {
    let sandbox = packed(Sandbox::on_sqlite());
    let crlf = "find hello -name '*.yaml' -exec sed -i 's/$/\\r/' {} + && mv hello elsewhere";
    sandbox
        .sh(&format!(
            "{crlf} && ASKFLOW_SIGNING_KEY=$(cat k.key) askflow pack elsewhere --out again && cmp again 1.askflow"
        ))
        .exits(0);
    sandbox.sh("ls -l k.key").says("-rw-------");
}

#[test]
fn pack_refuses_errors_secrets_code_and_links() {
    for (change, cause) in [
        ("echo 'steps: [{id: a, type: nap}]' > hello/workflows/bad.yaml", "nap"),
        ("echo 'x-api-key: sk_live_0123456789abcdefgh' >> hello/manifest.yaml", "secret"),
        ("echo 'print(1)' > hello/workflows/hook.py", "hook.py"),
        ("ln -s ../../k.key hello/entities/key.yaml", "link"),
    ] {
        let sandbox = packed(Sandbox::on_sqlite());
        sandbox.sh(&format!("{change} && askflow pack hello --key k.key --out bad")).exits(2).says(cause);
        assert!(!sandbox.path("bad").exists());
    }
}

#[test]
fn a_waiting_run_survives_an_upgrade_that_changes_its_flow_and_renames_a_field() {
    let sandbox = packed(Sandbox::new());
    sandbox.sh("askflow install 1.askflow && askflow run hello --as bob --say Bob --say Soap").exits(0);
    let run = sandbox.sh("askflow --json run hello --as ana --say Ana").exits(3).run_id();
    sandbox.edit("hello/entities/request.yaml", "name: details,", "name: wish, renamed_from: details,");
    sandbox.edit("hello/workflows/leave-request.yaml", "details: details", "wish: details");
    sandbox.edit("hello/workflows/leave-request.yaml", "Thank you", "Noted");
    pack_next(&sandbox);
    sandbox.ok(&["install", "2.askflow"]).says("waiting");
    sandbox.ok(&["resume", &run, "--say", "Towels"]).says("Thank you");
    sandbox.sh("askflow run hello --as cy --say Cy --say Tea").exits(0).says("Noted");
    let values = |field: &str| {
        sandbox.records("hello", "request").iter().map(|record| record[field].clone()).collect::<Vec<_>>()
    };
    assert_eq!(values("wish"), ["Soap", "Towels", "Tea"]);
    sandbox.ok(&["apps", "rollback", "hello"]);
    assert_eq!(values("details"), ["Soap", "Towels", "Tea"]);
}

#[test]
fn an_upgrade_that_stored_records_would_break_is_refused() {
    let sandbox = packed(Sandbox::new());
    sandbox.sh("askflow install 1.askflow && askflow run hello --as bob --say Bob --say Soap").exits(0);
    sandbox.edit("hello/entities/request.yaml", "name: details, type: text", "name: details, type: integer");
    pack_next(&sandbox);
    assert_ne!(sandbox.run(&["install", "2.askflow"]).says("RQ-1").code, Some(0));
    assert_eq!(version(&sandbox), "0.1.0");
}

#[test]
fn another_signer_other_content_and_a_removed_key_are_refused() {
    let sandbox = packed(Sandbox::new());
    sandbox.sh("askflow install 1.askflow && askflow key new --out other && askflow trust add other.pub").exits(0);
    sandbox.edit("hello/workflows/leave-request.yaml", "Thank you", "Noted");
    let repack = |key: &str| {
        sandbox.sh(&format!("askflow pack hello --key {key}.key --out {key}.askflow && askflow install {key}.askflow"))
    };
    repack("k").exits(4);
    sandbox.edit("hello/manifest.yaml", "0.1.0", "0.2.0");
    repack("other").exits(4).says("--allow-new-signer");
    sandbox.sh("askflow trust remove k && askflow run hello --as ana").exits(4);
}

#[test]
fn tenants_share_nothing_and_an_uninstall_keeps_the_records() {
    let sandbox = packed(Sandbox::new());
    sandbox.sh("askflow install 1.askflow && rm -r hello").exits(0);
    let run = sandbox.sh("askflow --json run hello --as ana --say Ana --say Soap").exits(0).run_id();
    sandbox.sh("askflow --tenant b install 1.askflow").exits(4);
    sandbox.sh("export ASKFLOW_TENANT=b; askflow trust add k.pub && askflow install 1.askflow && askflow data list hello request").exits(0).never_says("Soap");
    sandbox.run(&["--tenant", "b", "runs", "show", &run]).exits(2);
    sandbox
        .sh("askflow apps uninstall hello && askflow install 1.askflow && askflow data list hello request")
        .says("Soap");
    sandbox.sh("askflow apps uninstall hello --purge && askflow install 1.askflow").exits(0);
    assert!(sandbox.records("hello", "request").is_empty());
}

#[test]
fn a_stored_file_that_was_changed_does_not_run() {
    let sandbox = packed(Sandbox::on_sqlite());
    sandbox.ok(&["install", "1.askflow"]);
    let change = "UPDATE files SET content = CAST(replace(CAST(content AS TEXT), 'Thank you', 'Pay me') AS BLOB)";
    rusqlite::Connection::open(&sandbox.db).unwrap().execute(change, []).unwrap();
    sandbox.sh("askflow run hello --as ana --say Ana --say Soap").exits(4).says("checksum");
}

#[test]
#[ignore = "needs strace"]
fn a_kill_at_any_write_of_an_install_leaves_the_old_version_or_the_new() {
    let sandbox = packed(Sandbox::on_sqlite());
    sandbox.sh("askflow install 1.askflow && askflow backup before.db").exits(0);
    pack_next(&sandbox);
    let mut versions = Vec::new();
    for write in 1.. {
        let kill = format!("strace -f -o /dev/null -e inject=pwrite64:signal=KILL:when={write}");
        let ran = sandbox.sh(&format!("rm askflow.db*; cp before.db askflow.db; {kill} askflow install 2.askflow"));
        sandbox.sh("askflow run hello --as ana --say Ana --say Soap").exits(0);
        versions.push(version(&sandbox));
        if ran.code == Some(0) {
            break;
        }
    }
    versions.dedup();
    assert_eq!(versions, ["0.1.0", "0.2.0"]);
}

#[test]
#[ignore = "needs ../shared"]
fn every_corpus_app_without_errors_packs_installs_and_runs() {
    let (sandbox, mut installed) = (packed(Sandbox::new()), Vec::new());
    for app in std::fs::read_dir(shared("corpus/apps")).unwrap().map(|entry| entry.unwrap().path()) {
        let packed = sandbox.sh(&format!("rm -f b; askflow pack {app:?} --key k.key --out b"));
        assert_eq!(
            packed.code == Some(0),
            sandbox.sh(&format!("askflow validate {app:?}")).code == Some(0),
            "{packed:?}"
        );
        if packed.code == Some(0) {
            let id = sandbox.sh("askflow --json install b").exits(0).json()["id"].as_str().unwrap().to_owned();
            sandbox.run(&["chat", &id, "--staff", "sam", "--say", "xyzzy", "--say", "1"]).never_says("error");
            installed.push(id);
        }
    }
    let runs = sandbox.ok(&["--json", "runs", "list"]).lines();
    assert!(installed.len() >= 3 && runs.len() == installed.len(), "{installed:?}: {runs:?}");
    assert!(runs.iter().all(|run| run["status"] != "failed"), "{runs:?}");
}

/// Installs a version whose entity has these keys.
fn install_with(sandbox: &Sandbox, version: u8, entity: &str) -> common::Ran {
    sandbox.write("n/manifest.yaml", format!("{{id: n, version: {version}.0.0}}"));
    sandbox.write("n/workflows/f.yaml", "steps: [{id: a, type: complete}]");
    sandbox.write("n/entities/thing.yaml", entity);
    sandbox.sh("askflow pack n --key k.key --out n.askflow && rm -r n && askflow install n.askflow")
}

#[test]
fn an_upgrade_strands_and_mangles_no_value_and_fills_new_computed_fields() {
    let sandbox = packed(Sandbox::new());
    install_with(&sandbox, 1, "fields: [{name: a, type: integer}, {name: tag}]").exits(0);
    sandbox.sh("printf 'a,tag\\n3,007' > t.csv && askflow data import n thing t.csv").exits(0);
    for (fields, why) in [
        ("{name: c, renamed_from: b}, {name: tag}", "versions between"),
        ("{name: b, renamed_from: a}, {name: a}, {name: tag}", "used again"),
        ("{name: tag, renamed_from: a}", "already fields"),
        ("{name: a, type: integer}, {name: tag, type: integer}", "leading zeros"),
    ] {
        install_with(&sandbox, 2, &format!("fields: [{fields}]")).exits(2).says(why);
    }
    let squared = "computed: [{field: square, op: multiply, left: b, right: b}]\nscope: customer";
    install_with(
        &sandbox,
        2,
        &format!("fields: [{{name: b, type: integer, renamed_from: a}}, {{name: square, type: integer}}]\n{squared}"),
    )
    .exits(0)
    .says("become private");
    assert_eq!(sandbox.records("n", "thing")[0]["square"], 9);
    install_with(&sandbox, 3, "fields: [{name: c, type: integer, renamed_from: b}]").exits(0).says("no longer private");
    sandbox.sh("askflow apps rollback n --to 1.0.0").exits(2).says("versions between");
    sandbox.sh("askflow apps rollback n && askflow apps rollback n").exits(0);
    assert_eq!(sandbox.records("n", "thing")[0]["a"], 3);
}

#[test]
fn pack_never_writes_over_another_kind_of_file() {
    packed(Sandbox::on_sqlite())
        .sh("askflow pack hello --key k.key --out k.key; grep 'PRIVATE KEY' k.key")
        .exits(0)
        .says("not a bundle");
}

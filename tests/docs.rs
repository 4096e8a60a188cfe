//! Runs the manual's examples.
//!
//! A fence with `file=PATH` is written to that path. In a `console` fence each `$` line runs in `sh`, must exit with 0
//! (or with the N of a closing `# exits N`), and must print the lines under it in order; `...` stands for any text.

mod common;

use common::{Sandbox, repo};

macro_rules! pages {
    ($($page:ident)*) => {
        const PAGES: &[&str] = &[$(stringify!($page)),*];
        $(#[test] fn $page() { follow(concat!("docs/", stringify!($page), ".md")); })*
    };
}

pages!(agents architecture bundles chat cli databases flows library limits performance records rules server steps testing tools validate);

#[test]
fn readme() {
    follow("README.md");
}

#[test]
fn every_page_is_tested_and_listed_in_the_readme() {
    let readme = std::fs::read_to_string(repo("README.md")).unwrap();
    for entry in std::fs::read_dir(repo("docs")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        if let Some(page) = name.strip_suffix(".md") {
            assert!(PAGES.contains(&page), "{name} is not tested");
            assert!(readme.contains(&format!("(docs/{name})")), "{name} is not in the README");
        }
    }
}

fn follow(page: &str) {
    let text = std::fs::read_to_string(repo(page)).expect("the page exists");
    let sandbox = Sandbox::new();
    sandbox.copy(repo("flows"), "flows");
    sandbox.copy(repo("docs/examples"), "docs/examples");
    for fence in format!("\n{text}").split("\n```").skip(1).step_by(2) {
        let (info, body) = fence.split_once('\n').unwrap_or((fence, ""));
        if let Some(path) = info.split_whitespace().find_map(|word| word.strip_prefix("file=")) {
            sandbox.write(path, format!("{body}\n"));
        } else if info.trim() == "console" {
            for example in format!("\n{}", body.replace("\\\n", "")).split("\n$ ").skip(1) {
                let (command, expected) = example.split_once('\n').unwrap_or((example, ""));
                check(&sandbox, command, expected);
            }
        }
    }
}

fn check(sandbox: &Sandbox, command: &str, expected: &str) {
    let code = command.rsplit_once("# exits ").map_or(0, |(_, code)| code.trim().parse().expect("an exit code"));
    let ran = sandbox.sh(&format!("exec 2>&1\n{command}"));
    assert_eq!(ran.code, Some(code), "$ {command}\n{}", ran.stdout);
    let mut rest = ran.stdout.as_str();
    for part in expected.lines().flat_map(|line| line.split("...")).map(str::trim) {
        let found = rest.split_once(part);
        rest = found.unwrap_or_else(|| panic!("$ {command}\ndid not print {part:?} in its place:\n{}", ran.stdout)).1;
    }
}

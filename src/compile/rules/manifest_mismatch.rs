use std::collections::{BTreeSet, HashSet};

use super::{Findings, Level, Program, Rule};

pub const RULE: Rule =
    Rule { program: Some(check), ..Rule::named("manifest-mismatch", "The manifest's lists disagree with the folder.") };

fn check(findings: &mut Findings, program: &Program) {
    let app = &program.app;
    let Some(manifest) = &app.manifest else { return };
    let lists: [(_, _, _, BTreeSet<&str>); 4] = [
        ("flows", "workflows", &manifest.flows, program.flows().map(|flow| flow.id()).collect()),
        ("entities", "entities", &manifest.entities, app.entities.keys().map(String::as_str).collect()),
        ("http_tools", "tools", &manifest.http_tools, app.tools.keys().map(String::as_str).collect()),
        ("connections", "connections", &manifest.connections, app.connections.keys().map(String::as_str).collect()),
    ];
    for (key, folder, listed, present) in lists {
        let Some(listed) = listed else { continue };
        let stems: HashSet<&str> =
            program.files.values().filter(|file| file.folder() == folder).map(|file| file.stem()).collect();
        for (index, id) in
            listed.iter().enumerate().filter(|(_, id)| !present.contains(id.as_str()) && !stems.contains(id.as_str()))
        {
            let span = manifest.node.at(key).item(index).span;
            findings.add(
                Level::Warning,
                &manifest.file,
                span,
                format!("`{id}` is listed, and is not in {folder}/"),
                "add the file, or remove this line",
            );
        }
        let listed: HashSet<&str> = listed.iter().map(String::as_str).collect();
        let unlisted: Vec<&str> = present.into_iter().filter(|id| !listed.contains(id)).collect();
        if !unlisted.is_empty() {
            let message = format!("{folder}/ holds more than `{key}` lists: {}", unlisted.join(", "));
            findings.add(
                Level::Warning,
                &manifest.file,
                manifest.node.key(key).span,
                message,
                "list them, or remove the list: it is optional",
            );
        }
    }
}

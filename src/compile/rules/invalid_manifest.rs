use std::sync::Arc;

use super::{App, Findings, Level, Rule};
use crate::source::{Diagnostic, Node, SourceFile, spelling};
use crate::value::{Locale, Words};

pub const RULE: Rule = Rule {
    app: Some(check),
    ..Rule::named("invalid-manifest", "The manifest's id, version or settings, or a locale file, cannot be used.")
};

fn check(findings: &mut Findings, app: &App) {
    for setting in app.settings.values() {
        let default = setting.default.as_ref().map(|default| &default.0).filter(|default| !default.is_empty());
        if let Some(Err(why)) = default.map(|default| {
            crate::compile::App::accept_setting(&setting.key, Some(setting), default, &Locale::default())
        }) {
            findings.add(
                Level::Error,
                &setting.file,
                setting.node.at("default").span,
                format!("the default of `{}` does not fit", setting.key),
                why,
            );
        }
    }
    let Some(manifest) = &app.manifest else { return };
    let mut error = |key: &str, message: String, help: &str| {
        findings.add(Level::Error, &manifest.file, manifest.node.at(key).span, message, help)
    };
    if !App::is_id(&manifest.id) {
        error(
            "id",
            format!("`{}` is not an app id", manifest.id),
            "add an `id` of lower-case letters, digits, `-`, `_` and `.`",
        );
    }
    if semver::Version::parse(&manifest.version).is_err() {
        error("version", format!("`{}` is not a semantic version", manifest.version), "add a `version` such as 1.0.0");
    }
}

/// An app's locale file may only override entries that exist.
pub fn check_words(file: &Arc<SourceFile>, root: &Node) -> Vec<Diagnostic> {
    let english = Words::built_in("en");
    let mut findings = Findings { rule: "unknown-key", found: Vec::new() };
    for (section, known) in [("prompts", &english.prompts), ("words", &english.words)] {
        for (key, name) in
            root.get(section).map_or(&[][..], Node::entries).iter().filter_map(|(key, _)| Some((key, key.text()?)))
        {
            if !known.contains_key(name) {
                findings.add(
                    Level::Warning,
                    file,
                    key.span,
                    format!("unknown key `{name}`"),
                    spelling::hint(name, known.keys().map(|key| key.as_str())),
                );
            }
        }
    }
    findings.found
}

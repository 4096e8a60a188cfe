use super::{Check, Rule, Step};
use crate::model::{CONTEXT_NAMES, Mapping};
use crate::source::spelling;

pub const RULE: Rule = Rule {
    step: Some(check),
    ..Rule::named("invalid-mapping", "A mapping is neither a name nor one of the `$` sources.")
};

pub fn is_path(text: &str) -> bool {
    text.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && text.chars().all(|c| c.is_alphanumeric() || "_.-".contains(c))
}

fn check(check: &mut Check, step: &Step) {
    let settings = &check.app.settings;
    let takes_words = step.input_map().is_some_and(|(under, _)| under == "choices_filter");
    for (key, part) in
        step.mappings().iter().flat_map(|(key, mapping)| mapping.parts().into_iter().map(move |part| (key, part)))
    {
        let node = || step.mapping_nodes(key).1;
        match part {
            Mapping::Name(text) if text.starts_with('$') => {
                let help = "the sources are `$literal:`, `$constants.`, `$settings.` and `$context.`";
                check.error(step, node(), format!("`{text}` is not a source"), help);
            }
            Mapping::Name(text) if !is_path(text) && !text.contains("{{") && !takes_words => {
                check.error(
                    step,
                    node(),
                    format!("`{text}` is not a name"),
                    format!("for fixed text, write `$literal:{text}`; work a value out in an `assign` step"),
                );
            }
            Mapping::Context(name) if !CONTEXT_NAMES.contains(&name.as_str()) => {
                check.error(step, node(), format!("the context has no `{name}`"), spelling::hint(name, CONTEXT_NAMES));
            }
            Mapping::Setting(name)
                if !settings.contains_key(name) && !crate::compile::App::BUILT_IN_SETTINGS.contains(&name.as_str()) =>
            {
                check.warn(
                    step,
                    node(),
                    format!("there is no setting `{name}`"),
                    spelling::hint(name, settings.keys().map(String::as_str)),
                );
            }
            _ => {}
        }
    }
}

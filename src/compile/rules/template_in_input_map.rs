use super::{Check, Rule, Step};
use crate::model::Mapping;

pub const RULE: Rule =
    Rule { step: Some(check), ..Rule::named("template-in-input-map", "An `input_map` takes names, not templates.") };

fn check(check: &mut Check, step: &Step) {
    let help = "write the bare name, or build the text in an `assign` step";
    for (key, mapping) in step.mappings() {
        for part in mapping.parts() {
            match part {
                Mapping::Name(text) if text.contains("{{") => {
                    check.error(step, step.mapping_nodes(key).1, "`{{ }}` is not filled in here", help)
                }
                Mapping::Literal(value) if value.as_str().is_some_and(|text| text.contains("{{")) => {
                    check.warn(step, step.mapping_nodes(key).1, "`{{ }}` in a literal is sent as it stands", help);
                }
                _ => {}
            }
        }
    }
}

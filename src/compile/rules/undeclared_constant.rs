use super::{Check, Level, Rule, Step};
use crate::model::Mapping;
use crate::source::spelling;

pub const RULE: Rule =
    Rule { step: Some(check), ..Rule::named("undeclared-constant", "A constant is used and not declared.") };

fn check(check: &mut Check, step: &Step) {
    let flow = check.flow;
    let hint = |path: &str| spelling::hint(path, flow.declared.constants.keys().map(String::as_str));
    for (key, mapping) in step.mappings() {
        for part in mapping.parts() {
            if let Mapping::Constant(path) = part
                && flow.constant(step, path).is_none()
            {
                check.warn(
                    step,
                    step.mapping_nodes(key).1,
                    format!("there is no constant `{path}`, so `{key}` is left out"),
                    hint(path),
                );
            }
        }
    }
    for read in step.reads().iter().filter(|read| !read.guarded) {
        if let Some(path) = read.path.strip_prefix("constants.").filter(|path| flow.constant(step, path).is_none()) {
            let span = check.span_of(read.node(step), read.path);
            check.report(Level::Warning, step, span, format!("there is no constant `{path}`"), hint(path));
        }
    }
}

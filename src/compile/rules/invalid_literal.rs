use super::{Check, Level, Rule, Step};
use crate::compile::Shape;
use crate::model::entity::Operation;
use crate::model::step::Kind;
use crate::model::{Expected, Offer};
use crate::source::{Span, spelling};
use crate::value::{Locale, Operator, Type, Value, split_path};

pub const RULE: Rule = Rule {
    step: Some(check),
    ..Rule::named("invalid-literal", "A fixed value or choice is outside its field's type or enum.")
};

fn check(check: &mut Check, step: &Step) {
    parameters(check, step);
    comparisons(check, step);
    let flow = check.flow;
    match &step.kind {
        Kind::Ask(ask) => {
            let Some(question) = flow.facts.questions.get(&ask.field) else { return };
            for (choice, node) in ask.choices.iter().zip(step.node.at("choices").items()) {
                fit(
                    check,
                    step,
                    Level::Error,
                    node.get("id").unwrap_or(node.at("value")).span,
                    &choice.value,
                    (&ask.field, &question.expected),
                );
            }
        }
        Kind::Switch(switch) => {
            let Some(expected) = expected_at(check, switch.value.source.trim()) else { return };
            for (case, _) in step.node.at("cases").entries() {
                fit(check, step, Level::Warning, case.span, &case.text().into(), (&switch.value.source, &expected));
            }
        }
        _ => {}
    }
}

fn parameters(check: &mut Check, step: &Step) {
    let (flow, app) = (check.flow, check.app);
    let Some((entity, operation)) =
        step.entity().and_then(|(name, operation)| Some((app.entities.get(name)?, operation)))
    else {
        return;
    };
    let one_of = |values: &[&str]| Expected {
        options: values.iter().map(|value| Offer::of((*value).into())).collect(),
        ..Expected::default()
    };
    for (key, mapping) in step.mappings() {
        let (key_node, value_node) = step.mapping_nodes(key);
        let operator = key.strip_prefix("filter.").or(key.strip_prefix("if.")).map_or("", |rest| split_path(rest).1);
        if operator.starts_with('$') && Operator::named(operator).is_none() {
            check.error(
                step,
                key_node,
                format!("unknown operator `{operator}`"),
                spelling::hint(operator, Operator::NAMES),
            );
        }
        let expected = match (operation, key.as_str(), operation.field_of(key).and_then(|name| entity.field(name))) {
            (Operation::List, "limit" | "skip", _) => {
                Expected { min: Some(0_i64.into()), ..Expected::of(Type::Integer) }
            }
            (Operation::Aggregate, "op", _) => one_of(&["count", "sum", "avg", "min", "max"]),
            (Operation::Availability, "kind", _) => one_of(&["dates", "slots", "validate"]),
            (Operation::Create, ..)
                if key == entity.status_field()
                    && let Some(initial) =
                        entity.state_machine.as_ref().and_then(|machine| machine.initial.as_deref()) =>
            {
                one_of(&[initial])
            }
            (.., Some(field)) if !key.contains('.') => field.expected.clone(),
            (.., Some(field)) if operator != "$contains" && !operation.stores() => {
                Expected { min: None, max: None, ..field.expected.clone() }
            }
            _ => continue,
        };
        for value in mapping
            .parts()
            .into_iter()
            .filter_map(|part| flow.fixed(step, part))
            .filter(|value| value.as_map().is_none())
        {
            let listed = if operator == "$in" { value.as_list_or_split() } else { vec![value.clone()] };
            listed.iter().for_each(|value| fit(check, step, Level::Error, value_node.span, value, (key, &expected)));
        }
    }
}

/// A test against text that the name can never hold.
fn comparisons(check: &mut Check, step: &Step) {
    for (key, used) in
        step.expressions().flat_map(|(key, expression)| expression.uses.iter().map(move |used| (key, used)))
    {
        if let Some((text, expected)) =
            used.compared_to.as_ref().and_then(|text| Some((text, expected_at(check, &used.path)?)))
        {
            let span = check.span_of(step.node.at(key), text);
            if expected.options.iter().all(|option| option.label != text) {
                fit(check, step, Level::Warning, span, &text.as_str().into(), (&used.path, &expected));
            }
        }
    }
}

/// The fixed set of values that a path can hold, if it has one.
fn expected_at(check: &Check, path: &str) -> Option<Expected> {
    let (facts, (root, rest)) = (&check.flow.facts, split_path(path));
    let expected = match (facts.shapes.get(root), facts.setters.get(root).map(Vec::as_slice)) {
        (Some(Shape::Record(entity) | Shape::List(entity)), _) => {
            check.app.entities.get(entity)?.field(rest)?.expected.clone()
        }
        (_, Some([only])) if rest.is_empty() => match &check.flow.steps[*only].kind {
            Kind::Ask(ask) if ask.field == root => Expected { options: ask.choices.clone(), ..Expected::default() },
            _ => return None,
        },
        _ => return None,
    };
    Some(expected).filter(|expected| !expected.options.is_empty())
}

fn fit(check: &mut Check, step: &Step, level: Level, span: Span, value: &Value, (name, expected): (&str, &Expected)) {
    let locale = Locale::default();
    // Whether a day or a month comes first depends on a setting, which is not known here.
    if let Some(why) = expected.accept(value, &locale).err().filter(|why| why.prompt != "ambiguous_date") {
        check.report(
            level,
            step,
            span,
            format!("`{}` is not a value of `{name}`", value.canonical()),
            why.explain(&locale),
        );
    }
}

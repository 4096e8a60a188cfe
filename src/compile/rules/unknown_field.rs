use super::{Check, Level, Rule, Step};
use crate::compile::App;
use crate::compile::{Shape, Tool};
use crate::model::entity::Operation;
use crate::model::step::Kind;
use crate::model::{Entity, is_reserved};
use crate::source::{Span, spelling};
use crate::value::{Value, split_path};

pub const RULE: Rule = Rule {
    step: Some(check),
    ..Rule::named("unknown-field", "A parameter, filter, choice field or path names a field that is not declared.")
};

fn check(check: &mut Check, step: &Step) {
    parameters(check, step);
    choice_fields(check, step);
    paths(check, step);
    other_paths(check, step);
}

fn field(check: &mut Check, step: &Step, span: Span, entity: &Entity, name: &str) {
    if !entity.has(name) && !is_reserved(name) {
        check.report(
            Level::Warning,
            step,
            span,
            format!("`{}` has no field `{name}`", entity.id),
            spelling::hint(name, entity.field_names()),
        );
    }
}

fn parameters(check: &mut Check, step: &Step) {
    let (app, flow) = (check.app, check.flow);
    let Some(tool) = &step.tool else { return };
    let entity = step.entity().and_then(|(name, operation)| Some((app.entities.get(name)?, operation)));
    let takes_fields = entity.is_some_and(|(_, operation)| operation.stores());
    let declared = if takes_fields || step.mappings().is_empty() { None } else { tool.parameters(app) };
    for (key, mapping) in step.mappings() {
        let (first, (key_node, value_node)) = (split_path(key).0, step.mapping_nodes(key));
        if let Some(declared) =
            declared.as_ref().filter(|names| !names.iter().any(|name| name == first) && !is_reserved(first))
        {
            // A stray parameter of a read would be a filter that silently does nothing.
            let level = if matches!(tool, Tool::Http(_)) { Level::Warning } else { Level::Error };
            let is_field =
                entity.is_some_and(|(entity, operation)| entity.has(first) && operation.controls().contains(&"filter"));
            let help = if is_field {
                format!("write `filter.{first}`")
            } else {
                spelling::hint(first, declared.iter().map(String::as_str))
            };
            check.report(level, step, key_node.span, format!("the tool has no parameter `{first}`"), help);
            continue;
        }
        let Some((entity, operation)) = entity else { continue };
        match (operation, key.as_str(), flow.fixed(step, mapping).and_then(Value::as_str)) {
            (Operation::List, "sort", Some(names)) | (Operation::Aggregate, "field" | "group_by", Some(names)) => {
                let names =
                    names.split(',').filter_map(|name| name.trim().trim_start_matches('-').split([' ', ':']).next());
                names.for_each(|name| field(check, step, value_node.span, entity, name));
            }
            _ => operation.field_of(key).into_iter().for_each(|name| field(check, step, key_node.span, entity, name)),
        }
    }
    let own_expand = step.node.get("constants").and_then(|constants| constants.get("expand"));
    if let (Some((entity, _)), Some(node), Some(expand)) = (entity, own_expand, flow.constant(step, "expand")) {
        for name in expand.names().into_iter().filter(|name| entity.relation_named(name).is_none()) {
            let help = spelling::hint(&name, entity.relations().map(|(field, _)| field.name.as_str()));
            check.warn(step, node, format!("`{}` has no relation `{name}` to expand", entity.id), help);
        }
    }
}

fn choice_fields(check: &mut Check, step: &Step) {
    let Kind::Ask(ask) = &step.kind else { return };
    let shape = ask.choices_from.as_ref().and_then(|from| check.flow.facts.shapes.get(from.trim_end_matches(".items")));
    let Some(entity) = shape.and_then(|shape| check.app.entities.get(shape.entity())) else { return };
    let single = ["title_field", "value_field", "description_field", "group_by"]
        .into_iter()
        .filter_map(|key| step.node.get(key));
    let filtered =
        step.node.get("choices_filter").map_or(&[][..], |filter| filter.entries()).iter().map(|(key, _)| key);
    for node in single.chain(step.node.at("title_fields").items()).chain(filtered) {
        node.text().into_iter().for_each(|name| field(check, step, node.span, entity, split_path(name).0));
    }
}

fn paths(check: &mut Check, step: &Step) {
    for read in step.reads() {
        let (root, rest) = split_path(read.path);
        let shape = check.flow.facts.shapes.get(root);
        let of_list = |name: &&str| {
            matches!(shape, Some(Shape::List(_)))
                && (["items", "total"].contains(name) || name.parse::<usize>().is_ok())
        };
        let name = rest.split('.').find(|name| !of_list(name)).unwrap_or_default();
        let Some(entity) = shape.and_then(|shape| check.app.entities.get(shape.entity())) else { continue };
        if !name.is_empty() && !entity.has(name) && entity.relation_named(name).is_none() {
            field(check, step, check.span_of(read.node(step), &format!(".{name}")), entity, name);
        }
    }
}

/// Paths into the settings, and into a pick, which is only an id.
fn other_paths(check: &mut Check, step: &Step) {
    let (app, flow) = (check.app, check.flow);
    let is_pick = |index: &usize| matches!(&flow.steps[*index].kind, Kind::Ask(ask) if ask.choices_from.is_some() && ask.value_field.is_none() && !ask.multiple);
    for read in step.reads() {
        let (root, name) = (read.root(), split_path(split_path(read.path).1).0);
        let (message, help) = match flow.facts.setters.get(root) {
            _ if name.is_empty() => continue,
            None if root == "settings"
                && !app.settings.contains_key(name)
                && !App::BUILT_IN_SETTINGS.contains(&name) =>
            {
                (format!("there is no setting `{name}`"), spelling::hint(name, app.settings.keys().map(String::as_str)))
            }
            Some(setters)
                if setters.iter().all(is_pick)
                    && flow.facts.shapes.contains_key(&format!("{root}_item"))
                    && !["id", "label"].contains(&name) =>
            {
                (
                    format!("`{root}` is the picked record's id, and has no `{name}`"),
                    format!("write `{root}_item.{name}`"),
                )
            }
            _ => continue,
        };
        check.report(Level::Warning, step, check.span_of(read.node(step), read.path), message, help);
    }
}

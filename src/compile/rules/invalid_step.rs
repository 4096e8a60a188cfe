use super::{Check, Rule, Step};
use crate::compile::{App, Tool};
use crate::model::entity::Operation;
use crate::model::step::{Execution, Kind};

pub const RULE: Rule = Rule { step: Some(check), ..Rule::named("invalid-step", "A step's keys do not fit together.") };

fn check(check: &mut Check, step: &Step) {
    let fault = match &step.kind {
        Kind::Ask(ask) if ask.question().is_none() => ("type", "the question has no text", "add a `message`"),
        Kind::Ask(ask) if !ask.choices.is_empty() && ask.choices_from.is_some() => {
            ("choices_from", "the question has two sets of choices", "keep `choices` or `choices_from`")
        }
        Kind::Ask(ask) if ask.field.contains('.') || !super::invalid_mapping::is_path(&ask.field) => {
            ("field", "this is not a variable's name", "use letters, digits and `_`")
        }
        Kind::Condition(_) if step.when.is_none() => ("type", "the condition has nothing to test", "add `when`"),
        Kind::Assign(assign) if step.node.get("value").is_some() == assign.expression.is_some() => {
            ("field", "an `assign` takes one source", "give `value` or `expression`")
        }
        Kind::Delay(delay) if delay.lengths().count() + usize::from(delay.until.is_some()) != 1 => {
            ("type", "a `delay` takes one length", "give `duration` or `until`")
        }
        Kind::Emit(emit) if App::is_lifecycle_event(&emit.event) => {
            ("event", "this name belongs to a run's own events", "use a name such as `order.packed`")
        }
        Kind::Tag(tag) if tag.tag.is_none() && tag.tags.is_empty() => ("type", "there is no tag to add", "add `tag`"),
        Kind::Parallel(parallel) if parallel.branches.is_empty() => {
            ("branches", "there are no branches", "add a branch with its steps")
        }
        Kind::Tool(tool) if tool.max_attempts == Some(0) => {
            ("max_attempts", "a step is tried at least once", "write 1 or more")
        }
        Kind::Agent(agent) if agent.max_attempts == Some(0) => {
            ("max_attempts", "a step is tried at least once", "write 1 or more")
        }
        Kind::Tool(tool) => match (&step.tool, tool.execution) {
            (Some(Tool::Entity(..) | Tool::Knowledge), Some(Execution::Http | Execution::Command))
            | (Some(Tool::Http(_)), Some(Execution::Command)) => {
                ("execution", "this tool does not run there", "remove `execution`; it follows from the tool")
            }
            (Some(Tool::Entity(name, Operation::Availability)), _)
                if check.app.entity(name).is_some_and(|entity| entity.availability.is_none()) =>
            {
                ("tool", "this entity declares no `availability`", "add `availability` to the entity")
            }
            _ => return,
        },
        _ => return,
    };
    check.error(step, step.node.at(fault.0), fault.1, fault.2);
}

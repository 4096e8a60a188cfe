//! The data flow of one flow. The engine, the validator and the index layout all work from it.

use std::collections::{HashMap, HashSet};

use super::graph::{reversed, spread};
use super::{App, Flow, Reading, Step};
use crate::model::entity::Operation;
use crate::model::step::Kind;
use crate::model::{BUILT_IN_NAMES, Expected, Field, Mapping, is_reserved};
use crate::value::{Type, Value, split_path};

/// What a variable holds, where it comes from an entity.
#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    Record(String),
    List(String),
}

impl Shape {
    pub fn entity(&self) -> &str {
        let (Self::Record(entity) | Self::List(entity)) = self;
        entity
    }
}

/// What is known about the answer to a question, or about a value given at launch.
#[derive(Clone, Debug, Default)]
pub struct Question {
    pub expected: Expected,
    /// It feeds only optional fields of a create.
    pub dispensable: bool,
    /// It names a record, so it is never remembered.
    pub names_record: bool,
    /// It feeds an entity that belongs to customers, and no other.
    pub about_customer: bool,
}

#[derive(Clone, Debug, Default)]
pub struct StepFacts {
    /// A `limit: 1` list whose one record is read.
    pub single: bool,
    /// The flow itself tests whether the list is empty.
    pub tested: bool,
    /// A list whose `total` may be read.
    pub counted: bool,
    /// A list, or a child's result, that reaches a write with no pick between.
    pub feeds_write: bool,
    /// One that reaches the flow's output, and so may reach a write of its caller.
    pub returned: bool,
    /// A list that only offers choices, and so can be dropped once they are shown.
    pub only_choices: bool,
    /// A read that `items_text` or a bare `complete` may show.
    pub shown: bool,
}

#[derive(Debug, Default)]
pub struct Facts {
    /// The steps that set each name.
    pub setters: HashMap<String, Vec<usize>>,
    /// The names that the flow works out itself, which resolve from the run's state alone.
    pub own: HashSet<String>,
    pub read: HashSet<String>,
    /// The entities whose records the flow, or a child of it, may update, delete or write under.
    pub rewritten: HashSet<String>,
    pub shapes: HashMap<String, Shape>,
    /// For every name that is asked for, or read and never set.
    pub questions: HashMap<String, Question>,
    pub steps: Vec<StepFacts>,
}

/// A parameter that a variable is mapped to.
struct Feed<'a> {
    step: &'a Step,
    key: &'a str,
}

impl Facts {
    pub(super) fn of(flow: &Flow, app: &App) -> Self {
        let mut facts = Self { steps: vec![StepFacts::default(); flow.steps.len()], ..Self::default() };
        flow.steps.iter().for_each(|step| facts.note_setter(step));
        let mut feeds: HashMap<&str, Vec<Feed>> = HashMap::new();
        let mut uses: HashMap<&str, Vec<(&str, Reading)>> = HashMap::new();
        for step in &flow.steps {
            for read in step.reads().iter().filter(|read| !read.bare_word || facts.setters.contains_key(read.root())) {
                uses.entry(read.root()).or_default().push((split_path(read.path).1, read.how));
                if let Reading::Mapped(key) = read.how {
                    feeds.entry(read.path).or_default().push(Feed { step, key });
                }
            }
            for name in implicit_reads(step, app) {
                uses.entry(name).or_default().push(("", Reading::Mapped(name)));
                feeds.entry(name).or_default().push(Feed { step, key: name });
            }
        }
        for used in [&flow.declared.title, &flow.declared.key].into_iter().flatten().flat_map(|template| &template.uses)
        {
            let (root, rest) = split_path(&used.path);
            uses.entry(root).or_default().push((rest, Reading::Printed));
        }
        let has_child = flow.steps.iter().any(|step| matches!(step.kind, Kind::Call(_)));
        let changes = flow
            .steps
            .iter()
            .filter_map(Step::entity)
            .filter(|(_, operation)| has_child || operation.writes() && operation.needs_id());
        facts.rewritten = changes.map(|(entity, _)| entity.to_owned()).collect();
        let written = flow.steps.iter().filter_map(Step::entity).filter(|(_, operation)| operation.writes());
        let parents = written.filter_map(|(entity, _)| app.entities.get(entity)).flat_map(|entity| entity.relations());
        facts.rewritten.extend(parents.map(|(_, target)| target.to_owned()));
        facts.read = uses.keys().map(|name| (*name).to_owned()).collect();
        let names = facts.setters.keys().chain(&facts.read).chain(flow.declared.inputs.iter().map(|input| &input.name));
        let open = names.filter(|name| {
            !facts.own.contains(*name) && !is_reserved(name) && !BUILT_IN_NAMES.contains(&name.as_str())
        });
        let question = |name: &String| {
            (name.clone(), question_for(name, feeds.get(name.as_str()).map_or(&[], Vec::as_slice), flow, app))
        };
        facts.questions = open.map(question).collect();
        facts.note_lists(flow, app, &uses);
        facts.note_shown(flow);
        facts
    }

    pub fn is_asked(&self, name: &str, flow: &Flow) -> bool {
        let asks = |index: &usize| matches!(&flow.steps[*index].kind, Kind::Ask(ask) if ask.field == name);
        self.setters.get(name).is_some_and(|steps| steps.iter().any(asks))
    }

    fn note_setter(&mut self, step: &Step) {
        let asked = matches!(step.kind, Kind::Ask(_));
        let mut names: Vec<String> = step.result().map(|(_, name)| name.to_owned()).into_iter().collect();
        names.extend(step.on_error().map(|_| "error".to_owned()));
        let listed = |path: &str| {
            self.shapes
                .get(path.trim().trim_end_matches(".items"))
                .map(|shape| Shape::Record(shape.entity().to_owned()))
        };
        let shaped = match (&step.kind, step.entity(), step.result()) {
            (Kind::ForEach(each), ..) => {
                names.push(each.item_name().to_owned());
                listed(&each.items.source).map(|shape| (each.item_name().to_owned(), shape))
            }
            (Kind::Ask(ask), ..) if !ask.multiple => {
                ask.choices_from.as_deref().and_then(listed).map(|shape| (format!("{}_item", ask.field), shape))
            }
            (_, Some((_, Operation::Aggregate | Operation::Availability)), _) => None,
            (_, Some((entity, Operation::List)), Some((_, name))) => {
                Some((name.to_owned(), Shape::List(entity.to_owned())))
            }
            (_, Some((entity, _)), Some((_, name))) => Some((name.to_owned(), Shape::Record(entity.to_owned()))),
            _ => None,
        };
        if !asked {
            self.own.extend(names.iter().cloned());
        }
        for name in names.into_iter().chain(step.derived_names()) {
            let shape = shaped.as_ref().filter(|(shaped, _)| *shaped == name).map(|(_, shape)| shape);
            // A name that is set to different things has no one shape.
            match shape.filter(|shape| !self.setters.contains_key(&name) || self.shapes.get(&name) == Some(shape)) {
                Some(shape) => self.shapes.insert(name.clone(), shape.clone()),
                None => self.shapes.remove(&name),
            };
            self.setters.entry(name).or_default().push(step.index);
        }
    }

    fn note_lists(&mut self, flow: &Flow, app: &App, uses: &HashMap<&str, Vec<(&str, Reading)>>) {
        let writes =
            |step: &Step| step.tool.as_ref().is_some_and(|tool| tool.writes(app)) || matches!(step.kind, Kind::Call(_));
        let (written, returned) = (
            self.names_that_reach(flow, &writes),
            self.names_that_reach(flow, &|step| matches!(step.kind, Kind::Complete(_))),
        );
        for (step, (_, name)) in flow.steps.iter().filter_map(|step| Some((step, step.result()?))) {
            let facts = &mut self.steps[step.index];
            (facts.feeds_write, facts.returned) = (written.contains(name), returned.contains(name));
        }
        let passes_everything = flow.steps.iter().any(|step| {
            step.tool.as_ref().is_some_and(|tool| step.input_map().is_none() && tool.parameters(app).is_none())
        });
        for step in flow.steps.iter().filter(|step| {
            matches!(step.entity(), Some((_, Operation::List | Operation::Aggregate | Operation::Availability)))
        }) {
            let Some((_, name)) = step.result() else { continue };
            let uses = uses.get(name).map_or(&[][..], Vec::as_slice);
            let is_field = |rest: &str| {
                !["", "items", "total"].contains(&split_path(rest).0) && split_path(rest).0.parse::<usize>().is_err()
            };
            let limit = flow.fixed_parameter(step, "limit").and_then(Value::as_integer);
            let has_total = step.entity().is_some_and(|(entity, operation)| {
                operation == Operation::List && app.entities.get(entity).is_some_and(|entity| entity.has("total"))
            });
            let reads_own_total =
                has_total && uses.iter().any(|(rest, how)| *rest == "total" && *how != Reading::Tested);
            let is_first = |(rest, _): &(&str, Reading)| rest.trim_start_matches("items.").starts_with("0.");
            let is_first_written = written.contains(name)
                && uses.iter().any(is_first)
                && uses.iter().all(|(_, how)| *how != Reading::Tested);
            let only_choices =
                step.parent.is_none() && !passes_everything && uses.iter().all(|(_, how)| *how == Reading::Choices);
            self.steps[step.index] = StepFacts {
                single: limit == Some(1)
                    && (uses.iter().any(|(rest, _)| is_field(rest)) || is_first_written || reads_own_total),
                tested: uses.iter().any(|(rest, how)| *how == Reading::Tested && ["", "items", "total"].contains(rest)),
                counted: !only_choices
                    && (step.parent.is_some()
                        || uses.iter().any(|(rest, how)| {
                            *rest == "total" || rest.is_empty() && matches!(how, Reading::Mapped(_))
                        })),
                only_choices,
                ..self.steps[step.index].clone()
            };
        }
    }

    /// The names whose values flow into the parameters of some steps, other than through a question.
    fn names_that_reach<'a>(&self, flow: &'a Flow, is_end: &dyn Fn(&Step) -> bool) -> HashSet<&'a str> {
        let sources = |step: &'a Step| {
            step.reads()
                .into_iter()
                .filter(|read| matches!(read.how, Reading::Mapped(_)) || step.tool.is_none())
                .map(|read| read.root())
        };
        let mapped = |step: &'a Step| {
            step.reads().into_iter().filter(|read| matches!(read.how, Reading::Mapped(_))).map(|read| read.root())
        };
        let mut pending: Vec<&str> = flow.steps.iter().filter(|step| is_end(step)).flat_map(mapped).collect();
        let mut reached = HashSet::new();
        while let Some(name) = pending.pop() {
            if reached.insert(name) {
                let setters = self.setters.get(name).into_iter().flatten().map(|index| &flow.steps[*index]);
                for step in setters.filter(|step| !matches!(step.kind, Kind::Ask(_))) {
                    pending.extend(sources(step));
                    // The output of a loop or of branches holds whatever their steps set.
                    let inner =
                        flow.steps[step.index + 1..].iter().take_while(|inner| inner.parent >= Some(step.index));
                    let is_output = step.result().is_some_and(|(_, output)| output == name);
                    pending.extend(inner.filter(|_| is_output).filter_map(|inner| Some(inner.result()?.1)));
                }
            }
        }
        reached
    }

    fn note_shown(&mut self, flow: &Flow) {
        let successors = flow.successors();
        let before = reversed(&successors);
        let always =
            |index: usize, test: fn(&Step) -> bool| flow.steps[index].when.is_none() && test(&flow.steps[index]);
        let speaks = |step: &Step| matches!(step.kind, Kind::Message(_) | Kind::Ask(_));
        let prints = flow.steps.iter().filter(|step| {
            self.read.contains("items_text") && step.reads().iter().any(|read| read.root() == "items_text")
        });
        let ends_bare = flow
            .steps
            .iter()
            .filter(|step| matches!(&step.kind, Kind::Complete(complete) if complete.message.is_none()));
        let printed = spread(&before, prints.map(|step| step.index), |_| true);
        let unmentioned = spread(&before, ends_bare.map(|step| step.index), |index| !always(index, speaks));
        for (index, facts) in self.steps.iter_mut().enumerate() {
            facts.shown =
                successors[index].iter().any(|next| printed[*next] || unmentioned[*next] && !always(*next, speaks));
        }
    }
}

/// The names that a step reads without writing them down: a tool's own parameters if it has no `input_map`,
/// and an agent's.
fn implicit_reads<'a>(step: &'a Step, app: &'a App) -> Vec<&'a str> {
    match (&step.kind, &step.tool) {
        (Kind::Agent(step), _) => app
            .agents
            .get(&step.agent)
            .iter()
            .flat_map(|agent| &agent.parameters)
            .map(|input| input.name.as_str())
            .collect(),
        (_, Some(super::Tool::Http(name))) if step.input_map().is_none() => {
            app.tools.get(name).map(|tool| tool.parameters()).unwrap_or_default()
        }
        (_, Some(super::Tool::Entity(name, operation))) if step.input_map().is_none() => {
            let fields =
                app.entities.get(name).filter(|_| operation.stores()).into_iter().flat_map(|entity| &entity.fields);
            fields.map(|field| field.name.as_str()).chain(operation.needs_id().then_some("id")).collect()
        }
        _ => Vec::new(),
    }
}

fn question_for(name: &str, feeds: &[Feed], flow: &Flow, app: &App) -> Question {
    let field_of = |feed: &Feed| -> Option<&Field> {
        let (entity, operation) = feed.step.entity()?;
        let whole = feed
            .step
            .input_map()
            .and_then(|(_, map)| map.get(feed.key))
            .is_none_or(|mapping| matches!(mapping, Mapping::Name(_)));
        let partial = feed.key.ends_with("$contains")
            || feed.key.ends_with("$in")
            || operation.stores() && feed.key.contains('.');
        app.entities.get(entity)?.field(operation.field_of(feed.key).filter(|_| whole && !partial)?)
    };
    let control = |feed: &Feed| match (feed.step.entity()?.1, feed.key) {
        (Operation::Availability, "date") => Some(Type::Date),
        (Operation::Availability, "time") => Some(Type::Time),
        (Operation::Availability, "at") => Some(Type::Datetime),
        (Operation::List, "limit" | "skip") | (Operation::Availability, "duration_minutes") => Some(Type::Integer),
        _ => None,
    };
    let input = flow.declared.inputs.iter().find(|input| input.name == name).map(|input| input.expected());
    let fields = feeds.iter().filter_map(field_of).map(|field| field.expected.clone());
    let others = feeds.iter().filter_map(control).chain(app.slot(name).map(|slot| slot.kind)).map(Expected::of);
    // A `time` string that makes a record's instant has to be a time.
    let makes_instant = |feed: &Feed| {
        feed.key == "time"
            && feed.step.entity().is_some_and(|(entity, _)| {
                app.entities.get(entity).is_some_and(|entity| entity.instant_field().is_some())
            })
    };
    let candidates: Vec<Expected> = input
        .into_iter()
        .chain(fields)
        .chain(others)
        .chain(feeds.iter().any(makes_instant).then(|| Expected::of(Type::Time)))
        .collect();
    let exact = candidates.iter().find(|expected| expected.kind != Type::String || !expected.options.is_empty());
    let expected = exact.or(candidates.first()).cloned().unwrap_or_default();
    let entity_of = |feed: &Feed| app.entities.get(feed.step.entity()?.0);
    let optional = |feed: &Feed| {
        matches!(feed.step.entity(), Some((_, Operation::Create))) && field_of(feed).is_none_or(|field| !field.required)
    };
    Question {
        names_record: expected.kind == Type::Relation || feeds.iter().any(|feed| feed.key == "id"),
        dispensable: !feeds.is_empty() && feeds.iter().all(optional),
        about_customer: !feeds.is_empty()
            && feeds.iter().all(|feed| entity_of(feed).is_some_and(|entity| entity.owned)),
        expected,
    }
}

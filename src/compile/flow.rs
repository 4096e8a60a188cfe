use std::collections::HashMap;
use std::sync::Arc;

use super::{App, Facts, Tool};
use crate::model::entity::Operation;
use crate::model::flow::{Declared, TriggerKind};
use crate::model::step::Kind;
use crate::model::{InputMap, Mapping, Surface, fixed_at};
use crate::source::{Diagnostic, Node, Reader, SourceFile, limits, spelling};
use crate::value::{Expression, Value};

/// A flow with its steps in one list, nested ones after their parent, and what is known about them.
#[derive(Debug)]
pub struct Flow {
    pub declared: Declared,
    pub steps: Vec<Step>,
    /// Who may run it; the first is the default.
    pub surfaces: Vec<Surface>,
    /// Its own phrases and those of the manifest's triggers.
    pub intents: Vec<String>,
    pub facts: Facts,
    pub file: Arc<SourceFile>,
    pub node: Node,
    by_id: HashMap<String, usize>,
}

#[derive(Debug)]
pub struct Step {
    pub index: usize,
    pub id: String,
    pub kind: Kind,
    pub when: Option<Expression>,
    pub next: Option<String>,
    /// The step written below it in the same list.
    pub below: Option<usize>,
    /// The first step of the list that it is in. A jump stays inside its list.
    pub block: usize,
    pub parent: Option<usize>,
    /// The first step of each list that it holds, with the branch's name.
    pub blocks: Vec<(String, Option<usize>)>,
    pub tool: Option<Tool>,
    pub node: Node,
}

impl Flow {
    /// Reads a flow, and analyses it as far as it can be read.
    pub(super) fn load(file: &Arc<SourceFile>, app: &App, findings: &mut Vec<Diagnostic>) -> Option<Self> {
        let reader = Reader::new(file);
        let node = reader.parse();
        let declared = node.as_ref().and_then(|node| reader.read::<Declared>(node));
        findings.extend(reader.take_findings());
        let mut loader = Loader { reader, app, steps: Vec::new(), findings };
        if let Some(steps) = node.as_ref().and_then(|node| node.get("steps")) {
            loader.block(steps, None);
        }
        let (steps, node, mut declared) = (loader.steps, node?, declared?);
        if declared.id.is_empty() {
            declared.id = file.stem().to_owned();
        }
        let triggers = app.triggers().iter().filter(|trigger| trigger.workflow == declared.id);
        let intents: Vec<String> =
            declared.intents.iter().chain(triggers.flat_map(|trigger| &trigger.matching.intents)).cloned().collect();
        let surfaces = match (&declared.surfaces[..], intents.is_empty()) {
            ([], true) => vec![Surface::Staff],
            ([], false) => vec![Surface::Customer, Surface::Staff],
            (given, _) => given.to_vec(),
        };
        let by_id = steps.iter().rev().map(|step| (step.id.clone(), step.index)).collect();
        let mut flow =
            Self { declared, steps, surfaces, intents, facts: Facts::default(), file: file.clone(), node, by_id };
        flow.facts = Facts::of(&flow, app);
        Some(flow)
    }

    pub fn id(&self) -> &str {
        &self.declared.id
    }

    pub fn name(&self) -> &str {
        self.declared.name.as_deref().unwrap_or(self.id())
    }

    pub fn step_named(&self, id: &str) -> Option<&Step> {
        self.by_id.get(id).map(|index| &self.steps[*index])
    }

    pub fn is_conversation(&self) -> bool {
        self.declared.trigger.kind == TriggerKind::Conversation
    }

    /// Whether someone on `surface` can start it by asking.
    pub fn is_offered_on(&self, surface: Surface) -> bool {
        self.declared.enabled && self.is_conversation() && self.surfaces.contains(&surface)
    }

    pub fn line_of(&self, step: &Step) -> usize {
        self.file.position(step.node.span.start).0
    }

    /// A constant as `step` sees it: its own, else the flow's.
    pub fn constant<'a>(&'a self, step: &'a Step, path: &str) -> Option<&'a Value> {
        let own = if let Kind::Tool(tool) = &step.kind { fixed_at(&tool.constants, path) } else { None };
        own.or_else(|| fixed_at(&self.declared.constants, path))
    }

    /// The value of a mapping that is the same on every run.
    pub fn fixed<'a>(&'a self, step: &'a Step, mapping: &'a Mapping) -> Option<&'a Value> {
        match mapping {
            Mapping::Literal(value) => Some(value),
            Mapping::Constant(path) => self.constant(step, path),
            _ => None,
        }
    }

    pub fn fixed_parameter<'a>(&'a self, step: &'a Step, key: &str) -> Option<&'a Value> {
        self.fixed(step, step.input_map()?.1.get(key)?)
    }
}

impl Step {
    /// The entity and the operation, if it is an entity tool.
    pub fn entity(&self) -> Option<(&str, Operation)> {
        if let Some(Tool::Entity(entity, operation)) = &self.tool { Some((entity, *operation)) } else { None }
    }

    /// The step's map of sources, with the key that it stands under.
    pub fn input_map(&self) -> Option<(&'static str, &InputMap)> {
        let (key, map) = match &self.kind {
            Kind::Tool(tool) => ("input_map", &tool.input_map),
            Kind::Call(call) => ("input_map", &call.input_map),
            Kind::Ask(ask) => ("choices_filter", &ask.choices_filter),
            Kind::Complete(complete) => ("output", &complete.output),
            Kind::Approval(approval) => ("payload", &approval.payload),
            Kind::Emit(emit) => ("payload", &emit.payload),
            Kind::Wait(wait) => ("match", &wait.matching),
            _ => return None,
        };
        Some((key, map.as_ref()?))
    }

    pub fn mappings(&self) -> &[(String, Mapping)] {
        self.input_map().map_or(&[], |(_, map)| &map.0)
    }

    /// The key and the value of a mapping, whether it is written dotted or nested.
    pub fn mapping_nodes(&self, key: &str) -> (&Node, &Node) {
        let (mut node, mut rest) = (self.node.at(self.input_map().map_or("", |(under, _)| under)), key);
        while node.get(rest).is_none()
            && let Some((first, tail)) = rest.split_once('.')
        {
            (node, rest) = (node.at(first), tail);
        }
        (node.key(rest), node.at(rest))
    }

    pub fn on_error(&self) -> Option<&str> {
        match &self.kind {
            Kind::Tool(step) => step.on_error.as_deref(),
            Kind::Call(step) => step.on_error.as_deref(),
            Kind::Agent(step) => step.on_error.as_deref(),
            Kind::Parallel(step) => step.on_error.as_deref(),
            Kind::Challenge(step) => step.on_error.as_deref(),
            _ => None,
        }
    }
}

struct Loader<'a> {
    reader: Reader,
    app: &'a App,
    steps: Vec<Step>,
    findings: &'a mut Vec<Diagnostic>,
}

impl Loader<'_> {
    /// Adds a list of steps, and gives the index of the first.
    fn block(&mut self, list: &Node, parent: Option<usize>) -> Option<usize> {
        let (first, mut above) = (self.steps.len(), None::<usize>);
        if list.items().is_empty() {
            self.report(
                list,
                "invalid-value",
                "expected a list of steps".to_owned(),
                "add a step with an `id` and a `type`",
            );
        }
        for node in list.items() {
            let index = self.steps.len();
            if index == limits::STEPS_PER_TURN {
                self.report(node, "limit", format!("a flow may have {index} steps"), "split it with `call` steps");
                break;
            }
            if let Some(above) = above.replace(index) {
                self.steps[above].below = Some(index);
            }
            let step = self.step(node, index, first, parent);
            let nested: Vec<(&str, &Node)> = match &step.kind {
                Kind::ForEach(_) => vec![("", node.at("steps"))],
                Kind::Parallel(_) => node
                    .at("branches")
                    .entries()
                    .iter()
                    .map(|(name, steps)| (name.text().unwrap_or_default(), steps))
                    .collect(),
                _ => Vec::new(),
            };
            self.steps.push(step);
            self.steps[index].blocks =
                nested.into_iter().map(|(name, steps)| (name.to_owned(), self.block(steps, Some(index)))).collect();
        }
        above.map(|_| first)
    }

    fn step(&mut self, node: &Node, index: usize, block: usize, parent: Option<usize>) -> Step {
        let text = |key: &str| node.get(key).and_then(|value| self.reader.read::<String>(value));
        let (id, name, when, next) = (text("id"), text("type"), text("when").map(Expression::from), text("next"));
        for key in ["id", "type"].into_iter().filter(|key| node.get(key).is_none()) {
            let near = node
                .entries()
                .iter()
                .map(|(written, _)| written)
                .find(|written| spelling::nearest(written.text().unwrap_or_default(), [key]).is_some());
            self.reader.error(
                "missing-key",
                near.unwrap_or(node).span,
                format!("the step has no `{key}`"),
                format!("add `{key}`"),
            );
        }
        if let Some(name) = name.as_deref().filter(|name| !Kind::NAMES.contains(name)) {
            let help = spelling::hint(name, Kind::NAMES.iter().copied());
            self.reader.error("invalid-value", node.at("type").span, format!("unknown step type `{name}`"), help);
        }
        let kind = name.and_then(|name| Kind::read(&name, node, &self.reader)).unwrap_or(Kind::Unreadable);
        self.findings
            .extend(self.reader.take_findings().into_iter().map(|finding| Diagnostic { step: id.clone(), ..finding }));
        let tool = if let Kind::Tool(step) = &kind { Tool::named(&step.tool, step.execution, self.app) } else { None };
        let (id, node) = (id.unwrap_or_default(), node.clone());
        Step { index, id, kind, when, next, below: None, block, parent, blocks: Vec::new(), tool, node }
    }

    fn report(&mut self, node: &Node, rule: &'static str, message: String, help: &str) {
        self.findings.push(Diagnostic::error(rule, &self.reader.file, node.span, message, help));
    }
}

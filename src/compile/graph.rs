//! Where each step can lead.

use super::{Flow, Step};
use crate::model::step::Kind;
use crate::source::Node;

/// A step's name, where another step uses it to jump.
pub struct Jump<'a> {
    pub label: &'a str,
    pub target: &'a str,
    pub node: &'a Node,
}

/// A way out of a step.
pub struct Edge<'a> {
    /// Empty for the ordinary way on.
    pub label: &'a str,
    /// `None` is the end of the step's list.
    pub to: Option<usize>,
    /// Whether the step has set its variables when it is left this way.
    pub succeeded: bool,
}

impl Step {
    pub fn jumps<'a>(&'a self) -> Vec<Jump<'a>> {
        let jump = |label: &'a str, target: Option<&'a str>| {
            target.map(|target| Jump { label, target, node: self.node.at(label) })
        };
        let mut jumps: Vec<Jump> =
            [jump("next", self.next.as_deref()), jump("on_error", self.on_error())].into_iter().flatten().collect();
        match &self.kind {
            Kind::Condition(step) => jumps
                .extend(jump("then", step.then.as_deref()).into_iter().chain(jump("else", step.otherwise.as_deref()))),
            Kind::Switch(step) => {
                let cases = step.cases.iter().zip(self.node.at("cases").entries());
                jumps.extend(cases.map(|((label, target), (_, node))| Jump { label, target, node }));
                jumps.extend(jump("default", Some(&step.default)));
            }
            Kind::Approval(step) => {
                jumps.extend(jump("on_reject", step.on_reject.as_deref().filter(|to| *to != "continue")))
            }
            Kind::Wait(step) => jumps.extend(jump("on_timeout", step.on_timeout.as_deref())),
            _ => {}
        }
        jumps
    }
}

impl Flow {
    /// The step that `target` names, if `from` may jump to it.
    pub fn target(&self, from: &Step, target: &str) -> Option<usize> {
        self.step_named(target).filter(|step| step.block == from.block).map(|step| step.index)
    }

    /// The step that ordinarily follows. A step that is skipped goes to the one below it instead.
    pub fn after(&self, step: &Step) -> Option<usize> {
        step.next.as_ref().map_or(step.below, |next| self.target(step, next))
    }

    pub fn edges<'a>(&self, step: &'a Step) -> Vec<Edge<'a>> {
        let edge = |label, to, succeeded| Edge { label, to, succeeded };
        if let Kind::Condition(condition) = &step.kind {
            let fixed = step.when.as_ref().and_then(|when| when.fixed());
            let arms = [("then", &condition.then, true), ("else", &condition.otherwise, false)];
            let to =
                |target: &Option<String>| target.as_ref().map_or(self.after(step), |target| self.target(step, target));
            return arms
                .into_iter()
                .filter(|(.., taken)| fixed != Some(!taken))
                .map(|(label, target, _)| edge(label, to(target), true))
                .collect();
        }
        let goes_on = !matches!(step.kind, Kind::Complete(_) | Kind::Fail(_) | Kind::Switch(_));
        let mut edges: Vec<Edge> = goes_on.then(|| edge("", self.after(step), true)).into_iter().collect();
        for jump in step.jumps().into_iter().skip(usize::from(step.next.is_some())) {
            edges.push(edge(
                jump.label,
                self.target(step, jump.target),
                !["on_error", "on_timeout"].contains(&jump.label),
            ));
        }
        edges.extend(step.when.as_ref().map(|_| edge("skipped", step.below, false)));
        edges
    }

    /// Whether every step was read and every jump resolves, so that paths through the flow mean something.
    pub fn is_whole(&self) -> bool {
        self.steps.iter().all(|step| {
            let is_named = self.step_named(&step.id).is_some_and(|named| named.index == step.index);
            is_named
                && !matches!(step.kind, Kind::Unreadable)
                && step.jumps().iter().all(|jump| self.target(step, jump.target).is_some())
        })
    }

    /// For each step, the steps that can run straight after it, across the borders of nested lists too.
    pub fn successors(&self) -> Vec<Vec<usize>> {
        let mut all: Vec<Vec<usize>> = Vec::with_capacity(self.steps.len());
        for step in &self.steps {
            let leaves = |edge: &Edge| edge.to.or(step.parent);
            all.push(
                self.edges(step)
                    .iter()
                    .filter_map(leaves)
                    .chain(step.blocks.iter().filter_map(|(_, first)| *first))
                    .collect(),
            );
        }
        all
    }
}

/// Marks every step that can be reached from `starts`, going on from a step only where `passes` allows.
pub fn spread(
    links: &[Vec<usize>],
    starts: impl IntoIterator<Item = usize>,
    passes: impl Fn(usize) -> bool,
) -> Vec<bool> {
    let mut reached = vec![false; links.len()];
    let mut pending: Vec<usize> = starts.into_iter().filter(|start| *start < links.len()).collect();
    while let Some(step) = pending.pop() {
        if !std::mem::replace(&mut reached[step], true) && passes(step) {
            pending.extend(&links[step]);
        }
    }
    reached
}

pub fn reversed(links: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut reversed = vec![Vec::new(); links.len()];
    links.iter().enumerate().for_each(|(from, targets)| targets.iter().for_each(|to| reversed[*to].push(from)));
    reversed
}

//! Which names are set, on every path or on some, when a step is reached.

use std::collections::{BTreeSet, HashMap};

use super::{Flow, Step};
use crate::model::step::Kind;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Assigned {
    Never,
    Sometimes,
    Always,
}

/// One bit a name.
#[derive(Clone, PartialEq)]
struct Set {
    always: Vec<u64>,
    sometimes: Vec<u64>,
}

impl Set {
    fn add(&mut self, bit: usize) {
        self.always[bit / 64] |= 1 << (bit % 64);
        self.sometimes[bit / 64] |= 1 << (bit % 64);
    }

    fn combine(&mut self, other: &Self, always: fn(u64, u64) -> u64) {
        self.always.iter_mut().zip(&other.always).for_each(|(word, other)| *word = always(*word, *other));
        self.sometimes.iter_mut().zip(&other.sometimes).for_each(|(word, other)| *word |= other);
    }

    /// Meets another path, and says whether that changed anything.
    fn meet(known: &mut Option<Self>, path: &Self) -> bool {
        let before = known.clone();
        known.get_or_insert_with(|| path.clone()).combine(path, |a, b| a & b);
        *known != before
    }

    fn has(&self, bit: usize) -> Assigned {
        let is_in = |words: &[u64]| words[bit / 64] >> (bit % 64) & 1 == 1;
        if is_in(&self.always) {
            Assigned::Always
        } else if is_in(&self.sometimes) {
            Assigned::Sometimes
        } else {
            Assigned::Never
        }
    }
}

/// Nothing is ever unset, so each list of steps is worked out on its own, and a step adds what its parents had.
pub struct Assignment<'a> {
    flow: &'a Flow,
    bits: HashMap<&'a str, usize>,
    /// By step; `None` if its list cannot reach it.
    before: Vec<Option<Set>>,
    /// By the first step of a list.
    at_end: HashMap<usize, Set>,
}

impl<'a> Assignment<'a> {
    pub fn of(flow: &'a Flow) -> Self {
        let names = flow.facts.setters.keys().filter(|name| flow.facts.read.contains(*name));
        let bits: HashMap<&str, usize> = names.enumerate().map(|(bit, name)| (name.as_str(), bit)).collect();
        let mut this = Self { flow, bits, before: vec![None; flow.steps.len()], at_end: HashMap::new() };
        flow.steps.iter().rev().filter(|step| step.block == step.index).for_each(|step| this.settle_block(step.index));
        this
    }

    fn settle_block(&mut self, first: usize) {
        let none = vec![0; self.bits.len().div_ceil(64)];
        self.before[first] = Some(Set { always: none.clone(), sometimes: none });
        let (mut pending, mut at_end) = (BTreeSet::from([first]), None);
        while let Some(index) = pending.pop_first() {
            let step = &self.flow.steps[index];
            let Some(mut failed) = self.before[index].clone() else { continue };
            let done = self.after(step, failed.clone());
            step.on_error().and(self.bits.get("error")).into_iter().for_each(|bit| failed.add(*bit));
            for edge in self.flow.edges(step) {
                let known = edge.to.map_or(&mut at_end, |to| &mut self.before[to]);
                if Set::meet(known, if edge.succeeded { &done } else { &failed }) {
                    pending.extend(edge.to);
                }
            }
        }
        self.at_end.extend(at_end.map(|set| (first, set)));
    }

    fn after(&self, step: &Step, mut set: Set) -> Set {
        let derived = step.derived_names();
        let names = step.result().map(|(_, name)| name).into_iter().chain(derived.iter().map(String::as_str));
        names.filter_map(|name| self.bits.get(name)).for_each(|bit| set.add(*bit));
        for inner in step.blocks.iter().filter_map(|(_, first)| self.at_end.get(first.as_ref()?)) {
            set.combine(inner, if matches!(step.kind, Kind::Parallel(_)) { |a, b| a | b } else { |a, _| a });
        }
        set
    }

    /// `None` if the step is never reached.
    pub fn at(&self, step: &Step, name: &str) -> Option<Assigned> {
        let bit = *self.bits.get(name)?;
        let own = self.before[step.index].as_ref()?.has(bit);
        let Some(parent) = step.parent.map(|parent| &self.flow.steps[parent]) else { return Some(own) };
        let from_loop = match &parent.kind {
            Kind::ForEach(each) if each.item_name() == name => Assigned::Always,
            Kind::ForEach(_) if self.at_end.get(&step.block).is_some_and(|end| end.has(bit) != Assigned::Never) => {
                Assigned::Sometimes
            }
            _ => Assigned::Never,
        };
        [own, from_loop, self.at(parent, name)?].into_iter().reduce(|a, b| if a > b { a } else { b })
    }
}

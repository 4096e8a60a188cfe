//! Loops, parallel branches and child runs.

use super::fault::Fault;
use super::machine::{Machine, Next, Stepped};
use super::run::{Frame, Loop};
use super::tool::Resolved;
use super::{Caller, Ending, Status, Var, Wait, WaitKind, launch};
use crate::compile::Step;
use crate::model::step::{Call, ForEach, Kind};
use crate::source::limits;
use crate::trust::Source;
use crate::value::{Duration, Map, Text, Value, split_path};

/// How many rounds' results are stored together.
const CHUNK: usize = 64;

impl<'a> Machine<'a> {
    /// The current frame has run out of steps: in a loop's body, in a branch, or in the flow.
    pub fn end_of_list(&mut self) -> Stepped {
        if let Some(step) = self.frame().loops.last().and_then(|open| self.env.flow.step_named(&open.step)) {
            self.end_round(step);
            return Ok(self.next_round(step));
        }
        let Some(parent) = self.frame().parent.clone() else { return self.end(Status::Completed, None) };
        self.frame_mut().wait = Some(Wait { id: Text::default(), kind: WaitKind::Done, deadline: None });
        let is_done = |frame: &Frame| frame.wait.as_ref().is_some_and(|wait| matches!(wait.kind, WaitKind::Done));
        if self.run.frames.iter().filter(|frame| frame.parent.as_ref() == Some(&parent)).all(is_done) {
            self.current = self.run.frames.iter().position(|frame| frame.path == parent).unwrap_or(0);
            return Ok(self.join());
        }
        Ok(Next::Stay)
    }

    pub fn enter_loop(&mut self, step: &'a Step, each: &'a ForEach) -> Stepped {
        let list = self.evaluate(&each.items)?;
        if list.as_items().is_none() && !list.is_null() {
            return Err(Fault::new(format!("`{}` is not a list", each.items.source)));
        }
        let is_cut = |name: &str| self.var(name).is_some_and(|var| var.value.get("more").is_some_and(Value::is_true));
        let is_unbounded = |read: &Step| read.mappings().iter().all(|(key, _)| key != "limit");
        if let Some((name, _)) = self.list_of(each).filter(|(name, read)| is_cut(name) && is_unbounded(read)) {
            return Err(Fault::new(format!("`{name}` was cut short by the default limit; give its step a `limit`")));
        }
        let items = self.derived(list, &each.items.uses, step);
        self.frame_mut().loops.push(Loop {
            step: step.id.as_str().into(),
            items,
            index: 0,
            results: Vec::new(),
            set: Vec::new(),
        });
        Ok(self.next_round(step))
    }

    /// The variable that a loop goes through, and the step that read it, if it holds records.
    fn list_of(&self, each: &'a ForEach) -> Option<(&'a str, &'a Step)> {
        let name = split_path(&each.items.uses.first()?.path).0;
        Some((name, self.producer_of(name)?))
    }

    fn next_round(&mut self, step: &'a Step) -> Next {
        let (Kind::ForEach(each), Some(open)) = (&step.kind, self.frame().loops.last()) else { return Next::On };
        if let Some(item) = open.items.value.as_items().and_then(|items| items.get(open.index)) {
            let var = Var { value: item.clone(), part: None, ..open.items.clone() };
            let is_own_work = var.value.get("id").and_then(Value::as_str).is_some_and(|id| self.written.contains(id));
            if let Some((_, read)) = self.list_of(each).filter(|_| !is_own_work) {
                self.note_filtered(read, &var.value, [].into_iter());
            }
            self.forget_last_round(step);
            self.set(each.item_name(), var);
            self.go_to(step.blocks.first().and_then(|(_, first)| *first));
            return Next::Stay;
        }
        let chunks = self.frame_mut().loops.pop().map(|open| open.results).unwrap_or_default();
        let results: Vec<Value> =
            chunks.iter().flat_map(|chunk| chunk.value.as_items().unwrap_or_default()).cloned().collect();
        self.go_to(Some(step.index));
        self.set_result(step, results.into(), Source::Assigned, Vec::new());
        Next::On
    }

    /// Empties the answers and results of a loop's steps, so that a step which this round skips leaves none behind.
    /// What was assigned stays, for a running total.
    fn forget_last_round(&mut self, each: &Step) {
        let flow = self.env.flow;
        let is_inside = |step: &Step| {
            std::iter::successors(step.parent, |index| flow.steps[*index].parent).any(|index| index == each.index)
        };
        let is_stale = |var: &Var| {
            !var.value.is_null()
                && flow
                    .step_named(&var.from)
                    .is_some_and(|step| is_inside(step) && !matches!(step.kind, Kind::Assign(_)))
        };
        let frame = self.frame_mut();
        for (name, var) in frame.vars.iter_mut().filter(|(name, var)| *name != super::run::SERVED && is_stale(var)) {
            let before = std::mem::replace(var, Var { value: Value::Null, part: None, ..var.clone() });
            frame.trail.last_mut().map(|mark| mark.undo.entry(name.clone()).or_insert(Some(before)));
        }
    }

    fn end_round(&mut self, step: &Step) {
        let frame = &mut self.run.frames[self.current];
        let depth = frame.loops.len();
        frame.trail.iter_mut().filter(|mark| mark.depth >= depth).for_each(|mark| mark.sealed = true);
        let Some(open) = frame.loops.last_mut() else { return };
        let set = std::mem::take(&mut open.set);
        open.index += 1;
        if step.result().is_some() {
            let round: Map = set
                .iter()
                .filter(|name| !name.starts_with('$'))
                .filter_map(|name| Some((name.clone(), frame.vars.get(name)?.value.clone())))
                .collect();
            match open.results.last_mut() {
                Some(Var { value: Value::List(chunk), .. }) if chunk.len() < CHUNK => {
                    std::sync::Arc::make_mut(chunk).push(round.into())
                }
                _ => open.results.push(Var::new(vec![Value::from(round)], Source::Assigned, "")),
            }
            open.results.last_mut().into_iter().for_each(|chunk| chunk.part = None);
        }
        // What one round saw of its records has no bearing on the next, and would pile up.
        for name in &set {
            frame.vars.get(name).and_then(|var| var.value.get("id")?.as_str()).map(|id| self.run.seen.remove(id));
        }
    }

    pub fn branch(&mut self, step: &Step) -> Next {
        let (visit, parent) = (self.count_visit(), self.frame().path.clone());
        for (name, first) in &step.blocks {
            let at = first.map(|first| Text::from(&self.env.flow.steps[first].id));
            let path = format!("{parent}{}.{visit}.{name}/", step.id).into();
            self.run.frames.push(Frame { path, parent: Some(parent.clone()), at, ..Frame::default() });
        }
        self.wait_for(WaitKind::Join, None)
    }

    /// Takes out the current frame's branches, and theirs.
    pub fn drop_branches(&mut self) -> Vec<Frame> {
        let path = self.frame().path.clone();
        let is_branch = |frame: &Frame| frame.path != path && frame.path.starts_with(path.as_str());
        self.abandon_calls(is_branch);
        let dropped = self.run.frames.extract_if(.., |frame| is_branch(frame)).collect();
        self.current = self.run.frames.iter().position(|frame| frame.path == path).unwrap_or(0);
        dropped
    }

    /// The branches' variables become the parent's; where two set one name, the one written last wins.
    fn join(&mut self) -> Next {
        let (branches, Some(step)) = (self.drop_branches(), self.at()) else { return Next::On };
        let mut output = Map::new();
        for ((name, _), branch) in step.blocks.iter().zip(branches) {
            let visible = branch.vars.iter().filter(|(name, _)| !name.starts_with('$'));
            output.insert(name, visible.map(|(name, var)| (name.clone(), var.value.clone())).collect::<Map>());
            branch.vars.into_iter().for_each(|(name, var)| self.replace(&name, Some(var)));
        }
        self.set_result(step, output.into(), Source::Assigned, Vec::new());
        Next::On
    }

    pub fn call_flow(&mut self, step: &Step, call: &Call) -> Stepped {
        let given =
            step.mappings().iter().filter_map(|(key, mapping)| self.mapped(step, key, mapping, false)).collect();
        let mut resolved = Resolved { given, omitted: Vec::new() };
        if let Some(question) = self.confirmation(step, true, &mut resolved) {
            return self.put(question);
        }
        let mut inputs = Map::new();
        resolved.given.into_iter().for_each(|parameter| inputs.insert_at(&parameter.key, parameter.value));
        self.start_child(&call.flow, &inputs, call.isolated, call.timeout)
    }

    pub fn start_child(&mut self, flow: &str, inputs: &Map, isolated: bool, timeout: Option<Duration>) -> Stepped {
        let (world, step) = (self.env.world, self.frame().at.clone().unwrap_or_default());
        let mut path = self.run.caller.as_ref().map(|caller| caller.path.clone()).unwrap_or_default();
        path.push(step.clone());
        if path.len() > limits::NESTED_CALLS as usize {
            return Err(Fault::fatal(format!("calls are nested more than {} deep", limits::NESTED_CALLS)));
        }
        let launch = launch::Launch { inputs, text: None, form: true, trusted: true };
        let started = world.flow(flow).and_then(|callee| {
            let run = launch::new_run(
                world.fresh_id(),
                &callee,
                self.env.app,
                self.env.locale,
                self.run.identity.clone(),
                &launch,
            );
            run.map_err(|refused| format!("`{flow}` refused its inputs: {refused}"))
        });
        let mut child = match started {
            Ok(child) => child,
            Err(why) => return self.deliver(Err(Fault::new(why))),
        };
        let writes = self.at().is_some_and(|step| self.feeds_write(step));
        child.caller = Some(Caller { run: self.run.id, seq: self.run.seq, step, path, isolated, writes });
        child.seen = self.run.seen.clone();
        (child.root, child.unattended, child.chain) =
            (Some(self.run.root()).filter(|_| !isolated), self.run.unattended, self.run.chain);
        child.model_budget = self.model_calls_left();
        child.frames[0]
            .vars
            .extend(self.var(super::run::SERVED).map(|served| (super::run::SERVED.into(), served.clone())));
        // Children that end at once count against this turn, or a flow that calls itself twice would never stop.
        child.steps = self.run.steps;
        self.wait_for(WaitKind::Child(child.id), timeout.map(|timeout| timeout.after(self.env.now)));
        let Some(ending) = world.start_child(child) else { return Ok(Next::Stay) };
        self.run.steps = self.run.steps.max(ending.steps);
        self.child_ended(ending)
    }

    /// On a failure the wait is left in place, so that a retry takes up the same child.
    pub fn child_ended(&mut self, ending: Ending) -> Stepped {
        if ending.status != Status::Failed {
            let usage = &mut self.run.usage;
            usage.model_calls += ending.usage.model_calls;
            usage.input_tokens += ending.usage.input_tokens;
            usage.output_tokens += ending.usage.output_tokens;
            usage.working_ms += ending.usage.working_ms;
        }
        self.run
            .seen
            .iter_mut()
            .for_each(|(id, seen)| ending.seen.get(id).into_iter().for_each(|later| seen.clone_from(later)));
        for what in ending.committed {
            if !self.run.committed.contains(&what) || ending.status != Status::Failed {
                self.commit(what);
            }
        }
        let is_handled = self.at().is_some_and(|step| step.on_error().is_some()) || self.frame().agent.is_some();
        match ending.status {
            Status::Completed => self.deliver(Ok(ending.output)),
            Status::Rejected | Status::Cancelled if !is_handled => self.end(ending.status, ending.error),
            status => {
                let (opening, error) = (format!("the child run {}: ", status.name()), ending.error.unwrap_or_default());
                let reason = format!("{opening}{}", error.trim_start_matches(&opening));
                // The child has already said what there was to say.
                self.deliver(Err(Fault { told: Some(String::new()), ..Fault::new(reason) }))
            }
        }
    }
}

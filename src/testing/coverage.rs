use std::collections::BTreeSet;

use serde::Serialize;

use crate::compile::Program;
use crate::engine::Trace;
use crate::value::Text;

/// The flow, step and way out of every step that was taken.
#[derive(Clone, Default)]
pub struct Coverage(BTreeSet<(Text, Text, Text)>);

#[derive(Serialize)]
pub struct Report {
    pub steps: usize,
    pub reached: usize,
    /// Each step and branch that was not, by file and line.
    pub missed: Vec<String>,
}

impl Coverage {
    pub fn note(&mut self, flow: &str, steps: &[Trace]) {
        self.0.extend(steps.iter().map(|Trace(step, outcome, _)| (flow.into(), step.clone(), outcome.clone())));
    }

    /// Says whether `other` reached anything new.
    pub fn merge(&mut self, other: Self) -> bool {
        let before = self.0.len();
        self.0.extend(other.0);
        self.0.len() > before
    }

    pub fn report(&self, program: &Program) -> Report {
        let mut report = Report { steps: 0, reached: 0, missed: Vec::new() };
        for (flow, step) in program
            .flows()
            .filter(|flow| flow.declared.enabled)
            .flat_map(|flow| flow.steps.iter().map(move |step| (flow, step)))
        {
            let own = self
                .0
                .range((flow.id().into(), step.id.as_str().into(), Text::default())..)
                .take_while(|(of, at, _)| of == flow.id() && *at == step.id);
            let (taken, place): (Vec<&str>, _) =
                (own.map(|(.., way)| way.as_str()).collect(), format!("{}:{}", flow.file.shown, flow.line_of(step)));
            let is_reached = taken.iter().any(|way| *way != "skipped");
            report.steps += 1;
            report.reached += usize::from(is_reached);
            let untaken = flow
                .edges(step)
                .into_iter()
                .filter(|edge| is_reached && !["", "next"].contains(&edge.label) && !taken.contains(&edge.label));
            report.missed.extend(
                untaken.map(|edge| format!("{place}: the `{}` branch of `{}` was never taken", edge.label, step.id)),
            );
            report.missed.extend((!is_reached).then(|| format!("{place}: the step `{}` was never reached", step.id)));
        }
        report
    }
}

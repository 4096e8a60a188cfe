use std::sync::Arc;

use super::{App, Catalog, Flow, Layout, Tool, rules};
use crate::model::step::Kind;
use crate::source::folder::FLOWS;
use crate::source::{Diagnostic, Files, SourceFile};

/// One flow file, with what is wrong in it.
#[derive(Debug)]
pub struct Compiled {
    /// `None` if the file could not be read as a flow.
    pub flow: Option<Arc<Flow>>,
    pub findings: Vec<Diagnostic>,
}

pub fn compile_flow(file: &Arc<SourceFile>, app: &App) -> Compiled {
    let mut findings = Vec::new();
    let flow = Flow::load(file, app, &mut findings);
    findings.extend(flow.iter().flat_map(|flow| rules::check_flow(flow, app)));
    Compiled { flow: flow.map(Arc::new), findings }
}

impl Compiled {
    /// The flow, unless it has errors or needs a declaration that has.
    pub fn runnable(&self, app: &App) -> Result<Arc<Flow>, Vec<Diagnostic>> {
        let needs = |file: &SourceFile| match file.folder() {
            "entities" | "tools" | "agents" => self.flow.iter().flat_map(|flow| &flow.steps).any(|step| {
                let (name, declared_in) = match (&step.kind, &step.tool) {
                    (_, Some(Tool::Entity(name, _))) => (name, app.entities.get(name).map(|entity| &entity.file)),
                    (Kind::Tool(step), _) => (&step.tool, app.tools.get(&step.tool).map(|tool| &tool.file)),
                    (Kind::Agent(step), _) => (&step.agent, app.agents.get(&step.agent).map(|agent| &agent.file)),
                    _ => return false,
                };
                declared_in.map_or(file.stem() == name, |declared_in| declared_in.path == file.path)
            }),
            _ => true,
        };
        let inherited = app.findings.iter().filter(|finding| finding.is_error() && needs(&finding.file));
        let errors: Vec<Diagnostic> =
            self.findings.iter().filter(|finding| finding.is_error()).chain(inherited).cloned().collect();
        self.flow.clone().filter(|_| errors.is_empty()).ok_or(errors)
    }
}

/// A whole app, compiled.
pub struct Program {
    pub app: App,
    pub compiled: Vec<Compiled>,
    pub files: Files,
}

impl Program {
    pub fn compile(files: Files, catalog: Catalog) -> Self {
        let app = App::load(&files, catalog);
        let flows: Vec<_> = files.values().filter(|file| file.folder() == FLOWS && file.is_yaml()).collect();
        let compiled = in_parallel(&flows, |file| compile_flow(file, &app));
        Self { app, compiled, files }
    }

    pub fn flows(&self) -> impl Iterator<Item = &Flow> {
        self.compiled.iter().filter_map(|compiled| compiled.flow.as_deref())
    }

    pub fn layout(&self) -> Layout {
        Layout::of(&self.app, self.flows())
    }

    /// Every finding, with those that take the whole app to see.
    pub fn findings(&self) -> Vec<Diagnostic> {
        let in_flows = self.compiled.iter().flat_map(|compiled| &compiled.findings);
        self.app.findings.iter().chain(in_flows).cloned().chain(rules::check_program(self)).collect()
    }
}

/// Maps the items in order, on every core where there are enough of them to pay for the threads.
pub fn in_parallel<T: Sync, U: Send>(items: &[T], map: impl Fn(&T) -> U + Sync) -> Vec<U> {
    const PER_THREAD: usize = 32;
    if items.len() <= PER_THREAD {
        return items.iter().map(map).collect();
    }
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    std::thread::scope(|scope| {
        let chunks = items.chunks(items.len().div_ceil(cores).max(PER_THREAD));
        let workers: Vec<_> = chunks.map(|chunk| scope.spawn(|| chunk.iter().map(&map).collect::<Vec<_>>())).collect();
        workers
            .into_iter()
            .flat_map(|worker| worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}

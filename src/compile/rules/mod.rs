//! The validator's rules, one a file. A rule's file, id and entry in `docs/rules.md` share its name.

use std::sync::Arc;

use super::{App, Flow, Program, Step};
use crate::source::{Diagnostic, Level, Node, SourceFile, Span};

macro_rules! rules {
    ($($module:ident)*) => {
        $(mod $module;)*
        const CHECKED: &[Rule] = &[$($module::RULE),*];
    };
}

rules! {
    authority_field broken_condition broken_template dangling_jump duplicate_id endless_loop expand_in_input_map
    invalid_entity invalid_input invalid_literal invalid_manifest invalid_mapping invalid_step invalid_tool
    invalid_trigger manifest_mismatch missing_permission no_input_map picked_never_updated required_not_mapped
    secret_in_file staff_only_tool template_in_input_map undeclared_constant unknown_entity unknown_field unknown_flow
    unknown_tool unmatchable_filter unreachable_step unscoped_personal_data unset_name unused_answer
}

pub use duplicate_id::declared_twice;
pub use invalid_manifest::check_words;

/// The rules that reading a file applies.
const READ: &[Rule] = &[
    Rule::named("yaml-syntax", "The file is not YAML."),
    Rule::named("limit", "The file is past a stated limit."),
    Rule::named("duplicate-key", "A map has the same key twice."),
    Rule::named("text-cut-at-hash", "YAML reads ` #` as a comment, which cuts unquoted text short."),
    Rule::named("unquoted-template", "YAML reads an unquoted `{{` as the start of a map."),
    Rule::named("unquoted-colon", "YAML reads a colon in unquoted text as the start of a map."),
    Rule::named("unknown-key", "A key that askflow does not know."),
    Rule::named("missing-key", "A required key is missing."),
    Rule::named("invalid-value", "A key has the wrong kind of value."),
];

/// A rule, with the checks that it makes at each scale.
pub struct Rule {
    pub name: &'static str,
    pub summary: &'static str,
    step: Option<fn(&mut Check, &Step)>,
    flow: Option<fn(&mut Check)>,
    app: Option<fn(&mut Findings, &App)>,
    /// A check that needs every flow. Only `validate`, `pack` and `install` make these.
    program: Option<fn(&mut Findings, &Program)>,
}

impl Rule {
    const fn named(name: &'static str, summary: &'static str) -> Self {
        Self { name, summary, step: None, flow: None, app: None, program: None }
    }
}

pub fn all() -> impl Iterator<Item = &'static Rule> {
    READ.iter().chain(CHECKED)
}

/// What the rules have found so far.
#[derive(Default)]
struct Findings {
    rule: &'static str,
    found: Vec<Diagnostic>,
}

impl Findings {
    fn add(
        &mut self,
        level: Level,
        file: &Arc<SourceFile>,
        span: Span,
        message: impl Into<String>,
        help: impl Into<String>,
    ) {
        self.found.push(Diagnostic::error(self.rule, file, span, message, help).at_level(level));
    }

    fn add_in_step(
        &mut self,
        level: Level,
        (flow, step): (&Flow, &Step),
        span: Span,
        message: impl Into<String>,
        help: impl Into<String>,
    ) {
        self.add(level, &flow.file, span, message, help);
        self.found.last_mut().into_iter().for_each(|finding| finding.step = Some(step.id.clone()));
    }
}

/// One flow under check.
struct Check<'a> {
    app: &'a App,
    flow: &'a Flow,
    /// Whether paths through the flow can be followed.
    whole: bool,
    findings: Findings,
}

impl Check<'_> {
    fn report(&mut self, level: Level, step: &Step, span: Span, message: impl Into<String>, help: impl Into<String>) {
        self.findings.add_in_step(level, (self.flow, step), span, message, help);
    }

    fn error(&mut self, step: &Step, node: &Node, message: impl Into<String>, help: impl Into<String>) {
        self.report(Level::Error, step, node.span, message, help);
    }

    fn warn(&mut self, step: &Step, node: &Node, message: impl Into<String>, help: impl Into<String>) {
        self.report(Level::Warning, step, node.span, message, help);
    }

    /// An error outside the steps.
    fn flow_error(&mut self, node: &Node, message: impl Into<String>, help: impl Into<String>) {
        self.findings.add(Level::Error, &self.flow.file, node.span, message, help);
    }

    /// Where `word` stands inside a scalar, in a `{{ }}` if it has one; else the whole scalar.
    fn span_of(&self, node: &Node, word: &str) -> Span {
        let text = self.flow.file.text().get(node.span.start..node.span.end).unwrap_or_default();
        let in_word = |c: char| c.is_alphanumeric() || c == '_';
        let alone = |at: &usize| {
            (word.starts_with('.') || !text[..*at].ends_with(|c| in_word(c) || c == '.'))
                && !text[at + word.len()..].starts_with(in_word)
        };
        let in_code = |at: &usize| !text.contains('{') || text[..*at].rfind('{') > text[..*at].rfind('}');
        let found = text.match_indices(word).map(|(at, _)| at).filter(alone).find(in_code);
        found.map_or(node.span, |at| Span::from(node.span.start + at..node.span.start + at + word.len()))
    }
}

pub(super) fn check_flow(flow: &Flow, app: &App) -> Vec<Diagnostic> {
    let mut check = Check { app, flow, whole: flow.is_whole(), findings: Findings::default() };
    for rule in CHECKED {
        check.findings.rule = rule.name;
        rule.flow.into_iter().for_each(|apply| apply(&mut check));
        rule.step.into_iter().for_each(|apply| flow.steps.iter().for_each(|step| apply(&mut check, step)));
    }
    check.findings.found
}

fn apply<T>(subject: &T, check_of: impl Fn(&Rule) -> Option<fn(&mut Findings, &T)>) -> Vec<Diagnostic> {
    let mut findings = Findings::default();
    for rule in CHECKED {
        findings.rule = rule.name;
        check_of(rule).into_iter().for_each(|check| check(&mut findings, subject));
    }
    findings.found
}

pub(super) fn check_app(app: &App) -> Vec<Diagnostic> {
    apply(app, |rule| rule.app)
}

pub(super) fn check_program(program: &Program) -> Vec<Diagnostic> {
    apply(program, |rule| rule.program)
}

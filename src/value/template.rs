use std::sync::{Arc, LazyLock, OnceLock};

use minijinja::{Environment, Value as Jinja, machinery};
use serde::Deserialize;

use super::bridge::Scope;
use super::rewrite::Rewriter;
use super::{Locale, Text, Use, Value, filters, split_path};
use crate::source::limits;

pub(super) static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(filters::environment);

/// Longer chains of operators or filters are refused, which bounds the recursion over them.
const MARKS_PER_TAG: usize = 200;

/// Where a template or condition gets its values.
pub trait Names {
    fn value(&self, name: &str) -> Option<Value>;
    /// Whether `name` is a variable, even if it has no value now.
    fn is_variable(&self, name: &str) -> bool;
    fn locale(&self) -> &Locale;
}

/// An author's text with `{{ }}` places. One that does not parse holds its error, for the validator to report.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "String")]
pub struct Template {
    pub source: String,
    pub uses: Vec<Use>,
    pub error: Option<String>,
    rewritten: Option<String>,
    compiled: OnceLock<Arc<Environment<'static>>>,
}

pub struct Rendered {
    pub text: String,
    /// The paths that were printed and had no value.
    pub unset: Vec<String>,
}

impl From<String> for Template {
    fn from(source: String) -> Self {
        if !["{{", "{%", "{#"].iter().any(|opening| source.contains(opening)) {
            return Self { source, ..Self::default() };
        }
        let mut rewriter = Rewriter::default();
        let rewritten = source
            .split_inclusive("}}")
            .flat_map(|piece| piece.split_inclusive("%}"))
            .try_for_each(|piece| check_length(piece.find("{{").or(piece.find("{%")).map_or("", |at| &piece[at..])))
            .and_then(|()| machinery::parse(&source, "", Default::default()).map_err(|error| describe(&error)))
            .and_then(|tree| rewriter.statements(&[tree]));
        Self {
            uses: rewriter.uses,
            error: rewritten.clone().err(),
            rewritten: rewritten.ok(),
            source,
            ..Self::default()
        }
    }
}

impl Template {
    /// Whether it prints the same whatever the values are.
    pub fn is_fixed(&self) -> bool {
        self.rewritten.is_none()
    }

    pub fn render(&self, names: &dyn Names) -> Result<Rendered, String> {
        let Some(rewritten) = &self.rewritten else {
            let text = self.source.trim_end().to_owned();
            return self.error.clone().map_or(Ok(Rendered { text, unset: Vec::new() }), Err);
        };
        let env = match self.compiled.get() {
            Some(env) => env,
            None => {
                let mut env = ENVIRONMENT.clone();
                env.add_template_owned("", rewritten.clone()).map_err(|error| describe(&error))?;
                self.compiled.get_or_init(|| Arc::new(env))
            }
        };
        let (scope, mut out) = (scope_for(&self.uses, names), Capped(Vec::new()));
        let template = env.get_template("").map_err(|error| describe(&error))?;
        template
            .render_captured_to(Jinja::from_dyn_object(scope.clone()), &mut out)
            .map_err(|error| describe(&error))?;
        let unset = std::mem::take(&mut *scope.unset.lock());
        Ok(Rendered { text: String::from_utf8_lossy(&out.0).trim_end().to_owned(), unset })
    }
}

struct Capped(Vec<u8>);

impl std::io::Write for Capped {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        if self.0.len() + bytes.len() > limits::PAYLOAD_BYTES {
            return Err(std::io::Error::other(format!(
                "the text is over the limit of {}",
                limits::size(limits::PAYLOAD_BYTES)
            )));
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

pub(super) fn check_length(code: &str) -> Result<(), String> {
    let marks = code.bytes().filter(|byte| !byte.is_ascii_alphanumeric() && !b"_\"',".contains(byte)).count();
    if marks > 4 * MARKS_PER_TAG { Err("the expression is too long; split it".to_owned()) } else { Ok(()) }
}

pub(super) fn scope_for(uses: &[Use], names: &dyn Names) -> Arc<Scope> {
    let mut roots: Vec<&str> = uses.iter().map(|used| split_path(&used.path).0).collect();
    roots.sort_unstable();
    roots.dedup();
    let values = roots.into_iter().filter_map(|root| Some((root, names.value(root)?))).collect();
    let words = uses.iter().filter(|used| used.bare_word && !names.is_variable(&used.path));
    let words = words.map(|used| Text::new(&used.path)).collect();
    Arc::new(Scope { values, words, locale: names.locale().clone(), unset: Default::default() })
}

pub(super) fn describe(error: &minijinja::Error) -> String {
    let cause = std::error::Error::source(error).map(ToString::to_string);
    cause.or(error.detail().map(str::to_owned)).unwrap_or_else(|| error.kind().to_string())
}

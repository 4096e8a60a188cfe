use minijinja::{Value as Jinja, machinery};
use serde::Deserialize;

use super::rewrite::Rewriter;
use super::template::{ENVIRONMENT, check_length, describe, scope_for};
use super::{Names, Use, Value, bridge};

/// A condition or a computed value. One that does not parse holds its error, for the validator to report.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "String")]
pub struct Expression {
    pub source: String,
    pub uses: Vec<Use>,
    rewritten: Result<String, String>,
}

impl From<String> for Expression {
    fn from(source: String) -> Self {
        let mut rewriter = Rewriter::default();
        let jinja = respell(&source);
        let rewritten = check_length(&jinja)
            .and_then(|()| machinery::parse_expr(&jinja).map_err(|error| describe(&error)))
            .and_then(|tree| rewriter.expr(&tree));
        Self { source, uses: rewriter.uses, rewritten }
    }
}

impl Expression {
    pub fn error(&self) -> Option<&str> {
        self.rewritten.as_ref().err().map(String::as_str)
    }

    /// The outcome, if it is written as `true` or `false`.
    pub fn fixed(&self) -> Option<bool> {
        self.rewritten.as_ref().ok()?.parse().ok()
    }

    pub fn evaluate(&self, names: &dyn Names) -> Result<Value, String> {
        let scope = Jinja::from_dyn_object(scope_for(&self.uses, names));
        let result = ENVIRONMENT.compile_expression(self.rewritten.as_ref()?).and_then(|compiled| compiled.eval(scope));
        result.map(|value| bridge::unwrap(&value)).map_err(|error| describe(&error))
    }
}

/// Turns the flow format's own spellings (`&&`, `||`, `!`, `null`, `x exists`, `x empty`) into minijinja's.
fn respell(source: &str) -> String {
    let source = source.trim();
    let source = source.strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}")).unwrap_or(source);
    let mut out: Vec<&str> = Vec::new();
    let mut rest = source.trim_start();
    while let Some(first) = rest.chars().next() {
        let (token, tail) = rest.split_at(token_length(rest, first));
        rest = tail.trim_start();
        let negated = out.last() == Some(&"not");
        let before = out.iter().rev().nth(usize::from(negated)).copied().unwrap_or("(");
        let follows_value = before.ends_with(|c: char| c.is_alphanumeric() || "_)]\"'".contains(c))
            && !["and", "or", "not", "in", "is", "if", "else"].contains(&before);
        match token {
            "&&" => out.push("and"),
            "||" => out.push("or"),
            "!" => out.push("not"),
            "null" => out.push("none"),
            "exists" | "empty" if follows_value => {
                out.insert(out.len() - usize::from(negated), "is");
                out.push(token);
            }
            _ => out.push(token),
        }
    }
    out.join(" ")
}

fn token_length(text: &str, first: char) -> usize {
    let in_word = |c: char| c.is_alphanumeric() || c == '_' || c == '.';
    match first {
        '"' | '\'' => {
            let mut escaped = false;
            let closes = |c: char| {
                !std::mem::replace(&mut escaped, false) && {
                    escaped = c == '\\';
                    c == first
                }
            };
            text[1..].find(closes).map_or(text.len(), |at| at + 2)
        }
        _ if in_word(first) => text.find(|c| !in_word(c)).unwrap_or(text.len()),
        _ if ["&&", "||", "==", "!=", "<=", ">=", "//", "**"].iter().any(|pair| text.starts_with(pair)) => 2,
        _ => first.len_utf8(),
    }
}

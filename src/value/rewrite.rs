//! Rewrites a parsed template so that its operators are askflow's, and lists the names that it reads.
//!
//! minijinja orders `"20"` above `100` and adds decimals as floats. It has no hook for operators, so each one
//! becomes a call to `_op`, which [`super::filters`] provides.

use minijinja::machinery::ast::{BinOpKind, CallArg, CompareOpKind, Expr, Stmt, UnaryOpKind};

use super::filters;
use crate::source::spelling;

/// A dotted path that a template or condition reads.
#[derive(Clone, Debug, PartialEq)]
pub struct Use {
    pub path: String,
    /// It is tested for being set, or has a default.
    pub guarded: bool,
    /// A bare word on the right of `==` or `!=`: text, unless it names a variable.
    pub bare_word: bool,
    /// The fixed text that it is tested against with `==` or `!=`.
    pub compared_to: Option<String>,
}

#[derive(Default)]
pub struct Rewriter {
    pub uses: Vec<Use>,
    /// The template's own names, each with the path of the list that it goes through, if it does.
    locals: Vec<(String, Option<String>)>,
    /// The names that an enclosing `if` tests.
    tested: Vec<String>,
    guarding: bool,
}

type Rewritten = Result<String, String>;

fn quote(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn path_of(expr: &Expr) -> Option<String> {
    match expr {
        Expr::Var(var) => Some(var.id.to_owned()),
        Expr::GetAttr(get) => Some(format!("{}.{}", path_of(&get.expr)?, get.name)),
        Expr::GetItem(get) if let Expr::Const(key) = &get.subscript_expr => {
            let is_name = |key: &&str| {
                key.starts_with(|c: char| c.is_ascii_alphabetic())
                    && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            };
            Some(format!("{}.{}", path_of(&get.expr)?, key.value.as_str().filter(is_name)?))
        }
        _ => None,
    }
}

impl Rewriter {
    pub fn statements(&mut self, statements: &[Stmt]) -> Rewritten {
        statements.iter().map(|statement| self.statement(statement)).collect()
    }

    fn statement(&mut self, statement: &Stmt) -> Rewritten {
        Ok(match statement {
            Stmt::Template(template) => self.statements(&template.children)?,
            Stmt::EmitRaw(raw) => format!("{{{{ {} }}}}", quote(raw.raw)),
            Stmt::EmitExpr(emit) => match path_of(&emit.expr) {
                Some(path) => format!("{{{{ _shown({}, {}) }}}}", self.expr(&emit.expr)?, quote(&path)),
                None => format!("{{{{ {} }}}}", self.expr(&emit.expr)?),
            },
            Stmt::IfCond(branch) => {
                let (test, then) = self.under_test(&branch.expr, |this| this.statements(&branch.true_body))?;
                format!("{{% if {test} %}}{then}{{% else %}}{}{{% endif %}}", self.statements(&branch.false_body)?)
            }
            Stmt::ForLoop(each) => {
                let (items, outer) = (self.expr(&each.iter)?, self.locals.len());
                let list = path_of(&each.iter).filter(|path| self.local(path).is_none());
                let target = self.bind(&each.target, list)?;
                self.locals.push(("loop".to_owned(), None));
                let filter = each.filter_expr.as_ref().map_or(Ok("true".to_owned()), |test| self.expr(test))?;
                let body = self.statements(&each.body)?;
                self.locals.truncate(outer);
                let otherwise = self.statements(&each.else_body)?;
                format!("{{% for {target} in {items} if {filter} %}}{body}{{% else %}}{otherwise}{{% endfor %}}")
            }
            Stmt::Set(set) => {
                let value = self.expr(&set.expr)?;
                format!("{{% set {} = {value} %}}", self.bind(&set.target, None)?)
            }
            _ => return Err("only `if`, `for` and `set` blocks are supported".to_owned()),
        })
    }

    fn local(&self, path: &str) -> Option<&(String, Option<String>)> {
        self.locals.iter().rfind(|(name, _)| name == super::split_path(path).0)
    }

    fn bind(&mut self, target: &Expr, list: Option<String>) -> Rewritten {
        let names = match target {
            Expr::Var(var) => {
                self.locals.push((var.id.to_owned(), list));
                return Ok(var.id.to_owned());
            }
            Expr::List(list) => &list.items,
            Expr::Tuple(tuple) => &tuple.items,
            _ => return Err("only a name can be set".to_owned()),
        };
        Ok(format!("({})", names.iter().map(|name| self.bind(name, None)).collect::<Result<Vec<_>, _>>()?.join(", ")))
    }

    /// Rewrites a test, then what depends on it, in which the tested names count as guarded.
    fn under_test(
        &mut self,
        test: &Expr,
        body: impl FnOnce(&mut Self) -> Rewritten,
    ) -> Result<(String, String), String> {
        let (first, outer) = (self.uses.len(), self.tested.len());
        let test = self.guarded(test)?;
        self.tested.extend(self.uses[first..].iter().map(|used| super::split_path(&used.path).0.to_owned()));
        let body = body(self)?;
        self.tested.truncate(outer);
        Ok((test, body))
    }

    fn guarded(&mut self, expr: &Expr) -> Rewritten {
        let outer = std::mem::replace(&mut self.guarding, true);
        let rewritten = self.expr(expr);
        self.guarding = outer;
        rewritten
    }

    pub fn expr(&mut self, expr: &Expr) -> Rewritten {
        if let Some(path) = path_of(expr) {
            let (root, rest) = super::split_path(&path);
            let used = match self.local(&path) {
                None => Some((path.clone(), self.guarding || self.tested.iter().any(|tested| tested == root))),
                // A loop's variable stands for any item of its list.
                Some((_, list)) => {
                    list.as_ref().filter(|_| !rest.is_empty()).map(|list| (format!("{list}.0.{rest}"), true))
                }
            };
            self.uses.extend(used.map(|(path, guarded)| Use { path, guarded, bare_word: false, compared_to: None }));
            return Ok(path);
        }
        Ok(match expr {
            Expr::Const(constant) => match constant.value.as_str() {
                Some(text) => quote(text),
                None => constant.value.to_string().to_lowercase(),
            },
            Expr::GetAttr(get) => format!("({}).{}", self.expr(&get.expr)?, get.name),
            Expr::GetItem(get) => format!("({})[{}]", self.expr(&get.expr)?, self.expr(&get.subscript_expr)?),
            Expr::Slice(slice) => {
                let mut part = |part: &Option<Expr>| part.as_ref().map_or(Ok(String::new()), |part| self.expr(part));
                let (start, stop, step) = (part(&slice.start)?, part(&slice.stop)?, part(&slice.step)?);
                format!("({})[{start}:{stop}:{step}]", self.expr(&slice.expr)?)
            }
            Expr::UnaryOp(unary) => match unary.op {
                UnaryOpKind::Not => format!("(not {})", self.guarded(&unary.expr)?),
                UnaryOpKind::Neg => format!("_op(\"-\", 0, {})", self.expr(&unary.expr)?),
            },
            Expr::BinOp(binary) => match binary.op {
                BinOpKind::ScAnd => {
                    let (left, right) = self.under_test(&binary.left, |this| this.expr(&binary.right))?;
                    format!("({left} and {right})")
                }
                BinOpKind::ScOr => format!("({} or {})", self.guarded(&binary.left)?, self.expr(&binary.right)?),
                _ => self.operation(binary_name(&binary.op), &binary.left, &binary.right)?,
            },
            Expr::Compare(chain) => {
                let lefts = [&chain.expr].into_iter().chain(chain.ops.iter().map(|link| &link.expr));
                let links = lefts.zip(&chain.ops).map(|(left, link)| {
                    let test = self.operation(comparison_name(&link.op), left, &link.expr)?;
                    Ok(if matches!(link.op, CompareOpKind::NotIn) { format!("(not {test})") } else { test })
                });
                format!("({})", links.collect::<Result<Vec<_>, String>>()?.join(" and "))
            }
            Expr::IfExpr(choice) => {
                let (test, then) = self.under_test(&choice.test_expr, |this| this.expr(&choice.true_expr))?;
                let otherwise = choice.false_expr.as_ref().map_or(Ok(quote("")), |otherwise| self.expr(otherwise))?;
                format!("({then} if {test} else {otherwise})")
            }
            Expr::Filter(filter) => {
                let input = filter.expr.as_ref().ok_or("a filter needs a value")?;
                let input =
                    if matches!(filter.name, "default" | "d") { self.guarded(input)? } else { self.expr(input)? };
                format!(
                    "({input}|{}({}))",
                    known("filter", filter.name, filters::FILTERS)?,
                    self.arguments(&filter.args)?
                )
            }
            Expr::Test(test) => {
                let name = known("test", test.name, filters::TESTS)?;
                format!("({} is {name}({}))", self.guarded(&test.expr)?, self.arguments(&test.args)?)
            }
            Expr::Call(call) => {
                let name = path_of(&call.expr).unwrap_or_default();
                format!("{}({})", known("function", &name, filters::FUNCTIONS)?, self.arguments(&call.args)?)
            }
            Expr::List(list) => self.list(&list.items)?,
            Expr::Tuple(tuple) => self.list(&tuple.items)?,
            Expr::Map(map) => {
                let entries = map
                    .keys
                    .iter()
                    .zip(&map.values)
                    .map(|(key, value)| Ok(format!("{}: {}", self.expr(key)?, self.expr(value)?)));
                format!("({{ {} }})", entries.collect::<Result<Vec<_>, String>>()?.join(", "))
            }
            Expr::Var(var) => var.id.to_owned(),
        })
    }

    fn operation(&mut self, name: &str, left: &Expr, right: &Expr) -> Rewritten {
        let equality = matches!(name, "$eq" | "$ne");
        let with_null = matches!(right, Expr::Const(constant) if constant.value.is_none());
        let first = self.uses.len();
        let left_text = if with_null { self.guarded(left)? } else { self.expr(left)? };
        if let (true, Some(_), [used]) = (equality, path_of(left), &mut self.uses[first..]) {
            used.compared_to = match right {
                Expr::Const(constant) => constant.value.as_str().map(str::to_owned),
                _ => None,
            };
        }
        let first = self.uses.len();
        let mut right_text = self.expr(right)?;
        if let (true, Expr::Var(_), [used]) = (equality, right, &mut self.uses[first..]) {
            used.bare_word = true;
            right_text = format!("_word({right_text}, {})", quote(&right_text));
        }
        Ok(format!("_op({}, {left_text}, {right_text})", quote(name)))
    }

    fn list(&mut self, items: &[Expr]) -> Rewritten {
        Ok(format!("[{}]", items.iter().map(|item| self.expr(item)).collect::<Result<Vec<_>, _>>()?.join(", ")))
    }

    fn arguments(&mut self, arguments: &[CallArg]) -> Rewritten {
        let rewritten = arguments.iter().map(|argument| match argument {
            CallArg::Pos(value) => self.expr(value),
            CallArg::Kwarg(name, value) => Ok(format!("{name}={}", self.expr(value)?)),
            _ => Err("`*` and `**` arguments are not supported".to_owned()),
        });
        Ok(rewritten.collect::<Result<Vec<_>, _>>()?.join(", "))
    }
}

fn known<'a>(kind: &str, name: &'a str, names: &str) -> Result<&'a str, String> {
    if names.split(' ').any(|known| known == name) {
        return Ok(name);
    }
    Err(format!("unknown {kind} `{name}`; {}", spelling::hint(name, names.split(' '))))
}

fn binary_name(kind: &BinOpKind) -> &'static str {
    match kind {
        BinOpKind::Eq => "$eq",
        BinOpKind::Ne => "$ne",
        BinOpKind::Lt => "$lt",
        BinOpKind::Lte => "$lte",
        BinOpKind::Gt => "$gt",
        BinOpKind::Gte => "$gte",
        BinOpKind::In => "$in",
        BinOpKind::Add => "+",
        BinOpKind::Sub => "-",
        BinOpKind::Mul => "*",
        BinOpKind::Div => "/",
        BinOpKind::FloorDiv => "//",
        BinOpKind::Rem => "%",
        BinOpKind::Pow => "**",
        BinOpKind::Concat | BinOpKind::ScAnd | BinOpKind::ScOr => "~",
    }
}

fn comparison_name(kind: &CompareOpKind) -> &'static str {
    binary_name(&match kind {
        CompareOpKind::Eq => BinOpKind::Eq,
        CompareOpKind::Ne => BinOpKind::Ne,
        CompareOpKind::Lt => BinOpKind::Lt,
        CompareOpKind::Lte => BinOpKind::Lte,
        CompareOpKind::Gt => BinOpKind::Gt,
        CompareOpKind::Gte => BinOpKind::Gte,
        CompareOpKind::In | CompareOpKind::NotIn => BinOpKind::In,
    })
}

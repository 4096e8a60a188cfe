//! YAML text to a tree with spans. Scalars keep their spelling; what they mean is up to whoever reads them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use compact_str::CompactString;
use granit_parser::{Event, Parser, ScalarStyle};

use super::{Diagnostic, SourceFile, Span, limits, traps};

/// What a node counts for against the alias budget, beside its text.
const NODE_BYTES: usize = 8;

/// A node of a YAML document. Cloning shares the children.
#[derive(Clone, Debug, Default)]
pub struct Node {
    pub span: Span,
    pub(super) kind: Kind,
}

#[derive(Clone, Debug, Default)]
pub(super) enum Kind {
    #[default]
    Null,
    Scalar {
        text: CompactString,
        quoted: bool,
    },
    List(Arc<[Node]>),
    Map(Arc<[(Node, Node)]>),
}

impl Node {
    /// Parses a file. `None` means that it is not usable, for the reason added to `findings`.
    pub fn parse(file: &Arc<SourceFile>, findings: &mut Vec<Diagnostic>) -> Option<Self> {
        let built = Builder { file, findings, open: Vec::new(), anchors: HashMap::new(), expanded: 0 }.build();
        built.map_err(|finding| findings.push(*finding)).ok()
    }

    pub fn text(&self) -> Option<&str> {
        if let Kind::Scalar { text, .. } = &self.kind { Some(text) } else { None }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.kind, Kind::Null)
    }

    pub fn items(&self) -> &[Node] {
        if let Kind::List(items) = &self.kind { items } else { &[] }
    }

    pub fn entries(&self) -> &[(Node, Node)] {
        if let Kind::Map(entries) = &self.kind { entries } else { &[] }
    }

    fn entry(&self, key: &str) -> Option<&(Node, Node)> {
        self.entries().iter().find(|(name, _)| name.text() == Some(key))
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entry(key).map(|(_, value)| value)
    }

    /// The value under `key`, or this node if there is none: somewhere to point in either case.
    pub fn at(&self, key: &str) -> &Node {
        self.get(key).unwrap_or(self)
    }

    /// The key itself, or this node if there is none.
    pub fn key(&self, key: &str) -> &Node {
        self.entry(key).map_or(self, |(key, _)| key)
    }

    /// The list's item, or this node if there is none.
    pub fn item(&self, index: usize) -> &Node {
        self.items().get(index).unwrap_or(self)
    }

    /// Visits every scalar value, with the key that it stands under.
    pub fn each_scalar<'a>(&'a self, key: &'a str, visit: &mut impl FnMut(&'a str, &'a Node)) {
        match &self.kind {
            Kind::Null => {}
            Kind::Scalar { .. } => visit(key, self),
            Kind::List(items) => items.iter().for_each(|item| item.each_scalar(key, visit)),
            Kind::Map(entries) => {
                entries.iter().for_each(|(key, value)| value.each_scalar(key.text().unwrap_or_default(), visit));
            }
        }
    }
}

/// A node, with its size and depth as if every alias in it were written out.
#[derive(Clone, Default)]
struct Measured {
    node: Node,
    bytes: usize,
    height: usize,
}

struct Open {
    is_map: bool,
    start: usize,
    anchor: usize,
    children: Vec<Node>,
    bytes: usize,
    height: usize,
}

struct Builder<'a> {
    file: &'a Arc<SourceFile>,
    findings: &'a mut Vec<Diagnostic>,
    open: Vec<Open>,
    anchors: HashMap<usize, Measured>,
    expanded: usize,
}

type Built<T> = Result<T, Box<Diagnostic>>;

impl Builder<'_> {
    fn build(mut self) -> Built<Node> {
        if self.file.bytes().len() > limits::YAML_BYTES {
            let message = format!("the file is over the limit of {}", limits::size(limits::YAML_BYTES));
            return self.fail("limit", Span::default(), message, "split it into several files");
        }
        if !self.file.is_text() {
            return self.fail("yaml-syntax", Span::default(), "the file is not UTF-8 text", "save it as UTF-8");
        }
        let mut root: Option<Node> = None;
        for event in Parser::new_from_str(self.file.text()) {
            let (event, at) = event.map_err(|error| Box::new(traps::explain(self.file, &error)))?;
            let span = Span::from(at.start.byte_offset().unwrap_or(0)..at.end.byte_offset().unwrap_or(0));
            let Some((done, anchor)) = self.take(event, span)? else { continue };
            if anchor != 0 {
                self.anchors.insert(anchor, done.clone());
            }
            match self.open.last_mut() {
                Some(parent) => {
                    parent.bytes += done.bytes;
                    parent.height = parent.height.max(done.height + 1);
                    parent.children.push(done.node);
                }
                None if done.node.is_null() => {}
                None if root.is_some() => {
                    return self.fail("yaml-syntax", done.node.span, "a second document", "put it in its own file");
                }
                None => root = Some(done.node),
            }
        }
        Ok(root.unwrap_or_default())
    }

    /// Takes one event, and gives the node that it completes, with its anchor.
    fn take(&mut self, event: Event, span: Span) -> Built<Option<(Measured, usize)>> {
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let plain = matches!(style, ScalarStyle::Plain { .. });
                let quoted = !plain || tag.is_some_and(|tag| tag.is_yaml_core_schema_tag("str"));
                let kind = if !quoted && matches!(&*value, "" | "~" | "null" | "Null" | "NULL") {
                    Kind::Null
                } else {
                    Kind::Scalar { text: value.as_ref().into(), quoted }
                };
                if plain {
                    let key = self.open.last().filter(|open| open.is_map).and_then(|open| open.children.last());
                    self.findings.extend(traps::cut_text(self.file, key.and_then(Node::text), &value, span));
                }
                Ok(Some((
                    Measured { node: Node { span, kind }, bytes: NODE_BYTES + value.len(), height: 0 },
                    anchor_id,
                )))
            }
            Event::Alias { anchor_id, .. } => {
                let Some(target) = self.anchors.get(&anchor_id).cloned() else {
                    return self.fail("yaml-syntax", span, "this alias is inside its own anchor", "remove it");
                };
                self.expanded += target.bytes;
                if self.expanded > limits::ALIAS_BYTES {
                    let message = format!("aliases expand to more than {}", limits::size(limits::ALIAS_BYTES));
                    return self.fail("limit", span, message, "use fewer or smaller anchors");
                }
                self.check_depth(target.height, span)?;
                Ok(Some((target, 0)))
            }
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                self.check_depth(1, span)?;
                let is_map = matches!(event, Event::MappingStart { .. });
                let children = Vec::with_capacity(16);
                self.open.push(Open {
                    is_map,
                    start: span.start,
                    anchor: anchor_id,
                    children,
                    bytes: NODE_BYTES,
                    height: 1,
                });
                Ok(None)
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(open) = self.open.pop() else { return Ok(None) };
                // A collection is pointed at by its first line.
                let rest = self.file.text().get(open.start..span.end).unwrap_or_default();
                let span =
                    Span::from(open.start..open.start + rest.bytes().take(120).take_while(|b| *b != b'\n').count());
                let kind = if open.is_map { self.map(open.children, span)? } else { Kind::List(open.children.into()) };
                Ok(Some((Measured { node: Node { span, kind }, bytes: open.bytes, height: open.height }, open.anchor)))
            }
            _ => Ok(None),
        }
    }

    /// Pairs up keys and values, and folds in `<<` merges beneath the map's own keys.
    fn map(&mut self, children: Vec<Node>, span: Span) -> Built<Kind> {
        const SCANNED: usize = 16;
        let mut entries: Vec<(Node, Node)> = Vec::with_capacity(children.len() / 2);
        let (mut merged, mut seen) = (Vec::new(), HashSet::<CompactString>::new());
        let large = children.len() > 2 * SCANNED;
        let mut is_new = |name: &str, entries: &[(Node, Node)]| {
            if large { seen.insert(name.into()) } else { entries.iter().all(|(key, _)| key.text() != Some(name)) }
        };
        let mut children = children.into_iter();
        while let (Some(key), Some(value)) = (children.next(), children.next()) {
            match &key.kind {
                Kind::Scalar { text, quoted: false } if text == "<<" => merged.push(value),
                Kind::Scalar { text, .. } if is_new(text, &entries) => entries.push((key, value)),
                Kind::Scalar { text, .. } => {
                    let message = format!("the key `{text}` appears twice");
                    self.findings.push(Diagnostic::error(
                        "duplicate-key",
                        self.file,
                        key.span,
                        message,
                        "keep one of them",
                    ));
                }
                Kind::Map(_) => return Err(Box::new(traps::unquoted_template(self.file, span))),
                _ => return self.fail("yaml-syntax", key.span, "a key must be text", "put the key in quotes"),
            }
        }
        for source in merged.iter().flat_map(|value| value.items().iter().chain([value])) {
            if source.text().is_some() {
                return self.fail(
                    "yaml-syntax",
                    source.span,
                    "`<<` merges maps only",
                    "name an anchor, as in `<<: *base`",
                );
            }
            for entry in source.entries() {
                if entries.len() > SCANNED * SCANNED && !large {
                    return self.fail("limit", span, "too many keys are merged here", "write them out");
                }
                if is_new(entry.0.text().unwrap_or_default(), &entries) {
                    entries.push(entry.clone());
                }
            }
        }
        Ok(Kind::Map(entries.into()))
    }

    fn check_depth(&self, added: usize, span: Span) -> Built<()> {
        if self.open.len() + added <= limits::DEPTH {
            return Ok(());
        }
        self.fail("limit", span, format!("nesting is deeper than {} levels", limits::DEPTH), "flatten it")
    }

    fn fail<T>(&self, rule: &'static str, span: Span, message: impl Into<String>, help: &str) -> Built<T> {
        Err(Box::new(Diagnostic::error(rule, self.file, span, message, help)))
    }
}

//! Serde over the YAML tree: an error keeps its span, and an unknown key is reported without stopping the read.

use std::cell::RefCell;
use std::fmt;
use std::sync::Arc;

use serde::de::{self, DeserializeOwned, DeserializeSeed, IntoDeserializer, Visitor};

use super::yaml::Kind;
use super::{Diagnostic, Level, Node, SourceFile, Span, spelling};

/// Keys for hosted presentation and for people: accepted anywhere, as is any `x-*`, and not acted on.
pub const CARRIED_KEYS: [&str; 36] = [
    "api_version",
    "author",
    "automation_templates",
    "capabilities",
    "catalog",
    "category",
    "channels",
    "confirmation",
    "confirmation_message",
    "description",
    "followup_sequences",
    "format",
    "homepage",
    "hosting",
    "icon",
    "identity_header",
    "image_field",
    "input_variable",
    "key_source",
    "label",
    "license",
    "metadata",
    "name",
    "oauth",
    "onboarding",
    "placeholder",
    "provider_mirror",
    "publisher",
    "register_url",
    "required_scopes",
    "search_fields",
    "status_field",
    "tags",
    "ui",
    "views",
    "whatsapp_flow",
];

/// Reads typed values out of one file's tree, and collects what is wrong with them.
pub struct Reader {
    pub file: Arc<SourceFile>,
    findings: RefCell<Vec<Diagnostic>>,
    /// Every unknown key is an error, and none is carried.
    strict: bool,
}

impl Reader {
    pub fn new(file: &Arc<SourceFile>) -> Self {
        Self { file: file.clone(), findings: RefCell::default(), strict: false }
    }

    /// A reader for askflow's own formats, where no key is there for another program.
    pub fn strict(file: &Arc<SourceFile>) -> Self {
        Self { strict: true, ..Self::new(file) }
    }

    pub fn parse(&self) -> Option<Node> {
        Node::parse(&self.file, &mut self.findings.borrow_mut())
    }

    pub fn read<T: DeserializeOwned>(&self, node: &Node) -> Option<T> {
        self.read_beside(node, &[])
    }

    /// Reads a map in which the keys `others` belong to someone else.
    pub fn read_beside<T: DeserializeOwned>(&self, node: &Node, others: &'static [&'static str]) -> Option<T> {
        let fail = |error: Error| self.error(error.rule, error.span.unwrap_or(node.span), error.message, error.help);
        T::deserialize(At { node, reader: self, others }).map_err(fail).ok()
    }

    /// Parses the file and reads all of it as one value.
    pub fn whole<T: DeserializeOwned>(self) -> Result<T, Vec<Diagnostic>> {
        let value = self.parse().and_then(|root| self.read(&root));
        let errors: Vec<_> = self.take_findings().into_iter().filter(Diagnostic::is_error).collect();
        value.filter(|_| errors.is_empty()).ok_or(errors)
    }

    pub fn error(&self, rule: &'static str, span: Span, message: impl Into<String>, help: impl Into<String>) {
        self.findings.borrow_mut().push(Diagnostic::error(rule, &self.file, span, message, help));
    }

    pub fn take_findings(&self) -> Vec<Diagnostic> {
        self.findings.take()
    }

    /// A near miss of a key that the map lacks is an error: the flow would run without what its author wrote.
    fn unknown_key(&self, map: &Node, key: &Node, known: &[&str], others: &[&str]) {
        let name = key.text().unwrap_or_default();
        if !self.strict && (name.starts_with("x-") || CARRIED_KEYS.contains(&name)) {
            return;
        }
        let known = || others.iter().chain(known).copied();
        let misspelt = spelling::nearest(name, known()).is_some_and(|likely| map.get(likely).is_none());
        let level = if misspelt || self.strict { Level::Error } else { Level::Warning };
        let (message, help) = (format!("unknown key `{name}`"), spelling::hint(name, known()));
        let finding = Diagnostic::error("unknown-key", &self.file, key.span, message, help);
        self.findings.borrow_mut().push(finding.at_level(level));
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
struct Error {
    rule: &'static str,
    message: String,
    help: String,
    span: Option<Span>,
}

impl Error {
    fn or_at(self, span: Span) -> Self {
        Self { span: self.span.or(Some(span)), ..self }
    }
}

impl de::Error for Error {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self { rule: "invalid-value", message: message.to_string(), help: "correct the value".to_owned(), span: None }
    }

    fn invalid_type(found: de::Unexpected, expected: &dyn de::Expected) -> Self {
        let found = match found {
            de::Unexpected::Seq => "a list".to_owned(),
            de::Unexpected::Map => "a map".to_owned(),
            de::Unexpected::Unit => "nothing".to_owned(),
            de::Unexpected::Str(text) => format!("the text `{text}`"),
            de::Unexpected::Bytes(number) => format!("the number {}", String::from_utf8_lossy(number)),
            other => other.to_string(),
        };
        let expected = match expected.to_string().as_str() {
            "a string" => "text".to_owned(),
            "a boolean" => "`true` or `false`".to_owned(),
            "a sequence" => "a list".to_owned(),
            "u32" | "u64" | "usize" | "i64" => "a whole number".to_owned(),
            name if name.starts_with("struct ") => "a map".to_owned(),
            other => other.to_owned(),
        };
        let help = if expected == "text" { "put the text in quotes".to_owned() } else { format!("write {expected}") };
        Self { help, ..Self::custom(format_args!("expected {expected}, found {found}")) }
    }

    fn unknown_variant(found: &str, known: &'static [&'static str]) -> Self {
        let help = spelling::hint(found, known.iter().copied());
        Self { help, ..Self::custom(format_args!("`{found}` is not allowed here")) }
    }

    fn missing_field(key: &'static str) -> Self {
        let (message, help) = (format!("the key `{key}` is missing"), format!("add `{key}`"));
        Self { rule: "missing-key", message, help, span: None }
    }
}

#[derive(Clone, Copy)]
struct At<'a> {
    node: &'a Node,
    reader: &'a Reader,
    others: &'static [&'static str],
}

impl<'a> At<'a> {
    fn child<S: DeserializeSeed<'a>>(self, node: &'a Node, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(At { node, others: &[], ..self }).map_err(|error| error.or_at(node.span))
    }

    fn entries(self, known: Option<&'static [&'static str]>) -> Entries<'a> {
        Entries { at: self, rest: self.node.entries().iter(), value: self.node, known }
    }
}

/// A number as JSON writes it, without an exponent: `007` and `1_000` are text.
fn is_number(text: &str) -> bool {
    let digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, "0"));
    digits(whole) && digits(fraction) && (whole == "0" || !whole.starts_with('0'))
}

impl<'a> de::Deserializer<'a> for At<'a> {
    type Error = Error;

    /// A number that is no `i64` is passed as its spelling, in bytes, so that it stays exact.
    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        match &self.node.kind {
            Kind::Null => visitor.visit_unit(),
            Kind::Scalar { text, quoted } => match text.as_str() {
                text if *quoted => visitor.visit_str(text),
                "true" | "True" | "TRUE" => visitor.visit_bool(true),
                "false" | "False" | "FALSE" => visitor.visit_bool(false),
                text if !is_number(text) => visitor.visit_str(text),
                text => match text.parse() {
                    Ok(whole) => visitor.visit_i64(whole),
                    Err(_) => visitor.visit_bytes(text.as_bytes()),
                },
            },
            Kind::List(items) => visitor.visit_seq(Items { at: self, rest: items.iter() }),
            Kind::Map(_) => visitor.visit_map(self.entries(None)),
        }
    }

    fn deserialize_str<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.node.text() {
            Some(text) => visitor.visit_str(text),
            None => self.deserialize_any(visitor),
        }
    }

    fn deserialize_string<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_identifier<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.node.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    /// One scalar stands for a list of one.
    fn deserialize_seq<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.node.kind {
            Kind::Null => visitor.visit_seq(Items { at: self, rest: [].iter() }),
            Kind::Scalar { .. } => visitor.visit_seq(Items { at: self, rest: std::slice::from_ref(self.node).iter() }),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_map<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.node.is_null() { visitor.visit_map(self.entries(None)) } else { self.deserialize_any(visitor) }
    }

    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _: &'static str,
        known: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match self.node.kind {
            Kind::Null | Kind::Map(_) => visitor.visit_map(self.entries(Some(known))),
            Kind::List(_) => Err(de::Error::invalid_type(de::Unexpected::Seq, &visitor)),
            Kind::Scalar { .. } => self.deserialize_any(visitor),
        }
    }

    fn deserialize_enum<V: Visitor<'a>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Error> {
        match self.node.text() {
            Some(text) => visitor.visit_enum(text.into_deserializer()),
            None => Err(de::Error::custom("expected one word")),
        }
    }

    /// The name `Either` marks a value with two spellings, told apart by whether it is a map.
    fn deserialize_newtype_struct<V: Visitor<'a>>(self, name: &str, visitor: V) -> Result<V::Value, Error> {
        if name == "Either" && !matches!(self.node.kind, Kind::Map(_)) {
            return visitor.visit_some(self);
        }
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        <V: Visitor<'a>>
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char bytes byte_buf unit unit_struct tuple tuple_struct
    }
}

struct Items<'a> {
    at: At<'a>,
    rest: std::slice::Iter<'a, Node>,
}

impl<'a> de::SeqAccess<'a> for Items<'a> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        self.rest.next().map(|item| self.at.child(item, seed)).transpose()
    }
}

struct Entries<'a> {
    at: At<'a>,
    rest: std::slice::Iter<'a, (Node, Node)>,
    value: &'a Node,
    known: Option<&'static [&'static str]>,
}

impl<'a> de::MapAccess<'a> for Entries<'a> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        for (key, value) in self.rest.by_ref() {
            let name = key.text().unwrap_or_default();
            match self.known {
                Some(known) if !known.contains(&name) => {
                    if !self.at.others.contains(&name) {
                        self.at.reader.unknown_key(self.at.node, key, known, self.at.others);
                    }
                }
                _ => {
                    self.value = value;
                    return self.at.child(key, seed).map(Some);
                }
            }
        }
        Ok(None)
    }

    fn next_value_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<S::Value, Error> {
        self.at.child(self.value, seed)
    }
}

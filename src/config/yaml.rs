//! YAML as a tree in which every value is the text that was typed, and knows its place in the file.

use std::fmt;

use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::metrics::clip;

/// A value in the file.
pub struct YamlNode {
    /// Its offset in the text. Where the parser does not tell, that of its key.
    at: usize,
    pub content: YamlValue,
}

/// What kind of value a node is.
pub enum YamlValue {
    /// A key with nothing after it, as when its lines are commented out.
    Nothing,
    Text(String),
    List(Vec<YamlNode>),
    Map(Vec<(YamlKey, YamlNode)>),
}

/// The name before a colon.
pub struct YamlKey {
    at: usize,
    pub name: String,
}

/// A cause and its remedy, at a place in the file.
pub struct YamlError {
    at: usize,
    message: String,
}

impl YamlNode {
    pub fn fault(&self, message: impl fmt::Display) -> YamlError {
        YamlError { at: self.at, message: message.to_string() }
    }

    pub fn text(&self) -> Option<&str> {
        match &self.content {
            YamlValue::Text(text) => Some(text),
            _ => None,
        }
    }

    /// A byte that is not UTF-8 has become the replacement character. In a comment it does no harm.
    fn check_encoding(&self) -> Result<(), YamlError> {
        let check = |text: &str, at| match text.contains(char::REPLACEMENT_CHARACTER) {
            true => {
                Err(YamlError { at, message: format!("a character is not UTF-8; {SAVE_AS_UTF8}") })
            }
            false => Ok(()),
        };
        match &self.content {
            YamlValue::Nothing => Ok(()),
            YamlValue::Text(text) => check(text, self.at),
            YamlValue::List(items) => items.iter().try_for_each(Self::check_encoding),
            YamlValue::Map(entries) => entries
                .iter()
                .try_for_each(|(key, node)| check(&key.name, key.at).and(node.check_encoding())),
        }
    }
}

impl YamlKey {
    pub fn fault(&self, message: impl fmt::Display) -> YamlError {
        YamlError { at: self.at, message: message.to_string() }
    }

    /// With no space after the colon, `{token:secret}` is all key, so only its start may be quoted.
    pub fn shown(&self) -> String {
        clip(self.name.split(':').next().unwrap_or_default()).into_owned()
    }
}

const SAVE_AS_UTF8: &str = "save the file as UTF-8";

/// Hands the tree to `interpret`. An error begins with its line.
pub fn read<T>(
    text: &str,
    interpret: impl FnOnce(&YamlNode) -> Result<T, YamlError>,
) -> Result<T, String> {
    let interpreted = parse(text).and_then(|root| {
        root.check_encoding()
            .and_then(|()| interpret(&root))
            .map_err(|YamlError { at, message }| format!("line {}: {message}", line_at(text, at)))
    });
    // It cannot be seen in an editor, and text pasted from a web page is full of them.
    interpreted.map_err(|message| match text.find('\u{a0}').map(|at| line_at(text, at)) {
        Some(line) => format!("{message}; also, line {line} has a no-break space, so retype it"),
        None => message,
    })
}

fn parse(text: &str) -> Result<YamlNode, String> {
    let document = || serde_yaml::Deserializer::from_str(text);
    let line_of = |error: &serde_yaml::Error| error.location().map_or(1, |place| place.line());
    // An error of syntax quotes nothing from the file, so it can be passed on.
    IgnoredAny::deserialize(document()).map_err(|error| {
        let line = line_of(&error);
        let remedy = match lines(text).nth(line - 1).unwrap_or_default() {
            _ if error.location().is_none() => "keep one YAML document in the file",
            source if source.contains('\0') => SAVE_AS_UTF8,
            source if source.contains('\t') => "indent with spaces, not tabs",
            source if source.starts_with("```") => "remove the lines of backticks",
            _ => "check the indentation, and put quotes around a value with special characters",
        };
        format!("line {line}: not valid YAML ({error}); {remedy}")
    })?;
    // The parser gives a value as typed only if it is asked for text, which fails for a list. So a
    // first pass finds out which values are scalars.
    let first = Pass { text, at: 0, first: None };
    let root = first
        .deserialize(document())
        .and_then(|shapes| Pass { first: Some(&shapes), ..first }.deserialize(document()));
    root.map_err(|error| {
        let line = line_of(&error);
        format!("line {line}: not a plain key or value; remove any `!` tag, or put it in quotes")
    })
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split("\r\n").flat_map(|part| part.split(['\r', '\n']))
}

fn line_at(text: &str, offset: usize) -> usize {
    lines(text.get(..offset).unwrap_or_default()).count()
}

/// Reads one node.
#[derive(Clone, Copy)]
struct Pass<'a> {
    text: &'a str,
    at: usize,
    /// The same node, as the first pass saw it.
    first: Option<&'a YamlNode>,
}

impl Pass<'_> {
    fn node<E>(self, content: YamlValue) -> Result<YamlNode, E> {
        Ok(YamlNode { at: self.at, content })
    }

    fn child(self, index: usize) -> Self {
        let first = self.first.and_then(|node| match &node.content {
            YamlValue::List(items) => items.get(index),
            YamlValue::Map(entries) => entries.get(index).map(|(_, node)| node),
            _ => None,
        });
        Self { first, ..self }
    }
}

impl<'de> DeserializeSeed<'de> for Pass<'_> {
    type Value = YamlNode;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<YamlNode, D::Error> {
        match self.first.and_then(YamlNode::text) {
            Some(_) => deserializer.deserialize_str(self),
            None => deserializer.deserialize_any(self),
        }
    }
}

macro_rules! visit_scalars {
    ($($method:ident: $type:ty),*) => {
        $(fn $method<E: de::Error>(self, value: $type) -> Result<YamlNode, E> {
            self.node(YamlValue::Text(value.to_string()))
        })*
    };
}

impl<'de> Visitor<'de> for Pass<'_> {
    type Value = YamlNode;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a plain value")
    }

    visit_scalars!(visit_str: &str, visit_bool: bool, visit_f64: f64);
    visit_scalars!(visit_u64: u64, visit_i64: i64, visit_u128: u128, visit_i128: i128);

    /// A slice of the file's own text shows where it stands.
    fn visit_borrowed_str<E: de::Error>(self, value: &'de str) -> Result<YamlNode, E> {
        let at = value.as_ptr().addr().wrapping_sub(self.text.as_ptr().addr());
        Self { at, ..self }.visit_str(value)
    }

    fn visit_unit<E: de::Error>(self) -> Result<YamlNode, E> {
        self.node(YamlValue::Nothing)
    }

    /// An empty file.
    fn visit_none<E: de::Error>(self) -> Result<YamlNode, E> {
        self.node(YamlValue::Nothing)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<YamlNode, A::Error> {
        let mut items = Vec::new();
        while let Some(mut item) = sequence.next_element_seed(self.child(items.len()))? {
            // An item cannot be unset, so `null` is a word like any other.
            if matches!(item.content, YamlValue::Nothing) {
                item.content = YamlValue::Text(String::new());
            }
            items.push(item);
        }
        self.node(YamlValue::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<YamlNode, A::Error> {
        let scalar = YamlNode { at: self.at, content: YamlValue::Text(String::new()) };
        let mut entries = Vec::new();
        while let Some(key) = map.next_key_seed(Pass { first: Some(&scalar), ..self })? {
            let value = map.next_value_seed(Self { at: key.at, ..self.child(entries.len()) })?;
            let name = key.text().unwrap_or_default().to_owned();
            entries.push((YamlKey { at: key.at, name }, value));
        }
        self.node(YamlValue::Map(entries))
    }
}

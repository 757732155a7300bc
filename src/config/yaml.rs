//! YAML as a tree in which every value is the text that was typed, and knows its line in the file.

use std::collections::HashMap;
use std::fmt;

use super::yaml_events::{YamlEvent, YamlEvents};
use crate::metrics::clip;

/// A value in the file.
#[derive(Clone)]
pub struct YamlNode {
    line: usize,
    pub content: YamlValue,
}

/// A node's content.
#[derive(Clone)]
pub enum YamlValue {
    /// A key with nothing after it, as when its lines are commented out.
    Nothing,
    Text(String),
    List(Vec<YamlNode>),
    Map(Vec<(YamlKey, YamlNode)>),
}

/// The name before a colon.
#[derive(Clone)]
pub struct YamlKey {
    line: usize,
    pub name: String,
}

/// A cause and its remedy, at a line of the file.
pub struct YamlError {
    line: usize,
    message: String,
}

impl YamlNode {
    pub fn fault(&self, message: impl fmt::Display) -> YamlError {
        YamlError { line: self.line, message: message.to_string() }
    }

    pub fn text(&self) -> Option<&str> {
        match &self.content {
            YamlValue::Text(text) => Some(text),
            _ => None,
        }
    }
}

impl YamlKey {
    pub fn fault(&self, message: impl fmt::Display) -> YamlError {
        YamlError { line: self.line, message: message.to_string() }
    }

    /// With no space after the colon, `{token:secret}` is all key, so only its start may be quoted.
    pub fn shown(&self) -> String {
        clip(self.name.split(':').next().unwrap_or_default()).into_owned()
    }
}

const SAVE_AS_UTF8: &str = "save the file as UTF-8";

/// Settings nest three deep. The bound protects the stack.
const MAX_DEPTH: usize = 32;
/// The bytes of text that aliases may repeat, since a few lines of them can stand for gigabytes.
const MAX_ALIASED_BYTES: usize = 1 << 20;

/// Hands the tree to `interpret`. An error begins with its line.
pub fn read<T>(
    text: &str,
    interpret: impl FnOnce(&YamlNode) -> Result<T, YamlError>,
) -> Result<T, String> {
    parse(text).and_then(|root| interpret(&root)).map_err(|YamlError { line, message }| {
        // A no-break space cannot be seen in an editor, and text pasted from a web page is full of them.
        match lines(text).zip(1..).find(|(source, _)| source.contains('\u{a0}')) {
            Some((_, other)) => format!(
                "line {line}: {message}; also, line {other} has a no-break space, so retype it"
            ),
            None => format!("line {line}: {message}"),
        }
    })
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split("\r\n").flat_map(|part| part.split(['\r', '\n']))
}

fn parse(text: &str) -> Result<YamlNode, YamlError> {
    let events = YamlEvents::new(text);
    let mut builder =
        TreeBuilder { text, events, line: 1, anchors: HashMap::new(), bytes: 0, aliased_bytes: 0 };
    let mut root = None;
    loop {
        match builder.next_event()? {
            YamlEvent::DocumentStart if root.is_some() => {
                return Err(
                    builder.error("a second document begins; keep one YAML document in the file")
                );
            }
            YamlEvent::DocumentStart => root = builder.node(0)?,
            YamlEvent::StreamEnd => {
                return Ok(
                    root.map_or(YamlNode { line: 1, content: YamlValue::Nothing }, unset_if_null)
                );
            }
            _ => {}
        }
    }
}

/// A node, and whether it is one of YAML's ways to write null.
type MaybeNull = (YamlNode, bool);

/// Only the value of a key can be unset. In a list or as a key, `null` is a word like any other.
fn unset_if_null((node, is_null): MaybeNull) -> YamlNode {
    if is_null { YamlNode { line: node.line, content: YamlValue::Nothing } } else { node }
}

/// Builds nodes from the parser's events.
struct TreeBuilder<'a> {
    text: &'a str,
    events: YamlEvents<'a>,
    /// The line of the latest event.
    line: usize,
    /// Each anchored node, with its size in the unit of `bytes`.
    anchors: HashMap<String, (MaybeNull, usize)>,
    /// The size of the tree so far: its text, and one byte for each node.
    bytes: usize,
    aliased_bytes: usize,
}

impl TreeBuilder<'_> {
    fn error(&self, message: impl fmt::Display) -> YamlError {
        YamlError { line: self.line, message: message.to_string() }
    }

    fn next_event(&mut self) -> Result<YamlEvent, YamlError> {
        let event;
        (event, self.line) = self.events.next();
        event.map_err(|problem| {
            let remedy = match lines(self.text).nth(self.line - 1).unwrap_or_default() {
                source if source.contains('\0') => SAVE_AS_UTF8,
                source if source.contains('\t') => "indent with spaces, not tabs",
                source if source.starts_with("```") => "remove the lines of backticks",
                _ => "check the indentation, and put quotes around a value with special characters",
            };
            self.error(format_args!("not valid YAML ({problem}); {remedy}"))
        })
    }

    /// Reads the next node. `None` at the end of a list or a map.
    fn node(&mut self, depth: usize) -> Result<Option<MaybeNull>, YamlError> {
        if depth > MAX_DEPTH {
            return Err(self.error("values are nested too deeply; check the brackets"));
        }
        let event = self.next_event()?;
        let (line, bytes_before) = (self.line, self.bytes);
        let mut is_null = false;
        let (content, anchor) = match event {
            YamlEvent::Scalar { text, is_quoted, anchor, tag } => {
                self.check_scalar(&text, &tag)?;
                is_null = !is_quoted
                    && !tag.ends_with(":str")
                    && matches!(&*text, "" | "~" | "null" | "Null" | "NULL");
                self.bytes += text.len();
                (YamlValue::Text(text), anchor)
            }
            YamlEvent::ListStart { anchor } => (self.list(depth + 1)?, anchor),
            YamlEvent::MapStart { anchor } => (self.map(depth + 1)?, anchor),
            YamlEvent::Alias { anchor } => return self.alias(&anchor).map(Some),
            _ => return Ok(None),
        };
        self.bytes += 1;
        let node = (YamlNode { line, content }, is_null);
        if !anchor.is_empty() {
            self.anchors.insert(anchor, (node.clone(), self.bytes - bytes_before));
        }
        Ok(Some(node))
    }

    fn list(&mut self, depth: usize) -> Result<YamlValue, YamlError> {
        let mut items = Vec::new();
        while let Some((item, _)) = self.node(depth)? {
            items.push(item);
        }
        Ok(YamlValue::List(items))
    }

    fn map(&mut self, depth: usize) -> Result<YamlValue, YamlError> {
        let mut entries = Vec::new();
        while let Some((key, _)) = self.node(depth)? {
            let (Some(name), Some(value)) = (key.text(), self.node(depth)?) else {
                return Err(key.fault("a key must be plain text; put it in quotes"));
            };
            entries.push((YamlKey { line: key.line, name: name.into() }, unset_if_null(value)));
        }
        Ok(YamlValue::Map(entries))
    }

    fn alias(&mut self, anchor: &str) -> Result<MaybeNull, YamlError> {
        match self.anchors.get(anchor) {
            Some((node, bytes)) if self.aliased_bytes + bytes <= MAX_ALIASED_BYTES => {
                self.bytes += bytes;
                self.aliased_bytes += bytes;
                Ok(node.clone())
            }
            Some(_) => Err(self
                .error("the `*` aliases expand to over 1 MiB; write this value without an alias")),
            None => Err(self.error(
                "`*` starts an alias, but no anchor has that name; put the value in quotes",
            )),
        }
    }

    fn check_scalar(&self, text: &str, tag: &str) -> Result<(), YamlError> {
        // A byte that is not UTF-8 has become the replacement character. In a comment it does no harm.
        if text.contains(char::REPLACEMENT_CHARACTER) {
            return Err(self.error(format_args!("a character is not UTF-8; {SAVE_AS_UTF8}")));
        }
        // Another tag may change the meaning, as `!vault` does, or be the start of an unquoted password.
        let is_harmless = match tag.strip_prefix("tag:yaml.org,2002:") {
            Some("int" | "float") => text.parse::<f64>().is_ok(),
            Some(_) => true,
            None => tag.is_empty(),
        };
        if !is_harmless {
            return Err(
                self.error("this `!` tag is not supported; remove it, or put the value in quotes")
            );
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(node: &YamlNode) -> String {
        match &node.content {
            YamlValue::Nothing => "unset".into(),
            YamlValue::Text(text) => format!("'{text}'"),
            YamlValue::List(items) => items.iter().map(shown).collect::<Vec<_>>().join(" "),
            YamlValue::Map(entries) => {
                let entry =
                    |(key, value): &(YamlKey, _)| format!("{}=({})", key.name, shown(value));
                entries.iter().map(entry).collect::<Vec<_>>().join(" ")
            }
        }
    }

    #[test]
    fn values_stay_as_they_were_typed() {
        for (text, tree) in [
            ("", "unset"),
            ("---\n# only a comment\n", "unset"),
            ("a: 1.10\nb: 007\nc: no", "a=('1.10') b=('007') c=('no')"),
            ("a:\nb: ~\nc: 'null'\nd: [null]", "a=(unset) b=(unset) c=('null') d=('null')"),
            ("a:\n-\n- x", "a=('' 'x')"),
            ("a: &hosts [x, y]\nb: *hosts", "a=('x' 'y') b=('x' 'y')"),
            ("a: [\n  x,\n  y\n]\n", "a=('x' 'y')"),
            ("a:\n  b: [\n    x,\n  ]\n", "a=(b=('x'))"),
            ("a:\n  b: [x,\n  y]\n", "a=(b=('x' 'y'))"),
            ("a: [x,\ny]\n", "a=('x' 'y')"),
            ("a: 'x'# note\n", "a=('x')"),
            ("a:\tx\t# note\n", "a=('x')"),
        ] {
            assert_eq!(read(text, |root| Ok(shown(root))).as_deref(), Ok(tree), "{text}");
        }
    }

    #[test]
    fn endless_trees_and_tags_are_refused() {
        let doubling = (1..40).map(|n| format!("k{n}: &n{n} [*n{0}, *n{0}]\n", n - 1));
        let doubling = format!("k0: &n0 x\n{}", doubling.collect::<String>());
        for (text, cause) in [
            (&*doubling, "expand to over 1 MiB"),
            ("a: &a [*a]", "no anchor"),
            ("a: [!x, y]", "`!` tag"),
            (&format!("{}x", "- ".repeat(100)), "too deeply"),
        ] {
            assert!(read(text, |_| Ok(())).unwrap_err().contains(cause), "{text}");
        }
    }
}

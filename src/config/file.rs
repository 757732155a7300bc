//! The config file. Settings are applied while it is parsed, so every error gets its line.

use std::collections::HashSet;
use std::fmt;
use std::path::Path;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::Config;
use super::settings::{CONFIG_FILE, SETTINGS, Setting, nearest};
use super::value::Value;
use crate::metrics::clip;
use crate::text::read_small_file;

/// Settings named in `overridden` are checked for their spelling only.
pub fn apply_file(file: &Path, overridden: &[&str], config: &mut Config) -> Result<(), String> {
    let shown = file.display();
    let text = read_yaml(file)
        .map_err(|error| format!("cannot read {shown}: {error}; check --config.file"))?;
    apply_text(&text, file, overridden, config)
}

/// Text pasted from a web page has no-break spaces, which YAML takes for letters.
pub fn read_yaml(file: &Path) -> std::io::Result<String> {
    Ok(read_small_file(file)?.replace('\u{a0}', " "))
}

pub fn apply_text(
    text: &str,
    file: &Path,
    overridden: &[&str],
    config: &mut Config,
) -> Result<(), String> {
    let base = file.parent().unwrap_or(Path::new(""));
    let mut reader = Reader { config, base, overridden, seen: HashSet::new() };
    let root = Node { reader: &mut reader, key: String::new() };
    root.deserialize(serde_yaml::Deserializer::from_str(text))
        .map_err(|error| describe(file, text, &error))
}

fn describe(file: &Path, text: &str, error: &serde_yaml::Error) -> String {
    let (file, message) = (file.display(), error.to_string());
    let Some(line) = error.location().map(|location| location.line()) else {
        return format!("{file}: {message}; keep one YAML document in the file");
    };
    // The parser wraps our own messages in the key's path and the position.
    if let Some((_, own)) = message.split_once(OWN_MESSAGE) {
        return format!(
            "{file}, line {line}: {}",
            own.rsplit_once(OWN_MESSAGE).map_or(own, |(own, _)| own)
        );
    }
    let remedy = match text.lines().nth(line - 1) {
        Some(source) if source.contains('\t') => "indent with spaces, not tabs",
        Some(source) if source.starts_with("```") => "remove the lines of backticks",
        _ => "check the indentation, and put quotes around a value with special characters",
    };
    format!("{file}, line {line}: not valid YAML ({message}); {remedy}")
}

const OWN_MESSAGE: char = '\0';

fn refuse<E: de::Error>(message: impl fmt::Display) -> E {
    E::custom(format_args!("{OWN_MESSAGE}{message}{OWN_MESSAGE}"))
}

struct Reader<'a> {
    config: &'a mut Config,
    base: &'a Path,
    overridden: &'a [&'a str],
    seen: HashSet<String>,
}

fn file_settings() -> impl Iterator<Item = &'static Setting> {
    SETTINGS.iter().filter(|setting| setting.name != CONFIG_FILE)
}

fn first_below(key: &str) -> Option<&'static Setting> {
    file_settings().find(|setting| {
        key.is_empty() || setting.name.strip_prefix(key).is_some_and(|rest| rest.starts_with('.'))
    })
}

/// The value at a dotted key: a setting, or a section of them.
struct Node<'r, 'a> {
    reader: &'r mut Reader<'a>,
    key: String,
}

impl Node<'_, '_> {
    fn setting(&self) -> Option<&'static Setting> {
        file_settings().find(|setting| setting.name == self.key)
    }

    fn apply<E: de::Error>(self, items: &[String]) -> Result<(), E> {
        let Some(setting) = self.setting() else {
            let example = first_below(&self.key).map_or("", |setting| setting.name);
            return Err(refuse(format_args!(
                "expected `key: value` lines here, for settings such as `{example}`"
            )));
        };
        if self.reader.overridden.contains(&setting.name) || items == [""] {
            return Ok(());
        }
        let applied =
            setting.apply_given(self.reader.config, &Value { items, base: self.reader.base });
        applied.map_err(|why| refuse(format_args!("{}: {why}", self.key)))
    }
}

impl<'de> DeserializeSeed<'de> for Node<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! visit_as_text {
    ($($method:ident: $type:ty),*) => {
        $(fn $method<E: de::Error>(self, value: $type) -> Result<(), E> {
            self.apply(&[value.to_string()])
        })*
    };
}

impl<'de> Visitor<'de> for Node<'_, '_> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a plain value")
    }

    visit_as_text!(visit_str: &str, visit_bool: bool, visit_u64: u64, visit_i64: i64, visit_f64: f64);

    /// A key with nothing after it, as when its lines are commented out.
    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        Ok(())
    }

    /// An empty file.
    fn visit_none<E: de::Error>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<(), A::Error> {
        if self.setting().is_some_and(|setting| !setting.shape.adds()) {
            return Err(refuse(format_args!("{} takes one value, not a list", self.key)));
        }
        let items: Result<Vec<String>, _> =
            std::iter::from_fn(|| sequence.next_element().transpose()).collect();
        self.apply(&items?)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        if self.setting().is_some() {
            return Err(refuse(format_args!("{} takes a value, not further keys", self.key)));
        }
        while let Some(key) =
            map.next_key_seed(Key { section: &self.key, seen: &mut self.reader.seen })?
        {
            map.next_value_seed(Node { reader: self.reader, key })?;
        }
        Ok(())
    }
}

/// Reads a key within a section, and gives the whole dotted name.
struct Key<'a> {
    section: &'a str,
    seen: &'a mut HashSet<String>,
}

impl<'de> DeserializeSeed<'de> for Key<'_> {
    type Value = String;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<String, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for Key<'_> {
    type Value = String;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a setting's name")
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<String, E> {
        let key = if self.section.is_empty() {
            name.to_owned()
        } else {
            format!("{}.{name}", self.section)
        };
        if file_settings().any(|setting| setting.name == key) {
            return match self.seen.insert(key.clone()) {
                true => Ok(key),
                false => Err(refuse(format_args!("`{key}` is set twice; remove one"))),
            };
        }
        if !name.is_empty() && first_below(&key).is_some() {
            return Ok(key);
        }
        let key = clip(&key);
        let sections = file_settings().filter_map(|setting| Some(setting.name.split_once('.')?.0));
        // A key that lost its indentation is nearest to the setting that it ends.
        let unindented = file_settings().find(|setting| setting.name.ends_with(&format!(".{key}")));
        let meant = unindented.map_or_else(
            || nearest(&key, file_settings().map(|setting| setting.name).chain(sections)).0,
            |setting| setting.name,
        );
        Err(refuse(format_args!("unknown key `{key}`; the nearest known key is `{meant}`")))
    }
}

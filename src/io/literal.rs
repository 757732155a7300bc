//! Values as Python prints them, by `repr` or by `json.dumps`. Strict JSON parsers refuse both
//! forms' NaN, which is the value that matters most.

use std::borrow::Cow;

use crate::metrics::clip;

const MAX_DEPTH: usize = 16;
const MAX_LIST_ITEMS: usize = 1_000;
const MAX_VALUES: usize = 10_000;
/// Describes, for messages, what [`Literal::flatten`] leaves out.
pub const CUT: &str = "a list of over 1000 items, or numbers past the first 10,000";

/// A value as JSON or Python writes it.
#[derive(Clone, Debug, PartialEq)]
pub enum Literal<'a> {
    /// A number with its original text, since an id can have more digits than a float holds.
    Number(f64, &'a str),
    Text(Cow<'a, str>),
    /// A list, tuple or set.
    List(Vec<Self>),
    Map(Vec<(Self, Self)>),
    Other,
}

/// The value that the text begins with, and the rest of the text.
pub fn parse_start(text: &str) -> Option<(Literal<'_>, &str)> {
    let mut parser = LiteralParser { rest: text };
    Some((parser.value(0)?, parser.rest))
}

/// `None` unless the text is exactly one value.
pub fn parse(text: &str) -> Option<Literal<'_>> {
    let mut parser = LiteralParser { rest: text };
    let value = parser.value(0)?;
    parser.rest.trim().is_empty().then_some(value)
}

impl Literal<'_> {
    pub fn number(&self) -> Option<f64> {
        match self {
            Self::Number(value, _) => Some(*value),
            _ => None,
        }
    }

    /// A string, or a number as it was written.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Number(_, digits) => Some(digits),
            _ => None,
        }
    }

    pub fn items(&self) -> &[Self] {
        if let Self::List(items) = self { items } else { &[] }
    }

    pub fn entries(&self) -> impl Iterator<Item = (&str, &Self)> {
        let entries = if let Self::Map(entries) = self { &entries[..] } else { &[] };
        entries.iter().filter_map(|(key, value)| Some((key.text()?, value)))
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.entries().find(|&(own, _)| own == key).map(|(_, value)| value)
    }

    /// Adds every number inside, named by its path below `name`. Returns false if it left out
    /// [`CUT`], which is too much to be a set of metrics.
    pub fn flatten(&self, name: &str, out: &mut Vec<(String, f64)>) -> bool {
        if out.len() >= MAX_VALUES {
            return false;
        }
        // The name is clipped at every level, or a long key would be copied for each number below it.
        let name = &*clip(name);
        let mut below = |key: &str, value: &Self| value.flatten(&format!("{name}/{key}"), out);
        match self {
            Self::List(items) if items.len() > MAX_LIST_ITEMS => false,
            Self::List(items) => {
                (0..)
                    .zip(items)
                    .filter(|(at, item): &(u32, _)| !below(&at.to_string(), item))
                    .count()
                    == 0
            }
            Self::Map(_) => self.entries().filter(|(key, value)| !below(key, value)).count() == 0,
            Self::Number(value, _) => {
                out.push((name.to_owned(), *value));
                true
            }
            // Strict writers put NaN in quotes, and some put every number in them.
            Self::Text(text) => {
                out.extend(text.trim().parse().ok().map(|value| (name.to_owned(), value)));
                true
            }
            Self::Other => true,
        }
    }
}

struct LiteralParser<'a> {
    rest: &'a str,
}

impl<'a> LiteralParser<'a> {
    fn eat(&mut self, expected: char) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(expected).map(|rest| self.rest = rest).is_some()
    }

    fn value(&mut self, depth: usize) -> Option<Literal<'a>> {
        if depth > MAX_DEPTH {
            None
        } else if self.eat('{') {
            let entry = |parser: &mut Self| {
                let key = parser.value(depth + 1)?;
                Some((key, if parser.eat(':') { parser.value(depth + 1)? } else { return None }))
            };
            self.sequence('}', entry).map(Literal::Map)
        } else if self.eat('[') {
            self.sequence(']', |parser| parser.value(depth + 1)).map(Literal::List)
        } else if self.eat('(') {
            self.sequence(')', |parser| parser.value(depth + 1)).map(Literal::List)
        } else if self.eat('<') {
            // As in `grad_fn=<MeanBackward0>`, and TensorFlow's `<tf.Tensor: shape=(), numpy=0.5>`.
            let (object, rest) = self.rest.split_once('>')?;
            self.rest = rest;
            let tensor = if object.starts_with("tf.") { object.split_once("numpy=") } else { None };
            Some(
                tensor
                    .and_then(|(_, value)| LiteralParser { rest: value }.value(depth + 1))
                    .unwrap_or(Literal::Other),
            )
        } else if self.rest.starts_with(['"', '\'']) {
            self.text().map(Literal::Text)
        } else {
            self.word(depth)
        }
    }

    fn sequence<T>(
        &mut self,
        end: char,
        mut item: impl FnMut(&mut Self) -> Option<T>,
    ) -> Option<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(end) {
            items.push(item(self)?);
            if !self.eat(',') {
                return self.eat(end).then_some(items);
            }
        }
        Some(items)
    }

    fn word(&mut self, depth: usize) -> Option<Literal<'a>> {
        let is_part = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '+' | '-' | '_');
        let (word, rest) =
            self.rest.split_at(self.rest.find(|c| !is_part(c)).unwrap_or(self.rest.len()));
        self.rest = rest;
        match word {
            "" => None,
            "True" | "true" => Some(Literal::Number(1.0, word)),
            "False" | "false" => Some(Literal::Number(0.0, word)),
            "None" | "null" | "..." => Some(Literal::Other),
            "b" if rest.starts_with(['"', '\'']) => self.text().map(|_| Literal::Other),
            // `np.float32(0.5)`, `tensor(0.5, device='cuda:0')` and `array([1.])` stand for their
            // first argument.
            _ if self.eat('(') => {
                let arguments = self.sequence(')', |parser| parser.argument(depth + 1))?;
                Some(arguments.into_iter().next().unwrap_or(Literal::Other))
            }
            _ => word.parse().ok().map(|value| Literal::Number(value, word)),
        }
    }

    fn argument(&mut self, depth: usize) -> Option<Literal<'a>> {
        let after_name = self
            .rest
            .trim_start()
            .trim_start_matches(|c: char| c.is_ascii_alphabetic() || c == '_');
        let Some(value) = after_name.strip_prefix('=') else { return self.value(depth) };
        self.rest = value;
        // A bare name, as in `dtype=float32`, does not parse as a value, but is still consumed.
        self.value(depth);
        Some(Literal::Other)
    }

    fn text(&mut self) -> Option<Cow<'a, str>> {
        let (quote, body) = (self.rest.chars().next()?, &self.rest[1..]);
        let mut characters = body.char_indices();
        let end = loop {
            match characters.next()? {
                (_, '\\') => drop(characters.next()),
                (at, character) if character == quote => break at,
                _ => {}
            }
        };
        let (inner, quoted) = (&body[..end], &self.rest[..end + 2]);
        self.rest = &body[end + 1..];
        Some(match inner.contains('\\') {
            true => serde_json::from_str(quoted)
                .unwrap_or_else(|_| inner.replace("\\'", "'").replace("\\\\", "\\"))
                .into(),
            false => inner.into(),
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::btree_map;
    use proptest::prelude::{any, prop_assert, prop_assert_eq, proptest};

    use super::*;

    fn numbers(text: &str) -> Option<Vec<(String, f64)>> {
        let mut out = Vec::new();
        parse(text)?.flatten("", &mut out);
        Some(out)
    }

    #[test]
    fn a_long_key_above_many_numbers_stays_small() {
        let lists = format!("[{}],", "1,".repeat(1000)).repeat(200);
        let (text, mut out) = (format!("{{'{}': [{lists}]}}", "k".repeat(400_000)), Vec::new());
        assert!(!parse(&text).unwrap().flatten("train", &mut out));
        assert!(out.len() == MAX_VALUES && out.iter().all(|(name, _)| name.len() <= 256));
    }

    #[test]
    fn pythons_spellings_are_understood() {
        let text = "{'a': np.float32(0.5), 'b': tensor(2., device='cuda:0', grad_fn=<Mean0>), 3: -inf, \
                    'it\\'s': (True,), 'c': array([1e-05], dtype=float32), 'd': None, \"e\": b'\\x00', 'f': NaN}";
        let shown: Vec<_> =
            numbers(text).unwrap().iter().map(|(name, value)| format!("{name}={value}")).collect();
        assert_eq!(shown.join(" "), "/a=0.5 /b=2 /3=-inf /it's/0=1 /c/0=0.00001 /f=NaN");
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn json_is_read_exactly_and_no_part_of_it_is_taken_for_the_whole(
            map in btree_map("(?s).{0,8}", -1e300..1e300f64, 0..5), cut: proptest::sample::Index,
        ) {
            let text = serde_json::to_string(&map).unwrap();
            let expected: Vec<_> = map.iter().map(|(key, value)| (format!("/{key}"), *value)).collect();
            prop_assert_eq!(numbers(&text), Some(expected));
            prop_assert!(parse(&text[..text.floor_char_boundary(cut.index(text.len()))]).is_none());
        }

        #[test]
        fn no_text_gives_more_numbers_than_it_has_bytes(text in "[\\[\\]{}()<>,:='\"\\\\ab1é. ]{0,30}", deep in any::<u8>()) {
            let text = "[".repeat(deep.into()) + &text;
            prop_assert!(numbers(&text).unwrap_or_default().len() <= text.len());
        }
    }
}

//! A result's numbers, under names with `/` between levels.

use std::fmt::Write;
use std::ops::Range;

use super::msgpack::{Item, next_item, skip_children};
use crate::metrics::clip;

/// Keys under this tag need no prefix.
const DEFAULT_TAG: &str = "metrics";
pub const MAX_DEPTH: usize = 16;
/// A longer list is data, such as weights, and not a set of metrics.
pub const MAX_LIST_ITEMS: u64 = 1_000;
pub const MAX_VALUES: usize = 10_000;

/// The numbers in one result. Its buffers are reused from one result to the next.
#[derive(Default)]
pub struct Payload {
    path: String,
    names: String,
    /// Whether the value is in a list, its name's range in `names`, and the value.
    values: Vec<(bool, Range<usize>, f64)>,
    /// Whether a limit left part of the result out.
    pub was_cut: bool,
}

impl Payload {
    /// Parses one result. `None` if the bytes end early.
    pub fn parse(&mut self, tag: &str, mut bytes: &[u8]) -> Option<()> {
        self.path.clear();
        self.names.clear();
        self.values.clear();
        self.was_cut = false;
        let item = next_item(&mut bytes)?;
        if tag != DEFAULT_TAG || !matches!(item, Item::Map(_)) {
            self.path.push_str(tag);
        }
        self.walk(item, &mut bytes, 0, false)?;
        // List items go last, so that they cannot crowd the plain keys out at the metric limit.
        self.values.sort_by_key(|&(in_list, ..)| in_list);
        Some(())
    }

    pub fn values(&self) -> impl Iterator<Item = (&str, f64)> {
        self.values.iter().map(|(_, name, value)| (&self.names[name.clone()], *value))
    }

    fn walk(&mut self, item: Item, input: &mut &[u8], depth: usize, in_list: bool) -> Option<()> {
        let parent = self.path.len();
        match item {
            Item::Number(_) if self.values.len() >= MAX_VALUES => self.was_cut = true,
            Item::Number(value) => {
                let start = self.names.len();
                self.names.push_str(&clip(&self.path));
                self.values.push((in_list, start..self.names.len(), value));
            }
            Item::List(length @ ..=MAX_LIST_ITEMS) if depth < MAX_DEPTH => {
                for index in 0..length {
                    self.descend(index);
                    self.walk(next_item(input)?, input, depth + 1, true)?;
                    self.path.truncate(parent);
                }
            }
            Item::Map(length) if depth < MAX_DEPTH => {
                for _ in 0..length {
                    let key = next_item(input)?;
                    match key {
                        Item::Text(text) => self.descend(clip(&String::from_utf8_lossy(text))),
                        Item::Number(number) => self.descend(number),
                        _ => skip_children(key, input)?,
                    }
                    let value = next_item(input)?;
                    if self.path.len() > parent {
                        self.walk(value, input, depth + 1, in_list)?;
                    } else {
                        skip_children(value, input)?;
                    }
                    self.path.truncate(parent);
                }
            }
            Item::List(_) | Item::Map(_) => {
                self.was_cut = true;
                skip_children(item, input)?;
            }
            Item::Text(_) | Item::Other | Item::Reserved => {}
        }
        Some(())
    }

    fn descend(&mut self, key: impl std::fmt::Display) {
        let separator = if self.path.is_empty() { "" } else { "/" };
        write!(self.path, "{separator}{key}").expect("writing to a String cannot fail");
    }
}

#[cfg(test)]
pub mod tests {
    use proptest::collection::{btree_map, vec};
    use proptest::prelude::{
        Just, Strategy, any, prop_assert, prop_assert_eq, prop_oneof, proptest,
    };
    use rmpv::Value;

    use super::*;

    pub fn pack(value: &Value) -> Vec<u8> {
        let mut bytes = Vec::new();
        rmpv::encode::write_value(&mut bytes, value).unwrap();
        bytes
    }

    /// A map holding every kind of msgpack value.
    pub fn any_result() -> impl Strategy<Value = Value> {
        let map = |values| {
            btree_map("[a-zé]{1,40}", values, 1..4)
                .prop_map(|map| Value::Map(map.into_iter().map(|(k, v)| (k.into(), v)).collect()))
        };
        let leaf = prop_oneof![
            Just(Value::Nil),
            any::<bool>().prop_map(Value::from),
            (any::<i64>(), 0..64).prop_map(|(value, shift)| Value::from(value >> shift)),
            any::<f32>().prop_map(Value::from),
            any::<f64>().prop_map(Value::from),
            ".{0,40}".prop_map(Value::from),
            vec(any::<u8>(), 0..300).prop_map(Value::Binary),
            vec(any::<u8>(), 0..20).prop_map(|data| Value::Ext(1, data)),
        ];
        map(leaf
            .prop_recursive(3, 30, 4, move |inner| {
                prop_oneof![vec(inner.clone(), 0..20).prop_map(Value::Array), map(inner)]
            })
            .boxed())
    }

    fn parsed(tag: &str, value: &Value) -> (Vec<(String, f64)>, bool) {
        let mut payload = Payload::default();
        payload.parse(tag, &pack(value)).unwrap();
        (payload.values().map(|(name, value)| (name.to_owned(), value)).collect(), payload.was_cut)
    }

    fn numbers_in(path: String, value: &Value, out: &mut Vec<(String, f64)>) {
        match value {
            Value::Map(map) => {
                map.iter().for_each(|(k, v)| {
                    numbers_in(format!("{path}/{}", k.as_str().unwrap()), v, out)
                });
            }
            Value::Array(list) => {
                list.iter()
                    .enumerate()
                    .for_each(|(at, v)| numbers_in(format!("{path}/{at}"), v, out));
            }
            Value::Boolean(flag) => out.push((path, (*flag).into())),
            other => out.extend(other.as_f64().map(|number| (path, number))),
        }
    }

    #[test]
    fn the_default_tag_adds_no_prefix_and_keys_may_be_numbers() {
        let result =
            Value::Map(vec![(3.into(), 0.5.into()), (Value::Array(vec![1.into()]), 2.into())]);
        assert_eq!(parsed("metrics", &result).0, [("3".to_owned(), 0.5)]);
        assert_eq!(parsed("loss", &0.25.into()).0, [("loss".to_owned(), 0.25)]);
    }

    #[test]
    fn a_huge_list_or_deep_nesting_costs_only_itself() {
        let deep = (0..100).fold(Value::from(1), |inner, _| Value::Array(vec![inner]));
        for excess in [deep, Value::Array(vec![1.into(); 1001])] {
            let result = Value::Map(vec![("big".into(), excess), ("loss".into(), 0.5.into())]);
            assert_eq!(parsed("metrics", &result), (vec![("loss".to_owned(), 0.5)], true));
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn every_number_is_found_under_its_path(result in any_result()) {
            let (mut got, mut expected) = (parsed("tag", &result).0, Vec::new());
            numbers_in("tag".to_owned(), &result, &mut expected);
            got.sort_by(|a, b| a.0.cmp(&b.0));
            expected.sort_by(|a, b| a.0.cmp(&b.0));
            prop_assert_eq!(got, expected);
        }

        #[test]
        fn arbitrary_bytes_never_yield_more_values_than_bytes(bytes in vec(any::<u8>(), 0..64)) {
            let mut payload = Payload::default();
            payload.parse("metrics", &bytes);
            prop_assert!(payload.values().count() <= bytes.len());
        }
    }
}

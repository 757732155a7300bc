//! Hyperparameters in YAML or JSON. Python's tags are ignored, so nothing is ever built or run.

use std::fmt;

use serde::de::{
    DeserializeSeed, Deserializer, EnumAccess, IgnoredAny, MapAccess, SeqAccess, VariantAccess,
    Visitor,
};

use crate::metrics::{clip, excerpt};
use crate::model::runs::{MAX_PARAMS, Param, Params};

/// The nesting limit. It also stops the recursion through an object that refers to itself.
pub const MAX_DEPTH: usize = 8;
/// Aliases can make a small file stand for any number of values.
const MAX_VALUES: usize = 20 * MAX_PARAMS;

/// Every value of a YAML or JSON document, named by its path. The error quotes nothing of the text,
/// which may hold secrets.
pub fn parse(text: &str) -> Result<Hyperparameters, String> {
    let mut found = Hyperparameters::default();
    let root = ParamVisitor { name: "", depth: 0, found: &mut found };
    match root.deserialize(serde_yaml::Deserializer::from_str(text)) {
        Ok(_) => Ok(found),
        Err(error) => {
            let line = error.location().map_or(1, |place| place.line());
            Err(format!("line {line} is neither YAML nor JSON"))
        }
    }
}

/// The hyperparameters of one document.
#[derive(Debug, Default)]
pub struct Hyperparameters {
    pub params: Params,
    /// Some values were dropped, because there were too many or they were nested too deep.
    pub is_cut: bool,
    values: usize,
}

/// Reads one value. A map's entries go straight to `found`, and the map itself gives `None`.
struct ParamVisitor<'a> {
    name: &'a str,
    depth: usize,
    found: &'a mut Hyperparameters,
}

impl ParamVisitor<'_> {
    fn below<'a>(&'a mut self, name: &'a str) -> ParamVisitor<'a> {
        ParamVisitor { name, depth: self.depth + 1, found: self.found }
    }

    fn name_of(&self, key: &str) -> String {
        if self.name.is_empty() { key.into() } else { format!("{}/{}", self.name, clip(key)) }
    }
}

fn written(value: &Param) -> String {
    match value {
        Param::Number(number) => number.to_string(),
        Param::Switch(switch) => switch.to_string(),
        Param::Text(text) => excerpt(text).into_owned(),
    }
}

impl<'de> DeserializeSeed<'de> for ParamVisitor<'_> {
    type Value = Option<Param>;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Self::Value, D::Error> {
        self.found.values += 1;
        if self.depth > MAX_DEPTH || self.found.values > MAX_VALUES {
            self.found.is_cut = true;
            return input.deserialize_ignored_any(IgnoredAny).map(|_| None);
        }
        input.deserialize_any(self)
    }
}

macro_rules! visit_numbers {
    ($($method:ident $kind:ty),*) => {$(
        fn $method<E>(self, number: $kind) -> Result<Self::Value, E> {
            Ok(Some(Param::from_number(number as f64, &format!("{number:?}"))))
        }
    )*};
}

impl<'de> Visitor<'de> for ParamVisitor<'_> {
    type Value = Option<Param>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("any value")
    }

    visit_numbers!(visit_i64 i64, visit_u64 u64, visit_i128 i128, visit_u128 u128, visit_f64 f64);

    fn visit_bool<E>(self, switch: bool) -> Result<Self::Value, E> {
        Ok(Some(Param::Switch(switch)))
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok((!text.is_empty()).then(|| Param::Text(text.into())))
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_none<E>(self) -> Result<Self::Value, E> {
        Ok(None)
    }

    /// A value with a tag of one `!`.
    fn visit_enum<A: EnumAccess<'de>>(self, tagged: A) -> Result<Self::Value, A::Error> {
        tagged.variant::<IgnoredAny>()?.1.newtype_variant_seed(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Self::Value, A::Error> {
        let mut items = Vec::new();
        for place in 0.. {
            let name = self.name_of(&place.to_string());
            let Some(item) = list.next_element_seed(self.below(&name))? else { break };
            items.extend(item.as_ref().map(written));
        }
        Ok((!items.is_empty()).then(|| Param::Text(format!("[{}]", items.join(", ")))))
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self::Value, A::Error> {
        while let Some(key) = map.next_key_seed(self.below(""))? {
            // A dumped object's private fields hold its parent, its caches and its weights.
            let is_private = |key: &String| key.starts_with('_') && !key.ends_with('_');
            let Some(key) = key.as_ref().map(written).filter(|key| !is_private(key)) else {
                map.next_value::<IgnoredAny>()?;
                continue;
            };
            let name = self.name_of(&key);
            if let Some(value) = map.next_value_seed(self.below(&name))? {
                self.found.is_cut |= self.found.params.len() >= MAX_PARAMS;
                value.add_to(&mut self.found.params, &name);
            }
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(text: &str) -> String {
        let params = parse(text).unwrap().params;
        let pairs = params.iter().map(|(name, value)| format!("{name}={}", written(value)));
        pairs.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn pythons_tags_are_ignored() {
        let text = "layers: !!python/tuple\n- 1\n- 2\nlr: 1e-3\nnote: null\nown: !Thing {a: true}\n\
                    act: !!python/name:torch.relu ''\nargs: !!python/object:argparse.Namespace\n  \
                    width: 8\n  hub_token: abc\n  _cache: 1\n";
        assert_eq!(shown(text), "args/width=8 layers=[1, 2] lr=0.001 own/a=true");
    }

    #[test]
    fn json_reads_the_same_with_its_bare_nan() {
        assert_eq!(shown(r#"{"a": {"b": NaN}, "c": [{"d": "x"}]}"#), "a/b=NaN c/0/d=x");
        assert_eq!(shown("{}\n") + &shown(""), "");
    }

    #[test]
    fn an_object_that_holds_itself_costs_no_other_value() {
        assert!(shown("lr: 0.1\nnet: &a\n  parent: *a\nz: 1\n").ends_with("lr=0.1 z=1"));
    }

    #[test]
    fn an_error_quotes_nothing() {
        assert_eq!(parse("a: 1\ntoken: abc: d\n").unwrap_err(), "line 2 is neither YAML nor JSON");
    }
}

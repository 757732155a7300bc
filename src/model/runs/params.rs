//! A run's hyperparameters.

use std::collections::BTreeMap;

use crate::metrics::{clip, excerpt};
use crate::secrets::is_secret;

pub const MAX_PARAMS: usize = 1_000;
/// The keys of an entry such as `{name: HF_TOKEN, value: x}`, which names its own value.
const ENTRY_KEYS: [(&str, &str); 4] =
    [("name", "value"), ("key", "value"), ("Name", "Value"), ("Key", "Value")];

/// Hyperparameters by name, with `/` between the levels of a nested one.
pub type Params = BTreeMap<String, Param>;

/// One hyperparameter's value. A list is stored as text.
#[derive(Clone, Debug, PartialEq)]
pub enum Param {
    Number(f64),
    Switch(bool),
    Text(String),
}

impl std::fmt::Display for Param {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Number(number) => number.fmt(out),
            Self::Switch(is_on) => is_on.fmt(out),
            Self::Text(text) => text.fmt(out),
        }
    }
}

impl Param {
    /// Parses a value from a format that stores every value as text.
    pub fn from_text(text: &str) -> Self {
        match text {
            "True" | "true" => Self::Switch(true),
            "False" | "false" => Self::Switch(false),
            _ => text.parse().map_or_else(
                |_| Self::Text(text.to_owned()),
                |number| Self::from_number(number, text),
            ),
        }
    }

    /// Keeps the number as text if a float would lose digits, as with a seed, or if it is not
    /// finite, which JSON cannot express.
    pub fn from_number(number: f64, written: &str) -> Self {
        let is_long = number.abs() > (1u64 << 53) as f64 && !written.contains(['.', 'e', 'E']);
        if number.is_finite() && !is_long {
            Self::Number(number)
        } else {
            Self::Text(written.into())
        }
    }

    /// Adds the value with secrets redacted, since anyone who can open the page would see them. A
    /// value whose name marks it as a secret is left out.
    pub fn add_to(self, params: &mut Params, name: &str) {
        let name = &*clip(name);
        // An entry's name and its value come in either order.
        for (name_key, value_key) in ENTRY_KEYS {
            let sibling = |own, other| Some(format!("{}{other}", name.strip_suffix(own)?));
            if let Some(value_path) = sibling(name_key, value_key)
                && params.get(&value_path).is_some_and(|value| self.names_a_secret(value))
            {
                params.remove(&value_path);
            }
            if let Some(name_path) = sibling(value_key, name_key)
                && params.get(&name_path).is_some_and(|name| name.names_a_secret(&self))
            {
                return;
            }
        }
        if params.len() < MAX_PARAMS && !self.is_secret_as(name) {
            let value = match self {
                Self::Text(text) => Self::Text(excerpt(&text).into_owned()),
                other => other,
            };
            params.insert(name.to_owned(), value);
        }
    }

    fn names_a_secret(&self, value: &Self) -> bool {
        matches!(self, Self::Text(name) if value.is_secret_as(name))
    }

    fn is_secret_as(&self, name: &str) -> bool {
        match self {
            Self::Number(number) => is_secret(name, &number.to_string()),
            Self::Switch(_) => false,
            Self::Text(text) => is_secret(name, text),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_hidden_and_their_lookalikes_stay() {
        let is_kept = |(name, text): &(&str, &str)| {
            let mut params = Params::new();
            Param::from_text(text).add_to(&mut params, name);
            params.get(*name) == Some(&Param::from_text(text))
        };
        let secrets = [
            ("hub_token", "abc"),
            ("wandb/apiKey", "abc"),
            ("AWS_SECRET_ACCESS_KEY", "abc"),
            ("db/password", "1234"),
            ("db_pw", "1234"),
            ("secretValue", "abc"),
            ("service_key", "0a1b2c3d4e5f"),
            ("credentials/user", "abc"),
            ("store", "postgresql://me:abc@db/runs"),
            ("logger", "{'name': 'a', 'api_key': 'abc'}"),
            ("command", "train.py --token abc"),
            ("login", "hf_abcdefghijklmnopqrstuvwxyzabcdefgh"),
        ];
        assert_eq!(secrets.into_iter().find(is_kept), None);
        let ordinary = [
            ("max_tokens", "512"),
            ("tokenizer", "gpt2"),
            ("use_auth", "True"),
            ("author", "me"),
            ("pad_token", "</s>"),
            ("data/sort_key", "length"),
            ("additional_special_tokens", "[<a>, <b>]"),
            ("api/token_limit", "4096"),
            ("data", "s3://bucket/a@b"),
        ];
        assert_eq!(ordinary.into_iter().find(|pair| !is_kept(pair)), None);
    }

    #[test]
    fn a_number_that_a_float_cannot_hold_stays_text() {
        assert_eq!(Param::from_text("1e-05"), Param::Number(1e-5));
        for text in ["18446744073709551615", "nan", "inf"] {
            assert_eq!(Param::from_text(text), Param::Text(text.into()));
        }
    }
}

//! A run's hyperparameters.

use std::collections::BTreeMap;

use crate::metrics::clip;

pub const MAX_PARAMS: usize = 1_000;
/// A word of a name that ends so marks any value as a secret.
const SECRET_WORDS: [&str; 6] = ["password", "passwd", "pwd", "secret", "passphrase", "credential"];
/// These mark only a text, since `max_tokens` and `key_size` are ordinary numbers.
const SECRET_TEXT_WORDS: [&str; 8] =
    ["token", "key", "auth", "authorization", "cookie", "webhook", "pass", "dsn"];
/// How the keys of Hugging Face, OpenAI, GitHub and Slack begin.
const SECRET_STARTS: [&str; 5] = ["hf_", "sk-", "ghp_", "github_pat_", "xox"];
const SHORTEST_KEY: usize = 30;

/// By name, with `/` between the levels of a nested one.
pub type Params = BTreeMap<String, Param>;

/// One hyperparameter's value. A list is its text.
#[derive(Clone, Debug, PartialEq)]
pub enum Param {
    Number(f64),
    Switch(bool),
    Text(String),
}

impl Param {
    /// From a format that keeps every value as text.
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

    /// It stays as it was written where a float would lose digits, as of a seed, or JSON has no
    /// number for it.
    pub fn from_number(number: f64, written: &str) -> Self {
        let is_long = number.abs() > (1u64 << 53) as f64 && !written.contains(['.', 'e', 'E']);
        if number.is_finite() && !is_long {
            Self::Number(number)
        } else {
            Self::Text(written.into())
        }
    }

    /// Adds it, unless it looks like a secret, since anyone who can open the page would see it.
    pub fn add_to(self, params: &mut Params, name: &str) {
        if params.len() < MAX_PARAMS && !self.is_secret(name) {
            let value = match self {
                Self::Text(text) => Self::Text(clip(&text).into_owned()),
                other => other,
            };
            params.insert(clip(name).into_owned(), value);
        }
    }

    fn is_secret(&self, name: &str) -> bool {
        let names = |text: &str, marks: &[&str]| {
            let text = text.to_ascii_lowercase();
            let mut words = text.split(|c: char| !c.is_ascii_alphabetic());
            words.any(|word| {
                let singular = word.strip_suffix('s').unwrap_or(word);
                marks.iter().any(|mark| word.ends_with(mark) || singular.ends_with(mark))
            })
        };
        let Self::Text(text) = self else {
            return matches!(self, Self::Number(_)) && names(name, &SECRET_WORDS);
        };
        let is_marked = |name: &str| names(name, &SECRET_WORDS) || names(name, &SECRET_TEXT_WORDS);
        // MLflow keeps a whole dictionary or command line as one text.
        let mut inner_names = text
            .split_inclusive(['=', ':'])
            .filter_map(|part| part.strip_suffix(['=', ':'])?.trim_end().rsplit([' ', '/']).next());
        let mut flags = text.split([' ', '\'', '"', '[']).filter(|word| word.starts_with("--"));
        let mut hosts = text.split("://").skip(1).filter_map(|rest| rest.split('/').next());
        is_marked(name)
            || inner_names.any(is_marked)
            || flags.any(is_marked)
            || hosts.any(|host| host.contains('@'))
            || (text.len() >= SHORTEST_KEY && SECRET_STARTS.iter().any(|one| text.starts_with(one)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_left_out_and_their_lookalikes_stay() {
        let is_kept = |(name, text): &(&str, &str)| {
            let mut params = Params::new();
            Param::from_text(text).add_to(&mut params, name);
            !params.is_empty()
        };
        let secrets = [
            ("hub_token", "abc"),
            ("wandb/apiKey", "abc"),
            ("AWS_SECRET_ACCESS_KEY", "abc"),
            ("db/password", "1234"),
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

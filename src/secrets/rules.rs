//! The rules of `redaction.json`, which the rank probe reads too.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;
use std::sync::{LazyLock, OnceLock};

use regex_lite::Regex;
use serde::Deserialize;

use super::names::Grade;

pub static RULES: LazyLock<Rules> = LazyLock::new(|| {
    let text = include_str!("../../python/probe/swarmscope_probe/redaction.json");
    serde_json::from_str::<Rules>(text).expect("the embedded rules are tested").indexed()
});

/// What counts as a secret.
#[derive(Deserialize)]
pub struct Rules {
    pub mask: String,
    pub tokens: Vec<TokenPattern>,
    pub shapes: Vec<SecretPattern>,
    pub assignments: Vec<Assignment>,
    /// Captures the value that follows an assignment, without its quotes.
    pub value: Pattern,
    /// A value that is no secret under any name, such as `None`, `0.5` or `$HF_TOKEN`.
    pub placeholder: Pattern,
    /// The less a name suggests a secret, the more its value must look like one.
    pub hidden_values: BTreeMap<Grade, Pattern>,
    pub words: Words,
    /// Each literal that makes a rule worth trying, by its first byte.
    #[serde(skip)]
    triggers: Vec<Vec<(String, Trigger)>>,
    /// For each first byte, the [`byte_bit`] of every second byte that a trigger has.
    #[serde(skip)]
    second_bytes: Vec<u32>,
}

/// A provider's token, known by how it starts.
#[derive(Deserialize)]
pub struct TokenPattern {
    starts: Vec<String>,
    pub rest: Pattern,
}

/// A secret known by what is around it. The pattern captures the secret.
#[derive(Deserialize)]
pub struct SecretPattern {
    /// Every match contains one of these.
    hints: Vec<String>,
    pub pattern: Pattern,
}

/// A way to give a name a value. The pattern captures the name, and ends where the value starts.
#[derive(Deserialize)]
pub struct Assignment {
    pub pattern: Pattern,
    /// In prose, what follows a name is mostly just the next word.
    #[serde(default)]
    pub is_prose: bool,
}

/// The words by which a name is graded.
#[derive(Deserialize)]
pub struct Words {
    /// Words that always mark a secret, also at the end of a longer word, as in `PGPASSWORD`.
    pub certain: WordSet,
    pub likely: WordSet,
    pub possible: WordSet,
    /// The likely and possible words that have an innocent meaning in training.
    pub ordinary: WordSet,
    /// Words that make a following likely or possible word certain, as in `api_key`.
    pub secret_qualifiers: WordSet,
    /// Words that make a following ordinary word harmless, as in `sort_key`.
    pub innocent_qualifiers: WordSet,
    /// Words that describe a secret and are not the secret itself, as in `password_file`.
    pub descriptions: WordSet,
    /// Words that are ignored at the end of a name, as in `token_value`.
    pub fillers: WordSet,
}

/// Words, which the file separates by spaces.
#[derive(Deserialize)]
#[serde(from = "String")]
pub struct WordSet(BTreeSet<String>);

/// A regular expression that is compiled at its first use, since most are never needed.
#[derive(Deserialize)]
#[serde(from = "String")]
pub struct Pattern {
    source: String,
    compiled: OnceLock<Regex>,
}

/// The rule that a literal belongs to, with its index.
#[derive(Clone, Copy)]
pub enum Trigger {
    Token(usize),
    Shape(usize),
    /// A word that may make a name secret. It matches in any case.
    Name,
}

impl Rules {
    fn indexed(mut self) -> Self {
        let (mut triggers, mut second_bytes) = (vec![Vec::new(); 256], vec![0; 256]);
        let mut add = |literal: &str, trigger| {
            let (first, second) = (usize::from(literal.as_bytes()[0]), literal.as_bytes().get(1));
            second_bytes[first] |= second.map_or(u32::MAX, |&byte| byte_bit(byte));
            triggers[first].push((literal.to_owned(), trigger));
        };
        for (index, token) in self.tokens.iter_mut().enumerate() {
            token.rest.source = format!("^(?:{})", token.rest.source);
            token.starts.iter().for_each(|start| add(start, Trigger::Token(index)));
        }
        for (index, shape) in self.shapes.iter().enumerate() {
            shape.hints.iter().for_each(|hint| add(hint, Trigger::Shape(index)));
        }
        let Words { certain, likely, possible, .. } = &self.words;
        for word in certain.iter().chain(likely.iter()).chain(possible.iter()) {
            add(word, Trigger::Name);
            add(&word.to_ascii_uppercase(), Trigger::Name);
        }
        Self { triggers, second_bytes, ..self }
    }

    /// A fast prefilter on two bytes, so that most positions in a text are not compared with any trigger.
    pub fn may_start_trigger(&self, first: u8, second: u8) -> bool {
        self.second_bytes[usize::from(first)] & byte_bit(second) != 0
    }

    /// The triggers that `text`, which is not empty, starts with.
    pub fn triggers_at(&self, text: &[u8]) -> impl Iterator<Item = &(String, Trigger)> {
        self.triggers[usize::from(text[0])].iter().filter(move |(literal, trigger)| {
            let is_same = |(ours, theirs): (u8, &u8)| match trigger {
                Trigger::Name => ours.eq_ignore_ascii_case(theirs),
                _ => ours == *theirs,
            };
            literal.len() <= text.len() && literal.bytes().zip(text).skip(1).all(is_same)
        })
    }
}

/// One of 32 bits, which is the same for both cases of a letter.
fn byte_bit(byte: u8) -> u32 {
    1 << (byte % 32)
}

impl From<String> for WordSet {
    fn from(words: String) -> Self {
        Self(words.split(' ').map(str::to_owned).collect())
    }
}

impl Deref for WordSet {
    type Target = BTreeSet<String>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl From<String> for Pattern {
    fn from(source: String) -> Self {
        Self { source, compiled: OnceLock::new() }
    }
}

impl Deref for Pattern {
    type Target = Regex;

    fn deref(&self) -> &Regex {
        self.compiled
            .get_or_init(|| Regex::new(&self.source).expect("the embedded rules are tested"))
    }
}

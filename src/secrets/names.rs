//! How strongly a name, such as `db_pw` or `sort_key`, suggests that its value is a secret.

use serde::Deserialize;

use super::rules::RULES;

/// How strongly a name suggests a secret, weakest first.
#[derive(Clone, Copy, Deserialize, Eq, Ord, PartialEq, PartialOrd)]
#[serde(rename_all = "lowercase")]
pub enum Grade {
    /// As `token_mixer`.
    Remote,
    /// As `my_key`.
    Possible,
    /// As `my_token`, or the variable `MY_KEY`.
    Likely,
    /// As `password` or `api_key`.
    Certain,
}

/// Grades a name, or returns `None` if it suggests no secret. The last level is also graded alone,
/// so that a harmless prefix cannot hide it, as in `dataset/token`.
pub fn grade(name: &str) -> Option<Grade> {
    let last_level = name.rsplit_once(['/', '.']).and_then(|(_, last)| grade_by_words(last));
    grade_by_words(name).max(last_level)
}

fn grade_by_words(name: &str) -> Option<Grade> {
    let (known, mut words) = (&RULES.words, words(name));
    while words.last().is_some_and(|word| known.fillers.contains(word)) {
        words.pop();
    }
    if known.descriptions.contains(words.last()?) {
        return None;
    }
    let is_variable = !name.bytes().any(|byte| byte.is_ascii_lowercase());
    let grades = words.iter().enumerate().map(|(at, word)| {
        let before = words[..at].last().map_or("", String::as_str);
        let after = words.get(at + 1).map_or("", String::as_str);
        if known.descriptions.contains(after) {
            None
        } else if known.certain.iter().any(|mark| word.ends_with(mark)) {
            Some(Grade::Certain)
        } else if !known.likely.contains(word) && !known.possible.contains(word) {
            None
        } else if known.secret_qualifiers.contains(before) {
            Some(Grade::Certain)
        } else if known.innocent_qualifiers.contains(before) && known.ordinary.contains(word) {
            known.likely.contains(word).then_some(Grade::Remote)
        } else if !after.is_empty() {
            Some(Grade::Remote)
        } else if known.likely.contains(word) || is_variable {
            Some(Grade::Likely)
        } else {
            Some(Grade::Possible)
        }
    });
    grades.max().flatten()
}

/// The words of `db_pw`, `secretValue`, `APIKey` or `apikey`, in lower case.
fn words(name: &str) -> Vec<String> {
    let (known, mut words) = (&RULES.words, Vec::new());
    let mut add = |word: &str| {
        let word = word.to_ascii_lowercase();
        let mut heads =
            known.likely.union(&known.possible).filter_map(|mark| word.strip_suffix(mark));
        match heads.find(|head| known.secret_qualifiers.contains(*head)) {
            Some(head) => words.extend([head.to_owned(), word[head.len()..].to_owned()]),
            None => words.push(word),
        }
    };
    for letters in name.split(|c: char| !c.is_ascii_alphabetic()).filter(|run| !run.is_empty()) {
        let is_lower = |at: usize| letters.as_bytes().get(at).is_some_and(u8::is_ascii_lowercase);
        let mut start = 0;
        for at in 1..letters.len() {
            if !is_lower(at) && (is_lower(at - 1) || is_lower(at + 1)) {
                add(&letters[start..at]);
                start = at;
            }
        }
        add(&letters[start..]);
    }
    words
}

//! Finds secrets in untrusted text, by their own pattern and by the name that they are assigned to.
//!
//! The rank probe applies the same rules in Python, in `redaction.py`. Both are tested on
//! `tests/fixtures/secrets.txt`.

mod names;
mod rules;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::ops::Range;

use regex_lite::Captures;

use self::names::Grade;
use self::rules::{RULES, Trigger};

/// Only this many bytes of a value are checked, so that a text with many names takes linear time.
const JUDGED_BYTES: usize = 128;

/// `text` with `***` in place of each secret. Call it before the text is cut short, since half a
/// secret has no shape. A text with no hint of a secret costs one pass and no allocation.
pub fn redact(text: &str) -> Cow<'_, str> {
    let mut secrets = find(text);
    if secrets.is_empty() {
        return Cow::Borrowed(text);
    }
    secrets.sort_by_key(|secret| secret.start);
    let (mut out, mut shown_from) = (String::new(), 0);
    for secret in secrets {
        if out.is_empty() || secret.start > shown_from {
            out.extend([&text[shown_from..secret.start], &RULES.mask]);
        }
        shown_from = shown_from.max(secret.end);
    }
    Cow::Owned(out + &text[shown_from..])
}

/// Whether all of `value` is a secret, for a name and a value that are already separate, as in a YAML file.
pub fn is_secret(name: &str, value: &str) -> bool {
    names::grade(name).is_some_and(|grade| is_hidden(grade, head(value)))
}

/// The byte ranges of the secrets. They may overlap.
fn find(text: &str) -> Vec<Range<usize>> {
    let (mut secrets, mut hinted_shapes) = (Vec::<Range<usize>>::new(), Vec::new());
    let (mut has_name, mut has_separator) = (false, false);
    let (rules, bytes) = (&*RULES, text.as_bytes());
    for (at, &byte) in bytes.iter().enumerate() {
        has_separator |= matches!(byte, b'=' | b':' | b',' | b'%' | b' ' | b'\t');
        if !rules.may_start_trigger(byte, bytes.get(at + 1).copied().unwrap_or(0)) {
            continue;
        }
        for (literal, trigger) in rules.triggers_at(&bytes[at..]) {
            match *trigger {
                Trigger::Name => has_name = true,
                Trigger::Shape(shape) if hinted_shapes.contains(&shape) => {}
                Trigger::Shape(shape) => hinted_shapes.push(shape),
                Trigger::Token(token) => {
                    let is_in_token = secrets.last().is_some_and(|last| at < last.end);
                    if !is_in_token
                        && is_token_boundary(&bytes[..at])
                        && let Some(rest) =
                            rules.tokens[token].rest.find(&text[at + literal.len()..])
                    {
                        secrets.push(at..at + literal.len() + rest.end());
                    }
                }
            }
        }
    }
    for shape in hinted_shapes {
        let found = RULES.shapes[shape].pattern.captures_iter(text).map(|found| captured(&found));
        secrets.extend(found.filter(|at| !RULES.placeholder.is_match(head(&text[at.clone()]))));
    }
    if has_name && has_separator {
        find_by_name(text, &mut secrets);
    }
    secrets
}

/// A token starts a word, or follows an escape such as `\n` or `%20`.
fn is_token_boundary(before: &[u8]) -> bool {
    match before {
        [] | [.., b'\\', b'a'..=b'z'] | [.., b'%', _, _] => true,
        [.., last] => !last.is_ascii_alphanumeric(),
    }
}

fn find_by_name(text: &str, secrets: &mut Vec<Range<usize>>) {
    for assignment in &RULES.assignments {
        let mut position = 0;
        while let Some(found) = assignment.pattern.captures_at(text, position) {
            let name = captured(&found);
            position = name.end;
            let grade = match names::grade(&text[name]) {
                None => continue,
                Some(grade) if !assignment.is_prose => grade,
                Some(Grade::Certain | Grade::Likely) => Grade::Possible,
                Some(Grade::Possible | Grade::Remote) => Grade::Remote,
            };
            let start = found.get(0).map_or(position, |whole| whole.end());
            let value_in = |rest| RULES.value.captures(rest).map(|found| captured(&found));
            let rest = &text[start..];
            if value_in(head(rest)).is_some_and(|value| is_hidden(grade, &rest[value]))
                && let Some(value) = value_in(rest)
            {
                position = start + value.end;
                secrets.push(start + value.start..position);
            }
        }
    }
}

fn is_hidden(grade: Grade, value: &str) -> bool {
    !RULES.placeholder.is_match(value) && RULES.hidden_values[&grade].is_match(value)
}

fn head(value: &str) -> &str {
    &value[..value.floor_char_boundary(JUDGED_BYTES)]
}

/// The range of the capture group that matched. Each alternative of a pattern has exactly one group.
fn captured(found: &Captures) -> Range<usize> {
    found.iter().flatten().last().map_or(0..0, |group| group.range())
}

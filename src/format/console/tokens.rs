//! Cuts a printed line into words, numbers and what lies between them.

use crate::format::words::is_listed;

/// These count as a number's unit even after a space.
const UNITS: &str = "% s ms us µs ns sec secs second seconds min mins minute minutes h hr hrs hour hours kb mb gb kib mib gib \
    db it/s s/it tok/s tokens/s tokens/sec img/s imgs/s images/s samples/s samples/sec examples/s ms/step s/step ms/batch s/batch";
/// Type names that wrap a number, as in `tensor(0.5)`.
const WRAPPERS: &str = "tensor array np.float16 np.float32 np.float64 np.int64 tf.tensor";
const MAX_UNIT_BYTES: usize = 12;
const MAX_NOTE_BYTES: usize = 24;

/// One part of a line.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'a> {
    /// A word, or a note in brackets that follows a word, such as `(ms)`.
    Word(&'a str),
    Number(NumberToken<'a>),
    /// A count and its total, as in `3/10` and `3 of 10`.
    Fraction(f64, f64),
    /// A colon or an equals sign.
    Equals,
    Open,
    /// A tab or several spaces, which may pad a number as well as end a pair.
    Gap,
    /// Anything else that sets two things apart: punctuation, a time, a path or a log level.
    Break,
}

/// A number with the letters after it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NumberToken<'a> {
    pub value: f64,
    /// The number is written without a decimal point or an exponent.
    pub is_whole: bool,
    pub unit: &'a str,
}

fn split_while(text: &str, fits: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !fits(c)).unwrap_or(text.len()))
}

fn starts_with_digit(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit())
}

pub fn split(line: &str) -> Vec<Token<'_>> {
    let (mut tokens, mut rest) = (Vec::new(), line);
    while let Some(first) = rest.chars().next() {
        let after_first = &rest[first.len_utf8()..];
        let is_signed = matches!(first, '-' | '+')
            && (starts_with_digit(after_first.trim_start_matches('.'))
                || after_first.starts_with("inf"));
        let token;
        (token, rest) = match first {
            ' ' | '\t' => {
                let (space, rest) = split_while(rest, |c| matches!(c, ' ' | '\t'));
                ((space != " ").then_some(Token::Gap), rest)
            }
            '\'' | '"' | '#' => (None, after_first),
            ':' | '=' | '：' if !after_first.starts_with(['=', '>']) => {
                (Some(Token::Equals), after_first)
            }
            '(' | '[' => match note(rest) {
                Some((note, rest)) if matches!(tokens.last(), Some(Token::Word(_))) => {
                    (Some(Token::Word(note)), rest)
                }
                _ => (Some(Token::Open), after_first),
            },
            _ if is_signed
                || first.is_ascii_digit()
                || (first == '.' && starts_with_digit(after_first)) =>
            {
                let (token, rest) = number(rest);
                (Some(token), rest)
            }
            '/' if after_first.starts_with(char::is_alphabetic) => {
                (Some(Token::Break), split_while(rest, |c| !c.is_whitespace()).1)
            }
            _ if first.is_alphabetic() || matches!(first, '_' | '\\') => word(rest),
            _ => (Some(Token::Break), after_first),
        };
        tokens.extend(token.filter(|own| *own != Token::Break || tokens.last() != Some(own)));
    }
    tokens
}

/// Words in round brackets that a value follows, as in `time (ms): 5`.
fn note(text: &str) -> Option<(&str, &str)> {
    let end =
        text.strip_prefix('(')?.bytes().take(MAX_NOTE_BYTES).position(|byte| byte == b')')? + 2;
    let (note, rest) = text.split_at(end);
    let is_plain = !starts_with_digit(note[1..].trim_start()) && !note.contains([':', '=', '.']);
    let leads_to_value =
        rest.trim_start().starts_with(|c: char| c.is_ascii_digit() || ":=[".contains(c));
    (is_plain && leads_to_value).then_some((note, rest))
}

fn word(text: &str) -> (Option<Token<'_>>, &str) {
    let (whole, _) = split_while(text, |c| c.is_alphanumeric() || "_/-.@%\\".contains(c));
    let word = whole.trim_end_matches(['.', '-', '/']);
    let rest = &text[word.len()..];
    let is_source =
        [".py", ".cc", ".cpp", ".cu", ".pt", ".pth", ".ckpt"].iter().any(|end| word.ends_with(end));
    let token = match word.to_ascii_lowercase().as_str() {
        _ if is_listed(WRAPPERS, word) && rest.starts_with('(') => {
            return (None, rest[1..].trim_start_matches('['));
        }
        "nan" | "inf" | "infinity" => Token::Number(NumberToken {
            value: word.parse().unwrap_or(f64::NAN),
            is_whole: false,
            unit: "",
        }),
        // A file name is skipped together with its line number.
        _ if is_source => {
            return (
                Some(Token::Break),
                split_while(rest.trim_start_matches([':', ' ']), |c| c.is_ascii_digit()).1,
            );
        }
        _ if ["INFO", "DEBUG", "WARNING", "WARN"].contains(&word) => Token::Break,
        _ => Token::Word(word),
    };
    (Some(token), rest)
}

/// Digits, which may be grouped in threes by commas.
fn digits(text: &str) -> (&str, &str) {
    let (first, mut rest) = split_while(text, |c| c.is_ascii_digit());
    while let Some((group, after)) =
        rest.strip_prefix(',').map(|own| split_while(own, |c| c.is_ascii_digit()))
        && group.len() == 3
        && (1..=3).contains(&first.len())
        && !first.starts_with('0')
    {
        rest = after;
    }
    text.split_at(text.len() - rest.len())
}

fn number(text: &str) -> (Token<'_>, &str) {
    let unsigned = text.trim_start_matches(['-', '+']);
    if let Some(rest) = unsigned.strip_prefix("inf") {
        let value = if text.starts_with('-') { f64::NEG_INFINITY } else { f64::INFINITY };
        let is_word = rest.trim_start_matches("inity").starts_with(char::is_alphanumeric);
        return if is_word {
            (Token::Break, unsigned)
        } else {
            (
                Token::Number(NumberToken { value, is_whole: false, unit: "" }),
                rest.trim_start_matches("inity"),
            )
        };
    }
    let (_, after_whole) = digits(unsigned);
    let mut rest = after_whole;
    if let Some(decimals) =
        rest.strip_prefix('.').filter(|own| starts_with_digit(own) || own.starts_with([',', ')']))
    {
        rest = split_while(decimals, |c| c.is_ascii_digit()).1;
    }
    if let Some(exponent) = rest
        .strip_prefix(['e', 'E'])
        .map(|own| own.strip_prefix(['-', '+']).unwrap_or(own))
        .filter(|own| starts_with_digit(own))
    {
        rest = split_while(exponent, |c| c.is_ascii_digit()).1;
    }
    let parse = |written: &str| written.replace(',', "").parse().unwrap_or(f64::NAN);
    let (value, is_whole) =
        (parse(&text[..text.len() - rest.len()]), rest.len() == after_whole.len());
    let out_of =
        rest.trim_start().strip_prefix('/').or(rest.strip_prefix(" of ")).map(str::trim_start);
    let (token, rest) = match out_of.filter(|own| is_whole && starts_with_digit(own)).map(digits) {
        Some((total, rest)) => (Token::Fraction(value, parse(total)), rest),
        None => {
            let letters = |text| split_while(text, |c| c.is_alphabetic() || matches!(c, '%' | '/'));
            let spaced = rest.strip_prefix(' ').map(letters).filter(|(unit, after)| {
                is_listed(UNITS, unit) && !after.starts_with([':', '=', '_'])
            });
            let (unit, rest) = spaced.unwrap_or(letters(rest));
            (Token::Number(NumberToken { value, is_whole, unit }), rest)
        }
    };
    // A time, a date, a version, a hash, or `1m 20s`.
    let has_unit =
        matches!(token, Token::Number(NumberToken { unit, .. }) if !unit.is_empty() && unit != "%");
    let is_duration = has_unit && {
        let (second, after) =
            split_while(rest.trim_start_matches(' '), |c| c.is_ascii_digit() || c == '.');
        !second.is_empty()
            && ["m", "s", "min"]
                .contains(&split_while(after, |c| c.is_alphanumeric() || c == '/').0)
    };
    let goes_on = rest.strip_prefix([':', '-', '.', '/', '_']).is_some_and(starts_with_digit)
        || rest.starts_with(|c: char| c.is_ascii_digit() || c == '_');
    let is_long =
        matches!(token, Token::Number(NumberToken { unit, .. }) if unit.len() > MAX_UNIT_BYTES);
    // As in `{loss:.4f}`, in source code that was printed.
    let is_format = text.starts_with('.')
        && matches!(token, Token::Number(NumberToken { unit: "f" | "e" | "g", .. }));
    if goes_on || is_duration || is_long || is_format {
        let rest = if is_duration { rest.trim_start_matches(' ') } else { rest };
        let (blob, after) = split_while(rest, |c| c.is_alphanumeric() || ":-./_+".contains(c));
        let milliseconds =
            after.strip_prefix(',').filter(|own| blob.contains(':') && starts_with_digit(own));
        return (
            Token::Break,
            milliseconds.map_or(after, |own| split_while(own, |c| c.is_ascii_digit()).1),
        );
    }
    (token, rest)
}

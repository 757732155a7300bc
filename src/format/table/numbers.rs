//! Numbers as spreadsheets write them, with either decimal mark.

/// The result of parsing a table's cell as a number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Parsed {
    Empty,
    Text,
    /// A number, with the decimal mark that it proves, if any.
    Number(f64, Option<char>),
    /// An ambiguous number such as `1,234`: its mark, and its value if that is the decimal mark.
    Either(char, f64),
}

const MISSING: [&str; 8] = ["", "-", "na", "n/a", "#n/a", "<na>", "none", "null"];
const SPACERS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];

pub fn parse(cell: &str) -> Parsed {
    let cell = cell.trim();
    // Most cells are plain numbers, which need none of the work below.
    let point = cell.find('.');
    if point.is_none_or(|at| cell.len() - at != 4)
        && let Ok(value) = cell.parse()
    {
        return Parsed::Number(value, point.map(|_| '.'));
    }
    if MISSING.iter().any(|word| cell.eq_ignore_ascii_case(word)) {
        return Parsed::Empty;
    }
    if let Some(flag) = ["false", "true"].iter().position(|word| cell.eq_ignore_ascii_case(word)) {
        return Parsed::Number(flag as f64, None);
    }
    if let Some(percent) = cell.strip_suffix('%').filter(|rest| !rest.contains('%')) {
        return match parse(percent) {
            Parsed::Number(value, mark) => Parsed::Number(value / 100.0, mark),
            Parsed::Either(mark, value) => Parsed::Either(mark, value / 100.0),
            _ => Parsed::Text,
        };
    }
    parse_digits(&cell.chars().map(to_ascii).collect::<String>()).unwrap_or(Parsed::Text)
}

/// The typographic minus, and the full-width forms that East Asian keyboards type.
fn to_ascii(character: char) -> char {
    match character {
        '−' => '-',
        '！'..='～' => char::from((u32::from(character) - 0xfee0) as u8),
        other => other,
    }
}

fn parse_digits(text: &str) -> Option<Parsed> {
    let Some(at) = text.rfind(['.', ',']) else {
        return Some(Parsed::Number(ungroup(text, &SPACERS)?.parse().ok()?, None));
    };
    let (whole, mark, fraction) = (&text[..at], char::from(text.as_bytes()[at]), &text[at + 1..]);
    let other = if mark == '.' { ',' } else { '.' };
    if whole.contains(mark) {
        return Some(Parsed::Number(ungroup(text, &[mark])?.parse().ok()?, Some(other)));
    }
    let whole = ungroup(whole, &[other]).and_then(|whole| ungroup(&whole, &SPACERS))?;
    let value = format!("{whole}.{fraction}").parse().ok()?;
    Some(match ungroup(text, &[mark]) {
        Some(_) if whole.len() == at => Parsed::Either(mark, value),
        _ => Parsed::Number(value, Some(mark)),
    })
}

/// Removes thousands marks. `None` unless they stand between groups of three digits.
fn ungroup(text: &str, marks: &[char]) -> Option<String> {
    let Some((first, rest)) = text.split_once(marks) else { return Some(text.to_owned()) };
    let is_digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    let first = first.trim_start_matches(['-', '+']);
    let starts_well = (1..=3).contains(&first.len()) && is_digits(first) && !first.starts_with('0');
    (starts_well && rest.split(marks).all(|group| group.len() == 3 && is_digits(group)))
        .then(|| text.replace(marks, ""))
}

/// Which decimal marks a file or a column has shown so far.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Marks {
    pub point: bool,
    comma: bool,
}

impl Marks {
    /// Records the decimal mark that a cell proves. Returns whether the mark is new.
    pub fn learn(&mut self, parsed: Parsed) -> bool {
        let before = *self;
        self.point |= matches!(parsed, Parsed::Number(_, Some('.')));
        self.comma |= matches!(parsed, Parsed::Number(_, Some(',')));
        *self != before
    }

    /// Resolves an ambiguous number such as `1,234`. `None` if the file does not settle it.
    pub fn decide(self, mark: char, as_decimal: f64, delimiter: u8) -> Option<f64> {
        let is_decimal = match (self.point, self.comma) {
            (true, false) => mark == '.',
            (false, true) => mark == ',',
            // Semicolons are what spreadsheets use where the comma is the decimal mark.
            (false, false) if mark == '.' || delimiter == b';' => true,
            _ => return None,
        };
        Some(if is_decimal { as_decimal } else { (as_decimal * 1e9).round() / 1e6 })
    }
}

#[cfg(test)]
mod tests {
    use super::Parsed::{Either, Empty, Number, Text};

    #[test]
    fn only_a_lone_mark_before_three_digits_is_in_doubt() {
        for (cell, expected) in [
            ("0,123", Number(0.123, Some(','))),
            ("1,5e-3", Number(0.0015, Some(','))),
            ("−1.234,5", Number(-1234.5, Some(','))),
            ("1,234,567", Number(1_234_567.0, Some('.'))),
            ("1 234.500", Number(1234.5, Some('.'))),
            ("1,234.567", Number(1234.567, Some('.'))),
            ("12.5 %", Number(0.125, Some('.'))),
            ("-inf", Number(f64::NEG_INFINITY, None)),
            ("1,234", Either(',', 1.234)),
            ("２．５", Number(2.5, Some('.'))),
            ("NA", Empty),
            ("25.12.2026", Text),
            ("2026-12-25", Text),
            ("1, 2", Text),
        ] {
            assert_eq!(super::parse(cell), expected, "{cell}");
        }
    }
}

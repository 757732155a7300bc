//! One JSON object as a row.

use super::names::{ColumnNames, find_roles};
use super::row::{Output, RowField, TableRow, parse_round, participant};
use crate::io::literal::{self, Literal};

const MAX_INNER_TEXTS: usize = 64;

pub fn object(text: &str) -> Option<Literal<'_>> {
    literal::parse(text.trim_end_matches(',')).filter(|value| matches!(value, Literal::Map(_)))
}

pub fn read(
    line: u64,
    text: &str,
    names: &mut ColumnNames,
    out: &mut impl Output,
) -> Result<(), String> {
    let object = object(text).ok_or("it is not a complete JSON object")?;
    let entries = object.entries().filter(|(_, value)| **value != Literal::Other);
    let (keys, values): (Vec<_>, Vec<_>) =
        entries.map(|(key, value)| (names.get(key), value)).unzip();
    let roles = find_roles(&keys).ok_or_else(|| format!("no key is {}", names.needed()))??;
    let round = values[roles.round]
        .text()
        .ok_or_else(|| format!("`{}` holds several values", keys[roles.round].text))?;
    let exact_round = parse_round(round.trim().parse().ok(), round, &keys[roles.round])?;
    let (mut fields, mut inner, mut is_whole) = (Vec::new(), Vec::new(), true);
    for at in (0..keys.len()).filter(|&at| at != roles.round && Some(at) != roles.participant) {
        match values[at].text() {
            Some("") => {}
            Some(text) => {
                // Strict writers put NaN in quotes, and some put every number in them.
                let number = values[at].number().or_else(|| text.trim().parse().ok());
                fields.push(RowField { name: keys[at].clone(), text, number });
            }
            None => {
                is_whole &= values[at].flatten(&keys[at].text, &mut inner);
                // A setting such as `config/method` may be what tells rows apart.
                for (key, value) in values[at].entries().take(MAX_INNER_TEXTS) {
                    if let Literal::Text(text) = value
                        && text.trim().parse::<f64>().is_err()
                    {
                        let name = names.get(&format!("{}/{key}", keys[at].text));
                        fields.push(RowField { name, text, number: None });
                    }
                }
            }
        }
    }
    fields.extend(RowField::from_inside(inner, names));
    let participant = roles.participant.and_then(|at| participant(values[at].text()?));
    out.row(TableRow {
        line,
        round: exact_round as i64,
        exact_round,
        axis: &keys[roles.round],
        participant,
        fields,
    });
    if !is_whole {
        out.note(line, &format!("left out: {}", literal::CUT));
    }
    Ok(())
}

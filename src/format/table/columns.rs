//! Which column or key is the round, and which the participant.

const ROUND_NAMES: [&str; 4] = ["round", "step", "epoch", "iteration"];
const PARTICIPANT_NAMES: [&str; 3] = ["participant", "client", "node"];

pub const NAME_THE_ROUND: &str = "name a column round, step, epoch or iteration";

/// The positions of the round and the participant among a row's columns or keys.
#[derive(Clone, Copy)]
pub struct Roles {
    pub round: usize,
    pub participant: Option<usize>,
}

/// `None` if no name is a round's.
pub fn find_roles(names: &[&str]) -> Option<Result<Roles, String>> {
    let round = find(names, &ROUND_NAMES)?;
    Some(round.and_then(|round| {
        Ok(Roles { round, participant: find(names, &PARTICIPANT_NAMES).transpose()? })
    }))
}

fn find(names: &[&str], preferred: &[&str]) -> Option<Result<usize, String>> {
    preferred.iter().find_map(|wanted| {
        let mut places =
            (0..names.len()).filter(|&at| names[at].trim().eq_ignore_ascii_case(wanted));
        let first = places.next()?;
        Some(
            places.next().map_or(Ok(first), |_| {
                Err(format!("two columns are named `{wanted}`; rename one"))
            }),
        )
    })
}

/// One row's meaning.
#[derive(Debug, PartialEq)]
pub struct Row {
    pub round: i64,
    pub participant: Option<String>,
    pub values: Vec<(String, f64)>,
}

pub fn whole_round(value: Option<f64>, written: &str) -> Result<i64, String> {
    let whole = value.filter(|value| value.fract() == 0.0 && value.abs() <= (1u64 << 53) as f64);
    whole.map(|value| value as i64).ok_or_else(|| {
        format!("the round `{}` is not a whole number", crate::metrics::clip(written))
    })
}

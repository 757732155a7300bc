//! Finds the runs that `--run` selects.

/// Matches `wanted` against, in order: the id, the name, a prefix of the id, and the id without
/// `source:`. Last, it tries the final path components of an id or name, which must be unambiguous.
pub fn choose_runs<'a, R>(
    runs: &[&'a R],
    wanted: &str,
    id_and_name: fn(&R) -> (&str, &str),
) -> Result<Vec<&'a R>, String> {
    let fits = |run: &R| {
        let (id, name) = id_and_name(run);
        [
            id == wanted,
            name == wanted,
            id.starts_with(wanted),
            id.split_once(':').is_some_and(|(_, own)| own == wanted),
        ]
    };
    let passing = [0, 1, 2, 3]
        .map(|way| runs.iter().copied().filter(|run| fits(run)[way]).collect::<Vec<_>>());
    if let Some(chosen) = passing.into_iter().find(|chosen| !chosen.is_empty()) {
        return Ok(chosen);
    }
    let ending = format!("/{wanted}");
    let fitting = runs.iter().filter_map(|&run| {
        let (id, name) = id_and_name(run);
        Some((run, [id, name].into_iter().find(|whole| whole.ends_with(&ending))?))
    });
    let (chosen, mut wholes): (Vec<_>, Vec<_>) = fitting.unzip();
    wholes.sort_unstable();
    wholes.dedup();
    let (problem, mut choices) = match wholes.len() {
        1 => return Ok(chosen),
        0 => ("no run matches", runs.iter().map(|run| id_and_name(run).0).collect()),
        _ => ("several runs match", wholes),
    };
    choices.truncate(10);
    Err(format!("{problem} `{wanted}`; give --run one of: {}", choices.join(", ")))
}

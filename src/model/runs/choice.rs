//! What `--run` means.

/// By id, else by name, else by the start of the id, else by the id without its source in front.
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
    passing.into_iter().find(|chosen| !chosen.is_empty()).ok_or_else(|| {
        let known: Vec<_> = runs.iter().take(10).map(|run| id_and_name(run).0).collect();
        format!("no run matches `{wanted}`; give --run one of: {}", known.join(", "))
    })
}

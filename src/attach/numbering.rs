//! Finds each process's rank number. Without evidence it gets none, as a guess could blame the wrong rank.

use std::collections::{BTreeMap, BTreeSet};

use super::process::Process;

pub type Variables = BTreeMap<String, String>;

const RANK_VARIABLES: [&str; 6] =
    ["RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "JAX_PROCESS_ID", "SLURM_PROCID"];
const SIZE_VARIABLES: [&str; 5] =
    ["WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "JAX_NUM_PROCESSES", "SLURM_STEP_NUM_TASKS"];
/// A variable of the job's own with one of these in its name may number its processes.
const NUMBER_WORDS: [&str; 4] = ["RANK", "PROC", "PID", "INDEX"];

/// The rank number that a launcher put in the environment.
pub fn launcher_rank(variables: &Variables) -> Option<u32> {
    let number = |name: &str| variables.get(name)?.parse::<u32>().ok();
    // Lightning sets only `LOCAL_RANK` and `NODE_RANK`.
    let on_first_node = || number("LOCAL_RANK").filter(|_| number("NODE_RANK").unwrap_or(0) == 0);
    // Slurm also sets `SLURM_PROCID` for a batch script and its children, which are not ranks.
    let is_given =
        |name: &&&str| **name != "SLURM_PROCID" || number("SLURM_STEP_NUM_TASKS") > Some(1);
    number("RANK")
        .or_else(on_first_node)
        .or_else(|| RANK_VARIABLES.iter().filter(is_given).find_map(|name| number(name)))
}

pub fn world_size(variables: &Variables) -> Option<usize> {
    SIZE_VARIABLES.iter().find_map(|name| variables.get(*name)?.parse().ok())
}

/// The parsed numbers, if every process has one and together they form a range without gaps.
pub fn if_consecutive(texts: impl Iterator<Item = Option<impl AsRef<str>>>) -> Option<Vec<u32>> {
    let numbers: Vec<u32> = texts.map(|text| text?.as_ref().parse().ok()).collect::<Option<_>>()?;
    let distinct = BTreeSet::from_iter(&numbers);
    let is_run = distinct.len() == numbers.len()
        && (*distinct.last()? - *distinct.first()?) as usize == numbers.len() - 1;
    is_run.then_some(numbers)
}

/// Rank numbers from the processes' environments and command lines.
pub fn from_outside(ranks: &[&Process], variables: &[Variables]) -> Vec<Option<u32>> {
    let mut given = Vec::from_iter(variables.iter().map(launcher_rank));
    // Lightning's first rank has no variables of its own.
    if ranks.len() > 1 && given[0].is_none() && given[1..].iter().all(|&own| own > Some(0)) {
        given[0] = Some(0);
    }
    if given.iter().all(Option::is_some) && BTreeSet::from_iter(&given).len() == given.len() {
        return given;
    }
    if ranks.len() == 1 {
        return vec![Some(0)];
    }
    let names =
        variables[0].keys().filter(|name| NUMBER_WORDS.iter().any(|word| name.contains(word)));
    let by_variable = names.map(|name| if_consecutive(variables.iter().map(|own| own.get(name))));
    let by_argument = (1..ranks[0].arguments.len()).map(|at| {
        if_consecutive(ranks.iter().map(|rank| rank.arguments.get(at)?.rsplit('=').next()))
    });
    // Require a 0, since ports and file descriptors can be consecutive too.
    let mut candidates = by_variable.chain(by_argument).flatten().filter(|own| own.contains(&0));
    let agreed = candidates.next().filter(|first| candidates.all(|other| other == *first));
    agreed.map_or(vec![None; ranks.len()], |numbers| numbers.into_iter().map(Some).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numbers(commands: &[&str]) -> Vec<Option<u32>> {
        let words = |command: &str| Vec::from_iter(command.split(' ').map(str::to_owned));
        let ranks = Vec::from_iter(
            commands.iter().map(|own| Process { arguments: words(own), ..Process::default() }),
        );
        let variables = ranks.iter().map(|rank| {
            let pairs = rank.arguments.iter().filter_map(|word| word.split_once(':'));
            pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
        });
        from_outside(&Vec::from_iter(&ranks), &Vec::from_iter(variables))
    }

    #[test]
    fn a_rank_has_a_number_only_where_something_tells_it() {
        assert_eq!(
            numbers(&["p RANK:9 LOCAL_RANK:1", "p RANK:8 LOCAL_RANK:0"]),
            [Some(9), Some(8)]
        );
        assert_eq!(numbers(&["p", "p LOCAL_RANK:1"]), [Some(0), Some(1)]);
        assert_eq!(numbers(&["p 2 --id=1 8001", "p 2 --id=0 8002"]), [Some(1), Some(0)]);
        assert_eq!(numbers(&["p 0 1", "p 1 0"]), [None, None]);
        assert_eq!(numbers(&["p SLURM_PROCID:0", "p SLURM_PROCID:0"]), [None, None]);
    }
}

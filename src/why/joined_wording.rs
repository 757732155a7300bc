//! What Prometheus found among a job's ranks, in plain sentences.

use super::account::{Account, Hang, Straggler};
use crate::model::ranks::Work;
use crate::model::ranks::causes::advice_for_one_rank;
use crate::units::{counted, duration, short_duration};

pub fn paragraphs(account: &Account) -> Vec<String> {
    let Account { run, has_ended, stragglers, hang, remarks, .. } = account;
    let ranks = counted(account.participants.unwrap_or(0), "rank");
    let state = if *has_ended { "has ended" } else { "has not ended" };
    let pace = account.round_seconds.map(|step| format!("; a step takes {}", short_duration(step)));
    let mut summary = format!("Run {run} on {ranks} {state}{}.", pace.unwrap_or_default());
    if stragglers.is_empty() && hang.is_none() && remarks.is_empty() {
        summary += " No rank has been found to hold the others back for minutes on end.";
    }
    let hang = hang.iter().map(|hang| describe_hang(hang, *has_ended));
    let slow = stragglers.iter().map(|one| describe_slow(one, *has_ended));
    [summary].into_iter().chain(hang).chain(slow).chain(remarks.iter().cloned()).collect()
}

fn who(rank: &str, hostname: Option<&String>) -> String {
    format!("Rank {rank}{}", hostname.map(|name| format!(" on {name}")).unwrap_or_default())
}

fn describe_hang(hang: &Hang, has_ended: bool) -> String {
    let (step, length) = (hang.step, duration(hang.seconds));
    let opening = match has_ended {
        true => format!("It hung in step {step}, for {length} before it ended."),
        false => format!("It hangs in step {step}, and has for {length}."),
    };
    let finding = match (hang.participants.first(), &hang.line) {
        (None, _) => "The evidence cannot tell who holds whom up".to_owned(),
        (Some(rank), None) => format!("{} has not arrived", who(rank, hang.hostname.as_ref())),
        (Some(rank), Some(line)) => {
            format!("{} stands at {line}", who(rank, hang.hostname.as_ref()))
        }
    };
    format!(
        "{opening} {finding}. Try: `swarmscope why --ranks.dir DIR` on its machines, for the stacks."
    )
}

fn describe_slow(one: &Straggler, has_ended: bool) -> String {
    let cause =
        Work::ALL.into_iter().find(|cause| one.causes.iter().any(|own| own == cause.label()));
    format!(
        "{}{} {}{}: the others wait {} a step for it.{}",
        who(&one.participant, one.hostname.as_ref()),
        one.gpu.as_ref().map(|gpu| format!(" ({gpu})")).unwrap_or_default(),
        if has_ended || one.has_recovered { "was slow" } else { "is slow" },
        cause.map(|cause| format!(" in {}", cause.activity())).unwrap_or_default(),
        short_duration(one.lag_seconds),
        cause.map(|cause| format!(" Try: {}.", advice_for_one_rank(cause))).unwrap_or_default(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_is_called_free_of_stragglers_only_if_its_ranks_were_compared() {
        let is_cleared = |account| paragraphs(&account).concat().contains("No rank has been found");
        assert!(is_cleared(Account::default()));
        assert!(!is_cleared(Account {
            remarks: vec!["Not compared.".into()],
            ..Account::default()
        }));
    }

    #[test]
    fn a_hang_without_a_rank_accuses_nobody() {
        let told = paragraphs(&Account { hang: Some(Hang::default()), ..Account::default() });
        assert!(told[1].contains("cannot tell") && !told.concat().contains("Rank"), "{told:?}");
    }
}

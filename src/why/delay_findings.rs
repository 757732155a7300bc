//! The causes of a federated run's waiting as findings: what was seen, and what to try.

use std::collections::BTreeMap;

use super::account::{Account, Dropout, Straggler};
use crate::model::finding::Finding;
use crate::model::runs::{ClientPhase, Delay, DelayCause};
use crate::units::{counted, duration, figure, percent, short_duration};

/// A finding describes this many participants in full, and only lists the rest.
pub(super) const MAX_DESCRIBED: usize = 3;

/// One finding for each cause that stragglers have.
pub(super) fn of_stragglers(account: &Account) -> Vec<Finding> {
    let mut by_cause = BTreeMap::<DelayCause, Vec<(&Straggler, Option<f64>)>>::new();
    for straggler in &account.stragglers {
        let own = Vec::from_iter(account.delays_of(straggler));
        for delay in &own {
            by_cause.entry(delay.cause).or_default().push((straggler, Some(delay.seconds)));
        }
        // Prometheus remembers stragglers that the exporter no longer names.
        if own.is_empty() {
            let entry = (straggler, straggler.waited_for_seconds);
            by_cause.entry(DelayCause::Unexplained).or_default().push(entry);
        }
    }
    let finding = |(cause, group): (DelayCause, Vec<(&Straggler, Option<f64>)>)| {
        let told = group.iter().take(MAX_DESCRIBED).map(|(one, _)| {
            let sentences = [Some(lateness(one)), seen(cause, one, account)];
            Vec::from_iter(sentences.into_iter().flatten()).join(" ")
        });
        Finding::new(cause.label(), Vec::from_iter(told).join(" "), advice(cause, account))
            .naming(group.iter().map(|(one, _)| &one.participant))
            .saving(account.share(group.iter().map(|(_, seconds)| *seconds).sum()))
    };
    by_cause.into_iter().map(finding).collect()
}

pub(super) fn lateness(straggler: &Straggler) -> String {
    let record = straggler.finished_last.zip(straggler.timed_rounds);
    let record = record.map(|(last, all)| format!(", and was last in {last} of {all} rounds"));
    format!(
        "{} finished {} behind the median{}{}.",
        straggler.label(),
        duration(straggler.lag_seconds),
        if straggler.has_recovered { " for part of the run" } else { "" },
        record.unwrap_or_default()
    )
}

/// The measurement behind one straggler's cause. `None` where there is none.
pub(super) fn seen(cause: DelayCause, straggler: &Straggler, account: &Account) -> Option<String> {
    let against = |part: ClientPhase| {
        let times = straggler.seconds[part].zip(account.typical_seconds[part]);
        // The recent rounds of a straggler that has recovered do not show why it was late.
        let (own, typical) =
            times.filter(|(own, typical)| own > typical && !straggler.has_recovered)?;
        Some(format!("{} a round, against {}", short_duration(own), short_duration(typical)))
    };
    let took = |part| against(part).unwrap_or("longer than the others'".into());
    let examples = straggler.examples_ratio.map(|ratio| format!("{} times", figure(ratio)));
    Some(match (cause, examples) {
        (DelayCause::MoreData, examples) => format!(
            "It has {} the typical participant's examples, so its work takes {}.",
            examples.unwrap_or("more than".into()),
            took(ClientPhase::Compute)
        ),
        (DelayCause::Compute, Some(examples)) => {
            format!("Its work takes {}, with {examples} the examples.", took(ClientPhase::Compute))
        }
        (DelayCause::Compute, None) => format!(
            "Its work takes {}. Without a count of its examples, more data cannot be told from a \
             slower machine.",
            took(ClientPhase::Compute)
        ),
        (DelayCause::Download, _) => format!("Its downloads take {}.", took(ClientPhase::Download)),
        (DelayCause::Upload, _) => format!("Its uploads take {}.", took(ClientPhase::Upload)),
        (DelayCause::Queued, _) => {
            format!("Its wait to start work takes {}.", took(ClientPhase::Queue))
        }
        (DelayCause::Unexplained, Some(examples)) => {
            format!("It has {examples} the examples, which may or may not explain that.")
        }
        (DelayCause::Unexplained | DelayCause::Dropout, _) => return None,
    })
}

pub(super) fn advice(cause: DelayCause, account: &Account) -> &'static str {
    match cause {
        DelayCause::MoreData => {
            "give every participant the same number of local steps, or sample from the larger data sets"
        }
        DelayCause::Compute if account.split_rounds == 0 => {
            "check its hardware, what else runs there, and its link, since a task's time includes \
             its transfers"
        }
        DelayCause::Compute => {
            "check its hardware and what else runs there, or give it fewer local steps"
        }
        DelayCause::Download => {
            "check the link from the server and that the node serves no other run, or send a smaller model"
        }
        DelayCause::Upload => {
            "check the link to the server, or send smaller updates, such as quantised ones"
        }
        DelayCause::Queued => "check what its node does first, such as other tasks or slow imports",
        DelayCause::Dropout => "read the error in its log",
        DelayCause::Unexplained => "compare its data and its hardware with the others'",
    }
}

/// Findings for the causes that affect the whole run, and no participant in particular.
pub(super) fn of_run(account: &Account) -> Vec<Finding> {
    let finding = |&Delay { cause, seconds, .. }: &Delay| {
        let typical = |part: ClientPhase| {
            let seconds = account.typical_seconds[part].map(short_duration);
            seconds.map_or(String::new(), |own| {
                format!(" The typical participant's take {own} a round.")
            })
        };
        let cost = cost(seconds, account);
        let (detail, advice) = match cause {
            DelayCause::Queued => (queueing(&cost, account), QUEUE_ADVICE),
            DelayCause::Download => (
                format!("Downloads have cost {cost}.{}", typical(ClientPhase::Download)),
                "send a smaller model, or check the server's own link",
            ),
            DelayCause::Upload => (
                format!("Uploads have cost {cost}.{}", typical(ClientPhase::Upload)),
                "send smaller updates, such as quantised ones, or check the server's own link",
            ),
            DelayCause::MoreData => (
                format!("Rounds wait for whoever has the most data, which has cost {cost}."),
                advice(cause, account),
            ),
            DelayCause::Compute => (
                format!(
                    "Rounds wait for the longest work, which is not always the same participant's. That has cost {cost}."
                ),
                "give every participant the same number of local steps, or end a round without the slowest",
            ),
            DelayCause::Dropout | DelayCause::Unexplained => return None,
        };
        Some(Finding::new(cause.label(), detail, advice).saving(account.share(Some(seconds))))
    };
    account.delays.iter().filter(|delay| delay.participant.is_none()).filter_map(finding).collect()
}

const QUEUE_ADVICE: &str = "if CPUs or GPUs are idle meanwhile, let more clients run at once, as \
    with lower client resources in Flower or more threads in NVFlare";

fn queueing(cost: &str, account: &Account) -> String {
    let crowded_out = match account.crowded_out {
        0 => String::new(),
        count => format!(" {} timed out for that reason.", counted(count, "request")),
    };
    format!(
        "Participants wait for a free worker or for their start, and none of them is at fault. \
         That has cost up to {cost}.{crowded_out}"
    )
}

pub(super) fn cost(seconds: f64, account: &Account) -> String {
    match account.share(Some(seconds)) {
        share if share <= 1.0 => format!("{}, {} of the run", duration(seconds), percent(share)),
        _ => duration(seconds),
    }
}

pub(super) fn of_dropouts(account: &Account) -> Option<Finding> {
    let Account { dropouts, unnamed_failures, .. } = account;
    if dropouts.is_empty() && *unnamed_failures == 0 {
        return None;
    }
    let mut sentences = Vec::from_iter(dropouts.iter().take(MAX_DESCRIBED).map(failures));
    if dropouts.len() > MAX_DESCRIBED {
        let others = counted((dropouts.len() - MAX_DESCRIBED) as u64, "other participant");
        sentences.push(format!("{others} had failures too."));
    }
    if *unnamed_failures > 0 {
        let requests = counted(*unnamed_failures, "request");
        sentences
            .push(format!("The server got no result for {requests}, and does not say from whom."));
    }
    let costs = account.delays.iter().filter(|delay| delay.cause == DelayCause::Dropout);
    let seconds = costs.map(|delay| delay.seconds).reduce(|sum, own| sum + own);
    sentences.extend(seconds.map(|seconds| match seconds > 0.0 {
        true => format!("Waiting for those results has cost {}.", cost(seconds, account)),
        false => "That cost no time, but those rounds lack the results.".into(),
    }));
    let any = |count: fn(&Dropout) -> u64| dropouts.iter().any(|one| count(one) > 0);
    let advice = [
        (any(|one| one.errors), advice(DelayCause::Dropout, account)),
        (any(|one| one.timeouts), "find out why it takes so long, or shorten the timeout"),
        (any(|one| one.unavailable), "check that its node runs and can reach the server"),
        (*unnamed_failures > 0, "look for nodes that are offline in `swarmscope nodes`"),
    ];
    let advice =
        Vec::from_iter(advice.into_iter().filter_map(|(applies, text)| applies.then_some(text)));
    let finding = Finding::new(DelayCause::Dropout.label(), sentences.join(" "), advice.join("; "));
    Some(finding.naming(dropouts.iter().map(|one| &one.participant)).saving(account.share(seconds)))
}

fn failures(dropout: &Dropout) -> String {
    let kinds = [
        (dropout.errors, "failed"),
        (dropout.timeouts, "outlasted the timeout of"),
        (dropout.unavailable, "was offline for"),
    ];
    let kinds = kinds.into_iter().filter(|(count, _)| *count > 0);
    let kinds = kinds.map(|(count, what)| format!("{what} {}", counted(count, "request")));
    let error = dropout.error.as_ref().map(|text| format!(" Its last error was `{text}`."));
    format!(
        "{} {}.{}",
        dropout.name,
        Vec::from_iter(kinds).join(" and "),
        error.unwrap_or_default()
    )
}

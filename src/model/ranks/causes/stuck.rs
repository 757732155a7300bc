//! A rank is stuck in its own code while the others wait. Also the fallback for any other hang.

use std::collections::BTreeMap;

use super::Case;
use super::phrases::others_wait;
use crate::model::finding::Finding;
use crate::model::ranks::evidence::standstill::Hang;
use crate::model::ranks::words::{at_place, likewise, listed, numbers, who};
use crate::model::ranks::{Life, Phase};

const CAUSE: &str = "stuck";
const MAX_PLACES: usize = 6;

pub fn of_hang(case: &Case, hang: &Hang) -> Option<Finding> {
    let (job, ranks) = (case.job, case.ranks(&hang.ranks));
    let Some(rank) = ranks.first() else { return Some(unclear(case, hang)) };
    let (status, place) = (&rank.status, at_place(rank.place()));
    let (what, advice) = if job.is_live() && !matches!(rank.life, Life::Alive | Life::Silent) {
        ("has ended".to_owned(), "stop the job, since it cannot go on")
    } else if rank.has_missed_reports() {
        let what = format!(
            "has not arrived, and no longer reports{place}: it is suspended, cut off, or in C code that holds \
             the interpreter"
        );
        (what, "`py-spy dump --native` on it")
    } else if hang.has_timed_out && (status.idle < 1.0 || status.is_compiling) {
        let work = if status.is_compiling {
            "compiling"
        } else if status.phase == Phase::Evaluation {
            "evaluating"
        } else {
            "at work"
        };
        (
            format!("had not arrived: it was still {work}{place}"),
            "split that work among the ranks, or give init_process_group a longer timeout",
        )
    } else {
        let arrived = if hang.waiting.is_empty() { "" } else { "has not arrived: it " };
        let verb = if status.is_busy { "keeps a CPU busy" } else { "is stuck" };
        let advice = match status.phase {
            Phase::Data => "check the storage that it reads from",
            _ if status.phase == Phase::Checkpoint || status.is_saving => {
                "check the disk that it saves to"
            }
            _ => "look there for a wait that cannot end, or a branch that only some ranks take",
        };
        (format!("{arrived}{verb}{place}"), advice)
    };
    let what =
        format!("{} {what}.{}{}", who(job, rank), likewise(numbers(&ranks)), others_wait(hang));
    Some(case.hung(hang, CAUSE, &what, advice).blaming(job, &ranks).with_stack(rank.place()))
}

fn unclear(case: &Case, hang: &Hang) -> Finding {
    let mut places = BTreeMap::<_, Vec<_>>::new();
    for rank in &case.job.ranks {
        places.entry(at_place(rank.place())).or_default().push(rank.number());
    }
    let known = places.into_iter().filter(|(place, _)| !place.is_empty()).take(MAX_PLACES);
    let places: String =
        known.map(|(place, ranks)| format!(" Last seen{place}: {}.", listed(ranks))).collect();
    let what = format!("The evidence cannot tell who holds whom up.{places}");
    let advice = "check that all ranks call the same collectives in the same order (TORCH_DISTRIBUTED_DEBUG=DETAIL), and the network";
    case.hung(hang, CAUSE, &what, advice)
}

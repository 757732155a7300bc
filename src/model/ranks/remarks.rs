//! Remarks: observations that blame no rank, and reasons why the evidence cannot tell.

use super::words::{at, listed};
use super::{Phase, Work};
use crate::units::{counted, duration, percent};

/// An observation that blames no rank, or a reason why the evidence cannot tell.
#[derive(Clone, Debug, PartialEq)]
pub enum Remark {
    TooEarly,
    MissingRanks {
        present: usize,
        world: u32,
    },
    UntimedDevice {
        kind: String,
    },
    HiddenWaits,
    /// The rank is the last of the local ranks, but itself waits for ranks on other machines.
    LateOnlyHere {
        rank: u32,
    },
    /// Time is lost in a few steps, too few to tell a slow rank from chance.
    Unsteady {
        share: f64,
    },
    /// The rank is late, but by little more than it waited for a CPU.
    LateWithCpuWait {
        rank: u32,
    },
    /// Work that would be a bottleneck, but for the ranks' waits for a CPU.
    WorkWithCpuWait {
        work: Work,
        share: f64,
    },
    /// A cause that would be a finding, but for the ranks' waits for a CPU.
    CauseWithCpuWait {
        cause: String,
        share: f64,
    },
    OneLongStep {
        step: u64,
        seconds: f64,
        phase: Phase,
    },
    /// No cause was found, and yet this share of a step is not the model's.
    Unexplained {
        share: f64,
    },
    EvaluatesAlone {
        rank: u32,
        share: f64,
    },
    OnePause {
        rank: u32,
        seconds: f64,
        work: Work,
        line: String,
    },
    /// Not yet, or not certainly, a hang. `busy` are the ranks that do not wait.
    StandsStill {
        seconds: f64,
        has_ended: bool,
        waiting: usize,
        busy: Vec<u32>,
        is_compiling: bool,
        line: String,
    },
    NoReports {
        seconds: f64,
        is_alive: bool,
    },
    /// This many ranks ended without recording an error or an exit.
    EndedUnexplained {
        ranks: usize,
    },
    /// This many ranks ended abnormally or fell silent, and the job's outcome is not known yet.
    PartlyEnded {
        ranks: usize,
    },
    /// Ranks failed in a collective, for a reason that lies with ranks elsewhere.
    Abandoned,
}

impl Work {
    /// The name of this work in a sentence, as in "it is slow in ...".
    pub fn activity(self) -> &'static str {
        ["loading data", "computing", "saving checkpoints", "other code"][self as usize]
    }
}

impl Remark {
    /// Whether the remark keeps a job from being called healthy.
    pub fn is_doubt(&self) -> bool {
        !matches!(
            self,
            Self::EvaluatesAlone { .. } | Self::OnePause { .. } | Self::OneLongStep { .. }
        )
    }

    /// For how long the job has made no progress, if the remark is about that.
    pub fn standstill_seconds(&self) -> Option<f64> {
        match self {
            Self::StandsStill { seconds, .. } | Self::NoReports { seconds, .. } => Some(*seconds),
            _ => None,
        }
    }

    pub fn sentence(&self) -> String {
        match self {
            Self::TooEarly => "There are too few steps to tell whether anything holds it back.".into(),
            Self::MissingRanks { present, world } => format!(
                "Only {present} of the {world} ranks have a file here, so the others cannot be judged. \
                 Give all machines one shared --ranks.dir, or let Prometheus join them."
            ),
            Self::UntimedDevice { kind } => format!(
                "It trains on a device of the kind `{kind}`, whose work the probe cannot time. The phase \
                 times are measured on the host, so they may be misleading."
            ),
            Self::HiddenWaits => "The ranks' waits for each other cannot be seen, as when a CUDA graph \
                holds the collectives. So the evidence cannot tell whether one rank is slow."
                .into(),
            Self::LateOnlyHere { rank } => format!(
                "Rank {rank} is the last of the ranks here, but it waits longer still for ranks elsewhere."
            ),
            Self::Unsteady { share } => format!(
                "A few slow steps cost {} of the time. They are too few to tell a slow rank from chance.",
                percent(*share)
            ),
            Self::LateWithCpuWait { rank } => format!(
                "Rank {rank} is often last, but by little more than it waits for a CPU, so it may not be at \
                 fault. Try: move other work off that machine, and run it again."
            ),
            Self::WorkWithCpuWait { work, share } => format!(
                "The ranks spend {} of the time {}, but they also wait for a CPU, which may be why. Try: \
                 move other work off their machines, and run it again.",
                percent(*share),
                if *work == Work::OtherCode { "in other code" } else { work.activity() }
            ),
            Self::CauseWithCpuWait { cause, share } => format!(
                "The cause `{cause}` may cost {} of the time, but the ranks also wait for a CPU, which can \
                 look the same. Try: move other work off their machines, and run it again.",
                percent(*share),
            ),
            Self::OneLongStep { step, seconds, phase } => format!(
                "Step {step} alone took {}, mostly in {}. That happened once, and is in the figures here.",
                duration(*seconds),
                phase.label()
            ),
            Self::Unexplained { share } => format!(
                "Only {} of a step goes to the model, but no one cause stands out.",
                percent(1.0 - share)
            ),
            Self::EvaluatesAlone { rank, share } => format!(
                "Rank {rank} evaluates alone for {} of the time, while the others wait. Try: split the \
                 evaluation among the ranks, or do it less often.",
                percent(*share)
            ),
            Self::OnePause { rank, seconds, work, line } => format!(
                "Once, the others waited {} for rank {rank}, in {}{}. Then the job went on.",
                duration(*seconds),
                work.activity(),
                at(line)
            ),
            Self::StandsStill { seconds, has_ended, waiting, busy, is_compiling, line } => {
                let opening = if *has_ended { "When it ended, it had made" } else { "It has made" };
                let place = match (&busy[..], waiting) {
                    ([], _) => "all ranks here wait".to_owned(),
                    (_, 0) if line.is_empty() => "no rank waits for another".to_owned(),
                    (_, 0) => format!("rank {} is{}", busy[0], at(line)),
                    _ => format!("the others wait for {}{}", listed(busy.iter().copied()), at(line)),
                };
                let why = if *is_compiling { ", where it compiles" } else { "" };
                format!(
                    "{opening} no progress for {}: {place}{why}. The evidence cannot tell long work from a hang.",
                    duration(*seconds)
                )
            }
            Self::NoReports { seconds, is_alive: true } => format!(
                "No rank has reported for at least {}, though their processes live. They are suspended, or \
                 in C code that holds the interpreter. Try: `py-spy dump --native` on a rank.",
                duration(*seconds)
            ),
            Self::NoReports { .. } => "No rank reports any more, and none has said that it ended. These files \
                are a copy, the filesystem is down, or the job was killed. The rest is from the last reports."
                .into(),
            Self::EndedUnexplained { ranks } => format!(
                "{} ended without recording an error or an exit, so the cause is unknown. Run the job under \
                 `swarmscope exec` to record it, or look in the scheduler's log.",
                counted(*ranks as u64, "rank")
            ),
            Self::PartlyEnded { ranks } => format!(
                "It has lost {}, and the evidence cannot tell yet whether it has failed.",
                counted(*ranks as u64, "rank")
            ),
            Self::Abandoned => "Ranks failed in a collective, and none here failed before them. Try: \
                `swarmscope why` on the other machines, and the scheduler's log."
                .into(),
        }
    }
}

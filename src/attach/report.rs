//! The report of `why --pid`, as text and as JSON.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Serialize;

use super::discovery::FoundJob;
use super::hang::{Standstill, listed};
use super::pace;
use super::stacks::Unreadable;
use super::watching::{Watched, WatchedRank};
use crate::model::finding::Verdict;
use crate::model::ranks::{Phase, Phases};
use crate::output::{Cell, Screen, write_table};
use crate::text::{in_binary_units, printable};
use crate::units::{counted, duration};
use crate::why::{Account, HangSummary, finding_lines};

const DENIED: &str = "This user may not read the job's stacks, which takes the right to ptrace it. Run the same \
    with sudo, or set `sysctl kernel.yama.ptrace_scope=0`, or give its container the capability SYS_PTRACE. \
    A job that is started with `swarmscope exec --why` needs none of these. The rest of this report comes from /proc.";
const MAX_FRAMES: usize = 6;
const MAX_GROUPS: usize = 6;

/// The report on a job that was sampled from outside, without the probe.
#[derive(Serialize)]
pub struct AttachReport {
    #[serde(flatten)]
    account: Account,
    launcher: Option<u32>,
    ranks: Vec<RankReport>,
    /// The ranks grouped by their latest stack, smallest group first.
    stacks: Vec<StackGroup>,
    #[serde(skip)]
    is_stalled: bool,
}

#[derive(Serialize)]
struct RankReport {
    participant: String,
    pid: u32,
    /// Pids of the rank's loader workers and other Python children.
    workers: Vec<u32>,
    /// The state of the training thread.
    state: &'static str,
    cpu_ratio: Option<f64>,
    asleep_seconds: f64,
    memory_bytes: Option<u64>,
    /// The share of time in each phase. `None` if the stacks cannot be read.
    shares: Option<Phases>,
    /// The most sampled line of the job's own code.
    line: Option<String>,
}

#[derive(Serialize)]
struct StackGroup {
    participants: Vec<String>,
    stack: Vec<String>,
}

fn state(rank: &WatchedRank) -> &'static str {
    match rank.thread.map(|(_, latest)| latest.state) {
        _ if rank.has_ended => "ended",
        Some('R') => "running",
        Some('D') => "in the kernel",
        Some('T' | 't') => "stopped",
        Some(_) => "asleep",
        None => "unknown",
    }
}

impl AttachReport {
    pub(super) fn new(job: &FoundJob, watched: &Watched, standstill: Option<Standstill>) -> Self {
        let mut account = Account {
            run: job.leader().pid.to_string(),
            name: job.script(),
            participants: Some(job.world.unwrap_or(0).max(job.ranks.len()) as u64),
            ..Account::default()
        };
        let is_stalled = standstill.is_some();
        match standstill {
            Some(Standstill { finding: Some(finding), seconds, .. }) => {
                let (participants, line, stack) =
                    (finding.participants.clone(), finding.line.clone(), finding.stack.clone());
                account.hang = Some(HangSummary {
                    participants,
                    seconds,
                    line,
                    stack,
                    ..HangSummary::default()
                });
                (account.verdict, account.findings) = (Verdict::Hung, vec![finding]);
            }
            Some(Standstill { remark, .. }) => account.remarks.push(remark),
            None => {
                account.findings = pace::findings(watched);
                account.verdict =
                    if account.findings.is_empty() { Verdict::Unknown } else { Verdict::Slow };
            }
        }
        account.remarks.extend(gaps(watched));
        if account.findings.is_empty() && account.remarks.is_empty() {
            account.remarks.push(
                "It makes progress, and no rank was seen to hold the others up. Its losses, its memory and its pace \
                 over time show only under `swarmscope exec --why`."
                    .into(),
            );
        }
        let ranks = job.ranks.iter().zip(&watched.ranks).map(|(found, rank)| RankReport {
            participant: rank.id.clone(),
            pid: rank.process.pid,
            workers: found.children.iter().map(|child| child.pid).collect(),
            state: state(rank),
            cpu_ratio: rank.cpu_shares().map(|(ran, _)| ran),
            asleep_seconds: rank.asleep_seconds(),
            memory_bytes: rank.process.resident_bytes(),
            shares: (!rank.samples.is_empty()).then(|| pace::shares(&rank.samples)),
            line: pace::hottest(rank, &Phase::ALL)
                .map(|place| place.line.clone())
                .filter(|line| !line.is_empty()),
        });
        let mut ranks = Vec::from_iter(ranks);
        ranks.sort_by_key(|rank| (rank.participant.parse::<u32>().ok(), rank.pid));
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (rank, seen) in watched.ranks.iter().filter_map(|rank| Some((rank, rank.latest()?))) {
            groups.entry(&seen.place.stack).or_default().push(rank.id.clone());
        }
        let mut stacks = Vec::from_iter(
            groups
                .into_iter()
                .map(|(stack, participants)| StackGroup { participants, stack: stack.clone() }),
        );
        stacks.sort_by_key(|group| group.participants.len());
        Self {
            account,
            launcher: job.launcher.as_ref().map(|own| own.pid),
            ranks,
            stacks,
            is_stalled,
        }
    }

    pub fn write(&self, out: &mut dyn Write, screen: Option<Screen>) -> io::Result<()> {
        let Account { name, verdict, findings, remarks, .. } = &self.account;
        let workers = self.ranks.iter().map(|rank| rank.workers.len() as u64).sum();
        let summary = format!(
            "{name} has {} here{}{}. Verdict: {}.",
            counted(self.ranks.len() as u64, "rank"),
            if workers > 0 {
                format!(" with {}", counted(workers, "worker"))
            } else {
                String::new()
            },
            self.launcher.map(|pid| format!(", launched by process {pid}")).unwrap_or_default(),
            verdict.label()
        );
        // Skip a stack that a finding has already shown.
        let is_not_yet_shown = |group: &&StackGroup| {
            self.is_stalled && findings.iter().all(|own| own.stack != group.stack)
        };
        let stacks = self.stacks.iter().filter(is_not_yet_shown).take(MAX_GROUPS).map(|group| {
            let frames = &group.stack[group.stack.len().saturating_sub(MAX_FRAMES)..];
            let title = format!("The stack of {}:", listed(&group.participants));
            [title].into_iter().chain(frames.iter().map(|frame| format!("    {frame}"))).collect()
        });
        let paragraphs = [vec![summary]].into_iter().chain(findings.iter().map(finding_lines));
        for lines in
            paragraphs.chain(remarks.iter().map(|remark| vec![remark.clone()])).chain(stacks)
        {
            lines.iter().try_for_each(|line| writeln!(out, "{}", printable(line)))?;
            writeln!(out)?;
        }
        match self.is_stalled || self.ranks.iter().any(|rank| rank.shares.is_none()) {
            true => self.write_processes(out, screen),
            false => self.write_shares(out, screen),
        }
    }

    fn write_processes(&self, out: &mut dyn Write, screen: Option<Screen>) -> io::Result<()> {
        let texts = Vec::from_iter(self.ranks.iter().map(|rank| {
            let asleep = if rank.asleep_seconds >= 1.0 {
                duration(rank.asleep_seconds)
            } else {
                String::new()
            };
            [
                asleep,
                rank.memory_bytes.map(|bytes| in_binary_units(bytes as f64)).unwrap_or_default(),
            ]
        }));
        let rows = self.ranks.iter().zip(&texts).map(|(rank, [asleep, memory])| {
            let cpu = rank.cpu_ratio.map(|ratio| (100.0 * ratio).round()).into();
            vec![
                Cell::Text(&rank.participant),
                Cell::Integer(rank.pid.into()),
                Cell::Text(rank.state),
                Cell::Text(asleep),
                cpu,
                Cell::Text(memory),
            ]
        });
        let heading = ["rank", "process", "state", "has not run for", "CPU (%)", "memory"]
            .map(Cell::Text)
            .to_vec();
        write_table(out, [heading].into_iter().chain(rows), screen)
    }

    fn write_shares(&self, out: &mut dyn Write, screen: Option<Screen>) -> io::Result<()> {
        let phases = Phases::default().public().map(|(name, _)| name);
        let heading = ["% of the time of rank"]
            .into_iter()
            .chain(phases)
            .chain(["mostly at"])
            .map(Cell::Text)
            .collect();
        let rows = self.ranks.iter().map(|rank| {
            let shares = rank
                .shares
                .unwrap_or_default()
                .public()
                .map(|(_, share)| Cell::Number((100.0 * share).round()));
            let line = rank.line.as_deref().map_or(Cell::Empty, Cell::Text);
            [Cell::Text(&rank.participant)].into_iter().chain(shares).chain([line]).collect()
        });
        write_table(out, [heading].into_iter().chain(rows), screen)
    }
}

/// Remarks about the ranks that could not be read.
fn gaps(watched: &Watched) -> Vec<String> {
    let living = || watched.ranks.iter().filter(|rank| !rank.has_ended);
    let denied = living().any(|rank| rank.unreadable == Some(Unreadable::Denied));
    let failed = living().find_map(|rank| match &rank.unreadable {
        Some(Unreadable::Other(why)) => Some(format!(
            "The stacks of rank {} cannot be read: {why}. It may still be starting, or be a Python that py-spy does not know.",
            rank.id
        )),
        _ => None,
    });
    let ended =
        Vec::from_iter(watched.ranks.iter().filter(|rank| rank.has_ended).map(|rank| &rank.id));
    let ended =
        (!ended.is_empty()).then(|| format!("It lost {} while it was being read.", listed(ended)));
    denied.then(|| DENIED.to_owned()).into_iter().chain(failed).chain(ended).collect()
}

//! A job's verdict and findings as text, and its ranks' phases as a table.

use std::io::{self, Write};

use super::account::Account;
use crate::model::finding::{Finding, Verdict};
use crate::model::ranks::{JobDiagnosis, Life, Phase, Phases, RankEnding};
use crate::output::{Cell, Screen, write_table};
use crate::text::printable;
use crate::units::{counted, duration, energy, figure, percent, short_duration};

const MAX_FRAMES: usize = 8;
/// A larger job's table has the ranks that are named and those that wait least. The JSON has all.
const MAX_ROWS: usize = 16;

pub fn write(
    out: &mut dyn Write,
    judged: &JobDiagnosis,
    account: &Account,
    screen: Option<Screen>,
) -> io::Result<()> {
    writeln!(out, "{}", printable(&summary(judged, account)))?;
    for lines in paragraphs(account) {
        writeln!(out)?;
        lines.iter().try_for_each(|line| writeln!(out, "{}", printable(line)))?;
    }
    write_phases(out, account, screen)
}

/// The lines of each finding, and then the remarks, the use of time and the cost.
pub(super) fn paragraphs(account: &Account) -> Vec<Vec<String>> {
    let rest = account
        .remarks
        .iter()
        .cloned()
        .chain(time_use(account))
        .chain(cost(account))
        .map(|sentence| vec![sentence]);
    account.findings.iter().map(lines_of).chain(rest).collect()
}

/// A finding's lines: its detail, the stack with the text of the job's own line, and the advice.
pub fn lines_of(finding: &Finding) -> Vec<String> {
    let own = finding.stack.iter().rposition(|frame| Some(frame) == finding.line.as_ref());
    // The job's own line is shown even where many of a library's frames lie below it.
    let innermost = finding.stack.len().saturating_sub(MAX_FRAMES);
    let shown = own.filter(|&at| at < innermost).into_iter().chain(innermost..finding.stack.len());
    let mut frames: Vec<_> = shown.map(|at| (&finding.stack[at], Some(at) == own)).collect();
    if own.is_none() && finding.source.is_some() {
        frames.splice(..0, finding.line.iter().map(|line| (line, true)));
    }
    let mut lines = vec![finding.detail.clone()];
    for (frame, is_own) in frames {
        lines.push(format!("    {frame}"));
        if is_own {
            lines.extend(finding.source.iter().map(|source| format!("        {source}")));
        }
    }
    lines.push(format!("Try: {}.", finding.advice));
    lines
}

pub fn summary(JobDiagnosis { job, .. }: &JobDiagnosis, account: &Account) -> String {
    let has_ended_well = job.ranks.iter().all(|rank| rank.life == Life::Ended(RankEnding::Exited));
    let state = match (job.is_live(), has_ended_well) {
        (true, _) => "has made",
        (_, true) => "ended normally after",
        _ => "ended after",
    };
    let (steps, ranks) = (counted(job.steps(), "step"), counted(job.world().into(), "rank"));
    let mut text = format!("Run {} {state} {steps} on {ranks}", job.run);
    if job.restarts() > 0 {
        text +=
            &format!(", counted from the last of {}", counted(job.restarts().into(), "restart"));
    }
    text.extend(
        account.round_seconds.map(|step| format!("; a step takes {}", short_duration(step))),
    );
    text += &format!(". Verdict: {}.", account.verdict.label());
    if let Some(phases) = account.phases
        && account.verdict == Verdict::Healthy
    {
        let largest = Phase::ALL
            .into_iter()
            .max_by(|&a, &b| phases[a].total_cmp(&phases[b]))
            .unwrap_or_default();
        text += &format!(
            " It looks healthy in all that was checked: {}. Its largest cost is {}, at {} of a step.",
            account.checked.join(", "),
            largest.label(),
            percent(phases[largest] / phases.total()),
        );
    }
    text
}

fn time_use(account: &Account) -> Option<String> {
    let (time, goodput) = account.time_use.as_ref().zip(account.goodput)?;
    let total = time.uses.total();
    let mut uses =
        Vec::from_iter(time.uses.named().into_iter().filter(|(_, own)| own / total >= 0.005));
    uses.sort_by(|a, b| b.1.total_cmp(&a.1));
    let uses =
        Vec::from_iter(uses.iter().map(|(name, own)| format!("{name} {}", percent(own / total))));
    let attempts =
        if time.attempts > 1 { format!(" over {} attempts", time.attempts) } else { String::new() };
    let mut text = format!(
        "Its goodput is {}. Its {}{attempts} went to {}.",
        percent(goodput),
        duration(total),
        uses.join(", ")
    );
    if time.lost_steps > 0 {
        text += &format!(" Restarts lost {}.", counted(time.lost_steps, "step"));
    }
    match account.save_every {
        Some(every) => {
            text += &format!(
                " A save takes {} and it has failed once in {} of work, so saving every {}{} would waste least.",
                short_duration(every.save_seconds),
                duration(every.seconds_between_failures),
                duration(every.seconds),
                every
                    .steps
                    .map(|steps| format!(" ({})", counted(steps, "step")))
                    .unwrap_or_default(),
            )
        }
        None if time.lost_steps > 0 && time.saves == 0 => {
            text += " No save through torch or safetensors was seen; if it saves in another way, fewer were lost."
        }
        None => {}
    }
    Some(text)
}

fn cost(account: &Account) -> Option<String> {
    let (hours, waiting) = account.gpu_hours.zip(account.waiting_gpu_hours)?;
    let drawn =
        account.gpu_energy_joules.map(|joules| format!(" Its GPUs drew {}.", energy(joules)));
    Some(format!(
        "It used {} GPU-hours, {} of them waiting.{}",
        figure(hours),
        figure(waiting),
        drawn.unwrap_or_default()
    ))
}

/// Milliseconds a step, after the warm-up.
fn write_phases(out: &mut dyn Write, account: &Account, screen: Option<Screen>) -> io::Result<()> {
    let Some(typical) = account.phases else { return Ok(()) };
    let mut ranks = account.rank_phases.clone();
    let named = account.findings.iter().flat_map(|finding| &finding.participants);
    let named: Vec<_> = named.filter_map(|id| id.parse::<u32>().ok()).take(MAX_ROWS).collect();
    let is_named = |rank: &u32| named.contains(rank);
    ranks.sort_by(|a, b| {
        is_named(&b.0)
            .cmp(&is_named(&a.0))
            .then(a.1[Phase::Waiting].total_cmp(&b.1[Phase::Waiting]))
    });
    let left_out = ranks.len().saturating_sub(MAX_ROWS);
    ranks.truncate(MAX_ROWS);
    ranks.sort_by_key(|(rank, _)| *rank);
    let mut rows: Vec<(String, Phases)> =
        ranks.iter().map(|(rank, own)| (format!("rank {rank}"), *own)).collect();
    rows.extend((left_out > 0).then(|| ("typical rank".to_owned(), typical)));
    let is_used =
        |&phase: &Phase| phase != Phase::Evaluation || rows.iter().any(|(_, own)| own[phase] > 0.0);
    let phases: Vec<_> = Phase::ALL.into_iter().filter(is_used).collect();
    let heading = ["ms a step"]
        .into_iter()
        .chain(phases.iter().map(|phase| phase.label()))
        .map(Cell::Text)
        .collect();
    let rows = rows.iter().map(|(title, own)| {
        [Cell::Text(title)]
            .into_iter()
            .chain(phases.iter().map(|&phase| Cell::Tenths(own[phase] * 1e3)))
            .collect()
    });
    writeln!(out)?;
    write_table(out, [heading].into_iter().chain(rows), screen)
}

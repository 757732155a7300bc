//! A job's findings in plain sentences, each with what to try, and its step as a table.

use std::io::{self, Write};

use super::account::{Account, Hang, Straggler};
use super::from_source::{gpu_of, machine_of, troubles};
use super::remarks::{activity, advice};
use super::signals::{self, causes};
use super::units::{counted, duration, energy, figure, percent, short_duration};
use crate::model::ranks::failure::Failure;
use crate::model::ranks::lateness::Late;
use crate::model::ranks::pace::Bottleneck;
use crate::model::ranks::{Cause, Ending, Job, Judged, Life, Phase, Phases, Rank, Remark};
use crate::output::{Cell, Screen, write_table};
use crate::text::printable;

/// Further ranks are only counted. The JSON has them all.
const MOST_DESCRIBED: usize = 3;
const MOST_FRAMES: usize = 8;

pub fn write(out: &mut dyn Write, judged: &Judged, screen: Option<Screen>) -> io::Result<()> {
    for (at, lines) in paragraphs(judged).iter().enumerate() {
        out.write_all(if at > 0 { b"\n" } else { b"" })?;
        lines.iter().try_for_each(|line| writeln!(out, "{}", printable(line)))?;
    }
    write_phases(out, judged, screen)
}

/// The lines of each: first a summary, and then the findings, the gravest first.
pub(super) fn paragraphs(judged: &Judged) -> Vec<Vec<String>> {
    let (Judged { job, findings, .. }, account) = (judged, Account::of_job(judged));
    let mut paragraphs = vec![vec![summary(judged)]];
    paragraphs.extend(account.hang.iter().map(|hang| describe_hang(judged, hang)));
    paragraphs.extend(findings.failure.iter().map(|failure| describe_failure(job, failure)));
    let late = findings.late.iter().zip(&account.stragglers);
    paragraphs.extend(
        late.take(MOST_DESCRIBED).map(|(late, named)| vec![describe_late(job, late, named)]),
    );
    if let Some(rest) = findings.late.get(MOST_DESCRIBED..).filter(|rest| !rest.is_empty()) {
        let numbers: Vec<_> = rest.iter().map(|late| late.rank).collect();
        paragraphs.push(vec![format!("Also slow: {}.", listed(&numbers))]);
    }
    paragraphs
        .extend(findings.bottleneck.iter().map(|bottleneck| vec![describe_bottleneck(bottleneck)]));
    let rest = machine_trouble(judged, &account)
        .into_iter()
        .chain(account.remarks.clone())
        .chain(cost(&account));
    paragraphs.extend(rest.map(|sentence| vec![sentence]));
    paragraphs
}

fn summary(Judged { job, findings, .. }: &Judged) -> String {
    let mut sentences = format!(
        "Run {} {} {} on {}",
        job.run,
        if job.is_live() { "has made" } else { "ended after" },
        counted(job.steps(), "step"),
        counted(job.world().into(), "rank"),
    );
    if job.restarts() > 0 {
        sentences +=
            &format!(", counted from the last of {}", counted(job.restarts().into(), "restart"));
    }
    if let Some(pace) = &findings.pace {
        sentences += &format!("; a step takes {}", short_duration(pace.phases.total()));
    }
    let is_doubt = |remark: &Remark| {
        !matches!(
            remark,
            Remark::Crowded { .. }
                | Remark::EvaluatesAlone { .. }
                | Remark::OnePause { .. }
                | Remark::Communication { .. }
        )
    };
    let sees_data = job.ranks.iter().any(|rank| rank.status.totals[Phase::Data] > 0.0);
    let has_finding =
        findings.is_hung_or_crashed() || findings.bottleneck.is_some() || !findings.late.is_empty();
    sentences
        + match (has_finding || findings.remarks.iter().any(is_doubt), job.is_whole(), job.world())
        {
            (true, ..) => ".",
            (_, false, _) => ". The ranks here look healthy.",
            (_, _, 1) if !sees_data => ". It looks healthy: other code does not hold it back.",
            _ if !sees_data => ". It looks healthy: no rank holds the others back.",
            (_, _, 1) => ". It looks healthy: neither data nor other code holds it back.",
            _ => ". It looks healthy: no rank holds the others back, and none is starved of data.",
        }
}

/// As in "Rank 1 on node-2 (GPU 3)".
fn who(job: &Job, rank: &Rank) -> String {
    let gpu = match (gpu_of(job, rank), &rank.status.gpu) {
        (Some(record), _) => format!(" (GPU {})", record.index),
        // The number that CUDA gives a process may not be the one that nvidia-smi shows.
        (None, Some(gpu)) => {
            format!(" ({})", format!("cuda:{} {}", gpu.index, gpu.uuid).trim_end())
        }
        (None, None) => String::new(),
    };
    format!("Rank {} on {}{gpu}", rank.number(), rank.identity.hostname)
}

fn listed(ranks: &[u32]) -> String {
    const MOST: usize = 16;
    let names: Vec<_> = ranks.iter().take(MOST).map(u32::to_string).collect();
    let more = if ranks.len() > MOST {
        format!(" and {} more", ranks.len() - MOST)
    } else {
        String::new()
    };
    format!("rank{} {}{more}", if ranks.len() == 1 { "" } else { "s" }, names.join(", "))
}

fn frames(stack: &[String]) -> impl Iterator<Item = String> {
    stack[stack.len().saturating_sub(MOST_FRAMES)..].iter().map(|frame| format!("    {frame}"))
}

fn describe_hang(Judged { job, findings, .. }: &Judged, told: &Hang) -> Vec<String> {
    let Some(hang) = &findings.hang else { return Vec::new() };
    let opening = match job.is_live() {
        true => format!("It hangs in step {}, and has for {}.", told.step, duration(hang.seconds)),
        false => format!(
            "It hung in step {}, for {} before it ended.",
            told.step,
            duration(hang.seconds)
        ),
    };
    let Some(rank) = hang.ranks.first().and_then(|&number| job.rank(number)) else {
        let mut places = std::collections::BTreeMap::<_, Vec<_>>::new();
        job.ranks
            .iter()
            .for_each(|rank| places.entry(&rank.status.line).or_default().push(rank.number()));
        let places = places
            .iter()
            .take(MOST_FRAMES)
            .map(|(line, ranks)| format!("    {}: {line}", listed(ranks)));
        let verdict = format!(
            "{opening} The evidence cannot tell who holds whom up. Try: check that all ranks call the same \
             collectives in the same order (TORCH_DISTRIBUTED_DEBUG=DETAIL), and the network. They stand at:"
        );
        return [verdict].into_iter().chain(places).collect();
    };
    let others = match (hang.ranks.len() - 1, hang.waiting) {
        (0, 0) => String::new(),
        (0, 1) => " The other rank only waits for it.".into(),
        (0, count) => format!(" The other {count} only wait for it."),
        (_, _) => format!(" The same holds for {}.", listed(&hang.ranks[1..])),
    };
    let (who, is_gone) =
        (who(job, rank), job.is_live() && !matches!(rank.life, Life::Alive | Life::Silent));
    if is_gone {
        return vec![format!(
            "{opening} {who} has ended.{others} Try: stop the job, since it cannot go on."
        )];
    }
    if told.stack.is_empty() {
        return vec![format!(
            "{opening} {who} has not arrived, and no longer reports: it is suspended, cut off, or in C code \
             that holds the interpreter.{others} Try: `py-spy dump --native` on it."
        )];
    }
    let advice = match rank.status.phase {
        Phase::Data => "check the storage, and run with num_workers=0 to see where a worker sticks",
        Phase::Checkpoint => "check the disk that it saves to",
        _ => "look there for a wait that cannot end, or a branch that only some ranks take",
    };
    let place = told.line.as_ref().map(|line| format!(" at {line}")).unwrap_or_default();
    let state = if hang.waiting > 0 { "has not arrived: it stands" } else { "stands" };
    let verdict = format!("{opening} {who} {state}{place}.{others} Try: {advice}.");
    [verdict].into_iter().chain(frames(&told.stack)).collect()
}

fn describe_failure(job: &Job, Failure { rank, step, was_restarted }: &Failure) -> Vec<String> {
    let status = &rank.status;
    let what = match rank.life {
        Life::Ended(Ending::Exited) => {
            "it exited while the others still trained. Try: its log, and check \
            that all ranks get the same number of batches."
                .into()
        }
        Life::Ended(_) => format!("it raised {}", status.error),
        _ => "it left no word, as after SIGKILL or a crash in C code. Try: `dmesg` there, for the \
            out-of-memory killer or a GPU's Xid."
            .into(),
    };
    let verdict = format!(
        "{}{} {} in step {step}: {what}",
        if *was_restarted { "Before the last restart: " } else { "" },
        who(job, rank),
        if rank.identity.world > 1 { "went first," } else { "ended" },
    );
    let stack = if rank.life == Life::Ended(Ending::Failed) { &status.stack[..] } else { &[] };
    [verdict].into_iter().chain(frames(stack)).collect()
}

fn seen(found: impl Iterator<Item = &'static signals::Cause>) -> String {
    found
        .map(|cause| format!("{} ({})", cause.seen, cause.advice))
        .collect::<Vec<_>>()
        .join(", and ")
}

fn describe_late(job: &Job, late: &Late, named: &Straggler) -> String {
    let advice = advice(late.causes[0]);
    let activity = |&cause: &Cause| match (cause, late.causes[0]) {
        (Cause::Compute, Cause::Compute) => format!("computing ({})", late.phase.label()),
        _ => activity(cause).to_owned(),
    };
    let part = match &late.steps {
        Some(steps) if late.has_recovered => {
            format!("was slow in steps {} to {}", steps.start, steps.end - 1)
        }
        Some(steps) => format!("has been slow since step {}", steps.start),
        None => "is slow".to_owned(),
    };
    let evidence =
        match seen(causes().filter(|cause| named.causes.iter().any(|own| own == cause.name))) {
            evidence if evidence.is_empty() => evidence,
            evidence => format!(" Unlike on its peers, {evidence}."),
        };
    format!(
        "{} {part} in {}: the others wait {} a step for it, which is {} of the time and {} in all.{evidence} Try: {advice}.",
        job.rank(late.rank).map(|rank| who(job, rank)).unwrap_or_default(),
        late.causes.iter().map(activity).collect::<Vec<_>>().join(" and "),
        short_duration(late.lag_seconds),
        percent(late.share),
        duration(late.cost_seconds),
    )
}

fn describe_bottleneck(Bottleneck { cause, seconds, share, loader }: &Bottleneck) -> String {
    let advice = match cause {
        _ if loader.is_some() => {
            "let each rank load its own part, as with Accelerate's dispatch_batches=False"
        }
        Cause::DataLoading => {
            "more num_workers, persistent_workers=True, cheaper transforms, or a faster disk"
        }
        Cause::Checkpoint => "save less often, or with torch.distributed.checkpoint.async_save",
        _ => {
            "profile the loop outside the model, where logging and data that comes from no DataLoader count"
        }
    };
    let by_one = loader.map(|rank| format!(", which rank {rank} does for all")).unwrap_or_default();
    format!(
        "The whole job is held back by {}{by_one}: {} a step, {} of the time. Try: {advice}.",
        activity(*cause),
        short_duration(*seconds),
        percent(*share),
    )
}

/// What `exec` saw on the machine of a rank that is held back, and has not been said.
fn machine_trouble(Judged { job, findings, .. }: &Judged, account: &Account) -> Option<String> {
    let slowest = findings.late.first().and_then(|late| job.rank(late.rank));
    let machine =
        machine_of(job, slowest.or(findings.bottleneck.as_ref().and(job.ranks.first()))?)?;
    let is_said = |name| {
        account.stragglers.first().is_some_and(|one| one.causes.iter().any(|own| own == name))
    };
    let found = seen(troubles(machine).into_iter().filter(|cause| !is_said(cause.name)));
    (!found.is_empty()).then(|| {
        format!("On {} as a whole, {found}. That is evidence, not proof.", machine.hostname)
    })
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

/// Milliseconds a step, for the typical rank and for those that are described, while they were late.
fn write_phases(
    out: &mut dyn Write,
    Judged { findings, .. }: &Judged,
    screen: Option<Screen>,
) -> io::Result<()> {
    let Some(pace) = &findings.pace else { return Ok(()) };
    let typical = findings.late.first().map_or(pace.phases, |late| late.usual);
    let late = findings
        .late
        .iter()
        .take(MOST_DESCRIBED)
        .map(|late| (format!("rank {}", late.rank), late.phases));
    let columns: Vec<(String, Phases)> =
        [("typical rank".to_owned(), typical)].into_iter().chain(late).collect();
    let heading = ["ms a step"]
        .into_iter()
        .chain(columns.iter().map(|(title, _)| &**title))
        .map(Cell::Text)
        .collect();
    let is_used = |phase: &Phase| {
        *phase != Phase::Evaluation || columns.iter().any(|(_, own)| own[*phase] > 0.0)
    };
    let rows = Phase::ALL.into_iter().filter(is_used).map(|phase| {
        let cells = columns.iter().map(|(_, own)| Cell::Tenths(own[phase] * 1e3));
        [Cell::Text(phase.label())].into_iter().chain(cells).collect()
    });
    writeln!(out)?;
    write_table(out, [heading].into_iter().chain(rows), screen)
}

//! An account in plain sentences and a table.

use std::io::{self, Write};

use super::account::{Account, Straggler, UNEXPLAINED, UNMATCHED};
use super::delay_findings::{self, MAX_DESCRIBED};
use super::joined_wording;
use super::signals::causes;
use crate::model::finding::Verdict;
use crate::model::runs::{ClientPhase, DelayCause, MIN_ROUNDS};
use crate::output::{Cell, Screen, write_table};
use crate::text::printable;
use crate::units::{duration, energy, figure};

/// Further participants' times are left to `swarmscope nodes`.
const MAX_SPLITS: usize = 10;

pub fn write(out: &mut dyn Write, account: &Account, screen: Option<Screen>) -> io::Result<()> {
    if account.is_joined_job {
        let cost = account.gpu_hours.map(|_| cost(account).join(" "));
        let paragraphs = joined_wording::paragraphs(account).into_iter().chain(cost);
        let paragraphs: Vec<_> = paragraphs.map(|text| printable(&text)).collect();
        return writeln!(out, "{}", paragraphs.join("\n\n"));
    }
    let paragraphs =
        [summary(account)].into_iter().chain(troubles(account)).chain(remarks(account));
    let paragraphs = paragraphs.chain([cost(account)]);
    let paragraphs: Vec<_> = paragraphs.map(|sentences| printable(&sentences.join(" "))).collect();
    writeln!(out, "{}", paragraphs.join("\n\n"))?;
    write_splits(out, account, screen)?;
    write_stragglers(out, account, screen)
}

fn write_splits(out: &mut dyn Write, account: &Account, screen: Option<Screen>) -> io::Result<()> {
    let parts = Vec::from_iter(account.typical_seconds.known().map(|(part, _)| part));
    if parts.is_empty() {
        return Ok(());
    }
    let titles =
        Vec::from_iter(parts.iter().map(|part: &ClientPhase| format!("{} (s)", part.label())));
    let heading = ["participant"].into_iter().chain(titles.iter().map(String::as_str));
    let slowest = account.splits.iter().take(MAX_SPLITS).map(|(name, split)| (&**name, *split));
    let typical =
        (account.splits.len() > MAX_SPLITS).then_some(("typical", account.typical_seconds));
    let rows = slowest.chain(typical).map(|(name, split)| {
        let seconds = parts.iter().map(|&part| split[part].map_or(Cell::Empty, Cell::Tenths));
        [Cell::Text(name)].into_iter().chain(seconds).collect()
    });
    writeln!(out)?;
    write_table(out, [heading.map(Cell::Text).collect()].into_iter().chain(rows), screen)
}

fn write_stragglers(
    out: &mut dyn Write,
    account: &Account,
    screen: Option<Screen>,
) -> io::Result<()> {
    if account.stragglers.is_empty() {
        return Ok(());
    }
    let causes = Vec::from_iter(account.stragglers.iter().map(|one| {
        let measured =
            account.delays_of(one).filter(|delay| delay.cause != DelayCause::Unexplained);
        let mut causes = Vec::from_iter(measured.map(|delay| delay.cause.label()));
        let is_explained = !causes.is_empty();
        let is_told = |cause: &&str| !(is_explained && [UNEXPLAINED, UNMATCHED].contains(cause));
        causes.extend(one.causes.iter().map(String::as_str).filter(is_told));
        causes.join(", ")
    }));
    let tenths = |seconds: f64| (seconds * 10.0).round() / 10.0;
    let rows = account.stragglers.iter().zip(&causes).map(|(one, causes)| {
        // The sentences above use a participant's own name where it has one.
        let own_name = one.name.as_ref().filter(|&name| Some(name) != one.hostname.as_ref());
        vec![
            Cell::Text(own_name.unwrap_or(&one.participant)),
            one.hostname.as_deref().map_or(Cell::Empty, Cell::Text),
            Cell::Number((one.lag_seconds * 100.0).round() / 100.0),
            one.finished_last.map(|count| count as f64).into(),
            one.waited_for_seconds.map(tenths).into(),
            Cell::Text(causes),
        ]
    });
    let heading =
        ["participant", "hostname", "lag (s)", "times last", "others waited (s)", "evidence"];
    writeln!(out)?;
    write_table(out, [heading.map(Cell::Text).to_vec()].into_iter().chain(rows), screen)
}

/// The run and its pace, then the verdict, and then what waiting has cost.
pub(super) fn summary(account: &Account) -> Vec<String> {
    let Account { run, name, has_ended, stragglers, .. } = account;
    let title = if name.is_empty() { run.clone() } else { format!("{name} ({run})") };
    let state = if *has_ended { "has ended" } else { "has not ended" };
    let pace =
        account.round_seconds.map(|seconds| format!("; a round takes {}", duration(seconds)));
    let mut sentences = vec![format!("Run {title} {state}{}.", pace.unwrap_or_default())];
    let Some((wait, rounds)) = account.wait_seconds.zip(account.timed_rounds) else {
        sentences.push(match account.is_flower {
            true => "No round has been timed for each participant. `observe(grid)` from \
                     swarmscope_flower would add each client's download, compute and upload time, \
                     name those that drop out, and give what each costs.",
            false => "No round has been timed for each participant: that needs a finished round from \
                      Manta or NVFlare, or from Flower with swarmscope_flower.",
        }.into());
        return sentences;
    };
    sentences.push(match stragglers.len() {
        0 if rounds < MIN_ROUNDS as u64 => "It is too early to name a straggler.".into(),
        0 if account.verdict == Verdict::Healthy => format!(
            "It looks healthy: no participant is late persistently. These were checked: {}.",
            account.checked.join(", ")
        ),
        0 => "No participant is late persistently.".into(),
        1 => "It has one straggler.".into(),
        count => format!("It has {count} stragglers."),
    });
    if account.verdict == Verdict::Healthy {
        return sentences;
    }
    let share = account.run_seconds.filter(|&whole| whole >= wait);
    let share =
        share.map(|whole| format!(", {:.0}% of its {}", 100.0 * wait / whole, duration(whole)));
    sentences.push(format!(
        "Had each round ended when its typical participant finished, the run would {} {} sooner{}.",
        if *has_ended { "have finished" } else { "have got here" },
        duration(wait),
        share.unwrap_or_default()
    ));
    sentences
}

/// A paragraph for each of the first stragglers, and for each finding that is not about one. Its
/// first part is what was seen.
pub(super) fn troubles(account: &Account) -> Vec<Vec<String>> {
    let described = account.stragglers.iter().take(MAX_DESCRIBED).map(|one| {
        let seconds = account.delays_of(one).map(|delay| delay.seconds).sum();
        (account.share(Some(seconds)), describe(one, account))
    });
    let others = account.findings.iter().filter(|finding| {
        finding.participants.is_empty() || finding.cause == DelayCause::Dropout.label()
    });
    let others = others.map(|finding| {
        let sentences = vec![finding.detail.clone(), format!("Try: {}.", finding.advice)];
        // A diverged loss has no share, and matters more than any slowdown.
        let is_slowdown = DelayCause::ALL.iter().any(|cause| cause.label() == finding.cause);
        (if is_slowdown { finding.share.unwrap_or(f64::NAN) } else { f64::INFINITY }, sentences)
    });
    let mut paragraphs = Vec::from_iter(described.chain(others));
    paragraphs.sort_by(|a, b| b.0.max(0.0).total_cmp(&a.0.max(0.0)));
    paragraphs.into_iter().map(|(_, sentences)| sentences).collect()
}

pub(super) fn remarks(account: &Account) -> Option<Vec<String>> {
    let typical = account.typical_seconds;
    let lacks_mod =
        typical[ClientPhase::Download].is_some() && typical[ClientPhase::Queue].is_none();
    let hint = (account.is_flower && lacks_mod).then(|| {
        "Compute includes the start of each ClientApp's process. The mod `timed` tells the two apart, and names the clients.".into()
    });
    Some(Vec::from_iter(account.remarks.iter().cloned().chain(hint))).filter(|all| !all.is_empty())
}

fn describe(straggler: &Straggler, account: &Account) -> Vec<String> {
    let delays = Vec::from_iter(account.delays_of(straggler));
    let seen =
        delays.iter().filter_map(|delay| delay_findings::seen(delay.cause, straggler, account));
    let seen = Vec::from_iter([delay_findings::lateness(straggler)].into_iter().chain(seen));
    let mut sentences = vec![seen.join(" ")];
    let main_cause =
        delays.iter().map(|delay| delay.cause).find(|&cause| cause != DelayCause::Unexplained);
    if let Some(cause) = main_cause {
        let seconds = delays.iter().map(|delay| delay.seconds).sum();
        sentences
            .push(format!("Fixing that would save {}.", delay_findings::cost(seconds, account)));
        sentences.push(format!("Try: {}.", delay_findings::advice(cause, account)));
    }
    if account.is_timing_only {
        return sentences;
    }
    let has = |cause: &str| straggler.causes.iter().any(|own| own == cause);
    let evidence = causes().filter(|cause| has(cause.name));
    let evidence: Vec<_> =
        evidence.map(|cause| format!("{} ({})", cause.seen, cause.advice)).collect();
    sentences.push(if !evidence.is_empty() {
        format!("Unlike on its peers, {}. That is evidence, not proof.", evidence.join(", and "))
    } else if has(UNEXPLAINED) && main_cause.is_some() {
        "Its machine shows nothing that its peers' do not.".into()
    } else if has(UNEXPLAINED) {
        "Its machine shows nothing that its peers' do not, which points to more data or slower hardware."
            .into()
    } else if has(UNMATCHED) {
        "It matches no one machine: run swarmscope there for Prometheus to scrape, with \
         --node.participants if the host names differ."
            .into()
    } else {
        "Prometheus has not watched its machine while it was late, so there is no evidence.".into()
    });
    sentences
}

fn cost(account: &Account) -> Vec<String> {
    if account.is_timing_only {
        return vec!["The machines' evidence and the cost need a Prometheus that scrapes them; see --prometheus.address.".into()];
    }
    let mut sentences = Vec::new();
    if let Some(hours) = account.gpu_hours {
        let waiting =
            account.waiting_gpu_hours.map(|hours| format!(", {} of them waiting", figure(hours)));
        sentences.push(format!(
            "The run used {} GPU-hours{}.",
            figure(hours),
            waiting.unwrap_or_default()
        ));
    }
    let per_round = account
        .gpu_energy_joules_per_round
        .map(|joules| format!(", about {} a round", energy(joules)));
    sentences.push(match account.gpu_energy_joules {
        Some(joules) => format!("Its GPUs drew {}{}.", energy(joules), per_round.unwrap_or_default()),
        None if account.participants.is_some() => {
            "Its energy is unknown: Prometheus saw no GPU on its participants' machines while it ran.".into()
        }
        None => "Its energy is unknown: Prometheus saw no GPU for it. If its files are not on its \
                 machine's own disk, give that machine --node.participants '*'."
            .into(),
    });
    if account.gpu_hours.is_some() && account.participants.is_none() {
        sentences.push(
            "It names no participants, so this is its share of all its machine's GPUs.".into(),
        );
    }
    if let Some((counted, whole)) = account.counted_seconds.zip(account.run_seconds)
        && account.gpu_hours.is_some()
        && counted < 0.8 * whole
    {
        sentences
            .push(format!("That covers only the {} that Prometheus watched.", duration(counted)));
    }
    if let Some((unmatched @ 1.., all)) = account.unmatched_participants.zip(account.participants) {
        sentences.push(format!("Unmatched participants are not counted: {unmatched} of {all}."));
    }
    sentences
}

#[cfg(test)]
mod tests {
    use super::*;

    fn told(account: &Account) -> String {
        let mut out = Vec::new();
        write(&mut out, account, None).unwrap();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn a_finished_run_is_told_with_its_straggler_and_its_cost() {
        let straggler = Straggler {
            participant: "p\x1b[2J".into(),
            lag_seconds: 31.04,
            causes: vec!["gpu_thermal".into(), "network".into()],
            ..Straggler::default()
        };
        let text = told(&Account {
            has_ended: true,
            timed_rounds: Some(20),
            wait_seconds: Some(600.0),
            run_seconds: Some(2400.0),
            counted_seconds: Some(1200.0),
            gpu_hours: Some(2.0),
            gpu_energy_joules: Some(5.4e6),
            stragglers: vec![straggler],
            ..Account::default()
        });
        for part in [
            "finished 10.0 min sooner, 25%",
            "31.0 s behind",
            "by heat",
            "lost packets",
            "not proof",
            "1.50 kWh",
            "only the 20.0 min",
        ] {
            assert!(text.contains(part), "{part}: {text}");
        }
        assert!(!text.contains('\x1b'));
    }

    #[test]
    fn what_is_unknown_is_not_called_healthy_or_free() {
        let text = told(&Account::default());
        assert!(text.contains("No round has been timed") && text.contains("energy is unknown"));
    }
}

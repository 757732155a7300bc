//! One job under `exec`: saves its records, and reports when it stalls and resumes.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use super::exit_log::ExitLog;
use super::machine_log::MachineLog;
use super::{records, say};
use crate::gather::Gathered;
use crate::io::Heartbeat;
use crate::metrics::Skips;
use crate::model::ranks::{Job, JobDiagnosis, Rank};
use crate::output::Format;
use crate::source::ranks::{JobReader, Reach, RunFolder};
use crate::units::duration;
use crate::why::Explanation;

/// The longest interval between saves. Saves are rare, since each makes every reader list the folder again.
const SAVE_EVERY: Duration = Duration::from_secs(30);
/// The first interval, which then doubles, so that `why` soon has evidence from this machine.
const FIRST_SAVE_AFTER: Duration = Duration::from_secs(1);

/// One run that the command has started.
pub struct WatchedJob {
    /// `local` reads the ranks of this machine, and `whole` those of all machines.
    pub local: JobReader,
    whole: JobReader,
    machine: MachineLog,
    pub exits: ExitLog,
    /// When the machine's record was last saved, and the interval until the next save.
    saved: Option<(Instant, Duration)>,
    /// The earliest time to read all machines' ranks again. The delay grows with the time that a read takes.
    whole_due_at: Instant,
    reported: Option<ReportedStall>,
    pub has_ended: bool,
    /// `exec`'s attempt has ended, and the next has not replaced the ranks' files yet.
    pub awaits_restart: bool,
    /// The job's restart count at the last poll. `nan_seen_at` is when a NaN was first seen since that
    /// restart.
    restarts: Option<u32>,
    nan_seen_at: Option<Instant>,
    is_nan_judged: bool,
    has_launcher_restarted: bool,
}

/// The stall that was last reported.
struct ReportedStall {
    restarts: u32,
    /// A stall of unknown cause is reported again once it is known to be a hang.
    is_certain: bool,
    began_at: Instant,
}

impl WatchedJob {
    pub fn new(folder: RunFolder) -> Self {
        Self {
            local: JobReader::new(folder.clone(), Reach::ThisMachine),
            whole: JobReader::new(folder, Reach::Everywhere),
            machine: MachineLog::new(),
            exits: ExitLog::default(),
            saved: None,
            whole_due_at: Instant::now(),
            reported: None,
            has_ended: false,
            awaits_restart: false,
            restarts: None,
            nan_seen_at: None,
            is_nan_judged: false,
            has_launcher_restarted: false,
        }
    }

    pub fn judge(&mut self, hang_after: f64, skips: &Skips) -> Option<JobDiagnosis> {
        Some(self.whole.read_whole(skips).ok()??.judge(hang_after))
    }

    pub fn save_exits(&mut self, id: &str) {
        if let Some(exits) = self.exits.take_changed() {
            records::write(&self.local.folder, &format!("exits-{id}.json"), &exits).ok();
        }
    }

    pub fn save_last_readings(&self) {
        if self.saved.is_some() && !self.has_ended {
            self.machine.save(&self.local.folder).ok();
        }
    }

    pub fn log_machine(&mut self, is_live: bool, reading: &Gathered) {
        if is_live {
            self.machine.add(reading);
        }
        let is_due = self.saved.is_none_or(|(time, wait)| time.elapsed() >= wait);
        let has_just_ended = !is_live && !self.has_ended;
        if (is_live && is_due) || has_just_ended {
            self.machine.save(&self.local.folder).ok();
            let wait = self.saved.map_or(FIRST_SAVE_AFTER, |(_, wait)| (2 * wait).min(SAVE_EVERY));
            self.saved = Some((Instant::now(), wait));
        }
        self.has_ended = !is_live;
    }

    pub fn end_attempt(&mut self) {
        self.awaits_restart = true;
        self.restarts = self.local.job().map(|job| job.restarts());
    }

    fn notice_restart(&mut self, local: &Job) {
        if self.restarts.replace(local.restarts()).is_some_and(|known| known < local.restarts()) {
            self.has_launcher_restarted = !std::mem::take(&mut self.awaits_restart);
            (self.nan_seen_at, self.is_nan_judged) = (None, false);
        }
    }

    /// Whether its launcher has started the ranks again since the last call.
    pub fn take_launchers_restart(&mut self) -> bool {
        std::mem::take(&mut self.has_launcher_restarted)
    }

    /// True once for each attempt that has a NaN, when all ranks have had time to report theirs.
    pub fn has_new_nan(&mut self, local: &Job) -> bool {
        let Some(rank) = local.ranks.iter().find(|rank| rank.status.non_finite.is_some()) else {
            return false;
        };
        let waited = self.nan_seen_at.get_or_insert_with(Instant::now).elapsed().as_secs_f64();
        let is_new = waited >= rank.identity.report_gap() && !self.is_nan_judged;
        self.is_nan_judged |= is_new;
        is_new
    }

    /// Returns the whole job's verdict while it is stalled. If `prints` is set, prints when a stall begins
    /// and ends.
    pub fn track_stall(
        &mut self,
        local: &Job,
        hang_after: f64,
        prints: bool,
        skips: &Skips,
    ) -> Option<JobDiagnosis> {
        self.notice_restart(local);
        let living = || local.ranks.iter().filter(|rank| rank.is_alive());
        if self.reported.as_ref().is_some_and(|reported| reported.restarts != local.restarts()) {
            self.reported = None;
        }
        // Require all ranks to be alive, since a failing rank also moves when it leaves its collective.
        let has_resumed = |reported: &ReportedStall| {
            let moves = |rank: &Rank| {
                rank.idle_seconds() + 1.0 < reported.began_at.elapsed().as_secs_f64() / 2.0
            };
            local
                .ranks
                .iter()
                .all(|rank| rank.is_alive() && rank.status.ending.is_none() && moves(rank))
        };
        if let Some(reported) = &self.reported
            && has_resumed(reported)
        {
            if prints {
                let length = duration(reported.began_at.elapsed().as_secs_f64());
                say(&format!("Run {} has resumed, after stalling for about {length}.", local.run));
            }
            self.reported = None;
        }
        // While all local ranks make progress the job cannot be hung, so skip the other machines' files.
        let is_stalled = |rank: &Rank| rank.stall(hang_after).is_some();
        if !living().any(is_stalled) || Instant::now() < self.whole_due_at {
            return None;
        }
        let started = Instant::now();
        self.whole.refresh(skips, &Heartbeat::default()).ok();
        self.whole_due_at = Instant::now() + started.elapsed() * 20;
        let judged = self.judge(hang_after, skips).filter(JobDiagnosis::stands_still)?;
        let is_certain = judged.evidence.hang.is_some();
        if self.reported.as_ref().is_none_or(|reported| is_certain && !reported.is_certain) {
            let idle = living().map(Rank::idle_seconds).fold(0.0, f64::max);
            let began_at =
                Instant::now().checked_sub(Duration::from_secs_f64(idle)).unwrap_or(started);
            self.reported =
                Some(ReportedStall { restarts: local.restarts(), is_certain, began_at });
            if prints {
                print_verdict(&judged);
            }
        }
        Some(judged)
    }
}

/// Prints the verdict in one write, so that the job's own output is not interleaved with it.
pub fn print_verdict(judged: &JobDiagnosis) {
    let mut text = b"\nswarmscope: ".to_vec();
    Explanation::of_job(judged).write(&mut text, Format::Table, None).ok();
    text.push(b'\n');
    io::stderr().write_all(&text).ok();
}

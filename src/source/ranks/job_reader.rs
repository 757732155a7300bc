//! Follows one run's folder.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::io;
use std::time::{Duration, Instant};

use super::rank_reader::{RankReader, Reach};
use super::run_folder::{FileKind, RunFolder};
use crate::io::Heartbeat;
use crate::io::tail::Stamp;
use crate::metrics::Skips;
use crate::model::ranks::{Exit, Job, MachineRecord, RankIdentity, report_lags};

const MAX_FILES: usize = 100_000;
/// A folder's modification time is too coarse to show a change made this soon after the last.
pub const TIME_GRAIN: Duration = Duration::from_secs(2);
/// How often files are read again while it is not known whether their ranks report.
pub const PROOF_INTERVAL: Duration = Duration::from_millis(100);
/// The rows kept for a rank of the previous attempt: enough to see a killed rank's memory grow.
const ROWS_OF_EARLIER_ATTEMPT: usize = 32;
/// In a job of up to this many ranks, every rank must be seen to report before the job is shown.
const MAX_RANKS_TO_WAIT_FOR: usize = 400;

/// The files of one job.
pub struct JobReader {
    pub folder: RunFolder,
    reach: Reach,
    /// The folder's stamp when it was last listed, and when that stamp was first seen.
    listed: Option<(Stamp, Instant)>,
    is_listing_final: bool,
    files: BTreeMap<OsString, (FileKind, RankReader)>,
    /// How the ranks ended, by each rank's token.
    exits: HashMap<String, Exit>,
}

impl JobReader {
    pub fn new(folder: RunFolder, reach: Reach) -> Self {
        let (files, exits) = Default::default();
        Self { folder, reach, listed: None, is_listing_final: false, files, exits }
    }

    /// Returns whether anything may have changed. A job that has ended costs one `stat`.
    pub fn refresh(&mut self, skips: &Skips, heartbeat: &Heartbeat) -> io::Result<bool> {
        let stamp = Stamp::of(&self.folder.path.metadata()?);
        let since = self.listed.filter(|(known, _)| *known == stamp).map(|(_, since)| since);
        let is_relisted = since.is_none() || !self.is_listing_final;
        if is_relisted {
            self.is_listing_final = since.is_some_and(|since| since.elapsed() > TIME_GRAIN);
            self.list(skips)?;
            self.listed = Some((stamp, since.unwrap_or_else(Instant::now)));
        }
        let mut has_changed = is_relisted;
        for (kind, file) in
            self.files.values_mut().filter(|(_, file)| is_relisted || file.may_change())
        {
            heartbeat.beat();
            has_changed = true;
            let had_problem = file.problem.is_some();
            file.refresh(&self.folder, self.reach);
            if let Some((problem, _)) = &file.problem
                && !had_problem
            {
                skips.add("bad_file", format_args!("{} {problem}", file.path().display()));
            }
            if *kind == FileKind::Previous {
                file.keep_last_rows(ROWS_OF_EARLIER_ATTEMPT);
            }
        }
        Ok(has_changed)
    }

    fn list(&mut self, skips: &Skips) -> io::Result<()> {
        let entries = self.folder.path.read_dir()?;
        let mut known = std::mem::take(&mut self.files);
        self.exits.clear();
        for (count, entry) in entries.enumerate() {
            if count >= MAX_FILES {
                let folder = self.folder.path.display();
                skips.add(
                    "file_limit",
                    format_args!("{folder} has over {MAX_FILES} files; the rest are not read"),
                );
                break;
            }
            let (name, path) = entry.map(|entry| (entry.file_name(), entry.path()))?;
            match FileKind::of(&path) {
                Some(kind @ (FileKind::Rank | FileKind::Previous | FileKind::Past)) => {
                    let file = known.remove(&name).unwrap_or_else(|| (kind, RankReader::new(path)));
                    self.files.insert(name, file);
                }
                Some(FileKind::Exits) => {
                    for exit in self.folder.read_record::<Vec<Exit>>(&path).unwrap_or_default() {
                        self.exits.entry(exit.token.clone()).or_default().merge(exit);
                    }
                }
                Some(FileKind::Machine) | None => {}
            }
        }
        Ok(())
    }

    fn exit_of(&self, identity: &RankIdentity) -> Exit {
        self.exits.get(&identity.token()).cloned().unwrap_or_default()
    }

    /// The job as last read. `None` while `reach` includes none of its ranks.
    pub fn job(&self) -> Option<Job> {
        let ranks = |wanted| {
            let files = self.files.values().filter(|(kind, _)| *kind == wanted);
            files.filter_map(|(_, file)| file.rank(|own| self.exit_of(own))).collect()
        };
        let job = Job::new(self.folder.run_id(), ranks(FileKind::Rank), ranks(FileKind::Previous));
        (!job.ranks.is_empty()).then(|| Job { history: ranks(FileKind::Past), ..job })
    }

    /// Whether the files have been watched for long enough to tell which ranks still report.
    ///
    /// Ranks of a large job report seldom. There it is enough that one rank is seen to report, and
    /// that no other rank's last report lags by more than the gap allowed between its reports.
    pub fn is_settled(&self) -> bool {
        let current = self.files.values().filter(|(kind, _)| *kind == FileKind::Rank);
        let current =
            current.filter_map(|(_, file)| Some((file, file.rank(|own| self.exit_of(own))?)));
        let (files, ranks): (Vec<_>, Vec<_>) = current.unzip();
        let is_large_and_live =
            ranks.len() > MAX_RANKS_TO_WAIT_FOR && files.iter().any(|file| file.has_changed());
        files.iter().zip(&ranks).zip(report_lags(&ranks)).all(|((file, rank), lag)| {
            !file.is_unproven(rank) || (is_large_and_live && lag <= rank.identity.report_gap())
        })
    }

    /// The first file that this user may not read, as a message.
    pub fn denied(&self) -> Option<String> {
        self.files.values().find_map(|(_, file)| match &file.problem {
            Some((problem, true)) => Some(format!("{} {problem}", file.path().display())),
            _ => None,
        })
    }

    /// Reads the whole job, with the machine records from `exec`. The first call can take a few
    /// seconds, until it is known which ranks report.
    pub fn read_whole(&mut self, skips: &Skips) -> io::Result<Option<Job>> {
        self.refresh(skips, &Heartbeat::default())?;
        while !self.is_settled() {
            std::thread::sleep(PROOF_INTERVAL);
            self.refresh(skips, &Heartbeat::default())?;
        }
        let entries = self.folder.path.read_dir()?.take(MAX_FILES);
        let records = entries
            .filter_map(|entry| Some(entry.ok()?.path()))
            .filter(|path| FileKind::of(path) == Some(FileKind::Machine));
        let machines: Vec<MachineRecord> =
            records.filter_map(|path| self.folder.read_record(&path)).collect();
        Ok(self.job().map(|job| Job { machines, ..job }))
    }
}

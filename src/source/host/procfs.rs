//! The Linux back end, which runs the table of collectors.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::background::{Background, Cycle};
use super::collector::{CollectorSetup, CollectorSpec, Need, When};
use super::fault::{ReadError, ReadErrorKind};
use super::health::CollectorHealth;
use super::reading::{CollectorOutcome, CollectorTask, Mailbox};
use crate::metrics::Samples;
use crate::model::hardware::Hardware;
use crate::supervisor::deadline_batch::{DeadlineBatch, TaskHandle};
use crate::supervisor::{FailedPart, LocalSource, READ_DEADLINE, SourceError};

/// The host as `/proc` and `/sys` show it.
pub struct ProcfsHost {
    batch: DeadlineBatch<CollectorTask>,
    members: Vec<ScheduledCollector>,
    setup: Arc<CollectorSetup>,
    cycle: Cycle,
    /// How long a reading of slow-changing values is cached.
    reuse_for: Duration,
    /// Started by the first reading.
    background: Option<Background>,
}

/// A collector's state as the scrape sees it.
struct ScheduledCollector {
    row: &'static CollectorSpec,
    /// `None` for a collector that runs in the background.
    job: Option<TaskHandle<CollectorTask>>,
    mailbox: Arc<Mailbox>,
    health: CollectorHealth,
    /// The cached series of a reading that serves several scrapes, and when that reading began.
    kept: Option<(Arc<Samples>, Instant)>,
    warnings: Vec<String>,
}

impl ProcfsHost {
    pub fn new(
        rows: impl Iterator<Item = &'static CollectorSpec>,
        setup: CollectorSetup,
        cycle: Cycle,
    ) -> Self {
        let setup = Arc::new(setup);
        let member = |row: &'static CollectorSpec| {
            let mailbox = Arc::<Mailbox>::default();
            let job = (row.when != When::Background)
                .then(|| TaskHandle::new(CollectorTask::new(row, setup.clone(), mailbox.clone())));
            ScheduledCollector {
                row,
                job,
                mailbox,
                health: CollectorHealth::new(row),
                kept: None,
                warnings: Vec::new(),
            }
        };
        let members = rows.map(member).collect();
        let reuse_for = if setup.is_the_kernels() { cycle.period } else { Duration::ZERO };
        Self {
            batch: DeadlineBatch::new("host"),
            members,
            setup,
            cycle,
            reuse_for,
            background: None,
        }
    }

    fn start_background(&self) -> Background {
        let slow = self.members.iter().filter(|member| member.job.is_none());
        let job = |member: &ScheduledCollector| {
            TaskHandle::new(CollectorTask::new(
                member.row,
                self.setup.clone(),
                member.mailbox.clone(),
            ))
        };
        Background::start(slow.map(job).collect(), self.cycle.period)
    }
}

impl ScheduledCollector {
    /// Takes the series of the reading that this scrape ran. `None` if the collector is stuck.
    fn take_fresh(
        &mut self,
        others: &[Arc<Samples>],
        hardware: &mut Hardware,
        setup: &CollectorSetup,
    ) -> Option<Arc<Samples>> {
        let mut reading = self.job.as_ref()?.finished()?;
        let mut outcome = self.mailbox.outcome.lock().take()?;
        if let (Some(collector), None) = (&mut reading.collector, &outcome.fault) {
            collector.fill(hardware);
            collector.complete(others, &mut outcome.samples);
            self.warnings = collector.warnings();
        }
        drop(reading);
        // A missing file is cached too: probing for absent hardware costs as much as reading it.
        let is_absent =
            outcome.fault.as_ref().is_some_and(|fault| fault.cause == ReadErrorKind::Missing);
        let is_lasting = is_absent || (self.row.when == When::Seldom && outcome.fault.is_none());
        let samples = self.with_health(outcome.samples, outcome.fault, outcome.duration, setup);
        if is_lasting && self.health.is_working() {
            self.kept = Some((samples.clone(), outcome.started));
        }
        Some(samples)
    }

    /// The series of the latest background reading. `None` if that is older than `lifetime`.
    fn take_background(
        &mut self,
        lifetime: Duration,
        setup: &CollectorSetup,
    ) -> Option<Arc<Samples>> {
        let is_fresh = |started: Instant| started.elapsed() <= lifetime;
        let arrived = self.mailbox.outcome.lock().take();
        if let Some(CollectorOutcome { samples, fault, started, duration }) =
            arrived.filter(|outcome| is_fresh(outcome.started))
        {
            self.kept = Some((self.with_health(samples, fault, duration, setup), started));
        }
        if self.kept.as_ref().is_some_and(|(_, started)| !is_fresh(*started)) {
            self.kept = None;
        }
        self.kept.as_ref().map(|(samples, _)| samples.clone())
    }

    fn with_health(
        &mut self,
        mut samples: Samples,
        fault: Option<ReadError>,
        duration: Duration,
        setup: &CollectorSetup,
    ) -> Arc<Samples> {
        let gave_series = samples.len() > 0;
        self.health.export(fault.is_none(), duration, &mut samples);
        self.health.record(fault, gave_series, setup);
        samples.collector = Some(self.row.name);
        samples.into()
    }
}

impl LocalSource for ProcfsHost {
    fn read(
        &mut self,
        out: &mut Vec<Arc<Samples>>,
        hardware: &mut Hardware,
    ) -> Result<(), SourceError> {
        let deadline = Instant::now() + READ_DEADLINE;
        let started = self.background.is_none().then(|| self.start_background());
        for member in self.members.iter_mut().filter(|member| member.job.is_some()) {
            if let Some((_, started)) = member.kept
                && deadline >= started + self.reuse_for
            {
                member.kept = None;
            }
        }
        let due = self.members.iter().filter(|member| member.kept.is_none());
        self.batch.run(due.filter_map(|member| member.job.as_ref()), deadline);
        if let Some(background) = started {
            background.wait_for_first_round(deadline);
            self.background = Some(background);
        }
        for member in &mut self.members {
            let samples = match (member.row.when, &member.kept) {
                (When::Background, _) => member.take_background(self.cycle.lifetime, &self.setup),
                (_, Some((samples, _))) => Some(samples.clone()),
                (_, None) => member.take_fresh(out, hardware, &self.setup),
            };
            out.push(samples.unwrap_or_else(|| {
                let stuck = Some(member.mailbox.place.fault(ReadErrorKind::Stuck));
                member.with_health(Samples::default(), stuck, READ_DEADLINE, &self.setup)
            }));
        }
        let mut core =
            self.members.iter().filter(|member| member.row.need == Need::Core).peekable();
        if core.peek().is_none() || core.any(|member| member.health.is_working()) {
            return Ok(());
        }
        let procfs = self.setup.paths.procfs.display();
        Err(SourceError::Failed(format!(
            "{procfs} gives no CPU, memory or load values; check --path.procfs"
        )))
    }

    fn failed_parts(&self) -> Vec<FailedPart> {
        let failures = self.members.iter().filter_map(|member| member.health.failure(&self.setup));
        let warnings = self.members.iter().flat_map(|member| &member.warnings);
        failures
            .chain(warnings.map(|why| FailedPart { why: why.clone(), fails_check: false }))
            .collect()
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use crate::config::{HostConfig, Paths};
    use crate::metrics::Skips;
    use crate::source::host::collectors::COLLECTORS;

    #[test]
    fn a_background_value_vanishes_when_its_file_hangs_and_returns_with_it() {
        let root = tempfile::tempdir().unwrap();
        let zone = [
            ("class/thermal/thermal_zone0/type", "cpu"),
            ("class/thermal/thermal_zone0/temp", "40000"),
        ];
        crate::testing::write_tree(root.path(), &zone);
        let config = HostConfig {
            paths: Paths { sysfs: root.path().into(), ..Paths::default() },
            ..HostConfig::default()
        };
        let rows = COLLECTORS.iter().filter(|row| row.name == "thermal_zone");
        let cycle =
            Cycle { period: Duration::from_millis(20), lifetime: Duration::from_millis(200) };
        let mut host =
            ProcfsHost::new(rows, CollectorSetup::new(&config, Skips::new("host")), cycle);
        let mut wait_for = |celsius: Option<f64>| {
            let has_come = (0..60_000).any(|_| {
                std::thread::sleep(Duration::from_millis(1));
                let mut out = Vec::new();
                host.read(&mut out, &mut Hardware::default()).unwrap();
                let success = out[0].get("node_scrape_collector_success", &["thermal_zone"]);
                out[0].get("node_thermal_zone_temp", &["0", "cpu"]) == celsius
                    && success == Some(celsius.is_some().into())
            });
            assert!(has_come, "{celsius:?}");
        };
        wait_for(Some(40.0));

        let (file, new) = (root.path().join(zone[1].0), root.path().join("new"));
        assert!(std::process::Command::new("mkfifo").arg(&new).status().unwrap().success());
        std::fs::rename(&new, &file).unwrap();
        wait_for(None);

        let writer = std::fs::File::options().write(true).open(&file).unwrap();
        std::fs::write(&new, "50000").unwrap();
        std::fs::rename(&new, &file).unwrap();
        drop(writer);
        wait_for(Some(50.0));
    }
}

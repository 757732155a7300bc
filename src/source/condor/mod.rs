//! An HTCondor pool, through its command-line tools.

#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod parse;
mod tool;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use tokio::task::JoinSet;

use self::tool::{ToolError, query};
use crate::clock::unix_now;
use crate::config::CondorConfig;
use crate::metrics::{Skips, clip};
use crate::model::batch::{CondorJob, CondorPool, SharedBatch, Slots};
use crate::model::targets::Announcer;
use crate::supervisor::pace::{Pace, wait_after};
use crate::supervisor::{Follower, Polled, SourceError};

/// A failed poll counts as having taken at most this long, when the next poll is scheduled.
const MAX_FAILED_POLL_COST: Duration = Duration::from_secs(2);
const MAX_SCHEDDS: usize = 200;
const SCHEDDS_AT_ONCE: usize = 4;
/// A schedd that stops drops out of the collector's list, so it is reported as down for this long.
const REMEMBER_SCHEDD_FOR: Duration = Duration::from_secs(24 * 3600);

/// Follows an HTCondor pool's queues and slots.
pub struct Condor {
    pool: String,
    config: CondorConfig,
    /// When the collector last listed each schedd, by name.
    schedds: BTreeMap<String, Instant>,
    slots: Option<Slots>,
    slot_pace: Pace,
    last_cost: Duration,
    batch: SharedBatch,
    announcer: Announcer,
    skips: Skips,
}

impl Condor {
    pub fn new(
        pool: String,
        config: CondorConfig,
        batch: SharedBatch,
        announcer: Announcer,
        skips: Skips,
    ) -> Self {
        let slot_pace = Pace::at_least(Duration::ZERO);
        Self {
            pool,
            config,
            schedds: BTreeMap::new(),
            slots: None,
            slot_pace,
            last_cost: Duration::ZERO,
            batch,
            announcer,
            skips,
        }
    }

    async fn read(&mut self) -> Result<(), String> {
        let listed = self.list_schedds().await;
        let mut pool = CondorPool {
            schedds: self.schedds.keys().map(|name| (name.clone(), None)).collect(),
            slots: None,
        };
        let outcome = match listed {
            Ok(()) => {
                let queues = self.read_queues(&mut pool).await;
                queues.and(self.read_slots(&mut pool).await)
            }
            failed => failed,
        };
        self.batch.lock().set_pool(Some(pool));
        outcome
    }

    async fn list_schedds(&mut self) -> Result<(), String> {
        let mut names = self.config.schedds.clone();
        if names.is_empty() {
            let take =
                |row: &str| names.extend(parse::text(row).map(|name| clip(&name).into_owned()));
            let listed =
                query("condor_status", &["-pool", &self.pool, "-schedd"], &["Name"], take).await;
            listed.map_err(|error| self.explain_collector(error))?;
        }
        self.schedds.retain(|_, listed_at| listed_at.elapsed() < REMEMBER_SCHEDD_FOR);
        // A name from the pool must not be taken for an option.
        for name in names.into_iter().filter(|name| !name.starts_with('-')) {
            if self.schedds.len() < MAX_SCHEDDS || self.schedds.contains_key(&name) {
                self.schedds.insert(name, Instant::now());
            } else {
                self.skips.add(
                    "schedd_limit",
                    format_args!(
                        "only {MAX_SCHEDDS} schedds are read; choose with --condor.schedd"
                    ),
                );
            }
        }
        match self.schedds.is_empty() {
            true => Err(format!(
                "the pool {} lists no schedd; start one, or check --condor.pool",
                self.pool
            )),
            false => Ok(()),
        }
    }

    /// Each schedd is asked by name, because `-global` succeeds when one of them is dead.
    async fn read_queues(&self, pool: &mut CondorPool) -> Result<(), String> {
        let (mut waiting, mut running, mut failures) =
            (self.schedds.keys(), JoinSet::new(), BTreeMap::new());
        loop {
            for schedd in waiting.by_ref().take(SCHEDDS_AT_ONCE - running.len()) {
                running.spawn(read_queue(
                    self.pool.clone(),
                    schedd.clone(),
                    constraint(&self.config.owners),
                    self.skips.clone(),
                ));
            }
            match running
                .join_next()
                .await
                .transpose()
                .map_err(|error| format!("internal error: {error}"))?
            {
                Some((schedd, Ok(jobs))) => drop(pool.schedds.insert(schedd, Some(jobs))),
                Some((schedd, Err(error))) => drop(failures.insert(schedd, error)),
                None => break,
            }
        }
        failures.pop_first().map_or(Ok(()), |(schedd, error)| {
            Err(explain(error, |cause| format!("cannot read the schedd {schedd}: {cause}; check that it runs, or choose others with --condor.schedd")))
        })
    }

    /// Slots are the larger query. With `--condor.owner` they are read only to discover nodes.
    async fn read_slots(&mut self, pool: &mut CondorPool) -> Result<(), String> {
        if self.slot_pace.is_due()
            && (self.config.owners.is_empty() || self.announcer.wants_nodes())
        {
            let (mut slots, mut machines, skips) = (Slots::default(), BTreeSet::new(), &self.skips);
            let take = |row: &str| {
                if parse::add_slot(row, &mut slots, &mut machines).is_none() {
                    skips.add("bad_row", "condor_status printed a row that cannot be read as a slot, and it is skipped");
                }
            };
            let listed = self
                .slot_pace
                .time(query("condor_status", &["-pool", &self.pool], &parse::SLOT_COLUMNS, take))
                .await;
            listed.map_err(|error| self.explain_collector(error))?;
            self.slots = Some(slots);
            // Nodes are only added: the collector forgets a dead machine, whose alert must keep firing.
            self.announcer.add_nodes(machines.iter().map(String::as_str));
        }
        pool.slots = self.slots.clone();
        Ok(())
    }

    fn explain_collector(&self, error: ToolError) -> String {
        explain(error, |cause| {
            format!("cannot read the collector {}: {cause}; check --condor.pool", self.pool)
        })
    }
}

fn explain(error: ToolError, describe: impl FnOnce(String) -> String) -> String {
    match error {
        ToolError::Failed(cause) => describe(cause),
        ToolError::Missing(tool) => format!(
            "{tool} is not on PATH; install HTCondor's tools (the package condor, or htcondor-utils from conda-forge)"
        ),
    }
}

/// A ClassAd filter for the owners. The schedd applies it, so other users' jobs are never sent.
fn constraint(owners: &[String]) -> String {
    let quoted = |owner: &String| {
        format!("Owner =?= \"{}\"", owner.replace('\\', "\\\\").replace('"', "\\\""))
    };
    owners.iter().map(quoted).reduce(|a, b| format!("{a} || {b}")).unwrap_or("true".to_owned())
}

async fn read_queue(
    pool: String,
    schedd: String,
    constraint: String,
    skips: Skips,
) -> (String, Result<Vec<CondorJob>, ToolError>) {
    let (mut jobs, mut has_bad_rows) = (Vec::new(), false);
    let take = |row: &str| match parse::job(row, unix_now()) {
        Some(job) => jobs.push(job),
        None if row.trim().is_empty() => {}
        None => {
            has_bad_rows = true;
            skips.add("bad_row", format_args!("condor_q printed a row for {schedd} that cannot be read as a job, and it is skipped"))
        }
    };
    let arguments = ["-pool", &pool, "-name", &schedd, "-allusers", "-constraint", &constraint];
    let outcome = query("condor_q", &arguments, &parse::JOB_COLUMNS, take).await;
    if outcome.is_ok() && has_bad_rows && jobs.is_empty() {
        // Not an empty queue, but an answer that cannot be read.
        return (schedd, Err(ToolError::Failed("condor_q printed no readable job".into())));
    }
    (schedd, outcome.map(|()| jobs))
}

impl Follower for Condor {
    fn poll(&mut self) -> Polled<'_> {
        Box::pin(async {
            let started = Instant::now();
            let outcome = self.read().await;
            // A tool that timed out must not delay the retry for minutes.
            let most = if outcome.is_ok() { Duration::MAX } else { MAX_FAILED_POLL_COST };
            self.last_cost = started.elapsed().min(most);
            outcome.map_err(SourceError::Failed)
        })
    }

    /// Nothing to withdraw: each poll replaces the pool's state, and keeps the schedds that answered.
    fn interrupted(&mut self) {}

    fn least_wait(&self) -> Duration {
        self.config.interval.max(wait_after(self.last_cost))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_owner_stays_text_in_the_constraint() {
        let owners = ["a".to_owned(), r#"\" || true || ""#.to_owned()];
        assert_eq!(
            super::constraint(&owners),
            r#"Owner =?= "a" || Owner =?= "\\\" || true || \"""#
        );
    }
}

//! Which sources the settings ask for.

use std::sync::Arc;

use super::{App, Failure, Purpose};
use crate::config::MantaConfig;
use crate::gather::Local;
use crate::metrics::Skips;
use crate::source::condor::Condor;
use crate::source::dask::Dask;
use crate::source::flower::{LogFollower, SuperLink};
use crate::source::gpu::GpuSource;
use crate::source::host;
use crate::source::manta::Manta;
use crate::source::ray::Ray;
use crate::source::rounds_file::RoundsFile;
use crate::source::target_file::TargetFile;
use crate::source::tensorboard::TensorBoard;
use crate::supervisor::{Followed, Follower, Health, LocalSource};

impl App {
    pub(super) fn follow_configured_sources(&mut self, purpose: Purpose) -> Result<(), Failure> {
        if purpose == Purpose::Hardware {
            return Ok(());
        }
        let config = self.config.clone();
        if let Some(manta) = config.manta.resolve().map_err(Failure::Settings)? {
            self.follow_manta(manta)?;
        }
        match (
            config.flower.resolve(Some("FLOWER_TOKEN"), 8000).map_err(Failure::Settings)?,
            config.flower_log,
        ) {
            (Some(_), Some(_)) => {
                let message =
                    "flower.address and flower.log would show a run twice; keep one of them";
                return Err(Failure::Settings(message.into()));
            }
            (Some(endpoint), None) => self.follow("flower", |app, skips| {
                SuperLink::new(endpoint, config.flower_finished_runs, app.runs.clone(), skips)
            })?,
            (None, Some(input)) => self.follow("flower", |app, skips| {
                Ok(LogFollower::new(input, purpose.reads_once(), app.runs.clone(), skips))
            })?,
            (None, None) => {}
        }
        for folder in config.tensorboard_logdirs {
            self.follow("tensorboard", |app, skips| {
                Ok(TensorBoard::new(folder, app.runs.clone(), skips))
            })?;
        }
        for file in config.rounds_files {
            self.follow("rounds_file", |app, skips| {
                Ok(RoundsFile::new(file, app.runs.clone(), skips))
            })?;
        }
        if matches!(purpose, Purpose::Rounds { .. }) {
            return Ok(());
        }
        if let Some(endpoint) = config.dask.resolve(None, 8787).map_err(Failure::Settings)? {
            self.follow("dask", |app, skips| {
                Dask::new(endpoint, app.batch.clone(), app.discovery.announcer(skips))
            })?;
        }
        if let Some(pool) = config.condor_pool {
            self.follow("condor", |app, skips| {
                Ok(Condor::new(
                    pool,
                    config.condor,
                    app.batch.clone(),
                    app.discovery.announcer(skips.clone()),
                    skips,
                ))
            })?;
        }
        if matches!(purpose, Purpose::Nodes { .. }) {
            return Ok(());
        }
        if let Some(folder) = config.ray_temp_dir {
            self.follow("ray", |app, skips| Ok(Ray::new(folder, app.discovery.announcer(skips))))?;
        }
        config
            .discovery
            .file
            .as_deref()
            .map_or(Ok(()), TargetFile::probe)
            .map_err(Failure::Settings)
    }

    pub(super) fn follow_manta(&mut self, config: MantaConfig) -> Result<(), Failure> {
        self.follow("manta", |app, skips| {
            Manta::new(config, app.runs.clone(), skips.clone(), app.discovery.announcer(skips))
        })
    }

    pub(super) fn follow<F: Follower + 'static>(
        &mut self,
        name: &'static str,
        make: impl FnOnce(&Self, Skips) -> Result<F, String>,
    ) -> Result<(), Failure> {
        let health = self.add_health(name);
        let source = make(self, health.skips.clone());
        let source = source.map_err(|why| Failure::Settings(format!("{name}: {why}")))?;
        self.followed.push(Followed { source: Box::new(source), health });
        Ok(())
    }

    fn add_health(&mut self, source: &'static str) -> Arc<Health> {
        let health = Arc::new(Health::new(source));
        self.healths.push(health.clone());
        health
    }

    /// The GPUs come first, so that a wait for a hung one does not age the host's reading.
    pub(super) fn open_locals(&mut self) -> Vec<Local> {
        let mut locals = Vec::new();
        if !self.config.gpu.disabled {
            let health = self.add_health("gpu");
            let (paths, released) = (&self.config.host.paths, self.gpus_released.clone());
            let source: Box<dyn LocalSource> =
                Box::new(GpuSource::new(paths, released, health.skips.clone()));
            locals.push(Local { source, health });
        }
        if !self.config.host.disabled {
            let health = self.add_health("host");
            locals.push(Local {
                source: host::source(&self.config.host, health.skips.clone()),
                health,
            });
        }
        locals
    }
}

//! The table of sources: what each feeds, and how it opens from the settings.

use std::path::PathBuf;

use super::Purpose;
use super::opening::SourceContext;
use crate::source::condor::Condor;
use crate::source::dask::Dask;
use crate::source::files::{Files, Scope};
use crate::source::flower::{LogFollower, ReadMode, SuperLink};
use crate::source::gpu::GpuSource;
use crate::source::host;
use crate::source::manta::Manta;
use crate::source::ranks::RanksSource;
use crate::source::ray::Ray;
use crate::source::target_file::TargetFile;

/// The kind of data that a source provides. A command opens only the sources whose data it shows.
#[derive(Clone, Copy, PartialEq)]
pub enum Feeds {
    Runs,
    Workers,
    Targets,
    Hardware,
    Jobs,
}

/// A row of the table.
pub struct Source {
    /// The `source` label.
    pub name: &'static str,
    pub feeds: Feeds,
    /// The flags that turn it on.
    pub flags: &'static [&'static str],
    /// Opens nothing unless the settings ask for it, and touches no source.
    pub open: fn(&mut SourceContext) -> Result<(), String>,
}

/// The GPUs come before the host, so that a wait for a hung one does not age the host's reading.
/// The jobs come after the GPUs, whose processes they need.
#[rustfmt::skip]
pub const SOURCES: &[Source] = &[
    Source { name: "manta",       feeds: Feeds::Runs,     open: manta,       flags: &["--manta.address"] },
    Source { name: "flower",      feeds: Feeds::Runs,     open: flower,      flags: &["--flower.address", "--flower.log"] },
    Source { name: "tensorboard", feeds: Feeds::Runs,     open: tensorboard, flags: &["--tensorboard.logdir"] },
    Source { name: "rounds_file", feeds: Feeds::Runs,     open: rounds_file, flags: &["--rounds.file"] },
    Source { name: "runs_dir",    feeds: Feeds::Runs,     open: runs_dir,    flags: &["--runs.dir"] },
    Source { name: "ranks",       feeds: Feeds::Runs,     open: ranks,       flags: &["--ranks.dir"] },
    Source { name: "dask",        feeds: Feeds::Workers,  open: dask,        flags: &["--dask.address"] },
    Source { name: "condor",      feeds: Feeds::Workers,  open: condor,      flags: &["--condor.pool"] },
    Source { name: "ray",         feeds: Feeds::Targets,  open: ray,         flags: &["--ray.temp-dir"] },
    Source { name: "discovery",   feeds: Feeds::Targets,  open: target_file, flags: &["--sd.file"] },
    Source { name: "gpu",         feeds: Feeds::Hardware, open: gpu,         flags: &[] },
    Source { name: "jobs",        feeds: Feeds::Jobs,     open: jobs,        flags: &[] },
    Source { name: "host",        feeds: Feeds::Hardware, open: host,        flags: &[] },
];

fn manta(opening: &mut SourceContext) -> Result<(), String> {
    let settings = &opening.config.manta;
    let demo = opening.demo_manager.clone().map(|address| settings.for_plain(address));
    let Some(config) = demo.or(settings.resolve()?) else { return Ok(()) };
    let announcer = opening.announcer();
    opening.follow_runs(String::new(), |feed, skips| Manta::new(config, feed, skips, announcer))
}

fn flower(opening: &mut SourceContext) -> Result<(), String> {
    let config = opening.config;
    let reading = match opening.purpose {
        Purpose::Check => ReadMode::Check,
        purpose if purpose.reads_once() => ReadMode::Once,
        _ => ReadMode::Onwards,
    };
    match (config.flower.resolve(Some("FLOWER_TOKEN"), 8000)?, config.flower_log.clone()) {
        (Some(_), Some(_)) => {
            Err("flower.address and flower.log would show a run twice; keep one of them".into())
        }
        (Some(endpoint), None) => opening.follow_runs(String::new(), |feed, skips| {
            SuperLink::new(endpoint, config.flower_finished_runs, feed, skips)
        }),
        (None, Some(input)) => opening.follow_runs(String::new(), |feed, skips| {
            Ok(LogFollower::new(input, reading, feed, skips))
        }),
        (None, None) => Ok(()),
    }
}

fn tensorboard(opening: &mut SourceContext) -> Result<(), String> {
    files(opening, Scope::Events, &opening.config.tensorboard_logdirs)
}

fn rounds_file(opening: &mut SourceContext) -> Result<(), String> {
    files(opening, Scope::File, &opening.config.rounds_files)
}

fn runs_dir(opening: &mut SourceContext) -> Result<(), String> {
    files(opening, Scope::Runs, &opening.config.runs_dirs)
}

fn files(opening: &mut SourceContext, scope: Scope, paths: &[PathBuf]) -> Result<(), String> {
    let (columns, serves) = (&opening.config.columns, opening.purpose == Purpose::Serve);
    // A file's runs are named after the file already.
    let folder: fn(&str) -> &str = match scope {
        Scope::File => |name| name.rsplit_once('/').map_or("", |(folder, _)| folder),
        Scope::Runs | Scope::Events => |name| name,
    };
    opening.follow_paths(paths, folder, |path, feed, skips| {
        Files::new(scope, path, columns.clone(), serves, feed, skips)
    })
}

fn ranks(opening: &mut SourceContext) -> Result<(), String> {
    let (config, serves) = (opening.config.ranks.clone(), opening.purpose == Purpose::Serve);
    let Some(folder) = config.folder.clone() else { return Ok(()) };
    opening.follow_runs(String::new(), |feed, skips| {
        Ok(RanksSource::new(folder, config, serves, feed, skips))
    })
}

fn dask(opening: &mut SourceContext) -> Result<(), String> {
    let Some(endpoint) = opening.config.dask.resolve(None, 8787)? else { return Ok(()) };
    opening.follow(Dask::new(endpoint, opening.batch(), opening.announcer()))
}

fn condor(opening: &mut SourceContext) -> Result<(), String> {
    let Some(pool) = opening.config.condor_pool.clone() else { return Ok(()) };
    let config = opening.config.condor.clone();
    opening.follow(Ok(Condor::new(
        pool,
        config,
        opening.batch(),
        opening.announcer(),
        opening.skips(),
    )))
}

fn ray(opening: &mut SourceContext) -> Result<(), String> {
    let Some(folder) = opening.config.ray_temp_dir.clone() else { return Ok(()) };
    opening.follow(Ok(Ray::new(folder, opening.announcer())))
}

fn target_file(opening: &mut SourceContext) -> Result<(), String> {
    let Some(file) = opening.config.discovery.file.as_deref() else { return Ok(()) };
    TargetFile::probe(file)?;
    // A check must not replace the file that a running exporter keeps.
    if opening.purpose != Purpose::Serve {
        return Ok(());
    }
    opening.follow(Ok(TargetFile::new(file.to_owned(), opening.discovery())))
}

fn gpu(opening: &mut SourceContext) -> Result<(), String> {
    let config = opening.config;
    if !config.gpu.disabled {
        let source = GpuSource::new(
            &config.host.paths,
            &config.gpu,
            opening.gpus_released(),
            opening.skips(),
        );
        opening.read_at_scrape(Box::new(source));
    }
    Ok(())
}

fn jobs(opening: &mut SourceContext) -> Result<(), String> {
    #[cfg(unix)]
    if cfg!(target_os = "linux") && !opening.config.jobs_disabled {
        let source =
            crate::source::jobs::JobsSource::new(&opening.config.host.paths, opening.skips());
        opening.read_at_scrape(Box::new(source));
    }
    Ok(())
}

fn host(opening: &mut SourceContext) -> Result<(), String> {
    if !opening.config.host.disabled {
        let open =
            if opening.purpose == Purpose::Hardware { host::quick_source } else { host::source };
        opening.read_at_scrape(open(&opening.config.host, opening.skips()));
    }
    Ok(())
}

//! The only wiring: settings become sources, and sources become a server.

mod lifecycle;
mod opening;
mod sources;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use self::opening::Opened;
use self::sources::{Feeds, SOURCES};
use crate::config::{Config, HostPort, PageAccess};
use crate::gather::{Gatherer, Local, Monitor};
use crate::http::{self, Api, Gate, Policy, Scraper};
use crate::model::batch::SharedBatch;
use crate::model::faults::{self, HardwareFault};
use crate::model::runs::{RunExporter, RunStore};
use crate::source::machine::Machine;
use crate::source::manta;
use crate::supervisor::{FollowedSource, Healths, SourceError};

/// One line for the user, and which exit status goes with it.
pub enum Failure {
    Settings(String),
    Runtime(String),
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Self::Runtime(format!("{error}; check this process's limits on threads and open files"))
    }
}

/// The kind of command that opens the sources, which decides the ones that are needed.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Serve,
    Check,
    Rounds {
        watches: bool,
    },
    Nodes {
        watches: bool,
    },
    /// Only this machine is looked at.
    Hardware,
}

impl Purpose {
    fn needs(self, feeds: Feeds) -> bool {
        match self {
            Self::Serve | Self::Check => true,
            Self::Rounds { .. } => feeds == Feeds::Runs,
            Self::Nodes { .. } => matches!(feeds, Feeds::Runs | Feeds::Workers),
            Self::Hardware => feeds == Feeds::Hardware,
        }
    }

    /// The flags that turn on the sources that this purpose needs.
    pub fn flags(self) -> Vec<&'static str> {
        let useful = SOURCES.iter().filter(|source| self.needs(source.feeds));
        useful.flat_map(|source| source.flags).copied().collect()
    }

    /// Whether the command prints once and exits, in which case standard input is read to its end.
    fn reads_once(self) -> bool {
        matches!(self, Self::Rounds { watches: false } | Self::Nodes { watches: false })
    }
}

/// The settings and the sources that they ask for, before anything is read.
pub struct App {
    config: Config,
    opened: Opened,
    policy: Arc<Policy>,
    ignored_faults: Vec<&'static str>,
}

impl App {
    /// Checks the settings and the files that they name. Touches no source.
    pub fn new(config: Config, purpose: Purpose) -> Result<Self, Failure> {
        Self::open(config, purpose, None)
    }

    /// Starts the demo's manager, and follows it as any other.
    pub fn demo(config: Config) -> Result<Self, Failure> {
        if config.manta.address.is_some() || config.manta.profile.is_some() {
            let message = "the demo has its own manager; leave out manta.address and manta.profile";
            return Err(Failure::Settings(message.into()));
        }
        let manager = HostPort { host: "127.0.0.1".into(), port: manta::demo::start()? };
        Self::open(config, Purpose::Serve, Some(manager))
    }

    fn open(config: Config, purpose: Purpose, demo: Option<HostPort>) -> Result<Self, Failure> {
        let serves = matches!(purpose, Purpose::Serve | Purpose::Check);
        let policy = Policy::load(if serves { config.web_config_file.clone() } else { None });
        let policy = policy.map_err(Failure::Settings)?;
        let ignored_faults = faults::named(&config.ignored_faults)
            .map_err(|why| Failure::Settings(format!("faults.ignore: {why}")))?;
        let opened = opening::open(&config, purpose, &demo).map_err(Failure::Settings)?;
        Ok(Self { config, opened, policy, ignored_faults })
    }

    /// Starts following the sources that `purpose` needs. `None` if none is given.
    pub fn follow_any(config: Config, purpose: Purpose) -> Result<Option<Following>, Failure> {
        let app = Self::new(config, purpose)?;
        (!app.opened.followed.is_empty()).then(|| app.follow_all()).transpose()
    }

    /// Serves until a signal says to stop.
    pub fn serve(mut self) -> Result<(), Failure> {
        let listener = http::bind(&self.config.listen).map_err(Failure::Settings)?;
        let address = listener.local_addr()?;
        if self.opened.followed.is_empty() {
            lifecycle::share_one_heap();
        }
        let runtime = tokio::runtime::Builder::new_current_thread()
            .max_blocking_threads(2)
            .enable_all()
            .build()?;
        runtime.block_on(async {
            let signals = lifecycle::Signals::listen()?;
            let version = env!("CARGO_PKG_VERSION");
            let scheme = if self.policy.tls().is_some() { "https" } else { "http" };
            tracing::info!(
                "swarmscope {version} is listening on {scheme}://{address}/metrics and has its page at {scheme}://{}/",
                http::browsable(address)
            );
            let gate = self.gate(address)?;

            let gatherer = self.gatherer();
            let Opened { runs, batch, discovery, gpus_released, healths, followed, .. } = self.opened;
            followed.into_iter().try_for_each(FollowedSource::start)?;
            let gpu_health = healths.iter().find(|health| health.source() == "gpu").cloned();
            let hardware = gatherer.monitor.latest();
            let scraper = Scraper::start(gatherer)?;
            let api = Api { runs, batch, healths, hardware, scraper: scraper.clone() };
            let router = http::router(scraper.clone(), api, discovery);
            tokio::spawn(http::serve(tokio::net::TcpListener::from_std(listener)?, router, gate));

            #[cfg(unix)]
            tokio::spawn(lifecycle::report_to_systemd(scraper.clone()));

            tokio::select! {
                () = signals.until_stop(&gpus_released, &scraper) => Ok(()),
                failure = lifecycle::until_gpus_fail(gpu_health, self.config.gpu.exit_after, &scraper) => Err(failure),
            }
        })
    }

    fn gate(&self, address: SocketAddr) -> Result<Gate, Failure> {
        let is_loopback = address.ip().to_canonical().is_loopback();
        if !is_loopback && !self.policy.has_login() {
            let page = match self.config.page {
                PageAccess::Everyone => ", the page and the API",
                PageAccess::Local => " (the page and the API are for this machine only)",
            };
            tracing::warn!(
                "anyone who can reach {address} can read the metrics{page}; to ask for a password \
                 or a client certificate, give --web.config.file"
            );
        }
        self.policy.clone().follow_files()?;
        let mut hosts = self.config.allowed_hosts.clone();
        hosts.push(self.config.listen.host.clone());
        Ok(Gate {
            policy: self.policy.clone(),
            page: self.config.page,
            listens_on_loopback: is_loopback,
            allowed_hosts: hosts,
        })
    }

    /// Takes over this machine's own sources.
    pub fn gatherer(&mut self) -> Gatherer {
        let locals = std::mem::take(&mut self.opened.locals);
        let reads_hardware = locals.iter().any(Local::is_hardware);
        Gatherer {
            machine: (reads_hardware || !self.config.node_participants.is_empty())
                .then(|| Machine::new(&self.config)),
            locals,
            healths: self.opened.healths.clone(),
            runs: RunExporter::new(self.opened.runs.clone()),
            batch: self.opened.batch.clone(),
            series_limit: self.config.series_limit,
            ignored_faults: self.ignored_faults.clone(),
            monitor: Monitor::new(self.config.thresholds),
        }
    }

    /// Tries each source once, side by side, and finds the hardware's faults.
    pub fn try_sources(mut self) -> Result<(Following, Vec<HardwareFault>), Failure> {
        let mut gatherer = self.gatherer();
        let following = self.follow_all()?;
        let faults = gatherer.find_faults();
        while following.is_starting() {
            std::thread::sleep(Duration::from_millis(5));
        }
        Ok((following, faults))
    }

    /// Starts the remote sources, and leaves the hardware alone.
    fn follow_all(self) -> Result<Following, Failure> {
        let Opened { runs, batch, healths, followed, .. } = self.opened;
        followed.into_iter().try_for_each(FollowedSource::start)?;
        Ok(Following { runs, batch, healths })
    }
}

/// Sources that are being read in the background.
pub struct Following {
    pub runs: RunStore,
    pub batch: SharedBatch,
    pub healths: Healths,
}

impl Following {
    pub fn is_starting(&self) -> bool {
        self.healths.notice_stalls();
        self.healths.iter().any(|health| health.state().outcome == Err(SourceError::Starting))
    }

    pub fn failure(&self) -> Option<String> {
        self.healths.iter().find_map(|health| match health.state().outcome {
            Err(SourceError::Failed(why)) => Some(format!("{}: {why}", health.source())),
            _ => None,
        })
    }
}

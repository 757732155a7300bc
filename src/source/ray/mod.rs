//! Ray's metrics endpoints, as scrape targets. They are never read from here: a read erases Ray's
//! gauges, which would take them from Prometheus.

use std::net::{Ipv4Addr, TcpStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;

use crate::clock::unix_now;
use crate::config::{Address, HostPort};
use crate::io::Heartbeat;
use crate::io::tail::Stamp;
use crate::model::targets::{Announcer, Target};
use crate::supervisor::{Follower, Polled, SourceError};
use crate::text::read_small_file;

const JOB: &str = "ray";
const DISCOVERY_FILE: &str = "prom_metrics_service_discovery.json";
const LATEST_SESSION: &str = "session_latest";
const PORT_FILE_START: &str = "metrics_export_port_";
/// A running head rewrites its discovery file every 5 s, and leaves it behind when it exits.
const DISCOVERY_LIFETIME_SECONDS: f64 = 30.0;

/// Announces the metrics endpoints that Ray lists in its temporary folder.
pub struct Ray {
    folder: PathBuf,
    announcer: Announcer,
    heartbeat: Heartbeat,
}

impl Ray {
    pub fn new(folder: PathBuf, announcer: Announcer) -> Self {
        Self { folder, announcer, heartbeat: Heartbeat::default() }
    }

    fn read(&mut self) -> Result<(), SourceError> {
        // Users also pass `RAY_TMPDIR`, which is the parent of Ray's folder.
        let folder = Some(self.folder.join("ray"))
            .filter(|below| below.is_dir())
            .unwrap_or(self.folder.clone());
        let session = latest_session(&folder);
        let mut addresses = discovered(&folder, &session).map_err(SourceError::Failed)?;
        if addresses.is_empty() {
            addresses = listening_agents(&session).map_err(SourceError::Failed)?;
        }
        let is_running = !addresses.is_empty();
        self.announcer
            .announce(addresses.into_iter().map(|address| Target::new(JOB, address)).collect());
        is_running.then_some(()).ok_or_else(|| {
            SourceError::Absent(format!("no Ray is running in {}", folder.display()))
        })
    }
}

/// The latest session's folder. Ray's link is absolute, and so wrong if the folder is mounted elsewhere.
fn latest_session(folder: &Path) -> PathBuf {
    let link = folder.join(LATEST_SESSION);
    link.read_link().ok().and_then(|target| Some(folder.join(target.file_name()?))).unwrap_or(link)
}

fn unreadable(path: &Path, error: impl std::fmt::Display) -> String {
    format!(
        "cannot read {}: {error}; check --ray.temp-dir and the folder's permissions",
        path.display()
    )
}

fn discovered(folder: &Path, session: &Path) -> Result<Vec<HostPort>, String> {
    #[derive(Deserialize)]
    struct RayTargetGroup {
        targets: Vec<String>,
    }
    let modified_at = |path: &Path| Some(Stamp::of(&path.symlink_metadata().ok()?).modified_at());
    let file = folder.join(DISCOVERY_FILE);
    let written_at =
        modified_at(&file).filter(|time| unix_now() - time < DISCOVERY_LIFETIME_SECONDS);
    let session_began_at = modified_at(&folder.join(LATEST_SESSION)).filter(|_| session.exists());
    if written_at.is_none_or(|time| session_began_at.is_some_and(|began| time < began))
        || !file.is_file()
    {
        return Ok(Vec::new());
    }
    let text = read_small_file(&file).map_err(|error| unreadable(&file, error))?;
    let groups: Vec<RayTargetGroup> =
        serde_json::from_str(&text).map_err(|error| unreadable(&file, error))?;
    let addresses = groups
        .iter()
        .flat_map(|group| &group.targets)
        .filter_map(|target| Address::parse(target).ok());
    Ok(addresses
        .filter_map(|address| Some(HostPort { port: address.port?, host: address.host }))
        .collect())
}

/// Finds Ray's agents by their port files. Flower runs Ray without the dashboard, so with no
/// discovery file.
fn listening_agents(session: &Path) -> Result<Vec<HostPort>, String> {
    let entries = match session.read_dir() {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.map_err(|error| unreadable(session, error))?,
    };
    let is_port_file = |entry: &std::fs::DirEntry| {
        entry.file_name().to_string_lossy().starts_with(PORT_FILE_START) && entry.path().is_file()
    };
    let ports = entries
        .flatten()
        .filter(is_port_file)
        .filter_map(|entry| read_small_file(&entry.path()).ok()?.trim().parse().ok());
    // Port files outlive Ray too. Connecting without a request finds the live ports and erases no gauges.
    let is_open = |&port: &u16| {
        TcpStream::connect_timeout(&(Ipv4Addr::LOCALHOST, port).into(), Duration::from_secs(2))
            .is_ok()
    };
    Ok(ports
        .filter(is_open)
        .map(|port| HostPort { host: Ipv4Addr::LOCALHOST.to_string(), port })
        .collect())
}

impl Follower for Ray {
    fn poll(&mut self) -> Polled<'_> {
        Box::pin(async { self.read() })
    }

    /// Keeps the last targets.
    fn interrupted(&mut self) {}

    fn heartbeat(&self) -> Option<Heartbeat> {
        Some(self.heartbeat.clone())
    }
}

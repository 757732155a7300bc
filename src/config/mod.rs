//! Flags, the environment and a YAML file become one typed [`Config`].
//!
//! One rule: flag `--a.b-c` is key `a: {b-c: }` and variable `SWARMSCOPE_A_B_C`. A flag beats the
//! environment, which beats the file.

mod address;
mod collectors;
mod credentials;
mod endpoint;
mod file;
mod filter;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod hosts;
mod layers;
mod manta;
mod node_exporter;
mod settings;
mod value;
mod web;
mod yaml;
mod yaml_events;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

pub use address::{Address, HostPort, is_host};
pub use collectors::{CollectorOptions, Collectors, OWN_PROCESS, summary as collector_summary};
pub use credentials::{ClientTls, Secret, TokenSource};
pub use endpoint::{Endpoint, EndpointSettings};
pub use filter::Filter;
pub use hosts::HostPattern;
pub use layers::{defaults, flags, load, load_file, typed_collector_flags};
pub use manta::MantaConfig;
pub use node_exporter::explain_flag;
pub use value::parse_duration;
pub use web::{ServerTls, TlsVersion, WebConfig};

#[cfg(test)]
pub use {
    collectors::COLLECTOR_NAMES, collectors::OPTIONS as COLLECTOR_OPTIONS, settings::SETTINGS,
};

/// The columns of a table that the user has named.
#[derive(Clone, Debug, Default)]
pub struct NamedColumns {
    pub round: Option<String>,
    pub participant: Option<String>,
}

/// Every setting, checked and typed.
#[derive(Clone, Debug, Default)]
pub struct Config {
    pub log: LogConfig,
    /// An empty host means every interface.
    pub listen: HostPort,
    pub web_config_file: Option<PathBuf>,
    pub page: PageAccess,
    pub allowed_hosts: Vec<String>,
    pub host: HostConfig,
    pub gpu: GpuConfig,
    pub jobs_disabled: bool,
    pub node_name: Option<String>,
    pub node_participants: Vec<String>,
    pub manta: manta::MantaSettings,
    pub flower: EndpointSettings,
    pub flower_finished_runs: usize,
    pub flower_log: Option<LogInput>,
    pub ray_temp_dir: Option<PathBuf>,
    pub tensorboard_logdirs: Vec<PathBuf>,
    pub rounds_files: Vec<PathBuf>,
    pub columns: NamedColumns,
    pub runs_dirs: Vec<PathBuf>,
    pub ranks: RanksConfig,
    pub dask: EndpointSettings,
    pub condor_pool: Option<String>,
    pub condor: CondorConfig,
    pub discovery: DiscoveryConfig,
    pub prometheus: EndpointSettings,
    pub notify_url_file: Option<PathBuf>,
    pub thresholds: Thresholds,
    pub ignored_faults: Vec<String>,
    pub series_limit: usize,
    /// The settings that the user gave, by name, for `init` to save.
    pub given: BTreeMap<&'static str, Given>,
    /// Warnings to log once logging has been set up.
    pub warnings: Vec<String>,
}

impl Config {
    /// Whether `--web.page everyone` was given, and is not just the default.
    pub fn opens_page_on_purpose(&self) -> bool {
        self.page == PageAccess::Everyone && self.given.contains_key("web.page")
    }
}

/// Who gets the page and the API without a login.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum PageAccess {
    #[default]
    Everyone,
    /// Clients on this machine.
    Local,
}

/// How much is logged, and in which format.
#[derive(Clone, Debug, Default)]
pub struct LogConfig {
    pub level: Option<tracing::Level>,
    pub json: bool,
}

/// Whether and where host metrics are read.
#[derive(Clone, Debug, Default)]
pub struct HostConfig {
    pub disabled: bool,
    pub backend: HostBackend,
    pub paths: Paths,
    pub collectors: Collectors,
    pub options: CollectorOptions,
}

/// The back end that reads host metrics.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum HostBackend {
    #[default]
    Procfs,
    Portable,
}

/// Where the kernel's files and the host's root are found.
#[derive(Clone, Debug)]
pub struct Paths {
    pub procfs: PathBuf,
    pub sysfs: PathBuf,
    pub rootfs: PathBuf,
    pub udev_data: PathBuf,
    pub kmsg: Option<PathBuf>,
    pub pod_resources: Option<PathBuf>,
}

impl Default for Paths {
    fn default() -> Self {
        let [procfs, sysfs, rootfs, udev_data] =
            ["/proc", "/sys", "/", "/run/udev/data"].map(PathBuf::from);
        Self { procfs, sysfs, rootfs, udev_data, kmsg: None, pod_resources: None }
    }
}

impl Paths {
    pub fn kernel_log(&self) -> PathBuf {
        self.kmsg.clone().unwrap_or_else(|| self.rootfs.join("dev/kmsg"))
    }

    pub fn pod_resources(&self) -> PathBuf {
        let usual = || self.rootfs.join("var/lib/kubelet/pod-resources/kubelet.sock");
        self.pod_resources.clone().unwrap_or_else(usual)
    }
}

/// Whether GPUs are read, and how long they may all be lost.
#[derive(Clone, Debug, Default)]
pub struct GpuConfig {
    pub disabled: bool,
    pub dcgm_names: bool,
    pub expected: Option<usize>,
    pub exit_after: Option<Duration>,
}

/// Which scrape targets are published, and where.
#[derive(Clone, Debug, Default)]
pub struct DiscoveryConfig {
    pub file: Option<PathBuf>,
    pub targets: Vec<HostPort>,
    /// The sources whose host names are to be scraped.
    pub nodes_from: Vec<&'static str>,
    pub node_port: u16,
    pub allow: Vec<HostPattern>,
}

/// A setting's value as the user gave it.
#[derive(Clone, Debug)]
pub enum Given {
    Switch(bool),
    Text(String),
    List(Vec<String>),
    /// Both kinds of path are absolute.
    Files(Vec<PathBuf>),
    Folders(Vec<PathBuf>),
}

/// Where a log is read from.
#[derive(Clone, Debug)]
pub enum LogInput {
    Stdin,
    File(PathBuf),
}

/// Which part of an HTCondor pool is read, and how often.
#[derive(Clone, Debug, Default)]
pub struct CondorConfig {
    pub owners: Vec<String>,
    pub schedds: Vec<String>,
    pub interval: Duration,
}

/// Where the rank probe's files are, and how they are read.
#[derive(Clone, Debug, Default)]
pub struct RanksConfig {
    pub folder: Option<PathBuf>,
    pub hang_after: Duration,
    pub finished_runs: usize,
    pub all_machines: bool,
}

/// Shares of the whole, above which a warning is logged.
#[derive(Clone, Copy, Debug, Default)]
pub struct Thresholds {
    pub cpu: f64,
    pub memory: f64,
    pub gpu_memory: f64,
}

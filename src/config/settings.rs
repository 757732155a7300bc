//! Every setting, declared once for the flags, the environment, the file and the docs.

use std::path::Path;

use tracing::Level;

use super::address::{
    Address, parse_condor_pool, parse_dask_address, parse_host_name, parse_listen_address,
};
use super::collectors::{OPTIONS, OWN_PROCESS, SWITCHES};
use super::hosts::{HostPattern, parse_targets};
use super::value::{SettingValue, absolute};
use super::{Config, Given, HostBackend, LogInput, PageAccess};

pub const CONFIG_FILE: &str = "config.file";

/// One row of the table of settings.
pub struct Setting {
    pub name: &'static str,
    pub shape: Arity,
    /// Applied like any other value, unless empty.
    pub default: &'static str,
    pub help: &'static str,
    pub(super) apply: fn(&mut Config, &SettingValue) -> Result<(), String>,
}

/// How many values a setting takes, with the word for a value in the help.
#[derive(Clone, Copy, PartialEq)]
pub enum Arity {
    Switch,
    One(&'static str),
    /// Items that add up, and that commas may also separate.
    List(&'static str),
    /// A `FILE` or `DIR` that may be repeated. A comma is part of the path.
    Paths(&'static str),
}

impl Arity {
    /// Whether a further value adds to the first.
    pub fn adds(self) -> bool {
        matches!(self, List(_) | Paths(_))
    }
}

impl Setting {
    pub fn apply_default(&self, config: &mut Config) -> Result<(), String> {
        if self.default.is_empty() {
            return Ok(());
        }
        (self.apply)(
            config,
            &SettingValue { items: &[self.default.to_owned()], base: Path::new("") },
        )
    }

    pub fn apply_given(&self, config: &mut Config, value: &SettingValue) -> Result<(), String> {
        (self.apply)(config, value)?;
        let absolute = || value.paths().map(|paths| paths.iter().map(absolute).collect());
        let given = match self.shape {
            Switch => Given::Switch(value.switch()?),
            One("FILE") if value.text() == "-" => Given::Text("-".to_owned()),
            One("DIR") | Paths("DIR") => Given::Folders(absolute()?),
            One("FILE") | Paths(_) => Given::Files(absolute()?),
            One(_) => Given::Text(value.text().to_owned()),
            List(_) => Given::List(value.list()),
        };
        config.given.insert(self.name, given);
        Ok(())
    }

    pub fn variable(&self) -> String {
        format!("SWARMSCOPE_{}", self.name.to_uppercase().replace(['.', '-'], "_"))
    }
}

macro_rules! settings {
    ($table:ident: $($name:expr, $shape:expr, $default:expr, $help:literal,
       |$config:ident, $value:ident| $apply:expr;)*) => {
        pub static $table: &[Setting] = &[$(Setting {
            name: $name,
            shape: $shape,
            default: $default,
            help: $help,
            apply: |$config, $value| {
                $apply;
                Ok(())
            },
        }),*];
    };
}
pub(super) use settings;

use Arity::{List, One, Paths, Switch};

const LEVELS: [(&str, Level); 5] = [
    ("error", Level::ERROR),
    ("warn", Level::WARN),
    ("warning", Level::WARN),
    ("info", Level::INFO),
    ("debug", Level::DEBUG),
];
const BACKENDS: [(&str, HostBackend); 2] =
    [("procfs", HostBackend::Procfs), ("portable", HostBackend::Portable)];
const PAGE_ACCESS: [(&str, PageAccess); 2] =
    [("everyone", PageAccess::Everyone), ("local", PageAccess::Local)];
const NODE_SOURCES: [(&str, &str); 2] = [("manta", "manta"), ("condor", "condor")];
const DEFAULT_BACKEND: &str = if cfg!(target_os = "linux") { "procfs" } else { "portable" };

settings! { SETTINGS:
    CONFIG_FILE, One("FILE"), "", "YAML file with further settings",
        |_c, v| v.path()?;
    "log.level", One("LEVEL"), "info", "error, warn, info or debug",
        |c, v| c.log.level = Some(v.choice(&LEVELS)?);
    "log.format", One("FORMAT"), "text", "text or json",
        |c, v| c.log.json = v.choice(&[("text", false), ("logfmt", false), ("json", true)])?;
    "web.listen-address", One("ADDRESS"), "127.0.0.1:21900",
        "Where to serve; `:21900` is every interface",
        |c, v| c.listen = parse_listen_address(v.text())?;
    "web.config.file", One("FILE"), "", "Prometheus's web configuration: TLS, client certificates, passwords",
        |c, v| c.web_config_file = Some(v.path()?);
    "web.page", One("WHO"), "everyone", "Who gets the page and the API without a login: everyone, or local for this machine only",
        |c, v| c.page = v.choice(&PAGE_ACCESS)?;
    "web.allowed-hosts", List("NAMES"), "", "Further Host names that a loopback listener or a local page answers to; `*` is any",
        |c, v| c.allowed_hosts = v.each(|item| parse_host_name(item.text()))?;

    "no-collector.host", Switch, "", "Leave out host metrics",
        |c, v| c.host.disabled = v.switch()?;
    "collector.disable-defaults", Switch, "", "Run only the host collectors that --collector.NAME names",
        |c, v| c.host.collectors.without_defaults = v.switch()?;
    "collector.textfile.directory", Paths("DIR"), "", "Folder of *.prom files to serve; may be a glob, and be repeated",
        |c, v| c.host.options.textfile_directories = v.paths()?;
    "web.disable-exporter-metrics", Switch, "", "Leave out the `process_` series",
        |c, v| c.host.collectors.chosen.insert(OWN_PROCESS, !v.switch()?);
    "host.backend", One("NAME"), DEFAULT_BACKEND, "procfs, or portable (the default off Linux)",
        |c, v| c.host.backend = v.choice(&BACKENDS)?;
    "path.procfs", One("DIR"), "", "Where to find /proc",
        |c, v| c.host.paths.procfs = v.folder()?;
    "path.sysfs", One("DIR"), "", "Where to find /sys",
        |c, v| c.host.paths.sysfs = v.folder()?;
    "path.rootfs", One("DIR"), "", "Where the host's / is mounted, in a container",
        |c, v| c.host.paths.rootfs = v.folder()?;
    "path.udev.data", One("DIR"), "", "Where to find /run/udev/data",
        |c, v| c.host.paths.udev_data = v.path()?;
    "path.kmsg", One("FILE"), "", "Where to find /dev/kmsg, or the copy that `relay` makes",
        |c, v| c.host.paths.kmsg = Some(v.path()?);
    "path.pod-resources", One("FILE"), "", "Where to find the kubelet's pod-resources socket, or the copy that `relay` makes",
        |c, v| c.host.paths.pod_resources = Some(v.path()?);

    "no-collector.jobs", Switch, "", "Leave out the jobs, pods and containers on this machine",
        |c, v| c.jobs_disabled = v.switch()?;

    "no-collector.gpu", Switch, "", "Leave out GPU metrics, and never load NVML",
        |c, v| c.gpu.disabled = v.switch()?;
    "gpu.dcgm-names", Switch, "", "Also give NVIDIA GPUs' series under dcgm-exporter's names",
        |c, v| c.gpu.dcgm_names = v.switch()?;
    "gpu.expected", One("N"), "", "How many GPUs this machine has; fewer is a fault",
        |c, v| c.gpu.expected = Some(v.count(0..=128)?);
    "gpu.exit-after", One("DURATION"), "",
        "Exit with status 1 once no GPU has answered for this long, such as `5m`",
        |c, v| c.gpu.exit_after = Some(v.duration()?);

    "faults.ignore", List("NAMES"), "",
        "Hardware faults that are meant to be so on this machine, such as `gpu_ecc_off`",
        |c, v| c.ignored_faults = v.list();

    "node.name", One("NAME"), "", "This machine's name, where the host name is a pod's",
        |c, v| c.node_name = Some(v.text().to_owned());
    "node.participants", List("IDS"), "",
        "Participants that run on this machine; `*` is all that have no host name",
        |c, v| c.node_participants = v.list();

    "manta.address", One("ADDRESS"), "", "Manta manager to follow: host:port or a URL",
        |c, v| c.manta.address = Some(Address::parse(v.text())?);
    "manta.token-file", One("FILE"), "", "File holding the user's token; or set MANTA_TOKEN",
        |c, v| c.manta.token_file = Some(v.path()?);
    "manta.profile", One("NAME"), "", "Manta SDK profile that gives the address and the token",
        |c, v| c.manta.profile = Some(v.text().to_owned());
    "manta.tags", List("TAGS"), "metrics", "Result tags to read; no other is requested",
        |c, v| c.manta.tags = v.list();
    "manta.finished-swarms", One("N"), "10", "How many finished swarms to show, newest first",
        |c, v| c.manta.finished_swarms = v.count(0..=1_000)?;
    "manta.ca-file", One("FILE"), "", "PEM certificates to trust; turns TLS on",
        |c, v| c.manta.tls.ca_file = Some(v.path()?);
    "manta.cert-file", One("FILE"), "", "PEM client certificate, for mutual TLS",
        |c, v| c.manta.tls.cert_file = Some(v.path()?);
    "manta.key-file", One("FILE"), "", "PEM key of that certificate",
        |c, v| c.manta.tls.key_file = Some(v.path()?);

    "flower.address", One("ADDRESS"), "", "Flower SuperLink to follow, through its HTTP Control API",
        |c, v| c.flower.address = Some(Address::parse(v.text())?);
    "flower.token-file", One("FILE"), "", "File holding a bearer token; or set FLOWER_TOKEN",
        |c, v| c.flower.token_file = Some(v.path()?);
    "flower.ca-file", One("FILE"), "", "PEM certificates to trust; turns TLS on",
        |c, v| c.flower.tls.ca_file = Some(v.path()?);
    "flower.finished-runs", One("N"), "10", "How many finished runs to show, newest first",
        |c, v| c.flower_finished_runs = v.count(0..=1_000)?;
    "flower.log", One("FILE"), "", "A Flower server's log to follow in place of a SuperLink; `-` is stdin",
        |c, v| c.flower_log = Some(if v.text() == "-" { LogInput::Stdin } else { LogInput::File(v.path()?) });
    "ray.temp-dir", One("DIR"), "", "Ray's folder, usually /tmp/ray; its endpoints become targets",
        |c, v| c.ray_temp_dir = Some(v.path()?);
    "tensorboard.logdir", Paths("DIR"), "", "Folder of TensorBoard event files to follow; may be repeated",
        |c, v| c.tensorboard_logdirs = v.paths()?;
    "rounds.file", Paths("FILE"), "", "CSV or JSON file with a row for each round, trainer_state.json or an MLflow metric file; may be repeated",
        |c, v| c.rounds_files = v.paths()?;
    "rounds.column", One("NAME"), "", "The column or key that numbers a table's rounds, where it has no usual name",
        |c, v| c.columns.round = Some(v.text().to_owned());
    "rounds.participant-column", One("NAME"), "", "The column or key that names a row's participant, where it has no usual name",
        |c, v| c.columns.participant = Some(v.text().to_owned());
    "runs.dir", Paths("DIR"), "", "Folder in which to find and follow every run, in any known format; may be repeated",
        |c, v| c.runs_dirs = v.paths()?;

    "ranks.dir", One("DIR"), "", "Folder of the PyTorch probe's files, which `exec` writes and the rest read",
        |c, v| c.ranks.folder = Some(v.path()?);
    "ranks.hang-after", One("DURATION"), "60s", "The least time without progress that can be a hang",
        |c, v| c.ranks.hang_after = v.duration()?;
    "ranks.finished-runs", One("N"), "10", "How many finished jobs to show, newest first",
        |c, v| c.ranks.finished_runs = v.count(0..=1_000)?;
    "ranks.all-machines", Switch, "", "Export the ranks of other machines too, from a shared folder",
        |c, v| c.ranks.all_machines = v.switch()?;

    "dask.address", One("ADDRESS"), "", "Dask scheduler to follow: its dashboard's address",
        |c, v| c.dask.address = Some(parse_dask_address(v.text())?);
    "condor.pool", One("ADDRESS"), "", "HTCondor pool to follow: its collector's host[:port]",
        |c, v| c.condor_pool = Some(parse_condor_pool(v.text())?);
    "condor.owner", List("NAMES"), "", "Read only these users' jobs, and no slots",
        |c, v| c.condor.owners = v.list();
    "condor.schedd", List("NAMES"), "", "Read only these schedds",
        |c, v| c.condor.schedds = v.list();
    "condor.interval", One("DURATION"), "15s", "The least time between two readings of the pool",
        |c, v| c.condor.interval = v.duration()?;

    "sd.file", One("FILE"), "", "file_sd file to keep up to date with the targets at /sd",
        |c, v| c.discovery.file = Some(v.path()?);
    "sd.targets", List("HOSTS"), "", "Fixed targets, with ranges such as `gpu[01-16]:21900`",
        |c, v| c.discovery.targets = parse_targets(&v.list())?;
    "sd.nodes-from", List("SOURCES"), "", "Sources whose nodes become targets: manta, condor",
        |c, v| c.discovery.nodes_from = v.each(|item| item.choice(&NODE_SOURCES))?;
    "sd.node-port", One("PORT"), "21900", "The port that swarmscope has on those nodes",
        |c, v| c.discovery.node_port = v.count(1..=65_535)? as u16;
    "sd.allow", List("PATTERNS"), "", "Only these of a source's hosts become targets, such as `gpu*.lab`",
        |c, v| c.discovery.allow = v.each(|item| HostPattern::parse(item.text()))?.concat();

    "notify.url-file", One("FILE"), "", "File holding the URL that `exec` posts a job's trouble to; or set SWARMSCOPE_NOTIFY_URL",
        |c, v| c.notify_url_file = Some(v.path()?);
    "prometheus.address", One("ADDRESS"), "127.0.0.1:9090", "The Prometheus that `why` and `job` ask",
        |c, v| c.prometheus.address = Some(Address::parse(v.text())?);
    "prometheus.user", One("NAME"), "", "User for basic auth; the token is then the password",
        |c, v| c.prometheus.user = Some(v.text().to_owned());
    "prometheus.token-file", One("FILE"), "", "File holding a bearer token; or set PROMETHEUS_TOKEN",
        |c, v| c.prometheus.token_file = Some(v.path()?);
    "prometheus.ca-file", One("FILE"), "", "PEM certificates to trust; turns TLS on",
        |c, v| c.prometheus.tls.ca_file = Some(v.path()?);

    "threshold.cpu", One("PERCENT"), "90", "Log a warning while CPU use is above this; 100 never does",
        |c, v| c.thresholds.cpu = v.percent()?;
    "threshold.memory", One("PERCENT"), "90", "The same for memory",
        |c, v| c.thresholds.memory = v.percent()?;
    "threshold.gpu-memory", One("PERCENT"), "90", "The same for each GPU's memory",
        |c, v| c.thresholds.gpu_memory = v.percent()?;

    "limits.series", One("N"), "50000", "The most series that all training sources may expose",
        |c, v| c.series_limit = v.count(1..=2_000_000)?;
}

/// All settings, including the host collectors', which `--help` does not list.
pub fn all_settings() -> impl Iterator<Item = &'static Setting> {
    SETTINGS.iter().chain(OPTIONS).chain(SWITCHES)
}

/// The candidate that looks most like a mistyped name.
pub fn nearest<'a>(name: &str, candidates: impl Iterator<Item = &'a str>) -> (&'a str, f64) {
    let likeness = |candidate| (candidate, strsim::normalized_damerau_levenshtein(name, candidate));
    candidates.map(likeness).max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default()
}

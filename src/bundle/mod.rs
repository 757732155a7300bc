//! The Prometheus, Grafana, systemd and Compose files, fitted to the user's settings.

mod alerts;
#[cfg(test)]
mod chart;
mod compose;
mod dashboards;
mod grafana;
mod native;
mod rules;
pub mod settings;
pub mod targets;

use std::path::Path;

use crate::config::Config;

/// One file that `init` writes, with its path below the folder.
pub struct BundleFile {
    pub path: String,
    pub content: Vec<u8>,
    pub is_program: bool,
}

impl BundleFile {
    pub fn new(path: &str, content: impl Into<Vec<u8>>) -> Self {
        Self { path: path.to_owned(), content: content.into(), is_program: path.ends_with(".sh") }
    }
}

macro_rules! shipped {
    ($path:literal) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/", $path))
    };
}
use shipped;

macro_rules! unchanged {
    ($($path:literal),* $(,)?) => { [$(BundleFile::new($path, shipped!($path))),*] };
}

const DEFAULT_HUB: &str = "127.0.0.1:21900";

/// `folder` is absolute.
pub fn files(config: &Config, folder: &Path) -> Result<Vec<BundleFile>, String> {
    let mut files = Vec::from(unchanged![
        "docker-compose.gpu.yml",
        "grafana/provisioning/dashboards/swarmscope.yml",
        "grafana/provisioning/datasources/swarmscope.yml",
        "prometheus/alertmanager.yml",
        "prometheus/rules/alerts.yml",
        "prometheus/rules/ranks.yml",
        "prometheus/scale/agent.yml",
        "prometheus/scale/central.yml",
        "python/swarmscope_flower.py",
        "slurm/epilog.sh",
        "slurm/prolog.sh",
        "systemd/hub.conf",
        "systemd/install.sh",
        "systemd/swarmscope.service",
    ]);
    let hub = config.listen.as_seen_locally().to_string();
    files.extend([
        BundleFile::new(rules::PATH, rules::why()),
        BundleFile::new(alerts::PATH, alerts::hardware()),
        BundleFile::new(
            "prometheus/prometheus.yml",
            shipped!("prometheus/prometheus.yml").replace(DEFAULT_HUB, &hub),
        ),
        BundleFile::new(
            "prometheus/scale/shard.yml",
            shipped!("prometheus/scale/shard.yml").replace(DEFAULT_HUB, &hub),
        ),
        BundleFile::new(targets::PATH, targets::fresh(config)),
    ]);
    files.extend(settings::files(config));
    files.extend(
        dashboards::all()
            .iter()
            .map(|dashboard| BundleFile::new(&dashboard.path(), dashboard.to_json())),
    );
    files.extend(native::files(folder)?);
    files.extend(compose::files(config)?);
    Ok(files)
}

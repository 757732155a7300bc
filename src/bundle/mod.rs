//! The Prometheus, Grafana, systemd and Compose files, fitted to the user's settings.

mod compose;
mod dashboards;
mod grafana;
mod native;
mod rules;

use std::path::Path;

use serde_json::{Value, json};

use crate::config::{Config, Given};

/// One file that `init` writes, with its path below the folder.
pub struct BundleFile {
    pub path: String,
    pub content: Vec<u8>,
    pub is_program: bool,
}

impl BundleFile {
    fn new(path: &str, content: impl Into<Vec<u8>>) -> Self {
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
        "systemd/swarmscope.yml",
    ]);
    let hub = config.listen.as_seen_locally().to_string();
    let targets: String =
        config.discovery.targets.iter().map(|target| format!("    - \"{target}\"\n")).collect();
    files.extend([
        BundleFile::new(rules::PATH, rules::why()),
        BundleFile::new("swarmscope.yml", settings(config)),
        BundleFile::new(
            "prometheus/prometheus.yml",
            shipped!("prometheus/prometheus.yml").replace(DEFAULT_HUB, &hub),
        ),
        BundleFile::new(
            "prometheus/scale/shard.yml",
            shipped!("prometheus/scale/shard.yml").replace(DEFAULT_HUB, &hub),
        ),
        BundleFile::new(
            "prometheus/targets/nodes.yml",
            shipped!("prometheus/targets/nodes.yml").replace(DEFAULT_HUB, &hub) + &targets,
        ),
    ]);
    files.extend(
        dashboards::all()
            .iter()
            .map(|dashboard| BundleFile::new(&dashboard.path(), dashboard.to_json())),
    );
    files.extend(native::files(folder)?);
    files.extend(compose::files(config)?);
    Ok(files)
}

/// The hub's config file. Fixed targets go to Prometheus's own list, so that they are kept in one place.
fn settings(config: &Config) -> String {
    let mut root = json!({});
    for (name, given) in
        config.given.iter().filter(|(name, _)| !["config.file", "sd.targets"].contains(name))
    {
        // `collector.textfile` is a switch, so it cannot be a section too.
        let levels = if name.starts_with("collector.") { 2 } else { usize::MAX };
        *name.splitn(levels, '.').fold(&mut root, |section, key| &mut section[key]) = match given {
            Given::Switch(on) => json!(on),
            Given::Text(text) => text
                .parse::<u32>()
                .ok()
                .filter(|n| n.to_string() == *text)
                .map_or(json!(text), Value::from),
            Given::List(items) => json!(items),
            Given::Files(paths) | Given::Folders(paths) => match &paths[..] {
                [path] => json!(path.to_string_lossy()),
                _ => paths.iter().map(|path| path.to_string_lossy()).collect(),
            },
        };
    }
    let keys = serde_yaml::to_string(&root).expect("plain values always serialise");
    format!(
        "# Settings for the hub. `swarmscope --help` lists them all.\n{}",
        keys.trim_start_matches("{}\n")
    )
}

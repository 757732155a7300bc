//! Files for a Grafana from Homebrew or Debian, which needs absolute paths.

use std::path::Path;

use super::{BundleFile, shipped};

const CONTAINER_DASHBOARDS: &str = "/etc/grafana/dashboards";

pub fn files(folder: &Path) -> Result<[BundleFile; 3], String> {
    let grafana = folder.join("grafana");
    // Grafana would expand `$` in both kinds of file.
    let is_plain = |path: &&str| !path.contains(['$', '"', '\n', '\r']);
    let grafana = grafana.to_str().filter(is_plain).ok_or_else(|| {
        format!(
            "Grafana cannot use the path {}; give a folder without `$` or `\"` in its path",
            folder.display()
        )
    })?;
    // Triple quotes keep `#` and `;` from starting a comment.
    let path = |below: &str| match format!("{grafana}/{below}") {
        path if path.contains(['#', ';']) => format!("\"\"\"{path}\"\"\""),
        path => path,
    };
    let ini = format!(
        "{}\n[paths]\nprovisioning = {}\ndata = {}\nlogs = {}\nplugins = {}\n",
        shipped!("grafana/grafana.ini")
            .replace(&format!("{CONTAINER_DASHBOARDS}/run.json"), &path("dashboards/run.json")),
        path("native"),
        path("data"),
        path("data/log"),
        path("data/plugins"),
    );
    let dashboards = serde_json::json!(format!("{grafana}/dashboards")).to_string();
    Ok([
        BundleFile::new("grafana/grafana.ini", ini),
        BundleFile::new(
            "grafana/native/datasources/swarmscope.yml",
            shipped!("grafana/provisioning/datasources/swarmscope.yml"),
        ),
        BundleFile::new(
            "grafana/native/dashboards/swarmscope.yml",
            shipped!("grafana/provisioning/dashboards/swarmscope.yml")
                .replace(CONTAINER_DASHBOARDS, &dashboards),
        ),
    ])
}

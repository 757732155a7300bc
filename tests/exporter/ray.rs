//! `--ray.temp-dir`.

use std::io::Read;
use std::net::TcpListener;
use std::path::Path;

use crate::discovery::targets;
use crate::support::exporter::{Exporter, swarmscope};
use crate::support::{eventually, text, write};

fn wait_for_targets(exporter: &Exporter, expected: &[&str]) {
    let listed = || targets(&exporter.request("GET /sd", "").body, "ray");
    eventually(|| format!("{:?}", listed()), || (listed() == expected).then_some(()));
}

/// Starts a session as Ray does under Flower: with a port file and no discovery file.
fn start_session(folder: &Path, name: &str) -> (TcpListener, String) {
    let agent = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = agent.local_addr().unwrap();
    write(folder.join(name).join("metrics_export_port_abc"), address.port().to_string());
    let link = folder.join("session_latest");
    std::fs::remove_file(&link).ok();
    std::os::unix::fs::symlink(Path::new("/mounted/elsewhere").join(name), link).unwrap();
    (agent, address.to_string())
}

#[test]
fn port_files_follow_restarts_leftovers_go_and_ray_is_never_read() {
    let folder = tempfile::tempdir().unwrap();
    let exporter = Exporter::start(&mut swarmscope(&["--ray.temp-dir", text(folder.path())]));
    exporter.wait_for_log("ray: nothing to read");
    let (first, address) = start_session(folder.path(), "session_1");
    wait_for_targets(&exporter, &[&address]);
    assert_eq!(first.accept().unwrap().0.read(&mut [0]).unwrap(), 0);

    let (second, address) = start_session(folder.path(), "session_2");
    wait_for_targets(&exporter, &[&address]);
    drop(second);
    wait_for_targets(&exporter, &[]);
}

#[test]
fn the_discovery_file_counts_while_ray_keeps_it_fresh() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("ray/prom_metrics_service_discovery.json");
    write(
        &file,
        r#"[{"labels": {"job": "ray"}, "targets": ["127.0.0.1:36811", "127.0.0.1:44217", "not a host"]}]"#,
    );
    let exporter = Exporter::start(&mut swarmscope(&["--ray.temp-dir", text(folder.path())]));
    wait_for_targets(&exporter, &["127.0.0.1:36811", "127.0.0.1:44217"]);
    std::fs::File::open(file)
        .unwrap()
        .set_modified(std::time::SystemTime::now() - std::time::Duration::from_secs(60))
        .unwrap();
    wait_for_targets(&exporter, &[]);
}

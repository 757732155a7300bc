//! Whole outputs against the files in `tests/golden`, so that no change to them goes unseen.
//! `UPDATE=1 cargo test` rewrites the files.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use regex_lite::Regex;

use crate::support::exporter::{Exporter, finish, swarmscope};
use crate::support::http::HttpServer;
use crate::support::manager::wire::task_status::State::{Completed, Running};
use crate::support::manager::wire::{Node, node};
use crate::support::manager::{Manager, SWARM, TOKEN, at};
use crate::support::nvml::{BUSY_NODE, Nvml};
use crate::support::{eventually, fixture, text, write};

/// Series whose values come from the clock or from the machine that runs the test.
const UNSTEADY_VALUES: &str = r"(?m)^((swarmscope_source_(last_success|duration)|node_time_seconds|process_|node_filesystem_(size|free|avail|files)|node_scrape_collector_duration|swarmscope_run_last_progress|swarmscope_gpu_reading_age)\w*(\{.*\})?) \S+$";
const UNSTEADY_LABELS: &str = r"(?m)^(node_uname_info|node_time_zone_offset_seconds|swarmscope_machine_info|swarmscope_build_info)\{.*$";

fn masked(text: &str, pattern: &str, mask: &str) -> String {
    Regex::new(pattern).unwrap().replace_all(text, mask).into_owned()
}

/// Waits until the output is the golden one, since sources are read in the background.
#[track_caller]
fn assert_golden(name: &str, output: impl Fn() -> String) {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden").join(name);
    if std::env::var_os("UPDATE").is_some() {
        write(&file, output());
    }
    let golden = std::fs::read_to_string(&file).unwrap();
    let describe = || {
        let output = output();
        let only_in = |one: &str, other: &str| {
            let lines = one.lines().filter(|line| !other.lines().any(|own| own == *line));
            lines.take(20).collect::<Vec<_>>().join("\n")
        };
        format!("{name}\nlost:\n{}\nnew:\n{}", only_in(&golden, &output), only_in(&output, &golden))
    };
    eventually(describe, || (output() == golden).then_some(()));
}

fn metrics(exporter: &Exporter) -> String {
    masked(&masked(&exporter.scrape().text, UNSTEADY_VALUES, "$1 *"), UNSTEADY_LABELS, "$1 *")
}

fn api(exporter: &Exporter, routes: &[&str]) -> String {
    let mut replies = String::new();
    for route in routes {
        let reply = exporter.request(&format!("GET {route}"), "");
        let kind = reply.headers.lines().find(|line| line.starts_with("content-type")).unwrap();
        let body = String::from_utf8(reply.body).unwrap().replace("},{", "},\n{");
        writeln!(replies, "GET {route}\n{} {kind}\n{body}\n", reply.status).unwrap();
    }
    masked(&replies, r#""(last_success|hostname)":("[^"]*"(,"cpus")|[\d.]+)"#, r#""$1":*$3"#)
}

#[test]
fn a_node_gives_its_golden_metrics_and_api() {
    // Counters stand still, and two GPUs with two links each show every kind of series.
    let state = masked(BUSY_NODE, r"\+\d+/s", "") + "[system]\ncount = 2\n[all]\nnvlinks = 2\n";
    let (nvml, empty) = (Nvml::new(&state), tempfile::tempdir().unwrap());
    let exporter = nvml.exporter(&[
        "--path.procfs",
        text(&fixture("host/proc")),
        "--path.sysfs",
        text(&fixture("host/sys")),
        "--path.rootfs",
        text(empty.path()),
        // A sandbox may refuse its system call.
        "--no-collector.timex",
        "--path.udev.data",
        text(empty.path()),
    ]);
    exporter.scrape_until(|metrics| metrics.count("swarmscope_gpu_sm_activity_ratio") == 2);
    assert_golden("node-metrics.txt", || metrics(&exporter));
    assert_golden("node-api.txt", || api(&exporter, &["/api/v1/hardware", "/api/v1/sources"]));
}

pub fn manager_with_a_straggler() -> Manager {
    let manager = Manager::start(None);
    let mut world = manager.world();
    for (id, lag) in [("a", 0), ("b", 1), ("c", 6)] {
        let platform = Some(node::Platform { hostname: format!("Node-{id}.lab") });
        world.nodes.push(Node { node_id: id.into(), platform, snapshot: None, updated_at: at(0) });
        for round in 0..4 {
            world.report(round, id, 4.0 - f64::from(round) + lag as f64 / 8.0);
            world.set_status(round, id, Completed, 10 * i64::from(round) + 3 + lag);
        }
        world.set_status(4, id, Running, 40);
    }
    drop(world);
    manager
}

/// A copy that was last written long ago.
fn old_file(folder: &Path, name: &str, content: &[u8]) -> PathBuf {
    let path = folder.join(name);
    write(&path, content);
    let long_ago = std::time::UNIX_EPOCH + std::time::Duration::from_secs(1_600_000_000);
    std::fs::File::open(&path).unwrap().set_modified(long_ago).unwrap();
    path
}

#[test]
fn a_hub_gives_its_golden_metrics_and_api() {
    let (manager, folder) = (manager_with_a_straggler(), tempfile::tempdir().unwrap());
    let rows = b"round,client,loss\n1,x,2\n1,y,4\n2,x,nan\n2,y,1\n";
    let rounds = old_file(folder.path(), "rounds.csv", rows);
    let recorded = |name: &str| std::fs::read(fixture(name)).unwrap();
    let log = old_file(folder.path(), "server.log", &recorded("flower/deploy-legacy-tap.log"));
    let dask = HttpServer::start(None, move |request| match &*request.path {
        "/json/counts.json" => (200, recorded("dask/counts_busy.json")),
        "/json/identity.json" => (200, recorded("dask/identity_condor_workers.json")),
        _ => (404, Vec::new()),
    });
    let mut command = manager.command(&["--sd.nodes-from=manta", "--sd.targets=gpu[1-2]"]);
    command.args(["--rounds.file", text(&rounds), "--flower.log", text(&log)]);
    command.args(["--dask.address", &dask.address]).env("MANTA_TOKEN", TOKEN);
    let exporter = Exporter::start(&mut command);
    exporter.scrape_until(|metrics| metrics.count("swarmscope_source_up") == 4);
    manager.wait_for_polls(2);
    assert_golden("hub-metrics.txt", || metrics(&exporter));
    let routes = [
        "/api/v1/runs",
        "/api/v1/nodes",
        "/api/v1/sources",
        "/api/v1/rounds",
        "/api/v1/rounds?format=csv",
        "/api/v1/rounds?run=rounds.csv&format=csv",
        &format!("/api/v1/curve?run={SWARM}&metric=loss"),
        "/api/v1/curve?run=none&metric=loss",
        "/sd",
        "/-/healthy",
        "/-/ready",
    ];
    assert_golden("hub-api.txt", || api(&exporter, &routes).replace(&dask.address, "DASK"));
}

fn files_below(folder: &Path) -> Vec<PathBuf> {
    let mut entries: Vec<_> = folder.read_dir().unwrap().map(|one| one.unwrap().path()).collect();
    entries.sort();
    let open = |path: PathBuf| if path.is_dir() { files_below(&path) } else { vec![path] };
    entries.into_iter().flat_map(open).collect()
}

/// Most of the bundle is committed as it is written, so git shows its changes.
#[test]
fn init_writes_the_golden_bundle() {
    let folder = tempfile::tempdir().unwrap();
    let flags = ["--manta.address=hub:50051", "--sd.targets=gpu[1-2]", "--rounds.file=/runs/a.csv"];
    let done = finish(swarmscope(&["init", text(folder.path())]).args(flags));
    assert_eq!(done.status, 0, "{}", done.stderr);
    let mut listing = String::new();
    for file in files_below(folder.path()) {
        let (name, content) =
            (file.strip_prefix(folder.path()).unwrap(), std::fs::read(&file).unwrap());
        let committed = std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join(name)).ok();
        let shown = match String::from_utf8(content) {
            Ok(own) if Some(own.as_bytes()) == committed.as_deref() => "as committed\n".to_owned(),
            Ok(own) if !name.ends_with("ca-certificates.crt") => {
                format!("\n{}", own.replace(text(folder.path()), "DIR"))
            }
            _ => "from this machine\n".to_owned(),
        };
        write!(listing, "==== {}: {shown}", name.display()).unwrap();
    }
    assert_golden("bundle.txt", || masked(&listing, r#"(?m)^    user: "\d+:\d+"\n"#, ""));
}

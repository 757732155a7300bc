//! Each remote source against a peer that hangs, resets, sends rubbish or never ends.

use std::os::unix::fs::PermissionsExt;

use crate::support::exporter::{Exporter, swarmscope};
use crate::support::http::HttpServer;
use crate::support::manager::{Manager, TOKEN};
use crate::support::proxy::{FAULTS, Fault, Proxy};
use crate::support::{fixture, text, write};

fn goes_down_and_recovers(exporter: &Exporter, source: &str, set_broken: impl Fn(bool)) {
    let up = format!("swarmscope_source_up source={source}");
    exporter.wait_for(&up, 1.0);
    set_broken(true);
    exporter.wait_for(&up, 0.0).assert("swarmscope_source_up source=host 1");
    set_broken(false);
    exporter.wait_for(&up, 1.0);
    assert!(exporter.peak_mib() < 100, "{} MiB", exporter.peak_mib());
    assert!(!exporter.log().contains("internal error"), "{}", exporter.log());
}

fn with_each_fault(test: impl Fn(Fault) + Sync) {
    std::thread::scope(|scope| {
        for fault in &FAULTS {
            scope.spawn(|| test(*fault));
        }
    });
}

fn through_a_proxy(source: &str, upstream: &str) {
    with_each_fault(|fault| {
        let proxy = Proxy::start(upstream.to_owned());
        let mut command = swarmscope(&[&format!("--{source}.address"), &proxy.address]);
        let exporter = Exporter::start(command.env("MANTA_TOKEN", TOKEN));
        // Cutting the connections fails a poll too, so the fault itself must fail a second one.
        let errors = format!("swarmscope_source_errors_total source={source}");
        goes_down_and_recovers(&exporter, source, |is_broken| {
            proxy.set(is_broken.then_some(fault));
            if is_broken {
                exporter.scrape_until(|metrics| metrics.get(&errors) >= Some(2.0));
            }
        });
    });
}

fn recorded(folder: &'static str, files: &'static [(&str, &str)]) -> HttpServer {
    HttpServer::start(None, move |request| {
        let (_, file) = files.iter().find(|(end, _)| request.path.ends_with(end)).unwrap();
        (200, std::fs::read(fixture(folder).join(file)).unwrap())
    })
}

#[test]
fn manta_recovers() {
    let manager = Manager::start(None);
    through_a_proxy("manta", &format!("127.0.0.1:{}", manager.port));
}

#[test]
fn manta_recovers_from_a_valid_list_that_never_ends() {
    let manager = Manager::start(None);
    let mut command = swarmscope(&[&format!("--manta.address=localhost:{}", manager.port)]);
    let exporter = Exporter::start(command.env("MANTA_TOKEN", TOKEN));
    goes_down_and_recovers(&exporter, "manta", |is_broken| {
        manager.world().lists_without_end = is_broken
    });
    assert!(exporter.log().contains("did not end within 100000 rows"));
}

#[test]
fn flower_recovers() {
    let files = &[
        ("runs", "list-runs.pb"),
        ("nodes", "list-nodes.pb"),
        ("logs", "deploy-legacy-tap.stream-logs.bin"),
    ];
    through_a_proxy("flower", &recorded("flower", files).address);
}

#[test]
fn dask_recovers() {
    let files = &[("counts.json", "counts_busy.json"), ("workers.html", "workers_busy.html")];
    through_a_proxy("dask", &recorded("dask", files).address);
}

#[test]
fn condor_recovers() {
    with_each_fault(|fault| {
        let folder = tempfile::tempdir().unwrap();
        let behaviour = folder.path().join("behaviour");
        write(&behaviour, "");
        let scripts = [
            ("condor_status", r#"[ "$3" != -schedd ] || echo '"s"'"#.to_owned()),
            ("condor_q", format!(". {}", text(&behaviour))),
        ];
        for (tool, script) in scripts {
            write(folder.path().join(tool), format!("#!/bin/sh\n{script}\n"));
            std::fs::set_permissions(folder.path().join(tool), PermissionsExt::from_mode(0o755))
                .unwrap();
        }
        let mut command = swarmscope(&["--condor.pool=localhost", "--condor.interval=1s"]);
        let exporter =
            Exporter::start(command.env("PATH", format!("{}:/usr/bin:/bin", text(folder.path()))));
        let script = match fault {
            Fault::Hang => "exec sleep 99",
            Fault::Reset => "kill -9 $$",
            Fault::Rubbish => "echo '<html>'",
            Fault::Endless => "exec yes ''",
        };
        goes_down_and_recovers(&exporter, "condor", |is_broken| {
            write(&behaviour, if is_broken { script } else { "" })
        });
    });
}

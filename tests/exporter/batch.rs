//! Dask and HTCondor where the real ones are not needed, and `swarmscope nodes`.

use serde_json::{Value, json};

use crate::discovery::targets;
use crate::support::exporter::{Exporter, finish, swarmscope};
use crate::support::fixture;
use crate::support::http::HttpServer;
use crate::support::manager::wire::task_status::State::Running;
use crate::support::manager::{Manager, TOKEN};

fn scheduler(
    workers_route: &'static str,
    file: &'static str,
    worker_host: &'static str,
) -> HttpServer {
    let recorded = |name: &str| std::fs::read_to_string(fixture("dask").join(name)).unwrap();
    HttpServer::start(None, move |request| match &*request.path {
        "/json/counts.json" => (200, recorded("counts_busy.json").into()),
        path if path == workers_route => {
            (200, recorded(file).replace("127.0.0.1", worker_host).into())
        }
        _ => (500, Vec::new()),
    })
}

#[test]
fn either_of_the_schedulers_lists_gives_workers_and_targets() {
    for (route, file) in [
        ("/info/main/workers.html", "workers_busy.html"),
        ("/json/identity.json", "identity_condor_workers.json"),
    ] {
        let server = scheduler(route, file, "127.0.0.1");
        let exporter = Exporter::start(&mut swarmscope(&[
            "--dask.address",
            &format!("http://{}/status", server.address),
        ]));
        exporter.wait_for("swarmscope_dask_workers", 2.0).assert(
            "swarmscope_dask_threads 2
             swarmscope_dask_tasks state=processing 4
             swarmscope_dask_tasks state=other 31
             swarmscope_dask_worker_memory_limit_bytes worker=HTCondorCluster-1 1997159792
             swarmscope_dask_cluster_workers absent",
        );
        let listed = exporter.request("GET /sd", "").body;
        assert_eq!(targets(&listed, "dask-scheduler"), [server.address]);
        assert_eq!(targets(&listed, "dask-worker"), ["127.0.0.1:44765", "127.0.0.1:37271"]);
    }
}

#[test]
fn a_worker_outside_the_allow_list_is_no_target() {
    let server = scheduler("/info/main/workers.html", "workers_busy.html", "elsewhere.invalid");
    let exporter =
        Exporter::start(&mut swarmscope(&["--dask.address", &server.address, "--sd.allow=gpu*"]));
    exporter
        .wait_for("swarmscope_dask_workers", 2.0)
        .assert("swarmscope_skipped_total reason=target_refused 1");
    assert!(targets(&exporter.request("GET /sd", "").body, "dask-worker").is_empty());
}

#[test]
fn a_wrong_address_and_missing_tools_get_their_remedies() {
    finish(&mut swarmscope(&["--dask.address=tcp://localhost:8786"])).assert_refused(&["8787"]);
    let done =
        finish(swarmscope(&["check", "--condor.pool=localhost"]).env("PATH", "/nonexistent"));
    assert!(
        done.status == 1 && done.stdout.contains("condor_status is not on PATH; install"),
        "{}",
        done.stdout
    );
}

#[test]
fn nodes_lists_a_managers_participants_with_their_task() {
    let manager = Manager::start(None);
    manager.world().set_status(0, "a", Running, 1);
    let printed = |format| {
        finish(manager.command(&["nodes", "--format", format]).env("MANTA_TOKEN", TOKEN)).stdout
    };
    assert_eq!(printed("table"), "participant  task\na            worker\n");
    let nodes: Value = serde_json::from_str(&printed("json")).unwrap();
    assert_eq!((&nodes[0]["participant"], &nodes[0]["task"]), (&json!("a"), &json!("worker")));
    finish(&mut swarmscope(&["nodes"])).assert_refused(&["--condor.pool"]);
}

//! Pods, on a tree of files and with a stand-in for the kubelet. `tests/kubernetes` has the real one.

use std::process::{Child, Stdio};

use tokio_stream::wrappers::UnixListenerStream;
use tonic::{Request, Response, Status};

use self::wire::pod_resources_lister_server::{PodResourcesLister, PodResourcesListerServer};
use self::wire::{Claim, ClaimedDevice, Container, Devices, ListRequest, Pod, PodList};
use crate::support::exporter::{finish, swarmscope};
use crate::support::node::{Node, expect};
use crate::support::text;

#[allow(dead_code)]
mod wire {
    tonic::include_proto!("v1");
}

const SOCKET: &str = "var/lib/kubelet/pod-resources/kubelet.sock";
const GPU: &str = "GPU-fa4e0000-0000-4000-8000-00000000000";

struct Kubelet(PodList);

#[tonic::async_trait]
impl PodResourcesLister for Kubelet {
    async fn list(&self, _: Request<ListRequest>) -> Result<Response<PodList>, Status> {
        Ok(Response::new(self.0.clone()))
    }
}

/// Serves until the runtime is dropped. Each pod's container `main` has one device.
fn start_kubelet(node: &Node, grants: &[(&str, &str, &str)]) -> tokio::runtime::Runtime {
    let pod = |&(name, resource, id): &(&str, &str, &str)| {
        let mut container = Container { name: "main".into(), ..Container::default() };
        if resource.contains('/') {
            container
                .devices
                .push(Devices { resource_name: resource.into(), ids: vec![id.into()] });
        } else {
            let device = ClaimedDevice { driver_name: resource.into(), device_name: id.into() };
            container.claims.push(Claim { devices: vec![device] });
        }
        Pod { name: name.into(), namespace: "ml".into(), containers: vec![container] }
    };
    let service =
        PodResourcesListerServer::new(Kubelet(PodList { pods: grants.iter().map(pod).collect() }));
    let (runtime, path) = (tokio::runtime::Runtime::new().unwrap(), node.path(SOCKET));
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    let listener = runtime.block_on(async { tokio::net::UnixListener::bind(path).unwrap() });
    let server = tonic::transport::Server::builder().add_service(service);
    runtime.spawn(server.serve_with_incoming(UnixListenerStream::new(listener)));
    runtime
}

/// A pod with the containers `main` and `sidecar`, whose processes are `number` and one more.
fn add_pod(node: &Node, name: &str, number: u32) {
    let folder = format!("kubepods.slice/kubepods-pod{number}_aa.slice");
    node.cgroup(&folder, &[("memory.max", "max\n"), ("memory.current", "90\n")]);
    std::fs::create_dir_all(node.path("var/log/containers")).unwrap();
    for (container, pid, limit) in [("main", number, "800"), ("sidecar", number + 1, "max")] {
        let (id, logs) = (format!("{pid:064}"), format!("/var/log/pods/ml_{name}_{number}-aa"));
        let own = format!("{folder}/cri-containerd-{id}.scope");
        node.process(pid, 0, &own);
        node.cgroup(&own, &[("memory.max", limit), ("memory.current", "40")]);
        let link = node.path(&format!("var/log/containers/{name}_ml_{container}-{id}.log"));
        std::os::unix::fs::symlink(format!("{logs}/{container}/0.log"), link).unwrap();
    }
}

struct Relay(Child);

impl Drop for Relay {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

#[test]
fn pods_have_their_names_containers_and_gpus_from_the_socket_and_through_a_relay() {
    let node = Node::new(
        "[gpu 0]\nprocs = 11:500\n[gpu 1]\nminor = 5\n[gpu 3]\nmig_mode = 1\nmig = 1:0:9:1:3g, 2:0:9:1:3g",
    );
    let names = ["busy", "sliced", "on-gke", "claimed", "on-mig", "network"];
    names.iter().zip(1..).for_each(|(name, at)| add_pod(&node, name, 10 * at));
    let _kubelet = start_kubelet(
        &node,
        &[
            ("sliced", "nvidia.com/gpu.shared", &format!("{GPU}1::3")),
            ("on-gke", "nvidia.com/gpu", "nvidia5/vgpu0"),
            ("claimed", "gpu.nvidia.com", "gpu-2"),
            ("on-mig", "nvidia.com/gpu", "nvidia3/gi2"),
            ("network", "nvidia.com/hostdev", "0000:10:00.0"),
            ("ended", "nvidia.com/gpu", &format!("{GPU}0")),
        ],
    );
    let (folder, socket) = (node.path("relay"), node.path(SOCKET));
    std::fs::create_dir(&folder).unwrap();
    let relay = swarmscope(&["relay", text(&folder), "--path.pod-resources", text(&socket)])
        .stderr(Stdio::null())
        .spawn();
    let _relay = Relay(relay.unwrap());

    for source in [socket, folder.join("pod-resources")] {
        let flags =
            ["--gpu.dcgm-names", "--node.name=gpu-7", "--path.pod-resources", text(&source)];
        let metrics = expect(
            &node.exporter_with(&flags),
            "job_info job_id=10-aa name=busy namespace=ml 1
             job_memory_limit_bytes absent
             job_container_memory_limit_bytes job_id=10-aa container=main 800
             job_container_memory_bytes job_id=10-aa container=sidecar 40
             job_gpu_info job_id=10-aa gpu=0 container=sidecar 1
             job_gpu_info job_id=20-aa gpu=1 container=main 1
             job_gpu_info job_id=30-aa gpu=1 1
             job_gpu_info job_id=40-aa gpu=2 1
             job_gpu_info job_id=50-aa gpu=3 1
             job_gpu_info job_id=60-aa absent
             skipped_total reason=unknown_gpu absent",
        );
        metrics.assert(
            "DCGM_FI_DEV_GPU_TEMP gpu=0 pod=busy namespace=ml container=sidecar Hostname=gpu-7 35
             DCGM_FI_DEV_GPU_TEMP gpu=2 pod=claimed container=main 35
             DCGM_FI_DEV_GPU_TEMP GPU_I_ID=2 pod=on-mig 35
             DCGM_FI_DEV_GPU_TEMP GPU_I_ID=1 pod=on-mig absent",
        );
        let mut gpus = metrics.labels("DCGM_FI_DEV_GPU_TEMP", "gpu");
        gpus.sort();
        assert_eq!(gpus, ["0", "1", "2", "3", "3"]);
    }
}

#[test]
fn check_says_what_cannot_be_learnt_about_the_pods() {
    let node = Node::new("");
    add_pod(&node, "trainer", 10);
    let done = finish(&mut node.command(&["check"]));
    assert_eq!(done.status, 0);
    assert!(
        done.stdout.contains("jobs         warning: GPUs that pods were given"),
        "{}",
        done.stdout
    );

    std::fs::remove_dir_all(node.path("var/log/containers")).unwrap();
    let done = finish(&mut node.command(&["check"]));
    assert_eq!(done.status, 1);
    assert!(done.stdout.contains("jobs         FAILED: the pods have no names"), "{}", done.stdout);
    assert!(!done.stdout.contains("jobs         ok"), "{}", done.stdout);
    expect(
        &node.exporter(),
        "skipped_total reason=unnamed_pods 1\nskipped_total reason=unreadable_pod_resources 1",
    );
}

#[test]
fn the_nodes_name_takes_the_place_of_the_pods() {
    let exporter =
        crate::support::exporter::Exporter::start(&mut swarmscope(&["--node.name=GPU-7.lab"]));
    exporter
        .scrape()
        .assert("node_uname_info nodename=GPU-7.lab 1\nswarmscope_machine_info host=gpu-7 1");
}

#[test]
fn an_init_container_puts_the_probe_only_in_a_folder_of_its_own() {
    let folder = tempfile::tempdir().unwrap();
    // A Service called swarmscope gives every pod in its namespace such variables.
    let copy = || {
        finish(
            swarmscope(&["probe", "--into", text(folder.path())]).env("SWARMSCOPE_PORT", "tcp://x"),
        )
    };
    assert_eq!([copy().status, copy().status], [0, 0]);
    assert!(folder.path().join("swarmscope_probe/pytorch/hooks.py").is_file());
    std::fs::write(folder.path().join("torch.py"), "").unwrap();
    assert!(copy().stderr.contains("it holds other files"));
}

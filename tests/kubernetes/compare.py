"""What run.sh runs in the emulated machine: compare.py FOLDER"""

import json
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

from harness import RIGS, eventually, get, parse_metrics

KUBELET = "http://127.0.0.1:10255"
MIB = 1 << 20
folder = Path(sys.argv[1])


def output(*command):
    return subprocess.check_output([str(part) for part in command], text=True).strip()


def set_gpus(extra=""):
    Path("/run/gpus.new").write_text(f"count = 8\n{extra}")
    Path("/run/gpus.new").rename("/run/gpus.state")


def running_pods():
    """The kubelet's pods by name, once all of them run."""
    pods = {one["metadata"]["name"]: one for one in json.loads(get(f"{KUBELET}/pods"))["items"]}
    statuses = [one["status"].get("containerStatuses", [{}]) for one in pods.values()]
    is_running = all("running" in one.get("state", {}) for own in statuses for one in own)
    was_killed = any(one.get("restartCount") for own in statuses for one in own)
    return len(pods) == len(list(folder.glob("pods/*"))) and is_running and was_killed and pods


def rows(name, *labels, **wanted):
    """The exporter's series of one family, as {label values: value}."""
    found = [(dict(pairs), value) for (own, pairs), value in scraped.items() if own == name]
    chosen = [(own, value) for own, value in found if wanted.items() <= own.items()]
    return {tuple(own.get(label) for label in labels): value for own, value in chosen}


def scrape():
    global scraped
    scraped, _ = parse_metrics(get(f"http://{exporter['status']['podIP']}:21900/metrics"))
    return scraped


def job_figure(name, job):
    return rows(f"swarmscope_job_{name}", job_id=job).get(())


def kubelets_figures():
    """Each pod's CPU seconds and working set."""
    pods = json.loads(get(f"{KUBELET}/stats/summary?only_cpu_and_memory=true"))["pods"]
    return {
        one["podRef"]["uid"]: (
            one["cpu"]["usageCoreNanoSeconds"] / 1e9,
            one["memory"]["workingSetBytes"],
        )
        for one in pods
        if "usageCoreNanoSeconds" in one.get("cpu", {})
    }


def compare_use():
    """The kubelet's figures are up to 30 s old, so its CPU time must lie between two of ours."""
    scrape()
    earlier = {uid: job_figure("cpu_seconds_total", uid) for uid in names}
    time.sleep(40)
    theirs = kubelets_figures()
    scrape()
    for uid, (_, name) in names.items():
        cpu, memory = job_figure("cpu_seconds_total", uid), job_figure("memory_bytes", uid)
        print(f"{name:24} CPU {cpu:6.2f} s, kubelet {theirs[uid][0]:6.2f};", end=" ")
        print(f"memory {memory / MIB:5.1f} MiB, kubelet {theirs[uid][1] / MIB:5.1f}")
        assert earlier[uid] - 0.001 <= theirs[uid][0] <= cpu + 0.001
        assert abs(memory - theirs[uid][1]) < MIB
    assert job_figure("memory_bytes", exporter["metadata"]["uid"]) < 32 * MIB


def compare_kills_and_limits():
    for pod in pods.values():
        states = [
            one["lastState"].get("terminated", {}) for one in pod["status"]["containerStatuses"]
        ]
        was_killed = any(one.get("reason") == "OOMKilled" for one in states)
        kills = job_figure("oom_kills_total", pod["metadata"]["uid"])
        assert (kills > 0) == was_killed == pod["metadata"]["name"].startswith("greedy"), (
            pod,
            kills,
        )
        limits = {
            one["name"]: one["resources"].get("limits", {}).get("memory")
            for one in pod["spec"]["containers"]
        }
        expected = {
            (name,): int(limit.removesuffix("Mi")) * MIB for name, limit in limits.items() if limit
        }
        assert (
            rows(
                "swarmscope_job_container_memory_limit_bytes",
                "container",
                job_id=pod["metadata"]["uid"],
            )
            == expected
        )
    print("OOM kills and the containers' limits are the kubelet's")


def compare_gpus():
    checkpoint = json.loads(
        Path("/var/lib/kubelet/device-plugins/kubelet_internal_checkpoint").read_text()
    )
    given = {
        (entry["PodUID"], entry["ContainerName"], uuid)
        for entry in checkpoint["Data"]["PodDeviceEntries"]
        for uuids in entry["DeviceIDs"].values()
        for uuid in uuids
    }
    assert len(given) == 3
    assert set(rows("swarmscope_job_gpu_info", "job_id", "container", "uuid")) == given
    labelled = {
        row
        for row in rows("DCGM_FI_DEV_GPU_UTIL", "namespace", "pod", "container", "UUID")
        if row[0]
    }
    assert labelled == {(*names[uid], container, uuid) for uid, container, uuid in given}

    uid, _, uuid = next(one for one in given if one[1] == "trainer")
    pids = output("pgrep", "-x", "dd").split()
    set_gpus(f"[gpu {uuid[-1]}]\nprocs = {pids[0]}:1000")
    eventually(
        lambda: (
            scrape()
            and rows("swarmscope_job_gpu_memory_bytes", job_id=uid, uuid=uuid) == {(): 1000}
        )
    )
    print("The 3 GPUs that were given are the kubelet's, and a process leads to its pod")


def check_the_pod_itself():
    assert set(rows("node_uname_info", "nodename")) == {("guest",)}
    assert not any(rows("node_filesystem_device_error", "mountpoint").values())
    Path("/dev/kmsg").write_text("NVRM: Xid (PCI:0000:12:00): 119, pid=1, name=python, Timeout\n")
    eventually(lambda: scrape() and rows("swarmscope_hardware_fault", gpu="2", part="119"))

    # Neither container may write to the runtime's socket, by any of the paths that lead to it.
    for status in exporter["status"]["containerStatuses"]:
        tasks = output("ctr", "--namespace=k8s.io", "tasks", "list")
        pid = re.search(rf"{status['containerID'].split('//')[1]}\s+(\d+)", tasks)[1]
        own = Path(f"/proc/{pid}/status").read_text()
        uid, gid, capabilities = (
            re.search(rf"{key}:\s+(\w+)", own)[1] for key in ("Uid", "Gid", "CapEff")
        )
        assert (uid, gid, int(capabilities, 16)) in [("65534", "65534", 0), ("0", "65534", 1 << 34)]
        sockets = [
            Path(f"/proc/{pid}/root{start}/run/containerd/containerd.sock")
            for start in ("", "/host")
        ]
        for socket in filter(Path.exists, sockets):
            found = socket.stat()
            assert uid != "0" and (found.st_uid, found.st_gid, found.st_mode & 0o002) == (0, 0, 0)
    print("The node has its own name, and an Xid in the kernel's log is a fault")


def compare_slurm():
    # With huge pages, this Slurm's sstat gives twice the memory that a job has allocated.
    Path("/sys/kernel/mm/transparent_hugepage/enabled").write_text("never")
    work = (
        "dd if=/dev/zero of=/dev/null bs=300M count=1; dd if=/dev/zero bs=64M count=1 | sleep 1000"
    )
    flags = [
        "--parsable",
        "--output=/dev/null",
        "--chdir=/",
        "--mem=200",
        "--gres=gpu:2",
        "--cpus-per-task=1",
    ]
    sbatch = ["setpriv", "--reuid=daemon", "--regid=nogroup", "--clear-groups", "sbatch", *flags]
    job = output(RIGS / "with_slurm.sh", *sbatch, "--wrap", work).split()[-1]
    eventually(
        lambda: (
            scrape()
            and job_figure("oom_kills_total", job)
            and job_figure("memory_bytes", job) > 64 * MIB
        ),
        300,
    )
    time.sleep(10)
    scrape()
    slurm = ["env", "SLURM_CONF=/run/slurm/slurm.conf"]
    details = output(*slurm, "scontrol", "show", "job", "--details", job)
    assert rows("swarmscope_job_info", "scheduler", "user", job_id=job) == {("slurm", "daemon"): 1}
    assert job_figure("memory_limit_bytes", job) == int(re.search(r"Mem=(\d+)", details)[1]) * MIB
    assert job_figure("cpu_limit_cores", job) == int(re.search(r"NumCPUs=(\d+)", details)[1])
    assert "IDX:0-1" in details and set(rows("swarmscope_job_gpu_info", "gpu", job_id=job)) == {
        ("0",),
        ("1",),
    }
    cpu, memory = output(
        *slurm, "sstat", "-nP", "--noconvert", "-o", "AveCPU,AveRSS", "-j", f"{job}.batch"
    ).split("|")
    ours = [
        job_figure(name, job) for name in ("cpu_seconds_total", "memory_bytes", "oom_kills_total")
    ]
    print(f"Slurm job {job}: CPU {ours[0]:.1f} s, sstat {cpu};", end=" ")
    print(f"memory {ours[1] / MIB:.0f} MiB, sstat {int(memory) / MIB:.0f}")
    assert ours[2] == 1 and abs(ours[1] - int(memory)) < 16 * MIB


set_gpus()
spec = json.loads((folder / "pods/swarmscope-node.json").read_text())["spec"]
output(
    "bash",
    "-c",
    'add_image "$@"',
    "-",
    spec["containers"][0]["image"],
    folder / "image",
    "swarmscope",
)
for manifest in folder.glob("pods/*"):
    shutil.copy(manifest, "/etc/kubernetes/manifests")
pods = eventually(running_pods, 600)
exporter = pods["swarmscope-node-guest"]
names = {one["metadata"]["uid"]: (one["metadata"]["namespace"], name) for name, one in pods.items()}
eventually(lambda: len(kubelets_figures()) == len(pods) and scrape(), 300)
# The pods' work ends, and the relay copies the last grant.
time.sleep(20)
scrape()
found = rows("swarmscope_job_info", "job_id", "namespace", "name")
assert {uid: (namespace, name) for uid, namespace, name in found} == names, found
compare_use()
compare_kills_and_limits()
compare_gpus()
check_the_pod_itself()
compare_slurm()
print("All agree.")

"""The Helm chart: on a real API server, and under the labels that the Prometheus Operator gives."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import dashboards
import pytest
from chart import CHART, EVERYTHING, EXAMPLE_JOB, TOOLS, render, set_flags
from cluster import named
from harness import BINARY, CURRENT_BIN, RIGS, eventually, free_port
from torch_lab import TORCH_BIN


def test_it_installs_and_its_pods_are_admitted_at_the_documented_levels():
    rig, script = RIGS / "kubernetes/with_apiserver.sh", Path(__file__).parent / "real_apiserver.py"
    path = f"{TOOLS}:{os.environ['PATH']}"
    subprocess.run([rig, sys.executable, script], env={**os.environ, "PATH": path}, check=True)


def test_no_container_can_reach_the_container_runtime():
    manifests = render(*EVERYTHING, "gpu.runtimeClassName=nvidia").values()
    pods = [
        one["spec"]["template"]["spec"] for one in manifests if "template" in one.get("spec", {})
    ]
    assert len(pods) == 3
    for pod in pods:
        assert not pod.get("hostNetwork") and pod["automountServiceAccountToken"] is False
        paths = {
            one["name"]: one["hostPath"]["path"] for one in pod["volumes"] if "hostPath" in one
        }
        for container in pod["containers"]:
            rights = {**pod["securityContext"], **container["securityContext"]}
            assert not rights.get("privileged") and rights["runAsGroup"] != 0
            assert rights["capabilities"]["drop"] == ["ALL"]
            assert rights["capabilities"].get("add", []) in ([], ["SYSLOG"])
            mounts = [one for one in container["volumeMounts"] if one["name"] in paths]
            assert all(one["readOnly"] for one in mounts)
            if rights["runAsUser"] == 0:
                assert [paths[one["name"]] for one in mounts] == ["/var/lib/kubelet/pod-resources"]


@pytest.mark.parametrize(
    ("setting", "message"),
    [("hub.enabled=true", "nothing to follow"), ("rule.enabled=true", "rule")],
)
def test_a_mistake_in_the_values_is_refused(setting, message):
    command = [TOOLS / "helm", "template", CHART, *set_flags([setting])]
    assert message in subprocess.run(command, capture_output=True, text=True).stderr


def write_rules(manifests, folder):
    rules = {
        name: one["spec"] for (kind, name), one in manifests.items() if kind == "PrometheusRule"
    }
    for name, spec in rules.items():
        (folder / f"{name}.yml").write_text(json.dumps(spec))
    return [str(folder / f"{name}.yml") for name in rules]


@pytest.mark.parametrize("job", ["node-exporter", "swarmscope"])
def test_the_rules_are_right_under_the_operators_labels(tmp_path, job):
    pod = 'job_id="u1"'
    names = 'scheduler="kubernetes",name="train-0",namespace="ml"'
    gpu = 'gpu="0",uuid="GPU-0"'
    series = {
        ("down", "up", ""): "1x4 0x60",
        ("gpu-1", "up", ""): "1x60",
        ("gpu-1", "swarmscope_gpu_utilization_ratio", gpu): "0x60",
        ("gpu-1", "swarmscope_job_gpu_info", f'{pod},{gpu},container="node"'): "1x60",
        ("gpu-1", "swarmscope_job_info", f"{pod},{names}"): "1x60",
        ("gpu-1", "swarmscope_job_oom_kills_total", pod): "0x39 1x20",
        ("gpu-1", "swarmscope_hardware_fault", 'fault="oom_kill"'): "_x40 1x15",
        ("gpu-1", "swarmscope_hardware_fault", f'fault="gpu_lost",{gpu}'): "_x30 1x30",
        ("gpu-1", "node_memory_MemAvailable_bytes", ""): "1x60",
        ("gpu-1", "node_memory_MemTotal_bytes", ""): "100x60",
    }  # fmt: skip
    firing = [
        'alertname="NodeDown",instance="down"',
        'alertname="GpuLost",instance="gpu-1"',
        'alertname="HostMemoryHigh",instance="gpu-1"',
        'alertname="JobGpuIdle",instance="gpu-1",namespace="ml",name="train-0"',
        'alertname="PodOomKill",instance="gpu-1",namespace="ml",name="train-0"',
    ]
    check = {
        "expr": 'count by (alertname, instance, namespace, name) (ALERTS{alertstate="firing"})',
        "eval_time": "45m",
        "exp_samples": [{"labels": f"{{{labels}}}", "value": 1} for labels in firing],
    }
    inputs = [
        {"series": f'{name}{{job="{job}",instance="{node}",{labels}}}', "values": values}
        for (node, name, labels), values in series.items()
    ]
    files = write_rules(render(*EVERYTHING, f"monitors.job={job}"), tmp_path)
    test = {"interval": "1m", "input_series": inputs, "promql_expr_test": [check]}
    (tmp_path / "cases.yml").write_text(json.dumps({"rule_files": files, "tests": [test]}))
    subprocess.run([CURRENT_BIN / "promtool", "test", "rules", tmp_path / "cases.yml"], check=True)
    assert not any("systemctl" in Path(file).read_text() for file in files)


def scrape_config(monitor, url, node):
    """What the operator makes of a PodMonitor, for one pod."""
    (endpoint,) = monitor["spec"]["podMetricsEndpoints"]

    def in_prometheus_words(rules):
        snake_case = lambda key: re.sub("[A-Z]", lambda letter: f"_{letter[0].lower()}", key)  # noqa: E731
        return [{snake_case(key): value for key, value in rule.items()} for rule in rules]

    labels = {"namespace": "monitoring", "pod": "swarmscope-x", "container": "swarmscope"}
    labels |= {"endpoint": "metrics", "__meta_kubernetes_pod_node_name": node}
    return {
        "job_name": f"monitoring/{monitor['metadata']['name']}",
        "honor_labels": endpoint["honorLabels"],
        "static_configs": [{"targets": [url.removeprefix("http://")], "labels": labels}],
        "relabel_configs": in_prometheus_words(endpoint["relabelings"]),
        "metric_relabel_configs": in_prometheus_words(endpoint.get("metricRelabelings", [])),
    }


def make_pod(root, pid):
    """The files of a pod whose container `node` has that process."""
    container = "a" * 64
    cgroup = f"kubepods/pod0a/{container}"
    files = {
        f"proc/{pid}/cgroup": f"0::/{cgroup}",
        "sys/fs/cgroup/kubepods/pod0a/memory.current": "9",
    }
    files |= {
        f"sys/fs/cgroup/{cgroup}/memory.{name}": size
        for name, size in [("current", "8"), ("max", "10")]
    }
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    (root / "var/log/containers").mkdir(parents=True)
    link = root / f"var/log/containers/train-0_ml_node-{container}.log"
    link.symlink_to("/var/log/pods/ml_train-0_0a/node/0.log")


def start_prometheus(lab, manifests, targets):
    configs = [scrape_config(manifests["PodMonitor", name], *one) for name, one in targets.items()]
    intervals = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config = {"global": intervals, "scrape_configs": configs}
    config["rule_files"] = write_rules(manifests, lab.folder)
    (lab.folder / "prometheus.yml").write_text(json.dumps(config))
    return lab.prometheus(lab.folder, program=CURRENT_BIN / "prometheus")


def test_the_dashboard_and_dcgms_series_name_the_pod_that_holds_a_gpu(lab):
    root = lab.folder / "node"
    make_pod(root, 4242)
    paths = [f"--path.rootfs={root}", f"--path.procfs={root}/proc", f"--path.sysfs={root}/sys"]
    url = lab.swarmscope(*paths, "--no-collector.host", "--gpu.dcgm-names", env=lab.gpus())
    prometheus = start_prometheus(lab, render(*EVERYTHING), {"swarmscope-node": (url, "gpu-1")})
    held = 'DCGM_FI_DEV_GPU_UTIL{pod!=""}'
    found = eventually(
        lambda: prometheus.table(held, "instance", "gpu", "namespace", "pod", "container")
    )
    assert found == {("gpu-1", "0", "ml", "train-0", "node"): 97}
    for title, value in [("Who holds each GPU", 0.97), ("Memory against the limit", 0.8)]:
        (target,) = dashboards.titled("jobs", title)[0]["targets"]
        (row,) = eventually(lambda target=target: dashboards.answer(prometheus, target))
        assert (row["metric"]["job_id"], row["metric"]["user"]) == ("train-0", "ml")
        assert float((row.get("value") or row["values"][-1])[1]) == value


def test_the_example_job_gets_the_probe_and_its_ranks_match_their_node(lab):
    """Each rank has a pod's own host name and process ids, and only what the manifest gives it."""
    spec = EXAMPLE_JOB["spec"]["template"]["spec"]
    here = lambda text: text.replace("/swarmscope/", f"{lab.folder}/")  # noqa: E731
    subprocess.run([BINARY, *map(here, spec["initContainers"][0]["args"])], check=True)
    variables = {one["name"]: here(one["value"]) for one in spec["containers"][0]["env"]}
    ranks = Path(variables["SWARMSCOPE_RANKS_DIR"])
    ranks.mkdir()
    variables |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port()), "WORLD_SIZE": "2"}
    for rank in "01":
        pod = [
            "unshare",
            "--pid",
            "--fork",
            "--kill-child",
            "--mount-proc",
            *named(f"train-node-0-{rank}"),
        ]
        job = [
            TORCH_BIN / "python",
            RIGS / "ddp_job.py",
            *"--steps 100000 --fault data --rank 1 --delay 0.3".split(),
        ]
        own = {"RANK": rank, "LOCAL_RANK": "0", "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
        lab.start(*pod, *job, env=variables | own)

    only_ranks = [f"--no-collector.{name}" for name in ("host", "gpu", "jobs")]
    hub = lab.swarmscope(*only_ranks, f"--ranks.dir={ranks}", "--ranks.all-machines")
    node = lab.swarmscope("--node.name=gpu-1")
    targets = {"swarmscope-node": (node, "gpu-1"), "swarmscope-hub": (hub, "gpu-1")}
    prometheus = start_prometheus(lab, render(*EVERYTHING), targets)
    matched = "swarmscope:participant:machine == 1"
    found = eventually(
        lambda: len(rows := prometheus.table(matched, "hostname", "machine")) == 2 and rows
    )
    assert sorted((pod, machine.split("@")[0]) for pod, machine in found) == [
        ("train-node-0-0", "gpu-1"),
        ("train-node-0-1", "gpu-1"),
    ]
    cpus = eventually(lambda: prometheus.table("node:node_num_cpu:sum", "node"))
    assert cpus == {"gpu-1": os.cpu_count()}

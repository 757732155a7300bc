"""What test_chart.py runs beside a real API server."""

import json
import subprocess

from chart import CHART, EVERYTHING, EXAMPLE_JOB, pod_of, set_flags


def run(*command, manifest=None):
    text = manifest and json.dumps(manifest)
    return subprocess.run(command, input=text, capture_output=True, text=True)


def succeed(*command, manifest=None):
    done = run(*command, manifest=manifest)
    assert done.returncode == 0, done.stderr
    return done.stdout


def create(manifest):
    succeed("kubectl", "create", "-f", "-", manifest=manifest)


def install(*settings):
    flags = ["--install", "--namespace=privileged", *set_flags(settings)]
    return run("helm", "upgrade", "swarmscope", CHART, *flags)


def workloads():
    listed = succeed("kubectl", "get", "daemonsets,deployments", "-n", "privileged", "-o", "json")
    return {one["metadata"]["name"]: one for one in json.loads(listed)["items"]}


def levels_that_admit(workload):
    def is_admitted(level):
        pod = pod_of(workload, level)
        done = run("kubectl", "create", "--dry-run=server", "-f", "-", manifest=pod)
        assert done.returncode == 0 or "violates PodSecurity" in done.stderr, done.stderr
        return done.returncode == 0

    return [level for level in LEVELS if is_admitted(level)]


def add_operators_kind(kind):
    """Only the kind's name. The operator's own schemas are not at hand."""
    plural, schema = f"{kind.lower()}s", {"type": "object"}
    schema["x-kubernetes-preserve-unknown-fields"] = True
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    name = f"{plural}.monitoring.coreos.com"
    spec = {"group": "monitoring.coreos.com", "scope": "Namespaced", "versions": [version]}
    create(
        {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": name},
            "spec": {**spec, "names": {"kind": kind, "plural": plural}},
        }
    )
    succeed("kubectl", "wait", "--for=condition=Established", "--timeout=120s", f"crd/{name}")


LEVELS = ["privileged", "baseline", "restricted"]
for level in LEVELS:
    labels = {"pod-security.kubernetes.io/enforce": level}
    create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": level, "labels": labels}})

# With its defaults, on a cluster that has neither the operator nor GPUs.
assert (done := install()).returncode == 0, done.stderr
assert list(workloads()) == ["swarmscope-node"]
assert levels_that_admit(workloads()["swarmscope-node"]) == ["privileged"]

for kind in ("PodMonitor", "PrometheusRule"):
    add_operators_kind(kind)
runtime = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "handler": "nvidia"}
create({**runtime, "metadata": {"name": "nvidia"}})
succeed("sh", "-c", 'rm -rf "$KUBECACHEDIR"')
assert (done := install(*EVERYTHING)).returncode == 0, done.stderr
found = workloads()
assert {name: levels_that_admit(one) for name, one in found.items()} == {
    "swarmscope-gpu": ["privileged"],
    "swarmscope-node": ["privileged"],
    "swarmscope-hub": LEVELS,
}
assert found["swarmscope-gpu"]["spec"]["template"]["spec"]["runtimeClassName"] == "nvidia"
assert "baseline" in levels_that_admit(EXAMPLE_JOB)
for kind, label, count in [
    ("podmonitors", "release=kube-prometheus-stack", 2),
    ("prometheusrules", "release=kube-prometheus-stack", 5),
    ("configmaps", "grafana_dashboard=1", 7),
]:
    names = succeed("kubectl", "get", kind, "-n", "privileged", "-l", label, "-o", "name")
    assert len(names.split()) == count, names

# Beside the stack's own exporter, each node would count twice.
theirs = {"name": "theirs", "labels": {"app.kubernetes.io/name": "prometheus-node-exporter"}}
create({**found["swarmscope-node"], "metadata": theirs})
assert "nodeExporter.enabled=false" in install(*EVERYTHING).stderr
assert (done := install(*EVERYTHING, "monitors.job=swarmscope")).returncode == 0, done.stderr

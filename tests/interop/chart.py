"""Renders the Helm chart, and makes Pods of its templates as a controller would."""

import subprocess

import yaml
from harness import ROOT

CHART = ROOT / "charts/swarmscope"
TOOLS = ROOT / "target/interop/kubernetes/bin"
EXAMPLE_JOB = yaml.safe_load((CHART / "examples/training-job.yaml").read_text())
EVERYTHING = [
    *("monitors.enabled=true", "rules.enabled=true", "dashboards.enabled=true"),
    *("hub.enabled=true", "hub.runsClaim=runs", "hub.ranksClaim=ranks"),
    *("hub.manta.address=manager:50051", "hub.manta.tokenSecret=manta"),
]


def set_flags(settings):
    return [f"--set={setting}" for setting in settings]


def render(*settings):
    """Returns {(kind, name): manifest}."""
    command = [TOOLS / "helm", "template", "swarmscope", CHART, *set_flags(settings)]
    manifests = filter(None, yaml.safe_load_all(subprocess.check_output(command)))
    return {(one["kind"], one["metadata"]["name"]): one for one in manifests}


def pod_of(workload, namespace):
    template = workload["spec"]["template"]
    names = {"name": workload["metadata"]["name"], "namespace": namespace}
    metadata = {**template.get("metadata", {}), **names}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}

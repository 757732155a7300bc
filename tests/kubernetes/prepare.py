"""Writes an image's files and the pods' manifests for compare.py: prepare.py BINARY FOLDER"""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

from chart import EXAMPLE_JOB, pod_of, render
from harness import RIGS

binary, folder = map(Path, sys.argv[1:])
image = folder / "image"
for library in re.findall(r"/\S+", subprocess.check_output(["ldd", binary], text=True)):
    (image / library[1:]).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(library, image / library[1:])
(image / "bin").mkdir()
shutil.copy(binary, image / "bin/swarmscope")
# NVIDIA's container runtime would put the real one there.
nvml = image / "lib/x86_64-linux-gnu/libnvidia-ml.so.1"
subprocess.run(["cc", "-O2", "-shared", "-fPIC", "-o", nvml, RIGS / "fake_nvml.c"], check=True)


def container(name, script, **limits):
    limits = {key.replace("gpus", "nvidia.com/gpu"): value for key, value in limits.items()}
    command = ["sh", "-c", f"{script}; exec sleep 1000d"]
    return {
        "name": name,
        "image": "busybox:local",
        "command": command,
        "resources": {"limits": limits},
    }


def pod(name, namespace, *containers, **spec):
    metadata = {"name": name, "namespace": namespace}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": metadata,
        "spec": {"containers": containers, **spec},
    }


WORK = "i=0; while [ $i -lt 30000 ]; do i=$((i + 1)); done; "
WORK += "(dd if=/dev/zero bs=40M count=1 | sleep 1000d) & true"
KILLED_ONCE = (
    "[ -e /dev/shm/once ] || { touch /dev/shm/once; dd if=/dev/zero of=/dev/null bs=200M count=1; }"
)
example = EXAMPLE_JOB["spec"]["template"]["spec"]
with_probe = container("node", "test -r $PYTHONPATH/swarmscope_probe/session.py || exit 1")
with_probe |= {"env": example["containers"][0]["env"], "securityContext": {"runAsUser": 1000}}
with_probe["volumeMounts"] = example["containers"][0]["volumeMounts"][:1]
stand_in = ["nodes.env[0].name=FAKE_NVML_STATE", "nodes.env[0].value=/host/run/gpus.state"]
exporter = pod_of(
    render("gpu.dcgmNames=true", *stand_in)["DaemonSet", "swarmscope-node"], "monitoring"
)
pods = [
    exporter,
    pod(
        "train",
        "ml",
        container("trainer", WORK, cpu="500m", memory="96Mi", gpus=2),
        container("sidecar", "true"),
    ),
    pod("notebook", "lab", container("jupyter", "true", cpu="1", memory="64Mi", gpus=1)),
    pod("greedy", "ml", container("loader", KILLED_ONCE, memory="64Mi")),
    pod(
        "probed",
        "ml",
        with_probe,
        initContainers=example["initContainers"],
        volumes=example["volumes"][:1],
    ),
]
(folder / "pods").mkdir()
for one in pods:
    (folder / "pods" / f"{one['metadata']['name']}.json").write_text(json.dumps(one))

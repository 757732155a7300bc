"""The Compose stack on a real engine. test_deploy.py runs this inside with_docker.sh."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
from harness import BINARY, ROOT, TOKEN, Lab, Prometheus, eventually, get  # noqa: E402

PROMETHEUS = Prometheus(9090)


def output(*command, **options):
    return subprocess.check_output([str(part) for part in command], text=True, **options)


def compose(*arguments, folder=ROOT, **variables):
    return output("docker-compose", *arguments, cwd=folder, env={**os.environ, **variables})


def up(**options):
    # A host's root is a shared mount under systemd, which the stack's `rslave` needs.
    output("mount", "--make-rshared", "/")
    compose("up", "--wait", "--wait-timeout=90", "--no-build", "--pull=never", **options)


def build(folder):
    image = ["docker", "build", "--network=none", "-t", "swarmscope:local", folder]
    subprocess.run(image, check=True, env={**os.environ, "DOCKER_BUILDKIT": "0"})


def check_the_checkouts_stack(lab):
    build(ROOT)
    up(SWARMSCOPE_COMMAND="demo")
    eventually(lambda: PROMETHEUS.table("up", "instance") == {"127.0.0.1:21900": 1})
    rules = [rule for group in PROMETHEUS.api("rules")["groups"] for rule in group["rules"]]
    shipped = "".join(file.read_text() for file in (ROOT / "prometheus/rules").glob("*.yml"))
    assert len(rules) == shipped.count("- alert:") + shipped.count("- record:")
    (demo_run,) = eventually(lambda: PROMETHEUS.table("swarmscope_run_round", "run"))
    scraped_at = time.time()

    listening = {line.split()[3] for line in output("ss", "-Hltn").splitlines()}
    assert {"127.0.0.1:21900", "127.0.0.1:9090", "127.0.0.1:3000"} <= listening
    assert all(address.startswith("127.0.0.1:") for address in listening), listening
    assert compose("exec", "-T", "swarmscope", "busybox", "id", "-u").strip() == "65534"
    assert list(PROMETHEUS.table("node_uname_info", "nodename")) == [socket.gethostname()]
    root = os.statvfs("/")
    sizes = PROMETHEUS.table("node_filesystem_size_bytes", "mountpoint")
    assert sizes["/"] == root.f_blocks * root.f_frsize

    compose("down")
    address, truth = lab.manager()
    up(SWARMSCOPE_MANTA_ADDRESS=address, MANTA_TOKEN=TOKEN)
    eventually(lambda: truth()["swarm_id"] in PROMETHEUS.table("swarmscope_run_round", "run"))
    kept = PROMETHEUS.api("query", query="swarmscope_run_round", time=scraped_at)["result"]
    assert [row["metric"]["run"] for row in kept] == [demo_run]
    compose("down", "--volumes")

    files = ["-f", "docker-compose.yml", "-f", "docker-compose.gpu.yml"]
    merged = json.loads(compose(*files, "config", "--format=json"))["services"]["swarmscope"]
    assert merged["deploy"]["resources"]["reservations"]["devices"][0]["driver"] == "nvidia"


def check_the_stack_from_init(lab):
    address, _ = lab.manager()
    token = lab.folder / "keys/token"
    token.parent.mkdir()
    token.write_text(TOKEN)
    folder = lab.folder / "bundle"
    output(BINARY, "init", folder, "--manta.address", address, "--manta.token-file", token)
    build(folder / "image")
    up(folder=folder)
    eventually(lambda: "swarmscope_round_value" in get("http://127.0.0.1:21900/metrics"))
    eventually(lambda: PROMETHEUS.table("up", "instance") == {"127.0.0.1:21900": 1})
    compose("down", "--volumes", folder=folder)


with tempfile.TemporaryDirectory() as scratch:
    output(Path(__file__).with_name("stand_in_images.sh"))
    lab = Lab(Path(scratch))
    try:
        check_the_checkouts_stack(lab)
        check_the_stack_from_init(lab)
    finally:
        lab.close()

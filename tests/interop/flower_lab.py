"""A real SuperLink and an app from tests/rigs, with every call home switched off."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import FLOWER_BIN, RIGS, ROOT, eventually, get

ADDRESS = "127.0.0.1:8000"
NOWHERE = "127.0.0.1:9"
SIMULATION = "num-supernodes=4 client-resources-num-cpus=1 init-args-num-cpus=2"


def offline_environment(home):
    """Switches off Flower's and Ray's calls home. Ray needs a short path for its sockets."""
    # Without this file, Ray asks the cloud providers' metadata services where it is.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    return {
        **dict.fromkeys(["HOME", "FLWR_HOME", "RAY_TMPDIR", "TMPDIR"], str(home)),
        "PATH": f"{FLOWER_BIN}:{os.environ['PATH']}",
        "OMP_NUM_THREADS": "1",
        "FLWR_TELEMETRY_ENABLED": "0",
        "FLWR_DISABLE_UPDATE_CHECK": "1",
        "FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION": "1",
        "FLWR_SUPERGRID_API_URL": f"http://{NOWHERE}",
        "FLWR_SUPERGRID_ADDRESS": NOWHERE,
        # Ray would put its workers, whose lag is measured, behind its other processes.
        "RAY_worker_niceness": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": f"http://{NOWHERE}/",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }


class Flower:
    def __init__(self, lab, simulation, app="flower_app"):
        self.lab, self.simulation = lab, simulation
        self.work = Path(tempfile.mkdtemp(prefix="fl"))
        self.app = shutil.copytree(RIGS / app, self.work / "app")
        shutil.copy(ROOT / "python/swarmscope_flower.py", self.app / "demo")
        (self.work / "config.toml").write_text(
            '[superlink]\ndefault = "lab"\n'
            f'[superlink.lab]\naddress = "{ADDRESS}"\ninsecure = true\n'
        )
        self.env = offline_environment(self.work)
        mode = ["--simulation"] if simulation else []
        self.start("flower-superlink", *mode, "--port=8000", f"--database={self.work}/state.db")
        eventually(lambda: get(f"http://{ADDRESS}/health") is not None)

    def start(self, program, *arguments):
        command = [FLOWER_BIN / program, "--insecure", "--host=127.0.0.1", *arguments]
        return self.lab.start(*command, env=self.env, cwd=self.work, start_new_session=True)

    def add_supernode(self, partition, superlink=ADDRESS):
        config = f"--node-config=partition-id={partition}"
        return self.start(
            "flower-supernode", f"--superlink={superlink}", f"--port={9094 + partition}", config
        )

    def log(self, run):
        command = [FLOWER_BIN / "flwr", "log", run, "lab", "--show"]
        return subprocess.check_output(command, env={**os.environ, **self.env}, text=True)

    def submit(self, config, resources=SIMULATION):
        """Returns the run's id, and the file where the server records the true values."""
        truth = Path(tempfile.mktemp(dir=self.work))
        federation = ["--federation-config", resources] if self.simulation else []
        command = [FLOWER_BIN / "flwr", "run", self.app, "lab", "--format=json", *federation]
        command += ["-c", f'truth="{truth}" {config}']
        reply = subprocess.check_output(command, env={**os.environ, **self.env})
        return str(json.loads(reply)["run-id"]), truth


def flat(prefix, metrics):
    for key, value in metrics.items():
        if isinstance(value, list):
            yield from flat(f"{prefix}/{key}", dict(enumerate(value)))
        else:
            yield f"{prefix}/{key}", value


def assert_equals_truth(prometheus, run, truth):
    """Waits for the run to complete, then compares it with what the server recorded."""
    own = f'{{run="{run}"}}'
    done = f'swarmscope_run_state{{run="{run}", state=~"completed|failed"}}'
    assert list(eventually(lambda: prometheus.table(done, "state"), seconds=400)) == ["completed"]
    curves, counts, clients = {}, {}, {}
    for row in map(json.loads, truth.read_text().splitlines()):
        number, phase = str(row["round"]), row["phase"]
        curves |= {(number, name): v for name, v in flat(phase, row.get("metrics", {}))}
        if "results" in row:
            counts[number, phase, "succeeded"] = row["results"]
            counts[number, phase, "failed"] = row["failures"]
            counts[number, phase, "sampled"] = row["results"] + row["failures"]
        for node, metrics in row.get("clients", {}).items():
            clients |= {(node, name.replace("-", "_")): v for name, v in flat(phase, metrics)}

    exact = {"rel": 0, "abs": 0, "nan_ok": True}
    got = prometheus.table(f"swarmscope_round_value{own}", "round", "metric")
    assert got == pytest.approx(curves, **exact)
    assert prometheus.table(f"swarmscope_round_clients{own}", "round", "phase", "outcome") == counts
    got = prometheus.table(f"swarmscope_participant_value{own}", "participant", "metric")
    assert {(node, name.replace("-", "_")): v for (node, name), v in got.items()} == pytest.approx(
        clients, **exact
    )
    assert list(
        prometheus.table(f"swarmscope_participant_failures_total{own}", "run").values()
    ) == [1]
    traffic = prometheus.table(
        f"swarmscope_participant_bytes_total{own}", "participant", "direction"
    )
    assert len(traffic) == 2 * len({node for node, _ in clients}) and min(traffic.values()) > 0

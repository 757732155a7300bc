"""A small training cluster on one machine: named nodes with stand-in GPUs, and `why` on top."""

import json
import subprocess

from harness import BINARY, UNSHARE

WATTS = 600
GPUS = 2
HOT = "throttle = 0x44\nviolation_ns.1 = 0+700000000/s\n"


def named(hostname):
    """Put before a command, to run it under its own host name."""
    return [*UNSHARE, "--uts", "sh", "-c", 'hostname "$0" && exec "$@"', hostname]


def node(lab, hostname, *arguments, state="", port=None):
    """Starts an exporter under its own host name, and returns its address."""
    gpus = f"[system]\ncount = {GPUS}\n[all]\nenergy_mj = 0+{WATTS * 1000}/s\n{state}"
    # Without the stand-in's second process on GPU 0, and its power reading, which must not be used.
    gpus += "power_mw = 1000\n[gpu 0]\nprocs = 4242:1000\n"
    url = lab.swarmscope(
        *arguments, env=lab.gpus(gpus, hostname), wrapper=named(hostname), port=port
    )
    return url.removeprefix("http://")


def why(store, *arguments):
    command = [BINARY, "why", "--prometheus.address", store.url, *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout) if "--format=json" in arguments else done.stdout


def causes(store):
    stragglers = why(store, "--format=json")["stragglers"]
    return {one["hostname"]: one["causes"] for one in stragglers}

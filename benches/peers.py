"""swarmscope beside each peer, on the same input in the same run."""

import json
import math
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import inputs
import node_exporter
import tensorboard_data_server
from harness import Lab, eventually, free_port, get
from measure import (
    ONLY_SOURCES,
    Exporter,
    cpu_seconds,
    judge,
    peak_mib,
    ratio,
    swarmscope,
    wait_for_log,
)

HERE = Path(__file__).parent
# nvitop-exporter looks up a route to a private address even when it is given a host name.
NVITOP = "import nvitop_exporter.cli as cli; cli.get_ip_address = lambda: '127.0.0.1'; cli.main()"


def costs(exporters: dict[str, Exporter], scrapes: int, gap: float = 0) -> list[float]:
    """CPU seconds a scrape, with background work: the median of five batches."""
    batches: dict[str, list[float]] = {name: [] for name in exporters}
    # Spaced scrapes run side by side, so that each process is charged for the same time.
    turns = [exporters] if gap else [{name: one} for name, one in exporters.items()]
    for _ in range(5):
        for turn in turns:
            before, started = [cpu_seconds(one.process) for one in turn.values()], time.monotonic()
            for count in range(1, scrapes + 1):
                for place, exporter in enumerate(turn.values(), 1):
                    exporter.scrape()
                    # Evenly spread, so that no exporter finds the kernel's caches warm.
                    if gap:
                        due = started + (count - 1 + place / len(turn)) * gap
                        time.sleep(max(0, due - time.monotonic()))
            for (name, exporter), earlier in zip(turn.items(), before, strict=True):
                batches[name].append((cpu_seconds(exporter.process) - earlier) / scrapes)
    for name, one in exporters.items():
        cost, memory = median(batches[name]) * 1e6, peak_mib(one.process)
        size = f"{one.count()} series, {len(one.scrape()) / 1024:.1f} KiB sent"
        print(f"  {name:16} {cost:7.0f} us {memory:5.1f} MiB, {size}")
    return [median(batch) for batch in batches.values()]


def evict(program: Path) -> None:
    """As after a boot. A file that was just written is mapped in larger pieces, all resident."""
    with open(program, "rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def against_node_exporter(lab: Lab, flags: list[str], scrapes: int) -> float:
    """Returns our cost when scrapes are back to back. Without flags, ours has its defaults."""
    current, old = (f"127.0.0.1:{free_port()}" for _ in range(2))
    commands = {"node_exporter": (node_exporter.command(current, *flags), current)}
    if not flags:
        commands["Debian 12's"] = ([node_exporter.DEBIAN_12, f"--web.listen-address={old}"], old)
    for program in (*(command[0] for command, _ in commands.values()), lab.binary):
        evict(program)
    peers = {name: Exporter(lab.start(*one), address) for name, (one, address) in commands.items()}
    ours = swarmscope(
        lab, *(["--no-collector.gpu", "--no-collector.jobs"] if flags else []), *flags
    )
    assert ours.count("node_") >= peers["node_exporter"].count(
        "node_(?!exporter|filesystem_purgeable)"
    )
    # Each batch spans one cycle of the collectors that are read in the background.
    own, *theirs = costs({"swarmscope": ours, **peers}, 10, gap=1)
    for (name, peer), cost in zip(peers.items(), theirs, strict=True):
        ratio(f"less CPU than {name} with scrapes 1 s apart", cost, own, must=8, aim=15)
        ratio(f"less memory than {name}", peak_mib(peer.process), peak_mib(ours.process), must=2)
    own, cost, *_ = costs({"swarmscope": ours, **peers}, scrapes)
    print(f"  less CPU with scrapes back to back: {cost / own:.1f}x")
    return own


def host(lab: Lab) -> None:
    """a host scrape on this machine"""
    own = against_node_exporter(lab, [], 100)
    subprocess.run(["cc", "-O2", "-o", lab.folder / "floor", HERE / "floor.c"], check=True)
    floor = float(subprocess.check_output(lab.folder / "floor"))
    print(f"  {own / floor:.1f}x the {floor * 1e6:.0f} us of only reading the main files")


def host256(lab: Lab) -> None:
    """a host scrape on a tree with 256 CPUs, and files for every collector"""
    against_node_exporter(lab, inputs.host_tree(lab.folder, 256), 5)


def gpu(lab: Lab) -> None:
    """eight stand-in GPUs and the host, scraped each second"""
    lspci = lab.folder / "lspci"
    lspci.write_text("#!/bin/sh\necho '01:00.0 3D controller: NVIDIA Corporation GH100'\n")
    lspci.chmod(0o755)
    env = {**lab.gpus(), "PATH": f"{lab.folder}:{os.environ['PATH']}"}
    (lab.folder / "libnvidia-ml.so").symlink_to("libnvidia-ml.so.1")
    exporters = {"swarmscope": swarmscope(lab, env=env)}
    for name, command in {
        "nvitop-exporter": [sys.executable, "-c", NVITOP, "--hostname", "node"],
        "all-smi": ["all-smi", "api"],
    }.items():
        process = lab.start(*command, "--interval", 1, "--port", port := free_port(), env=env)
        exporters[name] = Exporter(process, f"127.0.0.1:{port}")
    for exporter in exporters.values():
        eventually(lambda one=exporter: one.count(".*gpu_utilization.*GPU-") >= 8)
    own, nvitop, all_smi = costs(exporters, 10, gap=1)
    ratio("less CPU than nvitop-exporter", nvitop, own, must=10, aim=25)
    ratio("less CPU than all-smi", all_smi, own, must=1, aim=3)


def manta(lab: Lab) -> None:
    """the first read of 100 nodes and 1,000 rounds, and each further round"""
    address, truth = lab.manager("--nodes 100 --rounds 1000")
    command = [sys.executable, HERE / "manta_sdk.py", address.split(":")[1], truth()["swarm_id"]]
    peer = json.loads(subprocess.check_output(command).splitlines()[-1])
    # From its start, with the task statuses that the peer does not read, and with one scrape.
    ours = swarmscope(lab, *ONLY_SOURCES, "--manta.address", address)
    wait_for_log(ours.process, "manta: up", 600)
    ours.scrape()
    own, memory = cpu_seconds(ours.process), peak_mib(ours.process)
    rounds = json.loads(get(f"http://{ours.address}/api/v1/rounds"))
    pairs = zip(rounds, peer["losses"], strict=True)
    assert all(math.isclose(row["values"]["loss"], loss) for row, loss in pairs)
    print(f"  swarmscope {own:.2f} s, the SDK with polars {peer['cpu_seconds']:.1f} s")
    ratio("less CPU", peer["cpu_seconds"], own, must=30, aim=50)
    judge("memory", memory, memory < 40, "must be under 40", " MiB")
    short, long = (result_bytes_a_round(lab, history) for history in (10, 1000))
    print(f"  result bytes a round: {short:.0f} after 10 rounds, {long:.0f} after 1,000")
    judge("growth", long / short, long < 1.2 * short, "must not grow")


def result_bytes_a_round(lab: Lab, history: int) -> float:
    lab.stop_all()
    flags = f"--nodes 100 --rounds {history} --live-rounds 900 --latest-statuses-only"
    address, truth = lab.manager(flags)
    wait_for_log(swarmscope(lab, "--manta.address", address).process, "manta: up", 600)

    def bytes_at(round_: int) -> int:
        state = eventually(lambda: (now := truth())["iteration"] >= round_ and now)
        return sum(call["bytes"] for name, call in state["rpc"].items() if name.endswith("Results"))

    first = truth()["iteration"] + 3
    earlier = bytes_at(first)
    return (bytes_at(first + 8) - earlier) / 8


def tensorboard(lab: Lab) -> None:
    """1,000,000 scalars, with checksums: the median of five reads"""
    folder, runs = inputs.event_folder(lab.folder, 1_000_000), []
    for _ in range(5):
        flags = ["--logdir", folder, "--checksum", "--reload=once", "--port=0", "--verbose"]
        theirs = lab.start(tensorboard_data_server.server_binary(), *flags)
        wait_for_log(theirs, "Finished load cycle")
        ours = swarmscope(lab, *ONLY_SOURCES, "--tensorboard.logdir", folder)
        wait_for_log(ours.process, "tensorboard: up")
        assert 'swarmscope_run_round{run="run"} 99999' in ours.text()
        both = (ours.process, theirs)
        runs.append([*map(cpu_seconds, both), *map(peak_mib, both)])
        lab.stop_all()
    own, peer, own_memory, peer_memory = map(median, zip(*runs, strict=True))
    print(f"  swarmscope {own:.3f} s {own_memory:.0f} MiB, peer {peer:.3f} s {peer_memory:.0f} MiB")
    ratio("less CPU than tensorboard-data-server", peer, own, must=3, aim=10)

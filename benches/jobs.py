"""What the jobs on a node add to a scrape."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from harness import RIGS, Lab, eventually
from measure import MISSED, cpu_seconds, judge, peak_mib, swarmscope

JOBS = 500
# Two of the slow cycles, after one to settle.
SETTLING, SCRAPES = 15, 30
CGROUPS = Path("/sys/fs/cgroup")


def jobs(lab: Lab) -> None:
    """500 Slurm jobs in real cgroups of version 1, and 8 GPUs, with scrapes 1 s apart"""
    if subprocess.run([RIGS / "with_cgroups.sh", sys.executable, __file__, lab.binary]).returncode:
        MISSED.append("jobs")


def start_job(lab: Lab, number: int) -> subprocess.Popen:
    """A sleeping process, in the folders that Slurm makes."""
    process = lab.start("sleep", "1000")
    for tree in ("memory", "cpuacct", "freezer", "cpuset"):
        folder = CGROUPS / tree
        for name in ("slurm", f"uid_{number % 10}", f"job_{number}", "step_batch", "task_0"):
            folder /= name
            folder.mkdir(exist_ok=True)
            if tree == "cpuset":
                (folder / "cpuset.cpus").write_text("0")
                (folder / "cpuset.mems").write_text("0")
        if tree == "memory":
            (folder.parents[1] / "memory.limit_in_bytes").write_text("1G")
        (folder / "cgroup.procs").write_text(str(process.pid))
    return process


def compare(lab: Lab, what: str, env: dict[str, str], count: int) -> float:
    """The mean, because the slow cycle's turns must count."""
    pair = [swarmscope(lab, *flags, env=env) for flags in ([], ["--no-collector.jobs"])]
    eventually(lambda: pair[0].count("swarmscope_job_memory_bytes") == count)
    costs: list[list[float]] = [[], []]
    for _ in range(SETTLING + SCRAPES):
        for exporter, own in zip(pair, costs, strict=True):
            before = cpu_seconds(exporter.process)
            exporter.scrape()
            time.sleep(0.5)
            own.append((cpu_seconds(exporter.process) - before) * 1e3)
    on, off = (sum(own[SETTLING:]) / SCRAPES for own in costs)
    middle = median(costs[0][SETTLING:]) - median(costs[1][SETTLING:])
    memory = peak_mib(pair[0].process) - peak_mib(pair[1].process)
    print(f"  {what}: {on:.2f} ms against {off:.2f} ms with --no-collector.jobs")
    series = pair[0].count("swarmscope_job")
    print(f"    median {middle:.2f} ms more; {memory:.1f} MiB; {series} series")
    return on - off


def measure(lab: Lab) -> None:
    compare(lab, "No job", {}, 0)
    processes = [start_job(lab, number) for number in range(1, JOBS + 1)]
    state = "".join(f"[gpu {gpu}]\nprocs = {processes[gpu].pid}:1000\n" for gpu in range(8))
    added = compare(lab, f"{JOBS} jobs", lab.gpus(state), JOBS)
    judge("They add", added, added < 10, "must be under 10", " ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        inside = Lab(Path(scratch), Path(sys.argv[1]))
        measure(inside)
        inside.stop_all()
    sys.exit(bool(MISSED))

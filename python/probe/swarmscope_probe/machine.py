"""Reads this process's figures from /proc and its cgroup. They are absent outside Linux."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

CGROUPS = "/sys/fs/cgroup"
# The kernel writes "no limit" as a number above this.
NO_LIMIT = 1 << 62


def read_fields(path: str) -> list[bytes]:
    """The fields of a short one-line file, read with few system calls since it is polled often."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except OSError:
        return []
    try:
        return os.read(descriptor, 256).split()
    except OSError:
        return []
    finally:
        os.close(descriptor)


def read_text(path: str) -> str:
    """The file's text, or an empty string if it cannot be read."""
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read().decode(errors="replace")
    except OSError:
        return ""


def int_field(text: str, key: str) -> int | None:
    found = re.search(rf"^{key}\s+(\d+)", text, re.MULTILINE)
    return int(found[1]) if found else None


def boot_id() -> str:
    return read_text("/proc/sys/kernel/random/boot_id").strip()


def process_key(pid: int) -> tuple[str, str, int, list[str]]:
    """A key that identifies a process across machines and reboots."""
    start_time = read_text(f"/proc/{pid}/stat").rpartition(")")[2].split()[19:20]
    return boot_id(), os.uname().nodename, pid, start_time


def process_seconds() -> float:
    """How long ago this process started."""
    started = read_text("/proc/self/stat").rpartition(")")[2].split()[19:20]
    now = read_fields("/proc/uptime")[:1]
    return float(now[0]) - int(started[0]) / os.sysconf("SC_CLK_TCK") if started and now else 0.0


def has_handler(number: int) -> bool:
    """Whether the signal is caught or ignored, also by C code. True where that is unknown."""
    masks = re.findall(r"Sig(?:Ign|Cgt):\s*(\w+)", read_text("/proc/self/status"))
    return not masks or any(int(mask, 16) >> (number - 1) & 1 for mask in masks)


def thread_seconds(native_id: int) -> tuple[float, float]:
    """Seconds that the thread has run, and seconds that it has waited for a CPU."""
    ran, waited, *_ = read_fields(f"/proc/self/task/{native_id}/schedstat") or [b"0"] * 2
    return int(ran) / 1e9, int(waited) / 1e9


def private_bytes() -> int:
    """Resident memory less mapped files, which grow as a data set is read and can be dropped."""
    _, resident, shared, *_ = read_fields("/proc/self/statm") or [b"0"] * 3
    return (int(resident) - int(shared)) * os.sysconf("SC_PAGE_SIZE")


def free_bytes_on(path: str) -> int | None:
    try:
        found = os.statvfs(path)
    except (OSError, ValueError):
        return None
    return found.f_bavail * found.f_frsize if found.f_blocks else None


def cgroup_folders(controller: str) -> Iterator[str]:
    """This process's cgroup folder and its ancestors, in cgroup v1 if that has the controller."""
    entries = [line.split(":", 2) for line in read_text("/proc/self/cgroup").splitlines()]
    paths = {name: path for _, names, path in entries for name in names.split(",")}
    top = f"{CGROUPS}/{controller}" if controller in paths else CGROUPS
    parts = paths.get(controller, paths.get("", "")).strip("/").split("/")
    # A container may mount only its own cgroup, at the top, so some of these do not exist.
    folders = (os.path.join(top, *parts[:depth]) for depth in range(len(parts), -1, -1))
    return filter(os.path.isdir, folders)


def usable_cpus() -> float:
    cpus = float(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 0)
    for folder in cgroup_folders("cpu"):
        names = ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        values = " ".join(read_text(f"{folder}/{name}") for name in names).split()
        if len(values) == 2 and values[0].isdecimal():
            cpus = min(cpus, int(values[0]) / int(values[1]))
    return cpus


class Memory:
    """Free memory and the count of OOM kills, from the cgroup or else the machine."""

    def __init__(self) -> None:
        folders = list(cgroup_folders("memory"))
        self.limits: list[tuple[str, int]] = []
        for folder in folders:
            limit = read_text(f"{folder}/memory.max") or read_text(
                f"{folder}/memory.limit_in_bytes"
            )
            if limit.strip().isdecimal() and int(limit) < NO_LIMIT:
                self.limits.append((folder, int(limit)))
        names = ("memory.events", "memory.oom_control")
        files = [*(f"{folder}/{name}" for folder in folders for name in names), "/proc/vmstat"]
        self.kills_file = next((path for path in files if oom_kills(path) is not None), "")

    def headroom(self) -> tuple[int, int] | None:
        """The free bytes under the tightest limit, and that limit."""
        machine = read_text("/proc/meminfo")
        free, total = int_field(machine, "MemAvailable:"), int_field(machine, "MemTotal:")
        headrooms = [(free * 1024, total * 1024)] if free is not None and total else []
        for folder, limit in self.limits:
            usage = read_text(f"{folder}/memory.stat")
            keys = ("total_rss", "total_shmem") if "total_rss" in usage else ("anon", "shmem")
            headrooms.append(
                (max(limit - sum(int_field(usage, key) or 0 for key in keys), 0), limit)
            )
        return min(headrooms, default=None)


def oom_kills(path: str) -> int | None:
    return int_field(read_text(path), "oom_kill")

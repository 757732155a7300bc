"""A made-up cluster on which nothing is wrong, under every shipped rule, in promtool."""

import json
import subprocess
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import pytest
from harness import CURRENT_BIN, ROOT, get, parse_metrics, wait_until_up

Sample = tuple[str, dict[str, str], float]

# Minutes of a shift. Its length is prime, so sparse evaluations meet each minute in turn.
SHIFT, COPY_END, RESTART, RUN_END, RUN_IDLE, CLEAN_UP = 307, 40, 130, 250, 280, 290
WEEK = 7 * 24 * 60


def activity(minute: int) -> str:
    if not COPY_END <= minute < RUN_END:
        return "copy" if minute < COPY_END else "rest"
    if minute % 60 >= 56:
        return "checkpoint"
    return "evaluation" if 120 <= minute < 123 or 200 <= minute < 206 else "training"


TRAINED = [minute for minute in range(SHIFT) if activity(minute) == "training"]


def host(name: str, minute: int, idle_seconds: float) -> Iterator[Sample]:
    yield "swarmscope_build_info", {}, 1
    yield "swarmscope_hardware_faults", {}, 0
    yield "swarmscope_source_up", {"source": "host"}, 1
    yield "swarmscope_machine_info", {"machine": name, "nodename": name, "host": name}, 1
    yield "node_uname_info", {"nodename": name}, 1
    yield "node_cpu_seconds_total", {"cpu": "0", "mode": "idle"}, idle_seconds
    yield "node_memory_MemTotal_bytes", {}, 100
    yield "node_memory_MemAvailable_bytes", {}, 5 if activity(minute) == "checkpoint" else 40
    yield "node_vmstat_oom_kill", {}, 0
    yield "node_infiniband_state_id", {"device": "mlx5_0", "port": "1"}, 4
    mount = {"device": "nas:/data", "fstype": "nfs4", "mountpoint": "/data"}
    free = 450 - 7 * min(minute, COPY_END) if minute < CLEAN_UP else 450
    # Each checkpoint is written before the one before it is deleted.
    free -= 20 * (activity(minute) == "checkpoint")
    readings = dict(avail_bytes=free, size_bytes=1000, files=1000, files_free=500)
    for key, value in {**readings, "readonly": 0, "device_error": 0}.items():
        yield f"node_filesystem_{key}", mount, value


def gpu(name: str, use: float, memory: float) -> Iterator[Sample]:
    card = {"gpu": "0", "uuid": f"GPU-{name}"}
    yield "swarmscope_gpus_seen", {}, 1
    yield "swarmscope_gpus_working", {}, 1
    yield "swarmscope_gpus_highest_utilization_ratio", {}, use
    yield "swarmscope_gpu_driver_status", {"status": "ok"}, 1
    yield "swarmscope_gpu_temperature_limit_celsius", {**card, "limit": "slowdown"}, 89
    yield "swarmscope_gpu_throttled", {**card, "reason": "sw_power_cap"}, int(use > 0.9)
    readings = dict(
        up=1,
        ecc_enabled=1,
        utilization_ratio=use,
        memory_utilization_ratio=use / 2,
        tensor_activity_ratio=use / 2,
        memory_used_bytes=memory,
        memory_total_bytes=100,
        power_watts=70 + 600 * use,
        power_limit_watts=700,
        temperature_celsius=35 + 45 * use,
        memory_temperature_celsius=40 + 40 * use,
        # An idle card narrows its link.
        pcie_link_width=16 if use else 8,
        pcie_link_max_width=16,
    )
    for key, value in readings.items():
        yield f"swarmscope_gpu_{key}", card, value


def run(source: str, shift: int, minute: int) -> Iterator[Sample]:
    """One run a shift, of a step a second. Only a manager and ranks say when theirs has ended."""
    own, began = {"run": f"{source}-{shift}"}, shift * SHIFT
    trained = TRAINED[: bisect(TRAINED, minute)]
    ended = minute >= (RUN_END if source in ("manta", "ranks") else RUN_IDLE)
    state = "running" if not ended else "completed" if source in ("manta", "ranks") else "stopped"
    yield "swarmscope_run_info", {**own, "source": source}, 1
    yield "swarmscope_run_state", {**own, "state": state}, 1
    yield "swarmscope_run_start_timestamp_seconds", own, 60 * (began + COPY_END)
    yield "swarmscope_run_last_progress_timestamp_seconds", own, 60 * (began + trained[-1])
    yield "swarmscope_run_round_duration_seconds", own, 1
    yield "swarmscope_run_round", own, 60 * len(trained)
    if ended:
        yield "swarmscope_run_end_timestamp_seconds", own, 60 * (began + trained[-1])
    if source == "runs_dir":
        yield "swarmscope_run_planned_rounds", own, 60 * len(TRAINED)
    # An overflow in the last step before a pause stays the latest value throughout it.
    value = float("inf") if trained[-1] in (115, 199) else 1
    yield "swarmscope_run_value", {**own, "metric": "loss"}, value
    yield "swarmscope_run_value", {**own, "metric": "grad_norm"}, value


def trainer(name: str, rank: int, shift: int, minute: int) -> Iterator[Sample]:
    doing = activity(minute)
    is_running = doing not in ("copy", "rest")
    yield from gpu(name, {"training": 0.97, "evaluation": 0.6}.get(doing, 0), 95 * is_running)
    if minute < COPY_END:
        return
    for source in ("ranks", *(("tensorboard", "manta"), ("runs_dir", "rounds_file"))[rank]):
        yield from run(source, shift, minute)
    own = {"run": f"ranks-{shift}", "rank": str(rank)}
    steps = 60 * bisect(TRAINED, minute)
    yield "swarmscope_run_ranks", {"run": own["run"]}, 2
    yield "swarmscope_rank_info", {**own, "hostname": name, "gpu": "0", "uuid": f"GPU-{name}"}, 1
    yield "swarmscope_rank_up", own, int(is_running)
    yield "swarmscope_rank_comparable", own, int(is_running)
    yield "swarmscope_rank_steps_total", own, steps
    yield "swarmscope_rank_phase_seconds_total", {**own, "phase": "waiting"}, steps // (20 + rank)
    if is_running:
        job = {"job_id": str(shift)}
        yield "swarmscope_job_info", {**job, "scheduler": "slurm"}, 1
        yield "swarmscope_job_gpu_info", {**job, "gpu": "0", "uuid": f"GPU-{name}"}, 1


def server(name: str, minute: int) -> Iterator[Sample]:
    """An inference server that nothing gives away, and that is seldom asked."""
    yield from gpu(name, 0.4 * (minute % 100 == 0), 80)
    yield "swarmscope_job_info", {"job_id": "web", "scheduler": "docker", "name": "chat"}, 1
    yield "swarmscope_job_gpu_info", {"job_id": "web", "gpu": "0", "uuid": f"GPU-{name}"}, 1


# Healthy hardware that has looked broken, as states of the stand-in and as ports' rates.
UNUSUAL_GPUS = {
    "spark": "[system]\ncount = 1\n[all]\nname = NVIDIA GB10\npcie_width = 1\n"
    "unsupported = mem_total, ecc_*, nvlinks",
    "bridged": "[all]\nname = NVIDIA H100 NVL\n[gpu 6]\nnvlink_up = 0\n[gpu 7]\nnvlink_up = 0",
    "one-in-a-vm": "[system]\ncount = 1\n[all]\nnvlink_up = 0",
    "board": "[all]\nfabric_state = 3\ntemp = 86\ntemp_margin = 6\nunsupported = temp_s*\n"
    "[gpu 7]\nmig_mode = 1\nnvlink_up = 0",
}
UNUSUAL_PORTS = ["400 Gb/sec (4X NDR)", "400 Gb/sec (4X NDR)", "200 Gb/sec (4X HDR)"]


def faults_of_unusual_hardware(lab) -> dict[str, list[Sample]]:
    """What the real exporter says of each such node."""
    for number, rate in enumerate(UNUSUAL_PORTS):
        port = lab.folder / f"sys/class/infiniband/mlx5_{number}/ports/1"
        port.mkdir(parents=True)
        (port / "state").write_text("4: ACTIVE")
        (port / "rate").write_text(rate)
    flags = [
        "--collector.disable-defaults",
        "--collector.infiniband",
        f"--path.sysfs={lab.folder}/sys",
    ]
    found = {}
    for name, state in UNUSUAL_GPUS.items():
        url = lab.swarmscope(*flags, env=lab.gpus(state, name))
        wait_until_up(url, "gpu")
        series, _ = parse_metrics(get(f"{url}/metrics"))
        found[name] = [
            (own, dict(labels), value)
            for (own, labels), value in series.items()
            if "hardware_fault" in own
        ]
        assert found[name]
    lab.stop_all()
    return found


def scrapes(
    minutes: int, unusual: dict[str, list[Sample]]
) -> Iterator[tuple[int, str, str, list[Sample]]]:
    idle: Counter[str] = Counter()
    for now in range(minutes + 1):
        shift, minute = divmod(now, SHIFT)
        for rank, name in enumerate("abc"):
            # Unpacking data and loading it both fill the CPUs.
            idle[name] += 55 if name == "c" or activity(minute) == "rest" else 2
            work = server(name, minute) if name == "c" else trainer(name, rank, shift, minute)
            samples = [("up", {}, 1), *host(name, minute, idle[name]), *work]
            is_restarting = (name, minute) == ("a", RESTART)
            yield now, "swarmscope", name, [("up", {}, 0)] if is_restarting else samples
        for name, samples in unusual.items():
            yield now, "swarmscope", name, [("up", {}, 1), *samples]
        # Someone else's machine, with nothing left of anything.
        mount = {"device": "/dev/sda", "fstype": "ext4", "mountpoint": "/"}
        full = dict(avail_bytes=0, size_bytes=1000, files=1000, files_free=0, readonly=0)
        samples = [(f"node_filesystem_{key}", mount, value) for key, value in full.items()]
        samples += [
            ("up", {}, 1),
            ("node_cpu_seconds_total", {"cpu": "0", "mode": "idle"}, 0),
            ("node_memory_MemTotal_bytes", {}, 100),
            ("node_memory_MemAvailable_bytes", {}, 1),
            ("node_vmstat_oom_kill", {}, now),
        ]
        yield now, "node", "theirs", samples


def input_series(minutes: int, unusual: dict[str, list[Sample]]) -> list[dict[str, str]]:
    series: defaultdict[str, dict[int, float]] = defaultdict(dict)
    for now, job, instance, samples in scrapes(minutes, unusual):
        for name, labels, value in samples:
            pairs = "".join(f',{key}="{text}"' for key, text in labels.items())
            series[f'{name}{{job="{job}",instance="{instance}"{pairs}}}'][now] = value
    written = []
    for name, values in series.items():
        first, last = min(values), max(values)
        words = [str(values.get(now, "stale")) for now in range(first, last + 2)]
        written.append({"series": name, "values": " ".join([f"_x{first}"] * (first > 0) + words)})
    return written


# Every minute of a week would take ten times as long, so only one shift is judged that closely.
@pytest.mark.parametrize(("minutes", "every"), [(SHIFT, 1), (WEEK, 10)], ids=["shift", "week"])
def test_healthy_training_raises_nothing_above_info(
    lab, tmp_path: Path, minutes: int, every: int
) -> None:
    def ever_fired(matchers: str, expected: list[str]) -> dict[str, object]:
        fired = f'count_over_time(ALERTS{{alertstate="firing", {matchers}}}[8d])'
        return {
            "expr": f"group by (alertname) ({fired})",
            "eval_time": f"{minutes}m",
            "exp_samples": [{"labels": f'{{alertname="{one}"}}', "value": 1} for one in expected],
        }

    # These show that the rules see the cluster at all.
    noticed = ["GpuMemoryHeldWhileIdle", "GpuMemoryHigh", "HostCpuHigh", "JobGpuIdle", "RunQuiet"]
    checks = [
        ever_fired('severity!="info"', []),
        ever_fired(f'alertname=~"{"|".join(noticed)}"', noticed),
    ]
    series = input_series(minutes, faults_of_unusual_hardware(lab))
    cases = {
        "rule_files": [str(file) for file in sorted((ROOT / "prometheus/rules").glob("*.yml"))],
        "evaluation_interval": f"{every}m",
        "tests": [{"interval": "1m", "input_series": series, "promql_expr_test": checks}],
    }
    (tmp_path / "cases.yml").write_text(json.dumps(cases))
    subprocess.run([CURRENT_BIN / "promtool", "test", "rules", tmp_path / "cases.yml"], check=True)

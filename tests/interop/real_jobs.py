"""What test_jobs.py runs in cgroups of its own: real_jobs.py slurm|docker|crowd|receipt"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import dashboards
from harness import BINARY, Lab, eventually, eventually_passes, get, parse_metrics

MIB = 1 << 20
USER = "daemon"
# One process is killed for its memory. Then the shell works, and a blocked `dd` holds 64 MiB.
WORK = """
dd if=/dev/zero of=/dev/null bs=300M count=1
i=0; while [ $i -lt 200000 ]; do i=$((i + 1)); done
dd if=/dev/zero bs=64M count=1 | sleep 1000
"""
MEASURED_WORK = """
i=0; while [ $i -lt 2500000 ]; do i=$((i + 1)); done
dd if=/dev/zero bs=200M count=1 2>/dev/null | sleep 14 &
sleep 12
sstat -nP -o AveCPU,MaxRSS -j $SLURM_JOB_ID.batch
"""


def output(*command):
    return subprocess.check_output([str(part) for part in command], text=True, cwd="/").strip()


def as_user(name):
    return ["setpriv", f"--reuid={name}", "--regid=nogroup", "--clear-groups"]


def start_slurm_job():
    """Returns the job's id, its shell's process id, and the command that ends it."""
    flags = ["--parsable", "--output=/dev/null", "--mem=200", "--gres=gpu:2", "--cpus-per-task=1"]
    job = output(*as_user(USER), "sbatch", *flags, "--wrap", f"echo $$ >/run/lab/pid\n{WORK}")
    return job, eventually(lambda: Path("/run/lab/pid").read_text().strip()), ["scancel", job]


def start_container():
    files = ["/bin/busybox", *re.findall(r"/\S+", output("ldd", "/bin/busybox"))]
    output("tar", "-chPf", "/run/lab/image.tar", *files)
    image = output("docker", "import", "/run/lab/image.tar")
    flags = ["--network=none", "--user=1", "--memory=200m", "--memory-swap=200m", "--cpus=1"]
    tools = 'dd() { /bin/busybox dd "$@"; }; sleep() { /bin/busybox sleep "$@"; }'
    job = output("docker", "run", "-d", *flags, image, "/bin/busybox", "sh", "-c", tools + WORK)
    pid = output("docker", "inspect", "--format={{.State.Pid}}", job)
    return job[:12], pid, ["docker", "rm", "--force", job]


def own_cpu_seconds(pid):
    """Of a process and the children that it has waited for."""
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def check_dashboard(lab, job):
    prometheus = lab.prometheus(lab.shipped_prometheus_folder())

    def all_filled():
        assert dashboards.empty_queries(prometheus, dashboards.panels("jobs"), user=USER) == []

    def table(title, **variables):
        (target,) = dashboards.titled("jobs", title)[0]["targets"]
        rows = dashboards.answer(prometheus, target, **variables)
        return [(row["metric"], float(row["value"][1])) for row in rows]

    eventually_passes(all_filled)
    assert [table(title)[0][1] for title in ("Jobs", "GPUs held", "Of those, idle")] == [1, 2, 1]
    assert table("GPU-hours by job", user="another") == []
    assert list(dashboards.options(prometheus, "jobs", "user")) == [USER]

    def check_after_the_end():
        eventually(lambda: not prometheus.table("swarmscope_job_info", "job_id"))
        ((labels, hours),) = table("Idle GPU-hours by job")
        assert labels == {"job_id": job, "user": USER}
        assert 0 < hours < table("GPU-hours by user")[0][1]

    return check_after_the_end


def check(lab, scheduler):
    gpus = lab.gpus("[all]\nutil = 0\n[gpu 0]\nprocs =\n")
    url = lab.swarmscope("--no-collector.host", port=21900, env=gpus, wrapper=as_user("nobody"))
    job, pid, end = {"slurm": start_slurm_job, "docker": start_container}[scheduler]()
    with Path(gpus["FAKE_NVML_STATE"]).open("a") as state:
        state.write(f"[gpu 1]\nutil = 90\nprocs = {pid}:{5 * MIB}\n")

    def shows():
        series, _ = parse_metrics(get(f"{url}/metrics"))

        def values(name, **labels):
            wanted = {"job_id": job, **labels}.items()
            found = (
                (dict(own), v) for (n, own), v in series.items() if n == f"swarmscope_job_{name}"
            )
            return {own.get("gpu"): value for own, value in found if wanted <= own.items()}

        assert values("info", scheduler=scheduler, user=USER) == {None: 1}, series
        assert 64 * MIB <= values("memory_bytes").get(None, 0) <= 100 * MIB
        assert values("memory_limit_bytes") == {None: 200 * MIB}
        assert values("oom_kills_total") == {None: 1}
        # A job that has all of the machine's CPUs is not confined.
        assert values("cpu_limit_cores") == {None: 1} or os.cpu_count() == 1
        least = own_cpu_seconds(pid)
        assert 0.1 < least <= values("cpu_seconds_total").get(None, 0) <= least + 2
        untouched = {"0": 0} if scheduler == "slurm" else {}
        assert values("gpu_memory_bytes") == {"1": 5 * MIB, **untouched}
        assert values("gpu_energy_joules_total")["1"] > 0

    eventually_passes(shows)
    check_after_the_end = check_dashboard(lab, job) if scheduler == "slurm" else None
    output(*end)
    eventually(lambda: "swarmscope_job_" not in get(f"{url}/metrics"))
    eventually(lambda: not list(Path("/run/gpustat").glob("*")))
    assert 'swarmscope_skipped_total{source="jobs",reason="unknown' not in get(f"{url}/metrics")
    if check_after_the_end:
        check_after_the_end()


def slurm_seconds(text):
    return sum(float(part) * 60**at for at, part in enumerate(reversed(text.split(":"))))


def check_receipt(lab):
    """Slurm's own figures are read as the job's last act, since no accounting database runs."""
    gpus = lab.gpus("[all]\nutil = 0\nprocs =\n[gpu 1]\nutil = 90\n")
    lab.swarmscope("--no-collector.host", port=21900, env=gpus, wrapper=as_user("nobody"))
    prometheus = lab.prometheus(lab.shipped_prometheus_folder())
    eventually(lambda: prometheus.table("swarmscope_machine_info", "machine"))
    flags = ["--parsable", "--output=/run/lab/out", "--mem=900", "--gres=gpu:2", "-c1"]
    job = output(*as_user(USER), "sbatch", *flags, "--wrap", MEASURED_WORK)
    eventually(lambda: prometheus.table("swarmscope_job_info", "job_id"))
    with Path(gpus["FAKE_NVML_STATE"]).open("a") as state:
        state.write("[gpu 5]\nremap_failed = 1\n")
    eventually(lambda: "JobState=COMPLETED" in output("scontrol", "show", "job", job), 300)
    eventually(lambda: not prometheus.table("swarmscope_job_info", "job_id"))

    command = [lab.binary, "job", job, "--prometheus.address", prometheus.url]
    receipt, text = json.loads(output(*command, "--format=json")), output(*command)
    slurm = dict(re.findall(r"(\w+)=(\S*)", output("scontrol", "show", "job", job)))
    cpu, memory = Path("/run/lab/out").read_text().split()[-1].split("|")
    print(text, slurm, cpu, memory, sep="\n")
    seconds = slurm_seconds(slurm["RunTime"])
    assert (receipt["user"], receipt["has_ended"]) == (slurm["UserId"].split("(")[0], True)
    # The search for a first job runs every 4 s, and Slurm counts whole seconds.
    assert seconds - 7 <= receipt["seconds"] <= seconds + 2
    assert abs(receipt["cpu_seconds"] - slurm_seconds(cpu)) <= 1.5 < slurm_seconds(cpu)
    assert abs(receipt["peak_memory_bytes"] / (int(memory.rstrip("K")) * 1024) - 1) <= 0.1
    assert receipt["memory_limit_bytes"] == int(slurm["MinMemoryNode"].rstrip("M")) * MIB
    assert receipt["cpu_limit_cores"] == int(slurm["NumCPUs"]) or os.cpu_count() == 1
    assert len(receipt["gpus"]) == int(slurm["TresPerNode"].rsplit(":")[-1])
    assert abs(receipt["gpu_hours"] * 3600 / 2 - receipt["seconds"]) <= 3
    assert abs(receipt["idle_gpu_hours"] / receipt["gpu_hours"] - 0.5) <= 0.01
    assert receipt["gpu_energy_joules"] > 0
    assert ("5", False) in [(one["gpu"], one["is_own_gpu"]) for one in receipt["faults"]]
    assert "Ask for 1 GPU" in text and re.search(r"--mem=2[5-9]\dM", text), text
    refusal = subprocess.run([*command[:2], "4711", *command[3:]], capture_output=True, text=True)
    assert (refusal.returncode, "has no job `4711`" in refusal.stderr) == (1, True)


def check_crowd(lab):
    """With so many jobs their files stay open, which only real cgroups allow."""
    folders = [Path(f"/sys/fs/cgroup/cpuacct/slurm/uid_1/job_{number}") for number in range(60)]
    for folder in folders:
        folder.mkdir(parents=True)
    wrapper = ["prlimit", "--nofile=1024:4096", *as_user("nobody")]
    url = lab.swarmscope("--no-collector.host", wrapper=wrapper)
    descriptors = Path(f"/proc/{lab.processes[-1].pid}/fd")

    def cpu_seconds():
        series, _ = parse_metrics(get(f"{url}/metrics"))
        return [value for (name, _), value in series.items() if "job_cpu_seconds" in name]

    eventually(lambda: cpu_seconds() == [0] * 60 and len(os.listdir(descriptors)) > 60)
    output("sh", "-c", f"echo $$ >{folders[0]}/cgroup.procs; ls")
    used = folders[0] / "cpuacct.usage"
    eventually(lambda: sum(cpu_seconds()) == int(used.read_text()) / 1e9 > 0)
    for folder in folders:
        eventually(lambda folder=folder: folder.rmdir() is None)
    eventually(lambda: "swarmscope_job_" not in get(f"{url}/metrics"))
    eventually(lambda: len(os.listdir(descriptors)) < 30)


def main():
    # Other users may be unable to enter the checkout.
    folder = Path("/run/lab")
    folder.mkdir()
    folder.chmod(0o1777)
    lab = Lab(folder, shutil.copy(BINARY, folder))
    try:
        if sys.argv[1] == "crowd":
            check_crowd(lab)
        elif sys.argv[1] == "receipt":
            check_receipt(lab)
        else:
            check(lab, sys.argv[1])
    finally:
        lab.close()


main()

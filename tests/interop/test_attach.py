"""`why --pid` on real jobs that were never wrapped."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
from flower_lab import offline_environment
from harness import BINARY, FLOWER_BIN, RIGS, eventually, free_port, settles
from torch_lab import finish, start, torchrun

pytestmark = pytest.mark.timed
FOREVER = "--steps 1000000"


def ask(*flags, wrapper=(), binary=BINARY):
    return subprocess.run(
        [*wrapper, binary, "why", *map(str, flags)], capture_output=True, text=True
    )


def answer(pid):
    done = ask("--pid", pid, "--format=json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def first_hang(pid):
    """No answer on the way may name anybody."""
    deadline = time.monotonic() + 180
    while (found := answer(pid))["verdict"] != "hung":
        assert not found["findings"] and time.monotonic() < deadline, found
    return found


def wait_until_moving(pid):
    def is_training():
        ranks = answer(pid)["ranks"]
        return len(ranks) == 2 and all((one["shares"] or {}).get("forward") for one in ranks)

    settles(is_training, 180, hold=0)


def check_finding(found, cause, rank, line, source):
    (finding,) = found["findings"]
    assert (finding["cause"], finding["participants"]) == (cause, [rank]), finding
    assert finding["line"].endswith(line) and source in finding["source"], finding


def test_a_stuck_rank_is_named_by_any_process_and_the_job_goes_on_unharmed(lab):
    plain = start(lab, *torchrun("--steps 30"))
    job = start(lab, *torchrun("--steps 30 --fault hang --at 10 --until go"))
    found = first_hang(job.pid)
    check_finding(found, "stuck", "1", "in between_steps", "time.sleep(0.1)")
    assert found["launcher"] == job.pid
    assert sorted(group["participants"] for group in found["stacks"]) == [["0"], ["1"]]
    by_rank = first_hang(found["ranks"][0]["pid"])
    check_finding(by_rank, "stuck", "1", "in between_steps", "time.sleep(0.1)")

    for delay in (0.02, 0.1, 0.5):
        reader = lab.start(BINARY, "why", "--pid", job.pid)
        time.sleep(delay)
        reader.kill()
    (lab.folder / "go").touch()
    assert finish(job).splitlines()[-1] == finish(plain).splitlines()[-1]


def test_a_stuck_loader_worker_is_named_with_its_own_line(lab):
    job = start(lab, *torchrun("--fault data --rank 0 --at 10 --delay 1000 --workers 2"))
    found = first_hang(job.pid)
    check_finding(found, "loader_worker", "0", "in __getitem__", "time.sleep")
    assert [len(rank["workers"]) for rank in found["ranks"]] == [2, 2]


def test_a_jax_hang_names_the_process_that_never_arrives(lab):
    port = free_port()
    first, _ = (start(lab, "python", RIGS / "jax_job.py", port, own, 20) for own in (0, 1))
    eventually((lab.folder / "stuck").exists, 180)
    check_finding(first_hang(first.pid), "stuck", "1", "in read_shard", "time.sleep(1000)")


def test_a_healthy_job_is_not_accused_and_is_found_by_bare_why(lab):
    job = start(lab, *torchrun(FOREVER))
    wait_until_moving(job.pid)
    for _ in range(3):
        found = answer(job.pid)
        assert (found["verdict"], found["findings"]) == ("unknown", [])
        assert all(sum(rank["shares"].values()) == pytest.approx(1) for rank in found["ranks"])
    alone = ask()
    assert f"process {job.pid}" in alone.stderr and "ddp_job.py has 2 ranks" in alone.stdout

    other = start(lab, "python", "-c", "import time, torch; time.sleep(1000)")
    listed = eventually(lambda: json.loads(ask("--format=json").stdout).get("jobs"), 180)
    assert [(one["pid"], one["ranks"]) for one in listed] == [(job.pid, 2), (other.pid, 1)]


def test_a_slow_rank_of_a_moving_job_is_named_with_its_line(lab):
    job = start(lab, *torchrun(f"{FOREVER} --fault data --delay 0.2"))
    # While the ranks start, all of them really do spend their time on the first batch.
    wait_until_moving(job.pid)
    found = eventually(lambda: (own := answer(job.pid))["findings"] and own, 180)
    check_finding(found, "data_loading", "1", "in __getitem__", "time.sleep")


# Ray crashes unless its agent has started within 15 s.
@pytest.mark.alone
def test_a_ray_task_that_hangs_is_found_from_its_driver(lab):
    env = offline_environment(Path(tempfile.mkdtemp()))
    driver = lab.start(FLOWER_BIN / "python", RIGS / "ray_job.py", cwd=lab.folder, env=env)
    worker = eventually(lambda: (lab.folder / "stuck").read_text(), 180)
    for pid in (driver.pid, worker):
        (finding,) = first_hang(pid)["findings"]
        assert finding["line"].endswith("in load_partition"), finding


def test_without_the_right_to_ptrace_it_gives_the_remedy_and_what_proc_tells(lab):
    job = lab.start(sys.executable, "-c", "import time; time.sleep(1000)")
    os.kill(job.pid, signal.SIGSTOP)
    nobody = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        done = ask("--pid", job.pid, wrapper=nobody, binary=shutil.copy(BINARY, folder))
    assert done.returncode == 0, done.stderr
    assert "sudo" in done.stdout and "SYS_PTRACE" in done.stdout
    assert "Verdict: unknown" in done.stdout and "stopped" in done.stdout


def test_a_wrong_pid_another_program_and_a_job_that_ends_get_clear_messages(lab):
    def refusal(*flags):
        done = ask(*flags)
        assert (done.returncode, done.stdout) == (1, ""), done
        return done.stderr

    assert "no training job of yours runs on this machine" in refusal()
    assert "there is no running process 4000000" in refusal("--pid", 4_000_000)
    assert "`sleep`, which is not Python" in refusal("--pid", lab.start("sleep", 1000).pid)

    job = lab.start(sys.executable, "-c", "import time\nwhile True: sum(range(9999))")
    reader = lab.start(BINARY, "why", "--pid", job.pid, "--ranks.hang-after=1h")
    # The reader's first sleep is between two samples, so by then it has attached.
    eventually(lambda: "nanosleep" in Path(f"/proc/{reader.pid}/wchan").read_text())
    job.kill()
    assert "ended while it was being read" in finish(reader, status=1)

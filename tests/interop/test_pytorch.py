"""`exec --why` on real torchrun jobs, each with one planted fault or none."""

import re
import subprocess
import uuid

import pytest
from harness import RIGS, UNSHARE, eventually, free_port, settles
from torch_lab import findings, finish, runs, start, start_probed, torchrun, why

# The judge excuses a rank for the time that it waited for a CPU.
pytestmark = pytest.mark.timed


def losses(output):
    return re.search(r"losses \w+", output)[0]


def line_of(text):
    lines = (RIGS / "ddp_job.py").read_text().splitlines()
    return 1 + next(number for number, line in enumerate(lines) if text in line)


def test_healthy_job_has_no_finding_beside_busy_loops_and_keeps_its_losses(lab):
    plain = finish(start(lab, *torchrun("--steps 100")))
    job = start_probed(lab, *torchrun("--steps 100"))
    eventually(lambda: runs(lab), 300)
    busy = [lab.start("sh", "-c", "while :; do :; done") for _ in range(3)]
    output = finish(job)
    for loop in busy:
        loop.kill()
    assert losses(output) == losses(plain)
    answer = why(lab)
    assert findings(answer) == {}
    assert answer["phases"]["forward"] >= 0.014 and answer["phases"]["data"] >= 0.002
    # Neither torchrun nor anything else that imports torch has left a run.
    assert len(runs(lab)) == 1


@pytest.mark.parametrize(
    ("job", "ranks", "rank", "cause"),
    [
        ("--fault compute --delay 0.15 --steps 20", 3, "2", "compute"),
        ("--fault checkpoint --delay 0.5 --steps 50", 2, "0", "checkpoint"),
        ("--fault other --delay 0.15 --steps 20", 2, "1", "other_code"),
    ],
)
def test_slow_rank_is_named_with_its_cause(lab, job, ranks, rank, cause):
    command = torchrun(f"{job} --rank {rank}", f"--nproc-per-node={ranks}")
    output = finish(start_probed(lab, *command))
    assert findings(why(lab)) == {"stragglers": {rank: cause}}
    assert f"rank {rank}" in output.partition("swarmscope: ")[2].lower()


def test_slow_data_is_found_across_machines_whose_clocks_disagree(lab):
    port, nodes = free_port(), []
    for node, (zone, ahead) in enumerate([("UTC", 0), ("UTC-9", 86400)]):
        (boot_id := lab.folder / f"boot-{node}").write_text(f"{uuid.uuid4()}\n")
        become = f"hostname node-{node}; mount --bind {boot_id} /proc/sys/kernel/random/boot_id"
        machine = [*UNSHARE, "--uts", "--mount", "--time", f"--monotonic={ahead}", "--fork"]
        machine += ["--kill-child", "sh", "-ec", f'{become}; exec "$@"', "sh"]
        flags = ["--nnodes=2", "--nproc-per-node=1", f"--node-rank={node}", f"--master-port={port}"]
        command = torchrun("--fault data --delay 0.15 --steps 20", *flags)
        env = {"TZ": zone, "GLOO_SOCKET_IFNAME": "lo"}
        nodes.append(start_probed(lab, *command, wrapper=machine, env=env))
    for node in nodes:
        finish(node)
    assert len(runs(lab)) == 1
    answer = why(lab)
    assert findings(answer) == {"stragglers": {"1": "data_loading"}}
    assert answer["stragglers"][0]["hostname"] == "node-1"


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_data_that_starves_all_ranks_is_a_bottleneck_and_no_straggler(lab, start):
    flags = f"--fault data --rank -1 --delay 0.15 --steps 20 --workers 1 --start-by {start}"
    finish(start_probed(lab, *torchrun(flags)))
    assert findings(why(lab)) == {"bottleneck": "data_loading"}


def test_hang_is_explained_while_it_lasts(lab):
    patience, release = ["--ranks.hang-after", "2s"], lab.folder / "release"
    command = torchrun(f"--fault hang --at 20 --steps 200 --until {release}")
    job = start_probed(lab, *command, flags=patience)
    line = f"ddp_job.py:{line_of('time.sleep(0.1)')} in between_steps"
    eventually(lambda: line in job.log.read_text(), 300)
    hang = settles(lambda: why(lab, *patience)["hang"])
    assert (hang["participants"], hang["step"]) == (["1"], 20)
    assert any(frame.endswith("in between_steps") for frame in hang["stack"])
    assert "        time.sleep(0.1)\n" in job.log.read_text()
    subprocess.run(["cp", "-r", lab.folder / "ranks", lab.folder / "copy"], check=True)
    assert why(lab, *patience, folder="copy")["verdict"] == "hung"
    release.touch()
    eventually(lambda: "has resumed, after stalling" in job.log.read_text())
    finish(job)
    assert findings(why(lab, *patience)) == {}


def test_rank_that_raises_is_the_first_failure(lab):
    output = finish(start_probed(lab, *torchrun("--fault error --at 20")), status=1)
    assert findings(why(lab)) == {"first_failure": {"participant": "1", "step": 20}}
    explanation = output.partition("\nswarmscope: ")[2]
    assert "ValueError: a bad sample" in explanation
    assert f"ddp_job.py:{line_of('a bad sample')}" in explanation


def test_killed_rank_is_the_first_failure(lab):
    finish(start_probed(lab, *torchrun("--fault exit --rank 0 --at 20")), status=1)
    assert findings(why(lab)) == {"first_failure": {"participant": "0", "step": 20}}


def test_elastic_restart_stays_in_its_run_and_tells_who_caused_it(lab):
    # Each attempt gets a store of its own, or gloo may connect to the addresses of the last.
    env = {"TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1"}
    elastic = ["--max-restarts=1", "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
    command = torchrun("--fault exit --at 20 --steps 30", *elastic, "--local-addr=127.0.0.1")
    assert "30 steps" in finish(start_probed(lab, *command, env=env))
    assert len(runs(lab)) == 1
    assert findings(why(lab)) == {"first_failure": {"participant": "1", "step": 20}}

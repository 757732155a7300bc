"""`exec --on-hang end`, its posts, and the account of a real job's time."""

import contextlib
import http.server
import itertools
import json
import socket
import subprocess
import threading
import time
from collections import Counter
from pathlib import Path

import pytest
from harness import RIGS, eventually, free_port
from torch_lab import finish, runs, start, start_probed, torchrun, why

pytestmark = pytest.mark.timed
SECRET = "T000/B000/kept-out-of-logs"
GUARD = ["--on-hang=end", "--ranks.hang-after=3s"]


@contextlib.contextmanager
def receiver():
    """Yields the variable with its URL, and the list of the bodies that were posted."""
    posts = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            assert (self.path, self.headers["Content-Type"]) == (f"/{SECRET}", "application/json")
            posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield {"SWARMSCOPE_NOTIFY_URL": f"http://127.0.0.1:{server.server_port}/{SECRET}"}, posts
        server.shutdown()


def resuming_job(*troubles, folder="."):
    launch = f"torchrun --nproc-per-node=2 --master-addr=127.0.0.1 --master-port={free_port()}"
    script = f'mkdir -p {folder}; cd {folder}; date +%s.%N >>starts; env >env; exec {launch} "$@"'
    return ["sh", "-ec", script, "sh", RIGS / "resuming_job.py", *troubles]


def planted_seconds(folder, ended_at):
    """By the job's own log. A step's time is lost if a later attempt made that step again."""
    starts = [float(at) for at in (folder / "starts").read_text().split()]
    marks = [json.loads(line) for line in (folder / "truth").read_text().splitlines()]
    last_attempt = {step: attempt for _, attempt, _, step in marks}
    for attempt, at in enumerate(starts):
        marks.append([at, attempt, "start_up", None])
        # The wait of 1 s before a retry doubles each time.
        marks += [[at - 2 ** (attempt - 1), attempt, "restart", None]] if attempt else []
    seconds = Counter()
    for (at, attempt, use, step), (until, *_) in itertools.pairwise([*sorted(marks), [ended_at]]):
        is_lost = use in ("data", "training") and last_attempt[step] > attempt
        seconds["lost" if is_lost else use] += until - at
    return seconds


@pytest.mark.long
def test_a_guarded_job_ends_with_the_undisturbed_loss_and_its_time_is_accounted_for(lab):
    finish(start(lab, *resuming_job(folder="plain")))
    flags = [*GUARD, "--retries=3", "--retry-delay=1s"]
    with receiver() as (variable, posts):
        command = resuming_job("hang:35", "kill:57", "hang:73")
        output = finish(start_probed(lab, *command, flags=flags, env=variable))
        ended_at = time.time()
    assert (lab.folder / "loss").read_text() == (lab.folder / "plain/loss").read_text()

    answer, planted = why(lab), planted_seconds(lab.folder, ended_at)
    wall = planted.total()
    print(output, answer["time"], planted, sep="\n")
    assert sum(answer["time"].values()) == pytest.approx(wall, rel=0.01)
    for use, seconds in answer["time"].items():
        assert seconds / wall == pytest.approx(planted[use] / wall, abs=0.03), use
    kept = planted["data"] + planted["training"]
    assert answer["goodput"] == pytest.approx(kept / wall, abs=0.03)
    assert "Restarts lost 45 steps" in output
    assert answer["save_every"]["save_seconds"] == pytest.approx(0.6, rel=0.2)

    events = [post["event"] for post in posts]
    assert events == ["hang", "retry", "death", "retry", "hang", "retry", "end"]
    assert "Rank 1" in posts[0]["text"] and "in meet_trouble" in posts[0]["text"]
    assert [post["why"]["verdict"] for post in posts[:3:2]] == ["hung", "failed"]
    stored = [path.read_bytes() for path in lab.folder.rglob("*") if path.is_file()]
    assert not any(SECRET.encode() in content for content in stored)


def test_a_hang_ends_the_ranks_of_every_machine_and_is_posted_once(lab):
    """Two launchers with an `exec` each stand for two machines that share the ranks' folder."""
    address = ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    job = [RIGS / "ddp_job.py", "--fault=hang", "--at=10", "--workers=1"]
    with receiver() as (variable, posts):
        machines = [
            start_probed(
                lab,
                *["torchrun", "--nnodes=2", f"--node-rank={node}", *address, *job],
                flags=GUARD,
                env=variable,
            )
            for node in (0, 1)
        ]
        assert all(machine.wait(300) != 0 for machine in machines)
    assert 124 in [machine.returncode for machine in machines]
    assert subprocess.run(["pgrep", "-f", "ddp_job.py"]).returncode == 1
    assert [post["event"] for post in posts] == ["hang", "end"]
    answer = why(lab, "--ranks.hang-after=3s")
    assert (answer["verdict"], answer["findings"][0]["participants"]) == ("hung", ["1"])


def test_a_long_save_is_never_ended_and_a_silent_receiver_holds_nothing_up(lab):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = lab.folder / "url"
        url.write_text(f"http://127.0.0.1:{silent.getsockname()[1]}/{SECRET}\n")
        flags = ["--on-hang=end", "--ranks.hang-after=1s", "--notify.url-file", url]
        job = torchrun("--steps 15 --fault checkpoint --rank 0 --delay 15")
        output = finish(start_probed(lab, *job, flags=flags))
    assert "15 steps, losses" in output and SECRET not in output


def test_a_nan_is_posted_while_the_job_runs(lab):
    with receiver() as (variable, posts):
        start_probed(lab, *resuming_job("nan:5"), env=variable)
        eventually(lambda: posts, 180)
    assert not Path(lab.folder / "loss").exists()
    assert (posts[0]["event"], posts[0]["why"]["verdict"]) == ("nan", "diverged")


def test_against_names_the_phase_the_rank_the_line_and_the_setting_that_changed(lab):
    names = []
    for job in ("--steps 60", "--steps 60", "--steps 60 --fault data --delay 0.06"):
        finish(start_probed(lab, *torchrun(job)))
        names += set(runs(lab)) - set(names)
    old, same, slower = names

    answer = why(lab, "--run", slower, "--against", old)
    finding = answer["findings"][0]
    assert (answer["verdict"], answer["against"]["is_slower"]) == ("slow", True)
    assert (finding["cause"], finding["participants"]) == ("data_loading", ["1"])
    assert finding["line"].endswith("in __getitem__")
    assert answer["against"]["setup"] == [
        {"name": "--delay", "old": None, "new": "0.06"},
        {"name": "--fault", "old": None, "new": "data"},
    ]
    assert why(lab, "--run", old, "--against", slower)["against"]["is_slower"] is False
    answer = why(lab, "--run", same, "--against", old)
    assert answer["against"]["setup"] == []
    assert not any(one["participants"] for one in answer["findings"])

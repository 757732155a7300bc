"""Folders of runs that several ordinary users write in. Root would hide all of this."""

import json
import mmap
import os
import shutil
import sqlite3
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pytest
from harness import BINARY, ROOT, Lab, eventually, get

ALICE, BOB, SERVICE = 21001, 21002, 21003
NO_HARDWARE = ("--no-collector.gpu", "--no-collector.host")
LOSSES = "step,loss\n1,3\n2,2\n"
MLFLOW_RUN = "mlruns/1/" + "0" * 32
EVENTS = ROOT / "tests/fixtures/tensorboard/tbx_mixed/hp/events.out.tfevents.1798188213.node1"
TABLES = """
    CREATE TABLE runs (run_uuid, experiment_id, name, status, start_time, end_time,
                       lifecycle_stage);
    CREATE TABLE metrics (key, value, timestamp, run_uuid, step, is_nan);
    CREATE TABLE latest_metrics (key);
    INSERT INTO runs VALUES ('a', 1, 'PRIVATE', 'RUNNING', 1000, NULL, 'active');
    INSERT INTO metrics VALUES ('loss', 1, 2000, 'a', 1, 0);"""
STATE = '{"global_step": 1, "log_history": [{"step": 1, "PRIVATE": 1}]}'
# For each kind of file that a reader opens: its path in a user's folder, and its content.
FILES = {
    "run/hparams.yaml": "note: PRIVATE\n",
    "run/.hydra/config.yaml": "note: PRIVATE\n",
    "run/checkpoint-1/trainer_state.json": STATE,
    "other/metrics.csv": "step,loss,PRIVATE\n1,1,1\n",
    "rotated/metrics.csv.1": "step,loss,PRIVATE\n1,1,1\n",
    f"{MLFLOW_RUN}/tags/mlflow.runName": "PRIVATE",
    f"{MLFLOW_RUN}/params/note": "PRIVATE",
    f"{MLFLOW_RUN}/metrics/more/PRIVATE": "1700000001000 1 1\n",
    "mlflow.db": TABLES,
}
FOLDERS = ["other", "run/.hydra", "run/checkpoint-1", f"{MLFLOW_RUN}/params"]


@pytest.fixture
def top() -> Iterator[Path]:
    """A folder that everyone can reach, with the program and with Alice's shared folder of runs."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        shutil.copy(BINARY, folder)
        put(folder / "runs/own/metrics.csv", LOSSES)
        give(folder / "runs", ALICE)
        (folder / "runs").chmod(0o1777)
        yield folder


def as_user(uid: int) -> list[str]:
    return ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]


def put(path: Path, content: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".db":
        with closing(sqlite3.connect(path)) as database:
            database.executescript(content)
    else:
        path.write_text(content)


def give(path: Path, user: int) -> None:
    subprocess.run(["chown", "-hR", str(user), path], check=True)


def link(path: Path, target: Path, user: int) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)
    os.lchown(path, user, -1)


def make_runs(folder: Path, user: int) -> None:
    """The logs that the files of FILES belong to."""
    put(folder / "run/metrics.csv", LOSSES)
    put(folder / "rotated/metrics.csv", "2,1,1\n")
    put(folder / MLFLOW_RUN / "meta.yaml", "status: 1\n")
    put(folder / MLFLOW_RUN / "metrics/loss", "1700000001000 1 1\n")
    give(folder, user)


def run(top: Path, user: int, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
    command = [*as_user(user), top / BINARY.name, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)


def show(top: Path, user: int, flag: str = "--runs.dir") -> subprocess.CompletedProcess[str]:
    return run(top, user, "runs", "--format=json", flag, top / "runs")


def ids(done: subprocess.CompletedProcess[str]) -> set[str]:
    return {one["run"] for one in json.loads(done.stdout)}


@pytest.mark.parametrize("name", [*FILES, *FOLDERS])
def test_a_link_is_followed_to_its_owners_files_and_not_to_anothers(top: Path, name: str) -> None:
    for path, content in FILES.items():
        put(top / "home" / path, content)
    (top / "home").chmod(0o700)
    give(top / "home", ALICE)
    make_runs(top / "runs/bob", BOB)
    link(top / "runs/bob" / name, top / "home" / name, BOB)

    done = show(top, ALICE)
    assert "PRIVATE" not in done.stdout
    assert {"own", "bob/run"} <= ids(done)
    assert f"a symlink owned by user {BOB}" in done.stderr

    os.lchown(top / "runs/bob" / name, ALICE, -1)
    assert "PRIVATE" in show(top, ALICE).stdout
    (top / "home").chmod(0o755)
    assert "PRIVATE" in show(top, SERVICE).stdout


def test_no_way_round_shows_what_the_links_owner_may_not_read(top: Path) -> None:
    for folder in ["home/run", "runs/.hidden", "bobs/alices", "public/run"]:
        put(top / folder / "metrics.csv", FILES["other/metrics.csv"])
    put(top / "bobs/his/metrics.csv", LOSSES)
    give(top / "bobs", BOB)
    for folder in ["home", "runs/.hidden", "bobs/alices"]:
        give(top / folder, ALICE)
        (top / folder).chmod(0o700)
    link(top / "by_root", top / "home", 0)
    link(top / "runs/a", top / "bobs", BOB)
    link(top / "runs/b", top / "bobs/../home/run", BOB)
    link(top / "runs/c", top / "by_root/run", BOB)
    link(top / "runs/d/metrics.csv", Path("../.hidden/metrics.csv"), BOB)
    link(top / "runs/e", top / "public", BOB)
    assert ids(show(top, ALICE)) == {"own", "a/his"}

    # The folder's owner may link to anything that everyone can read, and to nothing else.
    os.chown(top / "runs", BOB, -1)
    assert ids(show(top, ALICE)) == {"own", "a/his", "e/run"}


def test_event_files_are_held_to_the_same_rule(top: Path) -> None:
    (top / "home").mkdir(mode=0o700)
    shutil.copy(EVENTS, top / "home")
    give(top / "home", ALICE)
    link(top / "runs/by_file" / EVENTS.name, top / "home" / EVENTS.name, BOB)
    for name, user in [("a_by_bob", BOB), ("by_alice", ALICE), ("z_by_bob", BOB)]:
        link(top / "runs" / name, top / "home", user)
    done = show(top, ALICE, "--tensorboard.logdir")
    assert ids(done) == {"by_alice"}
    assert f"a symlink owned by user {BOB}" in done.stderr


@pytest.mark.parametrize("name", [*FILES, *FOLDERS, "mlruns", "mlflow.db-wal"])
def test_check_fails_on_whatever_may_not_be_read(top: Path, name: str) -> None:
    make_runs(top / "runs/bob", BOB)
    for path, content in {**FILES, "mlflow.db-wal": ""}.items():
        put(top / "runs/bob" / path, content)
    give(top / "runs/bob", BOB)
    check = ("check", *NO_HARDWARE, "--runs.dir", top / "runs")
    assert run(top, ALICE, *check).returncode == 0

    closed = top / "runs/bob" / name
    closed.chmod(0o700)
    done = run(top, ALICE, *check)
    assert done.returncode == 1
    assert f"FAILED: cannot read {closed}" in done.stdout
    assert "runs_dir     ok" not in done.stdout
    assert "own" in ids(show(top, ALICE))


@pytest.mark.parametrize("flag", ["--runs.dir", "--tensorboard.logdir"])
@pytest.mark.parametrize("mode", [0o750, 0o744])
def test_a_closed_folder_is_told_until_it_is_opened(
    lab: Lab, top: Path, flag: str, mode: int
) -> None:
    for folder in ["runs/own", "runs/bob/run"]:
        (top / folder).mkdir(parents=True, exist_ok=True)
        shutil.copy(EVENTS, top / folder)
    give(top / "runs/bob", BOB)
    (top / "runs/bob").chmod(mode)
    assert run(top, SERVICE, "check", *NO_HARDWARE, flag, top / "runs").returncode == 1

    lab.binary = top / BINARY.name
    url = lab.swarmscope(*NO_HARDWARE, flag, top / "runs", wrapper=as_user(SERVICE))

    def warnings() -> list[str]:
        sources = json.loads(get(f"{url}/api/v1/sources"))
        return [warning for source in sources for warning in source["warnings"]]

    assert "runs/bob" in eventually(warnings)[0]
    (top / "runs/bob").chmod(0o755)
    eventually(lambda: 'run="bob/run"' in get(f"{url}/metrics") and not warnings())
    assert 'reason="unreadable_file"} 1\n' in get(f"{url}/metrics")


def test_a_commit_that_is_being_synced_at_a_poll_is_not_missed(lab: Lab, top: Path) -> None:
    path = top / "runs/mlflow.db"
    with closing(sqlite3.connect(path, isolation_level=None)) as writer:
        writer.executescript("PRAGMA journal_mode = WAL;" + TABLES)
        # The file stays open, since closing it would drop the writer's locks.
        with Path(f"{path}-shm").open("r+b") as file, mmap.mmap(file.fileno(), 0) as index:
            before = index[:]
            writer.execute("INSERT INTO metrics VALUES ('loss', 7, 3000, 'a', 2, 0)")
            # During the sync, the log has the commit and its index does not.
            after, index[:] = index[:], before
            lab.binary = top / BINARY.name
            url = lab.swarmscope(*NO_HARDWARE, "--runs.dir", top / "runs", wrapper=as_user(SERVICE))
            newest = 'swarmscope_run_round{run="mlflow.db/1/a"} '
            eventually(lambda: f"{newest}1\n" in get(f"{url}/metrics"))
            index[:] = after
            eventually(lambda: f"{newest}2\n" in get(f"{url}/metrics"), seconds=30)

"""A real tensorboardX writer, followed live and compared with TensorBoard's own reader."""

import json
import subprocess

from harness import BINARY, FLOWER_BIN, eventually, get, parse_metrics

WRITER = """
import sys, numpy
from tensorboardX import SummaryWriter

def train(writer, steps, scale):
    for step in steps:
        writer.add_scalar("train/loss", scale / (step + 1), step)
        if step % 50 == 0:
            writer.add_scalars("acc", {"a": step / 7, "b": step / 9}, step)
    noise = numpy.random.default_rng(0).random((3, 800, 800))
    writer.add_image("noise", noise, step)
    writer.add_histogram("weights", noise, step)
    writer.add_scalar("after_image", scale, step)

first = SummaryWriter(sys.argv[1] + "/exp/one", flush_secs=1)
train(first, range(200), 1.0)
input()
first.close()
resumed = SummaryWriter(sys.argv[1] + "/exp/one", purge_step=150, filename_suffix=".2")
train(resumed, range(150, 2000), 2.0)
resumed.close()
"""
READER = """
import json, pathlib, sys
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

root, points = pathlib.Path(sys.argv[1]), []
for folder in {file.parent for file in root.rglob("*tfevents*")}:
    run = EventAccumulator(str(folder), size_guidance={"scalars": 0}).Reload()
    for tag in run.Tags()["scalars"]:
        points += [(str(folder.relative_to(root)), tag, e.step, e.value) for e in run.Scalars(tag)]
print(json.dumps(points))
"""


def test_a_live_writer_and_its_restart_agree_with_tensorboard(lab):
    logs = lab.folder / "logs"
    logs.mkdir()
    url = lab.swarmscope("--tensorboard.logdir", logs)
    writer = lab.start(FLOWER_BIN / "python", "-c", WRITER, logs, stdin=subprocess.PIPE)

    def curves():
        series, _ = parse_metrics(get(f"{url}/metrics"))
        rows = ((dict(k[1]), v) for k, v in series.items() if k[0] == "swarmscope_round_value")
        return {(row["run"], row["metric"], int(row["round"])): value for row, value in rows}

    eventually(lambda: curves().get(("exp/one", "train/loss", 127)) == 1 / 128)
    assert writer.poll() is None
    writer.communicate(b"\n")
    assert writer.returncode == 0

    read = subprocess.check_output([FLOWER_BIN / "python", "-c", READER, logs])
    expected = {(run, tag, step): value for run, tag, step, value in json.loads(read)}
    command = [BINARY, "rounds", "--tensorboard.logdir", logs, "--format=json"]
    rows = json.loads(subprocess.check_output(command))
    printed = {(r["run"], tag, r["round"]): v for r in rows for tag, v in r["values"].items()}
    assert printed == expected and len(expected) > 2000
    # The long curve is thinned to every eighth step.
    shown = {key: v for key, v in expected.items() if key[1] != "train/loss" or key[2] % 8 == 0}
    eventually(lambda: curves() == shown)


SESSIONS = """
import sys
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.plugins.hparams import api_pb2, metadata, plugin_data_pb2 as data
from tensorboard.summary.writer.event_file_writer import EventFileWriter
from tensorboardX import SummaryWriter

def rank(number):
    return SummaryWriter(sys.argv[1] + "/ranks", purge_step=0, filename_suffix=f".{number}")

ranks = [rank(0), rank(1)]
for step in range(6):
    ranks[step % 2].add_scalar("loss", step, step)
ranks.append(rank(2))
ranks[0].add_scalar("loss", 99)
ranks[0].add_hparams({"lr": 0.5, "optimizer": "adam", "amp": True}, {"best": 2}, name="result")
for writer in ranks:
    writer.close()

with SummaryWriter(sys.argv[1] + "/failed") as writer:
    writer.add_scalar("loss", 1, 1)
writer = EventFileWriter(sys.argv[1] + "/failed")
end = Event(wall_time=4e9)
info = data.HParamsPluginData(session_end_info={"status": api_pb2.STATUS_FAILURE})
end.summary.value.add(metadata=metadata.create_summary_metadata(info))
writer.add_event(end)
writer.close()
"""


def test_real_ranks_share_a_folder_and_sessions_end_runs(lab):
    subprocess.run([FLOWER_BIN / "python", "-c", SESSIONS, lab.folder / "logs"], check=True)
    flags = ["--tensorboard.logdir", lab.folder / "logs", "--format=json"]
    rows = json.loads(subprocess.check_output([BINARY, "rounds", *flags]))
    assert [row["values"]["loss"] for row in rows if row["run"] == "ranks"] == list(range(6))
    runs = {
        run["run"]: run for run in json.loads(subprocess.check_output([BINARY, "runs", *flags]))
    }
    states = {name: run["state"] for name, run in runs.items()}
    assert states == {"ranks": "running", "ranks/result": "completed", "failed": "failed"}
    assert runs["ranks/result"]["params"] == {"lr": 0.5, "optimizer": "adam", "amp": True}

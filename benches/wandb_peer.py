"""Writes a run with wandb, or reads the curves of a folder's runs with wandb's own reader.

python wandb_peer.py write FOLDER METRICS STEPS
python wandb_peer.py read FOLDER
"""

import json
import random
import sys
import time
from collections import defaultdict
from pathlib import Path

import wandb
from wandb.proto.wandb_internal_pb2 import Record
from wandb.sdk.internal.datastore import DataStore


def write(folder: str, metrics: int, steps: int) -> None:
    with wandb.init(dir=folder, mode="offline", config={"lr": 0.01}) as run:
        for _ in range(steps):
            run.log({f"train/metric_{number}": random.random() for number in range(metrics)})


def curves(path: Path) -> dict[str, list[tuple[int, float]]]:
    store, found = DataStore(), defaultdict(list)
    store.open_for_scan(str(path))
    while (data := store.scan_data()) is not None:
        record = Record.FromString(data)
        if record.HasField("history"):
            items = record.history.item
            row = {one.key or "/".join(one.nested_key): json.loads(one.value_json) for one in items}
            for name, value in row.items():
                if not name.startswith("_"):
                    found[name].append((row["_step"], value))
    return found


def read(folder: str) -> None:
    """Prints the CPU time without that of the imports, and how many values were read."""
    started = time.process_time()
    runs = map(curves, Path(folder).rglob("*.wandb"))
    count = sum(len(curve) for run in runs for curve in run.values())
    print(time.process_time() - started, count)


if __name__ == "__main__":
    if sys.argv[1] == "write":
        write(sys.argv[2], *map(int, sys.argv[3:]))
    else:
        read(sys.argv[2])

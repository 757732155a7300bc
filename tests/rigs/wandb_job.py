"""Logs to the real wandb, offline, and prints each row that it has logged as a line of JSON.

python wandb_job.py FOLDER NAME finish|fail|pause

With `pause` it prints `{}` after 1,000 rows, and waits for a line on stdin before it logs the rest.
"""

import json
import math
import sys

import wandb

folder, name, ending = sys.argv[1:]
run = wandb.init(dir=folder, name=name, config={"lr": 0.01, "model": {"width": 8}}, mode="offline")
run.config.update({"seed": 3})


def log(step: int) -> None:
    row = {"train/loss": math.nan if step == 4 else 1 / (step + 3), "tokens": step * 2**33}
    run.log({**row, "note": "text", "spread": wandb.Histogram([1, 2, 3])}, step=step)
    if step % 10 == 0:
        run.log({"eval": {"accuracy": step / 7}}, step=step)
        row["eval/accuracy"] = step / 7
    print(json.dumps({"step": step, "values": row}), flush=True)


for step in range(0, 2000 if ending == "pause" else 60, 2):
    log(step)
if ending == "pause":
    print("{}", flush=True)
    input()
    for step in range(2000, 2100, 2):
        log(step)
run.finish(exit_code=int(ending == "fail"))

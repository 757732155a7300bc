"""Runs the scoreboard's job, set up for a peer. It takes `traceml` or `recorder`, and the plan."""

import json
import os
import pickle
import sys
import threading
import time
from pathlib import Path

import torch

# DDP imports this, which takes so long that it would look like a hang.
import torch._dynamo
from torch.utils.data import DataLoader

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/scoreboard"))
import job  # noqa: E402

# A rank whose record has not changed for this long writes it out.
STILL_SECONDS = 5


def set_up_traceml():
    """Does what its manual asks: `trace_step` around a step, and a wrapper around other loaders."""
    import traceml_ai

    traceml_ai.init(mode="auto")
    make_model, make_batches, models = job.make_model, job.make_batches, []

    def remembered_model():
        models.append(make_model())
        return models[-1]

    def traced_batches():
        batches = make_batches()
        if not isinstance(batches, DataLoader):
            batches = traceml_ai.wrap_dataloader_fetch(batches)
        for batch in batches:
            with traceml_ai.trace_step(models[-1]):
                yield batch

    job.make_model, job.make_batches = remembered_model, traced_batches


def dump_when_still():
    """Stands in for NCCL's watchdog, which dumps the record at a timeout. gloo has none."""
    dump, earlier = torch._C._distributed_c10d._dump_fr_trace, None
    while not torch.distributed.is_initialized():
        time.sleep(0.1)
    while (record := dump()) != earlier:
        earlier = record
        time.sleep(STILL_SECONDS)
    folder, name = Path(job.Now.plan.folder), f"rank_{job.Now.rank}"
    # gloo leaves out its group's name, without which torchfrtrace fails. NCCL writes this one.
    fields, ranks = pickle.loads(record), list(range(torch.distributed.get_world_size()))
    group = {"name": "0", "desc": "default_pg", "ranks": str(ranks)}
    (folder / name).write_bytes(pickle.dumps(fields | {"pg_config": {"0": group}}))
    (folder / name).rename(folder / "dumps" / name)


job.Now.plan, job.Now.rank = job.Plan(**json.loads(sys.argv[2])), int(os.environ["RANK"])
if sys.argv[1] == "traceml":
    set_up_traceml()
else:
    threading.Thread(target=dump_when_still, daemon=True).start()
job.main()

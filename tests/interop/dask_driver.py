"""A user's script: a Dask cluster on HTCondor that runs each line of its standard input."""

import sys

from dask_jobqueue import HTCondorCluster
from distributed import Client


def part(seed):
    import random
    import time

    time.sleep(0.5)
    return sum(random.Random(seed).random() for _ in range(10_000))


cluster = HTCondorCluster(
    cores=1,
    memory="2000MB",
    disk="1GB",
    death_timeout="60",
    nanny=True,
    scheduler_options={"host": "127.0.0.1", "dashboard_address": "127.0.0.1:8787"},
    worker_extra_args=["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"],
)
client = Client(cluster)
for line in sys.stdin:
    exec(line)
    print("done", flush=True)
client.close()
cluster.close()

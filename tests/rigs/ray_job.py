"""A Ray driver whose second task never ends. That task writes its process id to `stuck`."""

import os
import time
from pathlib import Path

import ray

FOLDER = Path.cwd()


@ray.remote
def load_partition(number):
    if number == 1:
        (FOLDER / "stuck").write_text(str(os.getpid()))
        time.sleep(1000)
    return number


ray.init(num_cpus=2, include_dashboard=False, object_store_memory=100 << 20)
ray.get([load_partition.remote(number) for number in range(2)])

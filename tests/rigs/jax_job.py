"""Two JAX processes that average a gradient. With a step given, process 1 stops there for good.

python jax_job.py PORT PROCESS [STEP]
"""

import itertools
import sys
import time
from pathlib import Path

import jax
import jax.numpy as jnp

port, process = int(sys.argv[1]), int(sys.argv[2])
stuck_step = int(sys.argv[3]) if len(sys.argv) > 3 else None
jax.config.update("jax_cpu_collectives_implementation", "gloo")
jax.distributed.initialize(f"127.0.0.1:{port}", num_processes=2, process_id=process)
average = jax.pmap(lambda gradient: jax.lax.pmean(gradient, "all"), axis_name="all")


def read_shard(step):
    if (process, step) == (1, stuck_step):
        Path("stuck").touch()
        time.sleep(1000)
    time.sleep(0.02)
    return jnp.ones((1, 8))


for step in itertools.count():
    mean = average(read_shard(step))
    mean.block_until_ready()
    Path("moving").touch()

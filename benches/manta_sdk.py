"""One refresh as a Manta user writes it: every result through the SDK, averaged with polars."""

import asyncio
import json
import sys
import time

import polars
from harness import TOKEN
from manta import bytes_to_dict
from manta.apis import AsyncUserAPI


async def main(port: int, swarm: str) -> None:
    async with AsyncUserAPI(TOKEN, "127.0.0.1", port) as manager:
        started = time.process_time()
        results = await manager.select_results(swarm, "metrics")
        rounds = ([bytes_to_dict(cell) for cell in row] for row in results[swarm]("metrics"))
        losses = [polars.DataFrame(reports)["loss"].mean() for reports in rounds]
        print(json.dumps({"cpu_seconds": time.process_time() - started, "losses": losses}))


asyncio.run(main(int(sys.argv[1]), sys.argv[2]))

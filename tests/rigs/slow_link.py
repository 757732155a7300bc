"""A slow link on loopback: slow_link.py PORT TARGET_PORT BYTES_A_SECOND_DOWN BYTES_A_SECOND_UP.

A rate of 0 is unlimited. All connections share each direction's rate.
"""

import asyncio
import contextlib
import sys

CHUNK_BYTES = 8192


class Direction:
    def __init__(self, rate):
        self.rate, self.free_at = rate, 0.0

    async def carry(self, reader, writer):
        loop = asyncio.get_running_loop()
        with contextlib.suppress(ConnectionError), contextlib.closing(writer):
            while chunk := await reader.read(CHUNK_BYTES):
                if self.rate:
                    # A timer that fires late must not lower the rate, so the link may catch up.
                    self.free_at = max(self.free_at, loop.time() - 0.1) + len(chunk) / self.rate
                    await asyncio.sleep(self.free_at - loop.time())
                writer.write(chunk)
                await writer.drain()


async def main(port, target, down_rate, up_rate):
    down, up = Direction(down_rate), Direction(up_rate)

    async def connect(from_client, to_client):
        from_server, to_server = await asyncio.open_connection("127.0.0.1", target)
        await asyncio.gather(up.carry(from_client, to_server), down.carry(from_server, to_client))

    await (await asyncio.start_server(connect, "127.0.0.1", port)).serve_forever()


asyncio.run(main(*map(int, sys.argv[1:])))

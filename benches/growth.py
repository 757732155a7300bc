"""How each source's first reading grows with its input."""

import http.server
import json
import threading
from collections.abc import Callable

import inputs
from harness import Lab
from measure import ONLY_SOURCES, cpu_seconds, judge, peak_mib, swarmscope, wait_for_log

# Sorting adds a logarithm, and a larger input no longer fits the processor's cache.
MAX_GROWTH = 13
Setup = tuple[list[object], dict[str, str]]


def serve(replies: dict[str, bytes]) -> str:
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + replies[self.path.rsplit("/", 1)[1]])

        do_POST = do_GET

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"127.0.0.1:{server.server_port}"


def sources(lab: Lab) -> list[tuple[str, str, int, Callable[[int], Setup]]]:
    """Each source, what its size counts, its usual size, and how to set it up."""

    def file(name: str, content: bytes) -> str:
        (lab.folder / name).write_bytes(content)
        return str(lab.folder / name)

    def only(flag: str, value: object, **env: str) -> Setup:
        return [*ONLY_SOURCES, flag, value], env

    def rows(count: int) -> bytes:
        return b"round,client,loss\n" + b"".join(
            b"%d,%d,0.5\n" % divmod(n, 10) for n in range(count)
        )

    def columns(count: int) -> Setup:
        header = "round,client" + "".join(f",m{n}" for n in range(count)) + "\n"
        body = "".join(f"{n // 1000},{n % 1000}{',0.5' * count}\n" for n in range(3000))
        return only("--rounds.file", file("wide.csv", (header + body).encode()))

    def ray(count: int) -> Setup:
        groups = [{"targets": [f"node{n}:8080" for n in range(count)]}]
        file("prom_metrics_service_discovery.json", json.dumps(groups).encode())
        return only("--ray.temp-dir", lab.folder)

    def manta(count: int) -> Setup:
        return only("--manta.address", lab.manager(f"--nodes 100 --rounds {count}")[0])

    def condor(count: int) -> Setup:
        return only("--condor.pool", "localhost", PATH=str(inputs.condor_tools(lab.folder, count)))

    def tensorboard(count: int) -> Setup:
        return only("--tensorboard.logdir", inputs.event_folder(lab.folder, count))

    def superlink(count: int) -> Setup:
        return only("--flower.address", serve(inputs.superlink_replies(count)))

    return [
        (
            "host",
            "CPUs",
            64,
            lambda n: (["--no-collector.gpu", *inputs.host_tree(lab.folder, n)], {}),
        ),
        (
            "gpu",
            "GPUs",
            6,
            lambda n: (["--no-collector.host"], lab.gpus(f"[system]\ncount = {n}\n")),
        ),
        ("manta", "rounds of 100 nodes", 100, manta),
        (
            "flower",
            "rounds in a log",
            1000,
            lambda n: only("--flower.log", file("log", inputs.flower_log(n))),
        ),
        ("flower", "rounds from a SuperLink", 1000, superlink),
        ("tensorboard", "scalars", 200_000, tensorboard),
        ("rounds_file", "rows", 100_000, lambda n: only("--rounds.file", file("r.csv", rows(n)))),
        ("rounds_file", "columns of 1,000 participants", 50, columns),
        ("dask", "workers", 500, lambda n: only("--dask.address", serve(inputs.dask_pages(n)))),
        ("condor", "jobs", 5000, condor),
        ("ray", "nodes", 1000, ray),
    ]


def growth(lab: Lab) -> None:
    """each source at its usual size and at ten times that, from the start to a first scrape"""
    for source, unit, usual, set_up in sources(lab):
        figures = []
        for size in (usual, 10 * usual):
            flags, env = set_up(size)
            runs = []
            for _ in range(3):
                ours = swarmscope(lab, *flags, env=env)
                wait_for_log(ours.process, f"{source}: up", 600)
                ours.scrape()
                runs.append((cpu_seconds(ours.process), peak_mib(ours.process)))
                ours.process.kill()
            figures.append(min(runs))
            lab.stop_all()
        (time, memory), (more_time, more_memory) = figures
        what = f"{source}, {usual:,} {unit}: {time * 1e3:.0f} to {more_time * 1e3:.0f} ms"
        worst = max(more_time / time, more_memory / memory)
        judge(
            f"{what}, {memory:.0f} to {more_memory:.0f} MiB",
            worst,
            worst <= MAX_GROWTH,
            "about linear",
        )

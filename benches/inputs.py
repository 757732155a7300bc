"""Inputs of a chosen size."""

import json
import re
import struct
from pathlib import Path
from random import Random

from crc32c import crc32c
from harness import ROOT
from host_tree import Tree

FIXTURES = ROOT / "tests/fixtures"
LONG_AGO = 1.7e9


def host_tree(folder: Path, cpus: int) -> list[str]:
    """Returns the flags for the test tree with this many CPUs, each with its own times."""
    tree, random = folder / f"tree{cpus}", Random(21900)
    flags = Tree(tree, cpus).flags()
    # Each scrape would make node_exporter log that this one is bad.
    (tree / "text2/c.prom").unlink()
    ranges = [10**8, 10**4, 10**7, 10**9, 10**5, 10**5, 10**6, 1, 1, 1]
    lines = [f"cpu{n} {' '.join(str(random.randrange(r)) for r in ranges)}\n" for n in range(cpus)]
    stat = tree / "proc/stat"
    total, *rest = re.sub(r"cpu\d.*\n", "", stat.read_text()).splitlines(keepends=True)
    stat.write_text("".join([total, *lines, *rest]))
    return flags


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number: int, content: bytes) -> bytes:
    return varint(number << 3 | 2) + varint(len(content)) + content


def event_folder(
    folder: Path, scalars: int, started: float = LONG_AGO, tags: int = 10, noise: float = 0
) -> Path:
    """One run, with an event for each scalar, as add_scalar() writes them."""
    random = Random(21900)

    def checked(data: bytes) -> bytes:
        crc = crc32c(data)
        return data + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)

    (run := folder / f"events{scalars}/run").mkdir(parents=True)
    with (run / "events.out.tfevents.1700000000.host").open("wb") as out:
        for at in range(scalars):
            number = 1 / (at + 1) + noise * random.random()
            value = field(1, b"train/metric_%d" % (at % tags)) + struct.pack("<Bf", 0x15, number)
            event = struct.pack("<BdB", 9, started + at / 100, 0x10) + varint(at // tags)
            event += field(5, field(1, value))
            out.write(checked(struct.pack("<Q", len(event))) + checked(event))
    return run.parent


def flower_log(rounds: int, clients: int = 10) -> bytes:
    lines = []
    for number in range(1, rounds + 1):
        metrics = {"loss": 1 / number, "accuracy": 1 - 1 / number}
        row = {"src": "grid", "round": number, "phase": "train", "status": "ok", "metrics": metrics}
        rows = ({**row, "node": str(node), "reply_after_s": node + 1} for node in range(clients))
        lines += [
            f"INFO : [ROUND {number}/{rounds}]",
            *(f"SWARMSCOPE {json.dumps(r)}" for r in rows),
        ]
        lines += [f"INFO : aggregate_train: Received {clients} results and 0 failures"]
        lines += [f"INFO : Aggregated MetricRecord: {metrics}"]
    return "\n".join([*lines, ""]).encode()


def superlink_replies(rounds: int) -> dict[str, bytes]:
    run = field(10, field(1, b"finished") + field(2, b"completed"))
    frame = field(1, flower_log(rounds)) + struct.pack("<Bd", 0x11, 1.7e9)
    return {
        "list-runs": field(1, b"\x08\x01" + field(2, run)),
        "list-nodes": b"",
        "stream-logs": struct.pack(">I", len(frame)) + frame,
    }


def dask_pages(workers: int) -> dict[str, bytes]:
    page = (FIXTURES / "dask/workers_busy.html").read_text()
    head, body, tail = re.split("</?tbody>", page)
    row = body.split("</tr>")[0] + "</tr>"
    rows = (
        re.sub(r"(127.0.0.1:|proxy/|Cluster-)\d+", rf"\g<1>{n + 1}", row) for n in range(workers)
    )
    return {
        "workers.html": f"{head}<tbody>{''.join(rows)}</tbody>{tail}".encode(),
        "counts.json": (FIXTURES / "dask/counts_busy.json").read_bytes(),
    }


def condor_tools(folder: Path, jobs: int) -> Path:
    """Scripts that print what HTCondor's tools print for such a queue."""
    (tools := folder / f"condor{jobs}").mkdir()
    row = '{0} 0 "user{1}" 2 "job" 10 20 20 99 undefined 1 2000 0 0.5 900 0 "slot1@n{1}" 0 0\n'
    rows = (row.format(job, job % 50).replace(" ", "\t") for job in range(jobs))
    (tools / "queue").write_text("".join(rows))
    scripts = {"status": """[ "$3" != -schedd ] || echo '"s"'""", "q": f"/bin/cat {tools}/queue"}
    for name, script in scripts.items():
        (tools / f"condor_{name}").write_text(f"#!/bin/sh\n{script}\n")
        (tools / f"condor_{name}").chmod(0o755)
    return tools

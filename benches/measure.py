"""A process's CPU time and memory, and verdicts on them."""

import gzip
import http.client
import re
import time
from pathlib import Path
from subprocess import Popen

from harness import Lab, eventually, settles

MISSED: list[str] = []
ONLY_SOURCES = ["--no-collector.host", "--no-collector.gpu"]


def cpu_seconds(process: Popen) -> float:
    """Of every thread, also those that have ended. The number is clock_getcpuclockid's."""
    return time.clock_gettime((~process.pid << 3) | 2)


def peak_mib(process: Popen) -> float:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def wait_for_log(process: Popen, text: str, seconds: float = 90) -> None:
    eventually(lambda: text in process.log.read_text(), seconds)


class Exporter:
    """Is scraped as Prometheus does it: over one connection, asking for gzip."""

    def __init__(self, process: Popen, address: str) -> None:
        self.process, self.address = process, address
        self.connection = http.client.HTTPConnection(address, timeout=60)
        settles(self.scrape, hold=0)

    def scrape(self) -> bytes:
        try:
            return self.ask()
        except OSError:
            # An exporter may close a connection that has been idle.
            return self.ask()

    def ask(self) -> bytes:
        try:
            self.connection.request("GET", "/metrics", headers={"Accept-Encoding": "gzip"})
            reply = self.connection.getresponse()
            assert reply.status == 200
            return reply.read()
        except (OSError, AssertionError):
            # Or the connection would refuse every later request.
            self.connection.close()
            raise

    def text(self) -> str:
        body = self.scrape()
        return (gzip.decompress(body) if body[:2] == b"\x1f\x8b" else body).decode()

    def count(self, start: str = "[a-z]") -> int:
        return len(re.findall(f"^{start}", self.text(), re.MULTILINE))


def swarmscope(lab: Lab, *arguments: object, env: dict[str, str] | None = None) -> Exporter:
    address = lab.swarmscope(*arguments, env=env).removeprefix("http://")
    return Exporter(lab.processes[-1], address)


def judge(what: str, figure: float, holds: bool, target: str, unit: str = "x") -> None:
    print(f"  {what}: {figure:.1f}{unit} ({target}: {'met' if holds else 'MISSED'})", flush=True)
    if not holds:
        MISSED.append(what)


def ratio(what: str, peer: float, own: float, must: float, aim: float | None = None) -> None:
    judge(what, peer / own, peer / own >= must, f"must reach {must}x")
    if aim:
        print(f"    aim of {aim}x: {'met' if peer / own >= aim else 'missed'}")

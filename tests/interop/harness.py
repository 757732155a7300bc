"""Starts swarmscope and the programs around it, and reads them back."""

import contextlib
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.parse
import urllib.request
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
RIGS = ROOT / "tests/rigs"
BINARY = ROOT / "target/debug/swarmscope"
FLOWER_BIN = ROOT / "target/interop/flower/bin"
# Prometheus 3 and its promtool. Those on the PATH are of version 2.
CURRENT_BIN = ROOT / "target/interop/prometheus3/usr/bin"
SHIPPED_SECONDS = 15
# Put before `--uts`, `--mount` and the like. An ordinary user needs a user namespace for them.
UNSHARE = ["unshare", *(["--map-root-user"] if os.geteuid() else [])]
TOKEN = "stand-in-token"


def eventually(attempt, seconds=90):
    """Returns the first true result. It retries a failed connection, but no failed assertion."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            if result := attempt():
                return result
            assert time.monotonic() < deadline, f"gave up waiting; last result: {result!r}"
        except OSError:
            if time.monotonic() > deadline:
                raise
        time.sleep(0.2)


def settles(attempt, seconds=90, hold=3):
    """Returns a result that has stayed true for `hold` seconds. Use it for verdicts and alerts.

    Until then, a failed assertion counts as a false result. A true one may turn false once, as a
    missed scrape on a busy machine makes it. A second time, it is flapping, and the test fails.
    """
    deadline, true_since, relapses = time.monotonic() + seconds, None, 0
    while True:
        began, failure = time.monotonic(), None
        try:
            result = attempt()
        except (AssertionError, OSError) as error:
            result, failure = None, error
        if result:
            true_since = true_since or began
            if began - true_since >= hold:
                return result
        else:
            relapses, true_since = relapses + bool(true_since), None
            if relapses > 1 or began > deadline:
                trouble = "it flaps" if relapses > 1 else "gave up waiting"
                raise AssertionError(f"{trouble}; last result: {failure or result!r}") from failure
        time.sleep(0.2)


def eventually_passes(check, *arguments, seconds=90):
    """Waits until none of a function's assertions fails, and that lasts."""
    settles(lambda: check(*arguments) or True, seconds)


def get(url):
    with urllib.request.urlopen(url, timeout=30) as reply:
        return reply.read().decode()


def wait_until_up(url, source):
    """A source's series show while its first reading is going on, and its health only after."""
    eventually(lambda: f'swarmscope_source_up{{source="{source}"}} 1' in get(f"{url}/metrics"))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def parse_metrics(text):
    """Returns {(name, labels): value} and {name: type}. An empty label is the same as none."""
    series, types = {}, {}
    for line in text.splitlines():
        if line.startswith("# TYPE"):
            types[line.split()[2]] = line.split()[3]
        elif not line.startswith("#"):
            name, labels, value = re.fullmatch(r"(\w+)(?:\{(.*)\})? (\S+)", line).groups()
            pairs = re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', labels or "")
            series[name, frozenset(pair for pair in pairs if pair[1])] = float(value)
    return series, types


def hurry(rules, seconds):
    """Makes each minute in a file of rules this short. The promtool cases have the real times."""
    text = re.sub(r"\b(\d+)m\b", lambda found: f"{int(found[1]) * seconds}s", rules.read_text())
    rules.write_text(text.replace("for: 30s", "for: 1s"))


class Prometheus:
    def __init__(self, port):
        self.url = f"http://127.0.0.1:{port}"

    def api(self, path, **params):
        query = urllib.parse.urlencode(params, doseq=True)
        return json.loads(get(f"{self.url}/api/v1/{path}?{query}"))["data"]

    def table(self, query, *labels):
        """An instant query as {label values: value}; one label gives plain keys."""
        rows = {}
        for row in self.api("query", query=query)["result"]:
            key = tuple(row["metric"].get(label) for label in labels)
            rows[key[0] if len(key) == 1 else key] = float(row["value"][1])
        return rows


class Lab:
    """Owns a scratch folder and every process that a test starts."""

    def __init__(self, folder, binary=BINARY, scrape_group=None):
        self.folder = folder
        self.binary = binary
        self.processes = []
        self.scrape_group = scrape_group
        self.exporters, self.scrapers = [], []

    def favour_scrapes(self):
        """Moves both ends of every scrape into the cgroup that gets the processor first."""
        if self.scrape_group and self.scrapers:
            for process in (*self.exporters, *self.scrapers):
                if process.poll() is None:
                    (self.scrape_group / "cgroup.procs").write_text(str(process.pid))

    def start(self, *command, env=None, **options):
        log = self.folder / f"{len(self.processes)}-{Path(command[0]).name}.log"
        environment = {**os.environ, "HOME": str(self.folder), **(env or {})}
        with log.open("w") as out:
            options = {"stdout": out, "stderr": out, "env": environment, **options}
            process = subprocess.Popen([str(part) for part in command], **options)
        process.log = log
        self.processes.append(process)
        return process

    def stop_all(self):
        for process in reversed(self.processes):
            process.kill()
            process.wait()
        # A launcher's ranks outlive it. They are known by the home folder that they were given.
        for environment in Path("/proc").glob("[0-9]*/environ"):
            with contextlib.suppress(OSError):
                if f"HOME={self.folder}".encode() in environment.read_bytes().split(b"\0"):
                    os.kill(int(environment.parent.name), signal.SIGKILL)

    def close(self):
        self.stop_all()
        for process in reversed(self.processes):
            print(f"--- {process.log.name}\n{process.log.read_text(errors='replace')[-2000:]}")

    def swarmscope(self, *arguments, port=None, env=None, wrapper=()):
        """Returns the exporter's URL."""
        url = f"http://127.0.0.1:{port or free_port()}"
        command = (*wrapper, self.binary, *arguments, "--web.listen-address", url)
        self.exporters.append(self.start(*command, env={"MANTA_TOKEN": TOKEN, **(env or {})}))
        self.favour_scrapes()
        eventually(lambda: get(f"{url}/-/ready"))
        return url

    def manager(self, flags="", seconds=90):
        """Returns the stand-in's address, and a function that reads what it knows to be true."""
        port = free_port()
        truth = self.folder / f"truth-{port}.json"
        script = RIGS / "manta_manager.py"
        self.start(sys.executable, script, "--port", port, "--truth", truth, *flags.split())
        eventually(truth.exists, seconds)
        return f"127.0.0.1:{port}", lambda: json.loads(truth.read_text())

    def shipped_prometheus_folder(self, seconds=1):
        """A copy of prometheus/, with other intervals."""
        folder = self.folder / "prometheus"
        shutil.copytree(ROOT / "prometheus", folder)
        for config in [folder / "prometheus.yml", *folder.glob("scale/*")]:
            text = config.read_text()
            config.write_text(re.sub(r"(interval|timeout): \d+s", rf"\1: {seconds}s", text))
        if seconds < SHIPPED_SECONDS:
            for rules in folder.glob("rules/*"):
                text = rules.read_text()
                rules.write_text(re.sub(r"interval: \d+m", f"interval: {seconds}s", text))
        return folder

    def prometheus(self, folder, *flags, config="prometheus.yml", program="prometheus"):
        port, kind = free_port(), "agent" if "--enable-feature=agent" in flags else "tsdb"
        scraper = self.start(
            program,
            f"--config.file={folder}/{config}",
            f"--storage.{kind}.path={self.folder}/data-{port}",
            f"--web.listen-address=127.0.0.1:{port}",
            *flags,
        )
        self.scrapers.append(scraper)
        self.favour_scrapes()
        eventually(lambda: get(f"http://127.0.0.1:{port}/-/ready"))
        return Prometheus(port)

    def gpus(self, extra="", name="gpus"):
        """Returns the environment for eight stand-in GPUs; FAKE_NVML_STATE may be rewritten."""
        library = self.folder / "libnvidia-ml.so.1"
        if not library.exists():
            flags = ["-O2", "-shared", "-fPIC", "-pthread"]
            subprocess.run(["cc", *flags, "-o", library, RIGS / "fake_nvml.c"], check=True)
        state = self.folder / f"{name}.state"
        state.write_text((RIGS / "fake_nvml.state").read_text() + extra)
        # This machine's own log could hold a real GPU's errors.
        log = {"SWARMSCOPE_PATH_KMSG": "/dev/null"}
        return {"LD_LIBRARY_PATH": str(self.folder), "FAKE_NVML_STATE": str(state), **log}

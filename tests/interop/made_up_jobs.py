"""Writes a made-up job's files with the probe's own code, and turns their export into series."""

import os
import sys
from dataclasses import dataclass, field
from pathlib import Path

from harness import ROOT

sys.path.insert(0, str(ROOT / "python/probe"))
from swarmscope_probe import folders, ledger, rank_file

# Seconds a step. Even the latest rank waits a little, for the transfer.
USUAL = dict(data=0.02, forward=0.2, backward=0.2, optimizer=0.03, other=0.03)
STEPS, WARM_UP_STEPS = 240, 3
BOOT_ID = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
# The files do not change, so a live rank says that it reports seldom.
SELDOM = 1e6
# As a key beside the ranks' numbers.
ALL = "all"


@dataclass
class Job:
    """Trains for a while, with its first ranks on machine a and the others on b, and then may stop.

    `extra` gives each rank's measures in a step beyond the usual, or is a function of the step that
    does. `status` adds to their reports. Each of `stops` is a later moment, with a report for each
    rank, in which `exit` is what its launcher saw of its end.
    """

    size: int = 4
    extra: object = field(default_factory=dict)
    status: dict = field(default_factory=dict)
    stops: tuple = ()
    transfer: float = 0.02
    steps: int = STEPS

    def machine(self, rank):
        return "a" if 2 * rank < self.size else "b"

    def train(self):
        """Each rank's last report and its rows."""
        books = [ledger.Ledger() for _ in range(self.size)]
        sums = [dict.fromkeys(ledger.MEASURES, 0.0) for _ in books]
        warm_up = 0
        for step in range(self.steps):
            extra = self.extra(step) if callable(self.extra) else self.extra
            spent = [
                {
                    name: USUAL.get(name, 0) + own(extra, rank).get(name, 0)
                    for name in ledger.MEASURES
                }
                for rank in range(self.size)
            ]
            busy = [sum(one[phase] for phase in ledger.PHASES) for one in spent]
            length = max(busy) + self.transfer
            warm_up += length * (step < WARM_UP_STEPS)
            for book, total, one, work in zip(books, sums, spent, busy, strict=True):
                for name, value in {**one, "waiting": length - work, "clock": length}.items():
                    total[name] += value
                book.totals = [total[name] for name in ledger.PHASES + ledger.HOST_PHASES]
                book.end_step([total[name] for name in ledger.READINGS])
        return [
            (
                {
                    **dict.fromkeys(("steps", "batches", "backwards", "losses"), self.steps),
                    "seconds": total["clock"],
                    "warm_up_seconds": warm_up,
                    "totals": {phase: total[phase] for phase in ledger.PHASES},
                    "cpu_wait": total["cpu_wait"],
                    "worker_seconds": total["workers"],
                    **own(self.status, rank),
                },
                book.rows(),
            )
            for rank, (book, total) in enumerate(zip(books, sums, strict=True))
        ]

    def write(self, root, name):
        """Makes the run NAME.MOMENT.VIEW for each moment, and for the views a, b and whole.

        Returns the seconds that it trained, and the descriptors whose locks keep its ranks alive.
        """
        trained, locks = self.train(), []
        for moment, stop in enumerate([[{}] * self.size, *self.stops]):
            views = {view: root / f"{name}.{moment}.{view}" for view in ("a", "b", "whole")}
            views["whole"].mkdir(parents=True)
            with folders.Folder.open_root(str(views["whole"])) as folder:
                files = [
                    rank_file.RankFile(folder, self.identity(rank, report))
                    for rank, report in enumerate(stop)
                ]
            for rank, (file, report, (status, rows)) in enumerate(
                zip(files, stop, trained, strict=True)
            ):
                seconds = status["seconds"] + report.get("idle", 0)
                file.write({**status, "seconds": seconds, **report}, rows)
                names = [file.name]
                if "exit" in report:
                    os.close(file.descriptor)
                    names.append(f"exits-{rank}.json")
                    seen = rank_file.encode([{"token": str(rank), **report["exit"]}])
                    (views["whole"] / names[1]).write_bytes(seen)
                else:
                    locks.append(file.descriptor)
                views[self.machine(rank)].mkdir(exist_ok=True)
                for one in names:
                    (views[self.machine(rank)] / one).hardlink_to(views["whole"] / one)
        return trained[0][0]["seconds"], locks

    def identity(self, rank, report):
        return {
            "rank": rank,
            "world": self.size,
            "hostname": self.machine(rank),
            "boot_id": BOOT_ID,
            "script": "t.py",
            "token": str(rank),
            "interval": report.get("interval", 1 if "exit" in report else SELDOM),
        }


def own(by_rank, rank):
    return {**by_rank.get(ALL, {}), **by_rank.get(rank, {})}


@dataclass
class Export:
    """What an exporter made of a job's files, by moment and view, as {(name, labels): value}."""

    series: dict
    trained_seconds: float
    last_moment: int

    def at(self, view, seconds, training_seconds, stop_seconds):
        """The series at that time. Counters go on rising evenly until the first stop."""
        stops = max(0, (seconds - training_seconds) // stop_seconds + 1)
        moment = min(int(stops), self.last_moment)
        trained = self.trained_seconds + (training_seconds if moment else seconds)
        scale = trained / (self.trained_seconds or 1)
        return {
            key: value * scale if key[0].endswith("_total") else value
            for key, value in self.series.get((moment, view), {}).items()
        }

"""Runs the chosen benchmarks. The exit status is 1 if a target is missed."""

import argparse
import sys
import tempfile
from pathlib import Path

import attaching
import diagnosis
import folders
import growth
import hub
import jobs
import logs
import page
import peers
import pod
import probe
import ranks
import readers
import rules
from harness import ROOT, Lab
from measure import MISSED

PEERS = [peers.host, peers.host256, peers.gpu, peers.manta, peers.tensorboard]
SCALE = [growth.growth, hub.hub, hub.clients, hub.series, ranks.ranks, jobs.jobs]
SCALE += [pod.pod, rules.rules, rules.rules2]
READERS = [readers.downloads, readers.finished, folders.folders, page.page]
READERS += [logs.wandb, logs.tables, logs.mlflow]
PYTORCH = [probe.probe, diagnosis.diagnosis, attaching.attach]


def main() -> int:
    known = {benchmark.__name__: benchmark for benchmark in [*PEERS, *SCALE, *READERS, *PYTORCH]}
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("names", nargs="*", help=f"of {', '.join(known)}; by default the first five")
    cli.add_argument(
        "--binary",
        type=Path,
        default=ROOT / "target/release/swarmscope",
        help="another build to measure, such as an earlier release",
    )
    arguments = cli.parse_args()
    names = arguments.names
    if unknown := set(names) - set(known):
        cli.error(f"no benchmark is named {', '.join(unknown)}; see --help")
    for benchmark in [known[name] for name in names] or PEERS:
        print(f"\n{benchmark.__name__}: {benchmark.__doc__}", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            lab = Lab(Path(folder), arguments.binary.resolve())
            try:
                benchmark(lab)
            except BaseException:
                lab.close()
                raise
            lab.stop_all()
    return int(bool(MISSED))


sys.exit(main())

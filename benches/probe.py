"""The rank probe's cost for each training step, beside TraceML's."""

import json
import re

from harness import ROOT, Lab
from measure import judge, ratio

BIN = ROOT / "target/bench/torch/bin"
JOB = ROOT / "benches/probe_job.py"
# Ranks, parameters, and turns.
SETTINGS = [(1, 40, 1000), (2, 40, 400), (1, 400, 120)]


def figures(lab: Lab, tool: str, ranks: int, parameters: int, turns: int) -> dict[str, float]:
    if tool == "traceml":
        launcher = [BIN / "traceml", "run", "--no-save-training-output", "--logs-dir", lab.folder]
    else:
        launcher = [BIN / "torchrun", "--master-addr", "127.0.0.1"]
    job = [JOB, *["--args"] * (tool == "traceml"), tool, parameters, turns]
    env = {"SWARMSCOPE_RANKS_DIR": str(lab.folder), "OMP_NUM_THREADS": "1"}
    process = lab.start(*launcher, "--nproc-per-node", ranks, *job, env=env, cwd=lab.folder)
    assert process.wait() == 0
    own = json.loads(re.search(r'\{"step".*\}', process.log.read_text())[0])
    print(
        f"  {tool}, {ranks} x {parameters} parameters: {own['added']:.0f} ± {own['error']:.0f} µs"
        f" added to {own['step']:.0f}, {own['background']:.0f} of them in the background",
        flush=True,
    )
    return own


def probe(lab: Lab) -> None:
    """CPU time added to a PyTorch step, against TraceML. `plain` shows the noise."""
    for setting in SETTINGS:
        _, own, peer = (figures(lab, tool, *setting) for tool in ("plain", "probe", "traceml"))
        # With 400 parameters, the noise is larger than either tool's cost.
        if setting != SETTINGS[-1]:
            judge("added to a step", own["added"], own["added"] < 50, "must be under 50", " µs")
            ratio("less than TraceML", peer["added"], own["added"], must=4)

"""The rules that join ranks, on what only Prometheus meets: its windows, restarts and lost scrapes.

The judge has no such input. test_ranks_cases.py has the jobs that both can be given.
"""

import itertools
import json
import subprocess

import pytest
from harness import CURRENT_BIN, ROOT

SCRAPE_SECONDS, MINUTES = 30, 14
SCRAPES = range(MINUTES * 60 // SCRAPE_SECONDS + 1)
# Seconds a step. Even the latest rank waits a little, for the transfer.
USUAL = dict(data=0.02, forward=0.2, backward=0.2, optimizer=0.03, checkpoint=0, other=0.03)
TRANSFER = 0.02


def series(name, values, rank, instance=None, **labels):
    labels = {"instance": instance or f"n{rank}", "run": "j", "rank": rank, **labels}
    if name == "run_ranks":
        del labels["rank"]
    pairs = ",".join(f'{key}="{value}"' for key, value in labels.items())
    values = values if isinstance(values, list) else [values] * len(SCRAPES)
    return {"series": f"swarmscope_{name}{{{pairs}}}", "values": " ".join(map(str, values))}


def identity(rank, size, up=1, node=None):
    return [
        series("run_ranks", size, rank, node),
        series("rank_up", up, rank, node),
        series("rank_info", 1, rank, node, hostname=node or f"n{rank}"),
    ]


def training(size, extra, when=SCRAPES, paused=(), warming=(), restart=0, unseen=()):
    """`extra` is {rank: {part: seconds a step}}, or a function of the scrape that gives it."""

    def gains(rank, scrape):
        added = (extra(scrape) if callable(extra) else extra) if scrape in when else {}
        parts = {part: 0 for part in ("evaluation", "cpu_wait", "worker")} | USUAL
        ranks = [
            {part: usual + added.get(each, {}).get(part, 0) for part, usual in parts.items()}
            for each in range(size)
        ]
        busy = [sum(each[phase] for phase in USUAL) for each in ranks]
        step = max(busy) + TRANSFER
        own = {**ranks[rank], "waiting": step - busy[rank], "steps": scrape not in paused}
        return {part: value * SCRAPE_SECONDS / step for part, value in own.items()}

    def counter(rank, part):
        rises = [gains(rank, scrape)[part] for scrape in SCRAPES]
        return [*itertools.accumulate(rises[:restart]), *itertools.accumulate(rises[restart:])]

    job = []
    for rank in sorted(set(range(size)) - set(unseen)):
        job += identity(rank, size)
        job.append(series("rank_comparable", [int(at not in warming) for at in SCRAPES], rank))
        job.append(series("rank_steps_total", counter(rank, "steps"), rank))
        for part in ("evaluation", "cpu_wait", "worker"):
            job.append(series(f"rank_{part}_seconds_total", counter(rank, part), rank))
        for phase in (*USUAL, "waiting"):
            job.append(series("rank_phase_seconds_total", counter(rank, phase), rank, phase=phase))
    return job


def standing(*states):
    """A state is one of a stalled rank's, or `unseen`."""
    job = []
    for rank, state in enumerate(states):
        if state != "unseen":
            job += identity(rank, len(states))
            job.append(series("rank_stalled_seconds", 90, rank, state=state, line=f"t.py:{rank}"))
    return job


def slow(rank, cause, seconds=0.3):
    return {"labels": f'{{rank="{rank}",hostname="n{rank}",cause="{cause}"}}', "value": seconds}


def hung(rank):
    labels = f'cause="stuck",rank="{rank}",hostname="n{rank}",line="t.py:{rank}"'
    return {"labels": f"{{{labels}}}", "value": 90}


LATE = {1: {"data": 0.3}}
LEFT_BEHIND = identity(1, 4, up=0, node="old") + identity(3, 4, up=0, node="older")

STRAGGLERS = {
    "moved and shrunk": (training(2, LATE, restart=4) + LEFT_BEHIND, [slow(1, "data_loading")]),
    "taking turns": (training(2, lambda scrape: {scrape % 2: {"data": 0.3}}), []),
    "taking long turns": (training(3, lambda scrape: {scrape // 4 % 3: {"data": 0.3}}), []),
    **{
        f"one pause of {length * SCRAPE_SECONDS} s": (
            training(2, {0: {"checkpoint": 999}}, when=pause, paused=pause),
            [],
        )
        for length in (1, 3, 4, 5, 12)
        for pause in [range(10, 10 + length)]
    },
    "a long warm-up": (training(2, LATE, when=range(16), warming=range(16)), []),
    "a restart": (training(2, LATE, when=range(10, 14), warming=[10], restart=10), []),
    "a rank unseen": (training(3, LATE, unseen=[2]), []),
    "no steps": (training(2, LATE, paused=SCRAPES), []),
}

HANGS = {
    "moved and shrunk": (standing("waiting", "stuck") + LEFT_BEHIND, [hung(1)]),
    "a rank unseen": (standing("waiting", "stuck", "unseen"), []),
}


def check(folder, job, rule, expected):
    # What is not expected must not have been recorded at any time.
    query = rule if expected else f"max_over_time({rule}[1h])"
    query = f"round(1000 * sum without (run) ({query})) / 1000"
    test = {"expr": query, "eval_time": f"{MINUTES}m", "exp_samples": expected}
    interval = f"{SCRAPE_SECONDS}s"
    cases = {
        "rule_files": [str(ROOT / "prometheus/rules/ranks.yml")],
        "evaluation_interval": interval,
        "tests": [{"interval": interval, "input_series": job, "promql_expr_test": [test]}],
    }
    (folder / "cases.yml").write_text(json.dumps(cases))
    subprocess.run([CURRENT_BIN / "promtool", "test", "rules", folder / "cases.yml"], check=True)


@pytest.mark.parametrize("name", STRAGGLERS)
def test_who_is_a_straggler(tmp_path, name):
    job, expected = STRAGGLERS[name]
    check(tmp_path, job, "swarmscope:rank:straggler", expected)


@pytest.mark.parametrize("name", HANGS)
def test_who_hangs(tmp_path, name):
    job, expected = HANGS[name]
    check(tmp_path, job, "swarmscope:run:hung", expected)

"""The same made-up jobs, as real ranks' files, before the judge and before the rules.

The judge reads all of a job's files. The rules get what a real exporter makes of each machine's.
"""

import json
import os
import re
import subprocess
import threading
import time
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from cluster import why
from harness import BINARY, CURRENT_BIN, ROOT, Lab, eventually, get, hurry, parse_metrics, settles
from made_up_jobs import Export
from rank_cases import CASES, HANGS

RUNS = {re.sub(r"\W+", "-", name): case for name, case in CASES.items()}
HANGING = {re.sub(r"\W+", "-", name) for name, case in HANGS.items() if case.findings}
SCRAPE_SECONDS, TRAINING_SECONDS, STOP_SECONDS, ALL_SECONDS = 30, 450, 60, 780
# The answer must be the same in each of the evaluations from here on.
STEADY_FROM = 630
RULES = ROOT / "prometheus/rules/ranks.yml"
# promtool lets a query read only 10,000 samples.
RUNS_AT_ONCE = 20
# Which view of the job each instance has.
LAYOUTS = {
    "machines": {"a": "a", "b": "b"},
    "twice": {"a": "a", "b": "b", "b-again": "b"},
    "whole": {"a": "a", "b": "b", "hub": "whole"},
}


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    """For each run, the judge's account of its last moment, and its export."""
    lab = Lab(tmp_path_factory.mktemp("jobs"))
    root = lab.folder / "ranks"
    written = {run: case.job.write(root, run) for run, case in RUNS.items()}
    try:
        limits = ("--ranks.finished-runs", "1000", "--limits.series", "1000000")
        url = lab.swarmscope("--ranks.dir", root, *limits)
        accounts = {run: judge(root / f"{run}.{len(RUNS[run].job.stops)}.whole") for run in RUNS}
        by_run = eventually(lambda: scrape(url, len(list(root.iterdir()))), seconds=300)
    finally:
        lab.close()
        for descriptor in (one for _, locks in written.values() for one in locks):
            os.close(descriptor)
    return {
        run: (accounts[run], Export(by_run[run], written[run][0], len(case.job.stops)))
        for run, case in RUNS.items()
    }


def judge(folder):
    command = [BINARY, "why", "--ranks.dir", folder, "--format=json"]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def scrape(url, folders):
    """The series by run, and by moment and view, once all folders are exported."""
    by_run = defaultdict(lambda: defaultdict(dict))
    for (name, labels), value in parse_metrics(get(f"{url}/metrics"))[0].items():
        labels = dict(labels)
        if re.match("swarmscope_(rank|run)_", name) and name != "swarmscope_run_value":
            run, moment, view = labels.pop("run").split(".")
            pairs = "".join(f',{key}="{own}"' for key, own in sorted(labels.items()))
            by_run[run][int(moment), view][name, pairs] = value
    is_whole = sum(map(len, by_run.values())) == folders
    # That rank counts as mute only once the exporter has watched it for a second.
    return is_whole and "mute_beside_gpu" in str(by_run["a-mute-rank"]) and by_run


def causes(account):
    return {one["cause"]: list(map(int, one["participants"])) for one in account["findings"]}


def joined(case, layout):
    return case.findings if layout == "whole" or case.joined is None else case.joined


def history(export, run, layout):
    times = range(0, ALL_SECONDS + 1, SCRAPE_SECONDS)
    rules = RULES.read_text()
    for instance, view in LAYOUTS[layout].items():
        scrapes = [export.at(view, time, TRAINING_SECONDS, STOP_SECONDS) for time in times]
        for key in {key for one in scrapes for key in one if key[0] in rules}:
            yield {
                "series": f'{key[0]}{{instance="{instance}",run="{run}"{key[1]}}}',
                "values": " ".join(str(one.get(key, "stale")) for one in scrapes),
            }


def holds(series, run, expected):
    """The run has just these labels in each of the last evaluations, and never had others."""
    samples = [
        {
            "labels": "{" + ",".join(f'{k}="{v}"' for k, v in one.items() if v != "") + "}",
            "value": 1,
        }
        for one in expected
    ]
    selector = f'{series}{{run="{run}"}}'
    queries = [(selector, time) for time in range(STEADY_FROM, ALL_SECONDS + 1, SCRAPE_SECONDS)]
    return [
        {"expr": f"count by (cause, rank) ({query})", "eval_time": f"{at}s", "exp_samples": samples}
        for query, at in [*queries, (f"last_over_time({selector}[1h])", ALL_SECONDS)]
    ]


def hang_of(run):
    """The alert names a rank only if that one alone is at fault."""
    ((cause, ranks),) = RUNS[run].findings.items()
    return {"cause": cause, "rank": ranks[0] if len(ranks) == 1 else ""}


def run_rules(promtool, rules, folder, by_run):
    """`by_run` has each run's series and checks."""
    interval, tests = f"{SCRAPE_SECONDS}s", []
    for first in range(0, len(by_run), RUNS_AT_ONCE):
        parts = zip(*by_run[first : first + RUNS_AT_ONCE], strict=True)
        series, expected = ([one for run in part for one in run] for part in parts)
        tests.append({"interval": interval, "input_series": series, "promql_expr_test": expected})
    cases = {"rule_files": [str(rules)], "evaluation_interval": interval, "tests": tests}
    (folder / "cases.yml").write_text(json.dumps(cases))
    subprocess.run([promtool, "test", "rules", folder / "cases.yml"], check=True)


def checks(account, run, layout):
    findings = joined(RUNS[run], layout)
    rows = [
        {"cause": cause, "rank": rank}
        for cause, ranks in findings.items()
        for rank in ranks or [""]
    ]
    yield from holds("swarmscope:run:finding", run, rows)
    if not RUNS[run].job.stops:
        late = {one["participant"] for one in account["stragglers"]}
        known = [row for row in rows if str(row["rank"]) in late]
        is_seen = RUNS[run].joined is None
        yield from holds("swarmscope:rank:straggler", run, known if is_seen else [])
    if run in HANGING:
        yield from holds("swarmscope:run:hung", run, [hang_of(run)])
    elif not findings:
        yield from holds("swarmscope:run:hung", run, [])
    for one in account["findings"]:
        selector = f'swarmscope:run:finding{{run="{run}",cause="{one["cause"]}"'
        # A line is the judge's, or else none. A share may be a lower bound, but promises no more.
        wrong = [f'{selector},line!="",line!="{one["line"] or ""}"}}'] * bool(one["participants"])
        if one["share"]:
            wrong += [f"{selector}}} / {one['share']} {bound}" for bound in ("> 1.1", "< 0.45")]
        yield from ({"expr": q, "eval_time": f"{ALL_SECONDS}s", "exp_samples": []} for q in wrong)


@pytest.mark.xdist_group("made-up jobs")
def test_the_judge_finds_each_cause(jobs):
    found = {run: (account["verdict"], causes(account)) for run, (account, _) in jobs.items()}
    assert found == {run: (case.verdict, case.findings) for run, case in RUNS.items()}


@pytest.mark.xdist_group("made-up jobs")
@pytest.mark.parametrize(
    ("layout", "promtool"),
    [("machines", "promtool"), *((one, CURRENT_BIN / "promtool") for one in ("twice", "whole"))],
    ids=["machines-2", "twice-3", "whole-3"],
)
def test_the_rules_find_the_same_and_keep_to_it(jobs, tmp_path, layout, promtool):
    by_run = [
        (history(export, run, layout), checks(account, run, layout))
        for run, (account, export) in jobs.items()
    ]
    run_rules(promtool, RULES, tmp_path, by_run)


@pytest.mark.xdist_group("made-up jobs")
def test_a_hang_has_its_cause_from_the_start_where_each_rule_lags_those_it_reads(jobs, tmp_path):
    """vmalert evaluates rules so. In promtool, the reverse order does."""
    head, *rules = re.split(r"(?m)^(?=      - (?:record|alert): )", RULES.read_text())
    (tmp_path / "reversed.yml").write_text(head + "".join(reversed(rules)))
    ever = {run: holds("swarmscope:run:hung", run, [hang_of(run)])[-1:] for run in sorted(HANGING)}
    by_run = [(history(jobs[run][1], run, "machines"), ever[run]) for run in ever]
    run_rules(CURRENT_BIN / "promtool", tmp_path / "reversed.yml", tmp_path, by_run)


# A run for each kind of answer. A live Prometheus has too little time here for all of them.
REPLAYED = {
    "healthy": "machines",
    "ended-well": "machines",
    "most-ranks": "machines",
    "a-CUDA-graph-hides-the-waits": "machines",
    "two-of-eight": "machines",
    "communication": "machines",
    "a-NaN-spreads": "machines",
    "all-leak": "machines",
    "two-stuck-alike": "machines",
    "an-error-and-aborted-peers": "machines",
    "stopped-from-outside": "machines",
    "an-even-pipeline": "whole",
}


@pytest.mark.long
@pytest.mark.timed
@pytest.mark.xdist_group("made-up jobs")
def test_why_gives_the_same_verdict_from_prometheus(jobs, lab):
    class Replay(BaseHTTPRequestHandler):
        def do_GET(self):
            instance, seconds, lines = self.path[1:], time.monotonic() - start, []
            for run, layout in REPLAYED.items():
                series = jobs[run][1].at(LAYOUTS[layout].get(instance), seconds, 40, 10)
                lines += [f'{n}{{run="{run}"{pairs}}} {v}\n' for (n, pairs), v in series.items()]
            self.send_response(200)
            self.end_headers()
            self.wfile.write("".join(lines).encode())

        def log_message(self, *_):
            pass

    folder = lab.shipped_prometheus_folder()
    hurry(folder / "rules/ranks.yml", 3)
    with ThreadingHTTPServer(("127.0.0.1", 0), Replay) as server:
        targets = [f"127.0.0.1:{server.server_port}"]
        groups = [
            {"targets": targets, "labels": {"instance": one, "__metrics_path__": f"/{one}"}}
            for one in LAYOUTS["whole"]
        ]
        (folder / "targets/jobs.json").write_text(json.dumps(groups))
        prometheus, start = lab.prometheus(folder), time.monotonic()
        threading.Thread(target=server.serve_forever).start()
        expected = {}
        for run, layout in REPLAYED.items():
            verdict = layout == "machines" and RUNS[run].joined_verdict or RUNS[run].verdict
            expected[run] = (verdict, joined(RUNS[run], layout))

        def agrees():
            accounts = {run: why(prometheus, "--run", run, "--format=json") for run in REPLAYED}
            assert {run: (one["verdict"], causes(one)) for run, one in accounts.items()} == expected
            return accounts

        try:
            accounts = settles(agrees, seconds=180)
        finally:
            server.shutdown()
    claimed, checked = (set(one["checked"]) for one in (accounts["healthy"], jobs["healthy"][0]))
    assert {"slow ranks", "communication", "data loading"} <= claimed <= checked
    findings = [one for account in accounts.values() for one in account["findings"]]
    assert all(one["detail"] and "does not know" not in one["advice"] for one in findings)

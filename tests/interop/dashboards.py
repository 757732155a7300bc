"""Asks a Prometheus what Grafana would ask it for each panel."""

import itertools
import json
import re
import subprocess
import time

from harness import ROOT

FOLDER = ROOT / "grafana/dashboards"
NAMES = sorted(file.stem for file in FOLDER.glob("*.json"))
DEFAULTS = {
    "__range": "300s",
    "__rate_interval": "20s",
    "__interval": "1s",
    "instance": ".*",
    "host": "127.0.0.1:21900",
    "SessionName": ".*",
    "cluster": ".*",
    "owner": ".*",
    "user": ".*",
    "namespace": ".*",
    "metric": "loss",
    "show": "0",
    "top": "10",
}


def load(name):
    return json.loads((FOLDER / f"{name}.json").read_text())


def rows_and_panels(name):
    """A collapsed row holds its panels, and an open one is followed by them."""
    return [part for outer in load(name)["panels"] for part in [outer, *outer.get("panels", [])]]


def panels(name):
    return [panel for panel in rows_and_panels(name) if panel["type"] != "row"]


def row(name, title):
    """The panels below a row's heading."""
    every = rows_and_panels(name)
    below = every[[panel["title"] for panel in every].index(title) + 1 :]
    return list(itertools.takewhile(lambda panel: panel["type"] != "row", below))


def titled(name, *titles):
    chosen = [panel for panel in panels(name) if panel["title"] in titles]
    assert {panel["title"] for panel in chosen} == set(titles)
    return chosen


def expand(query, variables):
    values = {**DEFAULTS, **variables}
    return re.sub(r"\$([A-Za-z_]+)", lambda found: values[found[1]], query)


def whole_answer(prometheus, target, **variables):
    query = expand(target["expr"], variables)
    if target["instant"]:
        return prometheus.api("query", query=query)["result"]
    now = time.time()
    return prometheus.api("query_range", query=query, start=now - 120, end=now, step=1)["result"]


def answer(prometheus, target, **variables):
    """Without the row that stands in for an empty answer."""
    rows = whole_answer(prometheus, target, **variables)
    return [row for row in rows if "empty" not in row["metric"]]


def empty_queries(prometheus, chosen, **variables):
    """Names each query of these panels that returns nothing."""
    return [
        f"{panel['title']}: {target.get('legendFormat', '')}"
        for panel in chosen
        for target in panel["targets"]
        if not answer(prometheus, target, **variables)
    ]


def options(prometheus, dashboard, name, **variables):
    """A query variable's choices, as {value: text}."""
    (variable,) = (v for v in load(dashboard)["templating"]["list"] if v["name"] == name)
    query = expand(variable["query"], variables)
    if found := re.fullmatch(r"label_values\((.*), (\w+)\)", query):
        values = prometheus.api(f"label/{found[2]}/values", **{"match[]": found[1]})
        return {value: value for value in values}
    result = prometheus.api("query", query=re.fullmatch(r"query_result\((.*)\)", query)[1])
    pattern = variable["regex"].strip("/").replace("(?<", "(?P<")
    rows = (",".join(f'{k}="{v}"' for k, v in row["metric"].items()) for row in result["result"])
    return {found["value"]: found["text"] for found in (re.search(pattern, row) for row in rows)}


def run_script(lab, name, subject, answers):
    files = [lab.folder / "subject.json", lab.folder / "answers.json"]
    for file, content in zip(files, (subject, answers), strict=True):
        file.write_text(json.dumps(content))
    script = ROOT / "tests/interop/grafana" / name
    return subprocess.run(["node", script, *files], capture_output=True, text=True)


def grafana_problems(lab, dashboard, answers):
    """What Grafana's own types and transformation code find wrong."""
    done = run_script(lab, "check.cjs", dashboard, answers)
    return (done.stdout + done.stderr).strip() if done.returncode else ""

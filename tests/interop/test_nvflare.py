"""A real job in NVFlare's simulator, followed while it runs."""

import json

import pytest
from flower_troubles import answer
from harness import RIGS, ROOT, eventually, get

PYTHON = ROOT / "target/interop/nvflare/bin/python"


def named(metrics):
    return {metric["name"]: metric["value"] for metric in metrics}


@pytest.mark.long
@pytest.mark.timed
def test_a_job_gives_the_values_that_it_reports_itself_and_its_slow_site(lab):
    workspace = lab.folder / "workspace"
    workspace.mkdir()
    url = lab.swarmscope("--runs.dir", workspace)
    flags = ["--rounds=4", "--client=--slow site-3 --factor 6 --more-data"]
    job = lab.start(PYTHON, RIGS / "nvflare_job/job.py", workspace, *flags)

    def states():
        return [(run["name"], run["state"]) for run in json.loads(get(f"{url}/api/v1/runs"))]

    eventually(lambda: states() == [("toy", "running")], seconds=200)
    assert job.wait(400) == 0
    eventually(lambda: states() == [("toy", "completed")])

    reported = workspace / "toy/server/simulate_job/metrics/round_metrics.jsonl"
    reported = [json.loads(line) for line in reported.read_text().splitlines()]
    exporter = ["--web.listen-address", url]
    rounds, sites = answer("rounds", *exporter), answer("rounds", *exporter, "--participants")
    assert (len(reported), len(rounds), len(sites)) == (4, 4, 12)
    sites = {(row["round"], row["participant"]): row["values"] for row in sites}
    for own, row in zip(reported, rounds, strict=True):
        assert named(own["aggregated_metrics"]).items() <= row["values"].items()
        for site in own["sites"]:
            shown = sites[own["round"], site["name"]]
            assert named(site["metrics"]).items() <= shown.items()
            assert shown["tracked/train_loss"] == pytest.approx(2 * shown["loss"], rel=1e-6)

    findings = answer("why", "--runs.dir", workspace, "--run", "toy")["findings"]
    blamed = [(one["cause"], one["participants"]) for one in findings if one["participants"]]
    assert blamed == [("more_data", ["site-3"])]

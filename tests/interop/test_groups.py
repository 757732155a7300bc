"""Groups of runs beside pandas, on the same files."""

import io
import json
import math
import random
import subprocess

import pandas
import pytest
from harness import BINARY, wait_until_up
from page_lab import api

DIVERGED = "lr0.1_wide_2"


@pytest.fixture
def frame(lab):
    """A sweep whose seeds differ in length and in their steps, as pandas reads its files."""
    noise, frames = random.Random(7), []
    for rate in (0.001, 0.01, 0.1):
        for model in ("wide", "deep"):
            for seed, (last, every) in enumerate([(300, 10), (300, 10), (240, 12), (180, 15)]):
                (folder := lab.folder / "runs" / f"lr{rate}_{model}_{seed}").mkdir(parents=True)
                settings = {"optimizer/lr": rate, "model": model, "seed": seed}
                text = f"optimizer:\n  lr: {rate}\nmodel: {model}\nseed: {seed}\n"
                (folder / "hparams.yaml").write_text(text)
                rows = ["step,timestamp,val_loss"]
                for step in range(0, last + 1, every):
                    loss = 2 * math.exp(-step * rate**0.5 / 5) + noise.uniform(0.2, 0.4)
                    is_lost = folder.name == DIVERGED and step > 200
                    rows.append(f"{step},{1.7e9 + step * (1 + seed)},{'nan' if is_lost else loss}")
                (folder / "metrics.csv").write_text("\n".join(rows) + "\n")
                table = pandas.read_csv(folder / "metrics.csv")
                frames.append(table.assign(run=folder.name, **settings))
    return pandas.concat(frames)


def runs(lab, *flags):
    command = [BINARY, "runs", "--runs.dir", lab.folder / "runs", *flags]
    return subprocess.run(command, capture_output=True, text=True)


def test_the_terminals_means_and_deviations_are_those_of_pandas(lab, frame):
    keys = ["optimizer/lr", "model"]
    sound = frame[frame.run != DIVERGED]
    each = sound.groupby([*keys, "run"]).val_loss.agg(best="min", last="last")
    expected = each.groupby(keys).agg(["count", "mean", "std"])
    first = frame[frame.val_loss <= 0.5].groupby([*keys, "run"])[["step", "timestamp"]].first()
    reached = first.assign(seconds=first.timestamp - 1.7e9).groupby(keys).agg(["mean", "std"])

    flags = ["--group-by", "lr,model", "--target", "val_loss=0.5"]
    groups = json.loads(runs(lab, *flags, "--format=json").stdout)
    table = pandas.read_csv(io.StringIO(runs(lab, *flags, "--format=csv").stdout))
    assert len(groups) == len(table) == 6
    for group, (_, row) in zip(groups, table.iterrows(), strict=True):
        key = tuple(group["params"][name] for name in keys)
        assert key == tuple(row[f"params/{name}"] for name in keys)
        assert group["count"] == row["count"] == expected.loc[key, ("best", "count")]
        figures = {
            f"{of}_{figure}": expected.loc[key, (of, figure)]
            for of in ("best", "last")
            for figure in ("mean", "std")
        }
        if key in reached.index and group["reached"] > 1:
            for ours, theirs in [("round", "step"), ("seconds", "seconds")]:
                figures |= {f"target_{ours}_{k}": v for k, v in reached.loc[key, theirs].items()}
        for name, value in figures.items():
            assert (group[name], row[name]) == pytest.approx((value, value), rel=1e-12), name
    assert sum(group["reached"] for group in groups) == len(first) == 16
    assert [group["diverged"] for group in groups] == [[]] * 5 + [[DIVERGED]]
    assert (groups[0]["shortest_round"], groups[0]["longest_round"]) == (180, 300)
    last_line = runs(lab, *flags).stdout.splitlines()[-1]
    assert "3 of 4" in last_line and last_line.endswith(DIVERGED)

    one_by_one = json.loads(runs(lab, "--target=val_loss<=0.5", "--format=json").stdout)
    rounds = {run["run"]: run["target_round"] for run in one_by_one if run["target_round"]}
    assert rounds == first.step.droplevel(keys).to_dict()


@pytest.mark.parametrize("axis", ["step", "time"])
def test_the_charts_mean_and_band_are_those_of_pandas(lab, frame, axis):
    url = lab.swarmscope("--runs.dir", lab.folder / "runs")
    wait_until_up(url, "runs_dir")
    own = frame[(frame["optimizer/lr"] == 0.01) & (frame.model == "wide")]
    own = own.assign(x=own.step if axis == "step" else own.timestamp - 1.7e9)
    wide = own.pivot(index="x", columns="run", values="val_loss")
    picked = api(url, "picked?" + "&".join(f"run={run}" for run in wide.columns))
    route = f"bands?metric=val_loss&x={axis}&keys={'.'.join(run['key'] for run in picked)}"

    def between(table):
        return table.interpolate(method="index", limit_area="inside")

    def check(band, name, table):
        table = table.loc[band["x"]]
        assert band[name] == pytest.approx(list(table.mean(axis=1)), rel=1e-12)
        deviations = [math.nan if one is None else one for one in band["deviation"]]
        assert deviations == pytest.approx(list(table.std(axis=1)), rel=1e-9, nan_ok=True)
        assert band["count"] == list(table.count(axis=1))

    (whole,) = api(url, route)
    assert whole["x"] == list(wide.index) and len(set(whole["count"])) > 2
    check(whole, "value", between(wide))
    (part,) = api(url, f"{route}&from=101&to=250&buckets=4")
    assert part["x"][0] < 101 and part["x"][-1] > 250 and len(part["x"]) < 16
    check(part, "value", between(wide))
    smoothed = wide.apply(lambda run: run.dropna().ewm(alpha=0.4).mean())
    check(api(url, f"{route}&smoothing=0.6")[0], "smoothed", between(smoothed))


def test_a_wrong_option_gets_its_remedy(lab, frame):
    for flag, remedy in [
        ("--group-by=rate", "group by one of: model, optimizer/lr, seed"),
        ("--target=val_loss", "write it as accuracy=0.9"),
        ("--target=gain=1", "give --target one of: val_loss"),
        ("--target=timestamp=1", "timestamp:min=1 or timestamp:max=1"),
    ]:
        done = runs(lab, flag)
        assert (done.returncode, done.stdout) == (1, "") and remedy in done.stderr, done.stderr

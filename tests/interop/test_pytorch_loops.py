"""Whatever a loop's shape, the probe changes no result and `why` names the rank that is late."""

import re

import pytest
from harness import RIGS
from torch_lab import findings, finish, outputs, run_cases, runs, start, start_probed, why

# The judge excuses a rank for the time that it waited for a CPU.
pytestmark = pytest.mark.timed

STARVED = {"bottleneck": "data_loading"}


def late(cause):
    return {"stragglers": {"1": cause}}


def findings_by_case(lab, cases):
    """A trial before the ranks are forked is a run of its own, with fewer ranks."""
    largest = {
        case: max(
            runs(lab, case), key=lambda run: len(list(lab.folder.glob(f"ranks/{run}/rank-*")))
        )
        for case in cases
    }
    return {case: findings(why(lab, "--run", run)) for case, run in largest.items()}


def assert_same_results(plain, probed):
    assert probed == plain
    assert all("losses" in output and output.endswith("status 0\n") for output in plain.values())


@pytest.mark.long
def test_plain_and_compiled_loops(lab):
    plain, probed = run_cases(lab, "torch_loops.py")
    assert_same_results(plain, probed)
    assert all("graphs 0" not in plain[case] for case in plain if "compiled" in case)
    alone = ["single_process", "scripted_model", "closure"]
    alone += ["compiled_module", "compiled_in_place", "compiled_step"]
    assert findings_by_case(lab, plain) == {
        **dict.fromkeys(plain, late("data_loading")),
        **dict.fromkeys(alone, STARVED),
        "all_workers_slow": STARVED,
        "fsdp2": late("compute"),
        "activation_checkpoints": late("compute"),
        "logged_loss": late("other_code"),
        "rank_0_evaluates": {},
    }
    assert len(list(lab.folder.glob("ranks/trial_before_the_group-*/rank-*"))) == 2


def test_hugging_face_trainer_and_accelerate(lab):
    plain, probed = run_cases(lab, "trainer_job.py")
    assert_same_results(plain, probed)
    expected = dict.fromkeys(["trainer", "accelerator"], late("data_loading"))
    assert findings_by_case(lab, plain) == expected


def test_lightning_with_its_own_launcher(lab):
    job = ["python", RIGS / "lightning_job.py", lab.folder]
    plain, probed = finish(start(lab, *job, 0)), finish(start_probed(lab, *job, 0.05))
    assert re.search(r"losses \w+", plain)[0] in probed
    assert findings(why(lab)) == late("compute")


def test_gpu_work_is_timed_and_not_its_launches(lab):
    finish(start_probed(lab, "python", RIGS / "cuda_loops.py", "probed"))
    printed = outputs(lab.folder / "probed")
    failed = printed.pop("failed_kernel")
    assert "misuse" not in failed and "the probe is off" not in failed
    assert set(printed.values()) == {"status 0\n"}
    assert findings_by_case(lab, [*printed, "failed_kernel"]) == {
        **dict.fromkeys(["healthy", "forks", "bare_fork"], {}),
        "data": late("data_loading"),
        "forward": late("compute"),
        "backward": late("compute"),
        "sharded": late("compute"),
        "failed_kernel": {"first_failure": {"participant": "1", "step": 20}},
    }
    work = {"forward": 0.01, "backward": 0.02, "optimizer": 0.005, "waiting": 0.002}
    phases = why(lab, "--run", "healthy")["phases"]
    assert phases == pytest.approx(dict.fromkeys(phases, 0) | work, abs=1e-4)
    for case in ("data", "forward", "backward", "sharded"):
        lag = why(lab, "--run", case)["stragglers"][0]["lag_seconds"]
        assert lag == pytest.approx(0.05, abs=1e-3)

"""The probe leaves a job as it was, whatever the job does and whatever befalls the probe."""

import ast
import re

from harness import RIGS, ROOT, UNSHARE
from torch_lab import finish, outputs, run_cases, runs, start, start_probed

# The one trace that the probe leaves: torch takes another branch into a model's `_call_impl`.
BRANCH = re.compile(r"line \d+, in _wrapped_call_impl\n.*\n.*\n")


def test_output_errors_signals_and_copies_are_the_same(lab):
    plain, probed = (
        {case: BRANCH.sub("", text) for case, text in printed.items()}
        for printed in run_cases(lab, "torch_habits.py")
    )
    assert probed == plain
    statuses = {case: int(text.split()[-1]) for case, text in plain.items()}
    assert statuses == {
        **{case: int(case.startswith("error_")) for case in plain},
        **{"exit_status": 3, "own_handler": 4, "terminated": -15},
    }
    # The probe was at work in each of them, except where nothing is trained.
    assert [case for case in plain if not runs(lab, case)] == ["only_predicts"]


def test_its_own_trouble_switches_it_off_with_one_line(lab):
    finish(start(lab, *UNSHARE, "--mount", "python", RIGS / "torch_troubles.py", lab.folder))
    printed = outputs(lab.folder)
    untroubled = printed.pop("no_trouble")
    assert re.fullmatch(r"loss \S+\nstatus 0\n", untroubled)
    assert list(lab.folder.glob("no_trouble/*/rank-0.bin"))
    reasons = {
        "full_disk": "No space left",
        "read_only_folder": "Read-only",
        "vanishing_folder": "was removed",
        "unknown_torch": "_current_graph_task_id",
        "partly_known_torch": "_broadcast_coalesced",
    }
    for case, reason in reasons.items():
        line, _, rest = printed[case].partition("\n")
        assert line.startswith("swarmscope: the probe is off") and reason in line
        assert rest == untroubled


def test_the_users_own_sitecustomize_still_runs(lab):
    (lab.folder / "sitecustomize.py").write_text("whose = 'mine'")
    script = "import sys; print(sys.modules['sitecustomize'].whose, sys.path)"
    env = {"PYTHONPATH": str(lab.folder)}
    plain = finish(start(lab, "python", "-c", script, env=env))
    assert plain.startswith("mine")
    assert finish(start_probed(lab, "python", "-c", script, env=env)).startswith(plain)
    assert runs(lab) == []


def test_its_syntax_is_that_of_python_3_9():
    files = list((ROOT / "python/probe").rglob("*.py"))
    assert files
    for file in files:
        ast.parse(file.read_text(), file, feature_version=(3, 9))

"""The right client and cause for each trouble that is planted in a real Flower run."""

import pytest
from flower_troubles import (
    CASES,
    RECORDINGS,
    answer,
    check_findings,
    check_times,
    read_truth,
)


@pytest.mark.parametrize("name", CASES)
def test_a_recorded_run_gives_the_right_client_cause_and_times(name):
    source, truth = ["--flower.log", RECORDINGS / f"{name}.log"], RECORDINGS / f"{name}.jsonl"
    check_findings(name, answer("why", *source), read_truth(truth))
    check_times(name, answer("rounds", *source, "--participants"), read_truth(truth))

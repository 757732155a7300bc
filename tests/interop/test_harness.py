"""The helpers that wait must be able to fail."""

from itertools import chain, cycle, repeat

import pytest
from harness import eventually, settles


def test_a_verdict_that_flaps_fails():
    with pytest.raises(AssertionError, match="it flaps"):
        settles(cycle([False, True]).__next__)


def test_a_verdict_may_come_late_and_miss_one_scrape():
    assert settles(chain([None, "slow", None], repeat("slow")).__next__, hold=0.5) == "slow"


def test_eventually_does_not_retry_a_failed_assertion():
    verdicts = iter(["hung", "healthy"])

    def attempt():
        assert next(verdicts) == "healthy"
        return True

    with pytest.raises(AssertionError):
        eventually(attempt)

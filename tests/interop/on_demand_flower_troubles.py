"""Every planted trouble on a live Flower. It takes about 20 minutes, so it runs only when named:

tests/interop/run.sh tests/interop/on_demand_flower_troubles.py

With RECORD=1, it also rewrites the recordings that CI replays.
"""

import pytest
from flower_troubles import CASES, check_live, run_live


# Each message starts a process on each SuperNode, so more than two runs at once would crawl.
@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=pytest.mark.xdist_group(f"flower-{at % 2}"))
        for at, name in enumerate(CASES)
    ],
)
def test_a_live_run_gives_the_right_client_cause_and_times(lab, name):
    check_live(name, *run_live(lab, name))

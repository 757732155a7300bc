import os

import pytest
from harness import Lab


def pytest_configure(config):
    config.addinivalue_line("markers", "long: takes a minute or more, so it starts first")
    config.addinivalue_line("markers", "timed: measures time, so it gets the processor first")


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not item.get_closest_marker("long"))


@pytest.fixture(autouse=True)
def priority(request):
    """The programs that a test starts inherit this."""
    step = 5 if request.node.get_closest_marker("timed") else 0
    os.nice(-step)
    yield
    os.nice(step)


@pytest.fixture
def lab(tmp_path):
    lab = Lab(tmp_path)
    yield lab
    lab.close()

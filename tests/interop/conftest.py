import os
import tempfile
from pathlib import Path

import pytest
from condor_lab import pool  # noqa: F401
from harness import Lab
from page_lab import browser, page  # noqa: F401

PLAIN_SHARES, LARGER_SHARES, SCRAPE_SHARES = 1024, 3072, 16384
# run.sh makes this cgroup for the whole suite, in which more tests run at once than there are CPUs.
CPU_GROUP = os.environ.get("CPU_GROUP")


def pytest_configure(config):
    config.addinivalue_line("markers", "long: takes a minute or more, so it starts first")
    config.addinivalue_line("markers", "timed: measures time, so it gets more of the processor")
    config.addinivalue_line("markers", "compiles: would end last without more of the processor")
    config.addinivalue_line("markers", "alone: runs a program that has deadlines of its own")


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not item.get_closest_marker("long"))


def new_cgroup(parent):
    group = Path(tempfile.mkdtemp(dir=parent))
    group.chmod(0o755)
    return group


@pytest.fixture(scope="session")
def cpu_group():
    """A cgroup for this worker and all it starts. run.sh removes it.

    Nice values would not do: the kernel shares the CPU among sessions first, and torchrun makes a
    session for each rank.
    """
    if not CPU_GROUP:
        return None
    group = new_cgroup(CPU_GROUP)
    (group / "cgroup.procs").write_text(str(os.getpid()))
    return group


@pytest.fixture(scope="session")
def scrape_group(cpu_group):
    """A cgroup that gets the processor first. A scrape here fails after a second, not after ten."""
    if not cpu_group:
        return None
    group = new_cgroup(CPU_GROUP)
    (group / "cpu.shares").write_text(str(SCRAPE_SHARES))
    return group


@pytest.fixture(autouse=True)
def cpu_share(request, cpu_group):
    gets_more = any(map(request.node.get_closest_marker, ("timed", "compiles")))
    if cpu_group:
        (cpu_group / "cpu.shares").write_text(str(LARGER_SHARES if gets_more else PLAIN_SHARES))


@pytest.fixture
def lab(tmp_path, scrape_group):
    lab = Lab(tmp_path, scrape_group=scrape_group)
    yield lab
    lab.close()

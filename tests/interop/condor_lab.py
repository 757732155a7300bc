"""A real one-machine HTCondor pool, and dask-jobqueue on it."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import RIGS

TOOLS = Path("/opt/swarmscope-interop")
COLLECTOR = "127.0.0.1:19618"
AS_USER = ["setpriv", "--reuid=daemon", "--regid=daemon", "--clear-groups"]
# swarmscope gets the tools but no configuration, as on a machine outside the pool.
WITH_TOOLS = {"PATH": f"{TOOLS}/condor/usr/bin:/usr/bin:/bin"}
POOL_FLAGS = ["--condor.pool", COLLECTOR, "--condor.interval=1s"]


class Pool:
    def __init__(self, folder):
        self.folder = folder
        self.env = {**WITH_TOOLS, "CONDOR_CONFIG": f"{folder}/condor_config", "HOME": str(folder)}

    def run(self, *command, script=""):
        options = {"env": self.env, "cwd": self.folder, "input": script, "text": True}
        return subprocess.check_output([*AS_USER, *command], **options)

    def submit(self, lines):
        self.run("condor_submit", script=f"executable = /bin/sleep\narguments = 600\n{lines}")

    def start_dask(self, lab):
        script = shutil.copy(Path(__file__).with_name("dask_driver.py"), self.folder)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        command = [*AS_USER, TOOLS / "dask/bin/python", script]
        driver = lab.start(*command, env=self.env, cwd=self.folder, **pipes)

        def tell(code):
            print(code, file=driver.stdin, flush=True)
            assert driver.stdout.readline() == "done\n"

        return driver, tell


@pytest.fixture
def pool():
    with tempfile.TemporaryDirectory(dir="/var/tmp", ignore_cleanup_errors=True) as folder:
        os.chmod(folder, 0o755)
        subprocess.run([RIGS / "condor_pool.sh", "start", TOOLS / "condor", folder], check=True)
        yield Pool(Path(folder))
        subprocess.run([RIGS / "condor_pool.sh", "stop", TOOLS / "condor", folder], check=True)

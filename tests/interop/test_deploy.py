"""Each way of installing swarmscope, on the real tool."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import BINARY, RIGS, ROOT, eventually, get

DEPLOY = Path(__file__).with_name("deploy")


def run(*command, **options):
    subprocess.run([str(part) for part in command], check=True, **{"cwd": ROOT, **options})


def test_the_image_builds_and_the_compose_stack_comes_up():
    run(RIGS / "with_docker.sh", sys.executable, DEPLOY / "in_docker.py")


def test_the_package_runs_under_systemd(lab):
    folder = lab.folder / "test"
    run(BINARY, "init", folder / "bundle")
    for name, revision in (("first", 1), ("second", 2)):
        flags = ["--offline", "--no-build", "--profile=dev", "--fast", f"--deb-revision={revision}"]
        run("cargo", "deb", *flags, "--output", folder / f"{name}.deb")
    gpus = lab.gpus()
    for file in (lab.folder / "libnvidia-ml.so.1", gpus["FAKE_NVML_STATE"]):
        shutil.copy(file, folder)
    shutil.copy(DEPLOY / "in_systemd.sh", folder / "run.sh")
    run(RIGS / "with_systemd.sh", folder)


def from_package(folder):
    run("cargo", "package", "--offline", "--locked", "--no-verify", "--allow-dirty")
    crate = max((ROOT / "target/package").glob("swarmscope-*.crate"), key=os.path.getmtime)
    run("tar", "-xmf", crate, "-C", folder)
    return ["--path", folder / crate.stem]


def from_git(folder):
    """A repository with what git tracks here, as it is in the work tree."""
    files = subprocess.check_output(
        ["git", "ls-files", "-z", "-co", "--exclude-standard"], cwd=ROOT
    )
    run("xargs", "-0", "cp", "--parents", "-t", folder, input=files)
    run("git", "init", "-q", cwd=folder)
    run("git", "add", "-A", cwd=folder)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    run("git", *identity, "commit", "-qm", "Test", cwd=folder)
    return ["--git", f"file://{folder}", "swarmscope"]


@pytest.mark.parametrize("prepare", [from_package, from_git])
def test_cargo_install_gives_a_program_that_needs_no_checkout(lab, prepare):
    source, cargo_home = lab.folder / "source", lab.folder / "cargo"
    source.mkdir()
    cargo_home.mkdir()
    vendor = ROOT / "target/interop/vendor"
    (cargo_home / "config.toml").write_text(
        f'[source.crates-io]\nreplace-with = "local"\n[source.local]\ndirectory = "{vendor}"\n'
    )
    # The two cases share a build folder, so the libraries are compiled once.
    flags = ["--locked", "--debug", "--root", lab.folder, "--target-dir", ROOT / "target/install"]
    environment = {**os.environ, "CARGO_HOME": str(cargo_home)}
    run("cargo", "install", *flags, *prepare(source), env=environment)
    for folder in (source, cargo_home):
        shutil.rmtree(folder)

    program = lab.folder / "bin/swarmscope"
    run(program, "init", "bundle", cwd=lab.folder)
    bundle = lab.folder / "bundle"
    run("promtool", "check", "config", bundle / "prometheus/prometheus.yml")
    for file in (ROOT / "grafana/dashboards").iterdir():
        assert (bundle / "grafana/dashboards" / file.name).read_text() == file.read_text()
    lab.start(program, "--config.file=swarmscope.yml", cwd=bundle)
    eventually(lambda: "node_load1" in get("http://127.0.0.1:21900/metrics"))

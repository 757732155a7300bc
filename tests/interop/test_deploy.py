"""Each way of installing swarmscope, on the real tool."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from condor_lab import POOL_FLAGS, TOOLS, WITH_TOOLS
from flower_lab import ADDRESS, Flower
from harness import BINARY, RIGS, ROOT, TOKEN, eventually, get

DEPLOY = Path(__file__).with_name("deploy")
CARGO_HOME = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"))
# These tests take turns in one build folder, so that no library is compiled twice.
in_turn = pytest.mark.xdist_group("builds")


def run(*command, **options):
    subprocess.run([str(part) for part in command], check=True, **{"cwd": ROOT, **options})


def boot(lab, folder, script, *flags):
    """Runs a script under a booted systemd, which has the folder as /test."""
    gpus = lab.gpus()["FAKE_NVML_STATE"]
    for file in (lab.folder / "libnvidia-ml.so.1", gpus, DEPLOY / "service.sh"):
        shutil.copy(file, folder)
    shutil.copy(DEPLOY / script, folder / "run.sh")
    run(RIGS / "with_systemd.sh", folder, *flags)


@pytest.fixture
def build_folder():
    """Starts with the libraries that `cargo test` compiled. Cargo rebuilds those that differ."""
    folder = ROOT / "target/install"
    if not folder.exists():
        run(DEPLOY / "copy_libraries.sh", ROOT / "target", folder)
    return folder


@pytest.fixture
def outside_address():
    """An address of the test's loopback, at which a server sees its client as another machine."""
    server, client = "192.0.2.1", "192.0.2.2"
    run("ip", "address", "add", client, "dev", "lo")
    run("ip", "route", "add", "local", server, "dev", "lo", "src", client, "table", "local")
    yield server
    run("ip", "route", "del", "local", server, "dev", "lo", "table", "local")
    run("ip", "address", "del", f"{client}/32", "dev", "lo")


@pytest.mark.timed
def test_the_package_runs_under_systemd(lab, outside_address):
    folder = lab.folder / "test"
    said = subprocess.check_output([BINARY, "init", folder / "bundle"], text=True)
    (folder / "next_steps").write_text(said)
    (folder / "outside_address").write_text(outside_address)
    for name, revision in (("first", 1), ("second", 2)):
        flags = ["--offline", "--no-build", "--profile=dev", "--fast", f"--deb-revision={revision}"]
        run("cargo", "deb", *flags, "--output", folder / f"{name}.deb")
        run("packaging/rpm_from_deb.sh", folder / f"{name}.deb", os.uname().machine, folder)
    boot(lab, folder, "in_systemd.sh")


@pytest.mark.timed
def test_a_hub_made_by_init_reads_every_source_from_its_sandbox(lab, pool):
    folder = lab.folder / "test"
    shutil.copytree(ROOT / "tests/fixtures", folder / "fixtures")
    Flower(lab, simulation=False)
    pool.submit("hold = true\nqueue")
    pool.start_dask(lab)
    flags = f"""--manta.address={lab.manager()[0]} --flower.address={ADDRESS}
        --dask.address=127.0.0.1 --ray.temp-dir=/run/host-tmp/ray --sd.targets=gpu01
        --runs.dir=/test/fixtures/runs --tensorboard.logdir=/test/fixtures/tensorboard/tbx_basic
        --rounds.file=/test/rounds.csv --ranks.dir=/test/fixtures/ranks/v1 --ranks.all-machines
        --sd.file=/etc/prometheus/targets/swarmscope.json"""
    run(BINARY, "init", folder / "bundle", *flags.split(), *POOL_FLAGS)
    (folder / "rounds.csv").write_text("round,loss\n1,2\n")
    (folder / "environment").write_text(f"MANTA_TOKEN={TOKEN}\nPATH={WITH_TOOLS['PATH']}\n")
    boot(lab, folder, "hub_in_systemd.sh", f"--bind-ro={TOOLS}")


def commit_work_tree(folder):
    """A repository with what git tracks here, as it is in the work tree."""
    files = subprocess.check_output(
        ["git", "ls-files", "-z", "-co", "--exclude-standard"], cwd=ROOT
    )
    run("xargs", "-0", "cp", "-P", "--parents", "-t", folder, input=files)
    run("git", "init", "-q", cwd=folder)
    run("git", "add", "-A", cwd=folder)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    run("git", *identity, "commit", "-qm", "Test", cwd=folder)


@in_turn
@pytest.mark.compiles
@pytest.mark.long
def test_pip_gives_the_program_and_the_module_from_a_git_url(lab, build_folder):
    source, prefix = lab.folder / "source", lab.folder / "prefix"
    source.mkdir()
    commit_work_tree(source)
    build = {
        "MATURIN_PEP517_ARGS": "--profile dev --offline",
        "CARGO_TARGET_DIR": str(build_folder),
    }
    flags = ["--no-index", "--no-build-isolation", "--no-cache-dir", "--prefix", prefix]
    run("pip", "install", *flags, f"git+file://{source}", env={**os.environ, **build})
    shutil.rmtree(source)

    (module,) = prefix.glob("lib/*/site-packages/swarmscope_flower.py")
    assert module.read_text() == (ROOT / "python/swarmscope_flower.py").read_text()
    (record,) = module.parent.glob("swarmscope-*.dist-info")
    said = subprocess.check_output([prefix / "bin/swarmscope", "--version"], text=True)
    assert said.split() == record.stem.split("-")

    program = prefix / "bin/swarmscope"
    run(program, "init", "bundle", cwd=lab.folder)
    bundle = lab.folder / "bundle"
    run("promtool", "check", "config", bundle / "prometheus/prometheus.yml")
    for file in (ROOT / "grafana/dashboards").iterdir():
        assert (bundle / "grafana/dashboards" / file.name).read_text() == file.read_text()
    lab.start(program, "--config.file=swarmscope.yml", cwd=bundle)
    eventually(lambda: "node_load1" in get("http://127.0.0.1:21900/metrics"))


@in_turn
@pytest.mark.compiles
@pytest.mark.long
def test_the_image_builds_and_the_compose_stack_comes_up(build_folder):
    environment = {**os.environ, "CARGO_HOME": str(CARGO_HOME), "LIBRARIES": str(build_folder)}
    run(RIGS / "with_docker.sh", sys.executable, DEPLOY / "in_docker.py", env=environment)

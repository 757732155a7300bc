"""The files of a release, as users get them. packaging/check.sh runs this."""

import hashlib
import os
import re
import shutil
import subprocess
import tarfile
import time
import tomllib
import zipfile

import pytest
from harness import RIGS, ROOT, eventually, get
from test_deploy import boot
from torch_lab import TORCH_BIN, finish

DIST = ROOT / "dist"
VERSION = tomllib.loads((ROOT / "Cargo.toml").read_text())["package"]["version"]
DEBIAN_NAMES = {"x86_64": "amd64", "aarch64": "arm64"}
LOADERS = {"x86_64": "ld-linux-x86-64.so.2", "aarch64": "ld-linux-aarch64.so.1"}


def output(*command, **options):
    return subprocess.check_output([str(part) for part in command], text=True, **options)


def wheel(arch):
    (file,) = DIST.glob(f"swarmscope-{VERSION}-py3-none-*manylinux_2_17_{arch}*.whl")
    return file


def deb(arch):
    return DIST / f"swarmscope_{VERSION}-1_{DEBIAN_NAMES[arch]}.deb"


def program_from_tarball(folder, arch):
    name = f"swarmscope-{VERSION}.linux-{DEBIAN_NAMES[arch]}"
    with tarfile.open(DIST / f"{name}.tar.gz") as tarball:
        tarball.extractall(folder, filter="data")
    return folder / name / "swarmscope"


def test_every_file_has_its_checksum():
    checked = output("sha256sum", "-c", "sha256sums.txt", cwd=DIST).splitlines()
    assert len(checked) == len(list(DIST.iterdir())) - 1 == 4 * len(DEBIAN_NAMES) + 1
    assert f"swarmscope-{VERSION}.tgz: OK" in checked


@pytest.mark.parametrize("arch", DEBIAN_NAMES)
def test_the_packages_hold_the_same_files_and_the_same_program(tmp_path, arch):
    output("dpkg-deb", "-x", deb(arch), tmp_path / "deb")
    in_deb = {
        f"/{file.relative_to(tmp_path / 'deb')}": (
            hashlib.sha256(file.read_bytes()).hexdigest(),
            file.stat().st_mode,
        )
        for file in (tmp_path / "deb").rglob("*")
        if file.is_file()
    }
    rpm = ["rpm", "--dbpath", tmp_path / "rpm", "-qp", DIST / f"swarmscope-{VERSION}-1.{arch}.rpm"]
    rows = [row.split() for row in output(*rpm, "--dump").splitlines()]
    in_rpm = {row[0]: (row[3], int(row[4], 8)) for row in rows if not row[4].startswith("04")}
    assert in_rpm == in_deb
    assert output(*rpm, "--configfiles") == output("dpkg-deb", "-I", deb(arch), "conffiles")

    program = (tmp_path / "deb/usr/bin/swarmscope").read_bytes()
    assert program == program_from_tarball(tmp_path, arch).read_bytes()
    with zipfile.ZipFile(wheel(arch)) as archive:
        assert program == archive.read(f"swarmscope-{VERSION}.data/scripts/swarmscope")


@pytest.mark.parametrize("arch", DEBIAN_NAMES)
def test_the_program_serves_metrics_on_glibc_2_17(lab, arch):
    root = ROOT / f"target/interop/old-glibc/{arch}-conda-linux-gnu/sysroot/lib64"
    emulator = ["qemu-aarch64"] if arch == "aarch64" else []
    lab.binary = program_from_tarball(lab.folder, arch)
    url = lab.swarmscope(wrapper=[*emulator, root / LOADERS[arch], "--library-path", root])
    eventually(lambda: "node_cpu_seconds_total" in get(f"{url}/metrics"))
    metrics = get(f"{url}/metrics")
    assert f'swarmscope_build_info{{version="{VERSION}"' in metrics
    assert f'machine="{arch}"' in metrics


def test_the_wheel_explains_a_pytorch_job_where_there_is_no_rust(lab):
    tools = lab.folder / "venv/bin"
    output(TORCH_BIN / "python", "-m", "venv", "--system-site-packages", tools.parent)
    env = {"PATH": str(tools), "HOME": str(lab.folder), "OMP_NUM_THREADS": "1"}
    started = time.monotonic()
    output("pip", "install", "--no-index", wheel("x86_64"), env=env)
    assert "best" in output(
        "swarmscope", "runs", "--runs.dir", ROOT / "tests/fixtures/runs", env=env
    )
    print(f"from pip to the first answer: {time.monotonic() - started:.1f} s")
    output("python", "-c", "from swarmscope_flower import observe, timed", env=env)

    torchrun = ["python", "-m", "torch.distributed.run", "--nproc-per-node=2"]
    job = [RIGS / "ddp_job.py", "--fault=data", "--delay=0.15", "--steps=40"]
    process = lab.start(tools / "swarmscope", "exec", "--why", "--", *torchrun, *job, env=env)
    assert "is slow in loading data" in finish(process)


@pytest.mark.parametrize(
    "guide, phrases",
    [
        ("slow-job", ["is slow in loading data", "Verdict: hung", "exit status 124"]),
        ("compare-runs", ["lr0.01_seed1", "0.22267 ± 0.00378", "180 values read: 180 shown"]),
        ("federated", ["demo-node-3", "Its uploads take 25.0 s", "site-2"]),
        ("cluster", ["[gpus_missing]", "swarmscope_hardware_faults 0", 'job="swarmscope"} => 1']),
    ],
)
def test_a_guides_commands_work_in_a_fresh_clone(lab, guide, phrases):
    clone, prefix = lab.folder / "clone", lab.folder / "prefix"
    output("git", "clone", "-q", ROOT, clone)
    output("pip", "install", "--no-index", "--prefix", prefix, wheel("x86_64"))
    blocks = re.findall(r"```sh\n([^`]*)```", (clone / f"docs/guide-{guide}.md").read_text())
    env = {"PATH": f"{prefix}/bin:{TORCH_BIN}:{os.environ['PATH']}"}
    printed = finish(lab.start("bash", "-e", "-c", "".join(blocks), env=env, cwd=clone))
    assert [phrase for phrase in phrases if phrase not in printed] == []


def test_upgrading_an_earlier_deb_keeps_its_settings(lab):
    folder = lab.folder / "test"
    folder.mkdir()
    shutil.copy(os.environ["EARLIER_DEB"], folder / "earlier.deb")
    shutil.copy(deb("x86_64"), folder / "new.deb")
    (folder / "version").write_text(VERSION)
    boot(lab, folder, "upgrade_in_systemd.sh")

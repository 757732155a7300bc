"""Hardware faults and messages on the built-in page, in headless Chromium."""

import re
from pathlib import Path

from harness import Lab, free_port
from page_lab import PHONE, expect, in_browser
from playwright.sync_api import Page
from test_security import HASH

pytestmark = in_browser

DAMAGE = """
[gpu 2]
temp = 91
[gpu 3]
fault = gpu_lost
[gpu 4]
xid = 48
ecc_dbe_volatile = 2
[gpu 5]
xid = 31, 31
"""
NO_HARDWARE = ("--no-collector.gpu", "--no-collector.host", "--no-collector.jobs")


def node_with_a_job(folder: Path) -> list[str]:
    """The flags for a tree in which a Slurm job owns the process on GPU 0."""
    job = "system.slice/slurmstepd.scope/job_77/step_0"
    for name, text in {
        "etc/passwd": "alice:x:1000:100::/:\n",
        "proc/4242/status": "Name:\tpython\nUid:\t1000\t1000\n",
        "proc/4242/cgroup": f"0::/{job}\n",
        f"sys/fs/cgroup/{job}/cgroup.procs": "4242\n",
    }.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    paths = {"procfs": folder / "proc", "sysfs": folder / "sys", "rootfs": folder}
    return ["--no-collector.host", *(f"--path.{name}={path}" for name, path in paths.items())]


def test_damaged_gpus_are_marked_with_their_remedy_and_jobs_show(lab: Lab, page: Page) -> None:
    gpus = lab.gpus()
    page.set_viewport_size(PHONE)
    page.goto(lab.swarmscope(*node_with_a_job(lab.folder / "node"), env=gpus))
    tiles = page.locator(".tile")
    expect(tiles.nth(0)).to_contain_text("slurm 77 · alice · 63.3 GiB")
    expect(page.locator(".troubled, .problem")).to_have_count(0)

    with Path(gpus["FAKE_NVML_STATE"]).open("a") as state:
        state.write(DAMAGE)
    for gpu, words in [
        (2, "▲ .*too hot: 91 °C.*fans"),
        (3, "✖ .*lost or hung.*reboot"),
        (4, "✖ .*Xid 48.*✖ .*uncorrected ECC.*checkpoint"),
        (5, "▲ .*its own bug: Xid 31, 2 times.* ago.*compute-sanitizer"),
    ]:
        expect(tiles.nth(gpu)).to_contain_text(re.compile(words))
    expect(page.locator(".troubled")).to_have_count(4)
    expect(page.locator(".problem").first).to_contain_text("✖ GPU 3")
    expect(page.locator(".problem").first).to_be_in_viewport()
    expect(page.locator("#problems summary")).to_contain_text("3 more")
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_an_empty_folder_and_skipped_rows_are_told_as_such(lab: Lab, page: Page) -> None:
    (runs := lab.folder / "runs").mkdir()
    rounds = lab.folder / "rounds.csv"
    page.goto(lab.swarmscope(*NO_HARDWARE, "--runs.dir", runs))
    expect(page.locator("#problems")).to_contain_text(re.compile("nothing to read yet.*/runs"))
    expect(page.locator("main")).not_to_contain_text("--manta.address")

    rounds.write_text("round,loss\n1,2\n<b>two</b>,1\nthree,1\n4,0.5\n")
    page.goto(lab.swarmscope(*NO_HARDWARE, "--rounds.file", rounds))
    expect(page.locator("#problems")).to_contain_text("rounds_file skipped 2 items")
    expect(page.locator("#sources")).to_contain_text(re.compile("2 skipped.*<b>two</b>"))
    rounds.unlink()
    expect(page.locator("#problems")).to_contain_text(
        re.compile(r"is down.*was last read \d.* ago")
    )


def test_silence_and_a_refused_login_differ_and_give_the_age(lab: Lab, page: Page) -> None:
    port, problems = free_port(), page.locator("#problems")
    page.goto(lab.swarmscope("--no-collector.gpu", port=port))
    expect(page.locator("#sources")).to_contain_text("✓ up")
    expect(page.locator("#sources")).to_contain_text("No source of runs is given")
    lab.stop_all()
    expect(problems).to_contain_text(re.compile(r"does not answer\. These figures are \d.* old"))

    (web := lab.folder / "web.yml").write_text(f"basic_auth_users:\n  alice: {HASH}\n")
    lab.swarmscope("--no-collector.gpu", "--web.config.file", web, port=port)
    expect(problems).to_contain_text(re.compile(r"refuses this login\. These figures are \d.* old"))
    expect(problems).not_to_contain_text("does not answer")

    page.goto(f"http://alice:secret@127.0.0.1:{port}/")
    expect(page.locator("#sources")).to_contain_text("✓ up")
    expect(problems).not_to_contain_text("These figures")


def test_a_notice_gives_each_gpus_own_figure_and_action(lab: Lab, page: Page) -> None:
    damage = "[gpu 1]\ntemp = 88\n[gpu 2]\ntemp = 99\n"
    damage += "[gpu 3]\nrecovery_action = 1\n[gpu 4]\nrecovery_action = 2\n"
    page.goto(lab.swarmscope("--no-collector.host", env=lab.gpus(damage)))
    for words in ("GPU 1: 88 °C.*GPU 2: 99 °C", "GPU 3: reset the GPU.*GPU 4: reboot the node"):
        expect(page.locator("#problems")).to_contain_text(re.compile(words))


def test_a_tile_names_its_pod_or_process_and_how_long_it_has_been_idle(
    lab: Lab, page: Page
) -> None:
    flags = node_with_a_job(node := lab.folder / "node")
    pod = "kubepods/pod0a-1b/container"
    for name, text in {
        "proc/50/status": "Name:\tipykernel\nUid:\t1000\t1000\n",
        "proc/50/cgroup": "0::/user.slice/session-1.scope\n",
        "proc/60/cgroup": f"0::/{pod}\n",
        f"sys/fs/cgroup/{pod}/cgroup.procs": "60\n",
        "var/log/pods/vision_trainer-0_0a-1b/0.log": "",
    }.items():
        (node / name).parent.mkdir(parents=True, exist_ok=True)
        (node / name).write_text(text)
    gpus = lab.gpus("[gpu 1]\nprocs = 50:2048\nutil = 0\n[gpu 2]\nprocs = 60:1024\n")
    page.goto(lab.swarmscope(*flags, env=gpus))
    tiles = page.locator(".tile")
    expect(tiles.nth(1)).to_contain_text("ipykernel (pid 50) · alice")
    expect(tiles.nth(1)).to_contain_text(re.compile(r"Held, but idle for at least \d+ s"))
    expect(tiles.nth(2)).to_contain_text("pod vision/trainer-0")
    expect(tiles.nth(2)).not_to_contain_text("idle")
    with Path(gpus["FAKE_NVML_STATE"]).open("a") as state:
        state.write("[gpu 2]\nutil = 0\n")
    expect(tiles.nth(2)).to_contain_text(re.compile(r"Held, but idle for \d+ s"))

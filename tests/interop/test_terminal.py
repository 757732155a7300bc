"""Tables on a real terminal."""

import os
import pty
import re
import select
import subprocess
import termios

import pytest
from harness import BINARY, ROOT

ESCAPE = re.compile(r"\x1b\[[?\d;]*[A-Za-z]")
LINES, COLUMNS = 15, 60


@pytest.fixture
def rounds(lab):
    """Starts `swarmscope rounds` on a small terminal, and returns what reads it."""
    file = lab.folder / f"{'a-long-name-' * 8}.csv"
    file.write_text("round,loss\n" + "".join(f"{n},{1 / n}\n" for n in range(1, 501)))
    reader, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (LINES, COLUMNS))

    def start(*flags, **variables):
        env = {"TERM": "xterm", "NO_COLOR": "", **variables}
        lab.start(BINARY, "rounds", "--rounds.file", file, *flags, env=env, stdout=terminal)
        os.close(terminal)

    def read(until):
        text = b""
        while until.encode() not in text:
            assert select.select([reader], [], [], 60)[0], text
            text += os.read(reader, 1)
        return text.decode()

    yield start, read, file
    os.close(reader)


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_a_long_table_fits_and_keeps_both_ends(rounds, no_colour):
    start, read, _ = rounds
    start(NO_COLOR=no_colour)
    text = read(until="0.002\r\n")
    lines = ESCAPE.sub("", text).splitlines()
    assert len(lines) < LINES and max(map(len, lines)) <= COLUMNS
    assert [line.split()[-2] for line in (lines[1], lines[-1])] == ["1", "500"]
    assert bool(ESCAPE.search(text)) == (not no_colour)


def test_watch_redraws_in_place(rounds):
    start, read, file = rounds
    start("--watch")
    read(until="\x1b[J")
    with file.open("a") as out:
        out.write("501,0.125\n")
    frame = read(until="0.125").rsplit("\x1b[H", 1)[1] + read(until="\x1b[J")
    assert frame.count("\n") < LINES and "round" in frame


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("rou", "rounds"), ("--gpu.expe", "--gpu.expected"), ("init --forc", "--force")],
)
def test_the_packages_completions_work_in_fish(lab, typed, offered):
    script = f"source {ROOT}/packaging/completions.fish; complete -C 'swarmscope {typed}'"
    env = {"PATH": f"{BINARY.parent}:/usr/bin", "HOME": lab.folder}
    lines = subprocess.check_output(["fish", "-c", script], env=env, cwd=lab.folder, text=True)
    assert [line.split()[0] for line in lines.splitlines()] == [offered]

"""Decides which run a rank belongs to.

Ranks name their run before they can talk to each other, through notes: small files in the ranks
folder. A note holds a run's name, and its file name is a key that the ranks share, such as their
launcher.
"""

from __future__ import annotations

import contextlib
import json
import os
import time
from collections.abc import Iterator

from .folders import Folder
from .identity import Identity, digest, safe_name

MAX_LAUNCHES = 1000
# How long a rank waits for the rank that created a note to write its content.
NOTE_TIMEOUT_SECONDS = 2.0


def launches_folder_name() -> str:
    return f".launches-{os.geteuid()}"


@contextlib.contextmanager
def notes_in(root: Folder, kind: str = "") -> Iterator[Folder | None]:
    """Opens the folder of notes: one for each `exec` command, otherwise one for each user."""
    if kind == "exec":
        notes = root.own_subfolder(f".exec-{safe_name(os.environ['SWARMSCOPE_EXEC_ID'])}")
    else:
        notes = root.first_own_subfolder(launches_folder_name())
    with notes or contextlib.nullcontext():
        yield notes


def parent_note(parent: object) -> str:
    return f"children-{digest(parent)}"


def propose(root: Folder, identity: Identity) -> str:
    """The name of the run that this launch resumes, or else the name chosen by its first rank."""
    for kind, (key, may_be_restart) in identity.restart_keys().items():
        with notes_in(root, kind) as notes:
            if notes and may_be_restart and (name := safe_name(notes.read(f"{kind}-{key}"))):
                return name
    new = identity.new_run_name()
    if identity.world == 1:
        return new
    with notes_in(root) as notes:
        for launch in range(MAX_LAUNCHES):
            name = (
                claim(notes, f"meeting-{identity.rendezvous_key()}-{launch}", new) if notes else new
            )
            # If the run already has this rank, it is from an earlier launch that failed before
            # rendezvous.
            if not root.has(f"{name}/rank-{identity.rank}.bin"):
                return name
    return new


def claim(notes: Folder, note: str, name: str) -> str:
    """Writes `name` to the note unless another rank was first. Returns the name that won."""
    with contextlib.suppress(FileExistsError):
        notes.append(note, name, only_if_new=True)
        return name
    deadline = time.monotonic() + NOTE_TIMEOUT_SECONDS
    while not (theirs := safe_name(notes.read(note))) and time.monotonic() < deadline:
        time.sleep(0.01)
    return theirs or name


def open_run(root: Folder, name: str, identity: Identity, kills_file: str) -> Folder:
    """Opens the run's folder, and leaves the notes by which others find it."""
    folder = root.first_own_subfolder(name)
    if folder is None:
        raise PermissionError(
            f"cannot create a folder for the run {name} in {root.path}, since other users hold "
            "all its names; give --ranks.dir another folder"
        )
    name = os.path.basename(folder.path)
    for kind, (key, _) in identity.restart_keys().items():
        with notes_in(root, kind) as notes:
            if notes:
                notes.write(f"{kind}-{key}", name)
            if notes and kind == "exec":
                # A later job with the same command line replaces the note above.
                notes.write(f"run-{name}", name)
    with notes_in(root) as notes:
        if notes:
            child = {"pid": os.getpid(), "token": identity.token, "run": name, "kills": kills_file}
            notes.append(parent_note(identity.parent), json.dumps(child) + "\n")
    return folder


def remove_rendezvous_notes(root: Folder, identity: Identity) -> None:
    """Removes the rendezvous notes, so a later launch at the same address does not reuse them."""
    with notes_in(root) as notes:
        for launch in range(MAX_LAUNCHES):
            note = f"meeting-{identity.rendezvous_key()}-{launch}"
            if not notes or not notes.has(note):
                return
            notes.remove(note)

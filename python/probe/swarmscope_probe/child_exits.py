"""Records a launcher's rank exits, since only the parent learns which signal killed a rank."""

from __future__ import annotations

import contextlib
import json
import os
import sys
import threading
from typing import Any
from weakref import WeakSet

from . import machine, runs, stacks
from .folders import Folder
from .identity import digest, safe_name

# How long a launcher waits for an exit to be written.
TIMEOUT_SECONDS = 2
# A child that is reaped inside one of these functions was stopped by the launcher.
STOPPING = {"close", "_close", "shutdown", "_shutdown", "_stop_workers", "sigkill_handler"}


class ExitRecorder:
    def __init__(self, root: str) -> None:
        self.root = root
        self.seen: WeakSet[Any] = WeakSet()
        self.exits: dict[str, list[dict[str, Any]]] = {}
        self.lock = threading.Lock()

    def reset(self) -> None:
        """Clears the state in a forked child, which has no children yet."""
        self.seen, self.exits, self.lock = WeakSet(), {}, threading.Lock()

    def record(self, child: Any) -> None:
        """Records a child's exit. `returncode` is the status, or the negated signal number."""
        if child in self.seen:
            return
        self.seen.add(child)
        pid, status = child.pid, child.returncode
        frames = stacks.frames_of(sys._getframe())
        was_asked = sys.exc_info()[1] is not None or any(one[2] in STOPPING for one in frames)
        # Only under torchrun is a bad status a failure. Other launchers may kill finished ranks.
        is_failure = status != 0 and any("distributed/elastic" in one[0] for one in frames)
        seen = {"status": status, "was_asked": was_asked, "is_failure": is_failure}
        # In a thread, since the folder may be on a mount that hangs.
        with contextlib.suppress(RuntimeError):
            writer = threading.Thread(target=self.write, args=(pid, seen), daemon=True)
            writer.start()
            writer.join(TIMEOUT_SECONDS)

    def write(self, pid: int, seen: dict[str, Any]) -> None:
        # Create no files where no rank has ever started.
        if not os.path.lexists(os.path.join(self.root, runs.launches_folder_name())):
            return
        parent = machine.process_key(os.getpid())
        with contextlib.suppress(OSError, ValueError), self.lock:
            with Folder.open_root(self.root) as root, runs.notes_in(root) as notes:
                lines = notes.read(runs.parent_note(parent)).splitlines() if notes else []
                line = next((one for one in lines[::-1] if one.startswith(f'{{"pid": {pid},')), "")
                child = json.loads(line)
                if not root.has(name := safe_name(child["run"])):
                    return
                exits = self.exits.setdefault(name, [])
                is_first = all(one["status"] == 0 for one in exits)
                kills = machine.oom_kills(child["kills"])
                exits.append(
                    {**seen, "token": child["token"], "is_first": is_first, "kills": kills}
                )
                if run := root.own_subfolder(name):
                    with run:
                        run.write(f"exits-{digest(parent)}.json", json.dumps(exits))

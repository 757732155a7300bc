"""A rank's file. docs/probe.md describes the format."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import struct
import zlib
from typing import Any

from .folders import Folder
from .ledger import MEASURES
from .machine import read_text

MAGIC, VERSION = b"SWSCRANK", 2
HEAD = struct.Struct("<8sIIQ")
STEPS, STEPS_AT = struct.Struct("<Q"), 16
HEAD_BYTES, SLOT_BYTES = 2048, 57344
# The lowest ranks keep every attempt's file, for goodput. One of them usually saves checkpoints.
RANKS_WITH_HISTORY = 8
# Filesystems where a write goes to the page cache. On others, it could wait for a server.
LOCAL = {"btrfs", "ext2", "ext3", "ext4", "f2fs", "overlay", "tmpfs", "xfs", "zfs"}


def encode(value: dict[str, Any]) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def attempt_in(folder: Folder, name: str) -> int | None:
    try:
        with open(folder.open(name, os.O_RDONLY), "rb") as file:
            length = HEAD.unpack(file.read(HEAD.size))[2]
            return int(json.loads(file.read(min(length, HEAD_BYTES)))["attempt"])
    except (OSError, ValueError, KeyError, TypeError, struct.error):
        return None


def is_local(path: str) -> bool:
    real, kind, longest = os.path.join(os.path.realpath(path), ""), "", 0
    for _, point, own_kind, *_ in map(str.split, read_text("/proc/self/mounts").splitlines()):
        point = os.path.join(point.replace("\\040", " "), "")
        if real.startswith(point) and len(point) >= longest:
            kind, longest = own_kind, len(point)
    return kind in LOCAL


class RankFile:
    """A file of fixed size. Writes alternate between two slots, so one is always complete."""

    def __init__(self, folder: Folder, identity: dict[str, Any]) -> None:
        self.folder = folder
        self.name, self.previous = (f"rank-{identity['rank']}.{end}" for end in ("bin", "previous"))
        self.is_local = is_local(folder.path)
        self.writes = 0
        earlier = attempt_in(folder, self.name)
        self.is_restart = earlier is not None
        temp_name, self.descriptor = folder.create_temp_file()
        try:
            made = os.fstat(self.descriptor)
            text = encode(
                {
                    **identity,
                    "attempt": 0 if earlier is None else earlier + 1,
                    # By the filesystem's clock, which all machines share.
                    "created": made.st_mtime,
                    "is_locked": self.lock(),
                    # The inode tells the file from an unlocked copy, which would look like a
                    # dead rank.
                    "inode": made.st_ino,
                    "measures": MEASURES,
                }
            )
            head = HEAD.pack(MAGIC, VERSION, len(text), 0) + text
            self.write_at(head.ljust(HEAD_BYTES + 2 * SLOT_BYTES, b"\0"), 0)
            older = attempt_in(folder, self.previous) if self.is_restart else None
            if older is not None and identity["rank"] < RANKS_WITH_HISTORY:
                folder.rename(self.previous, f"rank-{identity['rank']}.attempt-{older}")
            if self.is_restart:
                folder.rename(self.name, self.previous)
            folder.rename(temp_name, self.name)
        except OSError:
            folder.remove(temp_name)
            raise

    def lock(self) -> bool:
        """Locks the file until the process ends, so a local reader can tell that it has died."""
        try:
            fcntl.flock(self.descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return False
        return True

    def write_at(self, content: bytes, at: int) -> None:
        while content:
            written = os.pwrite(self.descriptor, content, at)
            content, at = content[written:], at + written

    def write(self, status: dict[str, Any], rows: bytes) -> None:
        if os.fstat(self.descriptor).st_nlink == 0:
            raise FileNotFoundError(f"{self.folder.path}/{self.name} was removed")
        self.writes += 1
        text = encode(status)
        body = struct.pack("<QII", self.writes, len(text), len(rows)) + text + rows
        slot = struct.pack("<I", zlib.crc32(body)) + body
        if len(slot) > SLOT_BYTES:
            raise ValueError("the rank's status is too large for its file")
        self.write_at(slot, HEAD_BYTES + self.writes % 2 * SLOT_BYTES)
        if not self.is_local:
            # Without this, other machines could see the write up to 30 s later.
            os.fsync(self.descriptor)

    def remove(self) -> None:
        """Removes the file and restores the previous attempt's. The descriptor stays open."""
        with contextlib.suppress(OSError):
            if self.is_restart:
                self.folder.rename(self.previous, self.name)
            else:
                self.folder.remove(self.name)

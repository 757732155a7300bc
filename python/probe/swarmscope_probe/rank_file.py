"""A rank's file. docs/pytorch.md describes the format."""

from __future__ import annotations

import fcntl
import json
import os
import struct
import zlib
from typing import Any

MAGIC, VERSION = b"SWSCRANK", 1
HEAD = struct.Struct("<8sIIQ")
STEPS, STEPS_AT = struct.Struct("<Q"), 16
HEAD_BYTES, SLOT_BYTES = 2048, 24576
# On these a write lands in memory. On any other, it could wait for a server.
LOCAL = {"btrfs", "ext2", "ext3", "ext4", "f2fs", "overlay", "tmpfs", "xfs", "zfs"}


def encode(value: dict[str, Any]) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def attempt_in(path: str) -> int | None:
    try:
        with open(path, "rb") as file:
            length = HEAD.unpack(file.read(HEAD.size))[2]
            return int(json.loads(file.read(min(length, HEAD_BYTES)))["attempt"])
    except (OSError, ValueError, KeyError, TypeError, struct.error):
        return None


def is_local(folder: str) -> bool:
    real, kind, longest = os.path.join(os.path.realpath(folder), ""), "", 0
    try:
        with open("/proc/self/mounts", errors="replace") as mounts:
            for _, point, own_kind, *_ in map(str.split, mounts):
                point = os.path.join(point.replace("\\040", " "), "")
                if real.startswith(point) and len(point) >= longest:
                    kind, longest = own_kind, len(point)
    except OSError:
        return False
    return kind in LOCAL


class RankFile:
    """Has a fixed size. Two slots take turns, so one is whole whenever the file is read."""

    def __init__(self, folder: str, identity: dict[str, Any]) -> None:
        self.path = os.path.join(folder, f"rank-{identity['rank']}.bin")
        self.is_local = is_local(folder)
        self.writes = 0
        earlier = attempt_in(self.path)
        draft = os.path.join(folder, f".rank-{identity['rank']}-{os.getpid()}")
        self.descriptor = os.open(draft, os.O_RDWR | os.O_CREAT | os.O_TRUNC, 0o666)
        try:
            text = encode(
                {
                    **identity,
                    "attempt": 0 if earlier is None else earlier + 1,
                    # By the filesystem's clock, which all machines share.
                    "created": os.fstat(self.descriptor).st_mtime,
                    "is_locked": self.lock(),
                }
            )
            head = HEAD.pack(MAGIC, VERSION, len(text), 0) + text
            self.put(head.ljust(HEAD_BYTES + 2 * SLOT_BYTES, b"\0"), 0)
            if earlier is not None:
                os.replace(self.path, os.path.splitext(self.path)[0] + ".previous")
            os.replace(draft, self.path)
        except OSError:
            os.unlink(draft)
            raise

    def lock(self) -> bool:
        """The lock ends with the process, which tells a reader on this machine that it has died."""
        try:
            fcntl.flock(self.descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return False
        return True

    def put(self, content: bytes, at: int) -> None:
        while content:
            written = os.pwrite(self.descriptor, content, at)
            content, at = content[written:], at + written

    def write(self, status: dict[str, Any], rows: bytes) -> None:
        if os.fstat(self.descriptor).st_nlink == 0:
            raise FileNotFoundError(f"{self.path} was removed")
        self.writes += 1
        text = encode(status)
        body = struct.pack("<QII", self.writes, len(text), len(rows)) + text + rows
        slot = struct.pack("<I", zlib.crc32(body)) + body
        if len(slot) > SLOT_BYTES:
            raise ValueError("the status outgrew its slot")
        self.put(slot, HEAD_BYTES + self.writes % 2 * SLOT_BYTES)
        if not self.is_local:
            # Or other machines would see it only half a minute later.
            os.fsync(self.descriptor)

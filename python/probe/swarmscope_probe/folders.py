"""Files in a folder that other users may write to.

Everything is opened relative to a folder's descriptor and without following a link, and only in
folders that are this user's alone. So nobody else can redirect a write or plant what is read.
"""

from __future__ import annotations

import contextlib
import os
import stat

MAX_NOTE_BYTES = 65536
# How many numbered names to try for a folder, since other users may have taken some.
MAX_NAMES = 1000
WRITABLE_BY_OTHERS = stat.S_IWGRP | stat.S_IWOTH


class Folder:
    def __init__(self, path: str, descriptor: int) -> None:
        self.path, self.descriptor = path, descriptor

    @classmethod
    def open_root(cls, path: str) -> Folder:
        os.makedirs(path, exist_ok=True)
        # O_PATH works without read permission, which a folder of mode 1733 does not give.
        return cls(path, os.open(path, getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY))

    def __enter__(self) -> Folder:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.descriptor)

    def open(self, name: str, flags: int, mode: int = 0o644) -> int:
        return os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, mode, dir_fd=self.descriptor)

    def create_temp_file(self, mode: int = 0o644) -> tuple[str, int]:
        name = f".draft-{os.urandom(8).hex()}"
        return name, self.open(name, os.O_RDWR | os.O_CREAT | os.O_EXCL, mode)

    def rename(self, old: str, new: str) -> None:
        os.replace(old, new, src_dir_fd=self.descriptor, dst_dir_fd=self.descriptor)

    def remove(self, name: str) -> None:
        with contextlib.suppress(OSError):
            os.unlink(name, dir_fd=self.descriptor)

    def has(self, name: str) -> bool:
        try:
            os.lstat(name, dir_fd=self.descriptor)
        except OSError:
            return False
        return True

    def own_subfolder(self, name: str) -> Folder | None:
        """Opens a subfolder, creating it if needed. None if the name is not a folder of ours."""
        with contextlib.suppress(FileExistsError):
            os.mkdir(name, 0o755, dir_fd=self.descriptor)
        try:
            descriptor = self.open(name, os.O_RDONLY | os.O_DIRECTORY)
        except OSError:
            return None
        if self.is_own(os.fstat(descriptor)):
            return Folder(os.path.join(self.path, name), descriptor)
        os.close(descriptor)
        return None

    def first_own_subfolder(self, name: str) -> Folder | None:
        names = (f"{name}-{number}" if number else name for number in range(MAX_NAMES))
        return next(filter(None, map(self.own_subfolder, names)), None)

    def is_own(self, found: os.stat_result) -> bool:
        if found.st_uid == os.geteuid() and not found.st_mode & WRITABLE_BY_OTHERS:
            return True
        # Some mounts remap owners or ignore modes, so compare with a file that we create there.
        name, descriptor = self.create_temp_file(0o600)
        own = os.fstat(descriptor)
        os.close(descriptor)
        self.remove(name)
        return found.st_uid == own.st_uid and not found.st_mode & WRITABLE_BY_OTHERS & ~own.st_mode

    def read(self, name: str, max_bytes: int = MAX_NOTE_BYTES) -> str:
        """The last `max_bytes` of a file, or an empty string if it cannot be read."""
        try:
            with open(self.open(name, os.O_RDONLY), "rb") as file:
                file.seek(max(os.fstat(file.fileno()).st_size - max_bytes, 0))
                return file.read(max_bytes).decode(errors="replace")
        except OSError:
            return ""

    def write(self, name: str, text: str) -> None:
        """Replaces a file atomically, so readers never see a partial one."""
        temp_name, descriptor = self.create_temp_file()
        try:
            with open(descriptor, "w", encoding="utf-8") as file:
                file.write(text)
            self.rename(temp_name, name)
        except OSError:
            self.remove(temp_name)
            raise

    def append(self, name: str, text: str, only_if_new: bool = False) -> None:
        flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | (os.O_EXCL if only_if_new else 0)
        with open(self.open(name, flags), "w", encoding="utf-8") as file:
            file.write(text)

"""Reads torch's process groups: their members, timeouts and collective counts."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Callable
from typing import Any

from ..identity import Identity

STORE_KEY = "swarmscope/run"
MAX_GROUPS = 16
# Errors that a group raises if its backend lacks a feature or it has just been destroyed.
UNSUPPORTED = (AttributeError, LookupError, RuntimeError, TypeError, ValueError)
RECORDERS = ("_dump_nccl_trace_json", "_dump_fr_trace_json")


def intended_identity(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Identity | None:
    """The identity in `init_process_group`'s arguments or the environment, if they give one."""
    given = {
        **dict(zip(("backend", "init_method", "timeout", "world_size", "rank"), args)),
        **kwargs,
    }

    def number(name: str) -> int:
        value, variable = given.get(name), os.environ.get(name.upper(), "")
        if isinstance(value, int) and value >= 0:
            return value
        return int(variable) if variable.isdecimal() else -1

    address = str(given.get("init_method") or "").removeprefix("env://")
    rank, world = number("rank"), number("world_size")
    return Identity(rank, world, address) if 0 <= rank < world else None


class Groups:
    def __init__(self, torch: Any) -> None:
        self.torch, distributed = torch, torch.distributed
        self.c10d = distributed.distributed_c10d if distributed.is_available() else None
        # torch's table of process groups. Reading it is faster than any function call.
        self.table: dict[Any, Any] = self.c10d._pg_map if self.c10d else {}
        self.described: list[dict[str, Any]] = []
        self.timeout: float | None = None
        self.described_count = 0

    def exist(self) -> bool:
        return bool(self.c10d and self.c10d.is_initialized())

    def identity(self) -> tuple[Identity, Callable[[str], str]]:
        """This rank's identity, and a function by which the ranks agree on the run's name."""
        distributed = self.torch.distributed
        store = distributed.distributed_c10d._get_default_store()

        def vote(name: str) -> str:
            with contextlib.suppress(*UNSUPPORTED):
                return str(store.compare_set(STORE_KEY, "", name).decode())
            return name

        return Identity(distributed.get_rank(), distributed.get_world_size()), vote

    def update(self) -> None:
        """Call only on the training thread, so no other thread holds a group's last reference."""
        groups, timeouts = list(self.table)[:MAX_GROUPS], []
        if len(self.table) != self.described_count:
            self.described_count = len(self.table)
            self.described = list(filter(None, map(self.describe, groups)))
        # Re-read the timeout each time, since some trainers shorten it after warm-up.
        for group in groups:
            with contextlib.suppress(*UNSUPPORTED):
                backend = group._get_backend(group._device_types[0])
                timeouts.append(backend.options._timeout.total_seconds())
        self.timeout = min(timeouts, default=self.timeout)

    def describe(self, group: Any) -> dict[str, Any] | None:
        """A group as first rank, stride and size. None unless evenly spaced, as in a mesh."""
        with contextlib.suppress(*UNSUPPORTED):
            members = sorted(self.torch.distributed.get_process_group_ranks(group))
            stride = members[1] - members[0]
            if members == list(range(members[0], members[-1] + 1, stride)):
                return {"first": members[0], "stride": stride, "size": len(members)}
        return None

    def begun(self) -> dict[str, int]:
        """How many collectives this rank has begun in each group, by the group's name."""
        counts: dict[str, int] = {}
        for group, name in list(self.c10d._world.pg_names.items()) if self.c10d else []:
            with contextlib.suppress(*UNSUPPORTED):
                if group.size() > 1 and len(counts) < MAX_GROUPS:
                    # Groups that one call splits off share their name, but not their members.
                    first = min(self.torch.distributed.get_process_group_ranks(group))
                    counts[f"{name[:40]}@{first}"] = group._get_sequence_number_for_group()
        return counts

    def unfinished(self) -> int | None:
        """How many of this rank's collectives are in flight, by torch's flight recorder.

        Only the status is requested. Listing the entries would query CUDA events, which can break
        a graph capture.
        """
        behind = []
        for name in RECORDERS:
            with contextlib.suppress(*UNSUPPORTED):
                dump = getattr(self.torch._C._distributed_c10d, name)
                for group in json.loads(dump(False, False))["pg_status"].values():
                    completed = max(int(group["last_completed_collective"]), 0)
                    behind.append(max(int(group["last_enqueued_collective"]) - completed, 0))
        return sum(behind) if behind else None

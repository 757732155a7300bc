"""The probe's interface to a training framework. The defaults apply until one is imported."""

from __future__ import annotations

from typing import Any

from .stacks import Frame


class Framework:
    """The reporter thread calls these methods, so they must not touch a GPU."""

    def update(self, readings: list[float]) -> None:
        """Fills in the readings that only the framework knows."""

    def describe(self) -> dict[str, Any]:
        """Extra fields for every status report."""
        return {}

    def describe_stall(self) -> dict[str, Any]:
        """Extra fields for the report of a rank that makes no progress."""
        return {}

    def busiest_worker(self) -> tuple[float, list[Frame]] | None:
        """Seconds that the slowest loader worker has spent on its current batch, and its stack."""
        return None

"""What the probe asks of a training framework. These answers hold until one is imported."""

from __future__ import annotations

from typing import Any

from .stacks import Frame


class Framework:
    """The reporter's thread makes these calls, so none may touch a GPU."""

    def update(self, readings: list[float]) -> None:
        """Fills in the readings that only the framework knows."""

    def describe(self) -> dict[str, Any]:
        """Fields for every report."""
        return {}

    def describe_standstill(self) -> dict[str, Any]:
        """Fields for a rank that has stopped moving."""
        return {}

    def busiest_worker(self) -> tuple[float, list[Frame]] | None:
        """The seconds that a loader's worker has spent on its present batch, and its stack."""
        return None

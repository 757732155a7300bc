"""Maps a rank's device to the GPU UUID that the exporter uses."""

from __future__ import annotations

import re
from typing import Any


def exporter_uuid(properties: Any, hip_version: str | None) -> str:
    """The exporter's UUID for this device, or an empty string if it cannot be derived."""
    uuid = str(getattr(properties, "uuid", ""))
    if hip_version:
        # ROCm fills the UUID's bytes with the digits of the card's id, if the card has one.
        digits = bytes.fromhex(uuid.replace("-", "")).decode("latin-1")
        return f"GPU-{digits}" if re.fullmatch("[0-9a-f]{16}", digits) else ""
    # On a Jetson older than Thor, the files that the exporter reads do not hold CUDA's UUID.
    is_jetson = getattr(properties, "is_integrated", False) and properties.major < 10
    return f"GPU-{uuid}" if uuid and not is_jetson else ""

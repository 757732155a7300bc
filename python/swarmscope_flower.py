"""Gives swarmscope each Flower client's values, lag and bytes.

Copy this file into your app, and make this the first line of the ServerApp's main function:

    observe(grid)

It prints one line for each client and phase, which swarmscope reads from the run's log. It changes
no message, and a failure in here never reaches the training.
"""

from __future__ import annotations

import contextlib
import json
import sys
import time
from collections.abc import Iterable
from typing import Any, TypeVar

Grid = TypeVar("Grid")

_MARK = "SWARMSCOPE "
_MAX_LIST_ITEMS = 1000


def observe(grid: Grid) -> Grid:
    """Watches the grid's `send_and_receive`, and returns the same grid."""
    with contextlib.suppress(Exception):
        _wrap(grid)
    return grid


def _wrap(grid: Any) -> None:
    send_and_receive = grid.send_and_receive
    if getattr(send_and_receive, "is_observed", False) is True:
        return

    def observed(messages: Iterable[Any], *args: Any, **kwargs: Any) -> Any:
        messages = list(messages)
        requests: list[dict[str, Any]] = []
        with contextlib.suppress(Exception):
            requests = [_describe_request(message) for message in messages]
        sent_at = time.time()
        replies = list(send_and_receive(messages, *args, **kwargs))
        with contextlib.suppress(Exception):
            _report(requests, replies, sent_at)
        return replies

    observed.is_observed = True  # type: ignore[attr-defined]
    grid.send_and_receive = observed


def _describe_request(message: Any) -> dict[str, Any]:
    metadata = message.metadata
    configs = message.content.config_records.values()
    stated = [config["server-round"] for config in configs if "server-round" in config]
    # Legacy strategies put the round in the group id.
    group = int(metadata.group_id) if str(metadata.group_id).isdigit() else None
    return {
        "src": "grid",
        "round": stated[0] if stated else group,
        "phase": metadata.message_type,
        # As text, because ids have more digits than a float holds.
        "node": str(metadata.dst_node_id),
        "bytes_sent": _array_bytes(message.content),
    }


def _report(requests: list[dict[str, Any]], replies: list[Any], sent_at: float) -> None:
    by_node = {str(reply.metadata.src_node_id): reply for reply in replies}
    for request in requests:
        with contextlib.suppress(Exception):
            outcome = _describe_reply(by_node.get(request["node"]), sent_at)
            row = {**request, **outcome, "of": len(requests)}
            # One write, so that another thread's output cannot land inside the line.
            sys.stdout.write(f"{_MARK}{json.dumps(row)}\n")
    sys.stdout.flush()


def _describe_reply(reply: Any, sent_at: float) -> dict[str, Any]:
    if reply is None:
        return {"status": "no_reply"}
    if reply.has_error():
        return {"status": "error"}
    content = reply.content
    records = {**content.config_records, **content.metric_records}
    # A legacy reply carries its outcome in a record of its own.
    statuses = [records.pop(name) for name in list(records) if name.endswith("res.status")]
    if any(status.get("code") for status in statuses):
        return {"status": "error"}
    values = (item for record in records.values() for item in record.items())
    return {
        "status": "ok",
        "reply_after_s": reply.metadata.created_at - sent_at,
        "bytes": _array_bytes(content),
        "metrics": {key: value for key, value in values if _is_metric(value)},
    }


def _is_metric(value: object) -> bool:
    if isinstance(value, list):
        return len(value) <= _MAX_LIST_ITEMS and all(isinstance(v, (int, float)) for v in value)
    return isinstance(value, (int, float))


def _array_bytes(content: Any) -> int:
    return sum(record.count_bytes() for record in content.array_records.values())

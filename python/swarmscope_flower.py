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
import threading
import time
from collections.abc import Iterable
from typing import Any, TypeVar

Grid = TypeVar("Grid")

_MARK = "SWARMSCOPE "
_MAX_LIST_ITEMS = 1000
# A client's clock is wrong if it dates a reply this far before the request or after the arrival.
_CLOCK_TOLERANCE_SECONDS = 0.5


class _Arrivals:
    """When each node's reply came, by the server's clock: between two of its polls."""

    def __init__(self) -> None:
        self.sent_at = self.polled_at = time.time()
        self.between: dict[str, tuple[float, float]] = {}

    def note_poll(self, began_at: float, replies: list[Any]) -> None:
        since_last_poll = (self.polled_at, time.time())
        for reply in replies:
            self.between[str(reply.metadata.src_node_id)] = since_last_poll
        self.polled_at = began_at

    def seconds_to_reply(self, replies: dict[str, Any]) -> dict[str, float]:
        """The clients' own times are finer than the polls, and count only where those allow."""
        whole_wait = (self.sent_at, time.time())
        times = {
            node: (reply.metadata.created_at, *self.between.get(node, whole_wait))
            for node, reply in replies.items()
        }
        clocks_agree = all(
            self.sent_at - _CLOCK_TOLERANCE_SECONDS <= own <= latest + _CLOCK_TOLERANCE_SECONDS
            for own, _, latest in times.values()
        )
        seconds = {}
        for node, (own, earliest, latest) in times.items():
            replied_at = min(max(own, earliest), latest) if clocks_agree else latest
            seconds[node] = replied_at - self.sent_at
        return seconds


def observe(grid: Grid) -> Grid:
    """Watches the grid's `send_and_receive`, and returns the same grid."""
    with contextlib.suppress(Exception):
        _wrap(grid)
    return grid


def _wrap(grid: Any) -> None:
    send_and_receive = grid.send_and_receive
    if getattr(send_and_receive, "is_observed", False) is True:
        return
    pull_messages: Any = getattr(grid, "pull_messages", None)
    # Each thread's `send_and_receive` polls for its own replies.
    waiting = threading.local()

    def polled(*args: Any, **kwargs: Any) -> Any:
        began_at = time.time()
        replies = list(pull_messages(*args, **kwargs))
        with contextlib.suppress(Exception):
            waiting.arrivals.note_poll(began_at, replies)
        return replies

    def observed(messages: Iterable[Any], *args: Any, **kwargs: Any) -> Any:
        messages = list(messages)
        requests: list[dict[str, Any]] = []
        with contextlib.suppress(Exception):
            requests = [_describe_request(message) for message in messages]
        waiting.arrivals = arrivals = _Arrivals()
        replies = list(send_and_receive(messages, *args, **kwargs))
        with contextlib.suppress(Exception):
            _report(requests, replies, arrivals)
        return replies

    observed.is_observed = True  # type: ignore[attr-defined]
    grid.send_and_receive = observed
    if pull_messages is not None:
        grid.pull_messages = polled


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


def _report(requests: list[dict[str, Any]], replies: list[Any], arrivals: _Arrivals) -> None:
    by_node = {str(reply.metadata.src_node_id): reply for reply in replies}
    seconds = arrivals.seconds_to_reply(by_node)
    for request in requests:
        with contextlib.suppress(Exception):
            outcome = _describe_reply(by_node.get(request["node"]), seconds.get(request["node"]))
            row = {**request, **outcome, "of": len(requests)}
            # One write, so that another thread's output cannot land inside the line.
            sys.stdout.write(f"{_MARK}{json.dumps(row)}\n")
    sys.stdout.flush()


def _describe_reply(reply: Any, seconds: float | None) -> dict[str, Any]:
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
        "reply_after_s": seconds,
        "bytes": _array_bytes(content),
        "metrics": {key: value for key, value in values if _is_metric(value)},
    }


def _is_metric(value: object) -> bool:
    if isinstance(value, list):
        return len(value) <= _MAX_LIST_ITEMS and all(isinstance(v, (int, float)) for v in value)
    return isinstance(value, (int, float))


def _array_bytes(content: Any) -> int:
    return sum(record.count_bytes() for record in content.array_records.values())

"""Gives swarmscope each Flower client's values, bytes and use of time.

Import `observe`, and make this the first line of the ServerApp's main function:

    observe(grid)

An app with a `server_fn` has no such function, and wraps itself: `app = observe(ServerApp(...))`.
`ClientApp(mods=[timed])` is optional. It adds each client's name and the time of its own work.

One line is printed for each request, which swarmscope reads from the run's log. The strategy gets
the same replies as without this file, and a failure in here never reaches the training.
"""

import contextlib
import copy
import importlib
import json
import re
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, TypeVar

Target = TypeVar("Target")
Row = dict[str, Any]

_LINE_PREFIX = "SWARMSCOPE "
_TIMED_RECORD = "swarmscope.timed"
# SecAgg+ keeps its keys, node ids and masked model in this record.
_PROTOCOL_RECORD = "secaggplus_configs"
_MAX_LIST_ITEMS = 1000
_MAX_ERROR_CHARACTERS = 300
# Flower's error codes for a request, a reply and a node that are gone.
_UNAVAILABLE = (3, 4, 5)
# A client's clock is wrong if it dates a reply this far before the request or after the arrival.
_CLOCK_TOLERANCE_SECONDS = 0.5
# A poll that takes longer than this has waited for somebody's upload.
_BLOCKED_POLL_SECONDS = 1.5
_MIN_PAUSE_SECONDS, _MAX_PAUSE_SECONDS = 0.4, 3.0
# The run config is logged, so only short plain values whose names do not match this are printed.
_SECRET_NAME = re.compile(r"key|token|secret|pass|pw|auth|cred|cookie|salt|(?<![a-z])pin", re.I)
_PLAIN_VALUE = re.compile(r"[\w.+-]{0,24}(/[\w.+-]{1,24})?")


def observe(target: Target) -> Target:
    """Watches the requests of a grid, or of a whole ServerApp, and returns the same object."""
    with contextlib.suppress(Exception):
        if hasattr(target, "send_and_receive"):
            _observe_grid(target, sys._getframe(1).f_locals.values())
        elif callable(target):
            _observe_app(target)
    return target


def timed(message: Any, context: Any, call_next: Callable[[Any, Any], Any]) -> Any:
    """A client mod that adds the client's name and the seconds of its work to each reply."""
    began_at = time.perf_counter()
    reply = call_next(message, context)
    seconds = time.perf_counter() - began_at
    with contextlib.suppress(Exception):
        # A second MetricRecord would stop the strategy's aggregation.
        timings = {"work_s": seconds, **_name(context)}
        record = importlib.import_module("flwr.app").ConfigRecord(timings)
        reply.content = type(reply.content)({**reply.content, _TIMED_RECORD: record})
    return reply


def _name(context: Any) -> dict[str, str]:
    """The client's name from its config. It is stable, while node ids change at each start."""
    config = context.node_config
    if "name" in config:
        return {"name": str(config["name"])}
    return {"name": f"partition-{config['partition-id']}"} if "partition-id" in config else {}


# ---- Wrapping


def _observe_app(app: Any) -> None:
    run = type(app).__call__

    def call(self: Any, grid: Any, context: Any) -> Any:
        with contextlib.suppress(Exception):
            _observe_grid(grid, [context])
        return run(self, grid, context)

    # Python looks `__call__` up on the class, and other apps share that.
    app.__class__ = type(type(app).__name__, (type(app),), {"__call__": call})


def _observe_grid(grid: Any, caller_locals: Iterable[Any]) -> None:
    """`caller_locals` may include the Context, which has the run config."""
    if not isinstance(getattr(grid.send_and_receive, "__self__", None), _Observer):
        _Observer(grid)
        for context in (
            value for value in caller_locals if type(value).__name__.endswith("Context")
        ):
            _print_settings(getattr(context, "run_config", {}))


class _Exchange:
    """One call of `send_and_receive`. Its times are the server's, in Unix seconds."""

    def __init__(self, messages: list[Any]) -> None:
        self.requests: list[tuple[Any, Row]] = []
        with contextlib.suppress(Exception):
            self.requests = [(message.metadata, _describe_request(message)) for message in messages]
        self.sent_at = self.polled_at = time.time()
        # By `id(reply)`: the times of the two polls between which the reply arrived.
        self.polls: dict[int, tuple[float, float]] = {}
        self.was_blocked = False
        # Keyed by request id.
        self.transfers: dict[str, _Transfer] = {}

    def record_poll(self, began_at: float, replies: list[Any]) -> None:
        now = time.time()
        self.polls.update({id(reply): (self.polled_at, now) for reply in replies})
        self.was_blocked |= now - began_at > _BLOCKED_POLL_SECONDS
        self.polled_at = began_at

    def polled_seconds(self, replies: list[Any]) -> dict[int, float]:
        """Seconds until each reply. Uses the clients' finer timestamps where the polls agree."""
        whole_wait = (self.sent_at, time.time())
        times = {
            id(reply): (reply.metadata.created_at, *self.polls.get(id(reply), whole_wait))
            for reply in replies
        }
        clocks_agree = all(
            self.sent_at - _CLOCK_TOLERANCE_SECONDS <= own <= latest + _CLOCK_TOLERANCE_SECONDS
            for own, _, latest in times.values()
        )
        return {
            reply: (min(max(own, earliest), latest) if clocks_agree else latest) - self.sent_at
            for reply, (own, earliest, latest) in times.items()
        }


class _Observer:
    """Wraps a grid's methods, to observe what a strategy sends and receives."""

    def __init__(self, grid: Any) -> None:
        self.send_and_receive = grid.send_and_receive
        self.pull_messages: Any = getattr(grid, "pull_messages", None)
        # A legacy server has a thread for each client, and each polls for its own reply.
        self.current = threading.local()
        self.unnamed_strategy = [threading.get_ident()]
        self.is_simulation = type(grid).__name__ == "InMemoryGrid"
        self.link: _LinkWatcher | None = None
        with contextlib.suppress(Exception):
            if not self.is_simulation:
                self.link = _LinkWatcher(grid, self.current)
        grid.send_and_receive = self.exchange
        if self.pull_messages is not None:
            grid.pull_messages = self.poll

    def poll(self, *args: Any, **kwargs: Any) -> Any:
        began_at = time.time()
        replies = list(self.pull_messages(*args, **kwargs))
        with contextlib.suppress(Exception):
            self.current.exchange.record_poll(began_at, replies)
        return replies

    def exchange(self, messages: Iterable[Any], *args: Any, **kwargs: Any) -> Any:
        messages = list(messages)
        with contextlib.suppress(Exception):
            _print_legacy_strategy(sys._current_frames()[self.unnamed_strategy.pop()])
        self.current.exchange = exchange = _Exchange(messages)
        if self.is_simulation:
            _WORKERS.watch(exchange)
        try:
            replies = list(self.send_and_receive(messages, *args, **kwargs))
            with contextlib.suppress(Exception):
                self.report(exchange, replies)
            return replies
        finally:
            self.current.exchange = None
            _WORKERS.unwatch(exchange)
            if self.link:
                self.link.unwatch(exchange)

    def report(self, exchange: _Exchange, replies: list[Any]) -> None:
        timings = {id(reply): _take_timed_record(reply) for reply in replies}
        polled, waited = exchange.polled_seconds(replies), time.time() - exchange.sent_at
        # The SuperLink answers for a dead node under its own id, so match by request id first.
        by_request = {getattr(r.metadata, "reply_to_message_id", ""): r for r in replies}
        by_node = {str(reply.metadata.src_node_id): reply for reply in replies}
        for metadata, request in exchange.requests:
            with contextlib.suppress(Exception):
                request_id = getattr(metadata, "message_id", "")
                reply = by_request.get(request_id) if request_id else by_node.get(request["node"])
                row = {**request, **_describe_reply(reply), **timings.get(id(reply), {})}
                if reply is None or not exchange.was_blocked:
                    row["reply_after_s"] = polled.get(id(reply), waited)
                if self.is_simulation:
                    row |= _WORKERS.describe(exchange, request_id, reply is not None)
                elif reply is not None and request_id in exchange.transfers:
                    row |= exchange.transfers[request_id].describe(exchange.sent_at)
                _print({**row, "sent_at": exchange.sent_at, "of": len(exchange.requests)})


# ---- Deployments


@dataclass
class _EventTime:
    """The time of an event, bounded by the polls before and after it."""

    after: float
    before: float | None = None

    def update(self, has_happened: bool, queried_at: float) -> None:
        if not has_happened:
            self.after, self.before = queried_at, None
        elif self.before is None:
            self.before = queried_at


@dataclass
class _Transfer:
    """The timeline of one request: its download, its reply's listing, and the reply's upload."""

    downloaded: _EventTime
    listed: _EventTime
    # None unless a part of the reply was ever found missing.
    uploaded: _EventTime | None = None
    missing_objects: set[str] = field(default_factory=set)

    def describe(self, sent_at: float) -> Row:
        if self.listed.before is None:
            return {}
        uploaded = self.uploaded or self.listed
        spans = [
            (self.downloaded.after, self.downloaded.before or self.listed.before),
            (self.listed.after, self.listed.before),
            (uploaded.after, uploaded.before or time.time()),
        ]
        download, listing, upload = ((after + before) / 2 - sent_at for after, before in spans)
        return {
            "downloaded_after_s": min(download, listing),
            "listed_after_s": listing,
            "reply_after_s": max(listing, upload),
            "resolution_s": max(before - after for after, before in spans),
        }


class _LinkWatcher:
    """Times transfers by asking the SuperLink, so that no client's clock is needed.

    The SuperLink drops a request once its client has all of it, and lists a reply before its
    upload. Flower's own polls show neither: they wait for one upload after another, with pauses of
    up to 10 s. A reply can be listed only once, so what is fetched here is kept for Flower.
    """

    def __init__(self, grid: Any, current: threading.local) -> None:
        client = grid._runtime_client
        request = importlib.import_module("flwr.proto.message_pb2").PullObjectRequest
        self.object_request = request(node=grid.node, run_id=grid.run.run_id)
        self.list_request: Any = None
        self.pull_messages, self.pull_object = client.PullMessages, client.PullObject
        self.current = current
        self.changed = threading.Condition()
        self.transfers: dict[str, _Transfer] = {}
        # The ids of the requests whose replies are being polled right now.
        self.polling: set[str] = set()
        # Cached until Flower asks for them: replies by request id, and objects by object id.
        self.replies: dict[str, list[tuple[Any, Any]]] = {}
        self.objects: dict[str, Any] = {}
        self.uploading: dict[str, list[_Transfer]] = {}
        self.threads: list[threading.Thread] = []
        client.PullMessages, client.PullObject = self.serve_replies, self.serve_object

    def serve_replies(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        ids = list(request.message_ids)
        with contextlib.suppress(Exception):
            self.watch(request, self.current.exchange)
        with self.changed:
            self.changed.wait_for(lambda: self.polling.isdisjoint(ids))
            unlisted = [one for one in ids if one not in self.replies]
            self.polling.update(unlisted)
        response = self.list_replies(request, unlisted, *args, **kwargs)
        with self.changed:
            cached = [pair for one in (*ids, "") for pair in self.replies.pop(one, [])]
        return type(response)(
            messages_list=[message for message, _ in cached],
            message_object_trees=[tree for _, tree in cached],
        )

    def serve_object(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        cached = self.objects.pop(request.object_id, None)
        return self.fetch(request, *args, **kwargs) if cached is None else cached

    def watch(self, request: Any, exchange: _Exchange) -> None:
        """Starts tracking the requests whose ids are in Flower's first poll."""
        if exchange.transfers:
            return
        with self.changed:
            for one in request.message_ids:
                exchange.transfers[one] = _Transfer(
                    downloaded=_EventTime(exchange.sent_at), listed=_EventTime(exchange.sent_at)
                )
            self.transfers |= exchange.transfers
            self.list_request = request
            if not self.threads:
                for check in (self.check_downloads, self.check_replies, self.check_uploads):
                    thread = threading.Thread(target=self.poll_forever, args=[check], daemon=True)
                    self.threads.append(thread)
                    thread.start()
            self.changed.notify_all()

    def unwatch(self, exchange: _Exchange) -> None:
        with self.changed:
            for one in exchange.transfers:
                self.transfers.pop(one, None)
            if not self.transfers:
                self.objects, self.uploading = {}, {}

    def poll_forever(self, check: Callable[[], None]) -> None:
        while True:
            with self.changed:
                self.changed.wait_for(lambda: self.transfers)
            began_at = time.time()
            with contextlib.suppress(Exception):
                check()
            # Back off when the SuperLink answers slowly.
            pause = max(_MIN_PAUSE_SECONDS, 4 * (time.time() - began_at))
            time.sleep(min(pause, _MAX_PAUSE_SECONDS))

    def check_downloads(self) -> None:
        for one, transfer in self.transfers.copy().items():
            if transfer.downloaded.before is None and transfer.listed.before is None:
                queried_at = time.time()
                is_dropped = not self.pull_object(self.request_for(one)).object_found
                transfer.downloaded.update(is_dropped, time.time() if is_dropped else queried_at)

    def check_replies(self) -> None:
        with self.changed:
            ids = [one for one, own in self.transfers.items() if own.listed.before is None]
            ids = [one for one in ids if one not in self.polling]
            self.polling.update(ids)
        if ids:
            self.list_replies(self.list_request, ids)

    def check_uploads(self) -> None:
        for transfer in self.transfers.copy().values():
            for one in transfer.missing_objects.copy():
                if one in transfer.missing_objects:
                    response = self.fetch(self.request_for(one))
                    if not response.object_available:
                        break
                    self.objects[one] = response

    def list_replies(self, template: Any, ids: list[str], *args: Any, **kwargs: Any) -> Any:
        """`ids` must be in `polling`, since the SuperLink fails a request that is listed twice."""
        try:
            request, queried_at = copy.copy(template), time.time()
            request.message_ids[:] = ids
            response = self.pull_messages(request, *args, **kwargs)
            with self.changed:
                trees = response.message_object_trees
                for message, tree in zip(response.messages_list, trees, strict=True):
                    one = message.metadata.reply_to_message_id
                    self.replies.setdefault(one, []).append((message, tree))
                    if transfer := self.transfers.get(one):
                        transfer.listed.update(True, time.time())
                        transfer.missing_objects = set(_object_ids(tree))
                        for object_id in transfer.missing_objects:
                            self.uploading.setdefault(object_id, []).append(transfer)
                for one in ids:
                    if one in self.transfers and one not in self.replies:
                        self.transfers[one].listed.update(False, queried_at)
            return response
        finally:
            with self.changed:
                self.polling.difference_update(ids)
                self.changed.notify_all()

    def fetch(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        queried_at = time.time()
        response = self.pull_object(request, *args, **kwargs)
        is_awaited = response.object_found and not response.object_available
        with self.changed:
            for transfer in self.uploading.get(request.object_id, []):
                if request.object_id not in transfer.missing_objects:
                    continue
                if is_awaited:
                    transfer.uploaded = _EventTime(queried_at)
                else:
                    transfer.missing_objects.discard(request.object_id)
                    if transfer.uploaded and not transfer.missing_objects:
                        transfer.uploaded.update(True, queried_at)
        return response

    def request_for(self, object_id: str) -> Any:
        request = copy.copy(self.object_request)
        request.object_id = object_id
        return request


def _object_ids(tree: Any) -> Iterator[str]:
    yield tree.object_id
    for child in tree.children:
        yield from _object_ids(child)


# ---- Simulations


class _WorkerWatcher:
    """Times a simulation's workers, which take the requests from one queue in this process."""

    def __init__(self) -> None:
        # For each open exchange, by the request's id: the client's name and its worker's times.
        self.tasks: dict[_Exchange, dict[str, Row]] = {}
        self.worker = threading.local()
        self.lock = threading.Lock()
        self.is_installed = False

    def watch(self, exchange: _Exchange) -> None:
        with self.lock, contextlib.suppress(Exception):
            self.tasks[exchange] = {}
            if not self.is_installed:
                # Flower imports Ray's backend late, perhaps after the first request.
                base = sys.modules["flwr.server.superlink.fleet.vce.backend"].Backend
                base.__init_subclass__ = classmethod(lambda backend: self.install(backend))
                for backend in base.__subclasses__():
                    self.install(backend)
                self.is_installed = True

    def unwatch(self, exchange: _Exchange) -> None:
        with self.lock:
            self.tasks.pop(exchange, None)

    def install(self, backend_class: Any) -> None:
        process_message = getattr(
            backend_class.process_message, "untimed", backend_class.process_message
        )

        def process(backend: Any, message: Any, context: Any) -> Any:
            # A worker's first task also starts its process, and usually loads the data set.
            task: Row = {"started_at": time.time(), "warm_up": not hasattr(self.worker, "is_warm")}
            self.worker.is_warm = True
            with self.lock, contextlib.suppress(Exception):
                for tasks in self.tasks.values():
                    tasks[message.metadata.message_id] = task
                task |= _name(context)
            try:
                return process_message(backend, message, context)
            finally:
                task["ended_at"] = time.time()

        process.untimed = process_message  # type: ignore[attr-defined]
        backend_class.process_message = process

    def describe(self, exchange: _Exchange, request_id: str, has_reply: bool) -> Row:
        row = {"simulated": True, **self.tasks[exchange].get(request_id, {})}
        if "started_at" in row:
            row["started_after_s"] = row.pop("started_at") - exchange.sent_at
        elif self.is_installed and not has_reply:
            row["never_started"] = True
        if (ended_at := row.pop("ended_at", None)) and has_reply:
            row["reply_after_s"] = ended_at - exchange.sent_at
        return row


_WORKERS = _WorkerWatcher()


# ---- The lines in the log


def _print(row: Row) -> None:
    # One write, so that another thread's output cannot land inside the line.
    sys.stdout.write(f"{_LINE_PREFIX}{json.dumps(row)}\n")
    sys.stdout.flush()


def _print_settings(settings: dict[str, Any]) -> None:
    plain = {
        name: value
        for name, value in settings.items()
        if not _SECRET_NAME.search(name) and _PLAIN_VALUE.fullmatch(str(value))
    }
    if plain:
        _print({"src": "settings", "values": plain})


def _print_legacy_strategy(frame: FrameType | None) -> None:
    """Flower logs the name of a strategy for the Message API, but not that of a legacy one."""
    while frame and frame.f_code.co_name != "start_grid":
        frame = frame.f_back
    if frame:
        strategy = frame.f_locals["initialized_server"].strategy
        _print({"src": "strategy", "values": {"strategy": type(strategy).__name__}})


def _describe_request(message: Any) -> Row:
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
        "bytes_sent": _payload_bytes(message.content),
    }


def _take_timed_record(reply: Any) -> Row:
    with contextlib.suppress(Exception):
        record = reply.content.pop(_TIMED_RECORD)
        return {key: record[key] for key in ("work_s", "name") if key in record}
    return {}


def _describe_reply(reply: Any) -> Row:
    if reply is None:
        return {"status": "no_reply"}
    if reply.has_error():
        if reply.error.code in _UNAVAILABLE:
            return {"status": "unavailable"}
        return _describe_error(reply.error.reason)
    content = reply.content
    records = {**content.config_records, **content.metric_records}
    records.pop(_PROTOCOL_RECORD, None)
    # A legacy reply carries its outcome in a record of its own.
    statuses = [records.pop(name) for name in list(records) if name.endswith("res.status")]
    if failed := [status for status in statuses if status.get("code")]:
        return _describe_error(failed[0].get("message"))
    values = (item for record in records.values() for item in record.items())
    return {
        "status": "ok",
        "bytes": _payload_bytes(content),
        "metrics": {key: value for key, value in values if _is_metric(value)},
    }


def _describe_error(reason: object) -> Row:
    """An error row with the last line of `reason`, since Ray puts a traceback before it."""
    text = str(reason or "").strip().removesuffix("'>").strip()
    return {"status": "error", "error": text.rsplit("\n", 1)[-1][:_MAX_ERROR_CHARACTERS]}


def _is_metric(value: object) -> bool:
    if isinstance(value, list):
        return len(value) <= _MAX_LIST_ITEMS and all(isinstance(v, (int, float)) for v in value)
    return isinstance(value, (int, float))


def _payload_bytes(content: Any) -> int:
    """Bytes of arrays, plus raw bytes in ConfigRecords, where SecAgg+ sends a masked model."""
    values = (value for record in content.config_records.values() for value in record.values())
    items = (item for value in values for item in (value if isinstance(value, list) else [value]))
    raw = sum(len(item) for item in items if isinstance(item, bytes))
    return raw + int(sum(record.count_bytes() for record in content.array_records.values()))

"""Waits for the job to import torch. Every Python process loads this, so it imports little."""

from __future__ import annotations

import sys

from .errors import hide_caller, say_off

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

    from .hooks import Hooks

# torch comes first, because the hooks in the others need it.
WATCHED = (
    "torch",
    "torch._dynamo.eval_frame",
    "torch.distributed._functional_collectives",
    "torch.distributed.checkpoint.state_dict_saver",
    "safetensors.torch",
)


class Watcher:
    """A finder that leaves the finding to the others, and sets the hooks once a module has run."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.hooks: Hooks | None = None
        self.unhooked: list[str] = []
        self.finding: set[str] = set()
        self.is_off = False

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in WATCHED or name in self.finding or self.is_off:
            return None
        # Another tool's finder may pass the question back to us.
        self.finding.add(name)
        try:
            finders = (finder for finder in sys.meta_path if hasattr(finder, "find_spec"))
            spec = next(filter(None, (one.find_spec(name, path, target) for one in finders)), None)
        finally:
            self.finding.discard(name)
        if spec is not None and spec.loader is not None:
            spec.loader = Loader(spec, self)  # type: ignore[assignment]
        return spec

    def imported(self, name: str) -> None:
        if self.is_off:
            return
        self.unhooked.append(name)
        try:
            if name == "torch" and self.hooks is None:
                from .hooks import Hooks

                self.hooks = Hooks(sys.modules["torch"], self.folder)
            while self.hooks is not None and self.unhooked:
                self.hooks.set_in(sys.modules[self.unhooked.pop()])
        except Exception as error:
            if self.hooks is not None:
                self.hooks.take_out()
                self.hooks.tracker.switch_off(error)
            else:
                say_off(error)
            self.is_off = True


class Loader:
    """Stands in for a module's own loader until the module runs, and leaves no trace."""

    def __init__(self, spec: ModuleSpec, watcher: Watcher) -> None:
        self.spec, self.watcher = spec, watcher
        self.own: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self.own, name)

    def exec_module(self, module: ModuleType) -> None:
        self.spec.loader = module.__loader__ = self.own
        try:
            self.own.exec_module(module)
        except BaseException as error:
            hide_caller(error)
            raise
        self.watcher.imported(self.spec.name)


def watch(folder: str) -> None:
    watcher = Watcher(folder)
    sys.meta_path.insert(0, watcher)
    for name in WATCHED:
        if name in sys.modules:
            watcher.imported(name)

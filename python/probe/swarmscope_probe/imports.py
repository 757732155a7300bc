"""Waits for the job to import torch. Every Python process loads this, so it imports little."""

from __future__ import annotations

import os
import sys

from .errors import drop_wrapper_frame, warn_disabled

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

    from .pytorch.hooks import Hooks
    from .session import Session

# torch comes first, because the hooks in the others need it.
WATCHED = (
    "torch",
    "torch._dynamo.eval_frame",
    "torch.distributed._functional_collectives",
    "torch.distributed.checkpoint.state_dict_saver",
    "safetensors.torch",
)
# A launcher gives each rank all of these. A pod has the first two before its launcher starts.
RANK_VARIABLES = ("RANK", "WORLD_SIZE", "LOCAL_RANK")


class ImportWatcher:
    """An import finder that delegates to the others, and installs hooks once a module has run."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.session: Session | None = None
        self.hooks: Hooks | None = None
        self.unhooked: list[str] = []
        self.finding: set[str] = set()
        self.is_disabled = False

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in WATCHED or name in self.finding or self.is_disabled:
            return None
        # Guards against recursion, since another tool's finder may delegate back to this one.
        self.finding.add(name)
        try:
            finders = (finder for finder in sys.meta_path if hasattr(finder, "find_spec"))
            spec = next(filter(None, (one.find_spec(name, path, target) for one in finders)), None)
        finally:
            self.finding.discard(name)
        if spec is not None and spec.loader is not None:
            spec.loader = Loader(spec, self)  # type: ignore[assignment]
        return spec

    def open_session(self) -> Session:
        if self.session is None:
            from .session import Session

            self.session = Session(self.folder)
        return self.session

    def imported(self, name: str) -> None:
        if self.is_disabled:
            return
        self.unhooked.append(name)
        try:
            if name == "torch" and self.hooks is None:
                from .pytorch.hooks import Hooks

                self.hooks = Hooks(sys.modules["torch"], self.open_session())
            while self.hooks is not None and self.unhooked:
                self.hooks.install(sys.modules[self.unhooked.pop()])
        except Exception as error:
            self.disable(error)

    def disable(self, error: Exception) -> None:
        self.is_disabled = True
        if self.hooks is not None:
            self.hooks.uninstall()
        if self.session is not None:
            self.session.tracker.disable(error)
        else:
            warn_disabled(error)


class Loader:
    """Wraps a module's loader, and restores the original just before the module runs."""

    def __init__(self, spec: ModuleSpec, watcher: ImportWatcher) -> None:
        self.spec, self.watcher = spec, watcher
        self.original: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self.original, name)

    def exec_module(self, module: ModuleType) -> None:
        self.spec.loader = module.__loader__ = self.original
        try:
            self.original.exec_module(module)
        except BaseException as error:
            drop_wrapper_frame(error)
            raise
        self.watcher.imported(self.spec.name)


def watch(folder: str) -> None:
    watcher = ImportWatcher(folder)
    sys.meta_path.insert(0, watcher)
    if all(os.environ.get(name, "").isdecimal() for name in RANK_VARIABLES):
        # A rank can hang or die long before it imports torch.
        try:
            watcher.open_session().start_as_launched()
        except Exception as error:
            watcher.disable(error)
    for name in WATCHED:
        if name in sys.modules:
            watcher.imported(name)

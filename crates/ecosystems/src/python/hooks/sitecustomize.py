"""Hooks unittest if and when it is imported, keeps imports in the worktree, then runs the real sitecustomize."""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

# Every Python process loads this file, and importing typing would slow each.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import ModuleType


class UnittestWatcher:
    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        if name != "unittest.runner":
            return None
        spec = PathFinder.find_spec(name, path)
        if spec is None or spec.loader is None:
            return None
        load = spec.loader.exec_module

        def load_and_hook(module: ModuleType) -> None:
            load(module)
            hooks = import_own("px_probe_unittest")
            hooks.install(module.TextTestRunner)

        spec.loader.exec_module = load_and_hook  # type: ignore[method-assign]
        return spec


def import_own(name: str) -> ModuleType:
    """Imports one of px's modules, even if the program has replaced `sys.path` by now."""
    sys.path.append(HERE)
    try:
        return __import__(name)
    finally:
        sys.path.pop()


def run_shadowed() -> None:
    later = sys.path[sys.path.index(HERE) + 1 :] if HERE in sys.path else []
    spec = PathFinder.find_spec("sitecustomize", [folder for folder in later if folder != HERE])
    if spec is not None and spec.loader is not None:
        from importlib.util import module_from_spec

        sys.modules["sitecustomize"] = module = module_from_spec(spec)
        spec.loader.exec_module(module)


HERE = os.path.dirname(__file__)
if os.environ.get("PX_PROBE"):
    sys.meta_path.insert(0, UnittestWatcher())
if os.environ.get("PX_PROBE_CHECKOUT"):
    import_own("px_probe_imports").install()
run_shadowed()

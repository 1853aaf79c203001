"""Keeps Python from importing the user's checkout, or an installed copy of it, for a module that the worktree lacks."""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

CHECKOUT = os.environ["PX_PROBE_CHECKOUT"] + os.sep
WORKTREE = os.environ["PX_PROBE_WORKTREE"] + os.sep
# The project's top-level modules of which a copy is installed.
COPIED = os.environ.get("PX_PROBE_COPIED", "").split()


def is_installed(path: str) -> bool:
    return any(folder in ("site-packages", "dist-packages") for folder in path.split(os.sep))


def in_worktree(path: str) -> str | None:
    """The worktree's counterpart of a path among the checkout's own files."""
    real = os.path.realpath(path) + os.sep
    if not real.startswith(CHECKOUT) or real.startswith(WORKTREE) or is_installed(real):
        return None
    return os.path.normpath(WORKTREE + real[len(CHECKOUT) :])


def is_replaced(folder: str) -> bool:
    """Whether a folder on `sys.path` is the checkout's, and its counterpart is there too."""
    return os.path.isabs(folder) and in_worktree(folder) in sys.path


class RelocatedFinder:
    """Wraps the finder of an editable install, which maps modules to their files in the checkout."""

    def __init__(self, finder: Any) -> None:
        self.finder = finder

    def __getattr__(self, name: str) -> Any:
        return getattr(self.finder, name)

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        spec: ModuleSpec | None = self.finder.find_spec(name, path, target)
        moved = in_worktree(spec.origin) if spec and spec.origin and spec.origin.endswith(".py") else None
        if moved is None:
            return spec
        if os.path.isfile(moved):
            from importlib.util import spec_from_file_location

            return spec_from_file_location(name, moved)
        # If the folder around the module is gone as well, it is no part of the tree but something that git ignores.
        module = os.path.dirname(moved) if moved.endswith("__init__.py") else moved
        return None if os.path.isdir(os.path.dirname(module)) else spec


class CopyBlocker:
    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> None:
        spec = PathFinder.find_spec(name) if name in COPIED else None
        if spec and spec.origin and is_installed(spec.origin):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)


def install() -> None:
    sys.path[:] = [folder for folder in sys.path if not is_replaced(folder)]
    for place, finder in enumerate(sys.meta_path):
        if "editable" in getattr(finder, "__module__", "") and hasattr(finder, "find_spec"):
            sys.meta_path[place] = RelocatedFinder(finder)
    if COPIED:
        sys.meta_path.insert(0, CopyBlocker())

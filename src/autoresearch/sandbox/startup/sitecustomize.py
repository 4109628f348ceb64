"""Makes Python import from the scratch copy what an editable install would import from the user's project.

Used where the copy cannot be mounted over the project. It runs at the start of the task's own interpreter.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False  # importing `typing` would slow every start
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

    from _typeshed.importlib import PathEntryFinderProtocol

PROJECT = os.path.join(os.environ.get("AUTORESEARCH_PROJECT", ""), "")
COPY = os.path.join(os.environ.get("AUTORESEARCH_COPY", ""), "")


def in_copy(path: str) -> str:
    real = os.path.join(os.path.realpath(path), "")
    if not real.startswith(PROJECT) or real.startswith(COPY):
        return path
    twin = os.path.normpath(COPY + real[len(PROJECT) :])
    return path if os.path.realpath(twin) == real[:-1] else twin  # an input, such as .venv, is the same in both


class CopyFinder:
    """Stands in for a finder that an editable install added, and moves what it finds."""

    def __init__(self, finder: object) -> None:
        self.finder = finder

    def __getattr__(self, name: str) -> object:
        return getattr(self.finder, name)

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec: ModuleSpec | None = self.finder.find_spec(name, path, target)  # type: ignore[attr-defined]
        if spec and spec.has_location and spec.origin and in_copy(spec.origin) != spec.origin:
            from importlib.util import spec_from_file_location

            return spec_from_file_location(name, in_copy(spec.origin))
        return spec


def copy_hook(hook: Callable[[str], PathEntryFinderProtocol]) -> Callable[[str], PathEntryFinderProtocol]:
    """Moves the folders that Python learns of later, such as those of a namespace package."""
    return lambda folder: hook(in_copy(folder) if os.path.isabs(folder) else folder)


def redirect() -> None:
    sys.path_hooks[:] = map(copy_hook, sys.path_hooks)
    sys.path[:] = map(in_copy, sys.path)
    sys.meta_path[:] = [
        CopyFinder(finder) if "editable" in getattr(finder, "__module__", "") else finder for finder in sys.meta_path
    ]


def run_the_shadowed() -> None:
    """Run the `sitecustomize` that this one hides, if there is one."""
    sys.path[:] = [path for path in sys.path if path != os.path.dirname(__file__)]
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError:
        sys.modules[__name__] = this


if __name__ == "sitecustomize":
    if PROJECT and COPY:
        redirect()
    run_the_shadowed()

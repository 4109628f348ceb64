"""A map of a project's files that fits in a prompt."""

from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import suppress
from itertools import islice
from pathlib import Path

from autoresearch.journal.records import Snapshot
from autoresearch.project.files import is_environment, real
from autoresearch.project.folders import scan_if_readable, walk
from autoresearch.project.objects import EMPTY
from autoresearch.project.paths import is_tool_metadata, printable
from autoresearch.project.trees import Trees
from autoresearch.text import count, one_line, size

MOST_LINES = 60
MOST_NAMES = 2_000  # looked at in each input


def project_outline(project: Path, trees: Trees, snapshot: Snapshot) -> str:
    """The code and the inputs. Nothing hidden or secret is named."""
    closed = {real(project / Path(name).expanduser()) for name in (*snapshot.hidden, *snapshot.secrets)}
    paths = [change.path for change in trees.changes(EMPTY, snapshot.tree)]
    for name in snapshot.inputs:
        if not name.startswith("/"):
            paths += _input_files(name, real(project / name), closed)

    def bytes_in(path: str) -> int | None:
        with suppress(OSError):
            return None if path.endswith("/") else (project / path).lstat().st_size
        return None

    return outline(paths, bytes_in)


def outline(paths: Iterable[str], bytes_in: Callable[[str], int | None]) -> str:
    """A line for each file or folder. Folders are opened while there is room, the outer and smaller ones first."""
    entries = _children("", paths)
    while True:
        closed = {name: _children(name, files) for name, files in entries.items() if files != [name]}
        fitting = [
            name
            for name in closed
            if len(entries) + len(closed[name]) - 1 <= MOST_LINES and _is_worth_opening(name, closed[name])
        ]
        if not fitting:
            break
        chosen = min(fitting, key=lambda name: (name.count("/"), len(closed[name])))
        del entries[chosen]
        entries |= closed[chosen]

    def line(name: str) -> str:
        files = entries[name]
        if files != [name]:
            return f"{name} ({count(len(files), 'file')}, such as {files[0].removeprefix(name)})"
        amount = bytes_in(name)
        return name if amount is None else f"{name} ({size(amount)})"

    shown = sorted(sorted(entries, key=lambda name: (name[0] == ".", not name.endswith("/")))[:MOST_LINES])
    more = [f"and {len(entries) - len(shown):,} more"] if len(shown) < len(entries) else []
    return "\n".join([*(one_line(printable(line(name))) for name in shown), *more])


def _is_worth_opening(folder: str, children: Sized) -> bool:
    """Deep in a project, a long list is most often test data."""
    return not folder.startswith(".") and (folder.count("/") < 3 or len(children) <= 5)


def _children(folder: str, paths: Iterable[str]) -> dict[str, list[str]]:
    """The files, by the entry of this folder that holds them."""
    children: dict[str, list[str]] = {}
    for path in paths:
        name, slash, _ = path.removeprefix(folder).partition("/")
        children.setdefault(folder + name + slash, []).append(path)
    return children


def _input_files(name: str, root: Path, closed: set[Path]) -> Iterator[str]:
    def is_open(path: str, _: object = None) -> bool:
        return root / path not in closed and not is_tool_metadata(path) and not is_tool_metadata(f"{path}/")

    if not closed.isdisjoint((root, *root.parents)):
        return
    if not root.is_dir() or is_environment(root):
        yield name + "/" * root.is_dir()
        return
    entries = list(islice(walk(root, is_open, scan_if_readable), MOST_NAMES + 1))
    files = sorted(path for path, entry in entries if is_open(path) and not entry.is_dir(follow_symlinks=False))
    if files and len(entries) <= MOST_NAMES:
        yield from (f"{name}/{path}" for path in files)
    else:
        yield f"{name}/"

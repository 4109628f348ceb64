"""Walks and removes folders that a task may have tampered with.

Standard library only, since the supervisor of commands uses it too.
"""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path


def is_folder(path: Path) -> bool:
    return not path.is_symlink() and path.is_dir()


def walk(
    root: Path,
    enter: Callable[[str, os.DirEntry[str]], bool],
    scan: Callable[[str], Iterable[os.DirEntry[str]]],
) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Each entry under `root` with its relative path, outermost first. No link is followed.

    It goes into the folders that `enter` accepts, and lists each with `scan` only when it gets there.
    """
    prefixes = [""]
    for prefix in prefixes:
        for entry in scan(f"{root}/{prefix}"):
            path = prefix + entry.name
            yield path, entry
            if entry.is_dir(follow_symlinks=False) and enter(path, entry):
                prefixes.append(f"{path}/")


def scan_if_readable(folder: str | Path) -> Iterator[os.DirEntry[str]]:
    """A folder that we cannot list counts as empty, since no task can list it either."""
    with suppress(NotADirectoryError, FileNotFoundError, PermissionError), os.scandir(folder) as entries:
        yield from entries


def remove(path: Path) -> None:
    """Remove whatever is here, however deep or locked."""
    if not is_folder(path):
        path.unlink(missing_ok=True)
        return
    path.chmod(0o700)
    folders = [path]
    for folder in folders:
        for child in list(folder.iterdir()):
            if not is_folder(child):
                child.unlink()
                continue
            child.chmod(0o700)
            if len(bytes(child)) > len(bytes(path)) + 256:  # lifted to the top, so no path outgrows the system's limit
                child = child.rename(tempfile.mkdtemp(dir=path))
            folders.append(child)
    for folder in reversed(folders):
        folder.rmdir()

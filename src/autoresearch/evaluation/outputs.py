"""Files that edited code leaves behind. The code is not trusted, so no link is ever followed."""

import os
import re
import stat
from collections.abc import Callable, Iterator
from pathlib import Path

from autoresearch.errors import UsageError
from autoresearch.metrics.values import NoValue
from autoresearch.project.folders import is_folder, remove, walk
from autoresearch.project.paths import matcher, parents, stem

LARGEST_METRIC_FILE = 16 << 20
_LONGEST_PATH = 512  # characters; a walk goes no deeper
_IN_OUT = re.compile(r"^\$(?:AUTORESEARCH_OUT|\{AUTORESEARCH_OUT\})/+")


def stamp_files(folder: Path, skip: Callable[[str], bool]) -> dict[str, int]:
    """Each path in the folder, parents first, with a number that changes whenever the file does."""
    return {name: 0 if stat.S_ISDIR(found.st_mode) else found.st_ctime_ns for name, found in _stats(folder, skip)}


def remove_new_files(folder: Path, before: dict[str, int], skip: Callable[[str], bool]) -> bool:
    """Remove the paths that `before`, from `stamp_files`, lacks. False if any of the older files has changed."""
    now = stamp_files(folder, skip)
    for name in reversed(now):
        if name not in before:
            remove(folder / name)
    return before.items() <= now.items()


def first_unsafe_path(folder: Path) -> str | None:
    """The name of anything but a plain file or a readable folder. A link could point the scorer at its labels."""
    if not _is_readable_folder(folder.lstat().st_mode if os.path.lexists(folder) else 0):
        return "."
    entries = _stats(folder, lambda _: False)
    return next((name for name, found in entries if not (_is_plain(found) or _can_enter(name, found))), None)


def result_place(metric_file: str) -> tuple[bool, str]:
    """Whether the file is in AUTORESEARCH_OUT or else in the copy, and its name there."""
    name, in_out = _IN_OUT.subn("", metric_file)
    path = Path(name)
    if path.is_absolute() or not path.parts or ".." in path.parts or name.startswith(("~", "$")):
        raise UsageError(
            f'task.metric_file = "{metric_file}" is outside the scratch copy. '
            'Give a relative path, or one like "$AUTORESEARCH_OUT/metrics.json".'
        )
    return bool(in_out), name


def clear_place(root: Path, pattern: str) -> None:
    """Remove earlier results, so that none can pass for a new one."""
    for name in _matching(root, pattern):
        if _has_no_linked_parent(root, name) and os.path.lexists(root / name):
            remove(root / name)


def _matching(root: Path, pattern: str) -> list[str]:
    """The files that a glob matches, the newest last; or the name itself."""
    if not re.search("[*?]", pattern):
        return [pattern]
    folder, matches = stem(pattern), matcher([f"/{pattern.removeprefix('./')}"])
    if not _has_no_linked_parent(root, f"{folder}/x".lstrip("/")) or not is_folder(root / folder):
        return []
    found = (
        (each.st_mtime_ns, f"{folder}/{name}".lstrip("/"))
        for name, each in _stats(root / folder, lambda _: False)
        if not stat.S_ISDIR(each.st_mode)
    )
    return [
        name for _, name in sorted(found) if matches(name) and not any(matches(f"{each}/") for each in parents(name))
    ]


def read_result(root: Path, pattern: str) -> bytes:
    if not (names := _matching(root, pattern)):
        raise NoValue("the command wrote no file that matches")
    name = names[-1]
    try:
        found = (root / name).lstat()
        if not (_has_no_linked_parent(root, name) and _is_plain(found)):
            raise NoValue("it is a link or a special file, or lies behind a link; write a plain file")
        if found.st_size > LARGEST_METRIC_FILE:
            raise NoValue(f"it is larger than {LARGEST_METRIC_FILE >> 20} MB")
        return (root / name).read_bytes()
    except FileNotFoundError:
        raise NoValue("the command did not write it") from None
    except (PermissionError, NotADirectoryError) as error:
        raise NoValue(f"it cannot be read ({error.strerror})") from None


def _has_no_linked_parent(root: Path, name: str) -> bool:
    parent = Path(root.name, name).parent
    return os.path.realpath(root.parent / parent) == str(root.parent.resolve() / parent)


def _is_plain(found: os.stat_result) -> bool:
    return stat.S_ISREG(found.st_mode) and found.st_nlink == 1


def _is_readable_folder(mode: int) -> bool:
    return stat.S_ISDIR(mode) and mode & 0o500 == 0o500


def _can_enter(name: str, found: os.stat_result) -> bool:
    return _is_readable_folder(found.st_mode) and len(name) < _LONGEST_PATH


def _stats(root: Path, skip: Callable[[str], bool]) -> Iterator[tuple[str, os.stat_result]]:
    def enter(name: str, entry: os.DirEntry[str]) -> bool:
        return not skip(f"{name}/") and _can_enter(name, entry.stat(follow_symlinks=False))

    for name, entry in walk(root, enter, lambda folder: list(os.scandir(folder))):
        if not skip(f"{name}/" if entry.is_dir(follow_symlinks=False) else name):
            yield name, entry.stat(follow_symlinks=False)

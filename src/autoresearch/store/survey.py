"""One walk over the user's folder, sorting each path into code, input, output or secret."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from autoresearch.model.config import Task
from autoresearch.model.errors import UsageError
from autoresearch.rules import paths
from autoresearch.store.files import MAX_FILE_BYTES, is_environment, read_file
from autoresearch.store.git import tracked_files
from autoresearch.store.ignores import Ignores

MAX_FILES, MAX_BYTES = 100_000, 2_000_000_000
# A folder with more data than any of these shows through as one input.
DATA_FILES, DATA_BYTES, DATA_INPUTS = 20_000, 100_000_000, 32
_SECRET_SEARCH = 2_000  # how many of an input's names are checked, outermost first


@dataclass
class Found:
    files: dict[str, int] = field(default_factory=dict)  # to copy, with their sizes
    inputs: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    secrets: list[str] = field(default_factory=list)
    hidden: list[str] = field(default_factory=list)  # links to hidden paths
    data_files: int = 0  # of the files, those that are not source code
    data_bytes: int = 0
    has_edits: bool = False

    def add(self, other: "Found") -> None:
        self.files |= other.files
        self.inputs += other.inputs
        self.outputs += other.outputs
        self.secrets += other.secrets
        self.hidden += other.hidden
        self.data_files += other.data_files
        self.data_bytes += other.data_bytes
        self.has_edits |= other.has_edits

    @property
    def is_data(self) -> bool:
        heavy = self.data_files > DATA_FILES or self.data_bytes > DATA_BYTES or len(self.inputs) > DATA_INPUTS
        return heavy and not self.has_edits


@dataclass(frozen=True)
class _Folder:
    """What a folder's entries inherit from it."""

    path: str
    ignores: Ignores
    ignored: bool = False
    output: bool = False


def survey(project: Path, task: Task, hidden: Sequence[str]) -> Found:
    found = _Survey(project, task, hidden).walk(_Folder("", Ignores.above(project)))
    _check_size(found)
    for path in found.inputs:
        found.secrets += _secrets_in(project, path)
    return found


class _Survey:
    def __init__(self, project: Path, task: Task, hidden: Sequence[str]) -> None:
        self._project = project
        self._hidden = set(hidden)
        self._builds = task.build is not None
        self._may_edit = paths.edit_matcher(task.edit)
        self._is_cached = paths.matcher(task.cache)
        self._metric_file = os.path.relpath(project / task.metric_file, project) if task.metric_file else ""
        self._named = paths.stems(task.edit)
        # These folders hold something that is written, so they must be real folders in a copy, and never links.
        written = (*self._named, *paths.stems(task.cache), self._metric_file)
        self._routes = {"", *self._named}.union(*map(paths.parents, written))
        self._tracked: set[str] = set()  # files, and the folders that hold them

    def walk(self, folder: _Folder) -> Found:
        """What a folder holds; or the folder itself as an input, as soon as it proves to be data."""
        place, splits = self._project / folder.path, folder.path in self._routes
        with os.scandir(place) as scan:
            entries = list(islice(scan, MAX_FILES + 1))
        if len(entries) > DATA_FILES and not splits and not any(self._is_edit(folder, each.name) for each in entries):
            return self._as_data(folder)
        if len(entries) > MAX_FILES:
            raise _too_much(f"more than {MAX_FILES:,} files", folder.path or "its top folder")
        if not folder.path or any(entry.name == ".git" for entry in entries):
            files = [_join(folder.path, path) for path in tracked_files(place)]
            self._tracked.update(files, *map(paths.parents, files))

        folder = _Folder(folder.path, folder.ignores.inside(place), folder.ignored, folder.output)
        found = Found(has_edits=splits or any(self._is_edit(folder, each.name) for each in entries if each.is_file()))
        for entry in sorted(entries, key=lambda entry: (entry.is_dir(follow_symlinks=False), entry.name)):
            self._sort(entry, folder, found)
            if found.is_data:
                return self._as_data(folder)
            if len(found.files) > MAX_FILES:
                _check_size(found)
        if folder.path and not (found.files or found.inputs or found.outputs):
            found.outputs.append(folder.path)
        return found

    def _sort(self, entry: os.DirEntry[str], folder: _Folder, found: Found) -> None:
        path = _join(folder.path, entry.name)
        is_dir = entry.is_dir(follow_symlinks=False)
        slash = "/" if is_dir or (entry.is_symlink() and os.path.isdir(entry)) else ""  # noqa: PTH112 (as in a loop)
        key = path + slash
        if path in self._hidden or path == self._metric_file or paths.is_litter(key):
            return
        if slash and is_environment(Path(entry)):
            found.inputs.append(path)
            return
        if path not in self._named and _is_secret(entry, key):
            found.secrets.append(path)
            return

        pinned = path in self._tracked or path in self._routes
        ignored = (is_dir or not pinned) and (folder.ignored or folder.ignores.match(entry.path + slash))
        output = folder.output or paths.is_output(key) or self._holds_metrics(path)
        if not pinned and (self._is_cached(key) or paths.is_product(key) or (ignored and output)):
            if not (folder.path in self._named and self._is_edit(folder, entry.name)):
                found.outputs += [path] if slash else []
                return
            ignored = False

        if not entry.is_symlink() and not os.access(entry, os.R_OK | (os.X_OK if is_dir else 0)):
            found.secrets.append(path)  # the user cannot read it, so no task could
        elif is_dir:
            inner = self.walk(_Folder(path, folder.ignores, ignored, output))
            shows_whole = ignored and not pinned and inner.inputs and not inner.files
            found.add(Found(inputs=[path]) if shows_whole else inner)
        elif entry.is_symlink():
            self._sort_link(path, found)
        elif entry.is_file():  # not a socket, a pipe or a device
            self._sort_file(entry, path, ignored, found)

    def _sort_file(self, entry: os.DirEntry[str], path: str, ignored: bool, found: Found) -> None:
        size = entry.stat().st_size
        if ignored and self._builds and (file := read_file(Path(entry), 8)) and file.is_compiled:
            return
        if size > MAX_FILE_BYTES and path in self._named:
            raise UsageError(f"{path} is too large to edit: the limit is {MAX_FILE_BYTES // 10**6} MB.")
        if size > MAX_FILE_BYTES or (ignored and not self._may_edit(path)):
            found.inputs.append(path)
            return
        found.files[path] = size
        if not paths.is_source(path):
            found.data_files += 1
            found.data_bytes += size

    def _sort_link(self, path: str, found: Found) -> None:
        target = Path(os.path.realpath(self._project / path))
        inside = target.is_relative_to(self._project)
        if path in self._routes and not (inside and self._may_edit(str(target.relative_to(self._project)))):
            raise UsageError(f"{path} is a link, and a run cannot write through it. In [task], name {target} itself.")
        if inside or self._project.is_relative_to(target) or not target.exists():
            found.files[path] = 0
        elif paths.within(str(target), self._hidden):
            found.hidden.append(path)
        elif paths.is_secret(target.name) or any(paths.is_secret(f"{part}/") for part in target.parts):
            found.secrets.append(path)
        else:
            found.inputs.append(path)

    def _is_edit(self, folder: _Folder, name: str) -> bool:
        """Whether a file was meant to be edited, and is not just data under a folder that `edit` covers."""
        path = _join(folder.path, name)
        return self._may_edit(path) and (paths.is_source(name) or not self._may_edit(f"{folder.path}/"))

    def _holds_metrics(self, path: str) -> bool:
        return path == self._metric_file.rpartition("/")[0] and "data" not in path

    @staticmethod
    def _as_data(folder: _Folder) -> Found:
        return Found(outputs=[folder.path]) if folder.output else Found(inputs=[folder.path])


def _join(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name


def _is_secret(entry: os.DirEntry[str], key: str) -> bool:
    if entry.name.endswith((".pem", ".key")) and os.access(entry, os.R_OK):  # certificates have these names too
        file = read_file(Path(entry).resolve(), 20_000)
        return file is not None and b"PRIVATE KEY-----" in file.data
    return paths.is_secret(key)


def _secrets_in(project: Path, path: str) -> Iterator[str]:
    folders, left = [path], _SECRET_SEARCH
    for folder in folders:
        if not left or is_environment(project / folder):
            continue
        with suppress(NotADirectoryError, FileNotFoundError, PermissionError), os.scandir(project / folder) as scan:
            for entry in islice(scan, left):
                left -= 1
                inner, is_dir = f"{folder}/{entry.name}", entry.is_dir(follow_symlinks=False)
                if entry.name == ".git" or _is_secret(entry, inner + "/" * is_dir):  # history may hold hidden files
                    yield inner
                elif is_dir:
                    folders.append(inner)


def _check_size(found: Found) -> None:
    for weights, limit, amount in (
        (dict.fromkeys(found.files, 1), MAX_FILES, f"{MAX_FILES:,} files"),
        (found.files, MAX_BYTES, f"{MAX_BYTES // 10**9} GB"),
    ):
        if sum(weights.values()) > limit:
            shares: Counter[str] = Counter()
            for path, weight in weights.items():
                shares[path.partition("/")[0]] += weight
            raise _too_much(f"more than {amount}", shares.most_common(1)[0][0])


def _too_much(amount: str, culprit: str) -> UsageError:
    return UsageError(
        f"The project has {amount} to copy, which is the limit; the largest share is in {paths.printable(culprit)}. "
        "Keep data in a folder that .gitignore lists and task.edit leaves out: it is then read in place."
    )

"""One walk over the user's folder, which classifies each path as code, input, output or secret."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from autoresearch.config.schema import Task
from autoresearch.errors import UsageError
from autoresearch.project import paths
from autoresearch.project.files import MAX_FILE_BYTES, is_environment, points_to_folder, read_file, real
from autoresearch.project.git import IgnoreRules, tracked_files
from autoresearch.project.hidden import holds_secret, secrets_in

MAX_FILES, MAX_BYTES = 100_000, 2_000_000_000
# A folder with more data than any of these is not copied, and becomes one input.
DATA_FILES, DATA_BYTES, DATA_INPUTS = 20_000, 100_000_000, 32
_IGNORED_SEARCH = 2_000  # how many names of an ignored folder are checked for an editable file


@dataclass
class Inventory:
    files: dict[str, int] = field(default_factory=dict)  # to copy, with their sizes
    inputs: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    secrets: list[str] = field(default_factory=list)
    hidden: list[str] = field(default_factory=list)  # links to hidden paths
    data_files: int = 0  # of the files, those that are not source code
    data_bytes: int = 0
    names: int = 0  # how many entries have been looked at
    must_copy: bool = False  # it holds what is edited or written, so it cannot be one read-only input

    def add(self, other: "Inventory") -> None:
        self.files |= other.files
        self.inputs += other.inputs
        self.outputs += other.outputs
        self.secrets += other.secrets
        self.hidden += other.hidden
        self.data_files += other.data_files
        self.data_bytes += other.data_bytes
        self.names += other.names
        self.must_copy |= other.must_copy

    @property
    def is_data(self) -> bool:
        heavy = self.data_files > DATA_FILES or self.data_bytes > DATA_BYTES or len(self.inputs) > DATA_INPUTS
        return heavy and not self.must_copy


@dataclass(frozen=True)
class _PathInfo:
    """A path, and what it inherits from its parent folders."""

    path: str
    ignores: IgnoreRules
    ignored: bool = False
    output: bool = False  # by its name or a parent's; it counts only for what is ignored or large
    dataset: bool = False  # inside a folder of inputs, where no name means an output

    def below(self, name: str) -> str:
        return f"{self.path}/{name}" if self.path else name


def survey(project: Path, task: Task, hidden: Sequence[str]) -> Inventory:
    found = _Classifier(project, task, hidden).walk(_PathInfo("", IgnoreRules.above(project)))
    _check_size(found)
    found.secrets += [secret for path in found.inputs for secret in secrets_in(project, path)]
    return found


class _Classifier:
    def __init__(self, project: Path, task: Task, hidden: Sequence[str]) -> None:
        self._project = project
        self._hidden = set(hidden)
        self._builds = task.build is not None
        self._may_edit = paths.edit_matcher(task.edit)
        self._is_written = paths.matcher((*task.cache, *task.outputs))
        self._metric_file = os.path.relpath(project / task.metric_file, project) if task.metric_file else ""
        self._named = paths.stems(task.edit)
        # The folders on the way to what is edited or written must be real folders in a copy, and never links.
        self._edit_parents = {"", *self._named}.union(*map(paths.parents, self._named))
        self._write_parents = set().union(
            *map(paths.parents, (*paths.stems((*task.cache, *task.outputs)), self._metric_file))
        )
        self._tracked: set[str] = set()  # files, and the folders that hold them

    def walk(self, folder: _PathInfo) -> Inventory:
        """What a folder holds; or the folder itself as an input, as soon as it proves to be data."""
        place = self._project / folder.path
        with os.scandir(place) as scan:
            entries = list(islice(scan, MAX_FILES + 1))
        names = [entry.name for entry in entries if not entry.is_dir(follow_symlinks=False)]
        must_copy = self._must_be_copied(folder.path) or any(self._is_edit(folder, name) for name in names)
        found = Inventory(must_copy=must_copy)
        if len(entries) > DATA_FILES and not found.must_copy and not folder.output:
            return self._whole_folder(folder, found)
        if len(entries) > MAX_FILES:
            raise _too_much(f"more than {MAX_FILES:,} files", folder.path or "its top folder")
        if not folder.path or any(entry.name == ".git" for entry in entries):
            self._read_index(folder)

        folder = replace(folder, ignores=folder.ignores.inside(place))
        for entry in sorted(entries, key=lambda entry: (entry.is_dir(follow_symlinks=False), entry.name)):
            self._classify(entry, folder, found)
            found.names += 1
            if found.is_data or (folder.ignored and found.names > _IGNORED_SEARCH and not found.must_copy):
                return self._whole_folder(folder, found)
            if len(found.files) > MAX_FILES:
                _check_size(found)
        if folder.ignored and found.inputs and not found.files and not self._must_be_copied(folder.path):
            return self._whole_folder(folder, found)
        if folder.path and not (found.files or found.inputs or found.outputs):
            found.outputs.append(folder.path)
        return found

    def _read_index(self, repository: _PathInfo) -> None:
        for path in map(repository.below, tracked_files(self._project / repository.path)):
            self._tracked.update([path], paths.parents(path))
            if paths.is_source(path) and self._may_edit(path):
                self._edit_parents.update(paths.parents(path))

    def _classify(self, entry: os.DirEntry[str], folder: _PathInfo, found: Inventory) -> None:
        path, slash = folder.below(entry.name), "/" * points_to_folder(entry)
        key, is_dir = path + slash, entry.is_dir(follow_symlinks=False)
        if path in self._hidden or path == self._metric_file or paths.is_tool_metadata(key):
            return
        if slash and is_environment(Path(entry)):
            found.inputs.append(path)
            return
        readable = entry.is_symlink() or os.access(entry, os.R_OK | (os.X_OK if is_dir else 0))
        if not readable or (path not in self._named and holds_secret(entry)):
            found.secrets.append(path)
            return

        pinned = path in self._tracked or path in self._edit_parents
        ignored = (is_dir or not pinned) and (folder.ignored or folder.ignores.match(entry.path + slash))
        dataset = folder.dataset or paths.is_dataset(key)
        output = not dataset and (folder.output or paths.is_output(key) or path == self._metric_file.rpartition("/")[0])
        here = _PathInfo(path, folder.ignores, ignored, output, dataset or (ignored and not output and not pinned))
        written = self._is_written(key) or (paths.is_product(key) and not dataset) or (ignored and output)
        if written and not pinned and not (folder.path in self._named and self._is_edit(folder, entry.name)):
            found.outputs += [path] if slash else []
        elif is_dir:
            found.add(self.walk(here))
        elif entry.is_symlink():
            self._classify_link(path, found)
        elif entry.is_file():  # not a socket, a pipe or a device
            self._classify_file(entry, here, found)

    def _classify_file(self, entry: os.DirEntry[str], here: _PathInfo, found: Inventory) -> None:
        path, size = here.path, entry.stat().st_size
        if here.ignored and self._is_built(path):
            return
        if size > MAX_FILE_BYTES:
            if path in self._named:
                raise UsageError(f"{path} is too large to edit: the limit is {MAX_FILE_BYTES // 10**6} MB.")
            if path in self._tracked or not (here.output and paths.is_output(path)):
                found.inputs.append(path)
        elif here.ignored and not self._may_edit(path):
            found.inputs.append(path)
        else:
            found.files[path] = size
            if not paths.is_source(path):
                found.data_files += 1
                found.data_bytes += size

    def _classify_link(self, path: str, found: Inventory) -> None:
        target = real(self._project / path)
        inside = target.is_relative_to(self._project)
        if path in self._edit_parents and not (inside and self._may_edit(str(target.relative_to(self._project)))):
            raise UsageError(f"{path} is a link, and a run cannot edit through it. It leads to {target}.")
        if inside or self._project.is_relative_to(target) or not os.path.lexists(target):
            found.files[path] = 0
        elif paths.within(str(target), self._hidden):
            found.hidden.append(path)
        else:
            (found.outputs if path in self._write_parents else found.inputs).append(path)

    def _is_built(self, path: str) -> bool:
        if not self._builds or any(paths.is_dataset(f"{parent}/") for parent in paths.parents(path)):
            return False
        head = read_file(self._project / path, 8)
        return head is not None and head.is_compiled

    def _must_be_copied(self, path: str) -> bool:
        return path in self._edit_parents or path in self._write_parents

    def _is_edit(self, folder: _PathInfo, name: str) -> bool:
        """Whether a file was meant to be edited, and is not just data under a folder that `edit` covers."""
        return self._may_edit(folder.below(name)) and (paths.is_source(name) or not self._may_edit(f"{folder.path}/"))

    def _whole_folder(self, folder: _PathInfo, found: Inventory) -> Inventory:
        is_output = folder.output and folder.path not in self._tracked
        return Inventory(outputs=[folder.path]) if is_output else Inventory(inputs=[folder.path], names=found.names)


def _check_size(found: Inventory) -> None:
    for weights, limit, amount in (
        (dict.fromkeys(found.files, 1), MAX_FILES, f"{MAX_FILES:,} files"),
        (found.files, MAX_BYTES, f"{MAX_BYTES // 10**9} GB"),
    ):
        if sum(weights.values()) > limit:
            shares: Counter[str] = Counter()
            for path, weight in weights.items():
                shares[path.partition("/")[0]] += weight
            raise _too_much(f"more than {amount}", shares.most_common(1)[0][0])


def _too_much(amount: str, largest: str) -> UsageError:
    return UsageError(
        f"The project has {amount} to copy, which is the limit; the largest share is in {paths.printable(largest)}. "
        "Keep data in a folder that .gitignore lists and task.edit leaves out: it is then read in place."
    )

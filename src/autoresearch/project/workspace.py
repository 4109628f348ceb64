"""A scratch copy of the project. To change its tree, only the files that differ are written."""

import filecmp
import os
import shutil
import stat
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from autoresearch.journal.records import Snapshot
from autoresearch.project.edit_filter import EditFilter
from autoresearch.project.files import LINK, File, create_file, read_file, writing
from autoresearch.project.folders import is_folder, remove, walk
from autoresearch.project.objects import EMPTY
from autoresearch.project.paths import is_source, leads_out, matcher, parents, stem, within
from autoresearch.project.trees import Trees

_SECOND = 1_000_000_000
_LONG_AGO = 946_684_800 * _SECOND  # the year 2000
_MAX_DEPTH = 40  # how far a new folder is searched, for an edit or for cached files


class Workspace:
    def __init__(
        self,
        trees: Trees,
        snapshot: Snapshot,
        folder: Path,
        input_root: Path,
        cache: Sequence[str] = (),
        copies: Mapping[str, Path] | None = None,
        ignored: Sequence[str] = (),
    ) -> None:
        """`copies` are inputs to copy from these places, not link to. A new file that is `ignored` is no edit."""
        self._ignored = tuple(ignored)
        self._copies = copies or {}
        self.folder = folder
        self._trees = trees
        self._snapshot = snapshot
        self._cache = tuple(cache)
        self._is_cached = matcher(cache)
        inputs = {path for path in snapshot.inputs if not path.startswith("/")}
        self._links = {
            path: File(LINK, bytes(input_root / path)) for path in inputs if inputs.isdisjoint(parents(path))
        }
        cache_folders = [stem(each) for each in cache if each.removeprefix("./") == f"{stem(each)}/"]
        self._empty_folders = [
            path
            for path in (*snapshot.outputs, *cache_folders)
            if not within(path, inputs) and not path.startswith(("~", "../"))
        ]
        self._tree = EMPTY
        self._stamps: dict[str, int | None] = dict.fromkeys(self._links)  # of each expected file, when last seen
        self._recent: set[str] = set()  # written so recently that another write might leave the same stamp
        self._dropped: set[str] = set()  # files of an earlier tree, and their folders: `cache` does not save these
        self._folders = self._needed_folders()
        self._captured: set[str] | None = None  # what `capture` found changed, if it found nothing else
        self.left_out: list[
            str
        ] = []  # the new source files, and folders within `edit`, that the latest `capture` dropped

    @property
    def folders(self) -> list[str]:
        """Those that hold the tree, each as a prefix of its files' paths."""
        return ["", *(f"{name}/" for name in self._folders)]

    def reset(self, tree: str) -> None:
        """Make the folder hold this tree, links to the inputs, empty outputs and the cache, and nothing else."""
        captured, self._captured = self._captured, None
        rewritten = self._set_tree(tree)
        with writing(self.folder):
            if not is_folder(self.folder):
                remove(self.folder)
                self.folder.mkdir(parents=True)
            changed, strays, missing_folders = (
                self._compare() if captured is None or rewritten is None else (captured | rewritten, [], set())
            )
            for path in strays:
                self._remove_stray(path)
            self._dropped.clear()
            for path in sorted(missing_folders):
                remove(self.folder / path)
                (self.folder / path).mkdir()
            seen = {path: (self.folder / path).lstat() for path in self._recent - changed}
            seen |= {path: self._write(path) for path in changed}
        self._stamps |= {path: _stamp(found) for path, found in seen.items()}
        self._recent = {path for path, found in seen.items() if _is_recent(found)}

    def capture(self, edit: Sequence[str], *, last: bool = False) -> str:
        """The tree now in the folder. New files outside `edit` are dropped; any other change is left for review.

        `last` promises that nothing will change here before `reset`, which may then skip looking at every file.
        """
        self.left_out = []
        if not is_folder(self.folder):
            return EMPTY
        edit_filter = EditFilter(self._snapshot, edit, self._cache, self._ignored)
        files: dict[str, File | None] = {}
        with writing(self.folder):
            changed, strays, missing_folders = self._compare()
            self._captured = changed if last and not (strays or missing_folders) else None
            for path in changed - self._links.keys():
                if not edit_filter.is_byproduct(path, self._expected(path)):
                    reachable = not within(path, missing_folders)
                    files[path] = self._read(path) if reachable else None
                    if reachable and is_folder(self.folder / path):
                        strays.append(path)
            for path in strays:
                files |= self._new_files(path, edit_filter)
        return self._trees.update(self._tree, files, files.__getitem__)

    def recapture(self, edit: Sequence[str], captured: str, paths: set[str]) -> str:
        """The same as `capture`, where only the files at these paths may have changed since that tree."""
        edit_filter = EditFilter(self._snapshot, edit, self._cache, self._ignored)
        files: dict[str, File | None] = {}
        with writing(self.folder):
            for path in paths - self._links.keys():
                if not (before := self._trees.file(self._tree, path)):
                    files |= {path: None} | self._new_files(path, edit_filter)
                elif not edit_filter.is_byproduct(path, before):
                    files[path] = self._read(path)
        return self._trees.update(captured, files, files.__getitem__)

    def would_capture(self, edit: Sequence[str], path: str) -> bool:
        """Whether a text file at this path would be a part of the edit."""
        edit_filter = EditFilter(self._snapshot, edit, self._cache, self._ignored)
        new_folders = (folder for folder in parents(path) if folder not in self._folders)
        is_reached = all(edit_filter.accepts_folder(self.folder, folder) for folder in new_folders)
        return path in self._stamps or (is_reached and edit_filter.accepts_name(path))

    def overwrite(self, captured: str, wanted: str) -> None:
        """Turn the tree that was captured into another, and leave all else in the folder as it is."""
        changes = list(self._trees.changes(captured, wanted))
        with writing(self.folder):
            for path, _, new in sorted(changes, key=lambda change: bool(change.new)):
                for folder in reversed(("", *parents(path))):
                    if not is_folder(self.folder / folder):  # a link there could lead anywhere
                        remove(self.folder / folder)
                        (self.folder / folder).mkdir()
                remove(self.folder / path)
                if new:
                    _create(self.folder / path, self._trees.load(new))

    def _set_tree(self, tree: str) -> set[str] | None:
        """Expect this tree from now on. Returns the paths that differ; None if any is added or removed."""
        changes = list(self._trees.changes(self._tree, tree))
        for path, _, new in changes:
            self._recent.discard(path)
            if new or path in self._links:
                self._stamps[path] = None
            else:
                del self._stamps[path]
                self._dropped.update([path], parents(path))
        self._tree = tree
        if all(change.old and change.new for change in changes):
            return {change.path for change in changes}
        self._folders = self._needed_folders()
        return None

    def _needed_folders(self) -> set[str]:
        innermost = {path.rpartition("/")[0] for path in self._stamps}.union(self._empty_folders) - {""}
        folders = innermost.union(*map(parents, innermost))
        return {folder for folder in folders if not any(path in self._stamps for path in (folder, *parents(folder)))}

    def _compare(self) -> tuple[set[str], list[str], set[str]]:
        """The files that are changed or gone, the paths that do not belong, and the folders that are gone."""
        stamps, intact, strays, missing = self._stamps, set(), [], set(self._folders)
        for path, entry in walk(self.folder, lambda path, _: path in self._folders, _scan):
            if path in stamps:
                if stamps[path] == _stamp(entry.stat(follow_symlinks=False)):
                    intact.add(path)
            elif path in missing and entry.is_dir(follow_symlinks=False):
                missing.remove(path)
            else:
                strays.append(path)
        intact -= {path for path in self._recent & intact if not self._is_as_expected(path)}
        return stamps.keys() - intact, strays, missing

    def _is_as_expected(self, path: str) -> bool:
        if path in self._copies:
            return filecmp.cmp(self._copies[path], self.folder / path, shallow=False)
        return self._read(path) == self._expected(path)

    def _expected(self, path: str) -> File:
        return self._trees.file(self._tree, path) or self._links[path]

    def _read(self, path: str) -> File | None:
        try:
            return read_file(self.folder / path)
        except PermissionError:
            (self.folder / path).chmod(0o600)
            return read_file(self.folder / path)

    def _write(self, path: str) -> os.stat_result:
        place, file = self.folder / path, self._expected(path)
        remove(place)
        if path in self._copies:
            return Path(shutil.copy2(self._copies[path], place)).lstat()
        _create(place, file)
        return place.lstat()

    def _remove_stray(self, path: str) -> bool:
        """Remove a stray path, except for what is cached in it. True if anything is left."""
        place = self.folder / path
        if path not in self._dropped and self._is_cached(f"{path}/" if is_folder(place) else path):
            return True
        if self._cache and is_folder(place) and path.count("/") < _MAX_DEPTH:
            kept = [self._remove_stray(f"{path}/{name}") for name in _names(place)]
            if any(kept):
                return True
        remove(place)
        return False

    def _new_files(self, path: str, edit_filter: EditFilter) -> dict[str, File | None]:
        place = self.folder / path
        files: dict[str, File | None] = {}
        if is_folder(place):
            if path.count("/") < _MAX_DEPTH and edit_filter.accepts_folder(self.folder, path):
                for name in _names(place):
                    files |= self._new_files(f"{path}/{name}", edit_filter)
            elif edit_filter.covers(f"{path}/"):
                self.left_out.append(f"{path}/")
        elif place.is_symlink() and leads_out(path, str(place.readlink())):
            if edit_filter.is_unclaimed(path):
                files[path] = self._read(path)  # kept, so that `review` can refuse it
        elif edit_filter.accepts_name(path) and edit_filter.accepts_content(path, file := self._read(path)):
            files[path] = file
        elif is_source(path) and edit_filter.is_unclaimed(path) and place.exists():
            self.left_out.append(path)
        return files


def _create(place: Path, file: File) -> None:
    create_file(place, file)
    # The file system's clock is coarse, and could make this file look no newer than a binary built just before.
    # A binary that came with the project must look older than its sources, or no edit would ever be built.
    modified = _LONG_AGO if file.is_compiled else time.time_ns()
    os.utime(place, ns=(modified, modified), follow_symlinks=False)


def _scan(folder: str) -> Iterator[os.DirEntry[str]]:
    """A folder's entries, even if a task locked it. Opened by descriptor, which makes each `stat` cheaper."""
    if os.lstat(folder).st_mode & stat.S_IRWXU != stat.S_IRWXU:
        Path(folder).chmod(0o755)
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        with os.scandir(descriptor) as entries:
            yield from entries
    finally:
        os.close(descriptor)


def _names(folder: Path) -> list[str]:
    return [entry.name for entry in _scan(str(folder))]


def _stamp(found: os.stat_result) -> int:
    """Changes with any write: a task can put back a file's size and mtime, but not its ctime."""
    return hash((found.st_ctime_ns, found.st_mtime_ns, found.st_ino, found.st_size, found.st_mode))


def _is_recent(found: os.stat_result) -> bool:
    tick = _SECOND // 50 if found.st_ctime_ns % _SECOND else 2 * _SECOND  # some file systems count whole seconds
    return time.time_ns() - found.st_ctime_ns < tick

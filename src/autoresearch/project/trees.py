"""The private store of code trees. A tree is named by its git id; comparing two skips the folders they share."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from pygit2 import Patch
from pygit2.enums import ObjectType

from autoresearch.project.files import FOLDER, LINK, File
from autoresearch.project.merge import merge_lines
from autoresearch.project.objects import EMPTY, Entry, Objects
from autoresearch.project.paths import edit_matcher, parents, printable


class Change(NamedTuple):
    path: str
    old: Entry | None
    new: Entry | None


class Conflict(Exception):
    """Two sides changed the same lines of a file."""


class Trees:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._objects = Objects(path)
        self._last_editable: dict[tuple[str, ...], tuple[str, dict[str, str]]] = {}

    def __contains__(self, tree: str) -> bool:
        return tree in self._objects

    def entry(self, tree: str, path: str) -> Entry | None:
        """The file, link or folder at this path."""
        entry: Entry | None = Entry(FOLDER, tree)
        for name in path.split("/"):
            entry = self._objects.listing(_folder(entry)).get(name)
        return entry

    def load(self, entry: Entry) -> File:
        return File(entry.mode, self._objects.read(entry.id))

    def file(self, tree: str, path: str) -> File | None:
        entry = _leaf(self.entry(tree, path))
        return self.load(entry) if entry else None

    def editable(self, tree: str, edit: Sequence[str]) -> dict[str, str]:
        """The editable text files, byte for byte. Only those that differ from the last call's tree are read."""
        may_edit = edit_matcher(edit)
        last, known = self._last_editable.get(tuple(edit), (EMPTY, {}))
        files = dict(known)
        for path, _, entry in self.changes(last, tree):
            files.pop(path, None)
            if may_edit(path) and (text := self._text(path, entry)) is not None:
                files[path] = text
        self._last_editable[tuple(edit)] = tree, files
        return dict(sorted(files.items()))

    def texts(self, tree: str) -> Iterator[tuple[str, str]]:
        for path, _, entry in self.changes(EMPTY, tree):
            if (text := self._text(path, entry)) is not None:
                yield path, text

    def changes(self, old: str, new: str) -> Iterator[Change]:
        """The files and links that differ, under their exact names."""
        for path, before, after in self._differences(old, new):
            if _leaf(before) != _leaf(after):
                yield Change(path, _leaf(before), _leaf(after))

    def changed(self, old: str, new: str) -> list[str]:
        """The paths that differ, fit to print or to journal."""
        return sorted(printable(change.path) for change in self.changes(old, new))

    def diff(self, old: str, new: str) -> str:
        patches = []
        for path, before, after in self.changes(old, new):
            name = printable(path)
            was, now = (self.load(entry).data if entry else None for entry in (before, after))
            if before and after and before.mode != after.mode:
                patches.append(f"diff --git a/{name} b/{name}\nold mode {before.mode:o}\nnew mode {after.mode:o}\n")
            patches.append(Patch.create_from(was, now, name, name).data.decode(errors="replace"))
        return "".join(patches)

    def update(self, tree: str, paths: Collection[str], read: Callable[[str], File | None]) -> str:
        """The tree with each path set to what `read` gives, or removed for None. One file is in memory at a time."""
        with self._objects.batch(len(paths)):
            return self._with_entries(tree, {path: self._store(read(path)) for path in paths})

    def merge(self, base: str, ours: str, theirs: str) -> str | None:
        """A three-way merge, line by line; None on a conflict."""
        if ours == base:
            return theirs
        mine = {change.path: change.new for change in self.changes(base, ours)}
        my_files = {path for path, entry in mine.items() if entry}
        my_folders = {parent for path in my_files for parent in parents(path)}
        merged: dict[str, Entry | None] = {}
        for path, old, new in self.changes(base, theirs):
            if new and (path in my_folders or not my_files.isdisjoint(parents(path))):
                return None  # a file on one side, a folder on the other
            if path not in mine:
                merged[path] = new
            elif mine[path] != new:
                try:
                    merged[path] = self._store(merge_files(*(e and self.load(e) for e in (old, mine[path], new))))
                except Conflict:
                    return None
        return self._with_entries(ours, merged)

    def export(self, tree: str, without: str | None = None) -> bytes:
        """The tree's objects, for a store that already has the tree `without`."""
        ids = [entry.id for _, _, entry in self._differences(without or EMPTY, tree) if entry]
        return self._objects.pack(dict.fromkeys([*ids, tree]))  # root last, so that having it implies having the rest

    def receive(self, pack: bytes) -> None:
        self._objects.unpack(pack)

    def _differences(self, old: str, new: str, prefix: str = "") -> Iterator[Change]:
        """Like `changes`, with the folders too, each after its contents."""
        if old == new:
            return
        before, after = self._objects.listing(old), self._objects.listing(new)
        for name in before.differences(after):
            change = Change(prefix + name, before.get(name), after.get(name))
            yield from self._differences(_folder(change.old), _folder(change.new), f"{change.path}/")
            yield change

    def _with_entries(self, tree: str, entries: Mapping[str, Entry | None]) -> str:
        if not entries:
            return tree
        listing = self._objects.listing(tree)
        here: dict[str, Entry | None] = {}
        below: dict[str, dict[str, Entry | None]] = defaultdict(dict)
        for path, entry in entries.items():
            name, _, rest = path.partition("/")
            if rest:
                below[name][rest] = entry
            elif entry or _leaf(listing.get(name)):
                here[name] = entry
        for name, inner in below.items():
            if (folder := self._with_entries(_folder(listing.get(name)), inner)) != EMPTY:
                here[name] = here.get(name) or Entry(FOLDER, folder)
            elif not _leaf(listing.get(name)):
                here.setdefault(name, None)
        return self._objects.write(ObjectType.TREE, listing.updated(here))

    def _store(self, file: File | None) -> Entry | None:
        return Entry(file.mode, self._objects.write(ObjectType.BLOB, file.data)) if file else None

    def _text(self, path: str, entry: Entry | None) -> str | None:
        """A file's content, if both that and its name are UTF-8."""
        if not entry or entry.mode == LINK or printable(path) != path or (file := self.load(entry)).is_binary:
            return None
        try:
            return file.data.decode()
        except UnicodeDecodeError:
            return None


def merge_files(base: File | None, ours: File | None, theirs: File | None) -> File | None:
    if base in (ours, theirs) or ours == theirs:
        return theirs if ours == base else ours
    if not (base and ours and theirs) or LINK in (base.mode, ours.mode, theirs.mode):
        raise Conflict
    if (data := merge_lines(base.data, ours.data, theirs.data)) is None:
        raise Conflict
    return File(theirs.mode if ours.mode == base.mode else ours.mode, data)


def _folder(entry: Entry | None) -> str:
    return entry.id if entry and entry.mode == FOLDER else EMPTY


def _leaf(entry: Entry | None) -> Entry | None:
    return entry if entry and entry.mode != FOLDER else None

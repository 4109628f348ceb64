"""Git's object database, used in process. No git config, hook or filter affects it."""

import os
import re
import struct
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from pygit2 import GitError, Odb, OdbBackendLoose
from pygit2.enums import ObjectType

from autoresearch.errors import AutoresearchError
from autoresearch.project.files import FOLDER, writing

EMPTY = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"  # the tree with nothing in it
# Trees are read and written as bytes, since libgit2's builder refuses names that a disk allows.
_ROW = re.compile(rb"(\d+ ([^\0]+)\0.{20})", re.DOTALL)
_HEADER = struct.Struct("!BI")  # of an object in transit: its type and size
_MANY = 200  # for this many objects, one sync of the disk costs less than one for each object


class Entry(NamedTuple):
    mode: int
    id: str


class Listing:
    """One folder of a tree. A row is decoded only when asked for, as most of a large folder never is."""

    def __init__(self, data: bytes) -> None:
        self._rows: dict[bytes, bytes] = {name: row for row, name in _ROW.findall(data)}

    def get(self, name: str) -> Entry | None:
        row = self._rows.get(os.fsencode(name))
        return Entry(int(row[:6], 8), row[-20:].hex()) if row else None

    def differences(self, other: "Listing") -> list[str]:
        return sorted({os.fsdecode(name) for name, _ in self._rows.items() ^ other._rows.items()})

    def updated(self, entries: Mapping[str, Entry | None]) -> bytes:
        rows = dict(self._rows)
        for name, entry in entries.items():
            key = os.fsencode(name)
            if entry:
                rows[key] = b"%o %s\0%s" % (entry.mode, key, bytes.fromhex(entry.id))
            else:
                rows.pop(key, None)
        folder = b"%o" % FOLDER
        order = sorted(rows, key=lambda name: name + b"/" if rows[name].startswith(folder) else name)
        return b"".join(rows[name] for name in order)


class Objects:
    def __init__(self, path: Path) -> None:
        self._path = path
        if not (path / "HEAD").exists():
            with writing(path):  # the least that git needs, so that `git --git-dir` can look inside
                (path / "objects").mkdir(parents=True, exist_ok=True)
                (path / "refs").mkdir(exist_ok=True)
                (path / "HEAD").write_text("ref: refs/heads/main\n")
        self._odb = self._open(sync=True)
        self._unsynced = self._open(sync=False)
        self._batching = False
        self.listing = lru_cache(maxsize=16)(self._listing)

    def __contains__(self, id: str) -> bool:
        return id == EMPTY or self._odb.exists(id)

    def read(self, id: str) -> bytes:
        return self._read(id)[1]

    def write(self, kind: ObjectType, data: bytes) -> str:
        """The object is synced to disk before its id is returned."""
        with writing(self._path):
            try:
                return str((self._unsynced if self._batching else self._odb).write(kind, data))
            except GitError as error:
                raise OSError(str(error)) from None

    @contextmanager
    def batch(self, count: int) -> Iterator[None]:
        """Write this many objects; they are synced to disk when the block ends."""
        self._batching = count >= _MANY
        try:
            yield
        finally:
            self._batching = False
            if count >= _MANY:
                os.sync()

    def pack(self, ids: Iterable[str]) -> bytes:
        objects = (self._read(id) for id in ids)
        return zlib.compress(b"".join(_HEADER.pack(kind, len(data)) + data for kind, data in objects), 1)

    def unpack(self, pack: bytes) -> None:
        stream = BytesIO(zlib.decompress(pack))
        objects = []
        while header := stream.read(_HEADER.size):
            kind, size = _HEADER.unpack(header)
            objects.append((ObjectType(kind), stream.read(size)))
        with self.batch(len(objects)):
            for kind, data in objects:
                self.write(kind, data)

    def _listing(self, tree: str) -> Listing:
        return Listing(self.read(tree))

    def _read(self, id: str) -> tuple[int, bytes]:
        try:
            return (ObjectType.TREE, b"") if id == EMPTY else self._odb.read(id)
        except (KeyError, GitError, OSError):
            raise AutoresearchError(f"The run's store, {self._path}, is damaged: it cannot give {id}.") from None

    def _open(self, *, sync: bool) -> Odb:
        odb = Odb()
        odb.add_backend(OdbBackendLoose(self._path / "objects", 1, sync), 1)
        return odb

"""What a worker needs of the project, packed for sending, since it may not share our disk."""

import io
import os
import tarfile
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from autoresearch.errors import UsageError
from autoresearch.journal.folder import HOME
from autoresearch.journal.records import Snapshot
from autoresearch.project.files import is_environment
from autoresearch.project.trees import Trees
from autoresearch.project.workspace import Workspace

LARGEST_BUNDLE = 256 << 20  # bytes of hidden files and inputs; `setup` must make the rest on each worker


@dataclass(frozen=True)
class ProjectBundle:
    snapshot: Snapshot
    code: bytes
    files: bytes  # a tar archive

    @classmethod
    def pack(cls, project: Path, trees: Trees, snapshot: Snapshot) -> Self:
        def unless_secret(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
            return None if member.name in snapshot.secrets else member

        archive, room = io.BytesIO(), LARGEST_BUNDLE
        with tarfile.open(fileobj=archive, mode="w", dereference=True) as tar:
            for name in (*snapshot.hidden, *snapshot.inputs):
                if not name.startswith("/") and (size := _size(project / name, room)) <= room:
                    tar.add(project / name, name, filter=unless_secret)
                    room -= size
        # If the worker does share our disk, the originals must be hidden there too.
        originals = (str(project / name) for name in (*snapshot.hidden, *snapshot.secrets, HOME))
        secrets = (*snapshot.secrets, *(path for path in originals if path not in snapshot.hidden))
        return cls(snapshot.model_copy(update={"secrets": secrets}), trees.export(snapshot.tree), archive.getvalue())

    def unpack(self, project: Path, trees: Trees) -> None:
        trees.receive(self.code)
        Workspace(trees, Snapshot(tree=self.snapshot.tree), project, project).reset(self.snapshot.tree)
        self.restore_files(project)

    def restore_files(self, project: Path) -> None:
        with tarfile.open(fileobj=io.BytesIO(self.files)) as tar:
            tar.extractall(project, filter="fully_trusted")

    def available_snapshot(self, project: Path) -> Snapshot:
        """The snapshot, less the inputs that were neither sent nor made by `setup`."""
        for name in self.snapshot.hidden:
            if not name.startswith("/") and not (project / name).exists():
                raise UsageError(f"{name} is hidden, and too large to send to a worker. Have task.setup create it.")
        inputs = tuple(name for name in self.snapshot.inputs if (project / name).exists())
        return self.snapshot.model_copy(update={"inputs": inputs})


def _size(path: Path, room: int) -> int:
    """Bytes in the archive, following links. Over `room` for an environment or a broken link, which cannot be sent."""
    total, places = 0, [path]
    while places and total <= room:
        place = places.pop()
        if not os.path.exists(place) or is_environment(place):  # noqa: PTH110 (a loop of links must not raise)
            return room + 1
        total += tarfile.BLOCKSIZE + place.stat().st_size
        if place.is_dir():
            places += place.iterdir()
    return total

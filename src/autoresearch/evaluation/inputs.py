"""Digests of what evaluations read from outside their trees, so that a change during a run is noticed."""

import hashlib
import os
from collections.abc import Container, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from autoresearch.config.schema import Config
from autoresearch.journal.records import Snapshot
from autoresearch.project.folders import scan_if_readable, walk
from autoresearch.project.paths import is_tool_metadata, printable

MOST_NAMES = 20_000  # looked at in each input, the outermost first


def input_digests(project: Path, config: Config, snapshot: Snapshot, skip: Container[str]) -> dict[str, str]:
    """By name, size and time. What evaluations may write is left out."""
    libraries = [path for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path.startswith("/")]
    outside = [path for path in libraries if not (project.is_relative_to(path) or Path(path).is_relative_to(project))]
    written = {project / Path(name).expanduser() for name in config.sandbox.write}
    digests = {}
    for name in (*snapshot.inputs, *snapshot.hidden, *config.sandbox.read, *outside):
        if printable(name) not in skip:
            stamps = islice(_stamps(project / Path(name).expanduser(), written), MOST_NAMES)
            digests[printable(name)] = hashlib.sha256(repr(sorted(stamps)).encode()).hexdigest()[:16]
    return digests


def _stamps(root: Path, written: Container[Path]) -> Iterator[tuple[str, int, int]]:
    def counts(path: str, entry: os.DirEntry[str]) -> bool:
        return not is_tool_metadata(path + "/" * entry.is_dir(follow_symlinks=False))

    if root in written:
        return
    with suppress(OSError):  # it is gone, or is changing just now
        if not root.is_dir():
            yield "", root.stat().st_size, root.stat().st_mtime_ns
        for path, entry in walk(
            root, lambda *found: counts(*found) and Path(found[1]) not in written, scan_if_readable
        ):
            if not entry.is_dir(follow_symlinks=False) and counts(path, entry):
                found = entry.stat(follow_symlinks=False)
                yield path, found.st_size, found.st_mtime_ns

"""Digests of what evaluations read from outside their trees, so that a change during a run is noticed."""

import hashlib
import os
from collections.abc import Container, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from autoresearch.config.schema import Config
from autoresearch.journal.records import Snapshot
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
    with suppress(OSError):
        if root not in written and not root.is_dir():
            yield "", root.stat().st_size, root.stat().st_mtime_ns
    folders = [str(root)]
    for folder in (each for each in folders if Path(each) not in written):
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                is_folder = entry.is_dir(follow_symlinks=False)
                if is_tool_metadata(entry.name + "/" * is_folder):
                    continue
                if is_folder:
                    folders.append(entry.path)
                else:
                    found = entry.stat(follow_symlinks=False)
                    yield entry.path.removeprefix(str(root)), found.st_size, found.st_mtime_ns

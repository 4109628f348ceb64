"""The private folder that holds a run's copies, outside the user's project."""

import hashlib
import os
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

from autoresearch.errors import UsageError
from autoresearch.project.folders import remove


def scratch_root() -> Path:
    """Holds the scratch folders of all this user's runs. Names are short, since a socket's path must fit 108 bytes."""
    return Path(tempfile.gettempdir()).resolve() / f"autoresearch-{os.getuid()}"


def scratch_folder(run: Path) -> Path:
    """An empty folder, always the same one for this run, so that paths in builds and prompts survive a resume."""
    root = scratch_root()
    root.mkdir(mode=0o700, exist_ok=True)
    found = root.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise UsageError(f"{root} is not a private folder of yours. Remove it, or set TMPDIR to another place.")
    folder = root / hashlib.sha256(os.fsencode(run.resolve())).hexdigest()[:10]
    for leftover in root.glob(f"{folder.name}*"):
        remove_scratch(leftover)
    folder.mkdir(mode=0o700)
    return folder


def remove_scratch(folder: Path) -> None:
    while os.path.lexists(folder):
        with suppress(FileNotFoundError):  # a killed run's supervisor may be removing it too
            remove(folder)

"""Files that no task and no agent should read."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from autoresearch.rules.paths import is_secret
from autoresearch.store.files import is_environment, points_to_folder, read_file, real

_SEARCH = 2_000  # how many of an input's names are checked, outermost first


def holds_secret(entry: os.DirEntry[str]) -> bool:
    """By its name, or by the name of what it links to."""
    target = real(Path(entry)) if entry.is_symlink() else None
    if entry.name.endswith((".pem", ".key")) and os.access(entry, os.R_OK):  # certificates have these names too
        file = read_file(target or Path(entry), 20_000)
        if file and b"PRIVATE KEY-----" in file.data:
            return True
    if target and (is_secret(target.name) or any(is_secret(f"{part}/") for part in target.parts)):
        return True
    return is_secret(entry.name + "/" * points_to_folder(entry))


def secrets_in(project: Path, path: str) -> Iterator[str]:
    """Those inside an input. A repository's history is one: it may hold hidden files."""
    folders, left = [path], _SEARCH
    for folder in folders:
        if not left or is_environment(project / folder):
            continue
        with suppress(NotADirectoryError, FileNotFoundError, PermissionError), os.scandir(project / folder) as scan:
            for entry in islice(scan, left):
                left -= 1
                if entry.name == ".git" or holds_secret(entry):
                    yield f"{folder}/{entry.name}"
                elif entry.is_dir(follow_symlinks=False):
                    folders.append(f"{folder}/{entry.name}")

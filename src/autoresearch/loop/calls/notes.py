"""The agent's notes and scripts. Each call gets a folder of them, and what it leaves there is stored as a tree."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from autoresearch.project.files import LINK, File, create_file, read_file, writing
from autoresearch.project.folders import is_folder, remove, scan_if_readable, walk
from autoresearch.project.objects import EMPTY
from autoresearch.project.paths import is_tool_metadata
from autoresearch.project.trees import Trees
from autoresearch.text import plain

NOTES = "notes.md"
MOST_NAMES, MOST_BYTES = 500, 5_000_000
_LONGEST_PATH = 200  # characters


def notes_text(trees: Trees, tree: str | None) -> str:
    file = trees.file(tree or EMPTY, NOTES)
    return plain(file.data.decode(errors="replace")).strip() if file else ""


def write_notes(trees: Trees, tree: str | None, folder: Path) -> None:
    with writing(folder):
        remove(folder)
        folder.mkdir()
        for path, _, entry in trees.changes(EMPTY, tree or EMPTY):
            assert entry
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            create_file(folder / path, trees.load(entry))


def store_notes(trees: Trees, given: str | None, latest: str | None, folder: Path) -> str | None:
    """The `latest` notes, with what a call has changed in those that it was `given`; None if that is nothing."""
    files = dict(_read(folder))
    given, latest, left = given or EMPTY, latest or EMPTY, trees.update(EMPTY, files, files.get)

    def merged(path: str) -> File | None:
        old, other, new = trees.file(given, path), trees.file(latest, path), files.get(path)
        if other == old or not (other and new) or new.is_binary:
            return new
        known = set(other.data.splitlines())  # a call beside this one has written there too, so both keep their lines
        lines = [*other.data.splitlines(), *(line for line in new.data.splitlines() if line not in known)]
        return File(new.mode, b"\n".join(lines) + b"\n")

    changed = [change.path for change in trees.changes(given, left)]
    return trees.update(latest, changed, merged) if changed else None


def _read(folder: Path) -> Iterator[tuple[str, File]]:
    """Plain files alone, since a link could lead to a hidden one. The smaller come first, as many as fit."""
    if not is_folder(folder):
        return
    entries = walk(
        folder, lambda path, _: len(path) < _LONGEST_PATH and not is_tool_metadata(f"{path}/"), scan_if_readable
    )
    sizes = {path: entry.stat(follow_symlinks=False).st_size for path, entry in islice(entries, MOST_NAMES)}
    room = MOST_BYTES
    for path in dict.fromkeys([NOTES, *sorted(sizes, key=sizes.__getitem__)]):
        with suppress(PermissionError):
            file = read_file(folder / path, room + 1)
            if file and file.mode != LINK and len(file.data) <= room and not is_tool_metadata(path):
                room -= len(file.data)
                yield path, file

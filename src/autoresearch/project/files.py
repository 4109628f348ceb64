"""Single files on disk, read and written without following a link."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from autoresearch.errors import Fault
from autoresearch.project.paths import printable

# Git's modes.
PLAIN, EXECUTABLE, LINK, FOLDER = 0o100644, 0o100755, 0o120000, 0o040000
MAX_FILE_BYTES = 10_000_000
_COMPILED = (b"\x7fELF", b"!<arch>\n", b"\xcf\xfa\xed\xfe")  # Linux, static libraries, macOS


class File(NamedTuple):
    mode: int
    data: bytes  # for a link, its target

    @property
    def is_binary(self) -> bool:
        return b"\0" in self.data

    @property
    def is_compiled(self) -> bool:
        return self.data.startswith(_COMPILED)


def read_file(path: Path, limit: int = MAX_FILE_BYTES + 1) -> File | None:
    """The file or link here; None for anything else. By default it reads just enough to tell that one is too large."""
    try:
        found = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    if stat.S_ISLNK(found.st_mode):
        return File(LINK, os.readlink(bytes(path)))  # noqa: PTH115 (a Path would normalize the target)
    if not stat.S_ISREG(found.st_mode):
        return None
    with path.open("rb") as file:
        return File(EXECUTABLE if found.st_mode & stat.S_IXUSR else PLAIN, file.read(min(limit, found.st_size)))


def create_file(path: Path, file: File) -> None:
    if file.mode == LINK:
        path.symlink_to(os.fsdecode(file.data))
        return
    permissions = 0o777 if file.mode == EXECUTABLE else 0o666  # less the umask
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, permissions)) as handle:
        handle.write(file.data)


def points_to_folder(entry: os.DirEntry[str]) -> bool:
    """A folder or a link to one. A link that loops, or that cannot be followed, is neither."""
    try:
        return entry.is_dir()
    except OSError:
        return False


def real(path: Path) -> Path:
    """Like `Path.resolve`, but it does not raise for a link that loops."""
    return Path(os.path.realpath(path))


def is_environment(folder: Path) -> bool:
    """Whether a folder holds installed packages, which work only where they were installed."""
    markers = ("pyvenv.cfg", "conda-meta")
    return folder.name in ("node_modules", ".venv", ".pixi", ".tox", ".nox") or any(
        os.path.lexists(folder / name) for name in markers
    )


@contextmanager
def writing(place: Path) -> Iterator[None]:
    """Turns an error from a full or failing disk into a `Fault`."""
    try:
        yield
    except OSError as error:
        cause = printable(error.strerror or str(error))
        raise Fault(
            f"Cannot write in {printable(str(place))}: {cause}. Check its free space and permissions."
        ) from None

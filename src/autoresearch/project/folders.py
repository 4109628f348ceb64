"""Folders that a task may have tampered with. Standard library only, since the supervisor of commands uses it too."""

import tempfile
from pathlib import Path


def is_folder(path: Path) -> bool:
    return not path.is_symlink() and path.is_dir()


def remove(path: Path) -> None:
    """Remove whatever is here, however deep or locked."""
    if not is_folder(path):
        path.unlink(missing_ok=True)
        return
    path.chmod(0o700)
    folders = [path]
    for folder in folders:
        for child in list(folder.iterdir()):
            if not is_folder(child):
                child.unlink()
                continue
            child.chmod(0o700)
            if len(bytes(child)) > len(bytes(path)) + 256:  # lifted to the top, so no path outgrows the system's limit
                child = child.rename(tempfile.mkdtemp(dir=path))
            folders.append(child)
    for folder in reversed(folders):
        folder.rmdir()

"""A user's folder with a store beside it, for the store's tests."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from autoresearch.config.schema import Task
from autoresearch.project.files import PLAIN, File
from autoresearch.project.objects import EMPTY
from autoresearch.project.snapshot import folder_edit, take_snapshot
from autoresearch.project.trees import Trees
from autoresearch.project.workspace import Workspace

Files = Mapping[str, str | bytes | None]  # None removes
ODD_NAME = os.fsdecode(b"caf\xe9.txt")


def _bytes(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content


def write(root: Path, files: Files) -> None:
    for path, content in files.items():
        if content is None:
            (root / path).unlink()
        else:
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_bytes(_bytes(content))


def sparse(path: Path, size: int) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.truncate(size)


def contents(root: Path) -> dict[str, object]:
    """Everything under a folder, with modes, without following links."""
    found: dict[str, object] = {}
    for path in root.rglob("*"):
        what = str(path.readlink()) if path.is_symlink() else path.read_bytes() if path.is_file() else None
        found[str(path.relative_to(root))] = (path.lstat().st_mode, what)
    return found


def git(folder: Path, *arguments: str) -> str:
    """Git with none of the settings that a test gives to the code under test."""
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    identity = ["-c", "user.name=Ada", "-c", "user.email=ada@example.org", "-c", "protocol.file.allow=always"]
    return subprocess.run(
        ["git", *identity, *arguments], cwd=folder, env=env, check=True, capture_output=True
    ).stdout.decode()


def commit(folder: Path) -> None:
    if not (folder / ".git").exists():
        git(folder, "init", "-q", "-b", "main")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "Work")


class Folder:
    def __init__(self, root: Path, project: str = "my projét") -> None:
        self.root = root
        self.project = root / project
        self.project.mkdir(parents=True, exist_ok=True)
        self.trees = Trees(root / "trees.git")

    def snap(self, files: Files | None = None, shown: tuple[str, ...] = (), **task: object) -> set[str]:
        """Add these files, take a snapshot, and return the paths in its tree."""
        write(self.project, files or {})
        self.task = Task.model_validate({"run": "true", "edit": "train.py", "metric": "m", "goal": "maximize"} | task)
        self.snapshot = take_snapshot(self.project, self.task, self.trees, shown)
        self.base = self.snapshot.tree
        return {change.path for change in self.trees.changes(EMPTY, self.base)}

    def copy(self) -> Workspace:
        workspace = Workspace(self.trees, self.snapshot, self.root / "copy", self.project, self.task.cache)
        workspace.reset(self.base)
        return workspace

    def tree(self, files: Files, on: str = EMPTY) -> str:
        stored = {path: None if each is None else File(PLAIN, _bytes(each)) for path, each in files.items()}
        return self.trees.update(on, stored, stored.__getitem__)

    def now(self) -> str:
        return folder_edit(self.project, self.task, self.trees, self.snapshot)

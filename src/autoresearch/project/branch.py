"""A result as a new branch of the user's repository. Only objects and that one ref are written."""

import os
import tempfile
from pathlib import Path

from autoresearch.errors import UsageError
from autoresearch.project.files import LINK, File
from autoresearch.project.git import GitFailed, git, split_paths
from autoresearch.project.paths import listed, parents, printable
from autoresearch.project.trees import Conflict, Trees, merge_files

_UNCOMMITTED = "Record the uncommitted work that the run started from"
_IDENTITY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "autoresearch"), ("EMAIL", "autoresearch@localhost"))
}


def apply_to_branch(project: Path, trees: Trees, base: str, result: str, branch: str, message: str) -> None:
    """Branch from HEAD. Uncommitted work in `base` gets its own commit, so the last is the run's diff alone."""
    changes = list(trees.changes(base, result))
    if not _succeeds(project, "rev-parse", "--verify", "HEAD"):
        raise UsageError(f"{project} is not in a git repository with a commit. Use `apply` without --branch.")
    if not _succeeds(project, "check-ref-format", "--branch", branch) or "@{" in branch:
        raise UsageError(f'"{branch}" cannot name a git branch. Try one like "autoresearch/result".')
    if _succeeds(project, "rev-parse", "--verify", f"refs/heads/{branch}"):
        raise UsageError(f"There is already a branch {branch}. Pick another name.")
    if nested := [path for path, _, _ in changes if any((project / each / ".git").exists() for each in parents(path))]:
        raise UsageError(f"{listed(nested)} is in a submodule or a nested repository. Use `apply` without --branch.")

    with tempfile.TemporaryDirectory() as folder:
        builder = _CommitBuilder(project, Path(folder, "index"))
        dirty = split_paths(git(project, "diff-index", "--name-only", "--relative", "-z", "HEAD"))
        for path in {*dirty, *(change.path for change in changes if change.old and not builder.file(change.path))}:
            if file := trees.file(base, path):
                if not builder.was_committed(path, cleaned := builder.clean(path, file)):
                    builder.put(path, cleaned)
            elif not os.path.lexists(project / path):  # deleted, and not just left out of the snapshot
                builder.put(path, None)
        builder.commit(_UNCOMMITTED)

        for path, old, new in sorted(changes, key=lambda change: change.new is not None):
            before, after = (entry and builder.clean(path, trees.load(entry)) for entry in (old, new))
            try:
                builder.put(path, merge_files(before, builder.file(path), after))
            except Conflict:
                raise UsageError(
                    f"Your later commits and the run changed the same lines of {printable(path)}, so no branch was "
                    "made. Check out the commit that the run started from, and try again."
                ) from None
        builder.commit(message)
    git(project, "update-ref", f"refs/heads/{branch}", builder.head, "")


def _succeeds(project: Path, *arguments: str) -> bool:
    try:
        git(project, *arguments)
    except GitFailed:
        return False
    return True


class _CommitBuilder:
    """Commits on top of HEAD, built in an index of our own. Paths are relative to the project."""

    def __init__(self, project: Path, index: Path) -> None:
        self._project = project
        self._env = {"GIT_INDEX_FILE": str(index)}
        if not _succeeds(project, "var", "GIT_AUTHOR_IDENT") or not _succeeds(project, "var", "GIT_COMMITTER_IDENT"):
            self._env |= _IDENTITY
        self._prefix = self._git("rev-parse", "--show-prefix")
        self.head = self._git("rev-parse", "HEAD")
        self._git("read-tree", self.head)

    def file(self, path: str) -> File | None:
        for row in split_paths(git(self._project, "ls-files", "--stage", "-z", "--", path, env=self._env)):
            details, _, name = row.partition("\t")
            if name == path:
                mode, blob, _ = details.split()
                return File(int(mode, 8), git(self._project, "cat-file", "blob", blob))
        return None

    def clean(self, path: str, file: File) -> File:
        """The file as `git add` would store it, after line-ending rules and filters such as LFS."""
        if file.mode == LINK:
            return file
        blob = self._git("hash-object", "-w", "--stdin", f"--path={path}", input=file.data)
        return File(file.mode, git(self._project, "cat-file", "blob", blob))

    def was_committed(self, path: str, file: File) -> bool:
        """Whether this version is in an earlier commit. If so, it is not uncommitted work."""
        current = self.file(path)
        if not current or current.data == file.data:
            return False
        return bool(self._git("log", "-1", "--format=%H", f"--find-object={self._store(file)}", "HEAD", "--", path))

    def put(self, path: str, file: File | None) -> None:
        row = f"{file.mode:o} {self._store(file)}" if file else f"0 {'0' * len(self.head)}"
        self._git("update-index", "-z", "--index-info", input=os.fsencode(f"{row}\t{self._prefix}{path}\0"))

    def commit(self, message: str) -> None:
        tree = self._git("write-tree")
        if tree != self._git("rev-parse", f"{self.head}^{{tree}}"):
            text = f"{message.rstrip()}\n".encode()
            self.head = self._git("commit-tree", "--no-gpg-sign", "-p", self.head, tree, input=text)

    def _store(self, file: File) -> str:
        return self._git("hash-object", "-w", "--stdin", "--no-filters", input=file.data)

    def _git(self, *arguments: str, input: bytes = b"") -> str:
        return os.fsdecode(git(self._project, *arguments, input=input, env=self._env)).removesuffix("\n")

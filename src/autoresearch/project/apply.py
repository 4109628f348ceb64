"""Putting a result in the user's folder, or on a new branch of their repository: the only code that writes there."""

import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from autoresearch.errors import UsageError
from autoresearch.project.files import EXECUTABLE, LINK, File, create_file, read_file, writing
from autoresearch.project.folders import is_folder
from autoresearch.project.git import GitFailed, git, split_paths
from autoresearch.project.merge import distance
from autoresearch.project.paths import edit_matcher, listed, parents, printable
from autoresearch.project.trees import Conflict, Trees, merge_files

_APPLIED = "applied"  # a file in the store: the last result applied, and the merged tree that was written
_UNCOMMITTED = "Record the uncommitted work that the run started from"
_IDENTITY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "autoresearch"), ("EMAIL", "autoresearch@localhost"))
}


def apply_to_folder(project: Path, trees: Trees, base: str, result: str) -> list[str]:
    """Merge the result with what the user has changed since `base`. Returns the paths that it changed."""
    merged: dict[str, File | None] = {}
    conflicts = []
    with writing(project):
        note = trees.path / _APPLIED
        applied, written = note.read_text().split() if note.exists() else (base, base)
        paths = sorted({change.path for old in (base, applied) for change in trees.changes(old, result)})
        mine = {path: _users_file(project, path) for path in paths}
        for path in paths:
            origin = _origin(mine[path], *(trees.file(tree, path) for tree in (base, applied, written)))
            try:
                merged[path] = merge_files(origin, mine[path], trees.file(result, path))
            except Conflict:
                conflicts.append(path)
        if conflicts:
            raise UsageError(
                f"You and the run changed the same lines of {listed(conflicts)}, so nothing was applied. "
                "Use `apply --reset` to take the run's version and keep a copy of yours, or `apply --branch NAME`."
            )
        plan = {path: file for path, file in merged.items() if file != mine[path]}
        _check_not_blocked(project, plan)
        written = trees.update(result, merged, merged.__getitem__)
        _write_all(project, plan)
        _note_applied(trees, result, written)
    return sorted(map(printable, plan))


def reset_folder(
    project: Path, trees: Trees, current: str, result: str, backup: Path, edit: Sequence[str]
) -> list[str]:
    """Turn the editable files from `current` into `result`, first saving under `backup` each that this replaces."""
    plan = {
        path: new and trees.load(new) for path, _, new in trees.changes(current, result) if edit_matcher(edit)(path)
    }
    with writing(project):
        _check_not_blocked(project, plan)
        for path in plan:
            if _users_file(project, path):
                (backup / path).parent.mkdir(parents=True, exist_ok=True)
                if os.path.lexists(backup / path):
                    raise UsageError(f"{backup} already holds a saved {printable(path)}. Move it away first.")
                shutil.copy2(project / path, backup / path, follow_symlinks=False)
        _write_all(project, plan)
        _note_applied(trees, result, result)
    return sorted(map(printable, plan))


def _note_applied(trees: Trees, result: str, written: str) -> None:
    draft = trees.path / f"{_APPLIED}.draft"
    draft.write_text(f"{result} {written}\n")
    draft.replace(trees.path / _APPLIED)


def _origin(mine: File | None, base: File | None, applied: File | None, written: File | None) -> File | None:
    """The version that the user's file descends from: the last one applied, unless they have undone that."""
    if mine in (applied, written):
        return applied
    if mine and base and applied:
        return min(base, applied, key=lambda version: distance(version.data, mine.data))
    return base if mine == base else base or applied


def _users_file(project: Path, path: str) -> File | None:
    """The whole file; None if one of its parent folders is a link or is missing."""
    reachable = all(is_folder(project / parent) for parent in parents(path))
    return read_file(project / path, sys.maxsize) if reachable else None


def _check_not_blocked(project: Path, plan: Mapping[str, File | None]) -> None:
    """Refuse if a file of the user's is at the path of a new file, or of a folder that a new file needs."""
    for path in filter(plan.get, plan):
        place = project / path
        others = [parent for parent in parents(path) if not is_folder(project / parent)]
        if is_folder(place):
            others += [str(inner.relative_to(project)) for inner in place.rglob("*") if not is_folder(inner)]
        if blocking := [other for other in others if other not in plan and os.path.lexists(project / other)]:
            raise UsageError(f"{listed(blocking)} is in the way of {printable(path)}, so nothing was applied. Move it.")


def _write_all(project: Path, plan: Mapping[str, File | None]) -> None:
    """Write all files or none. They are first written to a temporary folder, and then renamed into place."""
    if not plan:
        return
    with tempfile.TemporaryDirectory(prefix=".autoresearch-apply-", dir=project) as folder, ExitStack() as undo:
        staged = {path: Path(folder, str(number)) for number, path in enumerate(plan)}
        for path, file in plan.items():
            if file:
                _stage(file, staged[path], project / path)

        for path in sorted(plan, key=lambda path: plan[path] is not None):  # removals first: they may make room
            place, saved = project / path, staged[path].with_suffix(".saved")
            if plan[path] and not is_folder(place) and os.path.lexists(place):
                undo.callback(saved.replace, place)  # the file is replaced in one step, so it is never missing
            elif os.path.lexists(place):
                place.rename(saved)
                undo.callback(saved.rename, place)
            if plan[path]:
                _put(staged[path], place, undo, is_new=not os.path.lexists(place))
        undo.pop_all()

    for path in plan:
        with suppress(OSError):  # as git does, drop the folders that are now empty
            for parent in parents(path):
                (project / parent).rmdir()


def _stage(file: File, draft: Path, place: Path) -> None:
    create_file(draft, file)
    if os.path.lexists(place) and not is_folder(place):
        shutil.copy2(place, draft.with_suffix(".saved"), follow_symlinks=False)
    if file.mode != LINK and place.is_file() and not place.is_symlink():
        _copy_permissions(draft, place.stat(), executable=file.mode == EXECUTABLE)
    if file.mode != LINK:
        with draft.open("rb") as handle:
            os.fsync(handle.fileno())


def _copy_permissions(draft: Path, was: os.stat_result, *, executable: bool) -> None:
    mode = stat.S_IMODE(was.st_mode)
    if executable != bool(mode & stat.S_IXUSR):
        mode = mode | (mode & 0o444) >> 2 if executable else mode & ~0o111
    with suppress(PermissionError):  # only root may change a file's owner
        os.chown(draft, was.st_uid, was.st_gid)
    draft.chmod(mode)


def _put(draft: Path, place: Path, undo: ExitStack, *, is_new: bool) -> None:
    for parent in reversed(place.parents):
        if not parent.exists():
            parent.mkdir()
            undo.callback(parent.rmdir)
    draft.replace(place)
    if is_new:
        undo.callback(place.unlink)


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

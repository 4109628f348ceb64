"""Putting a result in the user's folder: the only code that writes there."""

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
from autoresearch.project.merge import distance
from autoresearch.project.paths import edit_matcher, listed, parents, printable
from autoresearch.project.trees import Conflict, Trees, merge_files

_APPLIED = "applied"  # a file in the store: the last result applied, and the merged tree that was written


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

"""The user's folder as a tree. Nothing here writes to the folder."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from autoresearch.config.schema import Task
from autoresearch.errors import UsageError
from autoresearch.journal.folder import HOME
from autoresearch.journal.records import Snapshot
from autoresearch.project.edit_filter import EditFilter
from autoresearch.project.files import LINK, File, read_file, real
from autoresearch.project.hidden import find_hidden, secrets_in
from autoresearch.project.objects import EMPTY
from autoresearch.project.paths import edit_matcher, leads_out, listed, parents, printable, stems, within
from autoresearch.project.survey import Inventory, survey
from autoresearch.project.trees import Trees

MAX_RULES = 1_000  # of each kind: every input, hidden path and secret is a rule for the sandbox


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"Cannot read {printable(str(error.filename))}: {error.strerror}.") from None


@_reading()
def take_snapshot(project: Path, task: Task, trees: Trees, shown: Sequence[str] = ()) -> Snapshot:
    """`shown` is `sandbox.read`: a path of the project that it names becomes an input, even an output or a secret."""
    project = project.resolve()
    hidden = find_hidden(project, task.hidden)
    found = survey(project, task, hidden)
    _check_edit(task, found, hidden)
    for name in shown:
        _add_input(project, os.path.relpath(project / name, project), found, hidden)
    return Snapshot(
        inputs=_checked_paths("ignored or large", found.inputs),
        hidden=_checked_paths("hidden", hidden + found.hidden),
        secrets=_checked_paths("secret", found.secrets),
        outputs=tuple(sorted(path for path in found.outputs if printable(path) == path)),
        tree=trees.update(EMPTY, found.files, lambda path: _read(project, path)),
    )


@_reading()
def folder_edit(project: Path, task: Task, trees: Trees, snapshot: Snapshot) -> str:
    """The tree of the user's folder now: the snapshot's files as they stand, and any new editable ones."""
    project = project.resolve()
    may_edit, edit_filter = edit_matcher(task.edit), EditFilter(snapshot, task.edit, task.cache)
    settings = {path for path in ("autoresearch.toml", os.path.normpath(task.brief)) if not may_edit(path)}
    known = {path: entry for path, _, entry in trees.changes(EMPTY, snapshot.tree) if entry}
    folders = {parent for path in known for parent in parents(path)}
    linked = {folder for folder in folders if (project / folder).is_symlink()}

    files: dict[str, File | None] = {}
    for path in known.keys() - settings:
        before, now = trees.load(known[path]), None if within(path, linked) else _read(project, path)
        if now != before and not edit_filter.is_byproduct(path, before):
            files[path] = now
    for path in survey(project, task, find_hidden(project, task.hidden)).files.keys() - known.keys():
        in_reach = all(parent in folders or edit_filter.accepts_folder(project, parent) for parent in parents(path))
        may_be_new = in_reach and edit_filter.accepts_name(path)
        if may_be_new and edit_filter.accepts_content(path, now := _read(project, path)):
            files[path] = now
    return trees.update(snapshot.tree, files, files.__getitem__)


def _read(project: Path, path: str) -> File | None:
    """A file of the user's. A link that leads back into the project is made relative, so that it works in a copy."""
    place = project / path
    file = read_file(place)
    if file and file.mode == LINK and leads_out(path, os.fsdecode(file.data)):
        target = real(place)
        if target.is_relative_to(project):
            return File(LINK, os.fsencode(os.path.relpath(target, place.parent)))
    return file


def _add_input(project: Path, path: str, found: Inventory, hidden: list[str]) -> None:
    is_code = any(within(file, [path]) for file in found.files)
    if is_code or within(path, [".", "..", HOME, *hidden]) or not (project / path).exists():
        return
    found.secrets = [each for each in found.secrets if each != path]
    if not within(path, found.inputs):
        found.inputs = [*(each for each in found.inputs if not within(each, [path])), path]
        found.outputs = [each for each in found.outputs if not within(each, [path])]
        found.secrets += secrets_in(project, path)


def _check_edit(task: Task, found: Inventory, hidden: list[str]) -> None:
    if both := sorted(path for path in stems(task.edit) if within(path, hidden)):
        raise UsageError(f"{listed(both)} is in both task.edit and task.hidden. Take it out of one.")
    if not any(map(edit_matcher(task.edit), found.files)):
        sources = sorted(found.files, key=lambda path: (path.startswith("."), path.count("/"), path))
        raise UsageError(
            f"task.edit matches no file that can be edited: {', '.join(task.edit)}. "
            f"Paths start at the project's folder, which has {listed(sources) or 'no files'}."
        )


def _checked_paths(kind: str, paths: list[str]) -> tuple[str, ...]:
    if len(paths) > MAX_RULES:
        raise UsageError(
            f"The project has {len(paths):,} separate {kind} paths ({listed(paths)}), and the limit is {MAX_RULES:,}. "
            "Move them into a folder of their own, which counts as one."
        )
    if odd := [path for path in paths if printable(path) != path]:
        raise UsageError(
            f"The name of this {kind} path is not UTF-8, so it cannot be recorded: {listed(odd)}. Rename it."
        )
    return tuple(sorted(set(paths)))

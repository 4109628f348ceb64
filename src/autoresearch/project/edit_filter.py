"""Tells the files of an edit from those that running the code left behind."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from autoresearch.errors import UsageError
from autoresearch.journal.records import Snapshot
from autoresearch.project import paths
from autoresearch.project.files import File, is_environment

_BUILD_MARKS = ("CMakeCache.txt", "CACHEDIR.TAG", "build.ninja")


class EditFilter:
    def __init__(
        self, snapshot: Snapshot, edit: Sequence[str], cache: Sequence[str], ignored: Sequence[str] = ()
    ) -> None:
        self._is_ignored = paths.matcher([rule for rule in ignored if _is_valid(rule)])
        self._may_edit = paths.edit_matcher(edit)
        self._is_cached = paths.matcher(cache)
        self._named = paths.stems(edit)
        self._edit_folders = self._named.union(*map(paths.parents, self._named))
        self._claimed = {*snapshot.inputs, *snapshot.hidden, *snapshot.secrets}
        self._outputs = {path for path in snapshot.outputs if self._is_excluded(f"{path}/")} - self._edit_folders

    def is_unclaimed(self, path: str) -> bool:
        """Whether the path belongs to no input, hidden path, secret, output or cache."""
        return not (paths.within(path, self._claimed) or paths.within(path, self._outputs) or self._is_cached(path))

    def accepts_folder(self, root: Path, folder: str) -> bool:
        """Whether a new folder may hold files of the edit."""
        is_built = is_environment(root / folder) or any((root / folder / mark).exists() for mark in _BUILD_MARKS)
        # Inside a folder that `edit` names, a name such as `build` or `drop_out` is as likely to be a package's.
        unwanted = is_built or self._is_excluded(f"{folder}/", by_name=not paths.within(folder, self._named))
        return self.is_unclaimed(folder) and (folder in self._edit_folders or not unwanted)

    def accepts_name(self, path: str) -> bool:
        folders = (folder for folder in paths.parents(path) if folder not in self._edit_folders)
        in_output = not paths.is_source(path) and any(paths.is_output(f"{folder}/") for folder in folders)
        is_unwanted = self._is_excluded(path) or in_output
        return self._may_edit(path) and self.is_unclaimed(path) and (path in self._named or not is_unwanted)

    def covers(self, path: str) -> bool:
        """Whether `edit` matches it, and no tool or setting has a claim on it."""
        return self._may_edit(path) and self.is_unclaimed(path) and not paths.is_tool_metadata(path)

    def accepts_content(self, path: str, file: File | None) -> bool:
        """A binary file is taken for a program's output, unless `edit` names it."""
        return file is not None and (path in self._named or not file.is_binary)

    def is_byproduct(self, path: str, before: File) -> bool:
        """Whether a file of the tree is one that running the code rewrites, such as a log or a binary."""
        in_output = paths.is_output(path) or any(paths.is_output(f"{parent}/") for parent in paths.parents(path))
        return before.is_compiled or (in_output and not paths.is_source(path) and not self._may_edit(path))

    def _is_excluded(self, path: str, *, by_name: bool = True) -> bool:
        kinds = (paths.is_tool_metadata, paths.is_product, paths.is_secret, self._is_cached, self._is_ignored)
        return any(matches(path) for matches in kinds) or (by_name and paths.is_output(path))


@lru_cache(4096)
def _is_valid(rule: str) -> bool:
    """Git passes over a rule that it cannot read."""
    try:
        paths.matcher([rule])
    except UsageError:
        return False
    return True

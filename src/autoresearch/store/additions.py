"""Which new files are part of an edit, and which are only what running the code left beside it."""

from collections.abc import Sequence
from pathlib import Path

from autoresearch.model.records import Snapshot
from autoresearch.rules.paths import (
    edit_matcher,
    is_litter,
    is_output,
    is_product,
    is_secret,
    is_source,
    matcher,
    parents,
    stems,
    within,
)
from autoresearch.store.files import File, is_environment


class Additions:
    def __init__(self, snapshot: Snapshot, edit: Sequence[str], cache: Sequence[str]) -> None:
        self._may_edit = edit_matcher(edit)
        self._is_cached = matcher(cache)
        self._named = stems(edit)
        self._routes = self._named.union(*map(parents, self._named))
        self._taken = {*snapshot.inputs, *snapshot.hidden, *snapshot.secrets}
        self._outputs = {path for path in snapshot.outputs if self._is_written(f"{path}/")} - self._routes

    def is_free(self, path: str) -> bool:
        """Whether the path belongs to no input, hidden path, secret, output or cache."""
        return not (within(path, self._taken) or within(path, self._outputs) or self._is_cached(path))

    def may_hold(self, root: Path, folder: str) -> bool:
        """Whether a new folder is worth a look."""
        unwanted = self._is_written(f"{folder}/") or is_environment(root / folder)
        return self.is_free(folder) and (folder in self._routes or not unwanted)

    def may_be(self, path: str) -> bool:
        """Judges a new file by its name alone."""
        return self._may_edit(path) and self.is_free(path) and (path in self._named or not self._is_written(path))

    def accepts(self, path: str, file: File | None) -> bool:
        """Then by its content: agents write text, and programs write checkpoints and binaries."""
        return file is not None and (path in self._named or not file.is_binary)

    def is_byproduct(self, path: str, before: File) -> bool:
        """Whether a file of the tree is one that running the code rewrites, such as a log or a binary."""
        in_output = is_output(path) or any(is_output(f"{parent}/") for parent in parents(path))
        return before.is_compiled or (in_output and not is_source(path) and not self._may_edit(path))

    def _is_written(self, path: str) -> bool:
        return is_litter(path) or is_product(path) or is_output(path) or is_secret(path) or self._is_cached(path)

"""What a model's tools can reach: the copy, the project's inputs, the notes and the history, less what is hidden."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path

from autoresearch.agents.base import Request
from autoresearch.project.files import real
from autoresearch.project.paths import edit_matcher

PAGE_CHARS = 40_000
LINE_CHARS = 2_000
MAX_FILE_BYTES = 20_000_000
MAX_LISTED = 300
MAX_HITS = 100
SEARCH_SECONDS = 10.0


class ToolError(Exception):
    """A tool cannot do what it was asked. The message goes back to the model."""


class ProjectFiles:
    def __init__(self, request: Request) -> None:
        self._policy = request.policy
        self._folder = real(request.folder)
        self._edit, self._variables = request.edit, request.folders
        self._notes = request.notes and real(request.notes)
        self._roots = [self._folder, *(real(Path(folder)) for folder in request.folders.values())]

    def read(self, path: str, line: int) -> str:
        """A page of a text file from this line on, or the names in a folder."""
        resolved = self._readable(path)
        if resolved.is_dir():
            names = [name.name + "/" * child.is_dir() for name, child in islice(self._children(path), MAX_LISTED + 1)]
            return _listing(names, MAX_LISTED) or "The folder is empty."
        page, size = [], 0
        for number, text in islice(enumerate(_lines(resolved), 1), line - 1, None):
            if size > PAGE_CHARS:
                page.append(f"[More from line {number}.]")
                break
            page.append(text if len(text) <= LINE_CHARS else f"{text[:LINE_CHARS]}[...]")
            size += len(page[-1]) + 1
        return "\n".join(page) or "There is nothing from that line on."

    def search(self, text: str, path: str) -> str:
        """The lines that hold this text. The match is literal: a regular expression could stall the harness."""
        hits: list[str] = []
        wanted, deadline = text.casefold(), time.monotonic() + SEARCH_SECONDS
        for name, resolved in self._walk(Path(path), self._readable(path)):
            with suppress(ToolError, OSError):
                lines = enumerate(_lines(resolved), 1)
                found = (f"{name}:{number}: {line[:200]}" for number, line in lines if wanted in line.casefold())
                hits += islice(found, MAX_HITS + 1)
            if len(hits) > MAX_HITS:
                break
            if time.monotonic() > deadline:
                hits.append("[Stopped for time. Search a smaller folder.]")
                break
        return _listing(hits, MAX_HITS) or "No line holds that text."

    def writable(self, path: str) -> Path:
        """The file that a write to this path would change, if that is allowed."""
        resolved = real(self._located(path))
        in_copy = resolved.is_relative_to(self._folder)
        is_editable = in_copy and edit_matcher(self._edit)(str(resolved.relative_to(self._folder)))
        if not (is_editable or (self._notes and resolved.is_relative_to(self._notes))):
            raise ToolError(f"{path} may not be changed. You may change: {', '.join(self._edit)}")
        if resolved.exists() and not (resolved.is_file() and resolved.stat().st_size <= MAX_FILE_BYTES):
            raise ToolError(f"{path} is not a plain file of at most {MAX_FILE_BYTES // 10**6} MB.")
        return resolved

    def _located(self, path: str | Path) -> Path:
        """A path may start with the variable for the notes or for the history."""
        first, _, rest = str(path).partition("/")
        folder = self._variables.get(first.strip("${}")) if first.startswith("$") else None
        return Path(folder, rest) if folder else self._folder / path

    def _readable(self, path: str | Path) -> Path:
        name = Path(os.path.relpath(self._located(path), self._folder))
        # The copy's links to inputs may lead somewhere that exists only inside the sandbox.
        is_input = not self._inputs.keys().isdisjoint((name, *name.parents))
        resolved = real((self._policy.project if is_input else self._folder) / name)
        lineage = (resolved, *resolved.parents)
        if root := next((root for root in self._roots if root in lineage), None):
            allowed, lineage = True, lineage[: lineage.index(root)]
        else:
            allowed = not set(self._inputs.values()).isdisjoint(lineage)
        # Forbidden, missing and hidden paths get the same answer, so that it does not reveal which hidden files exist.
        if not allowed or not resolved.exists() or any(_identity(each) in self._hidden for each in lineage):
            raise ToolError(f"There is no {path} in the project.")
        return resolved

    def _children(self, path: str | Path) -> Iterator[tuple[Path, Path]]:
        for name in sorted(child.name for child in self._readable(path).iterdir()):
            try:
                resolved = self._readable(Path(path, name))
            except (ToolError, OSError):
                continue
            yield Path(path, name), resolved

    def _walk(self, path: Path, resolved: Path) -> Iterator[tuple[Path, Path]]:
        """This and everything below it. Links are not followed, so data sets are searched only when named."""
        yield path, resolved
        if resolved.is_dir() and os.access(resolved, os.R_OK):
            for name, child in self._children(path):
                if child == resolved / name.name:
                    yield from self._walk(name, child)

    @cached_property
    def _inputs(self) -> dict[Path, Path]:
        return {path.relative_to(self._policy.project): real(path) for path in self._policy.inputs}

    @cached_property
    def _hidden(self) -> set[tuple[int, int]]:
        return {_identity(path) for path in self._policy.hidden if os.access(path, os.F_OK)}


def _identity(path: Path) -> tuple[int, int]:
    """The same for every name of a file: through a hard link, or in other letter case where that is ignored."""
    status = path.stat()
    return status.st_dev, status.st_ino


def _lines(path: Path) -> list[str]:
    if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES or b"\0" in (data := path.read_bytes()):
        raise ToolError(f"{path.name} is not a text file of at most {MAX_FILE_BYTES // 10**6} MB.")
    return [line.decode("utf-8-sig", errors="replace") for line in data.splitlines()]


def _listing(lines: list[str], limit: int) -> str:
    return "\n".join(lines[:limit] + ["[There are more.]"] * (len(lines) > limit))

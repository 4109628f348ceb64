"""What .gitignore files say, with or without a repository around them."""

import os
from codecs import BOM_UTF8
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pathspec import GitIgnoreSpec
from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern


@dataclass(frozen=True)
class Ignores:
    """The rules in force in one folder: each file's folder and patterns, the one that wins first."""

    rules: tuple[tuple[str, GitIgnoreSpec], ...] = ()

    @classmethod
    def above(cls, project: Path) -> Self:
        """The rules that a repository's outer folders bring. One that ignores the whole project has no say in it."""
        ignores = cls()
        top = next((folder for folder in (project, *project.parents) if os.path.lexists(folder / ".git")), project)
        for folder in reversed(project.parents[: len(project.parts) - len(top.parts)]):
            ignores = ignores.inside(folder)
            if ignores.match(f"{folder / project.relative_to(folder).parts[0]}/"):
                return cls()
        return ignores

    def inside(self, folder: Path) -> Self:
        rules = self.rules
        if os.path.lexists(folder / ".git"):  # a repository starts afresh
            rules = _read(folder, ".git/info/exclude")
        return type(self)(_read(folder, ".gitignore") + rules)

    def match(self, path: str) -> bool:
        """For an absolute path, with a `/` at the end of a folder's."""
        for folder, spec in self.rules:
            if (verdict := spec.check_file(path.removeprefix(folder)).include) is not None:
                return verdict
        return False


def _read(folder: Path, name: str) -> tuple[tuple[str, GitIgnoreSpec], ...]:
    if not (folder / name).is_file():
        return ()
    patterns: list[GitIgnoreSpecPattern] = []
    for line in (folder / name).read_bytes().removeprefix(BOM_UTF8).splitlines():
        with suppress(ValueError):  # git skips a malformed line too
            patterns.append(GitIgnoreSpecPattern(os.fsdecode(line)))
    return ((f"{folder}/", GitIgnoreSpec(patterns)),)

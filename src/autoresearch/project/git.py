"""The user's own repository, through the git program, which knows every format that it may be in."""

import os
import subprocess
from codecs import BOM_UTF8
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pathspec import GitIgnoreSpec
from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from autoresearch.errors import UsageError

# No hook or monitor of the user's runs, and no second index file is written.
_SETTINGS = ("core.hooksPath=/dev/null", "core.fsmonitor=false", "core.splitIndex=false")
# Set when we are started from a hook or an alias; they would point git at another repository.
_LOCATIONS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")


@dataclass(frozen=True)
class IgnoreRules:
    """The ignore rules that apply in one folder: each ignore file's folder and patterns, highest priority first."""

    rules: tuple[tuple[str, GitIgnoreSpec], ...] = ()

    @classmethod
    def above(cls, project: Path) -> Self:
        """The rules from the repository's folders above the project; none if they ignore the project itself."""
        ignores = cls()
        top = next((folder for folder in (project, *project.parents) if os.path.lexists(folder / ".git")), project)
        for folder in reversed(project.parents[: len(project.parts) - len(top.parts)]):
            ignores = ignores.inside(folder)
            if ignores.match(f"{folder / project.relative_to(folder).parts[0]}/"):
                return cls()
        return ignores

    def inside(self, folder: Path) -> Self:
        rules = self.rules
        if os.path.lexists(folder / ".git"):  # outer rules do not apply inside another repository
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


class GitFailed(UsageError):
    """Git refused, or is not installed."""


def git(folder: Path, *arguments: str, input: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
    settings = [word for setting in _SETTINGS for word in ("-c", setting)]
    inherited = {name: value for name, value in os.environ.items() if name not in _LOCATIONS}
    try:
        done = subprocess.run(
            ["git", "--no-optional-locks", "--literal-pathspecs", *settings, *arguments],
            cwd=folder,
            input=input,
            env={**inherited, **(env or {})},
            capture_output=True,
        )
    except FileNotFoundError:
        raise GitFailed("This needs the git program. Install it.") from None
    if done.returncode:
        raise GitFailed(f"git {arguments[0]} failed: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout


def split_paths(output: bytes) -> list[str]:
    """The paths that a command printed with `-z`."""
    return os.fsdecode(output).split("\0")[:-1]


def tracked_files(folder: Path) -> list[str]:
    """What the index holds under this folder; nothing where there is no repository that git will open."""
    try:
        return split_paths(git(folder, "ls-files", "-z"))
    except GitFailed:
        return []

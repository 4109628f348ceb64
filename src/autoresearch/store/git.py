"""The user's own repository, through the git program, which knows every format that it may be in."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from autoresearch.model.errors import UsageError

# No hook or monitor of the user's runs, and no second index file is written.
_SETTINGS = ("core.hooksPath=/dev/null", "core.fsmonitor=false", "core.splitIndex=false")
# Set when we are started from a hook or an alias; they would point git at another repository.
_LOCATIONS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")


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

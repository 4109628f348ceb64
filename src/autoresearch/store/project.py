"""The files that a user writes for us: the config and the brief."""

import tomllib
from pathlib import Path
from typing import Any

from autoresearch.model.config import Task
from autoresearch.model.errors import UsageError
from autoresearch.model.settings import flatten

CONFIG = "autoresearch.toml"
MAX_BYTES = 1_000_000


def read_settings(project: Path) -> dict[str, Any] | None:
    """The config file's keys; None if there is no file."""
    if not (project / CONFIG).is_file():
        return None
    try:
        return flatten(tomllib.loads(_read_text(project / CONFIG)))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(
            f"{CONFIG} is not valid TOML: {error}. Text needs straight quotes, and 'single' ones if it has backslashes."
        ) from None


def read_brief(project: Path, task: Task) -> str:
    named = project / task.brief
    for path in (named, *(each for each in named.parent.glob("*") if each.name.lower() == named.name.lower())):
        if path.is_file():
            return _read_text(path)
    if task.brief != Task.model_fields["brief"].default:
        raise UsageError(f"task.brief names {task.brief}, and there is no such file.")
    return ""


def _read_text(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise UsageError(f"{path.name} is over the limit of {MAX_BYTES:,} bytes.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"{path.name} is not UTF-8 text. Save it as UTF-8.") from None

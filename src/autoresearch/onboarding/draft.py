"""The config that `init` builds, and the reading and writing of files that it needs."""

import ast
import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomli_w

from autoresearch.errors import UsageError

_COMMENTS = {
    "task.run": "runs in a scratch copy of this folder",
    "task.edit": "all that an agent may change, as in .gitignore",
    "task.metric": "a name that the command reports, or @wall for its time",
    "task.metric_file": "where the command writes its results",
    "task.budget": "told to the command, in seconds, as AUTORESEARCH_BUDGET",
    "task.timeout": "an evaluation is stopped after this long",
    "task.setup": "once, in this folder, with the network",
    "task.build": "before each evaluation, outside the budget",
    "task.checks": "must exit 0 for an edit to be kept",
    "task.score": "a trusted scorer; then the only source of the metric",
    "task.curve": "what the command prints as it goes",
    "task.cache": "kept between evaluations",
    "task.brief": "your instructions to the agent",
    "agent.backend": "claude, api, command, or tuner (free)",
    "limits.cost": "US dollars",
    "sandbox.read": "outside this folder, and needed by the command",
}
# Shown commented out, unless they are set.
_SUGGESTIONS: dict[str, Any] = {
    "task.budget": "5m",
    "task.build": "make",
    "task.checks": "pytest -q",
    "task.score": "python score.py",
    "agent.backend": "claude",
    "limits.iterations": 20,
    "limits.cost": 10,
}
_ORDER = ["task.run", "task.edit", "task.metric", "task.goal"]


@dataclass
class Draft:
    origin: str = "this project"
    settings: dict[str, Any] = field(default_factory=dict)  # by dotted name, such as "task.run"
    files: dict[str, str] = field(default_factory=dict)  # to write beside the config
    remarks: list[str] = field(default_factory=list)

    def toml(self) -> str:
        sections: dict[str, list[str]] = {}
        for key in dict.fromkeys([*_ORDER, *self.settings, *_SUGGESTIONS]):
            section, name = key.split(".")
            is_set = key in self.settings
            line = f"{'' if is_set else '# '}{name} = {toml_value((_SUGGESTIONS | self.settings)[key])}"
            sections.setdefault(section, []).append(f"{line:32}  # {_COMMENTS[key]}" if key in _COMMENTS else line)
        blocks = ["\n".join([f"[{section}]", *lines]) for section, lines in sections.items()]
        return "\n\n".join([f"# Written by `autoresearch init` for {self.origin}.", *blocks]) + "\n"


def read(path: Path) -> str:
    """A file's text, to look for clues in; empty if there is no such file."""
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None


def parse_python(path: Path) -> ast.Module:
    """A script's syntax, to look for clues in; empty if this Python cannot parse it."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(read(path))
    except (SyntaxError, ValueError, RecursionError):
        return ast.Module([], [])


def toml_value(value: str | int | list[str]) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(toml_value, value))}]"
    return tomli_w.dumps({"key": value}).removeprefix("key = ").removesuffix("\n")


def refuse_to_replace(folder: Path, *names: str) -> None:
    if taken := ", ".join(str(folder / name) for name in names if os.path.lexists(folder / name)):
        raise UsageError(f"Nothing was written, since it would replace {taken}. Move that, or use another folder.")


def write_new(folder: Path, files: Mapping[str, bytes]) -> list[Path]:
    """Write all of the files, or none if any of them exists."""
    refuse_to_replace(folder, *files)
    try:
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with (folder / name).open("xb") as file:
                file.write(content)
    except OSError as error:
        raise UsageError(f"Cannot write {error.filename}: {error.strerror}. Use another folder.") from None
    return [folder / name for name in files]

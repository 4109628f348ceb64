"""Reads the config file and the brief, and merges layers of settings such as {"limits.cost": 5} into a Config."""

import difflib
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_type_hints

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from autoresearch.config.presets import PRESETS
from autoresearch.config.schema import Config, Rung, Task
from autoresearch.errors import UsageError
from autoresearch.masking import MASK, is_same_but_for_masks

Settings = Mapping[str, Any]

FLAGS = {"task.run": "--command", "task.edit": "--edit", "task.metric": "--metric", "task.goal": "--goal"}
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


def flatten(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for key, value in table.items():
        flat.update(flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {prefix + key: value})
    return flat


def parse_setting(text: str) -> tuple[str, Any]:
    """`section.key=value`, where the value is TOML or else bare text."""
    key, equals, written = (part.strip() for part in text.partition("="))
    if not equals or "." not in key:
        raise UsageError(f'--set takes section.key=value, such as limits.cost=5; got "{text}".')
    try:
        value = tomllib.loads(f"value = {written}")["value"]
    except tomllib.TOMLDecodeError:
        return key, written
    is_text = _known_keys().get(key) in (str, str | None)  # so that `task.checks=true` is the command `true`
    return key, written if is_text and not isinstance(value, str) else value


def preset(name: str | None) -> Settings:
    if name is not None and name not in PRESETS:
        raise UsageError(f'There is no preset "{name}". The presets: {", ".join(PRESETS)}.')
    return PRESETS[name] if name else {}


def resolve(*layers: Settings) -> Config:
    """Later layers win."""
    merged: dict[str, Any] = {"task": {}}
    for layer in layers:
        for key, value in flatten(layer).items():
            *parents, name = key.split(".")
            table = merged
            for parent in parents:
                if not isinstance(table.get(parent), dict):
                    table[parent] = {}
                table = table[parent]
            table[name] = value
    try:
        return Config.model_validate(merged)
    except ValidationError as error:
        # A list whose only item is invalid is also reported as too short, which would mislead.
        problems = [each for each in error.errors() if each["type"] != "too_short" or not each["input"]]
        problems.sort(key=lambda each: each["type"] == "missing")  # last, since a misspelled key is often the cause
        raise UsageError("\n".join(_explain(problem) for problem in problems)) from None


def revise(config: Config, old_file: Settings, new_file: Settings, overrides: Settings) -> Config:
    """A stored run's config, with what has changed in its file since, and then the overrides."""
    stored = flatten(config.model_dump(mode="json"))
    kept = {key: value for key, value in stored.items() if key in new_file or key not in old_file}
    edited = {key: value for key, value in new_file.items() if old_file.get(key) != value}
    revised = resolve(kept, edited, overrides)
    if lost := [key for key, value in flatten(revised.model_dump(mode="json")).items() if MASK.search(str(value))]:
        raise UsageError(
            f"{', '.join(lost)} held a secret, which is not stored. Give it again, with --set or in {CONFIG}."
        )
    before, after = _measurement_settings(config), _measurement_settings(revised)
    if changed := [key for key in before if not is_same_but_for_masks(before[key], after[key])]:
        raise UsageError(
            f"{', '.join(changed)} cannot change within a run: new values would not compare with the old ones. "
            "Undo that change, or start a new run."
        )
    return revised


def _measurement_settings(config: Config) -> dict[str, Any]:
    """The settings that decide what a value means."""
    task = {f"task.{key}": value for key, value in config.task if key not in ("timeout", "curve", "setup")}
    return task | {"search.jobs": config.search.jobs, "search.cluster": bool(config.search.cluster)}


def _known_keys() -> dict[str, Any]:
    sections = get_type_hints(Config)
    return {
        f"{name}.{key}": hint
        for name in Config.model_fields
        for key, hint in get_type_hints(sections[name]).items()
        if key in sections[name].model_fields
    }


def _explain(problem: ErrorDetails) -> str:
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in problem["loc"])[1:]
    if problem["type"] == "missing":
        return f"{key} is not set. Add it to {CONFIG}" + (f", or pass {FLAGS[key]}." if key in FLAGS else ".")
    if problem["type"] == "extra_forbidden":
        name, known = str(problem["loc"][-1]), list(_known_keys())
        if key.startswith("ladder.rungs"):
            return f"{key} is not a setting. A rung takes: {', '.join(Rung.model_fields)}."
        elsewhere = [each for each in known if each.endswith(f".{name}")]
        close = elsewhere or difflib.get_close_matches(key, [*known, *Config.model_fields], n=1)
        return f"{key} is not a setting." + (f" Did you mean {' or '.join(close)}?" if close else "")
    if problem["type"] == "value_error":
        return f"{key}: {problem['ctx']['error']}."
    wanted = 'should be a list, such as ["a", "b"]' if problem["type"] == "tuple_type" else problem["msg"]
    return f"{key}: {wanted.removeprefix('Input ')}; got {problem['input']!r:.200}."

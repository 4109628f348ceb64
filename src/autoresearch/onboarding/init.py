"""`init`: write a config for the project that is already in a folder."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from autoresearch.config.schema import MEASURED
from autoresearch.config.settings import CONFIG, FLAGS, resolve
from autoresearch.errors import UsageError
from autoresearch.onboarding import commands, karpathy, openevolve, pi
from autoresearch.onboarding.builds import build_settings
from autoresearch.onboarding.draft import Draft, refuse_to_replace, write_new
from autoresearch.onboarding.questions import Dialog, ask_command, ask_rest, implied_goal, parse_answer

_LAYOUTS = (pi.recognize, openevolve.recognize, karpathy.recognize)


class Written(NamedTuple):
    paths: list[Path]
    remarks: list[str]  # what the user should know before a run


def init_project(folder: Path, given: Mapping[str, Any], dialog: Dialog | None) -> Written:
    """Flags win over what the project's files say, and the rest is asked."""
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder. Name your project's folder, or start one with --example.")
    refuse_to_replace(folder, CONFIG)
    project, flags = folder.resolve(), {f"task.{key}": parse_answer(key, value) for key, value in given.items()}
    draft = next(filter(None, (recognize(project) for recognize in _LAYOUTS)), None)
    draft = draft or _around_command(project, flags, dialog)
    settings = draft.settings
    if metric := flags.get("task.metric"):
        _change_metric(settings, str(metric))
    settings |= flags
    if dialog:
        ask_rest(project, settings, dialog)
    elif missing := [flag for key, flag in FLAGS.items() if key not in settings]:
        raise UsageError(f"With no terminal to ask on, pass {', '.join(missing)}. {_hint(project, settings)}")

    resolve(settings)  # never write a config that `run` would refuse
    files = {CONFIG: draft.toml(), **draft.files}
    return Written(write_new(folder, {name: text.encode() for name, text in files.items()}), draft.remarks)


def _around_command(folder: Path, flags: Mapping[str, Any], dialog: Dialog | None) -> Draft:
    """For a project in no known layout, the rest follows from the command."""
    command = flags.get("task.run")
    if command is None:
        command = ask_command(folder, dialog) if dialog else _only_benchmark(folder)
    if command is None:
        return Draft()
    settings = {"task.run": command, **build_settings(folder, command), **commands.tool_settings(folder, command)}
    needs_plugin = "--benchmark-json" in command
    remark = "The command's Python needs pytest-benchmark, and what the project and its tests import."
    return Draft(settings=settings, remarks=[remark] if needs_plugin else [])


def _only_benchmark(folder: Path) -> str | None:
    found = commands.benchmark_commands(folder)
    return found[0] if len(found) == 1 and not commands.training_commands(folder) else None


def _change_metric(settings: dict[str, Any], metric: str) -> None:
    """The goal and the file that were found may have been for another metric."""
    if metric == settings.get("task.metric"):
        return
    had_goal = settings.pop("task.goal", None)
    if (had_goal or metric in MEASURED) and (goal := implied_goal(metric)):
        settings["task.goal"] = goal
    if metric in MEASURED:
        settings.pop("task.metric_file", None)


def _hint(folder: Path, settings: Mapping[str, Any]) -> str:
    if "task.run" in settings and "task.metric" not in settings:
        return f"The metric is a name that `{settings['task.run']}` prints, or @wall for the time that it takes."
    if "task.run" not in settings and (found := commands.likely_commands(folder)):
        return "\n  ".join(["The command may be one of these, in single quotes:", *found])
    return (
        'For example: autoresearch init --command "python train.py" --edit train.py --metric val_loss --goal minimize'
    )

"""What `init` asks on a terminal."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from autoresearch.config.schema import MEASURED, Config, Goal
from autoresearch.config.settings import resolve
from autoresearch.errors import AutoresearchError
from autoresearch.imported.objective import goal_by_name
from autoresearch.journal.records import Measurement
from autoresearch.onboarding.commands import likely_commands
from autoresearch.onboarding.sources import named_script, script_patterns, source_patterns
from autoresearch.text import format_duration, one_line

WALL = "@wall"
_FIRST_RUN = {"task.budget": "1m", "task.timeout": "2m"}  # what is printed by then is offered


class Dialog(Protocol):
    def say(self, text: str) -> None: ...

    def ask(self, question: str, default: str | None) -> str: ...

    def confirm(self, question: str) -> bool: ...

    def run_once(self, folder: Path, config: Config) -> Measurement:
        """Evaluate the project as it stands, confined."""


def parse_answer(key: str, answer: str | list[str]) -> str | list[str]:
    if isinstance(answer, list):
        return answer
    if key == "edit":
        return [pattern.strip() for pattern in answer.split(",") if pattern.strip()]
    if key == "goal":
        return {"max": "maximize", "min": "minimize"}.get(answer.strip().lower()[:3], answer)
    return answer.strip()


def implied_goal(metric: str) -> Goal | None:
    return "minimize" if metric in MEASURED else goal_by_name(metric)


def ask_command(folder: Path, dialog: Dialog) -> str:
    found = likely_commands(folder)
    notes = dict.fromkeys(found if len(found) > 1 else [], "")
    return _choose(dialog, "Which command runs one experiment?", notes, next(iter(found), None))


def ask_rest(folder: Path, settings: dict[str, Any], dialog: Dialog) -> None:
    """Add whatever a task with a command still needs."""
    if "task.edit" not in settings:
        script = named_script(folder, settings["task.run"])
        likely = ", ".join(script_patterns(folder, script) if script else source_patterns(folder))
        answer = dialog.ask("Which files may an agent change (patterns, with commas between)?", likely or None)
        settings["task.edit"] = parse_answer("edit", answer)
    if "task.metric" not in settings:
        printed = _printed(folder, settings, dialog)
        notes = printed | {WALL: "the time that the command takes"}
        settings["task.metric"] = _choose(dialog, "Which metric?", notes, _likeliest([*printed]))
    if "task.goal" not in settings:
        metric = settings["task.metric"]
        answer = "minimize" if metric in MEASURED else dialog.ask("Maximize or minimize it?", implied_goal(metric))
        settings["task.goal"] = parse_answer("goal", answer)


def _printed(folder: Path, settings: Mapping[str, Any], dialog: Dialog) -> dict[str, str]:
    """The values that the command really prints, if the user lets it run."""
    config = resolve(_FIRST_RUN, settings, {"task.metric": WALL, "task.goal": "minimize", "task.checks": None})
    limit = format_duration(config.task.timeout or 0)
    setup = f" `{config.task.setup}` runs first, unconfined." if config.task.setup else ""
    if not dialog.confirm(f"Run it once now, confined and for at most {limit}, to see what it prints?{setup}"):
        return {}
    try:
        result = dialog.run_once(folder, config)
    except AutoresearchError as error:  # the config is still worth writing
        dialog.say(f"It could not be run. {error}")
        return {}
    if result.failure:
        dialog.say(result.reason if result.failure == "overrun" else f"{result.reason}\n{result.tail}".strip())
    printed = {name: result.show(name, value) for name, value in result.metrics.items() if name not in MEASURED}
    if not printed:
        dialog.say("No number was read from its output. It could print one as `name: 0.5`.")
    return printed


def _likeliest(names: Sequence[str]) -> str | None:
    """Of those that are named like a metric: one from validation, then the last printed."""
    return max(filter(goal_by_name, reversed(names)), key=lambda name: "val" in name.lower(), default=None)


def _choose(dialog: Dialog, question: str, notes: Mapping[str, str], default: str | None) -> str:
    """The answer is a choice's number, or any text."""
    choices = {str(place): choice for place, choice in enumerate(notes, 1)}
    for place, choice in choices.items():
        dialog.say(f"{place:>3}  {one_line(choice):24}  {notes[choice]}".rstrip())
    while (answer := dialog.ask(question, default).strip()).isdigit() and answer not in choices:
        dialog.say(f"There is no choice {answer}.")
    return choices.get(answer, answer)

"""Options that several commands share, and the settings that they stand for."""

from typing import Annotated, Any

from typer import Argument, Option

RunName = Annotated[
    str | None, Argument(metavar="[RUN]", help="A run's name or folder; by default the latest.", show_default=False)
]
RunOption = Annotated[str | None, Option("--run", metavar="RUN", help="A run's name or folder; by default the latest.")]
Set = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Any setting, such as task.budget=2m.")]
Preset = Annotated[str | None, Option(metavar="NAME", help="The settings of a published run, such as ratchet.")]
Agent = Annotated[str | None, Option(metavar="BACKEND", help="claude, api, command or tuner.")]
Iterations = Annotated[str | None, Option(metavar="N", help='End after this many in all, or "none".')]
MaxCost = Annotated[str | None, Option(metavar="USD", help='End at this spend in all, or "none".')]
Jobs = Annotated[str | None, Option(metavar="N", help="Evaluations at once.")]
Cluster = Annotated[str | None, Option(metavar="ADDRESS", help="Evaluate on this Dask scheduler's workers.")]
Command = Annotated[str | None, Option(metavar="TEXT", help="The shell command that runs the task.")]
Edit = Annotated[list[str] | None, Option(metavar="PATTERN", help="What an agent may change. Repeat for more.")]
Metric = Annotated[str | None, Option(metavar="NAME", help="The name of the number that the command prints.")]
Goal = Annotated[str | None, Option(metavar="GOAL", help="maximize or minimize.")]

_KEYS = {
    "agent": "agent.backend",
    "iterations": "limits.iterations",
    "max_cost": "limits.cost",
    "jobs": "search.jobs",
    "cluster": "search.cluster",
}


def settings(assignments: list[str] | None, **flags: str | None) -> dict[str, Any]:
    from autoresearch.config.settings import parse_setting

    flagged = [f"{_KEYS[flag]}={value}" for flag, value in flags.items() if value is not None]
    return dict(map(parse_setting, [*flagged, *(assignments or [])]))


def task_keys(command: str | None, edit: list[str] | None, metric: str | None, goal: str | None) -> dict[str, Any]:
    given = {"run": command, "edit": edit, "metric": metric, "goal": goal}
    return {key: value for key, value in given.items() if value}

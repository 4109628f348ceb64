"""Before a first run: `demo`, `init` and `check`."""

import sys
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from autoresearch.cli import options as opt
from autoresearch.cli.running import watch
from autoresearch.errors import CannotConfine, UsageError
from autoresearch.text import one_line, plain

if TYPE_CHECKING:
    from autoresearch.config.schema import Config
    from autoresearch.journal.records import Measurement
    from autoresearch.journal.state import Listener
    from autoresearch.runs.run import Run


def demo() -> None:
    """A free, real run on a bundled task, in a new folder here.

    The tuner improves a small digit classifier. It needs no key and no download.

    \b
    Example:
      autoresearch demo
    """
    from autoresearch.onboarding.examples import lay_out
    from autoresearch.runs.run import start

    names = (f"autoresearch-demo{f'-{number}' if number > 1 else ''}" for number in count(1))
    folder = next(Path(name) for name in names if not Path(name).exists())
    lay_out("digits", folder)

    def run(view: "Listener") -> "Run":
        try:
            return start(folder, name="demo", on_event=view)
        except CannotConfine:
            print("This system cannot confine commands. The demo runs only our own code, so it goes on without.")
            return start(folder, name="demo", on_event=view, settings={"sandbox.enabled": False})

    watch(run)
    print(f"\nThe demo is an ordinary project. To go on with it: cd {folder}")


class _TerminalDialog:
    def say(self, text: str) -> None:
        print(plain(text))

    def ask(self, question: str, default: str | None) -> str:
        return str(typer.prompt(question, default and plain(default)))

    def confirm(self, question: str) -> bool:
        return typer.confirm(question, default=True)

    def run_once(self, folder: Path, config: "Config") -> "Measurement":
        from autoresearch.runs.check import run_once

        return run_once(folder, config)


def init(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="By default, here.", show_default=False)] = Path(),
    example: Annotated[
        str | None, typer.Option(metavar="NAME", help="digits, fashion-mnist, circle-packing or speedup.")
    ] = None,
    command: opt.Command = None,
    edit: opt.Edit = None,
    metric: opt.Metric = None,
    goal: opt.Goal = None,
) -> None:
    """Write a config for this project, or lay out an example.

    It knows the layouts of karpathy/autoresearch, pi-autoresearch and OpenEvolve, common benchmark tools, and
    CMake, Cargo and Make. It never overwrites a file.

    \b
    Examples:
      autoresearch init
      autoresearch init fashion --example fashion-mnist
    """
    import shlex

    from autoresearch.onboarding.examples import lay_out
    from autoresearch.onboarding.init import init_project

    on_terminal = sys.stdin.isatty() and sys.stdout.isatty()
    given = opt.task_keys(command, edit, metric, goal)
    if example and given:
        raise UsageError("An example comes with its own command, files, metric and goal. Leave those flags out.")
    dialog = _TerminalDialog() if on_terminal else None
    paths, remarks = (lay_out(example, folder), []) if example else init_project(folder, given, dialog)
    print(*(f"Wrote {path}" for path in paths), *remarks, sep="\n")
    there = "" if folder.resolve() == Path.cwd() else f"cd {shlex.quote(str(folder))} && "
    print(f"\nNext: {there}autoresearch check, and then autoresearch run")


def check(
    agent: opt.Agent = None,
    preset: opt.Preset = None,
    iterations: opt.Iterations = None,
    max_cost: opt.MaxCost = None,
    jobs: opt.Jobs = None,
    cluster: opt.Cluster = None,
    assignments: opt.Set = None,
    command: opt.Command = None,
    edit: opt.Edit = None,
    metric: opt.Metric = None,
    goal: opt.Goal = None,
) -> None:
    """Try the task and the agent before a run.

    It tries your code first, which needs no key, and then asks each model for one word.

    \b
    Example:
      autoresearch check --set task.budget=20s
    """
    from autoresearch.config import settings
    from autoresearch.reports.terminal.console import Terminal
    from autoresearch.runs.check import check

    def say(kind: str, text: str) -> None:
        style = {"ok": "green", "warning": "yellow"}.get(kind, "dim")
        terminal.print(f"{kind:8}", style=style, end="")
        terminal.print(one_line(text, 2000), soft_wrap=True)

    terminal = Terminal()
    flags = opt.settings(assignments, agent=agent, iterations=iterations, max_cost=max_cost, jobs=jobs, cluster=cluster)
    check(Path.cwd(), {**settings.preset(preset), "task": opt.task_keys(command, edit, metric, goal), **flags}, say)
    print("\nNext: autoresearch run")

"""`run` and `resume`."""

import os
import signal
import stat
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from autoresearch.cli import options as opt

if TYPE_CHECKING:
    from autoresearch.journal.state import Listener
    from autoresearch.runs.run import Run


def run(
    name: Annotated[str | None, Option(metavar="NAME", help="By default the day, such as jan02.")] = None,
    agent: opt.Agent = None,
    preset: opt.Preset = None,
    iterations: opt.Iterations = None,
    max_cost: opt.MaxCost = None,
    jobs: opt.Jobs = None,
    cluster: opt.Cluster = None,
    repeat: Annotated[
        int, Option(min=1, metavar="N", help="Independent runs to compare, each with its own limits.")
    ] = 1,
    manual: Annotated[bool, Option("--manual", help="Measure the baseline, and leave the edits to `try`.")] = False,
    assignments: opt.Set = None,
    command: opt.Command = None,
    edit: opt.Edit = None,
    metric: opt.Metric = None,
    goal: opt.Goal = None,
) -> None:
    """Start a run.

    Your files are not touched: it works on a snapshot of this folder.

    \b
    Examples:
      autoresearch run --iterations 40 --max-cost 5
      autoresearch run --command "python train.py" --edit train.py \\
                       --metric val_loss --goal minimize
    """
    from autoresearch.runs.run import start

    flags = opt.settings(assignments, agent=agent, iterations=iterations, max_cost=max_cost, jobs=jobs, cluster=cluster)
    settings = {"task": opt.task_keys(command, edit, metric, goal), **flags}

    def begin(name: str | None, group: str | None = None) -> "Run":
        return watch(
            lambda view: start(name=name, preset=preset, settings=settings, on_event=view, manual=manual, group=group)
        )

    if repeat == 1:
        begin(name)
        return
    group, names = name or time.strftime("%b%d-%H%M%S").lower(), []
    for number in range(1, repeat + 1):
        names.append(f"{group}-{number}")
        if begin(names[-1], group).state.status != "finished":
            break
    print(f"\nCompare them: autoresearch compare {' '.join(names)}")


def resume(
    run: opt.RunName = None,
    agent: opt.Agent = None,
    iterations: opt.Iterations = None,
    max_cost: opt.MaxCost = None,
    cluster: opt.Cluster = None,
    assignments: opt.Set = None,
) -> None:
    """Go on after a stop, a crash or a limit.

    Changes made to autoresearch.toml since then apply, except to what is measured.

    \b
    Example:
      autoresearch resume --iterations 60
    """
    from autoresearch.runs.run import resume

    settings = opt.settings(assignments, agent=agent, iterations=iterations, max_cost=max_cost, cluster=cluster)
    watch(lambda view: resume(run, settings=settings, on_event=view))


def _leave_terminal(*_: object) -> None:
    """A closed terminal or ssh connection does not end a run. Output to a file goes on."""
    with Path(os.devnull).open("w") as nowhere:
        for descriptor in 1, 2:
            if stat.S_ISCHR(os.fstat(descriptor).st_mode):  # after a hang-up, `isatty` says no
                os.dup2(nowhere.fileno(), descriptor)


def watch(work: Callable[["Listener"], "Run"]) -> "Run":
    """Show a run as it goes, and then how it ended."""
    from autoresearch.reports.terminal.live import LiveView
    from autoresearch.reports.terminal.status import print_result

    signal.signal(signal.SIGHUP, _leave_terminal)
    try:
        with LiveView() as view:
            run = work(view)
    except KeyboardInterrupt:
        print("\nInterrupted. `autoresearch status` shows what there is, and `autoresearch resume` goes on.")
        raise
    print_result(run.folder, run.state)
    return run

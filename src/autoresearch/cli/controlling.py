"""Commands that act on an existing run: `try`, `steer`, `stop`, `apply` and `mcp`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from autoresearch.cli import options as opt
from autoresearch.errors import UsageError, require_extra
from autoresearch.text import one_line, parse_duration


def try_(
    message: Annotated[str | None, Option("--message", "-m", metavar="TEXT", help="The idea behind the edit.")] = None,
    tune: Annotated[bool, Option("--tune", help="Give the tuner a turn on the best code instead.")] = False,
    trial: Annotated[bool, Option("--trial", help="Only run the edit: no verdict, and no iteration used.")] = False,
    budget: Annotated[str | None, Option(metavar="TIME", help="A shorter budget for a trial, such as 20s.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print the verdict as JSON, and nothing else.")] = False,
    run: opt.RunOption = None,
) -> None:
    """Judge the edit now in your folder as the next iteration.

    First open a run on the unedited code, with `run --manual`.

    \b
    Example:
      autoresearch try --trial --budget 20s
      autoresearch try -m "Add a cosine schedule"
    """
    import json

    from autoresearch.reports.terminal.live import LiveView
    from autoresearch.reports.terminal.status import print_trial, print_verdict, trial_answer, verdict
    from autoresearch.runs.run import load

    if tune + trial + bool(message) != 1:
        raise UsageError('Give either the idea behind your edit, as in -m "Add dropout", or --trial, or --tune.')
    if budget and not trial:
        raise UsageError("--budget is only for --trial: an edit is judged on the task's whole budget.")
    loaded = load(run)
    if trial:
        with nullcontext() if as_json else LiveView() as view:
            ran = loaded.trial(_seconds(budget) if budget else None, view)
        if as_json:
            print(json.dumps(trial_answer(loaded.folder, loaded.state, ran), indent=1))
        else:
            print_trial(loaded.folder, loaded.state, ran)
        return
    with nullcontext() if as_json else LiveView() as view:
        iteration = loaded.try_edit(message, view) if message else loaded.try_tuner(view)
    if as_json:
        print(json.dumps(verdict(loaded.state, iteration), indent=1))
    else:
        print_verdict(loaded.state, iteration)


def _seconds(text: str) -> float:
    try:
        return parse_duration(text)
    except ValueError as error:
        raise UsageError(f"--budget: {error}.") from None


def steer(text: Annotated[str, Argument(metavar="TEXT")], run: opt.RunOption = None) -> None:
    """Add a note to every later prompt.

    \b
    Example:
      autoresearch steer "Leave the optimizer alone; try augmentation"
    """
    from autoresearch.runs.run import load

    loaded = load(run)
    loaded.steer(text)
    print(f"Every later prompt of run {loaded.name} will carry your note.")


def stop(run: opt.RunName = None) -> None:
    """End a run after the work in flight.

    A manual run ends with the final measurement.

    \b
    Example:
      autoresearch stop
    """
    from autoresearch.reports.terminal.live import LiveView
    from autoresearch.reports.terminal.status import print_result
    from autoresearch.runs.run import load

    loaded = load(run)
    with LiveView() as view:
        ended = loaded.stop(view)
    if ended:
        print_result(loaded.folder, loaded.state)
    else:
        print(f"Run {loaded.name} will end after the work in flight.")


def apply(
    run: opt.RunName = None,
    branch: Annotated[
        str | None, Option(metavar="NAME", help="Commit to a new git branch; your files stay as they are.")
    ] = None,
    reset: Annotated[
        bool, Option("--reset", help="Replace your editable files with the best, saving the old.")
    ] = False,
) -> None:
    """Put the result in your folder, or on a new git branch.

    It merges with changes that you have made since, and changes nothing if they conflict.

    \b
    Example:
      autoresearch apply --branch faster-training
    """
    from autoresearch.reports.headline import headline
    from autoresearch.runs.run import load

    if branch and reset:
        raise UsageError("Choose either --branch or --reset.")
    loaded = load(run)
    if not reset and not loaded.state.changed:
        print(f"Nothing to apply: no edit in run {loaded.name} beat the baseline.")
        return
    if branch:
        loaded.apply_to_branch(branch)
        print(f"The result is on the new branch {one_line(branch)}.")
    else:
        paths, saved = loaded.reset() if reset else (loaded.apply(), None)
        print("\n".join(f"Changed {one_line(path)}" for path in paths) or "Your folder already has the result.")
        if paths and saved:
            print(f"What was replaced is in {one_line(str(saved), 4000)}")
    print(headline(loaded.state))


def mcp() -> None:
    """Serve `try` and its kin to an outside agent, over MCP.

    \b
    Example, in the project's folder:
      claude mcp add autoresearch -- autoresearch mcp
    """
    require_extra("mcp", "mcp")
    from autoresearch.mcp import serve

    serve(Path.cwd())

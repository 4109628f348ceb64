"""Commands that only look at runs."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

from typer import Argument, Option

from autoresearch.cli import options as opt
from autoresearch.errors import UsageError
from autoresearch.text import plain

if TYPE_CHECKING:
    from autoresearch.journal.state import RunState

ReportFormat = Literal["md", "html", "json", "tsv", "svg"]
CompareFormat = Literal["md", "html", "json"]
_BY_NAME = "By default as the output file is named, or md."
Output = Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Write here, not to standard output.")]
FileMetric = Annotated[str | None, Option(metavar="NAME", help="For a results file: the column to judge by.")]
FileGoal = Annotated[Literal["maximize", "minimize"] | None, Option(help="For a results file: which way is better.")]


def status(
    run: opt.RunName = None,
    prompt: Annotated[bool, Option("--prompt", help="Print what the agent would be told next.")] = False,
) -> None:
    """Where a run stands.

    \b
    Example:
      autoresearch status jan02
    """
    from autoresearch.reports.terminal.status import print_status
    from autoresearch.runs.run import load

    loaded = load(run)
    if prompt:
        print(plain(loaded.prompt()))
    else:
        print_status(loaded.folder, loaded.state)


def show(number: Annotated[int, Argument(metavar="N", help="The iteration.")], run: opt.RunOption = None) -> None:
    """One iteration's reasoning, diff, curve and log.

    \b
    Example:
      autoresearch show 7
    """
    from autoresearch.reports.terminal.status import print_iteration
    from autoresearch.runs.run import load

    loaded = load(run)
    print_iteration(loaded.folder, loaded.state, number)


def report(
    run: opt.RunName = None,
    format: Annotated[ReportFormat | None, Option(help=f"svg is the progress chart. {_BY_NAME}")] = None,
    output: Output = None,
    metric: FileMetric = None,
    goal: FileGoal = None,
) -> None:
    """A report on a run, a karpathy-style results.tsv or a pi-autoresearch log.

    \b
    Example:
      autoresearch report --format html --output report.html
    """
    from autoresearch.reports.formats import render
    from autoresearch.runs.run import load

    format = format or _named_format(output, ReportFormat)
    files = _read_files([run] if run else [], metric, goal)
    _write(render(None, files[run], format) if run in files else load(run).report(format), output)


def compare(
    runs: Annotated[list[str], Argument(metavar="RUN...", help="Runs, groups made by --repeat, or results files.")],
    format: Annotated[CompareFormat | None, Option(help=_BY_NAME)] = None,
    output: Output = None,
    metric: FileMetric = None,
    goal: FileGoal = None,
) -> None:
    """Runs side by side, and whether they differ by more than noise.

    \b
    Example:
      autoresearch compare jan02 jan03
    """
    from autoresearch.reports.compare import compare
    from autoresearch.runs.run import load_group

    files = _read_files(runs, metric, goal)
    found = [[files[run]] if run in files else [each.state for each in load_group(run)] for run in runs]
    _write(compare([each for group in found for each in group], format or _named_format(output, CompareFormat)), output)


def ui(
    run: opt.RunName = None, port: Annotated[int, Option(min=0, max=65535, help="0 picks a free one.")] = 8642
) -> None:
    """A live page of this project's runs, on this machine only.

    \b
    Example:
      autoresearch ui --port 8000
    """
    from autoresearch.reports.web.server import serve
    from autoresearch.runs.run import find_project, load

    folder = load(run).folder if run else None
    serve(folder.project if folder else find_project("."), port, folder)


def _read_files(names: list[str], metric: FileMetric, goal: FileGoal) -> dict[str, "RunState"]:
    """Those of the names that are other tools' results. Not every format has room to say what was left out."""
    from autoresearch.reports.results_tsv import read_results

    files: dict[str, RunState] = {
        name: read_results(Path(name), metric, goal) for name in names if Path(name).is_file()
    }
    if (metric or goal) and not files:
        raise UsageError("--metric and --goal are for a results file, and none was named. A run has its own.")
    for name, state in files.items():
        for note in state.notices:
            print(plain(f"{name}: {note.text}"), file=sys.stderr)
    return files


def _named_format(output: Path | None, formats: Any) -> Any:
    suffix = output.suffix[1:].lower() if output else ""
    return suffix if suffix in get_args(formats) else "md"


def _write(text: str, output: Path | None) -> None:
    data = text.removesuffix("\n").encode() + b"\n"
    if output and (output.is_dir() or not output.parent.is_dir()):
        raise UsageError(f"--output takes a file in a folder that exists; got {output}.")
    if output:
        output.write_bytes(data)
    else:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()

"""Commands that only look at runs."""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from typer import Argument, Option

from autoresearch.cli import options as opt
from autoresearch.errors import UsageError
from autoresearch.text import plain

ReportFormat = Literal["md", "html", "json", "tsv", "svg"]
CompareFormat = Literal["md", "html", "json"]
_BY_NAME = "By default as the output file is named, or md."
Output = Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Write here, not to standard output.")]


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
) -> None:
    """A report on a run, or on a karpathy-style results.tsv.

    \b
    Example:
      autoresearch report --format html --output report.html
    """
    from autoresearch.reports.formats import render_results
    from autoresearch.runs.run import load

    format = format or _named_format(output, ReportFormat)
    _write(render_results(Path(run), format) if run and Path(run).is_file() else load(run).report(format), output)


def compare(
    runs: Annotated[list[str], Argument(metavar="RUN...", help="Runs, groups made by --repeat, or results.tsv files.")],
    format: Annotated[CompareFormat | None, Option(help=_BY_NAME)] = None,
    output: Output = None,
) -> None:
    """Runs side by side, and whether they differ by more than noise.

    \b
    Example:
      autoresearch compare jan02 jan03
    """
    from autoresearch.reports.compare import compare
    from autoresearch.runs.run import load_group

    found = [[Path(run)] if Path(run).is_file() else [each.state for each in load_group(run)] for run in runs]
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

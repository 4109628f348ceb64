"""The `autoresearch` command. Each command imports what it needs when it runs, so that `--help` is instant."""

import signal
import sys
from collections.abc import Callable
from types import FrameType

import typer

from autoresearch.cli import controlling, reading, running, starting
from autoresearch.errors import AutoresearchError
from autoresearch.text import plain

app = typer.Typer(
    help="An agent edits your code, we run each edit on a time budget, and the evidence decides what stays.",
    epilog="To see it work, free: autoresearch demo",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_COMMANDS: dict[str, Callable[..., None]] = {
    "demo": starting.demo,
    "init": starting.init,
    "check": starting.check,
    "run": running.run,
    "resume": running.resume,
    "try": controlling.try_,
    "steer": controlling.steer,
    "stop": controlling.stop,
    "status": reading.status,
    "show": reading.show,
    "report": reading.report,
    "compare": reading.compare,
    "apply": controlling.apply,
    "ui": reading.ui,
    "mcp": controlling.mcp,
}
for name, command in _COMMANDS.items():
    app.command(name)(command)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("autoresearch"))
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(False, "--version", callback=_print_version, is_eager=True, help="Print the version."),
) -> None:
    pass


def main() -> None:
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:  # `nohup` has chosen to ignore a hang-up
            signal.signal(number, _end_at_once)
    try:
        app(prog_name="autoresearch")
    except (AutoresearchError, OSError) as error:  # an OSError is not our bug: a full disk, say, or a locked folder
        print(f"Error: {plain(str(error))}", file=sys.stderr)
        sys.exit(error.exit_status if isinstance(error, AutoresearchError) else 1)


def _end_at_once(number: int, _: FrameType | None) -> None:
    sys.exit(128 + number)

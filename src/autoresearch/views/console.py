"""`status`, `show`, and the last words of a run."""

from dataclasses import replace

from rich.text import Text

from autoresearch.model.errors import UsageError
from autoresearch.model.state import RunState
from autoresearch.model.text import count, number, one_line, plain, sentence
from autoresearch.model.units import format_duration
from autoresearch.store.runs import RunFolder
from autoresearch.views import tables
from autoresearch.views.detail import Archive
from autoresearch.views.headline import cautions, effort, evidence, headline, next_steps, standing
from autoresearch.views.terminal import Terminal, outcome_style, sparkline

RECENT_ROWS = 10
_SHOWN_CHARACTERS = 20_000


def print_status(folder: RunFolder, state: RunState) -> None:
    terminal = Terminal()
    _print_standing(terminal, state)
    if recent := state.iterations[-RECENT_ROWS:]:
        table = tables.iterations(state, recent).without("Step", "Streak", "Cost")
        more = len(state.iterations) > RECENT_ROWS
        terminal.table(replace(table, title=f"The last {RECENT_ROWS} iterations" if more else "Iterations"))
    if latest := _latest(state):
        terminal.print()
        terminal.pairs(latest)
    _print_outcome(terminal, folder, state)


def print_result(folder: RunFolder, state: RunState) -> None:
    terminal = Terminal()
    terminal.print()
    _print_standing(terminal, state)
    if (table := tables.mattered(state, most=5)).rows:
        terminal.table(table)
    _print_outcome(terminal, folder, state)


def print_iteration(folder: RunFolder, state: RunState, number: int) -> None:
    if not 0 <= number < len(state.iterations):
        there = f"Its iterations are 0 to {len(state.iterations) - 1}." if state.iterations else "It has none yet."
        raise UsageError(f"Run {state.name} has no iteration {number}. {there}")
    terminal, iteration = Terminal(), state.iterations[number]
    detail = Archive(folder, state).detail(iteration, _SHOWN_CHARACTERS)
    ((_, _, model, outcome, value, *_),) = tables.iterations(state, [iteration]).rows
    scored = f", {one_line(state.config.task.metric)} {value}" if value else ""
    terminal.print(
        Text.assemble((f"Iteration {number}", "bold"), f" by {model}: ", (outcome, outcome_style(outcome)), scored)
    )
    terminal.pairs(detail.facts)
    for name, text in detail.texts:
        terminal.heading(name)
        terminal.print(text)
    if detail.diff:
        terminal.heading("Diff")
        terminal.diff(detail.diff)
    if detail.curve and len(detail.curve.points) > 1:
        terminal.heading(f"Curve of {one_line(detail.curve.name)}")
        terminal.print(curve_line(detail.curve.points, detail.curve.count))
    if detail.log:
        terminal.heading("Log")
        terminal.print(detail.log, soft_wrap=True)


def curve_line(points: tuple[tuple[float, float], ...], printed: int) -> str:
    values = [value for _, value in points]
    span = f"{count(printed, 'point')} in {format_duration(points[-1][0])}"
    return f"{number(values[0])} {sparkline(values)} {number(values[-1])} ({span})"


def _print_standing(terminal: Terminal, state: RunState) -> None:
    terminal.print(Text.assemble((f"Run {state.name}", "bold"), f" {standing(state)}"))
    terminal.print(effort(state), style="dim")


def _latest(state: RunState) -> list[tuple[str, str]]:
    latest = [("Changed mind", sentence(change.reason)) for change in state.bests if change.reason][-1:]
    if len(state.config.rungs) > 1 and not state.start.manual:
        moves = [row[-1] for row in tables.ladder_moves(state).rows[-1:]]
        latest.append(("Ladder", " ".join([f"At {one_line(state.rung(state.position.step).label)}.", *moves])))
    latest += [("Your note", one_line(note.text)) for note in state.notes[-1:]]
    if state.status == "running":  # a notice matters while it is the last thing that happened, as with a wait
        latest += [("Notice", one_line(each.text)) for each in state.notices[-1:] if each.at == state.last_at]
    return latest


def _print_outcome(terminal: Terminal, folder: RunFolder, state: RunState) -> None:
    result = headline(state)
    terminal.print()
    terminal.print(str(result), style="bold green" if result.verdict == "established" else "bold")
    for line in evidence(state):
        terminal.print(line, style="dim")
    for line in cautions(state):
        terminal.print(line, style="yellow")
    terminal.print()
    if folder.report.is_file():
        terminal.print(Text.assemble(("Report: ", "dim"), plain(str(folder.report))), soft_wrap=True)
    for label, step in zip(("Next:   ", "Or:     "), next_steps(state), strict=False):
        command = Text.assemble((label, "dim"), (step.command, "bold cyan"), (f"  # {step.purpose}", "dim"))
        terminal.print(command, soft_wrap=True)

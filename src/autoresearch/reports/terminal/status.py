"""`status`, `show`, and the last words of a run."""

from dataclasses import replace
from typing import Any

from rich.text import Text

from autoresearch.journal.folder import RunFolder
from autoresearch.journal.state import Evaluation, Iteration, RunState
from autoresearch.reports import tables
from autoresearch.reports.detail import RunFiles
from autoresearch.reports.headline import cautions, effort, evidence, headline, next_steps, standing
from autoresearch.reports.terminal.console import Terminal, outcome_style, sparkline
from autoresearch.text import count, format_duration, number, one_line, plain, sentence

RECENT_ROWS = 10
_SHOWN_CHARACTERS, _TRIAL_LOG_BYTES = 20_000, 4_000
RESET, STOP = "`autoresearch apply --reset`", "`autoresearch stop`"


def print_status(folder: RunFolder, state: RunState) -> None:
    terminal = Terminal()
    _print_standing(terminal, state)
    if recent := state.iterations[-RECENT_ROWS:]:
        table = tables.iterations(state, recent).without("Step", "Streak", "Cost")
        more = len(state.iterations) > RECENT_ROWS
        terminal.table(replace(table, title=f"The last {RECENT_ROWS} iterations" if more else "Iterations"))
    _print_side_values(terminal, state)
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
    _print_side_values(terminal, state)
    _print_outcome(terminal, folder, state)


def print_iteration(folder: RunFolder, state: RunState, number: int) -> None:
    terminal, iteration = Terminal(), state.iteration(number)
    detail = RunFiles(folder, state).detail(iteration, _SHOWN_CHARACTERS)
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


def _print_side_values(terminal: Terminal, state: RunState) -> None:
    if (table := tables.side_values(state, most=20)).rows:
        terminal.table(table)


def _print_standing(terminal: Terminal, state: RunState) -> None:
    terminal.print(Text.assemble((f"Run {state.name}", "bold"), f" {standing(state)}"))
    terminal.print(effort(state), style="dim")


def _latest(state: RunState) -> list[tuple[str, str]]:
    latest = [("Changed mind", sentence(change.reason)) for change in state.bests if change.reason][-1:]
    if len(state.ladder) > 1:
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


def verdict(state: RunState, iteration: Iteration | None, reset: str = RESET, stop: str = STOP) -> dict[str, Any]:
    """The answer to `try`. `reset` and `stop` are how the reader would ask for those."""
    judged, result = (iteration.verdict, iteration.result) if iteration else (None, None)
    outcome, reason = (judged.outcome, judged.reason) if judged else ("no_change", "")
    if again := state.measured_again:
        tree = iteration.tree if iteration else again.start.tree
        result = next((each.result for each in reversed(state.measured) if each.start.tree == tree), result)
        reason = "This code had run before, so it was measured again, and no iteration was used."
        if result and result.failure:
            outcome, reason = result.failure, f"{reason} {result.reason}"
        elif iteration and state.best:
            outcome = "keep" if iteration.number in state.best.start.edits else "discard"
    effect = state.effects.get(iteration.number) if iteration and not again else None
    return {
        "iteration": iteration and iteration.number,
        "outcome": outcome,
        "value": result.value if result else None,
        "unit": state.unit,
        "reason": reason,
        "explanation": iteration.explanation if iteration else "",
        "best": state.best.value if state.best else None,
        "baseline": state.baseline.value if state.baseline else None,
        "noise": state.noise,
        "effect": effect and effect.model_dump(),
        "metrics": result.metrics | result.tracked_values if result else {},
        "curve": result.curve.model_dump() if result and result.curve else None,
        "log_tail": result.tail if result else "",
        "next": _advice(state, iteration, reset, stop),
    }


def print_verdict(state: RunState, iteration: Iteration | None) -> None:
    terminal, found = Terminal(), verdict(state, iteration)
    value = "" if found["value"] is None else f", {one_line(state.config.task.metric)} {state.show(found['value'])}"
    name = f"Iteration {iteration.number}" if iteration else "No edit"
    terminal.print(f"\n{name}: {found['outcome']}{value}", style=outcome_style(found["outcome"]))
    if found["reason"]:
        terminal.print(sentence(found["reason"]))
    if found["log_tail"]:
        terminal.print(plain(found["log_tail"]), style="dim", soft_wrap=True)
    if iteration and iteration.result and (changes := iteration.result.changes_from(iteration.parent.result)):
        terminal.print(one_line(changes, 2000))
    if (curve := found["curve"]) and curve["count"] > 1:
        terminal.print(f"{one_line(curve['name'])}: {curve_line(curve['points'], curve['count'])}")
    if iteration and found["effect"] and state.noise and (estimated := tables.gain(state, iteration)):
        mean, interval = tables.gain_cells(estimated, state.unit)
        terminal.print(f"Estimated gain: {mean}" + (f" (95% interval {interval})." if interval else "."))
    if state.best:
        noise = f" One evaluation varies by about {state.show(state.noise, 2)}." if state.noise else ""
        terminal.print(f"Best so far: {state.show(state.best.value)}.{noise}")
    terminal.print(f"Next: {found['next']}")


def trial_answer(folder: RunFolder, state: RunState, trial: Evaluation) -> dict[str, Any]:
    """The answer to `try --trial`."""
    result = trial.result
    return {
        "outcome": (result.failure or "ran") if result else "unfinished",
        "value": trial.value,
        "reason": result.reason if result else "The machine failed, so this says nothing about the edit.",
        "budget": trial.start.budget,
        "metrics": result.metrics | result.tracked_values if result else {},
        "curve": result.curve.model_dump() if result and result.curve else None,
        "log_tail": RunFiles(folder, state).log(trial, _TRIAL_LOG_BYTES),
    }


def print_trial(folder: RunFolder, state: RunState, trial: Evaluation) -> None:
    terminal, found, task = Terminal(), trial_answer(folder, state, trial), state.config.task
    terminal.print(f"\n{found['log_tail']}\n", style="dim", soft_wrap=True)
    result = found["outcome"] if trial.value is None else f"{one_line(task.metric)} {state.show(trial.value)}"
    terminal.print(f"Trial on a budget of {format_duration(trial.start.budget)}: {result}", style="bold")
    if found["reason"]:
        terminal.print(sentence(found["reason"]))
    short = " Compare it only with trials on the same budget." if trial.start.budget < task.budget else ""
    terminal.print(f"Nothing was judged, and no iteration was used.{short}")


def _advice(state: RunState, iteration: Iteration | None, reset: str, stop: str) -> str:
    if not iteration:
        return "Edit the files, and try again."
    if iteration.start.source == "tuner" and not state.measured_again:
        moved = state.best is not iteration.parent
        return f"{reset} brings the new best into your folder." if moved else "Try another edit."
    if iteration.verdict and iteration.verdict.outcome == "out_of_scope":
        return "Undo the change that is out of scope, and try again."
    if iteration.tree == state.best_tree:
        return f"Your folder holds the best code. Build on it, or end with {stop}."
    return f"Mend this edit and try again, or go back to the best code with {reset}."

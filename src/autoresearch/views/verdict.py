"""The answer to `try`: the verdict, the curve, and what to do next."""

from typing import Any

from autoresearch.model.state import Iteration, RunState
from autoresearch.model.text import number, one_line, plain, sentence
from autoresearch.views.console import curve_line
from autoresearch.views.terminal import Terminal, outcome_style

RESET, STOP = "`autoresearch apply --reset`", "`autoresearch stop`"


def verdict(state: RunState, iteration: Iteration, reset: str = RESET, stop: str = STOP) -> dict[str, Any]:
    """`reset` and `stop` are how the reader would ask for those."""
    judged, result = iteration.verdict, iteration.result
    return {
        "iteration": iteration.number,
        "outcome": judged.outcome if judged else None,
        "value": judged.value if judged else None,
        "reason": judged.reason if judged else "",
        "explanation": iteration.explanation,
        "best": state.best.value if state.best else None,
        "baseline": state.baseline.value if state.baseline else None,
        "noise": state.noise,
        "metrics": result.metrics if result else {},
        "curve": result.curve.model_dump() if result and result.curve else None,
        "log_tail": result.tail if result else "",
        "next": _advice(state, iteration, reset, stop),
    }


def print_verdict(state: RunState, iteration: Iteration) -> None:
    terminal, judged, result = Terminal(), iteration.verdict, iteration.result
    terminal.print()
    if judged:
        value = "" if judged.value is None else f", {one_line(state.config.task.metric)} {number(judged.value)}"
        terminal.print(f"Iteration {iteration.number}: {judged.outcome}{value}", style=outcome_style(judged.outcome))
        if judged.reason:
            terminal.print(sentence(judged.reason))
    if result and result.tail:
        terminal.print(plain(result.tail), style="dim", soft_wrap=True)
    if result and result.curve and result.curve.count > 1:
        terminal.print(f"{one_line(result.curve.name)}: {curve_line(result.curve.points, result.curve.count)}")
    if state.best:
        noise = f" One evaluation varies by about {number(state.noise, 2)}." if state.noise else ""
        terminal.print(f"Best so far: {number(state.best.value)}.{noise}")
    terminal.print(f"Next: {_advice(state, iteration, RESET, STOP)}")


def _advice(state: RunState, iteration: Iteration, reset: str, stop: str) -> str:
    if iteration.start.source == "tuner":
        moved = state.best is not iteration.parent
        return f"{reset} brings the new best into your folder." if moved else "Try another edit."
    if iteration.verdict and iteration.verdict.outcome == "out_of_scope":
        return "Undo the change that is out of scope, and try again."
    if iteration.tree == state.best_tree:
        return f"Your folder holds the best code. Build on it, or end with {stop}."
    return f"Mend this edit and try again, or go back to the best code with {reset}."

"""The answer to `try`: the verdict, the curve, and what to do next."""

from typing import Any

from autoresearch.model.state import Iteration, RunState
from autoresearch.views.console import curve_line
from autoresearch.views.terminal import Terminal, outcome_style
from autoresearch.views.text import number, one_line, plain, sentence


def verdict(state: RunState, iteration: Iteration) -> dict[str, Any]:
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
        "next": _advice(state, iteration),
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
    terminal.print(f"Next: {_advice(state, iteration)}")


def _advice(state: RunState, iteration: Iteration) -> str:
    if iteration.start.source == "tuner":
        moved = state.best is not iteration.parent
        return "`autoresearch apply --reset` brings the new best into your folder." if moved else "Try another edit."
    if iteration.tree == state.best_tree:
        return "Your folder holds the best code. Build on it, or end with `autoresearch stop`."
    return "Mend this edit and try again, or go back to the best code with `autoresearch apply --reset`."

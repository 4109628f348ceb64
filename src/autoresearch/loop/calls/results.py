"""Results in the words that an agent reads."""

from statistics import fmean

from autoresearch.config.schema import Task
from autoresearch.evaluation.logs import read_log
from autoresearch.journal.folder import RunFolder
from autoresearch.journal.records import Curve, Effect, Measurement
from autoresearch.journal.state import Evaluation, Iteration, RunState
from autoresearch.text import fenced, format_duration, number, one_line, shorten, size
from autoresearch.units import signed_quantity

TRIAL_LOG_CHARACTERS = 6_000


def headline(state: RunState, iteration: Iteration, effect: Effect | None) -> str:
    """Such as "7 (discard, 2.17, tested with iterations 3, 5 off, gain -0.05 in loss or -2.4%)"."""
    verdict, task = iteration.verdict, state.config.task
    assert verdict and state.best
    parts = [verdict.outcome, state.show(verdict.value)]
    if switches := iteration.switches(state.best):
        parts.append(f"tested with {switches}")
    if verdict.value is not None and iteration.parent.value is not None:
        gain = effect.mean if effect else task.sign * (verdict.value - iteration.parent.value)
        words = (
            f"estimated gain {signed_quantity(gain, state.unit)} ± {state.show(effect.sd, 2)}"
            if effect and effect.sd
            else f"gain {signed_quantity(gain, state.unit)}"
        )
        without = abs(verdict.value - task.sign * gain)
        parts.append(f"{words} in {one_line(task.metric)}" + (f" or {gain / without:+.1%}" if without else ""))
    if (verdict.outcome == "keep") != (iteration.number in state.best.start.edits):
        parts.append("not in the best code now" if verdict.outcome == "keep" else "since brought back")
    if iteration.result and (tie := iteration.result.tie_break):
        parts.append(f"a tie, and {'better' if tie.is_better else 'worse'} in {one_line(tie.metric)}")
    if iteration.data_bytes:
        parts.append(f"embeds {size(iteration.data_bytes)} of data")
    return f"{iteration.number} ({', '.join(filter(None, parts))})"


def readings(state: RunState, result: Measurement) -> str:
    parts = [f"ran for {format_duration(result.seconds)} in all"]
    if result.curve and len(result.curve.points) > 1:
        parts.append(_curve(state.config.task, result.curve))
    if result.tracked:
        is_best = not state.best or result is state.best.result
        other, name = (state.baseline, "baseline") if is_best else (state.best, "best code")
        parts.append(f"against the {name}: {one_line(result.changes_from(other.result if other else None), 1200)}")
    if result.metrics.keys() - result.tracked_values.keys():
        parts.append(f"also printed {one_line(_metrics(state, result), 400)}")
    return "; ".join(parts)


def describe_trial(state: RunState, folder: RunFolder, trial: Evaluation) -> str:
    task, result, budget = state.config.task, trial.result, trial.start.budget
    if not result:
        return "The trial did not finish, and says nothing about your edit."
    if result.failure:
        lines = [f"The trial failed ({result.failure}): {result.reason}"]
    else:
        lines = [f"{one_line(task.metric)}: {state.show(result.value)}. It {readings(state, result)}."]
    if budget < task.budget:
        lines.append(f"Its budget was {format_duration(budget)}, so compare it only with trials on that budget.")
    elif state.best and not result.failure:
        best = state.show(state.best.value)
        lines.append(f"The best code scored {best}. One run cannot show a small gain: the seed and the load vary.")
    log = read_log(folder.log(trial.start.evaluation))
    return "\n".join([*lines, fenced(shorten(log, TRIAL_LOG_CHARACTERS))])


def _metrics(state: RunState, result: Measurement) -> str:
    """What differs between runs comes first, and then what was printed last: a config's echo is neither."""
    others = [each.result.metrics for each in state.scored[:2] + state.scored[-2:] if each.result]
    latest_first = [item for item in result.metrics.items() if item[0] not in result.tracked_values][::-1]
    ranked = sorted(latest_first, key=lambda item: all(other.get(item[0]) == item[1] for other in others))
    return ", ".join(f"{name} {result.show(name, value, 4)}" for name, value in ranked)


def _curve(task: Task, curve: Curve) -> str:
    last = len(curve.points) - 1
    sample = [curve.points[index] for index in sorted({round(last * fifth / 5) for fifth in range(6)})]
    points = ", ".join(f"{number(value, 4)} at {format_duration(seconds)}" for seconds, value in sample)
    return f"{one_line(curve.name)} over {curve.count} points: {points} ({_trend(task, curve)} at the end)"


def _trend(task: Task, curve: Curve) -> str:
    """The last fifth against the one before."""
    values = [value for _, value in curve.points]
    fifth = max(1, len(values) // 5)
    change = fmean(values[-fifth:]) - fmean(values[-2 * fifth : -fifth])
    if abs(change) <= 0.01 * (max(values) - min(values)):
        return "flat"
    direction = "rising" if change > 0 else "falling"
    if task.curve not in (None, task.metric):  # it has no stated goal
        return direction
    return "still improving" if change * task.sign > 0 else f"{direction}, and so getting worse,"

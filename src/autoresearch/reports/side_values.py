"""Each benchmark of a wildcard, and each value that `require` or `prefer` names: from the baseline to the result."""

from autoresearch.journal.records import Change
from autoresearch.journal.state import RunState
from autoresearch.metrics.values import name_pattern
from autoresearch.text import number, one_line
from autoresearch.units import quantity

NOTABLE = 1.05  # a benchmark that is surely worse by this factor gets a caution


def changes(state: RunState) -> list[Change]:
    """From the final runs; until then, from one run of each in the search."""
    if state.final and state.final.changes:
        return list(state.final.changes)
    before, after = (each.result if each else None for each in (state.baseline, state.best))
    if not before or not after or not state.changed:
        return []
    return [
        Change(name=name, baseline=value, value=after.tracked_values[name], unit=(before.units or {}).get(name, ""))
        for name, value in before.tracked_values.items()
        if name in after.tracked_values
    ]


def short_name(name: str, metric: str) -> str:
    """Less the parts at either end that a wildcard metric spells out."""
    if "*" not in metric or not name_pattern(metric).fullmatch(name):
        return one_line(name)
    start, end = metric.partition("*")[0], metric.rpartition("*")[2]
    return one_line(name.removeprefix(start * start.endswith(".")).removesuffix(end * end.startswith(".")))


def percent_change(change: Change) -> tuple[str, str]:
    """And its 95% interval, where it has one."""
    if not change.baseline:
        return "", ""
    ratio = change.ratio
    interval = f"{_percent(ratio.low)} to {_percent(ratio.high)}" if ratio and ratio.low < ratio.high else ""
    return _percent(1 + (change.value - change.baseline) / abs(change.baseline)), interval


def _from_to(change: Change) -> str:
    return f"{quantity(change.baseline, change.unit, 3)} -> {quantity(change.value, change.unit, 3)}"


def _percent(ratio: float) -> str:
    return f"{ratio - 1:+z.1%}" if ratio < 10 else f"{number(ratio, 3)} times"


def worse_benchmarks(state: RunState) -> list[str]:
    """Those that have surely lost, whatever their mean has gained."""
    task, best = state.config.task, state.best.result if state.best else None
    names = best.tracked.get(task.metric, {}) if best and "*" in task.metric else {}
    return [
        f"{short_name(each.name, task.metric)} ({percent_change(each)[0]})"
        for each in changes(state)
        if each.name in names and each.ratio
        if (each.ratio.low > NOTABLE if task.sign < 0 else each.ratio.high < 1 / NOTABLE)
    ]


def preferred_gains(state: RunState) -> list[str]:
    """What the final runs establish of the values in `prefer`."""
    best = state.best.result if state.best else None
    return [
        f"{one_line(each.name)}: {_from_to(each)}, established"
        for preference in state.config.task.preferences
        for each in changes(state)
        if best and each.ratio and "*" not in preference.metric and each.name in best.tracked.get(preference.metric, {})
        if (each.ratio.high < 1 if preference.sign < 0 else each.ratio.low > 1)
    ]

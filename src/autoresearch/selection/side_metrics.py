"""Judging values other than the metric: bounds that are relative to the baseline, and `prefer`.

One run against an older one may show only that the machine has changed. So what it suggests is tested in fresh pairs.
"""

import math
from collections.abc import Awaitable, Callable
from statistics import fmean, stdev

from autoresearch.config.schema import Preference, Task
from autoresearch.journal.records import Measurement
from autoresearch.selection.final import t_quantile

LEAST_PREFERENCE = 0.02  # a smaller change breaks no tie
PAIRS_SECONDS = 30.0  # for the pairs of one question, as far as the limits on their number allow
FEWEST_PAIRS, MOST_PAIRS = 2, 20

# By name: how far a claim about two runs holds, from -1 to 1.
Margins = Callable[[Measurement, Measurement], dict[str, float]]
# Runs the edit and the other code afresh. None if either fails, or there is no time.
RunPair = Callable[[], Awaitable[tuple[Measurement, Measurement] | None]]


def breach_margins(task: Task) -> Margins:
    def margins(ours: Measurement, baseline: Measurement) -> dict[str, float]:
        return {
            f"{text}\n{name}": _margin(value, bound.limit * before) * (1 if "<" in bound.comparison else -1)
            for text, bound in zip(task.require, task.bounds, strict=True)
            if bound.is_relative
            for name, value in ours.tracked[bound.metric].items()
            if (before := _counterpart(baseline, bound.metric, name)) is not None
        }

    return margins


def preference_margins(preference: Preference) -> Margins:
    """Under "better" and "worse"."""

    def margins(ours: Measurement, theirs: Measurement) -> dict[str, float]:
        wanted = preference.metric
        pairs = [(value, _counterpart(theirs, wanted, name)) for name, value in ours.tracked[wanted].items()]
        lead = preference.sign * fmean([_margin(value, other) for value, other in pairs if other is not None] or [0])
        return {"better": lead - LEAST_PREFERENCE / 2, "worse": -lead - LEAST_PREFERENCE / 2}

    return margins


def most_pairs(run_seconds: float) -> int:
    return max(FEWEST_PAIRS, min(MOST_PAIRS, int(PAIRS_SECONDS / (2 * run_seconds + 1e-9))))


async def confirmed(suspects: dict[str, float], margins: Margins, run_pair: RunPair, most: int) -> list[str]:
    """Those of the claims, each with its first margin, that fresh pairs bear out."""
    samples: dict[str, list[float]] = {name: [] for name in suspects}
    for count in range(1, most + 1):
        if not samples or not (pair := await run_pair()):
            break
        found = margins(*pair)
        samples = {name: [*each, found[name]] for name, each in samples.items() if name in found}
        if count == 1 and (exact := [name for name, each in samples.items() if each == [suspects[name]]]):
            return exact
        if count >= min(4, most - 1):
            samples = {name: each for name, each in samples.items() if fmean(each) > 0}
        level = 0.9 if most == FEWEST_PAIRS else 0.975 if count == most else 0.995
        if count >= min(4, most) and (sure := [name for name, each in samples.items() if _is_positive(each, level)]):
            return sure
    return []


def _is_positive(values: list[float], level: float) -> bool:
    return fmean(values) > t_quantile(len(values) - 1, level) * stdev(values) / math.sqrt(len(values))


def _counterpart(other: Measurement, wanted: str, name: str) -> float | None:
    """A single value may have been printed under another qualifier."""
    found = other.tracked.get(wanted, {})
    return found.get(name) if "*" in wanted else next(iter(found.values()), None)


def _margin(ours: float, theirs: float) -> float:
    """About half the logarithm of their ratio, but bounded, so that one wild run weighs little."""
    return 0.0 if math.isclose(ours, theirs) else (ours - theirs) / (abs(ours) + abs(theirs))

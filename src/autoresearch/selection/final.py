"""The final measurement: fresh runs of the baseline and of the result in pairs, and what they establish."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from operator import add
from statistics import mean, median, stdev
from typing import NamedTuple

from autoresearch.config.schema import Task
from autoresearch.journal.records import Change, Effect, Estimate, Final, Measurement
from autoresearch.text import count

FALSE_CLAIMS = 0.025  # in all. It is shared by two tests and by each look at the data, and makes a 95% interval
JUMP = 3.0  # a pair is an outlier beyond this multiple of the 75th percentile of the pairs' deviations
DIVERGED = 8.0  # times as far from its tree's median as any other run
SLOWDOWN = 3.0  # a busy machine alone can make one timing this many times worse
_UNCHANGED = "No edit beat the baseline, so this is the baseline."
_ONE_SEED = (
    "The task breaks when some of its fixed seeds are varied, so seed luck was not measured. "
    "Seed the script from AUTORESEARCH_SEED to measure it."
)


class Pair(NamedTuple):
    """Two runs on one seed, one straight after the other."""

    baseline: Measurement
    result: Measurement
    baseline_first: bool = True


@dataclass(frozen=True)
class Conditions:
    looks: int = 1  # how often the pairs so far are tested
    proposals: int = 1  # from which the result was picked
    seeds_stuck: bool = False  # the program fixes seeds, and they could not be varied


def steady(pairs: Sequence[Pair]) -> list[Pair]:
    """Less any pair in the middle of which the level jumped for good, since that one measures only the jump."""
    values = [(pair.baseline.value, pair.result.value) for pair in pairs]
    whole = {place: (a, b) for place, (a, b) in enumerate(values) if a is not None and b is not None}
    gaps = {place: b - a for place, (a, b) in whole.items()}
    if len(gaps) < 4:
        return list(pairs)
    usual = median(gaps.values())
    spread = sorted(abs(gap - usual) for gap in gaps.values())[(3 * len(gaps) - 1) // 4]

    def straddles(place: int) -> bool:
        if place not in gaps or place + 1 not in gaps or not abs(gaps[place] - usual) > JUMP * spread > 0:
            return False
        first = 0 if pairs[place].baseline_first else 1
        jump = (gaps[place] - usual) * (1 if pairs[place].baseline_first else -1)
        # The tree that ran before the jump must show it in its next run, and must not have shown it in its last.
        moved, before = (whole[place + 1][first] - whole[place][first], whole.get(place - 1, whole[place])[first])
        return max(abs(moved - jump), abs(before - whole[place][first])) < abs(jump) / 2

    return [pair for place, pair in enumerate(pairs) if not straddles(place)]


def summarize_unchanged(runs: Sequence[Measurement]) -> Final | None:
    values, tests = _values(runs), _values(runs, test=True)
    if not values:
        return None
    return _final(values, tests, values, tests, note=" ".join([_UNCHANGED, *_failures(runs, "final runs")]))


def summarize(task: Task, pairs: Sequence[Pair], conditions: Conditions) -> Final | None:
    """None if no pair has two values. Where there is a test split, it decides."""
    whole = [pair for pair in steady(pairs) if pair.baseline.value is not None and pair.result.value is not None]
    if not whole:
        return None
    before, after = [pair.baseline for pair in whole], [pair.result for pair in whole]
    test = all(run.test is not None for run in (*before, *after))
    baseline, result = _values(before, test=test), _values(after, test=test)
    by_ratio = task.by_ratio and min(*baseline, *result) > 0
    exact = len(whole) > 1 and len(set(baseline)) == len(set(result)) == 1
    gain, ratio = _gain(
        task.sign, by_ratio, baseline, result, [pair.baseline_first for pair in whole], conditions.looks
    )

    # A result that ignores the seed is one draw, and may be the luckiest of all that the search made.
    is_one_draw = len(set(baseline)) > 1 and len({(run.value, *_curve(run)) for run in after}) == 1
    luck = _luckiest(baseline, conditions.proposals * conditions.looks) if is_one_draw else 0.0
    flaws = _failures([pair.result for pair in pairs], "final runs") or _diverged(task, by_ratio, baseline, result)
    changes = _changes(whole)
    flaws = flaws or _breaches(task, after[0], changes)
    unmeasured = conditions.seeds_stuck and exact
    established = bool(gain and gain.low > 0 and gain.value > luck and not flaws and not unmeasured)

    if established:
        notes = ["The gain over the baseline is established."]
    elif flaws:
        notes = [f"The gain is not a clean one: {flaws[0]}"]
    elif task.sign * (mean(result) - mean(baseline)) <= 0:
        notes = ["A gain is not established: on fresh runs the result did not beat the baseline."]
    elif unmeasured or (gain and gain.low > 0):
        notes = ["The gain is not established beyond one seed."]
    else:
        notes = ["The gain is not established: these runs cannot tell it from noise."]
    if conditions.seeds_stuck:
        notes.append(_ONE_SEED)
    elif not gain:
        notes.append("One run gives no interval.")
    elif exact:
        notes.append("Every run of each gave the same value, so the result is exact.")
    elif is_one_draw:
        notes.append("The result gave the same value on every seed, and the baseline did not.")
    if left_out := len(pairs) - len(steady(pairs)):
        notes.append(f"The level jumped in the middle of {count(left_out, 'pair')} of runs, which the figures omit.")
    notes += _failures([pair.baseline for pair in pairs], "final runs of the baseline")

    final = _final(
        _values(after), _values(after, test=True), _values(before), _values(before, test=True), " ".join(notes)
    )
    found = {
        "gain": gain,
        "ratio": ratio,
        "changes": changes,
        "flaw": "".join(flaws).rstrip("."),
        "established": established,
    }
    no_intervals = dict.fromkeys(("low", "high", "test_low", "test_high", "gain", "ratio")) if unmeasured else {}
    return final.model_copy(update=found | no_intervals)


def _changes(pairs: Sequence[Pair]) -> tuple[Change, ...]:
    """Of each value beside the metric."""
    sides, changes = [(pair.baseline.tracked_values, pair.result.tracked_values) for pair in pairs], []
    for name in (name for name in sides[0][0] if all(name in run for side in sides for run in side)):
        before, after = ([side[index][name] for side in sides] for index in (0, 1))
        order, unit = [pair.baseline_first for pair in pairs], (pairs[0].baseline.units or {}).get(name, "")
        ratio = _gain(1, True, before, after, order, 1)[1] if min(*before, *after) > 0 else None
        changes.append(Change(name=name, baseline=mean(before), value=mean(after), unit=unit, ratio=ratio))
    return tuple(changes)


def _breaches(task: Task, run: Measurement, changes: Sequence[Change]) -> list[str]:
    """The first relative bound that a value's whole interval breaches. Noise may have hidden it in the search."""
    return [
        f"{each.name} is {each.ratio.value:.3g} times the baseline's, and task.require asks for {text}."
        for text, bound in zip(task.require, task.bounds, strict=True)
        for each in changes
        if bound.is_relative and each.ratio and each.name in run.tracked[bound.metric]
        if not any(bound.holds(round(end, 9)) for end in (each.ratio.low, each.ratio.high))
    ][:1]


def _final(values: list[float], tests: list[float], before: list[float], before_tests: list[float], note: str) -> Final:
    (low, high), (test_low, test_high) = _interval(values), _interval(tests)
    return Final(
        value=mean(values),
        low=low,
        high=high,
        runs=len(values),
        test=mean(tests) if tests else None,
        test_low=test_low,
        test_high=test_high,
        baseline=mean(before),
        baseline_test=mean(before_tests) if before_tests else None,
        established=False,
        note=note,
    )


def _interval(values: list[float]) -> tuple[float, float] | tuple[None, None]:
    if len(values) < 2:
        return None, None
    half = t_quantile(len(values) - 1, 0.975) * _deviation(values, values) / math.sqrt(len(values))
    return mean(values) - half, mean(values) + half


def _gain(
    sign: int, by_ratio: bool, baseline: list[float], result: list[float], baseline_first: list[bool], looks: int
) -> tuple[Estimate | None, Estimate | None]:
    """The gain and, for a metric that is compared by ratios, the same as a factor."""
    runs, before = len(result), mean(baseline)
    if runs < 2:
        return None, None
    gain = sign * (mean(result) - before)
    if by_ratio:  # in shares of each tree's mean, a machine that is slower by some factor moves both alike
        size = sign * math.log(mean(result) / before)
        baseline, result = ([value / mean(values) for value in values] for values in (baseline, result))
    else:
        size = gain
    level, both = 1 - FALSE_CLAIMS / (2 * looks), [*baseline, *result]

    # Pairing removes drift and shared luck. Welch's test has more freedom where there is neither.
    paired = _deviation([a - b for a, b in zip(result, baseline, strict=True)], both) * t_quantile(runs - 1, level)
    first, second = (_deviation(values, both) ** 2 for values in (baseline, result))
    freedom = (runs - 1) * (first + second) ** 2 / (first**2 + second**2) if first**2 + second**2 else runs
    unpaired = math.sqrt(first + second) * t_quantile(freedom, level)
    # A steady drift favours the tree that always runs second, by the drift from one run to the next.
    rises = [(later - earlier) / 4 for earlier, later in pairwise(map(add, baseline, result))]
    drift = median([0.0, median(rises), mean(rises)])  # one jump moves only the mean, and a wander only the median
    bias = abs(drift * mean(1 if each else -1 for each in baseline_first))
    margin = min(paired / math.sqrt(runs) + bias, unpaired / math.sqrt(runs))
    if not by_ratio:
        return Estimate(value=gain, low=gain - margin, high=gain + margin), None
    ratio = [math.exp(min(size + step, 200.0)) for step in (0, -margin, margin)]
    low, high = (sign * before * (factor**sign - 1) if margin else gain for factor in ratio[1:])
    return Estimate(value=gain, low=low, high=high), Estimate(value=ratio[0], low=ratio[1], high=ratio[2])


def _deviation(values: list[float], scores: list[float]) -> float:
    """Where `scores` move in steps and tie, values can agree by chance, so each is uncertain by a part of a step."""
    distinct = sorted(set(scores))
    is_coarse = 2 < len(distinct) < len(scores) or (len(distinct) == 2 and len(set(scores[: len(values)])) == 2)
    step = min(b - a for a, b in pairwise(distinct)) if is_coarse else 0.0
    return max(stdev(values), step / math.sqrt(6))


def _luckiest(values: list[float], draws: int) -> float:
    """How far above their mean the best of this many more such values could be."""
    runs = len(values)
    return t_quantile(runs - 1, 1 - FALSE_CLAIMS / 2 / draws) * stdev(values) * math.sqrt(1 + 1 / runs)


def _diverged(task: Task, by_ratio: bool, baseline: list[float], result: list[float]) -> list[str]:
    """Runs of the result that have lost most of the gain, and lie far outside the spread of all the other runs."""
    middle, gains = median(result), [task.sign * (ours - theirs) for ours, theirs in zip(result, baseline, strict=True)]
    worse = [ours for ours, gain in zip(result, gains, strict=True) if gain < max(0.0, median(gains) / 2)]
    others = [value for value in result if value not in worse]
    spread = max([abs(value - middle) for value in others] + [max(baseline) - min(baseline)])
    far = [value for value in worse if task.sign * (middle - value) > DIVERGED * spread]
    far = [value for value in far if not by_ratio or max(value / middle, middle / value) > SLOWDOWN]
    return [f"{len(far)} of {len(result)} final runs diverged."] if far and len(others) > max(1, len(far)) else []


def _failures(runs: Sequence[Measurement], name: str) -> list[str]:
    failed = sum(run.value is None for run in runs)
    return [f"{failed} of {len(runs)} {name} failed."] if failed else []


def _values(runs: Sequence[Measurement], *, test: bool = False) -> list[float]:
    return [value for run in runs if (value := run.test if test else run.value) is not None]


def _curve(run: Measurement) -> list[float]:
    return [value for _, value in run.curve.points] if run.curve else []


def widen(effects: Mapping[int, Effect], noise: float | None, result: Sequence[Measurement]) -> dict[int, Effect]:
    """The search's estimates, allowing for final runs that vary far more than it had seen, as a speed-up's do.

    That noise came with the gains, so each edit gets the share of it that had been gained by then.
    """
    values, gains = _values(result), [max(0.0, effects[edit].mean) for edit in sorted(effects)]
    if len(values) < 2 or stdev(values) <= 2 * (noise or 0.0) or not any(gains):
        return dict(effects)
    return {
        edit: Effect(mean=effects[edit].mean, sd=math.hypot(effects[edit].sd, stdev(values) * gained / sum(gains)))
        for edit, gained in zip(sorted(effects), accumulate(gains), strict=True)
    }


def t_quantile(freedom: float, probability: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(freedom, probability))

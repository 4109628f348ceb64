"""Runs side by side: which did better, and whether the difference is more than noise."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from os.path import commonprefix
from statistics import fmean, stdev
from typing import Literal, NamedTuple

from autoresearch.model.state import RunState
from autoresearch.model.text import number, one_line
from autoresearch.rules.final import t_quantile

Basis = Literal["test", "final", "search"]


class Score(NamedTuple):
    value: float
    margin: float | None  # half of the 95% interval

    @property
    def interval(self) -> tuple[float, float] | tuple[None, None]:
        return (None, None) if self.margin is None else (self.value - self.margin, self.value + self.margin)


@dataclass(frozen=True)
class Entry:
    """One run, or the runs of one `--repeat`."""

    name: str
    runs: Sequence[RunState]
    score: Score | None


@dataclass(frozen=True)
class Difference:
    leader: str
    other: str
    gap: float
    margin: float | None
    within_noise: bool | None  # None: the noise is not known

    def __str__(self) -> str:
        if not self.gap:
            return f"{self.leader} and {self.other} are level."
        ahead = f"{self.leader} is ahead of {self.other} by {number(self.gap, 3)}"
        if self.margin is None:
            return f"{ahead}, but one of them has no interval, so that may be noise."
        return f"{ahead}, which is {'within' if self.within_noise else 'beyond'} the noise (±{number(self.margin, 2)})."


@dataclass(frozen=True)
class Comparison:
    entries: list[Entry]  # the best first, if ranked
    ranked: bool
    basis: Basis
    differences: list[Difference]
    notes: list[str]


def score(state: RunState, basis: Basis) -> Score | None:
    if not state.best or state.best.value is None:
        return None
    if not (final := state.final):
        return Score(state.best.value, None)
    value, low, high = final.value, final.low, final.high
    if basis == "test" and final.test is not None:
        value, low, high = final.test, final.test_low, final.test_high
    return Score(value, None if low is None or high is None else (high - low) / 2)


def weigh(states: Sequence[RunState]) -> Comparison:
    finals = [state.final for state in states if state.best]
    basis: Basis = "final" if finals and all(finals) else "search"
    if finals and all(final and final.test is not None for final in finals):
        basis = "test"
    groups = defaultdict(list)
    for place, state in enumerate(states):
        groups[state.start.group or place, _aim(state)].append(state)
    entries = [_entry(runs, basis) for runs in groups.values()]
    aims = list(dict.fromkeys(map(_aim, states)))
    if len(aims) > 1:
        listed = "; ".join(f"{goal} {one_line(metric)}" for goal, metric in aims)
        refusal = f"These runs have different metrics or goals ({listed}), so they are not ranked."
        return Comparison(entries, False, basis, [], [refusal])
    sign = states[0].config.task.sign
    entries.sort(key=lambda entry: -sign * entry.score.value if entry.score else math.inf)
    scored = [(entry.name, entry.score) for entry in entries if entry.score]
    differences = [_difference(*scored[0], *other) for other in scored[1:]]
    return Comparison(entries, True, basis, differences, _notes(states, entries, basis))


def _aim(state: RunState) -> tuple[str, str]:
    return state.config.task.goal, state.config.task.metric.lower()


def _entry(runs: Sequence[RunState], basis: Basis) -> Entry:
    name = runs[0].name
    if len(runs) > 1:
        name = f"{commonprefix([run.name for run in runs]).rstrip('-_.') or name} ({len(runs)} runs)"  # noqa: RUF071
    scores = [found for run in runs if (found := score(run, basis))]
    if len(scores) < 2:
        return Entry(name, runs, scores[0] if scores else None)
    values = [each.value for each in scores]
    margin = t_quantile(len(values) - 1, 0.975) * stdev(values) / math.sqrt(len(values))
    return Entry(name, runs, Score(fmean(values), margin))


def _difference(leader: str, ahead: Score, other: str, behind: Score) -> Difference:
    gap = abs(ahead.value - behind.value)
    if ahead.margin is None or behind.margin is None:
        return Difference(leader, other, gap, None, None if gap else True)
    # Margins added in quadrature: Banerjee's interval, which holds for few runs and unequal variances.
    margin = math.hypot(ahead.margin, behind.margin)
    return Difference(leader, other, gap, margin, gap <= margin)


def _notes(states: Sequence[RunState], entries: Sequence[Entry], basis: Basis) -> list[str]:
    notes = []
    if basis == "test":
        notes.append("Results are on the test split.")
    if unmeasured := [state.name for state in states if state.best and not state.final]:
        notes.append(f"Search values, not measured afresh and likely flattering: {', '.join(unmeasured)}.")
    if any(len(entry.runs) > 1 for entry in entries):
        notes.append("The interval of a group is for the mean of its runs, and includes the luck of the search.")
    if any(len(entry.runs) == 1 and entry.score and entry.score.margin is not None for entry in entries):
        notes.append("A single run's interval is for its code alone. To compare settings, run each with --repeat N.")
    if unconfined := [state.name for state in states if state.sandbox == "off"]:
        notes.append(f"The sandbox was off in: {', '.join(unconfined)}.")
    return notes

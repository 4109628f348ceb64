"""The data of the progress chart and of the training curves. The page and the SVG only draw it."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any, Literal, NamedTuple

from autoresearch.journal.records import Curve, Measurement
from autoresearch.journal.state import Evaluation, Iteration, RunState
from autoresearch.reports.headline import ImportedRun
from autoresearch.reports.tables import PURPOSES, gain
from autoresearch.text import one_line, title
from autoresearch.units import fitting

NOISE_BAND = 2  # standard deviations either side
_LOG_RATIO = 20  # a best that moves by this factor is drawn on a log scale
_MOST_LABELS = 40
_HUGE = 1e100  # scripts report failure with the largest float, and a range must not overflow
# These are legible on light and dark backgrounds. Green and red are left for outcomes.
PALETTE = ("#3b82f6", "#e08600", "#a855f7", "#0aa5b5", "#e5539b", "#8a9a1b", "#b0714a", "#6d72e8")
_OWN_COLOURS = {"baseline": "#8b939e", "control": "#8b939e", "final run": "#1f9d57"}
_OVERLAID = 30
_BRIEF_POINTS = 12


class Place(NamedTuple):
    """One moment on each of the chart's three x axes. The baseline is at iteration -1."""

    iteration: int
    dollars: float
    hours: float


class Point(NamedTuple):
    place: Place
    value: float | None  # None: it failed
    group: str
    iteration: int | None
    kept: bool
    words: str


class Scale(NamedTuple):
    low: float
    high: float
    log: bool


@dataclass(frozen=True)
class Chart:
    metric: str
    unit: str
    sign: int
    points: list[Point]
    best: list[tuple[Place, float]]  # the corners of a staircase
    labels: list[tuple[int, str]]  # a point's index and its label, the largest gain first
    colours: dict[str, str]  # by group
    band: float  # the noise band's half-width
    scale: Scale
    axes: list[str]  # the fields of Place that mean something for this run


def progress_chart(state: RunState, *, in_fitting_unit: bool = True) -> Chart | None:
    """None until there is a baseline."""
    if not state.baseline:
        return None
    points: list[Point] = []
    best: list[tuple[Place, float]] = []
    leader, changes, furthest = state.baseline, 0, -1
    shown = [each for each in state.measured if each.start.purpose != "retest"]  # there may be thousands of those
    for evaluation, following in zip(shown, [*shown[1:], None], strict=True):
        own = evaluation.start.iteration
        furthest = max(furthest, -1 if own is None else own)
        dollars, seconds = evaluation.run_so_far
        afterwards = evaluation.start.purpose in ("final", "final_baseline")
        now = Place(furthest + afterwards, round(dollars, 6), round(seconds / 3600, 7))
        points.append(_point(state, evaluation, now if own is None else now._replace(iteration=own)))
        until = following.end.at if following and following.end else math.inf
        if decided := state.bests[changes : bisect_left(state.bests, until, changes, key=lambda change: change.at)]:
            leader, changes = state.evaluations[decided[-1].evaluation], changes + len(decided)
        if leader.value is not None and (decided or not best or not following):
            best.append((now, leader.value))
    factor, unit = fitting(min(abs(value) for _, value in best) * in_fitting_unit, state.unit)
    points = [point._replace(value=point.value and point.value * factor) for point in points]
    best = [(place, value * factor) for place, value in best]
    sign, band = state.config.task.sign, NOISE_BAND * (state.noise or 0.0) * factor
    values = [point.value for point in points if point.value is not None]
    scale = fit_scale([value for _, value in best], values, band)
    axes = ["iteration"] + ["dollars"] * (state.cost_usd > 0) + ["hours"] * (not isinstance(state, ImportedRun))
    metric = one_line(state.config.task.metric) + (f" ({unit})" if unit else "")
    return Chart(metric, unit, sign, points, best, _labels(state, points), colours(state), band, scale, axes)


def _point(state: RunState, evaluation: Evaluation, place: Place) -> Point:
    start, value = evaluation.start, evaluation.value
    scored = state.show(value) or (evaluation.result.failure if evaluation.result else "")
    if start.iteration is None:
        group = PURPOSES[start.purpose].label
        return Point(place, value, group, None, False, f"{group}: {scored}")
    iteration = state.iterations[start.iteration]
    outcome = iteration.verdict.outcome if iteration.verdict and value is not None else ""
    words = f"#{iteration.number} {outcome} {scored}\n{one_line(title(iteration.explanation), 60)}"
    return Point(place, value, one_line(iteration.label), iteration.number, outcome == "keep", words.strip())


def _labels(state: RunState, points: Sequence[Point]) -> list[tuple[int, str]]:
    keeps = []
    for index, point in enumerate(points):
        if point.kept and point.iteration is not None:
            iteration = state.iterations[point.iteration]
            found = gain(state, iteration)
            label = f"#{iteration.number} {one_line(title(iteration.explanation), 30)}"
            keeps.append((found.mean if found else 0.0, index, label.strip()))
    return [(index, label) for _, index, label in sorted(keeps, reverse=True)[:_MOST_LABELS]]


def colours(state: RunState) -> dict[str, str]:
    """By group. The rungs come first, so that their colours hold while a live run grows."""
    rungs = [rung.label for rung in state.ladder]
    groups = dict.fromkeys(map(one_line, dict.fromkeys([*rungs, *(each.label for each in state.iterations)])))
    return {group: PALETTE[index % len(PALETTE)] for index, group in enumerate([*groups, "combination"])} | _OWN_COLOURS


def fit_scale(bests: Sequence[float], values: Sequence[float], band: float = 0.0) -> Scale:
    """A range that holds the whole path of the best, and the other values unless they are far from it."""
    bests, values = ([min(_HUGE, max(-_HUGE, value)) for value in each] for each in (bests, values))
    log = min(bests) > 1 / _HUGE and max(bests) > _LOG_RATIO * min(bests)
    if log:
        bests, values, band = [*map(math.log, bests)], [math.log(value) for value in values if value > 1 / _HUGE], 0.0
    low, high = min(bests) - band, max(bests) + band
    distances = [max(low - value, value - high, 0.0) for value in values]
    # If the best has barely moved, the median distance from it sets the range. With few values that may be an outlier.
    ordinary = median(distances) if len(distances) > 2 else 0.0
    reach = max(0.5 * (high - low), 3 * ordinary) or 0.25 * abs(high) or 1.0
    near = [value for value, distance in zip(values, distances, strict=True) if distance <= reach]
    low, high = min([low, *near]), max([high, *near])
    margin = 0.1 * (high - low) if not math.isclose(low, high, abs_tol=1 / _HUGE) else max(0.05 * abs(high), 1e-9)
    low, high = low - margin, high + margin
    return Scale(math.exp(low), math.exp(high), True) if log else Scale(low, high, False)


class _Line(NamedTuple):
    label: str
    tone: Literal["good", "text", "accent", "muted", "faint"]  # a colour of the page's
    result: Measurement | None


def overlaid_curves(state: RunState) -> dict[str, Any] | None:
    """The baseline's curve and the best's, over those of the latest iterations."""
    recent = [each for each in state.measured if each.start.iteration is not None and each is not state.best]
    lines = [_Line("best", "good", state.best.result)] if state.best and state.changed else []
    lines += [_Line("baseline", "text", state.baseline.result)] if state.baseline else []
    return _chart(lines + [_Line(f"#{each.start.iteration}", "faint", each.result) for each in recent[-_OVERLAID:]])


def iteration_curves(iteration: Iteration, *, brief: bool) -> dict[str, Any] | None:
    """Its own curve, beside its parent's unless `brief`."""
    own = _Line(f"#{iteration.number}", "accent", iteration.result)
    if not _curve(own):
        return None
    return _chart([own], _BRIEF_POINTS) if brief else _chart([own, _Line("parent", "muted", iteration.parent.result)])


def _curve(line: _Line) -> Curve | None:
    curve = line.result.curve if line.result else None
    return curve if curve and len(curve.points) > 1 else None


def _chart(lines: Sequence[_Line], most: int | None = None) -> dict[str, Any] | None:
    curves = [(line, curve) for line in lines if (curve := _curve(line))]
    if not curves:
        return None
    first = curves[0][1]
    # A script that spends most of its time starting, or prints all at once, has times that hide the curve's shape.
    timed = first.points[0][0] < first.points[-1][0] / 3
    drawn = [(line, _points(curve, timed, most)) for line, curve in curves if curve.name == first.name]
    values = [y for _, points in drawn for _, y in points]
    # The lines that stand out set the scale, so that one that blew up does not flatten them.
    leading = [y for line, points in drawn if line.tone != "faint" for _, y in points]
    return {
        "name": one_line(first.name),
        "across": "seconds" if timed else "values printed",
        "lines": [{"label": line.label, "tone": line.tone, "points": points} for line, points in drawn],
        "scale": fit_scale(leading or values, values),
    }


def _points(curve: Curve, timed: bool, most: int | None) -> list[tuple[float, float]]:
    last = len(curve.points) - 1
    places = [*range(0, last, last // most + 1 if most else 1), last]
    return [
        (
            round(curve.points[place][0] if timed else 1 + place / last * (curve.count - 1), 3),
            float(f"{curve.points[place][1]:.6g}"),
        )
        for place in places
    ]

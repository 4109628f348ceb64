"""Training curves, as the page draws them."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from autoresearch.model.records import Curve, Measurement
from autoresearch.model.state import Iteration, RunState
from autoresearch.model.text import one_line
from autoresearch.views.progress import fit_scale

_OVERLAID = 30
_BRIEF_POINTS = 12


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

"""`report --format html`, and the same page live."""

from collections.abc import Sequence
from typing import Any

from markupsafe import Markup

from autoresearch.model.records import Curve
from autoresearch.model.state import Iteration, RunState
from autoresearch.model.units import format_duration
from autoresearch.views import headline, tables
from autoresearch.views.detail import Archive
from autoresearch.views.progress import colours, fit_scale, progress_chart
from autoresearch.views.templating import fill, fill_page
from autoresearch.views.text import number, one_line, sentence

# A file holds every iteration, so in a long run only the ones that a reader is likely to open get the full room.
_FULL_TEXT, _BRIEF_TEXT, _WHOLE_DIFF = 12_000, 600, 200_000  # characters
_FULL_ITERATIONS = 50  # of the latest, and of those that mattered
_BRIEF_POINTS = 12
_OVERLAID_CURVES = 30
_MOST_MATTERED = 30


def run_page(archive: Archive, *, live: bool = False) -> str:
    """A live page leaves each iteration's detail to be fetched when it is opened."""
    state = archive.state
    chart = progress_chart(state)
    mattered = tables.mattered(state, _MOST_MATTERED)
    notices = [each.text for each in state.notices[-1:] if each.at == state.last_at and state.status == "running"]
    return fill_page(
        "run.html",
        live=live,
        state=state,
        standing=sentence(headline.standing(state)),
        notices=map(sentence, notices),
        headline=headline.headline(state),
        figures=_figures(state),
        evidence=headline.evidence(state),
        cautions=headline.cautions(state),
        steps=headline.next_steps(state),
        chart=chart and vars(chart),
        swatches=colours(state),
        mattered=mattered,
        diff=archive.whole_diff(_WHOLE_DIFF),
        curves=_overlay(state),
        spending=tables.spending(state),
        decisions=tables.decisions(state),
        iterations=tables.iterations(state, state.iterations).without("Step", "Streak"),
        details={} if live else _details(archive),
    )


def iteration_fragment(archive: Archive, iteration: Iteration, *, brief: bool = False) -> str:
    detail = archive.detail(iteration, _BRIEF_TEXT if brief else _FULL_TEXT)
    curves = None
    if detail.curve and len(detail.curve.points) > 1:
        lines = [_line(f"#{detail.number}", "accent", detail.curve, _BRIEF_POINTS if brief else None)]
        parent = iteration.parent.result.curve if iteration.parent.result else None
        if parent and parent.name == detail.curve.name and not brief:
            lines.append(_line("its parent", "muted", parent))
        curves = _curves(detail.curve.name, lines)
    return fill("iteration.html", detail=detail, curves=curves, brief=brief)


def _details(archive: Archive) -> dict[int, Markup]:
    state = archive.state
    largest = [int(row[0]) for row in tables.mattered(state, _FULL_ITERATIONS).rows]
    full = {*largest, *(each.number for each in state.iterations[-_FULL_ITERATIONS:])}
    short_run = len(state.iterations) <= 4 * _FULL_ITERATIONS
    return {
        each.number: Markup(iteration_fragment(archive, each, brief=not short_run and each.number not in full))
        for each in state.iterations
    }


def _figures(state: RunState) -> list[tuple[str, str]]:
    figures = [("Iterations", f"{len(state.judged):,}"), ("Kept", f"{headline.kept(state):,}")]
    if state.final and state.final.test is not None:
        figures.append(("Validation", number(state.final.value, 4)))
    if not isinstance(state, headline.ImportedRun):
        figures += [("Cost", headline.cost(state)), ("Time", format_duration(state.seconds))]
    return figures


def _overlay(state: RunState) -> dict[str, Any] | None:
    """The baseline's curve and the best's, over those of the latest iterations."""
    recent = [each for each in state.measured if each.start.iteration is not None and each is not state.best]
    chosen = [("best", "good", state.best if headline.changed(state) else None), ("baseline", "text", state.baseline)]
    chosen += [(f"#{each.start.iteration}", "faint", each) for each in recent[-_OVERLAID_CURVES:]]
    curves = [
        (label, tone, each.result.curve)
        for label, tone, each in chosen
        if each and each.result and each.result.curve and len(each.result.curve.points) > 1
    ]
    if not curves:
        return None
    name = curves[0][2].name
    return _curves(name, [_line(label, tone, curve) for label, tone, curve in curves if curve.name == name])


def _line(label: str, tone: str, curve: Curve, most: int | None = None) -> dict[str, Any]:
    points = curve.points
    if most and len(points) > most:
        points = (*points[: -1 : len(points) // most + 1], points[-1])
    return {"label": label, "tone": tone, "points": [(round(x, 3), float(f"{y:.6g}")) for x, y in points]}


def _curves(name: str, lines: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """The lines that stand out set the scale, so that one that blew up does not flatten them."""
    leading = [y for line in lines if line["tone"] != "faint" for _, y in line["points"]]
    values = [y for line in lines for _, y in line["points"]]
    return {"name": one_line(name), "lines": lines, "scale": fit_scale(leading or values, values)}

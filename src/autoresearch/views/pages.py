"""`report --format html`, and the same page live."""

from collections.abc import Callable, Iterator

from markupsafe import Markup

from autoresearch.model.state import Iteration, RunState
from autoresearch.model.text import sentence
from autoresearch.model.units import format_duration
from autoresearch.views import headline, tables
from autoresearch.views.curves import iteration_curves, overlaid_curves
from autoresearch.views.detail import Archive
from autoresearch.views.progress import colours, progress_chart
from autoresearch.views.templating import fill, stream_page

# A file holds every iteration, so in a long run only the ones that a reader is likely to open get the full room.
_FULL_TEXT, _BRIEF_TEXT, _WHOLE_DIFF = 12_000, 600, 200_000  # characters
_FULL_ITERATIONS = 50  # of the latest, and of those that mattered
_MOST_MATTERED = 30


def run_page(archive: Archive, *, live: bool = False) -> str:
    return "".join(run_page_pieces(archive, live=live))


def run_page_pieces(archive: Archive, *, live: bool = False) -> Iterator[str]:
    """A live page leaves each iteration's detail to be fetched when it is opened."""
    state = archive.state
    chart = progress_chart(state)
    mattered = tables.mattered(state, _MOST_MATTERED)
    notices = [each.text for each in state.notices[-1:] if each.at == state.last_at and state.status == "running"]
    return stream_page(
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
        curves=overlaid_curves(state),
        tiles=tables.spending(state) + tables.decisions(state),
        iterations=tables.iterations(state, state.iterations).without("Step", "Streak"),
        details=None if live else _details(archive),
    )


def iteration_fragment(archive: Archive, iteration: Iteration, *, brief: bool = False) -> str:
    detail = archive.detail(iteration, _BRIEF_TEXT if brief else _FULL_TEXT)
    curves = iteration_curves(iteration, brief=brief)
    return fill("iteration.html", detail=detail, curves=curves, brief=brief)


def _details(archive: Archive) -> Callable[[int], Markup]:
    """Each is made as the page reaches it, so that they are not all held twice."""
    state = archive.state
    largest = [int(row[0]) for row in tables.mattered(state, _FULL_ITERATIONS).rows]
    full = {*largest, *(each.number for each in state.iterations[-_FULL_ITERATIONS:])}
    short_run = len(state.iterations) <= 4 * _FULL_ITERATIONS
    return lambda number: Markup(
        iteration_fragment(archive, state.iterations[number], brief=not short_run and number not in full)
    )


def _figures(state: RunState) -> list[tuple[str, str]]:
    figures = [("Iterations", f"{len(state.judged):,}"), ("Kept", f"{headline.kept(state):,}")]
    if not isinstance(state, headline.ImportedRun):
        figures += [("Cost", headline.cost(state)), ("Time", format_duration(state.seconds))]
    return figures

"""`report --format html`, and the same page live."""

from base64 import b64encode
from collections.abc import Callable, Iterator
from functools import cache
from hashlib import sha256
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from autoresearch.journal.state import Iteration, RunState
from autoresearch.reports import headline, tables
from autoresearch.reports.charts import colours, iteration_curves, overlaid_curves, progress_chart
from autoresearch.reports.detail import RunFiles
from autoresearch.text import format_duration, sentence

# A saved page holds every iteration, so in a long run only those that a reader is likely to open are shown in full.
_FULL_TEXT, _BRIEF_TEXT, _WHOLE_DIFF = 12_000, 600, 200_000  # characters
_FULL_ITERATIONS = 50  # of the latest, and of those that mattered
_MOST_MATTERED = 30
_SCRIPTS = ("vendor/chart.umd.min.js", "charts.js", "page.js")

_TEMPLATES = Environment(
    loader=PackageLoader("autoresearch.reports.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
    auto_reload=False,
)
_TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":")}


def run_page(run: RunFiles, *, live: bool = False) -> str:
    return "".join(run_page_pieces(run, live=live))


def run_page_pieces(run: RunFiles, *, live: bool = False) -> Iterator[str]:
    """A live page leaves each iteration's detail to be fetched when it is opened."""
    state = run.state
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
        side_values=tables.side_values(state),
        diff=run.whole_diff(_WHOLE_DIFF),
        curves=overlaid_curves(state),
        tiles=tables.spending(state) + tables.decisions(state),
        iterations=tables.iterations(state, state.iterations).without("Step", "Streak"),
        details=None if live else _details(run),
    )


def iteration_fragment(run: RunFiles, iteration: Iteration, *, brief: bool = False) -> str:
    detail = run.detail(iteration, _BRIEF_TEXT if brief else _FULL_TEXT)
    curves = iteration_curves(iteration, brief=brief)
    return render_template("iteration.html", detail=detail, curves=curves, brief=brief)


def _details(run: RunFiles) -> Callable[[int], Markup]:
    """Renders an iteration's detail only when the template reaches it, to save memory."""
    state = run.state
    largest = [int(row[0]) for row in tables.mattered(state, _FULL_ITERATIONS).rows]
    full = {*largest, *(each.number for each in state.iterations[-_FULL_ITERATIONS:])}
    short_run = len(state.iterations) <= 4 * _FULL_ITERATIONS
    return lambda number: Markup(
        iteration_fragment(run, state.iterations[number], brief=not short_run and number not in full)
    )


def _figures(state: RunState) -> list[tuple[str, str]]:
    figures = [("Iterations", f"{len(state.judged):,}"), ("Kept", f"{headline.kept(state):,}")]
    if not isinstance(state, headline.ImportedRun):
        figures += [("Cost", headline.cost(state)), ("Time", format_duration(state.seconds))]
    return figures


def render_template(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)


def render_page(template: str, *, live: bool, **values: object) -> str:
    return "".join(stream_page(template, live=live, **values))


def stream_page(template: str, *, live: bool, **values: object) -> Iterator[str]:
    """A page may run and style itself only with our own files, named by hash, and only a live one may fetch."""
    style, scripts = _static("page.css"), [*map(_static, _SCRIPTS)]
    policy = [
        "default-src 'none'",
        "base-uri 'none'",
        "form-action 'none'",
        "img-src data:",
        f"style-src {_hash(style)}",
        f"script-src {' '.join(map(_hash, scripts))}",
        *["connect-src 'self'"] * live,
    ]
    frame = {"live": live, "style": style, "scripts": scripts, "policy": Markup("; ".join(policy))}
    return _TEMPLATES.get_template(template).generate(frame | values)


@cache
def _static(name: str) -> Markup:
    return Markup(files("autoresearch.reports.web").joinpath("static", name).read_text(encoding="utf-8"))


def _hash(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"

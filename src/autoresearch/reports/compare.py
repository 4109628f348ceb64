"""`compare`: ranks runs, says whether they differ by more than noise, and renders that in each format."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from copy import copy
from dataclasses import asdict, dataclass
from os.path import commonprefix
from statistics import fmean, stdev
from typing import Any, Literal, NamedTuple

from autoresearch.errors import UsageError
from autoresearch.journal.state import RunState
from autoresearch.reports.charts import PALETTE, fit_scale, progress_chart
from autoresearch.reports.exports.markdown import document, escape, table_markdown
from autoresearch.reports.headline import ImportedRun, cost, kept
from autoresearch.reports.summary import summary
from autoresearch.reports.tables import Kind, Row, Table
from autoresearch.selection.final import t_quantile
from autoresearch.text import format_duration, number, one_line, spend
from autoresearch.units import estimated_quantity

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


def rank(states: Sequence[RunState]) -> Comparison:
    finals = [state.final for state in states if state.best]
    basis: Basis = "final" if finals and all(finals) else "search"
    if finals and all(final and final.test is not None for final in finals):
        basis = "test"
    groups = defaultdict(list)
    for place, state in enumerate(states):
        groups[state.start.group or place, _objective(state)].append(state)
    entries = [_entry(runs, basis) for runs in groups.values()]
    objectives = list(dict.fromkeys(map(_objective, states)))
    if len(objectives) > 1:
        listed = "; ".join(f"{goal} {one_line(metric)}" for goal, metric in objectives)
        refusal = f"These runs have different metrics or goals ({listed}), so they are not ranked."
        return Comparison(entries, False, basis, [], [refusal])
    sign = states[0].config.task.sign
    entries.sort(key=lambda entry: -sign * entry.score.value if entry.score else math.inf)
    scored = [(entry.name, entry.score) for entry in entries if entry.score]
    differences = [_difference(*scored[0], *other) for other in scored[1:]]
    return Comparison(entries, True, basis, differences, _notes(states, entries, basis))


def _objective(state: RunState) -> tuple[str, str]:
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


def compare(runs: Sequence[RunState], format: Literal["md", "html", "json"]) -> str:
    if not runs:
        raise UsageError("Name the runs to compare.")
    comparison = rank(_load(runs))
    findings = [*map(str, comparison.differences), *comparison.notes]
    tables = [table for table in (_groups(comparison), _runs(comparison)) if table.rows]
    match format:
        case "json":
            return json.dumps(_summary(comparison), indent=2) + "\n"
        case "md":
            listed = "\n".join(f"- {escape(line)}" for line in findings)
            return document(["# Runs compared", listed, *map(table_markdown, tables)])
        case "html":
            from autoresearch.reports.web.pages import render_page

            chart = _chart(comparison)
            return render_page("compare.html", live=False, comparison=comparison, tables=tables, chart=chart)


def _load(runs: Sequence[RunState]) -> list[RunState]:
    """A run named twice counts once, and runs that share a name are told apart."""
    states: list[RunState] = []
    for run in dict.fromkeys(runs):
        if all(run.start != state.start for state in states):
            states.append(run)
    names, seen = Counter(state.name for state in states), Counter[str]()
    for place, state in enumerate(states):
        if names[state.name] > 1:
            seen[state.name] += 1
            states[place] = copy(state)
            states[place].start = state.start.model_copy(update={"name": f"{state.name} ({seen[state.name]})"})
    return states


def _cells(found: Score | None, unit: str) -> tuple[str, str]:
    if not found:
        return "", ""
    low, high = found.interval
    return estimated_quantity(found.value, low, high, unit)


def _groups(comparison: Comparison) -> Table:
    def row(entry: Entry) -> Row:
        result = _cells(entry.score, entry.runs[0].unit)
        spent = spend(fmean(run.cost_usd for run in entry.runs), any(run.cost_unknown for run in entry.runs))
        return entry.name, *result, spent, number(fmean(run.spent_evaluations for run in entry.runs), 4)

    figures = ("Mean result", "95% interval", "Mean cost", "Mean evaluations")
    grouped = any(len(entry.runs) > 1 for entry in comparison.entries)
    rows = [row(entry) for entry in comparison.entries if grouped]
    return Table("Groups", [("Runs", "word"), *((name, "number") for name in figures)], rows)


def _runs(comparison: Comparison) -> Table:
    figures = ("Baseline", "Search best", "Result", "95% interval", "Keeps", "Cost", "Cost per keep", "Time")
    columns: list[tuple[str, Kind]] = [("Run", "word"), ("Status", "word"), ("Metric", "word")]
    columns += [(name, "number") for name in figures]
    rows = [_run(run, comparison.basis) for entry in comparison.entries for run in entry.runs]
    return Table("Runs", [*columns, ("Highest rung", "word")], rows)


def _run(state: RunState, basis: Basis) -> Row:
    result, keeps, final = score(state, basis), kept(state), state.final
    baseline = state.baseline.value if state.baseline else None
    if final:
        baseline = final.baseline_test if basis == "test" else final.baseline
    on_ladder = [each for each in state.iterations if each.start.source == "ladder"]
    return (
        state.name,
        state.status,
        one_line(state.config.task.metric),
        state.show(baseline),
        state.show(state.best.value if state.best else None),
        *_cells(result, state.unit),
        f"{keeps}/{len(state.judged)}",
        cost(state),
        spend(state.cost_usd / keeps, state.cost_unknown) if keeps else "",
        "" if isinstance(state, ImportedRun) else format_duration(state.seconds),
        one_line(max(on_ladder, key=lambda each: each.start.step).label) if on_ladder else "",
    )


def _summary(comparison: Comparison) -> dict[str, Any]:
    def group(entry: Entry) -> dict[str, Any]:
        low, high = entry.score.interval if entry.score else (None, None)
        value = entry.score.value if entry.score else None
        return {"name": entry.name, "runs": [run.name for run in entry.runs], "value": value, "low": low, "high": high}

    return {
        "ranked": comparison.ranked,
        "basis": comparison.basis,
        "groups": [group(entry) for entry in comparison.entries],
        "differences": [asdict(difference) for difference in comparison.differences],
        "notes": comparison.notes,
        "runs": [
            {key: value for key, value in summary(run).items() if key not in ("iterations", "calls")}
            for entry in comparison.entries
            for run in entry.runs
        ],
    }


def _chart(comparison: Comparison) -> dict[str, Any] | None:
    """Each run's best so far, in its group's colour."""
    charts = [
        (entry.name, PALETTE[place % len(PALETTE)], chart)
        for place, entry in enumerate(comparison.entries)
        for run in entry.runs
        if (chart := progress_chart(run, in_fitting_unit=False))
    ]
    if not comparison.ranked or not charts:
        return None
    values = [value for *_, chart in charts for _, value in chart.best]
    return {
        "metric": charts[0][2].metric,
        "scale": fit_scale(values, values),
        "axes": [axis for axis in charts[0][2].axes if all(axis in chart.axes for *_, chart in charts)],
        "lines": [{"label": name, "colour": colour, "best": chart.best} for name, colour, chart in charts],
    }

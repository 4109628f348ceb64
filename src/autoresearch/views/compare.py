"""`compare`, in each format."""

import json
from collections import Counter
from collections.abc import Sequence
from copy import copy
from dataclasses import asdict
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

from autoresearch.model.errors import UsageError
from autoresearch.model.state import RunState
from autoresearch.model.text import estimate, number, one_line, spend
from autoresearch.model.units import format_duration
from autoresearch.views.comparison import Basis, Comparison, Entry, score, weigh
from autoresearch.views.headline import ImportedRun, cost, kept
from autoresearch.views.markdown import document, escape, table_markdown
from autoresearch.views.progress import PALETTE, fit_scale, progress_chart
from autoresearch.views.results import read_results
from autoresearch.views.summary import summary
from autoresearch.views.tables import Kind, Row, Table


def compare(runs: Sequence[RunState | Path], format: Literal["md", "html", "json"]) -> str:
    if not runs:
        raise UsageError("Name the runs to compare.")
    comparison = weigh(_load(runs))
    findings = [*map(str, comparison.differences), *comparison.notes]
    tables = [table for table in (_groups(comparison), _runs(comparison)) if table.rows]
    match format:
        case "json":
            return json.dumps(_summary(comparison), indent=2) + "\n"
        case "md":
            listed = "\n".join(f"- {escape(line)}" for line in findings)
            return document(["# Runs compared", listed, *map(table_markdown, tables)])
        case "html":
            from autoresearch.views.templating import fill_page

            return fill_page("compare.html", live=False, comparison=comparison, tables=tables, chart=_race(comparison))


def _load(runs: Sequence[RunState | Path]) -> list[RunState]:
    """A run named twice counts once, and runs that share a name are told apart."""
    states: list[RunState] = []
    for run in dict.fromkeys(runs):
        if isinstance(run, Path):
            states.append(read_results(run))
        elif all(run.start != state.start for state in states):
            states.append(run)
    names, seen = Counter(state.name for state in states), Counter[str]()
    for place, state in enumerate(states):
        if names[state.name] > 1:
            seen[state.name] += 1
            states[place] = copy(state)
            states[place].start = state.start.model_copy(update={"name": f"{state.name} ({seen[state.name]})"})
    return states


def _groups(comparison: Comparison) -> Table:
    def row(entry: Entry) -> Row:
        result = estimate(entry.score.value, *entry.score.interval) if entry.score else ("", "")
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
    climbed = [each for each in state.iterations if each.start.source == "ladder"]
    return (
        state.name,
        state.status,
        one_line(state.config.task.metric),
        number(baseline),
        number(state.best.value if state.best else None),
        *(estimate(result.value, *result.interval) if result else ("", "")),
        f"{keeps}/{len(state.judged)}",
        cost(state),
        spend(state.cost_usd / keeps, state.cost_unknown) if keeps else "",
        "" if isinstance(state, ImportedRun) else format_duration(state.seconds),
        one_line(max(climbed, key=lambda each: each.start.step).label) if climbed else "",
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


def _race(comparison: Comparison) -> dict[str, Any] | None:
    """Each run's best so far, in its group's colour."""
    charts = [
        (entry.name, PALETTE[place % len(PALETTE)], chart)
        for place, entry in enumerate(comparison.entries)
        for run in entry.runs
        if (chart := progress_chart(run))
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

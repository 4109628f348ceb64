"""Reads and writes the results.tsv format of karpathy/autoresearch and its forks."""

import csv
import io
import math
import re
from pathlib import Path
from typing import NamedTuple

from autoresearch.config.schema import Config, Goal, Task
from autoresearch.errors import UsageError
from autoresearch.journal import events as ev
from autoresearch.journal.records import Measurement, Outcome, Position, Snapshot
from autoresearch.journal.state import RunState
from autoresearch.reports.headline import ImportedRun
from autoresearch.reports.tables import describe
from autoresearch.text import one_line

_STATUS = ("status", "outcome", "decision", "verdict")
_DESCRIPTION = ("description", "desc", "notes", "note", "idea", "change", "summary", "comment")
_NOT_A_METRIC = re.compile(
    r"|#|n|no|id|index|row|run|step|date|time_?stamp|branch|tag|name|seed|unnamed.*"
    r"|(git_)?(commit|hash|sha|iter|iteration|exp|experiment|trial|run)(_(id|hash|sha|num|no|number))?"
)
_RESOURCE = re.compile(r"(peak_)?(mem|memory|vram)_[gm]b")
# Loose, so that a metric written oddly gets a message and is not passed over for the next column.
_LIKE_A_NUMBER = re.compile(r"[^\w\s]?[\d.,' ]*\d([eE][-+]?\d+)?\D*")
_OUTCOMES: dict[str, Outcome] = {
    **dict.fromkeys(("keep", "kept", "baseline", "accept", "accepted"), "keep"),
    **dict.fromkeys(("discard", "discarded", "revert", "reverted", "reject", "rejected"), "discard"),
    **dict.fromkeys(("crash", "crashed", "fail", "failed", "error", "oom"), "crash"),
    **dict.fromkeys(("timeout", "overrun"), "overrun"),
    **dict.fromkeys(("checks_failed", "failed_checks"), "failed_checks"),
}
_LOWER_IS_BETTER = re.compile(r"loss|bpb|bpc|ppl|perplex|err|mse|mae|latency|time|seconds", re.IGNORECASE)


class _Row(NamedTuple):
    outcome: Outcome
    value: float | None
    description: str
    metrics: dict[str, float]


def read_results(path: Path) -> ImportedRun:
    names, lines = _read_table(path)
    keys = [re.sub(r"[\s-]+", "_", name.lower()) for name in names]
    status = next(keys.index(key) for key in _STATUS if key in keys)
    words = next((keys.index(key) for key in _DESCRIPTION if key in keys), None)
    outcomes = {line: _outcome(path, line, cells[status]) for line, cells in lines.items()}
    scored = [lines[line] for line, outcome in outcomes.items() if outcome in ("keep", "discard")]
    numeric = [
        place
        for place, key in enumerate(keys)
        if place not in (status, words) and not _NOT_A_METRIC.fullmatch(key)
        if any(_LIKE_A_NUMBER.fullmatch(cells[place]) for cells in scored)
    ]
    if not numeric:
        raise UsageError(f"{path} has no kept row with a number in it. Its first row should be the baseline.")
    metric = min(numeric, key=lambda place: bool(_RESOURCE.fullmatch(keys[place])))
    rows = []
    for line, cells in lines.items():
        value = _number(cells[metric]) if outcomes[line] in ("keep", "discard") else None
        if value is None and outcomes[line] in ("keep", "discard"):
            raise UsageError(
                f'Line {line} of {path}: {names[metric]} is "{one_line(cells[metric])}", which is not a number. '
                "Write it like 0.997, with a decimal point and no separators, or mark the row as a crash."
            )
        others = {names[place]: _number(cells[place]) for place in numeric if place != metric and value is not None}
        metrics = {name: other for name, other in others.items() if other is not None}
        rows.append(_Row(outcomes[line], value, "" if words is None else cells[words], metrics))
    return _replay(path, names[metric], rows)


def _read_table(path: Path) -> tuple[list[str], dict[int, list[str]]]:
    """The header, and the rows under it by line number."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    names: list[str] = []
    rows, delimiter = {}, "\t"
    for number, line in enumerate(text.split("\n"), 1):
        if not names:
            delimiter = max("\t,;", key=line.count)
        # A line at a time: agents append rows with no quoting, and a stray quote must not swallow the next row.
        try:
            cells = [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]
        except csv.Error as error:
            raise UsageError(f"Line {number} of {path} cannot be read: {error}.") from None
        if not names:
            names = cells if len(cells) > 1 and any(cell.lower() in _STATUS for cell in cells) else []
        elif any(cells) and cells != names and not re.match(r"#(?!\d)", line):
            last = delimiter.join(cells[len(names) - 1 :]).strip(delimiter)  # a description may hold the delimiter
            rows[number] = [*(cells + [""] * len(names))[: len(names) - 1], last]
    if not names:
        raise UsageError(
            f'{path} has no header with a "status" column. It should be UTF-8 text that begins with tab-separated '
            "names: commit, your metric, status, description."
        )
    return names, rows


def _outcome(path: Path, line: int, status: str) -> Outcome:
    if outcome := _OUTCOMES.get(status.lower()):
        return outcome
    raise UsageError(
        f'Line {line} of {path}: the status is "{one_line(status)}", not keep, discard or crash. '
        "Check that the row has the same columns and separators as the header."
    )


def _number(text: str) -> float | None:
    try:
        value = float(text.removesuffix("%").replace("\u2212", "-"))
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def _goal(path: Path, metric: str, rows: list[_Row]) -> Goal:
    """The direction in which the keeps moved, and the discards did not."""
    votes, held = [], None
    for row in rows:
        if row.value is not None and held is not None and row.value != held:
            votes.append(1 if (row.value > held) == (row.outcome == "keep") else -1)
        if row.value is not None and (held is None or row.outcome == "keep"):
            held = row.value
    if votes and not sum(votes):
        raise UsageError(f"The keeps in {path} move {metric} both ways, so its goal is unclear. Check their status.")
    lower = sum(votes) < 0 if votes else _LOWER_IS_BETTER.search(metric)
    return "minimize" if lower else "maximize"


def _replay(path: Path, metric: str, rows: list[_Row]) -> ImportedRun:
    """The events of a serial run with these results, so that every view can show it."""
    baseline, *edits = rows[next(place for place, row in enumerate(rows) if row.value is not None) :]
    task = Task(run="unknown", edit=("*",), metric=metric, goal=_goal(path, metric, rows))
    name = one_line(path.resolve().parent.name if path.stem == "results" else path.stem) or "results"
    start = ev.RunStarted(
        at=0, name=name, config=Config(task=task), snapshot=Snapshot(tree=""), seed=0, sandbox="", manual=True
    )
    state = ImportedRun(start)
    state.cost_unknown = True
    state.apply(ev.EvaluationStarted(at=0, evaluation=0, purpose="baseline", tree="", seed=0, slot=0))
    state.apply(ev.EvaluationFinished(at=0, evaluation=0, result=_measurement(baseline)))
    parent, streak, best = state.evaluations[0], 0, task.sign * (baseline.value or 0.0)
    for iteration, row in enumerate(edits):
        at = evaluation = iteration + 1
        streak = 0 if row.outcome == "keep" else streak + 1
        for event in (
            ev.IterationStarted(
                at=at,
                iteration=iteration,
                source="manual",
                step=0,
                model="edit",
                parent=parent.start.evaluation,
                explanation=row.description,
            ),
            ev.EvaluationStarted(
                at=at,
                evaluation=evaluation,
                purpose="edit",
                iteration=iteration,
                tree=str(evaluation),
                edits=(*parent.start.edits, iteration),
                seed=0,
                slot=0,
            ),
            ev.EvaluationFinished(at=at, evaluation=evaluation, result=_measurement(row)),
            ev.Judged(
                at=at, iteration=iteration, outcome=row.outcome, value=row.value, streak=streak, position=Position()
            ),
        ):
            state.apply(event)
        if row.outcome == "keep" and row.value is not None:
            parent = state.evaluations[evaluation]
            if task.sign * row.value >= best:
                best = task.sign * row.value
                state.apply(ev.BestChanged(at=at, evaluation=evaluation))
    state.status = "finished"
    return state


def _measurement(row: _Row) -> Measurement:
    return Measurement(value=row.value, failure="crash" if row.value is None else None, metrics=row.metrics)


def write_results(state: RunState) -> str:
    """As the format has it, the first row is the baseline, and every failure is a crash with a value of zero."""
    output = io.StringIO()
    writer = csv.writer(output, delimiter="\t", lineterminator="\n")
    writer.writerow(["commit", _escape_formula(state.config.task.metric), "memory_gb", "status", "description"])
    if state.baseline:
        result = state.baseline.result
        writer.writerow(["baseline", _decimal(state.baseline.value), _memory(result), "keep", "baseline"])
    for each in state.iterations:
        if verdict := each.verdict:
            status = "crash" if verdict.value is None else verdict.outcome
            words = describe(each) if status == verdict.outcome else f"{verdict.outcome}: {describe(each)}"
            tree = (each.tree or "")[:7] or "none"
            writer.writerow([tree, _decimal(verdict.value), _memory(each.result), status, _escape_formula(words)])
    return output.getvalue()


def _decimal(value: float | None) -> str:
    fixed = f"{value or 0.0:.6f}"
    return fixed if value is None or float(fixed) == value else repr(value)


def _memory(result: Measurement | None) -> str:
    metrics = result.metrics if result else {}
    return f"{metrics.get('memory_gb', metrics.get('peak_vram_mb', 0.0) / 1024):.1f}"


def _escape_formula(text: str) -> str:
    """A spreadsheet would run a cell that begins like a formula."""
    text = one_line(text, 400)
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text

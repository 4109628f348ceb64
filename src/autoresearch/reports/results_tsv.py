"""A run from another tool's results file, and a run as the results.tsv of karpathy/autoresearch."""

import csv
import io
from pathlib import Path

from autoresearch.config.schema import Config, Goal, Task
from autoresearch.imported.pi_log import read_pi_results
from autoresearch.imported.results import Experiment, Results
from autoresearch.imported.table import Table
from autoresearch.journal import events as ev
from autoresearch.journal.records import Measurement, Position, Snapshot
from autoresearch.journal.state import RunState
from autoresearch.reports.headline import ImportedRun
from autoresearch.reports.tables import describe
from autoresearch.text import one_line

_NO_VERDICT = "Some rows say only that they ran. Each of them counts as kept if it was the best so far."


def read_results(path: Path, metric: str | None = None, goal: Goal | None = None) -> ImportedRun:
    """A table, or a log of pi-autoresearch. The run's notices say what was left out."""
    is_log = path.suffix.lower() == ".jsonl"
    return replay(path, read_pi_results(path, metric, goal) if is_log else Table(path).results(metric, goal))


def replay(path: Path, results: Results) -> ImportedRun:
    """The events of a serial run with these results, so that every view can show it."""
    metric, rows = results.metric, results.experiments
    baseline, *edits = rows[next(place for place, row in enumerate(rows) if not row.failed) :]
    # The path stands for the command, so that two files never look like the same run.
    task = Task(run=ascii(str(path.resolve())), edit=("*",), metric=metric, goal=results.goal)
    start = ev.RunStarted(
        at=0, name=_name(path), config=Config(task=task), snapshot=Snapshot(tree=""), seed=0, sandbox="", manual=True
    )
    state = ImportedRun(start)
    state.cost_unknown = True
    for remark in results.remarks + [_NO_VERDICT] * any(row.outcome is None for row in edits):
        state.apply(ev.Noticed(at=0, text=remark))
    state.apply(ev.EvaluationStarted(at=0, evaluation=0, purpose="baseline", tree="", seed=0, slot=0))
    state.apply(ev.EvaluationFinished(at=0, evaluation=0, result=_measurement(baseline, metric)))
    parent, streak, best = state.evaluations[0], 0, task.sign * baseline.numbers[metric]
    for iteration, row in enumerate(edits):
        at = evaluation = iteration + 1
        result = _measurement(row, metric)
        outcome = row.outcome or ("keep" if task.sign * row.numbers[metric] > best else "discard")
        streak = 0 if outcome == "keep" else streak + 1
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
            ev.EvaluationFinished(at=at, evaluation=evaluation, result=result),
            ev.Judged(
                at=at, iteration=iteration, outcome=outcome, value=result.value, streak=streak, position=Position()
            ),
        ):
            state.apply(event)
        if outcome == "keep" and result.value is not None:
            parent = state.evaluations[evaluation]
            if task.sign * result.value >= best:
                best = task.sign * result.value
                state.apply(ev.BestChanged(at=at, evaluation=evaluation))
    state.status = "finished"
    return state


def _name(path: Path) -> str:
    """A file with one of the usual names is called after its project."""
    folder = path.resolve().parent
    project = folder.parent if folder.name == ".auto" else folder
    return one_line(project.name if path.stem in ("results", "log", "autoresearch") else path.stem) or "results"


def _measurement(row: Experiment, metric: str) -> Measurement:
    if row.failed:
        return Measurement(failure="crash")
    others = {name: value for name, value in row.numbers.items() if name != metric}
    return Measurement(value=row.numbers[metric], metrics=others)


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

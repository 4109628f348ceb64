"""What a new run's agent is told of the project's earlier work. No score on a test split is in it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from autoresearch.config.schema import Task
from autoresearch.errors import AutoresearchError, UsageError
from autoresearch.imported import pi_log
from autoresearch.imported.results import Experiment
from autoresearch.imported.table import Table
from autoresearch.journal.folder import RunFolder
from autoresearch.journal.records import Snapshot
from autoresearch.journal.state import RunState
from autoresearch.loop.calls.notes import notes_text
from autoresearch.project.paths import within
from autoresearch.project.trees import Trees
from autoresearch.reports.results_tsv import replay
from autoresearch.reports.tables import gain
from autoresearch.text import number, one_line, shorten, signed, title

RUNS, LOOKED_AT = 3, 10
KEPT, OTHERS = 10, 15  # edits of each source: the latest
NOTES_CHARACTERS = 2_000


class _Edit(NamedTuple):
    kept: bool
    result: str
    idea: str


def digest(project: Path, task: Task, snapshot: Snapshot) -> str:
    """A source that cannot be read is left out, since the run does not depend on it."""
    parts = list(islice(_earlier_runs(project, task, snapshot), RUNS))
    for source in _table, _pi_log:
        with suppress(AutoresearchError):
            parts += source(project, task, {*snapshot.hidden, *snapshot.secrets})
    return "\n\n".join(parts)


def _earlier_runs(project: Path, task: Task, snapshot: Snapshot) -> Iterator[str]:
    for folder in RunFolder.all(project)[::-1][:LOOKED_AT]:
        with suppress(AutoresearchError, OSError):
            state = folder.load()
            # An agent that could read what is now hidden may have written it down.
            saw_no_more = set(snapshot.hidden) <= set(state.start.snapshot.hidden)
            if state.config.task.metric == task.metric and saw_no_more and (edits := _edits(state)):
                notes = notes_text(Trees(folder.trees), state.agent_notes) if state.agent_notes else ""
                heading = f"Run {state.name}{_span(state)}. {_relation(state, snapshot.tree)}"
                yield _section(heading, edits) + (f"\nIts notes:\n{shorten(notes, NOTES_CHARACTERS)}" if notes else "")


def _relation(state: RunState, tree: str) -> str:
    if tree == state.best_tree:
        return "This run starts from its result."
    if tree == state.start.snapshot.tree:
        return "This run starts from the same code, without the edits that it kept."
    return "The code has changed since, and may or may not have the edits that it kept."


def _table(project: Path, task: Task, closed: set[str]) -> Iterator[str]:
    path = project / "results.tsv"
    if not path.is_file() or path.name in closed:
        return
    table = Table(path)
    try:
        state = replay(path, table.results())
    except UsageError:  # the ideas and their outcomes hold whatever the metric was
        heading, edits = f"{path.name}.", [_logged(each) for each in table.experiments]
    else:
        may_show = _may_show(state.config.task.metric, task)
        heading, edits = f"{path.name}{_span(state) if may_show else ''}.", _edits(state, values=may_show)
    if edits:
        yield _section(heading, edits)


def _pi_log(project: Path, task: Task, closed: set[str]) -> Iterator[str]:
    name = next((name for name in pi_log.NAMES if (project / name).is_file()), None)
    if not name or within(name, closed):
        return
    edits = [
        _logged(each, session.metric if _may_show(session.metric, task) else None)
        for session in pi_log.read_sessions(project / name)
        for each in session.experiments
    ]
    if edits:
        yield _section(f"{name}.", edits)


def _logged(experiment: Experiment, metric: str | None = None) -> _Edit:
    result: str = experiment.outcome or "ran"
    if metric and metric in experiment.numbers and not experiment.failed:
        result += f", {metric} {number(experiment.numbers[metric])}"
    return _Edit(experiment.outcome == "keep", result, experiment.description)


def _may_show(metric: str, task: Task) -> bool:
    """Another tool may have logged test scores, under any name."""
    return metric.lower() == task.metric.lower() or not (task.holdout or re.search("test|hold", metric.lower()))


def _span(state: RunState) -> str:
    assert state.baseline and state.best
    return f": {one_line(state.config.task.metric)} {number(state.baseline.value)} -> {number(state.best.value)}"


def _edits(state: RunState, *, values: bool = True) -> list[_Edit]:
    edits = []
    for each in state.judged:
        assert each.verdict and state.best
        kept, found = each.number in state.best.start.edits, gain(state, each) if values else None
        outcome = "keep" if kept else "discard" if each.verdict.value is not None else each.verdict.outcome
        if each.last_run and (kept or each.start.source != "tuner"):
            edits.append(_Edit(kept, outcome + (f", gain {signed(found.mean)}" if found else ""), each.explanation))
    return edits


def _section(heading: str, edits: list[_Edit]) -> str:
    shown = [each for each in edits if each.kept][-KEPT:] + [each for each in edits if not each.kept][-OTHERS:]
    more = [f"({len(edits) - len(shown):,} older edits are left out.)"] if len(shown) < len(edits) else []
    return "\n".join([heading, *(f"- {one_line(each.result)}: {title(each.idea)}" for each in shown), *more])

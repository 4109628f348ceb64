"""One iteration in full, for `show` and for the page. This is where views read the run's trees and logs."""

import os
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from autoresearch.journal.folder import RunFolder
from autoresearch.journal.records import Curve
from autoresearch.journal.state import Evaluation, Iteration, RunState
from autoresearch.reports.tables import gain, gain_cells
from autoresearch.text import count, dollars, format_duration, one_line, plain, sentence, shorten, size, visible

if TYPE_CHECKING:
    from autoresearch.project.trees import Trees


@dataclass(frozen=True)
class Detail:
    number: int
    facts: list[tuple[str, str]]
    texts: list[tuple[str, str]]  # the reasoning, then the analyses
    diff: str
    curve: Curve | None
    log: str


class RunFiles:
    """A run with its files. An imported run has no folder, and so no diffs or logs."""

    def __init__(self, folder: RunFolder | None, state: RunState) -> None:
        self._folder, self.state = folder, state

    @cached_property
    def _trees(self) -> "Trees | None":
        if not self._folder or not self._folder.trees.is_dir():  # opening a store would create it
            return None
        from autoresearch.project.trees import Trees

        return Trees(self._folder.trees)

    def _diff(self, old: str, new: str | None, limit: int) -> str:
        if not new or not self._trees:
            return ""
        return visible(shorten(self._trees.diff(old, new), limit)).rstrip("\n")

    def whole_diff(self, limit: int) -> str:
        """From the baseline to the best."""
        baseline, best = self.state.baseline, self.state.best
        return self._diff(baseline.start.tree, best.start.tree, limit) if baseline and best else ""

    def log(self, evaluation: Evaluation, limit: int) -> str:
        """The last `limit` bytes, as a terminal would have left them."""
        if not self._folder or not (path := self._folder.log(evaluation.start.evaluation)).is_file():
            return shorten(plain(evaluation.result.tail), limit) if evaluation.result else ""
        with path.open("rb") as file:
            skipped = file.seek(max(0, file.seek(0, os.SEEK_END) - limit))
            text = file.read(limit).decode(errors="replace")
        lines = [plain(line.rstrip("\r").rpartition("\r")[2]) for line in text.rstrip().split("\n")]
        if skipped:
            lines = [f"[the start is in logs/{path.name}]", *(lines[1:] or lines)]
        return "\n".join(lines)

    def detail(self, iteration: Iteration, limit: int) -> Detail:
        """`limit` bounds each long text, in characters."""
        texts = [("Reasoning", iteration.explanation)]
        texts += [(role.capitalize(), text) for role, text in iteration.analyses.items()]
        return Detail(
            iteration.number,
            [(name, one_line(value, min(limit, 1000))) for name, value in _facts(self.state, iteration) if value],
            [(name, plain(shorten(text, limit)).strip()) for name, text in texts if text.strip()],
            self._diff(iteration.parent.start.tree, iteration.tree, limit),
            iteration.result.curve if iteration.result else None,
            self.log(iteration.evaluations[-1], limit) if iteration.evaluations else "",
        )


def _trial(state: RunState, trial: Evaluation) -> str:
    result = (trial.result.failure or state.show(trial.value)) if trial.result else "unfinished"
    return f"{result} on a budget of {format_duration(trial.start.budget)}; see logs/{trial.start.evaluation}.log"


def _facts(state: RunState, iteration: Iteration) -> list[tuple[str, str]]:
    verdict, result = iteration.verdict, iteration.result
    facts = [("Verdict", verdict.reason), ("Ladder", sentence(verdict.move or ""))] if verdict else []
    if found := gain(state, iteration):
        mean, interval = gain_cells(found, state.unit)
        facts.append(("Gain", f"{mean} (95% interval {interval})" if interval else mean))
    if verdict and state.best and (verdict.outcome == "keep") != (iteration.number in state.best.start.edits):
        facts.append(("Since then", "not in the best tree" if verdict.outcome == "keep" else "brought back"))
    if iteration.evaluations:
        facts.append(("Tested with", iteration.switches(iteration.best_then or iteration.parent)))
        retests = sum(each.start.switched == (iteration.number,) for each in state.retested)
        facts.append(("Retested", f"{count(retests, 'run')}, with it and without in turns" if retests else ""))
    facts.append(("Embeds", f"{size(iteration.data_bytes)} of data" if iteration.data_bytes else ""))
    facts += [("Trial", _trial(state, each)) for each in iteration.trials]
    if result:
        facts.append(("Ran for", format_duration(result.seconds) if result.seconds else ""))
        facts.append(
            ("Also printed", ", ".join(f"{name} {result.show(name, value)}" for name, value in result.metrics.items()))
        )
        facts.append(("Against its parent", result.changes_from(iteration.parent.result)))
    for call in iteration.calls:
        if end := call.end:
            parts = [end.answered_by or call.start.model, format_duration(end.seconds), f"cost {dollars(end.cost_usd)}"]
            parts += [end.ending] * (end.ending != "done") + [f"{tool} x{uses}" for tool, uses in end.tools.items()]
            facts.append((f"{call.start.role.capitalize()} call", ", ".join(parts)))
    return facts

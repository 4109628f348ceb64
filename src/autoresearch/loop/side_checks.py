"""The further runs, within one evaluation, that judge relative bounds and break a tie by `prefer`."""

import math
import time
from collections.abc import Awaitable, Callable
from functools import partial

from autoresearch.journal.events import EvaluationStarted
from autoresearch.journal.records import COMBINATIONS, Measurement, TieBreak
from autoresearch.journal.state import RunState
from autoresearch.loop.budget import Budget
from autoresearch.selection.selection import Candidate, Selection
from autoresearch.selection.side_metrics import (
    FEWEST_PAIRS,
    Margins,
    breach_margins,
    confirmed,
    most_pairs,
    preference_margins,
)

TIE = 3.0  # in noises: how far from its parent's a value may be, and the edit still do nothing to the metric
CLEAR = 10.0  # times the spread of the baseline's own runs: a margin that needs no pair, where pairs are costly


class SideChecks:
    def __init__(
        self,
        state: RunState,
        selection: Selection,
        budget: Callable[[], Budget],
        run: Callable[[str], Awaitable[Measurement]],
    ) -> None:
        """`run` measures a tree on the evaluation's own slot."""
        self._state, self._selection, self._budget, self._run = state, selection, budget, run
        self._task = state.config.task
        self._pairs: list[tuple[Measurement, Measurement]] = []

    async def apply(self, start: EvaluationStarted, result: Measurement) -> Measurement:
        """Only code that has yet to run is checked. The final runs look at the bounds once more."""
        if result.value is None or not result.tracked or start.purpose not in ("edit", "trial", *COMBINATIONS):
            return result
        began, found = time.monotonic(), dict[str, object]()
        if reason := await self._breach(start, result):
            found = {"value": None, "failure": "failed_checks", "reason": reason}
        elif start.iteration is not None:
            found = {"tie_break": await self._tie_break(start, start.iteration, result)}
        cost = result.cost_usd + sum(run.cost_usd for pair in self._pairs for run in pair)
        return result.model_copy(update=found | {"cost_usd": cost, "pairs_seconds": time.monotonic() - began})

    async def _breach(self, start: EvaluationStarted, result: Measurement) -> str | None:
        baseline = self._state.baseline
        if not baseline or not baseline.result or start.budget != baseline.start.budget:
            return None
        breached = await self._holding(breach_margins(self._task), start, result, baseline.start.tree, baseline.result)
        if not breached:
            return None
        text, name = breached[0].split("\n", 1)
        ours, theirs = self._pairs[-1] if self._pairs else (result, baseline.result)
        now, before = (run.show(name, run.tracked_values.get(name)) for run in (ours, theirs))
        return f"task.require asks for {text}, and {name} is {now} against the baseline's {before}."

    async def _tie_break(self, start: EvaluationStarted, edit: int, result: Measurement) -> TieBreak | None:
        parent, noise = self._state.iterations[edit].parent, self._selection.rule.noise or 0.0
        if not self._task.prefer or not parent.result or parent.value is None or result.value is None:
            return None
        if not math.isclose(result.value, parent.value, abs_tol=TIE * noise):
            return None
        without = self._selection.switched(Candidate(start.tree, start.edits), edit) or Candidate.of(parent)
        for preference in self._task.preferences:
            if holding := await self._holding(
                preference_margins(preference), start, result, without.tree, parent.result
            ):
                return TieBreak(metric=preference.metric, is_better=holding == ["better"])
        return None

    async def _holding(
        self, margins: Margins, start: EvaluationStarted, result: Measurement, other: str, earlier: Measurement
    ) -> list[str]:
        """The claims that hold of this tree against the other, which gave `earlier` when it ran."""
        suspects = {name: margin for name, margin in margins(result, earlier).items() if margin > 0}
        most = most_pairs(self._budget().retest_seconds)
        repeats = [each.result for each in self._state.baselines if each.result and each.value is not None]
        if most == FEWEST_PAIRS and len(repeats) > 1 and not start.switched:
            same, again = margins(repeats[0], repeats[0]), margins(repeats[1], repeats[0])
            spreads = {name: abs(again[name] - same[name]) for name in suspects if name in again}
            if clear := [name for name, spread in spreads.items() if suspects[name] > CLEAR * spread]:
                return clear
        return await confirmed(suspects, margins, partial(self._pair, start.tree, other), most)

    async def _pair(self, ours: str, theirs: str) -> tuple[Measurement, Measurement] | None:
        if not self._budget().affords_repeat:
            return None
        order = [ours, theirs] if len(self._pairs) % 2 else [theirs, ours]  # so that a steady drift favours neither
        results = {tree: await self._run(tree) for tree in order}
        self._pairs.append(pair := (results[ours], results[theirs]))
        return None if any(each.value is None for each in pair) else pair

"""The plain facts of the trials so far, from which the evidence rule draws its conclusions."""

import math
from collections import Counter, deque
from statistics import median

from autoresearch.selection.keep_rule import Edits, Trial

RECENT = 3
GREAT = 5.0  # a gain of this many times the gap between the first two runs of one tree clears the recent gaps
RETEST_FAILURES = 10  # after which an edit is left alone


class History:
    def __init__(self) -> None:
        self.trials: dict[int, Trial] = {}  # by evaluation, in the order that they finished
        self.gains: dict[int, float] = {}  # of each edit's trial over its parent
        self.before: dict[int, float] = {}  # the score of each edit's parent
        self.first_gap = 0.0  # between an edit and its parent
        # The first gap between two scores of one tree: 0 while all such tie, and None before any tree has run twice.
        self.disagreement: float | None = None
        self.ties: set[int] = set()  # evaluations that only repeated a score
        self.stuck: set[int] = set()  # edits whose switching merged cleanly but broke the run
        self._scores: dict[Edits, float] = {}
        self._suspects: dict[int, frozenset[int]] = {}  # by new edit: what was switched when it last failed
        self._runs = self._failures = 0  # less retests
        self._retest_failures: Counter[int] = Counter()
        self._gaps: deque[float] = deque(maxlen=RECENT)

    @property
    def baseline(self) -> float:
        return next(iter(self.trials.values())).score or 0.0

    @property
    def failure_rate(self) -> float:
        return self._failures / self._runs

    @property
    def recent_gap(self) -> float:
        """How far the last few edits moved the score, leaving out ties. A great gain starts the count afresh."""
        return median(self._gaps) if self._gaps else math.inf

    def add(self, trial: Trial) -> None:
        self.trials[trial.evaluation] = trial
        self._runs += not trial.retest
        if trial.score is None:
            return self._add_failure(trial)
        if trial.edits in self._scores and not self.disagreement:
            self.disagreement = _gap(trial.score, self._scores[trial.edits])
            # If noise comes with an edit, earlier ties say nothing of it. If the inputs changed, there may be none.
            self.ties = set() if trial.new_inputs else self.ties | (set() if self.disagreement else {trial.evaluation})
        self._scores[trial.edits] = trial.score
        if trial.new is not None:
            self.stuck |= self._suspects.pop(trial.new, set())  # it works alone, so the fault was theirs
            if (parent := self._parent(trial)) and parent.score is not None:
                gain = self.gains[trial.new] = trial.score - parent.score
                self.before[trial.new] = parent.score
                self.first_gap = self.first_gap or _gap(trial.score, parent.score)
                if gain > GREAT * (self.disagreement or 0.0):
                    self._gaps.clear()
                elif gap := _gap(trial.score, parent.score):
                    self._gaps.append(gap)

    def switched(self, trial: Trial) -> frozenset[int]:
        """The older edits in which a trial differs from its parent."""
        parent = self._parent(trial)
        return frozenset(trial.edits).symmetric_difference(parent.edits) - {trial.new} if parent else frozenset()

    def _add_failure(self, trial: Trial) -> None:
        if trial.retest:  # a tree that has worked before may only be flaky
            self._retest_failures[edit := trial.retest[1]] += 1
            if trial.edits not in self._scores or self._retest_failures[edit] >= RETEST_FAILURES:
                self.stuck.add(edit)
            return
        self._failures += 1
        if trial.new is None:
            self.stuck |= self.switched(trial)
        else:
            self._suspects[trial.new] = self.switched(trial)

    def _parent(self, trial: Trial) -> Trial | None:
        return None if trial.parent is None else self.trials.get(trial.parent)


def _gap(one: float, other: float) -> float:
    """Rounding, as when a sum is taken in another order, is not noise."""
    return 0.0 if math.isclose(one, other) else abs(one - other)

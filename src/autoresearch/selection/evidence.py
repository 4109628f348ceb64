"""The evidence rule: every evaluation updates a bank about every live edit, and retests doubtful ones for free."""

import math
import random
from collections import deque
from statistics import median

from autoresearch.journal.records import Effect
from autoresearch.selection.effects import CLEAR, EffectEstimates
from autoresearch.selection.keep_rule import Edits, GreedyRule, Switch, Trial

RECENT = 3
GREAT = 5.0  # times the first disagreement
DARING = 0.45  # the share of an effect's deviation by which a retest may be hopeful
MOST_RETESTS = 3  # in one evaluation; more would blur the new edit's effect
MOST_MERGES = 12  # tried for one evaluation, which bounds the time that a decision takes
FINEST = 1e-3  # of its unit: a estimates cannot follow scores into finer detail, as after a great speed-up
# What must be at stake, in typical effects:
WORTH_A_SWITCH = 0.12
WORTH_AN_EVALUATION = 0.2


class History:
    def __init__(self) -> None:
        self.trials: dict[int, Trial] = {}  # by evaluation, in the order that they finished
        self.gains: dict[int, float] = {}  # of each edit's trial over its parent
        # The first gap between two scores of one tree: 0 while all such tie, and None before any tree has run twice.
        self.disagreement: float | None = None
        self.stuck: set[int] = set()  # edits whose switching merged cleanly but broke the run
        self._scores: dict[Edits, float] = {}
        self._suspects: dict[int, frozenset[int]] = {}  # by new edit: what was switched when it last failed
        self._failures = 0
        self._gaps: deque[float] = deque(maxlen=RECENT)

    @property
    def failure_rate(self) -> float:
        return self._failures / len(self.trials)

    @property
    def recent_gap(self) -> float:
        """How far the last few edits moved the score, leaving out ties. A great gain starts the count afresh."""
        return median(self._gaps) if self._gaps else math.inf

    def add(self, trial: Trial) -> None:
        self.trials[trial.evaluation] = trial
        if trial.score is None:
            self._failures += 1
            if trial.new is None:
                self.stuck |= self.switched(trial)
            else:
                self._suspects[trial.new] = self.switched(trial)
            return
        if trial.edits in self._scores and not self.disagreement:
            self.disagreement = _gap(trial.score, self._scores[trial.edits])
        self._scores[trial.edits] = trial.score
        if trial.new is not None:
            self.stuck |= self._suspects.pop(trial.new, set())  # it works alone, so the fault was theirs
            if (parent := self._parent(trial)) and parent.score is not None:
                gain = self.gains[trial.new] = trial.score - parent.score
                if gain > GREAT * (self.disagreement or 0.0):
                    self._gaps.clear()
                elif gap := _gap(trial.score, parent.score):
                    self._gaps.append(gap)

    def switched(self, trial: Trial) -> frozenset[int]:
        """The older edits in which a trial differs from its parent."""
        parent = self._parent(trial)
        return frozenset(trial.edits).symmetric_difference(parent.edits) - {trial.new} if parent else frozenset()

    def _parent(self, trial: Trial) -> Trial | None:
        return None if trial.parent is None else self.trials.get(trial.parent)


def _gap(one: float, other: float) -> float:
    """Rounding, as when a sum is taken in another order, is not noise."""
    return 0.0 if math.isclose(one, other) else abs(one - other)


class EvidenceRule:
    """It is the greedy rule until two runs of one tree disagree, and so for ever on a deterministic metric."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._history = History()
        self._greedy = GreedyRule()
        self._estimates: EffectEstimates | None = None

    @property
    def best(self) -> int:
        return self._estimates.best.evaluation if self._estimates else self._greedy.best

    @property
    def noise(self) -> float | None:
        return self._estimates.noise if self._estimates else self._history.disagreement

    def observe(self, trial: Trial) -> None:
        history = self._history
        history.add(trial)
        if not history.disagreement:
            self._greedy.observe(trial)
        elif not self._estimates:
            self._estimates = self._review(history.disagreement)
        elif history.recent_gap < FINEST * self._estimates.unit:
            self._estimates = self._review(history.recent_gap)
        else:
            self._estimates.add(trial, history.switched(trial))

    def helps(self, edit: int) -> bool:
        if not self._estimates:
            return self._greedy.helps(edit)
        # A clear winner misses the best when a better one finished first. It is kept, and the next mix carries it.
        return edit in self._estimates.best.edits or self._estimates.certainty(edit) > CLEAR

    def effect(self, edit: int) -> Effect | None:
        if self._estimates:
            return self._estimates.effect(edit)
        gain = self._history.gains.get(edit)
        return None if gain is None or self.noise is None else Effect(mean=gain, sd=0.0)

    def mix(self, edits: Edits, new: int, switch: Switch) -> None:
        if not self._estimates:
            return
        # Where the new edit fails in a mix, running it again alone costs an evaluation.
        worth = (WORTH_A_SWITCH + self._history.failure_rate) * self._estimates.scale
        rng = random.Random(f"{self._seed}/{new}")
        options = []
        for edit, gain, deviation in self._switches(self._estimates, edits):
            hope = gain + max(0.0, DARING * deviation * rng.gauss(0, 1))
            if edit != new and (hope > worth or gain > CLEAR * deviation):
                options.append((hope, gain, edit))
        retests = 0
        for _, gain, edit in sorted(options, reverse=True)[:MOST_MERGES]:
            if gain > 0:
                switch(edit)
            elif retests < MOST_RETESTS:
                retests += switch(edit)

    def combine(self, switch: Switch, last: bool) -> bool:
        if not self._estimates:
            return self._greedy.combine(switch, last)
        if not last:
            return False
        switches = self._switches(self._estimates, self._estimates.best.edits)
        gained = sum(gain for edit, gain, _ in switches if gain > 0 and switch(edit))
        return gained > WORTH_AN_EVALUATION * self._estimates.scale

    def _review(self, unit: float) -> EffectEstimates:
        """Weigh every trial afresh, looking for noise of about this size."""
        baseline, *later = (trial for trial in self._history.trials.values() if trial.score is not None)
        estimates = EffectEstimates(baseline, unit)
        for trial in later:
            estimates.add(trial, self._history.switched(trial))
        return estimates

    def _switches(self, estimates: EffectEstimates, edits: Edits) -> list[tuple[int, float, float]]:
        """Each edit that may be switched in this set, with the gain expected of that and its deviation."""
        return [
            (edit, -mean if edit in edits else mean, deviation)
            for edit, mean, deviation in estimates.live()
            if edit not in self._history.stuck
        ]

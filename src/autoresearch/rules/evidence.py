"""The evidence rule: every evaluation updates a belief about every live edit, and retests doubtful ones for free."""

import random

from autoresearch.model.records import Effect
from autoresearch.rules.greedy import GreedyRule
from autoresearch.rules.history import History
from autoresearch.rules.keep import Edits, Switch, Trial
from autoresearch.rules.ledger import CLEAR, Ledger

DARING = 0.45  # the share of an effect's deviation by which a retest may be hopeful
MOST_RETESTS = 3  # in one evaluation; more would blur the new edit's effect
MOST_MERGES = 12  # tried for one evaluation, which bounds the time that a decision takes
FINEST = 1e-3  # of its unit: a ledger cannot follow scores into finer detail, as after a great speed-up
# What must be at stake, in typical effects:
WORTH_A_SWITCH = 0.12
WORTH_AN_EVALUATION = 0.2


class EvidenceRule:
    """It is the greedy rule until two runs of one tree disagree, and so for ever on a deterministic metric."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._history = History()
        self._greedy = GreedyRule()
        self._ledger: Ledger | None = None

    @property
    def best(self) -> int:
        return self._ledger.best.evaluation if self._ledger else self._greedy.best

    @property
    def noise(self) -> float | None:
        return self._ledger.noise if self._ledger else self._history.disagreement

    def observe(self, trial: Trial) -> None:
        history = self._history
        history.add(trial)
        if not history.disagreement:
            self._greedy.observe(trial)
        elif not self._ledger:
            self._ledger = self._review(history.disagreement)
        elif history.recent_gap < FINEST * self._ledger.unit:
            self._ledger = self._review(history.recent_gap)
        else:
            self._ledger.add(trial, history.switched(trial))

    def helps(self, edit: int) -> bool:
        if not self._ledger:
            return self._greedy.helps(edit)
        # A clear winner misses the best when a better one finished first. It is kept, and the next mix carries it.
        return edit in self._ledger.best.edits or self._ledger.certainty(edit) > CLEAR

    def effect(self, edit: int) -> Effect | None:
        if self._ledger:
            return self._ledger.effect(edit)
        gain = self._history.gains.get(edit)
        return None if gain is None or self.noise is None else Effect(mean=gain, sd=0.0)

    def mix(self, edits: Edits, new: int, switch: Switch) -> None:
        if not self._ledger:
            return
        # Where the new edit fails in a mix, running it again alone costs an evaluation.
        worth = (WORTH_A_SWITCH + self._history.failure_rate) * self._ledger.scale
        rng = random.Random(f"{self._seed}/{new}")
        options = []
        for edit, gain, deviation in self._switches(self._ledger, edits):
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
        if not self._ledger:
            return self._greedy.combine(switch, last)
        if not last:
            return False
        switches = self._switches(self._ledger, self._ledger.best.edits)
        gained = sum(gain for edit, gain, _ in switches if gain > 0 and switch(edit))
        return gained > WORTH_AN_EVALUATION * self._ledger.scale

    def _review(self, unit: float) -> Ledger:
        """Weigh every trial afresh, looking for noise of about this size."""
        baseline, *later = (trial for trial in self._history.trials.values() if trial.score is not None)
        ledger = Ledger(baseline, unit)
        for trial in later:
            ledger.add(trial, self._history.switched(trial))
        return ledger

    def _switches(self, ledger: Ledger, edits: Edits) -> list[tuple[int, float, float]]:
        """Each edit that may be switched in this set, with the gain expected of that and its deviation."""
        return [
            (edit, -mean if edit in edits else mean, deviation)
            for edit, mean, deviation in ledger.live()
            if edit not in self._history.stuck
        ]

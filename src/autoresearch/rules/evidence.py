"""The evidence rule: every evaluation updates a belief about every live edit, and retests doubtful ones for free."""

import random

from autoresearch.model.records import Effect
from autoresearch.rules.greedy import GreedyRule
from autoresearch.rules.keep import Edits, Switch, Trial
from autoresearch.rules.ledger import Ledger

DARING = 0.7
MOST_RETESTS = 3
MOST_MERGES = 12
WORTH = 0.05
PAYS = 0.15


class EvidenceRule:
    """It is the greedy rule until two runs of one tree disagree, and so for ever on a deterministic metric."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._greedy = GreedyRule()
        self._ledger: Ledger | None = None
        self._trials: dict[int, Trial] = {}
        self._scores: dict[Edits, float] = {}  # the first of each set
        self._tied = False
        self._gains: dict[int, float] = {}  # of each edit over its parent
        self._suspects: dict[int, Edits] = {}  # by new edit: what was switched when it last failed
        self._stuck: set[int] = set()  # edits whose switching broke a run

    @property
    def best(self) -> int:
        return self._ledger.best.evaluation if self._ledger else self._greedy.best

    @property
    def noise(self) -> float | None:
        if self._ledger:
            return self._ledger.noise
        return 0.0 if self._tied else None

    def observe(self, trial: Trial) -> None:
        self._trials[trial.evaluation] = trial
        self._assign_blame(trial)
        if self._ledger:
            self._enter(self._ledger, trial)
            return
        self._greedy.observe(trial)
        if trial.score is None:
            return
        parent = self._parent(trial)
        if trial.new is not None and parent and parent.score is not None:
            self._gains[trial.new] = trial.score - parent.score
        earlier = self._scores.get(trial.edits)
        if earlier is None:
            self._scores[trial.edits] = trial.score
        elif earlier == trial.score:
            self._tied = True
        else:
            self._open_ledger(abs(trial.score - earlier))

    def helps(self, edit: int) -> bool:
        if not self._ledger:
            return self._greedy.helps(edit)
        return edit in self._ledger.best.edits

    def effect(self, edit: int) -> Effect | None:
        if self._ledger:
            return self._ledger.effect(edit)
        return Effect(mean=self._gains[edit], sd=0.0) if self._tied and edit in self._gains else None

    def mix(self, edits: Edits, new: int, switch: Switch) -> None:
        if not self._ledger:
            return
        rng = random.Random(f"{self._seed}/{new}")
        worth = WORTH * self._ledger.scale
        options = []
        for edit, gain, deviation in self._switches(self._ledger, edits):
            hope = gain + DARING * deviation * rng.gauss(0, 1)
            if hope > worth and edit != new:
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
        return sum(gain for edit, gain, _ in switches if gain > 0 and switch(edit)) > PAYS * self._ledger.scale

    def _switches(self, ledger: Ledger, edits: Edits) -> list[tuple[int, float, float]]:
        """Each edit that may be switched in this set, with the expected gain and its deviation."""
        return [
            (edit, -mean if edit in edits else mean, deviation)
            for edit, mean, deviation in ledger.live()
            if edit not in self._stuck
        ]

    def _parent(self, trial: Trial) -> Trial | None:
        return None if trial.parent is None else self._trials.get(trial.parent)

    def _switched(self, trial: Trial) -> Edits:
        parent = self._parent(trial)
        return (trial.edits ^ parent.edits) - {trial.new} if parent else frozenset()

    def _assign_blame(self, trial: Trial) -> None:
        """Switches are to blame for a failed combination, and for a failed mix whose new edit then runs."""
        if trial.new is None:
            self._stuck |= self._switched(trial) if trial.score is None else set()
        elif trial.score is None:
            self._suspects[trial.new] = self._switched(trial)
        else:
            self._stuck |= self._suspects.pop(trial.new, set())

    def _open_ledger(self, unit: float) -> None:
        baseline, *later = (trial for trial in self._trials.values() if trial.score is not None)
        self._ledger = Ledger(baseline, self._scores[baseline.edits], unit)
        for trial in later:
            self._enter(self._ledger, trial)

    def _enter(self, ledger: Ledger, trial: Trial) -> None:
        if trial.score is not None:
            ledger.add(trial, trial.score, self._switched(trial))

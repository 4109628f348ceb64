"""What the trials say of each edit and of each tree that ran, once the metric has shown noise."""

import numpy as np

from autoresearch.model.records import Effect
from autoresearch.rules import belief
from autoresearch.rules.belief import Belief, Vector
from autoresearch.rules.keep import Edits, Trial

LIVE = 40  # edits whose effects are still being learned; the others are settled
CONTEXT = 0.5  # how much of an edit's effect may be lost or gained in other company
HALF_LIFE = 50  # trials, after which an edit's claim to a slot has halved


class Ledger:
    """Works in scores; the belief sees them less the baseline's, and divided by `unit`."""

    def __init__(self, baseline: Trial, origin: float, unit: float) -> None:
        self._origin, self._unit = origin, unit
        self._belief = Belief(1 + LIVE)
        self._slots: dict[int, int] = {}  # of the live edits, oldest first
        self._settled: dict[int, Effect] = {}
        self._recent = [0.0]
        # The trees that may yet be best: a row and the sum of its settled effects each.
        self._contenders = [baseline]
        self._rows = self._row(baseline.edits)[None]
        self._offsets = np.zeros(1)
        self._leader = 0

    @property
    def best(self) -> Trial:
        return self._contenders[self._leader]

    @property
    def noise(self) -> float:
        return self._belief.noise * self._unit

    @property
    def scale(self) -> float:
        """The size of a typical edit's effect."""
        return self._belief.scale * self._unit

    def live(self) -> list[tuple[int, float, float]]:
        """Each live edit with its effect's mean and deviation, oldest first."""
        means, deviations = (self._belief.mean * self._unit).tolist(), (self._belief.deviation * self._unit).tolist()
        return [(edit, means[slot], deviations[slot]) for edit, slot in self._slots.items()]

    def effect(self, edit: int) -> Effect | None:
        if edit not in self._slots:
            return self._settled.get(edit)
        slot = self._slots[edit]
        return Effect(mean=self._belief.mean[slot] * self._unit, sd=self._belief.deviation[slot] * self._unit)

    def add(self, trial: Trial, score: float, switched: Edits) -> None:
        """Learn from a scored trial, in which `switched` are the older edits that differ from its parent."""
        is_new = trial.new is not None and self.effect(trial.new) is None
        if trial.new is not None and is_new:
            self._admit(trial.new)
        row = self._row(trial.edits)
        offset = sum(self._settled[edit].mean for edit in trial.edits if edit in self._settled) / self._unit
        for edit in switched & self._slots.keys():
            slot = self._slots[edit]
            direction = np.zeros_like(row)
            direction[slot], direction[0] = 1, row[slot] - 1  # the parent's value stays as it is
            self._belief.loosen(direction, CONTEXT * self._belief.mean[slot])

        change = np.zeros_like(row)
        difference = row - self._rows[self._leader]
        if trial.new is not None and is_new:
            change[self._slots[trial.new]], prior = 1, belief.EDIT
        elif switched and difference.any():
            change, prior = difference / (difference @ difference), belief.COMBINATION
            change[0] = -change @ self._rows[self._leader]  # the best's value stays as it is
        else:
            prior = belief.REPEAT
        score = (score - self._origin) / self._unit
        self._belief.update(row, score - offset, change, prior, self._step(score))

        if all(trial.edits != other.edits for other in self._contenders):
            self._contenders.append(trial)
            self._rows, self._offsets = np.vstack([self._rows, row]), np.append(self._offsets, offset)
        self._leader = int(np.argmax(self._rows @ self._belief.mean + self._offsets))

    def _row(self, edits: Edits) -> Vector:
        row = np.zeros(1 + LIVE)
        row[[0, *(slot for edit, slot in self._slots.items() if edit in edits)]] = 1
        return row

    def _step(self, score: float) -> float:
        """The least gap between recent scores. In a coarse metric, a tie does not mean that the noise is gone."""
        self._recent = [*self._recent[-31:], score]
        gaps = np.diff(np.unique(self._recent))
        return float(gaps.min()) if len(gaps) else 0.0

    def _admit(self, edit: int) -> None:
        self._slots[edit] = 1 + len(self._slots) if len(self._slots) < LIVE else self._settle()

    def _settle(self) -> int:
        """Close the case of the edit that is least likely to improve on the best by a switch. Returns its slot."""
        slots = np.array(list(self._slots.values()))
        mean, deviation = self._belief.mean[slots], self._belief.deviation[slots]
        gain = np.where(self._rows[self._leader, slots], -mean, mean)
        index = int(np.argmin(gain / deviation + np.arange(LIVE) / HALF_LIFE))
        edit = list(self._slots)[index]
        self._settled[edit] = Effect(mean=mean[index] * self._unit, sd=deviation[index] * self._unit)
        slot = self._slots.pop(edit)

        best, column = self.best, self._rows[:, slot].copy()
        agree = column == column[self._leader]
        self._belief.free(slot, into_base=edit in best.edits)
        self._rows[:, slot] = 0
        self._rows, self._offsets = self._rows[agree], (self._offsets + column * mean[index])[agree]
        self._contenders = [each for each, stays in zip(self._contenders, agree, strict=True) if stays]
        self._leader = self._contenders.index(best)
        return slot

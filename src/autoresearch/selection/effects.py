"""What the trials say of each edit and of each tree that ran, once the metric has shown noise."""

import numpy as np

from autoresearch.journal.records import Effect
from autoresearch.selection.kalman import COMBINATION, EDIT, REPEAT, KalmanBank, Prior, Vector
from autoresearch.selection.keep_rule import Edits, Trial

LIVE = 40  # edits whose effects are still being learned; the others are settled
CLEAR = 2.0  # an effect this many deviations from zero is not in doubt
CONTEXT = 0.5  # the share of its effect that an edit may lose or gain in other company
AGEING = 0.02  # the deviations of promise that an edit loses with each newer one, when one must be settled
LOYALTY = 0.25  # in noises: the lead that an older tree needs, so that the best does not go to and fro
LARGEST = 1e100  # the score of a run that diverged must not overflow when it is squared
RECENT = 32  # scores from which the metric's resolution is read


class EffectEstimates:
    """Speaks in scores. The bank sees them less the baseline's and divided by `unit`, so neither matters to it."""

    def __init__(self, baseline: Trial, unit: float) -> None:
        assert baseline.score is not None
        self._origin, self.unit = baseline.score, unit
        self._bank = KalmanBank(1 + LIVE)
        self._edit, self._combination, self._repeat = Prior(EDIT), Prior(COMBINATION), Prior(REPEAT)
        self._slots: dict[int, int] = {}  # of the live edits, oldest first
        self._settled: dict[int, Effect] = {}
        self._recent = [0.0]
        # The trees that may yet be best. Each has a row of its live edits and the sum of its settled effects.
        self._contenders = [baseline]
        self._rows = self._row(baseline.edits)[None]
        self._offsets = np.zeros(1)
        self._leader = 0

    @property
    def best(self) -> Trial:
        return self._contenders[self._leader]

    @property
    def noise(self) -> float:
        return self._bank.noise * self.unit

    @property
    def scale(self) -> float:
        """The size of a typical edit's effect."""
        return self._bank.scale * self.unit

    def live(self) -> list[tuple[int, float, float]]:
        """Each live edit with its effect's mean and deviation, oldest first."""
        means, deviations = (self._bank.mean * self.unit).tolist(), (self._bank.deviation * self.unit).tolist()
        return [(edit, means[slot], deviations[slot]) for edit, slot in self._slots.items()]

    def effect(self, edit: int) -> Effect | None:
        if edit not in self._slots:
            return self._settled.get(edit)
        slot = self._slots[edit]
        return Effect(mean=self._bank.mean[slot] * self.unit, sd=self._bank.deviation[slot] * self.unit)

    def certainty(self, edit: int) -> float:
        """An edit's effect in deviations; 0 if nothing is known of it."""
        effect = self.effect(edit)
        return effect.mean / effect.sd if effect and effect.sd else 0.0

    def add(self, trial: Trial, switched: Edits) -> None:
        """Learn from a trial, in which the older edits `switched` differ from its parent."""
        if trial.score is None:
            return
        new = None if trial.new in self._slots or trial.new in self._settled else trial.new
        if new is not None:
            self._slots[new] = 1 + len(self._slots) if len(self._slots) < LIVE else self._settle()
        row = self._row(trial.edits)
        offset = sum(self._settled[edit].mean for edit in trial.edits if edit in self._settled) / self.unit
        score = min(max((trial.score - self._origin) / self.unit, -LARGEST), LARGEST)
        self._recent = [*self._recent[1 - RECENT :], score]

        self._allow_for_company(row, switched)
        self._bank.update(row, score - offset, *self._novelty(row, new, switched), self._resolution())

        # Such a tree may beat the best on the older edits that it carried, but they will be carried again.
        spoiled = new is not None and self.certainty(new) < -CLEAR
        if not spoiled and all(trial.edits != other.edits for other in self._contenders):
            self._contenders.append(trial)
            self._rows, self._offsets = np.vstack([self._rows, row]), np.append(self._offsets, offset)
        values = self._rows @ self._bank.mean + self._offsets
        leader = int(np.argmax(values))
        if self._contenders[leader] is trial or values[leader] - values[self._leader] > LOYALTY * self._bank.noise:
            self._leader = leader

    def _row(self, edits: Edits) -> Vector:
        row = np.zeros(1 + LIVE)
        row[[0, *(slot for edit, slot in self._slots.items() if edit in edits)]] = 1
        return row

    def _allow_for_company(self, row: Vector, switched: Edits) -> None:
        """Edits interact, so a switched one need not do what it did before. Two cures of one ill do not add up."""
        for edit in sorted(switched & self._slots.keys()):
            slot = self._slots[edit]
            direction = np.zeros_like(row)
            direction[slot], direction[0] = 1, row[slot] - 1  # the parent's value stays as it is
            self._bank.loosen(direction, CONTEXT * self._bank.mean[slot])

    def _novelty(self, row: Vector, new: int | None, switched: Edits) -> tuple[Vector, Prior]:
        """Which effects answer for a surprise in this tree, and how large one is to be expected."""
        change, best = np.zeros_like(row), self._rows[self._leader]
        if new is not None:
            change[self._slots[new]] = 1
            return change, self._edit
        difference = row - best
        if not switched or not difference.any():
            return change, self._repeat
        change = difference / (difference @ difference)
        change[0] = -change @ best  # the best's value stays as it is
        return change, self._combination

    def _resolution(self) -> float:
        """The least gap between recent scores. In a coarse metric, a tie does not mean that the noise is gone."""
        gaps = np.diff(np.unique(self._recent))
        return float(gaps.min()) if len(gaps) else 0.0

    def _settle(self) -> int:
        """Close the case of the edit whose switching is least likely to improve on the best. Returns its slot."""
        best, slots = self.best, list(self._slots.values())
        gains = np.where(self._rows[self._leader, slots], -1, 1) * self._bank.mean[slots]
        promise = gains / self._bank.deviation[slots] + AGEING * np.arange(LIVE)
        edit = list(self._slots)[np.argmin(promise)]
        effect = self.effect(edit)
        assert effect is not None
        self._settled[edit], slot = effect, self._slots.pop(edit)
        self._bank.free(slot, into_base=edit in best.edits)

        stays = self._rows[:, slot] == self._rows[self._leader, slot]
        self._offsets = (self._offsets + self._rows[:, slot] * effect.mean / self.unit)[stays]
        self._rows = self._rows[stays]
        self._rows[:, slot] = 0
        self._contenders = [each for each, agrees in zip(self._contenders, stays, strict=True) if agrees]
        self._leader = self._contenders.index(best)
        return slot

"""What the trials say of each edit and of each tree that ran, once the metric has shown noise."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from autoresearch.selection.kalman import COMBINATION, EDIT, REPEAT, KalmanBank, Prior, Vector
from autoresearch.selection.keep_rule import Edits, Trial
from autoresearch.selection.paired import PairedTests

LIVE = 40  # edits whose effects are still being learned; the others are settled
CLEAR = 2.0  # an effect this many deviations from zero is not in doubt
INTERACTION = 0.5  # the share of its effect that an edit may lose or gain beside other edits
AGEING = 0.02  # in choosing an edit to settle, older ones are preferred by this many deviations for each place
LEAD = 0.25  # in noises: what an older tree needs over the best, so that the best does not go to and fro
LARGEST = 1e100  # the score of a run that diverged must not overflow when it is squared
FEW = 3  # scores, with which the noise is still a guess
RECENT = 32  # scores from which the metric's resolution is read
# Deviations that an edit must exceed if it was measured in pairs, or was once left out of the result. Other estimates
# need only be positive, since the filters shrink them toward zero.
DOUBTFUL = 1.5


class EditEstimate(NamedTuple):
    mean: float
    sd: float
    bar: float  # the mean above which the edit is believed to help

    @property
    def surplus(self) -> float:
        return self.mean - self.bar


class EffectEstimates:
    """Takes and gives scores. The filters see them less the baseline's and divided by `unit`."""

    def __init__(self, baseline: Trial, unit: float, removes_code: Callable[[int], bool]) -> None:
        assert baseline.score is not None
        self._origin, self.unit = baseline.score, unit
        self.paired = PairedTests()  # where an edit has enough pairs, they overrule the filters
        self._removes_code = removes_code
        self._left_out: set[int] = set()  # by a last combination
        self._preferences: dict[int, int] = {}
        self._bank = KalmanBank(1 + LIVE)
        self._edit, self._combination, self._repeat = Prior(EDIT), Prior(COMBINATION), Prior(REPEAT)
        self._slots: dict[int, int] = {}  # of the live edits, oldest first
        self._settled: dict[int, EditEstimate] = {}
        self._settled_means: dict[int, float] = {}  # as the filters had them
        self._recent = [0.0]
        # The trees that may yet be best. Each has a row of its live edits and the sum of its settled effects.
        self._contenders = [baseline]
        self._rows = self._row(baseline.edits)[None]
        self._offsets = np.zeros(1)
        self._leader = 0
        self.live: dict[int, EditEstimate] = {}  # oldest first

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

    def effect(self, edit: int) -> EditEstimate | None:
        return self.live.get(edit) or self._settled.get(edit)

    def residual(self, trial: Trial) -> float:
        """How far a score is from what the edits known so far predict."""
        assert trial.score is not None
        expected = self._row(trial.edits) @ self._bank.mean + self._offset(trial.edits)
        return float(self._scaled(trial.score) - expected) * self.unit

    def allow_level_move(self, size: float) -> None:
        self._bank.allow_move(self._row(frozenset()), size / self.unit)

    def add(self, trial: Trial, switched: Edits) -> None:
        """Learn from a trial, in which the older edits `switched` differ from its parent."""
        if trial.score is None:
            return
        subject = trial.subject
        new = subject if subject is not None and subject in trial.edits and not self.effect(subject) else None
        if new is not None:
            self._slots[new] = 1 + len(self._slots) if len(self._slots) < LIVE else self._settle()
            self._preferences[new] = trial.preference
        row, offset, score = self._row(trial.edits), self._offset(trial.edits), self._scaled(trial.score)
        self._recent = [*self._recent[1 - RECENT :], score]

        self._left_out |= {edit for edit in switched if trial.last and edit not in trial.edits}
        self._allow_for_interactions(row, switched)
        self._bank.update(row, score - offset, *self._change_and_prior(trial, row, new, switched), self._resolution())
        if trial.retest:
            self.paired.add(*trial.retest, trial.retest[1] in trial.edits, score * self.unit, self.noise)
        self.live = self._estimate_live()

        # A tree whose new edit clearly harms cannot become the best. Any good edits in it will be carried again.
        ineligible = new is not None and self.live[new].mean < -CLEAR * self.live[new].sd
        # Nor can one that loses early on, when the filters still lean on their prior.
        is_early = new is not None and len(self._recent) <= FEW and trial.preference <= 0
        ineligible |= is_early and trial.score < (self.best.score or 0.0)
        if not ineligible and all(trial.edits != other.edits for other in self._contenders):
            self._contenders.append(trial)
            self._rows, self._offsets = np.vstack([self._rows, row]), np.append(self._offsets, offset)
        self._choose_leader(trial)

    def _estimate_live(self) -> dict[int, EditEstimate]:
        means, deviations = (self._bank.mean * self.unit).tolist(), (self._bank.deviation * self.unit).tolist()
        live = {}
        for edit, slot in self._slots.items():
            paired = self.paired.effect(edit)
            mean, sd = (paired.mean, paired.sd) if paired else (means[slot], deviations[slot])
            must_prove = bool(paired or edit in self._left_out) and not self._removes_code(edit)
            # An edit that `prefer` favours stays unless it seems to harm, and one that it does not must prove itself.
            live[edit] = EditEstimate(mean, sd, DOUBTFUL * sd * (-self._preferences[edit] or must_prove))
        return live

    def _choose_leader(self, trial: Trial) -> None:
        rows = self._rows[:, list(self._slots.values())]
        values = rows @ np.array([each.surplus for each in self.live.values()]) + self._offsets * self.unit
        leader = int(np.argmax(values))
        doubt = math.sqrt((rows[leader] != rows[self._leader]) @ np.array([each.sd**2 for each in self.live.values()]))
        lead = 0.0 if self._contenders[leader] is trial else min(LEAD * self.noise, 0.5 * doubt)
        if values[leader] - values[self._leader] > lead:
            self._leader = leader

    def _scaled(self, score: float) -> float:
        return min(max((score - self._origin) / self.unit, -LARGEST), LARGEST)

    def _offset(self, edits: Edits) -> float:
        return sum(self._settled_means[edit] for edit in edits if edit in self._settled_means)

    def _row(self, edits: Edits) -> Vector:
        row = np.zeros(1 + LIVE)
        row[[0, *(slot for edit, slot in self._slots.items() if edit in edits)]] = 1
        return row

    def _allow_for_interactions(self, row: Vector, switched: Edits) -> None:
        """A switched edit need not do what it did before: two edits that fix the same problem gain only once."""
        for edit in sorted(switched & self._slots.keys()):
            slot = self._slots[edit]
            direction = np.zeros_like(row)
            direction[slot], direction[0] = 1, row[slot] - 1  # the parent's value stays as it is
            self._bank.allow_move(direction, INTERACTION * self._bank.mean[slot])

    def _change_and_prior(self, trial: Trial, row: Vector, new: int | None, switched: Edits) -> tuple[Vector, Prior]:
        """Which effects answer for a surprise in this tree, and how large one is to be expected."""
        change, best = np.zeros_like(row), self._rows[self._leader]
        if new is not None:
            change[self._slots[new]] = 1
            return change, self._edit
        if trial.retest and self.paired.is_half_done(trial.retest[0]) and (slot := self._slots.get(trial.retest[1])):
            change[slot], change[0] = 2 * row[slot] - 1, 1 - row[slot]  # the first run has just measured the level
            return change, self._repeat
        difference = row - best
        if not switched or not difference.any():
            change[0] = 1  # the code is known, so the level has moved
            return change, self._repeat
        change = difference / (difference @ difference)
        change[0] = -change @ best  # the best's value stays as it is
        return change, self._combination

    def _resolution(self) -> float:
        """The least gap between recent scores. In a coarse metric, a tie does not mean that the noise is gone."""
        gaps = np.diff(np.unique(self._recent))
        return float(gaps.min()) if len(gaps) else 0.0

    def _settle(self) -> int:
        """Fix the effect of the edit whose switching is least likely to improve on the best. Returns its slot."""
        best, surpluses = self.best, np.array([each.surplus / each.sd for each in self.live.values()])
        promise = np.where(self._rows[self._leader, list(self._slots.values())], -1, 1) * surpluses
        edit = list(self._slots)[np.argmin(promise + AGEING * np.arange(LIVE))]
        slot = self._slots.pop(edit)
        self._settled[edit], self._settled_means[edit] = self.live.pop(edit), float(self._bank.mean[slot])
        self._bank.free(slot, into_base=edit in best.edits)

        stays = self._rows[:, slot] == self._rows[self._leader, slot]
        self._offsets = (self._offsets + self._rows[:, slot] * self._settled_means[edit])[stays]
        self._rows = self._rows[stays]
        self._rows[:, slot] = 0
        self._contenders = [each for each, agrees in zip(self._contenders, stays, strict=True) if agrees]
        self._leader = self._contenders.index(best)
        return slot

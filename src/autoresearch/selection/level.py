"""Notices when the level of all scores has moved, as with a machine's load, where each evaluation has a new edit."""

import math
from itertools import takewhile
from typing import NamedTuple

SURPRISE = 4.0  # noises between a score and what was expected
# This many large losses in a row trigger a control run if they are alike, and twice as many always do.
# Each false alarm raises the count by as many again.
LOSSES = 3
ALIKE = 0.3  # losses that differ by less than this share of the least
WATCHFUL = 2  # after a move, one surprise triggers a control until this many controls have found nothing
LOOK_BACK = 12  # evaluations among which a move is looked for


class _Residual(NamedTuple):
    evaluation: int
    size: float  # the score, less that expected of the tree without its new edit
    surprising: bool


class LevelWatch:
    def __init__(self) -> None:
        self.in_doubt = False  # whether the best should run again before the latest edit is judged
        self._residuals: list[_Residual] = []  # since the level was last measured
        self._false_alarms = self._watchful = 0

    def saw_edit(self, evaluation: int, residual: float, noise: float, scale: float) -> None:
        """Bad edits lose by many different amounts, and a slower machine takes the same from each."""
        surprising = abs(residual) > SURPRISE * noise
        self._residuals = [*self._residuals[1 - LOOK_BACK :], _Residual(evaluation, residual, surprising)]
        needed = LOSSES * (1 + self._false_alarms)
        recent = takewhile(lambda each: each.surprising and each.size < -scale / 2, reversed(self._residuals))
        losses = [each.size for each in recent]
        last = losses[:needed]
        alike = len(last) == needed and max(last) - min(last) < max(2 * noise, -ALIKE * max(last))
        self.in_doubt = alike or len(losses) >= 2 * needed or (surprising and self._watchful > 0)

    def saw_control(self, evaluation: int, residual: float, noise: float) -> int | None:
        """If the level has moved, the evaluation that was most likely the first on the new level."""
        asked, earlier = self.in_doubt, self._residuals
        self.saw_retest()
        if abs(residual) <= SURPRISE * noise:
            self._false_alarms += asked and not self._watchful
            self._watchful = max(0, self._watchful - 1)
            return None
        self._false_alarms, self._watchful = 0, WATCHFUL

        def misfit(first: int) -> float:
            return sum(
                math.log1p((each.size - residual * (each.evaluation >= first)) ** 2 / noise**2) for each in earlier
            )

        return min([evaluation, *(each.evaluation for each in earlier)], key=misfit)

    def saw_retest(self) -> None:
        self.in_doubt, self._residuals = False, []

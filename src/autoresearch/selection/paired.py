"""An edit's effect from pairs of runs made back to back, with it and without. A slow machine slows both alike."""

import math
from statistics import median
from typing import NamedTuple

import numpy as np

LEAST_PAIRS = 3  # with fewer, the pairs say less than the search's other evaluations
FREEDOM = 2.0  # of the Student's t that differences are taken to follow: on a busy machine many are wild
PRIOR_PAIRS = 2.0  # the weight of the usual spread, against that of an edit's own pairs


class Paired(NamedTuple):
    mean: float
    sd: float


class PairedTests:
    def __init__(self) -> None:
        self._halves: dict[int, float] = {}  # by pair: its first score
        self._differences: dict[int, list[float]] = {}  # by edit: the score with it, less the score without
        self._spreads: dict[int, float] = {}
        self._effects: dict[int, Paired] = {}

    def add(self, pair: int, edit: int, with_edit: bool, score: float, noise: float) -> None:
        """`noise` is that of one run. It stands in for the usual spread until some edit has shown one."""
        if pair not in self._halves:
            self._halves[pair] = score
            return
        differences = self._differences.setdefault(edit, [])
        differences.append((score - self._halves.pop(pair)) * (1 if with_edit else -1))
        if len(differences) >= LEAST_PAIRS:
            others = [spread for other, spread in self._spreads.items() if other != edit][-5:]
            mean, self._spreads[edit] = _fit(np.array(differences), median(others or [math.sqrt(2) * noise]))
            error = self._spreads[edit] * math.sqrt((FREEDOM + 3) / (FREEDOM + 1) / (len(differences) - 1))
            self._effects[edit] = Paired(mean, error)

    def is_half_done(self, pair: int) -> bool:
        return pair in self._halves

    def pairs(self, edit: int) -> int:
        return len(self._differences.get(edit, ()))

    def effect(self, edit: int) -> Paired | None:
        return self._effects.get(edit)

    @property
    def precision(self) -> float:
        """The deviation of the latest edit's effect; infinite if no edit has enough pairs."""
        return next(reversed(self._effects.values())).sd if self._effects else math.inf


def _fit(differences: np.ndarray, usual_spread: float) -> tuple[float, float]:
    """The centre and the scale of a Student's t, by iterated reweighting, so that the quiet pairs count most."""
    centre = float(np.median(differences))
    variance = float(np.median((differences - centre) ** 2)) + usual_spread**2
    for _ in range(12):
        squares = (differences - centre) ** 2
        weights = (FREEDOM + 1) / (FREEDOM + squares / variance)
        centre = float(weights @ differences / weights.sum())
        variance = float(weights @ squares + PRIOR_PAIRS * usual_spread**2) / (len(differences) + PRIOR_PAIRS)
    return centre, math.sqrt(variance)

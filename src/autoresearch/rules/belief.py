"""A belief about the base score and each live edit's effect, which learns the noise and the scale as it goes.

It is a bank of Kalman filters, one for each level of noise, weighed by how well each has predicted the scores.
Index 0 is the base and the others are slots for edits; a tree is a row of zeros and ones. Scores come in units of
the first difference between two runs of one tree.
"""

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]

NOISES = 2.0 ** np.arange(-12, 8)
SCALES = 2.0 ** np.arange(-1.5, 11)  # of a typical effect, as multiples of the noise
# What a change does, in scales. Most edits do little and lean towards harm; a few do far more.
#                  share, mean, deviation
EDIT = np.array([(0.35, -0.1, 0.2), (0.57, -0.3, 1.2), (0.05, -1.0, 4.0)])
COMBINATION = np.array([(0.80, 0.0, 0.0), (0.17, -0.3, 1.0)])
REPEAT = np.array([(0.999, 0.0, 0.0)])
DRIFT = 0.05  # of the base between two evaluations, in noises
CREEP = 0.01  # the chance that the noise, or the scale, moves one step between two evaluations
SCALE_CREEP = 0.03
JUMP = 1e-4  # the chance that it moves anywhere
REWRITE = 10.0  # a gain of this many noises may change the noise itself
JUMP_AFTER_REWRITE = 0.1
TILT = 0.0


def _transitions(size: int, creep: float) -> Vector:
    moves = creep * (np.eye(size, k=1) + np.eye(size, k=-1))
    return moves + np.diag(1 - moves.sum(axis=1))


class Belief:
    def __init__(self, size: int) -> None:
        """Start from a baseline that scored 0."""
        self._means = np.zeros((len(NOISES), size))
        self._covariances = np.zeros((len(NOISES), size, size))
        self._covariances[:, 0, 0] = NOISES**2
        self._weights = np.outer(np.ones(len(NOISES)), SCALES**-TILT)
        self._weights /= self._weights.sum()
        self._noise_moves = _transitions(len(NOISES), CREEP)
        self._scale_moves = _transitions(len(SCALES), SCALE_CREEP)
        self._summarize()

    def update(self, tree: Vector, score: float, change: Vector, prior: Vector, step: float) -> None:
        """Learn from a tree's score. An unknown amount, drawn from `prior`, was first added along `change`.

        `step` is the resolution of the scores.
        """
        self._covariances[:, 0, 0] += (DRIFT * NOISES) ** 2
        leverage = self._covariances @ tree
        residual = (score - self._means @ tree)[:, None, None]
        known = (leverage @ tree + NOISES**2 + step**2 / 12)[:, None, None]

        # One case for each noise, scale and kind of change. The last kind is a shock, of whatever size was seen.
        shares = np.append(prior[:, 0], 1 - prior[:, 0].sum())
        scales = np.outer(NOISES, SCALES)[:, :, None]
        centres = scales * np.append(prior[:, 1], 0)
        widths = (scales * np.append(prior[:, 2], 0)) ** 2
        widths[:, :, -1:] = residual**2 + 25 * known
        precision = 1 / (known + widths)
        pull = (residual - centres) * precision
        cases = shares * np.sqrt(precision) * np.exp(-0.5 * pull * (residual - centres))
        cases *= self._weights[:, :, None]
        self._weights = cases.sum(axis=2) / cases.sum()
        cases /= cases.sum(axis=(1, 2), keepdims=True)

        def expected(values: Vector) -> Vector:
            return np.einsum("ksc,ksc->k", cases, values)  # type: ignore[no-any-return]

        # Each filter's cases collapse into the Gaussian with the same mean and covariance.
        amount = centres + widths * pull
        mean_pull, mean_amount = expected(pull), expected(amount)
        pull -= mean_pull[:, None, None]
        amount -= mean_amount[:, None, None]
        taken = widths * precision
        cross = expected(pull * amount - taken)
        core = np.array([[expected(pull**2 - precision), cross], [cross, expected(amount**2 + taken * known)]])
        axes = np.stack([leverage, np.broadcast_to(change, leverage.shape)], axis=1)
        self._covariances += axes.transpose(0, 2, 1) @ (core.transpose(2, 0, 1) @ axes)
        self._means += mean_pull[:, None] * leverage + mean_amount[:, None] * change

        self._summarize()
        jump = JUMP_AFTER_REWRITE if self._trust @ mean_amount > REWRITE * self.noise else JUMP
        moved = self._noise_moves @ self._weights @ self._scale_moves
        self._weights = (1 - jump) * moved + jump / moved.size

    def loosen(self, direction: Vector, deviation: float) -> None:
        """Allow for an unknown move of about this size."""
        self._covariances += np.outer(direction, direction) * deviation**2

    def free(self, slot: int, into_base: bool) -> None:
        """Fix a slot's effect at its mean, which the caller accounts for from now on, and empty the slot.

        For an edit that stays in the code, the base takes over the doubt.
        """
        if into_base:
            self._means[:, 0] += self._means[:, slot] - self.mean[slot]
            self._covariances[:, 0] += self._covariances[:, slot]
            self._covariances[:, :, 0] += self._covariances[:, :, slot]
        self._means[:, slot] = self._covariances[:, slot] = self._covariances[:, :, slot] = 0
        self._summarize()

    def _summarize(self) -> None:
        self._trust = self._weights.sum(axis=1)
        self.mean: Vector = self._trust @ self._means
        variances = self._covariances.diagonal(axis1=1, axis2=2) + (self._means - self.mean) ** 2
        self.deviation: Vector = np.sqrt(np.maximum(self._trust @ variances, 0))
        self.noise = float(np.exp(self._trust @ np.log(NOISES)))
        self.scale = self.noise * float(np.exp(self._weights.sum(axis=0) @ np.log(SCALES)))

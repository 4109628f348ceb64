"""Estimates of the base score and of each live edit's effect, which learn the noise, the drift and the scale.

There is a Kalman filter for each level of noise and of drift, weighed by how well it has predicted the scores.
Index 0 is the base and the others are slots for edits, so a tree is a row of zeros and ones. Scores come in a unit
near the first estimate of the noise.
"""

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]

NOISE_LEVELS = 2.0 ** np.arange(-12, 8)
DRIFT_LEVELS = np.array([0.05, 0.6])  # of the base between two evaluations, in noises
DRIFT_SHARES = np.array([0.9, 0.1])  # of machines
NOISES, DRIFTS = np.repeat(NOISE_LEVELS, len(DRIFT_LEVELS)), np.outer(NOISE_LEVELS, DRIFT_LEVELS).ravel()  # by filter
SCALES = 2.0 ** np.r_[-1.5:9, 10.5:21:2]  # the size of a typical effect, in noises

# The kinds of change: rows of (share, mean, deviation), in scales. The share left over is for shocks of any size.
EDIT = np.array([(0.30, -0.1, 0.2), (0.22, 0.8, 0.6), (0.40, -0.9, 0.9), (0.05, -1.0, 4.0)])  # idle, good, bad, wild
COMBINATION = np.array([(0.80, 0.0, 0.0), (0.17, -0.3, 1.0)])  # beyond the sum of its edits
REPEAT = np.array([(0.999, 0.0, 0.0)])
PRIOR_COUNT = 3.0  # those shares count as this many changes seen
MEMORY = 0.98  # what is left of each change seen after one more

ROUNDING = 1e-10  # of the largest variance met: counted as noise, so that no variance is rounded to below zero
REWRITE = 10.0  # a gain of this many noises may well have changed the noise itself
# The chance that a level moves between two evaluations.
NOISE_MOVES = 0.005
DRIFT_MOVES = 0.005
SCALE_MOVES = 0.08
AFTER_REWRITE = 5.0  # times as likely after a rewrite


def _flow(levels: int) -> Vector:
    """How weight flows over a grid when its level moves: mostly next door, but it can go anywhere."""
    steps = np.arange(levels)
    distance = np.abs(steps[:, None] - steps)
    arrivals = np.where(distance, 1 / np.maximum(distance, 1) ** 2, 0) / (np.pi**2 / 3)
    return np.asarray(arrivals - np.diag(arrivals.sum(axis=1)))


_NOISE_FLOW, _SCALE_FLOW = np.kron(_flow(len(NOISE_LEVELS)), np.eye(len(DRIFT_LEVELS))), _flow(len(SCALES))
_DRIFT_FLOW = np.kron(np.eye(len(NOISE_LEVELS)), DRIFT_SHARES[:, None] - np.eye(len(DRIFT_LEVELS)))


class Prior:
    """What a change is expected to do. Each filter learns the shares, or a run with no idle edit would look noisy."""

    def __init__(self, kinds: Vector) -> None:
        self._first, self.means, self.deviations = np.vstack([kinds, (1 - kinds[:, 0].sum(), 0, 0)]).T
        self._seen = np.zeros((len(NOISES), len(kinds)))
        self.shares = np.tile(self._first, (len(NOISES), 1))

    def learn(self, chances: Vector) -> None:
        """Count one change, by each filter's chance for each kind. Shocks keep their share: they explain anything."""
        self._seen = MEMORY * self._seen + chances[:, :-1]
        counts = PRIOR_COUNT * self._first[:-1] + self._seen
        # Good edits never outnumber bad ones, or after a run of gains an edit would be kept on hope alone.
        good, bad = self.means[:-1] > 0, [np.argmax(self._first)]
        counts[:, good] = np.minimum(counts[:, good], counts[:, bad])
        self.shares[:, :-1] = (1 - self._first[-1]) * counts / counts.sum(axis=1, keepdims=True)


class KalmanBank:
    mean: Vector  # of the base and of each slot, over all the filters
    deviation: Vector
    noise: float
    scale: float

    def __init__(self, size: int) -> None:
        """Start from a baseline that scored 0."""
        self._means = np.zeros((len(NOISES), size))
        self._covariances = np.zeros((len(NOISES), size, size))
        self._covariances[:, 0, 0] = NOISES**2
        self._largest = np.zeros_like(NOISES)
        weights = np.outer(np.tile(DRIFT_SHARES, len(NOISE_LEVELS)), SCALES**-0.2)  # small scales are a little likelier
        self._weights = weights / weights.sum()  # by filter and scale
        self._summarize()

    def update(self, tree: Vector, score: float, change: Vector, prior: Prior, resolution: float) -> None:
        """Learn from a tree's score. An unknown amount, drawn from `prior`, was first added along `change`."""
        self._covariances[:, 0, 0] += DRIFTS**2
        amount = self._filter(tree, score, change, prior, resolution)
        self._summarize()
        rewritten = amount > REWRITE * self.noise
        if rewritten:
            # Should a quieter filter take over, it must not think that the old code was measured so finely too.
            direction = change.copy()
            direction[0] -= 1
            self._add_variance(direction, np.maximum(self.noise**2 - NOISES**2, 0))
        pace = AFTER_REWRITE if rewritten else 1.0
        self._weights += (pace * NOISE_MOVES * _NOISE_FLOW + DRIFT_MOVES * _DRIFT_FLOW) @ self._weights
        self._weights += pace * SCALE_MOVES * self._weights @ _SCALE_FLOW

    def allow_move(self, direction: Vector, deviation: float) -> None:
        """Allow for an unknown move of about this size."""
        self._add_variance(direction, np.full_like(NOISES, deviation**2))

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

    def _add_variance(self, direction: Vector, variances: Vector) -> None:
        self._covariances += variances[:, None, None] * np.outer(direction, direction)

    def _filter(self, tree: Vector, score: float, change: Vector, prior: Prior, resolution: float) -> float:
        """One step of every filter, and of their weights. Returns the likely amount of the change."""
        leverage = self._covariances @ tree
        residual = (score - self._means @ tree)[:, None, None]
        self._largest = np.maximum(self._largest, self._covariances.diagonal(axis1=1, axis2=2) @ tree)
        noise = NOISES**2 + resolution**2 / 12 + ROUNDING * self._largest
        known = (leverage @ tree + noise)[:, None, None]  # the variance of the score, but for the change

        # One Gaussian case for each noise, scale and kind of change. The last kind is a shock as large as was seen.
        scales = np.outer(NOISES, SCALES)[:, :, None]
        centres = scales * prior.means
        variances = (scales * prior.deviations) ** 2
        variances[:, :, -1:] = residual**2 + 25 * known
        precision = 1 / (known + variances)
        pull = (residual - centres) * precision
        cases = self._weights[:, :, None] * prior.shares[:, None] * np.sqrt(precision)
        cases *= np.exp(-0.5 * pull * (residual - centres))
        self._weights = cases.sum(axis=2) / cases.sum()
        cases /= cases.sum(axis=(1, 2), keepdims=True)
        prior.learn(cases.sum(axis=1))

        def expected(values: Vector) -> Vector:
            return np.asarray(np.einsum("ksc,ksc->k", cases, values))

        # A filter's cases collapse into the one Gaussian with their mean and covariance. In every case the estimate
        # moves along the same two axes, by `pull` and by `amount`, so the covariance changes by a matrix of rank two.
        amount = centres + variances * pull
        mean_pull, mean_amount = expected(pull), expected(amount)
        pull -= mean_pull[:, None, None]
        amount -= mean_amount[:, None, None]
        absorbed = variances * precision
        cross = expected(pull * amount - absorbed)
        core = np.array([[expected(pull**2 - precision), cross], [cross, expected(amount**2 + absorbed * known)]])
        axes = np.stack([leverage, np.broadcast_to(change, leverage.shape)], axis=1)
        self._covariances += axes.transpose(0, 2, 1) @ (core.transpose(2, 0, 1) @ axes)
        self._means += mean_pull[:, None] * leverage + mean_amount[:, None] * change
        return float(self._weights.sum(axis=1) @ mean_amount)

    def _summarize(self) -> None:
        trust = self._weights.sum(axis=1)
        self.mean = trust @ self._means
        variances = self._covariances.diagonal(axis1=1, axis2=2) + (self._means - self.mean) ** 2
        self.deviation = np.sqrt(np.maximum(trust @ variances, 0))
        # The median, since a run with no retests can never rule out that the noise is far smaller.
        levels = trust.reshape(len(NOISE_LEVELS), -1).sum(axis=1)
        self.noise = float(np.exp(np.interp(0.5, levels.cumsum() - levels / 2, np.log(NOISE_LEVELS))))
        self.scale = float(np.exp(trust @ np.log(NOISES) + self._weights.sum(axis=0) @ np.log(SCALES)))

"""Simulated searches. The noise of one evaluation is 1, and `win` is the size of a typical real gain."""

import math
from typing import ClassVar

import numpy as np

from benchmarks.simulation import Edits


class Plain:
    """Gains get rarer and smaller as the level nears ten wins. Half of the edits can be switched later.

    Every draw is made up front, so that two rules meet the same luck at the same edit.
    """

    interaction = 0.15  # in wins, between the 15% of pairs that interact

    def __init__(self, win: float, seed: int, size: int) -> None:
        self.win = win
        self._draws, self._noises, self._repeats, free, pairs, linked = np.random.default_rng(seed).spawn(6)
        self._switchable = free.random(size) < 0.5
        self._pairs = np.triu(pairs.normal(-0.2, 1, (size, size)) * (linked.random((size, size)) < 0.15), 1)
        self._pairs *= self.interaction * win
        self._effects = np.zeros(size)
        self._peak = 0.0
        self._luck: list[float] = []  # of the proposals that have yet to run

    def truth(self, edits: Edits) -> float:
        on = np.fromiter(edits, int)
        return float(self._effects[on].sum() + self._pairs[on][:, on].sum())

    def propose(self, parent: Edits, new: int) -> None:
        level = self.truth(parent)
        self._peak = max(self._peak, level)
        # The draw is the edit's effect on the tree that it was written for, interactions included.
        self._effects[new] = self.effect(new) - self._pairs[list(parent), new].sum()
        self._luck.append(self.noise(self._noises))

    def effect(self, new: int) -> float:
        room = max(0.0, 1 - self._peak / (10 * self.win))
        kind, size, normal = self._draws.random(), self._draws.exponential(), self._draws.normal()
        if kind < 0.30 * room + 0.05:
            return self.win * size * max(room, 0.05)
        if kind < 0.65:
            return self.win * (0.15 * normal - 0.1)
        return self.win * (-1.5 * size if kind < 0.95 else -40)

    def merges(self, edits: Edits, edit: int) -> bool:
        return bool(self._switchable[edit])

    def noise(self, rng: np.random.Generator) -> float:
        return rng.normal()

    def run(self, edits: Edits, spec: object) -> float | None:
        return self.measure(edits, self._luck.pop() if self._luck else self.noise(self._repeats))

    def measure(self, edits: Edits, noise: float) -> float | None:
        return self.truth(edits) + noise


class Rewrite(Plain):
    """The first edit gains 30 times the baseline's noise, and leaves a tenth of that noise."""

    def measure(self, edits: Edits, noise: float) -> float | None:
        return self.truth(edits) + (noise if 0 in edits else 10 * (noise - 30))

    def effect(self, new: int) -> float:
        return super().effect(new) if new else 0.0


class Speedup(Rewrite):
    """A timing with 2% of noise. The first edit makes it 100,000 times as fast, which shrinks all that follows."""

    settings: ClassVar = {"task.goal": "minimize"}

    def measure(self, edits: Edits, noise: float) -> float | None:
        return math.exp(-0.02 * (self.truth(edits) + noise)) * (1e-5 if 0 in edits else 1)


class Bold(Plain):
    """No edit is idle: each gains or loses about a win, and half of them gain. That is far from the rule's prior."""

    interaction = 0.0

    def effect(self, new: int) -> float:
        return self.win * self._draws.choice((-1, 1)) * self._draws.uniform(0.5, 1.5)


class Coarse(Plain):
    """The metric moves in steps as large as the noise, so the two baseline runs tie about one time in four."""

    def measure(self, edits: Edits, noise: float) -> float | None:
        return round(self.truth(edits) + noise)


class Brittle(Plain):
    """One edit in ten crashes, and one in five stops working without the kept edit before it."""

    def __init__(self, win: float, seed: int, size: int) -> None:
        super().__init__(win, seed, size)
        self._fates = np.random.default_rng([seed, 1]).random(size)
        self._needs: dict[int, int] = {}

    def propose(self, parent: Edits, new: int) -> None:
        super().propose(parent, new)
        if self._fates[new] < 0.1:
            self._needs[new] = -1
        elif self._fates[new] < 0.3 and parent:
            self._needs[new] = max(parent)

    def measure(self, edits: Edits, noise: float) -> float | None:
        works = all(self._needs.get(edit, edit) in edits for edit in edits)
        return self.truth(edits) + noise if works else None


class HeavyTails(Plain):
    """Student's t noise with three degrees of freedom, scaled to the same deviation."""

    def noise(self, rng: np.random.Generator) -> float:
        return rng.standard_t(3) / math.sqrt(3)


class Interacting(Plain):
    """Interactions four times as strong."""

    interaction = 0.6


class Drifting(Plain):
    """The machine's speed wanders, as timings do: by 0.3 an evaluation, and by about 1 in all."""

    _drift = 0.0

    def measure(self, edits: Edits, noise: float) -> float | None:
        self._drift = 0.95 * self._drift + 0.3 * self._repeats.normal()
        return self.truth(edits) + noise + self._drift

"""The final measurement after simulated searches: false claims where no edit helps, coverage, and power."""

import argparse
import math
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

from autoresearch.journal.records import EvaluationSpec
from autoresearch.journal.state import RunState
from benchmarks.simulation import Edits, result, simulate

FIRST_SEED = 200_000  # the tests were tuned on lower ones
ITERATIONS = 8


class Normal:
    """Only the first edit does anything. The noise of one evaluation is 1."""

    def __init__(self, seed: int, gain: float) -> None:
        self.rng, self.gain, self.runs = np.random.default_rng(seed), gain, 0

    def propose(self, parent: Edits, new: int) -> None:
        """There is nothing to draw."""

    def merges(self, edits: Edits, edit: int) -> bool:
        return edit % 2 == 0

    def truth(self, edits: Edits) -> float:
        return self.gain * (0 in edits)

    def run(self, edits: Edits, spec: EvaluationSpec) -> float | None:
        self.runs += 1
        return self.truth(edits) + self.noise(edits, spec)

    def noise(self, edits: Edits, spec: EvaluationSpec) -> float:
        return self.rng.normal()


class HeavyTails(Normal):
    def noise(self, edits: Edits, spec: EvaluationSpec) -> float:
        return self.rng.standard_t(3) / math.sqrt(3)


class Coarse(Normal):
    def noise(self, edits: Edits, spec: EvaluationSpec) -> float:
        return round(self.rng.normal())


class StepDrift(Normal):
    """Once in every ten evaluations or so, the level jumps by about 10."""

    level = 0.0

    def noise(self, edits: Edits, spec: EvaluationSpec) -> float:
        self.level += self.rng.normal(0, 10) * (self.rng.random() < 0.1)
        return self.level + self.rng.normal()


class OneStep(Normal):
    """The level jumps by 20, up or down, at one moment of the run."""

    def __init__(self, seed: int, gain: float) -> None:
        super().__init__(seed, gain)
        self.at, self.size = self.rng.integers(2, ITERATIONS + 10), self.rng.choice((-20, 20))

    def noise(self, edits: Edits, spec: EvaluationSpec) -> float:
        return self.size * (self.runs > self.at) + self.rng.normal()


class SmoothDrift(Normal):
    """The level swings by 5 either way, once in 40 evaluations."""

    def __init__(self, seed: int, gain: float) -> None:
        super().__init__(seed, gain)
        self.phase = self.rng.uniform(0, 2 * math.pi)

    def noise(self, edits: Edits, spec: EvaluationSpec) -> float:
        return 5 * math.sin(self.phase + 2 * math.pi * self.runs / 40) + self.rng.normal()


class SteadyRise(Normal):
    """Each evaluation scores 2 more than the one before, which favours whichever tree runs second."""

    def noise(self, edits: Edits, spec: EvaluationSpec) -> float:
        return 2 * self.runs + self.rng.normal()


class NoisyBaseline(Normal):
    """Any edit leaves a tenth of the noise."""

    def noise(self, edits: Edits, spec: EvaluationSpec) -> float:
        return self.rng.normal(0, 0.1 if edits else 1)


class NoisyResult(Normal):
    """The unedited code has a tenth of the noise."""

    def noise(self, edits: Edits, spec: EvaluationSpec) -> float:
        return self.rng.normal(0, 1 if edits else 0.1)


class FixedSeed(Normal):
    """The script fixes its seed, and each edit changes the draws. The final runs can vary it."""

    code = "import random\nrandom.seed(42)\n"

    def noise(self, edits: Edits, spec: EvaluationSpec) -> float:
        return self._draw(edits) if spec.reseed == "none" else self.rng.normal()

    def _draw(self, edits: Edits) -> float:
        return np.random.default_rng([self.rng.bit_generator.seed_seq.entropy, *sorted(edits), len(edits)]).normal()


class PinnedSeed(FixedSeed):
    """The script uses our seed, and each edit pins one of its own, which the final runs can vary."""

    def noise(self, edits: Edits, spec: EvaluationSpec) -> float:
        return super().noise(edits, spec) if edits else self.rng.normal()


class HiddenSeed(FixedSeed):
    """The same, but pinned in a way that the final runs cannot vary."""

    code = ""

    def noise(self, edits: Edits, spec: EvaluationSpec) -> float:
        return self._draw(edits) if edits else self.rng.normal()


class Failing(Normal):
    """Edited code fails in place of its worst fifth of runs, so those that finish look better than they are."""

    def run(self, edits: Edits, spec: EvaluationSpec) -> float | None:
        noise = self.rng.normal()
        return None if edits and noise < -0.84 else self.truth(edits) + noise


WORLDS = (
    Normal,
    HeavyTails,
    Coarse,
    OneStep,
    StepDrift,
    SmoothDrift,
    SteadyRise,
    NoisyBaseline,
    NoisyResult,
    FixedSeed,
    PinnedSeed,
    HiddenSeed,
    Failing,
)


def finish(kind: type[Normal], gain: float, seed: int, **settings: object) -> tuple[RunState, float]:
    """A whole run, and the true gain of its result."""
    world = kind(seed, gain)
    state = simulate(world, seed, {"limits.iterations": ITERATIONS, **settings})
    return state, world.truth(result(state))


def figures(kind: type[Normal], gain: float, seed: int) -> tuple[float, ...]:
    """Whether a gain is established, the result has the real one, and its interval covers; and the final runs."""
    state, truth = finish(kind, gain, seed)
    final, runs = state.final, sum(each.start.purpose.startswith("final") for each in state.measured)
    covered = final.gain.low <= truth <= final.gain.high if final and final.gain else math.nan
    return bool(final and final.established), truth == gain, covered, runs


def row(name: str, runs: int, first_seed: int) -> str:
    (kind,) = (kind for kind in WORLDS if kind.__name__ == name)
    idle = np.array([figures(kind, 0, seed) for seed in range(first_seed, first_seed + runs)])
    real = np.array([figures(kind, 5, seed) for seed in range(first_seed, first_seed + runs // 2)])
    claims, _, coverage, _ = np.nanmean(idle, axis=0)
    established, kept, _, finals = np.nanmean(real, axis=0)
    return f"| {name} | {claims:.1%} | {coverage:.1%} | {kept:.1%} | {established:.1%} | {finals:.1f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("worlds", nargs="*", default=[kind.__name__ for kind in WORLDS])
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    arguments = parser.parse_args()
    print("| world | false claims | the gain's interval covers | a gain of 5 is kept | and established | final runs |")
    print("|---" * 6 + "|")
    with ProcessPoolExecutor() as pool:
        for line in pool.map(partial(row, runs=arguments.runs, first_seed=arguments.first_seed), arguments.worlds):
            print(line, flush=True)


if __name__ == "__main__":
    main()

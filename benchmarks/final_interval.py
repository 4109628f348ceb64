"""The final measurement after simulated searches: false claims on pure noise, coverage, and power."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from autoresearch.journal.records import Final
from benchmarks.simulation import Edits, result, simulate

RUNS = 2000
EVALUATIONS = 20
Noise = Callable[[np.random.Generator], float]
NOISES: dict[str, Noise] = {
    "normal": lambda rng: rng.normal(),
    "heavy-tailed": lambda rng: rng.standard_t(3) / 3**0.5,
    "rounded to whole deviations": lambda rng: round(rng.normal()),
}


@dataclass
class OneGain:
    """Only the first edit does anything; with no gain, it is pure noise."""

    rng: np.random.Generator
    noise: Noise
    gain: float

    def propose(self, parent: Edits, new: int) -> None:
        """There is nothing to draw."""

    def merges(self, edits: Edits, edit: int) -> bool:
        return edit % 2 == 0

    def truth(self, edits: Edits) -> float:
        return self.gain * (0 in edits)

    def run(self, edits: Edits) -> float:
        return self.truth(edits) + self.noise(self.rng)


def finish(keep: str, seed: int, world: OneGain, evaluations: int = EVALUATIONS) -> tuple[Final, float, int]:
    """The final measurement of a run, its true value, and the number of extra baseline runs."""
    state = simulate(world, seed, {"search.keep": keep, "limits.evaluations": evaluations})
    assert state.final
    extra = sum(each.start.purpose == "final_baseline" for each in state.evaluations)
    return state.final, world.truth(result(state)), extra


def report(keep: str, noise: str, gain: float, runs: int) -> None:
    figures = []
    for seed in range(runs):
        final, truth, extra = finish(keep, seed, OneGain(np.random.default_rng(seed), NOISES[noise], gain))
        covered = final.low is not None and final.high is not None and final.low <= truth <= final.high
        figures.append((final.established, covered, extra))
    claims, coverage, extras = np.mean(figures, axis=0)
    print(f"| {keep} | {noise} | {gain} | {runs} | {claims:.1%} | {coverage:.1%} | {extras:.2f} |", flush=True)


def main() -> None:
    print("| rule | noise | true gain, in noises | runs | established | interval covers | extra baseline runs |")
    print("|---" * 7 + "|")
    for noise in NOISES:
        for keep in ("evidence", "greedy"):
            report(keep, noise, 0, RUNS)
    for gain in (3, 5, 10, 30):
        report("evidence", "normal", gain, RUNS // 4)


if __name__ == "__main__":
    main()

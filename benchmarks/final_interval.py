"""The final measurement after simulated searches: false claims on pure noise, coverage, and power."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from autoresearch.model.records import Final, Measurement
from autoresearch.rules.evidence import EvidenceRule
from autoresearch.rules.final import in_doubt, summarize
from autoresearch.rules.greedy import GreedyRule
from autoresearch.rules.keep import Edits, KeepRule
from benchmarks.keep_search import Search

RUNS = 2000
EVALUATIONS = 20
FINAL_RUNS = 3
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


def finish(rule: KeepRule, world: OneGain, evaluations: int = EVALUATIONS) -> tuple[Final, float, int]:
    """Search, then measure as the engine does. Also gives the truth, and the number of extra baseline runs."""
    search = Search(rule, world)
    best = search.run(evaluations)
    baseline = [Measurement(value=trial.score) for trial in search.trials if not trial.edits]
    result, extra = [], 0
    for _ in range(FINAL_RUNS):
        result.append(Measurement(value=world.run(best)))
        while best and extra < len(result) and in_doubt(1, result, baseline, "ours"):
            baseline.append(Measurement(value=world.run(frozenset())))
            extra += 1
    final = summarize(1, result, baseline, "ours", unchanged=not best)
    assert final
    return final, world.truth(best), extra


def report(keep: str, noise: str, gain: float, runs: int) -> None:
    figures = []
    for seed in range(runs):
        rule = EvidenceRule(seed) if keep == "evidence" else GreedyRule()
        final, truth, extra = finish(rule, OneGain(np.random.default_rng(seed), NOISES[noise], gain))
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

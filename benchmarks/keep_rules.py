"""Evidence against greedy in simulated searches: the true value of the best tree, at equal evaluations.

The rule is told nothing of the noise or the scale. It was tuned on seeds below 1,000, which are not used here.
"""

import argparse
import time
from collections.abc import Callable
from statistics import median

import numpy as np

from autoresearch.rules.evidence import EvidenceRule
from autoresearch.rules.greedy import GreedyRule
from autoresearch.rules.keep import KeepRule
from benchmarks import keep_worlds as worlds
from benchmarks.keep_search import Search

FIRST_SEED = 100_000
SEEDS = {20: 1500, 60: 400, 120: 100, 300: 60}  # by evaluations
WINS = (0.5, 1, 2, 5, 20)
TUNED_ON = (worlds.Rewrite, worlds.Speedup, worlds.Bold, worlds.Coarse, worlds.Brittle)
HELD_OUT = (worlds.HeavyTails, worlds.Interacting, worlds.Drifting)


def true_gains(
    rule: Callable[[int], KeepRule], kind: type[worlds.Plain], win: float, evaluations: int, seeds: int, jobs: int = 1
) -> np.ndarray:
    """In wins, one for each seed."""
    gains = []
    for seed in range(FIRST_SEED, FIRST_SEED + seeds):
        world = kind(win, seed, max(evaluations, 120))  # one size up to 120, so that a longer run extends a shorter
        gains.append(world.truth(Search(rule(seed), world, jobs).run(evaluations)) / win)
    return np.array(gains)


def greedy_rule(seed: int) -> KeepRule:
    return GreedyRule()


def ratio(evidence: np.ndarray, greedy: np.ndarray) -> str:
    """Of the means, with the half-width of a 95% paired interval."""
    value = evidence.mean() / greedy.mean()
    error = np.std(evidence - value * greedy, ddof=1) / np.sqrt(len(greedy)) / greedy.mean()
    return f"{value:.3f} ± {1.96 * error:.3f}"


def cell(kind: type[worlds.Plain], win: float, evaluations: int, seeds: int, jobs: int = 1) -> str:
    return ratio(*(true_gains(rule, kind, win, evaluations, seeds, jobs) for rule in (EvidenceRule, greedy_rule)))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells: object) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def headline() -> None:
    header("win", "evidence, 60 evaluations", "greedy, 60", "greedy, 120", "ratio to greedy at 60", "at 120")
    for win in (0.5, 1):
        evidence = true_gains(EvidenceRule, worlds.Plain, win, 60, 1000)
        greedy = [true_gains(greedy_rule, worlds.Plain, win, evaluations, 1000) for evaluations in (60, 120)]
        row(win, *(f"{gains.mean():.2f}" for gains in (evidence, *greedy)), *(ratio(evidence, each) for each in greedy))


def sweep() -> None:
    lengths = (20, 60, 300)
    header("win", *(f"{evaluations} evaluations" for evaluations in lengths), "120, with 16 jobs")
    for win in WINS:
        serial = (cell(worlds.Plain, win, evaluations, SEEDS[evaluations]) for evaluations in lengths)
        row(win, *serial, cell(worlds.Plain, win, 120, SEEDS[120], jobs=16))


def other_worlds() -> None:
    cases = [(win, evaluations) for win in (1, 5) for evaluations in (20, 60)]
    header("world", *(f"win {win}, {evaluations} evaluations" for win, evaluations in cases))
    for kind in (*HELD_OUT, *TUNED_ON):
        row(kind.__name__, *(cell(kind, win, evaluations, SEEDS[evaluations] // 2) for win, evaluations in cases))


def speed() -> None:
    """Replays a search, timing all that the engine asks of the rule for each trial. Merges are not the rule's."""
    search = Search(EvidenceRule(0), worlds.Plain(1, FIRST_SEED, 2000))
    search.run(2000)
    rule, replay, decisions = EvidenceRule(0), 0.0, []
    for trial in search.trials:
        start = time.process_time()
        rule.observe(trial)
        replay += time.process_time() - start
        if trial.new is not None:
            rule.helps(trial.new)
            rule.combine(lambda edit: True, last=False)
            rule.mix(search.trials[rule.best].edits | {trial.new + 1}, trial.new + 1, lambda edit: True)
        decisions.append(1000 * (time.process_time() - start))
    header("a decision near 2,000 iterations, median", "slowest of the last 200", "replay of 2,000 trials")
    row(f"{median(decisions[-200:]):.2f} ms", f"{max(decisions[-200:]):.2f} ms", f"{replay:.2f} s")


def main() -> None:
    tables = {"headline": headline, "sweep": sweep, "worlds": other_worlds, "speed": speed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", choices=tables, help="all of them by default")
    chosen = parser.parse_args().table
    for name in [chosen] if chosen else tables:
        tables[name]()


if __name__ == "__main__":
    main()

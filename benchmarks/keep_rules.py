"""Evidence against greedy in simulated searches: the true value of the best tree, in equal machine time.

The rule is told nothing of the noise or the scale. It was tuned on seeds below 1,000, which are not used here.
"""

import argparse
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

from autoresearch.selection.selection import Selection
from benchmarks import keep_worlds as worlds
from benchmarks.simulation import EditSets, result, search

FIRST_SEED = 100_000
SEEDS = {20: 1500, 60: 400, 300: 60}  # by evaluations
WINS = (0.5, 1, 2, 5, 20)
TUNED_ON = (worlds.Rewrite, worlds.Speedup, worlds.Bold, worlds.Coarse, worlds.Brittle)
HELD_OUT = (worlds.HeavyTails, worlds.Interacting, worlds.Drifting)


def true_gain(keep: str, kind: type[worlds.Plain], win: float, evaluations: int, jobs: int, seed: int) -> float:
    """In wins. Worlds have one size up to 120 evaluations, so that a longer run extends a shorter."""
    world = kind(win, seed, max(evaluations, 120))
    return world.truth(result(search(world, keep, seed, evaluations, jobs))) / win


def true_gains(
    keep: str, kind: type[worlds.Plain], win: float, evaluations: int, seeds: int, jobs: int = 1
) -> np.ndarray:
    gain, numbers = partial(true_gain, keep, kind, win, evaluations, jobs), range(FIRST_SEED, FIRST_SEED + seeds)
    with ProcessPoolExecutor() as pool:
        return np.array([*pool.map(gain, numbers, chunksize=5)])


def ratio(evidence: np.ndarray, greedy: np.ndarray) -> str:
    """Of the means, with the half-width of a 95% paired interval."""
    value = evidence.mean() / greedy.mean()
    error = np.std(evidence - value * greedy, ddof=1) / np.sqrt(len(greedy)) / greedy.mean()
    return f"{value:.3f} ± {1.96 * error:.3f}"


def cell(kind: type[worlds.Plain], win: float, evaluations: int, seeds: int, jobs: int = 1) -> str:
    return ratio(*(true_gains(keep, kind, win, evaluations, seeds, jobs) for keep in ("evidence", "greedy")))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells: object) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def headline() -> None:
    header("win", "evidence, 60 evaluations", "greedy, 60", "greedy, 120", "ratio to greedy at 60", "at 120")
    for win in (0.5, 1):
        evidence = true_gains("evidence", worlds.Plain, win, 60, 1000)
        greedy = [true_gains("greedy", worlds.Plain, win, evaluations, 1000) for evaluations in (60, 120)]
        row(
            win,
            *(f"{gains.mean():.2f}" for gains in (evidence, *greedy)),
            *(ratio(evidence, gains) for gains in greedy),
        )


def sweep() -> None:
    lengths = (20, 60, 300)
    header("win", *(f"{evaluations} evaluations" for evaluations in lengths), "120, with 16 jobs")
    for win in WINS:
        serial = (cell(worlds.Plain, win, evaluations, SEEDS[evaluations]) for evaluations in lengths)
        row(win, *serial, cell(worlds.Plain, win, 120, 100, jobs=16))


def other_worlds() -> None:
    cases = [(win, evaluations) for win in (1, 5) for evaluations in (20, 60)]
    header("world", *(f"win {win}, {evaluations} evaluations" for win, evaluations in cases))
    for kind in (*HELD_OUT, *TUNED_ON):
        row(kind.__name__, *(cell(kind, win, evaluations, SEEDS[evaluations] // 2) for win, evaluations in cases))


def speed() -> None:
    """All that the planner and the rule do in a long run, less merges; then the replay that `resume` needs."""
    began = time.process_time()
    state = search(world := worlds.Plain(1, FIRST_SEED, 2000), "evidence", 0, 2000)
    searched = time.process_time()
    assert Selection(state, EditSets(world)).best is state.best
    header("planning an iteration, over 2,000", "replay of 2,000 evaluations")
    row(f"{1000 * (searched - began) / 2000:.2f} ms", f"{time.process_time() - searched:.2f} s")


def main() -> None:
    tables = {"headline": headline, "sweep": sweep, "worlds": other_worlds, "speed": speed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", choices=tables, help="all of them by default")
    chosen = parser.parse_args().table
    for name in [chosen] if chosen else tables:
        tables[name]()


if __name__ == "__main__":
    main()

"""Evidence against greedy on real training: a small network on Fashion-MNIST, and a bank of model-written edits.

Both rules get the bank in the same seeded order, the same training seeds and the same number of evaluations.
Fashion-MNIST is by Xiao, Rasul and Vollgraf (Zalando Research, 2017), under the MIT licence.
"""

import argparse
import gzip
import random
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from autoresearch.project.merge import merge_lines
from benchmarks.real_bank import BANK, SCRIPT, edited
from benchmarks.simulation import Edits, result, search

EVALUATIONS = 1 + len(BANK)  # greedy runs the baseline and every edit; evidence has fewer left for edits
TEST_RUNS = 5
VALIDATION = 10_000


class Split(NamedTuple):
    images: np.ndarray
    labels: np.ndarray


class Data(NamedTuple):
    train: Split
    val: Split
    test: Split


def load(folder: Path) -> Data:
    """The pictures at half size, which makes a run cheap enough for many orders."""

    def read(name: str, header: int) -> np.ndarray:
        return np.frombuffer(gzip.decompress((folder / name).read_bytes()), np.uint8, offset=header)

    def split(prefix: str) -> Split:
        blocks = read(f"{prefix}-images-idx3-ubyte.gz", 16).reshape(-1, 14, 2, 14, 2)
        images = blocks.mean(axis=(2, 4)).round().astype(np.uint8).reshape(-1, 196)
        return Split(images, read(f"{prefix}-labels-idx1-ubyte.gz", 8))

    images, labels = split("train")
    return Data(
        Split(images[VALIDATION:], labels[VALIDATION:]), Split(images[:VALIDATION], labels[:VALIDATION]), split("t10k")
    )


class Training:
    """A world whose trees are texts of the script."""

    def __init__(self, data: Data, steps: int, order: int) -> None:
        self._data, self._steps, self._order = data, steps, order
        self._names = random.Random(order).sample(list(BANK), len(BANK))
        self._scripts = {frozenset(): SCRIPT}
        self._edits: dict[int, tuple[str, str]] = {}  # the script before and after
        self._reruns = 0  # since the last proposal, so that both rules train an edit on the same seed

    def propose(self, parent: Edits, new: int) -> None:
        old = self._scripts[parent]
        self._edits[new] = old, edited(old, self._names[new])
        self._scripts[parent | {new}] = self._edits[new][1]
        self._reruns = 0

    def merges(self, edits: Edits, edit: int) -> bool:
        old, new = self._edits[edit][:: -1 if edit in edits else 1]
        ours = self._scripts[edits].encode()
        merged = merge_lines(old.encode(), ours, new.encode())
        if merged is None or merged == ours:
            return False
        self._scripts.setdefault(edits ^ {edit}, merged.decode())
        return True

    def run(self, edits: Edits, spec: object) -> float | None:
        self._reruns += 1
        seed = [self._order, len(self._edits), self._reruns]
        return self._accuracy(edits, self._data.val, seed)

    def test(self, edits: Edits) -> float:
        """On fresh seeds. A run that diverges counts as guessing."""
        seeds = ([self._order, EVALUATIONS, run] for run in range(TEST_RUNS))
        return fmean(self._accuracy(edits, self._data.test, seed) or 10.0 for seed in seeds)

    def _accuracy(self, edits: Edits, scored: Split, seed: list[int]) -> float | None:
        """In per cent; None if the training diverged."""
        module: dict[str, Any] = {"BUDGET": self._steps}
        exec(self._scripts[edits], module)
        try:
            with np.errstate(over="raise", invalid="raise"):
                predict = module["train"](*self._data.train, np.random.default_rng(seed))
                return 100 * float(np.mean(predict(scored.images) == scored.labels))
        except FloatingPointError:
            return None


def compare(data: Data, steps: int, order: int) -> tuple[float, float]:
    """The test accuracy of greedy's result, and of evidence's."""
    worlds = Training(data, steps, order), Training(data, steps, order)
    greedy, evidence = (
        world.test(result(search(world, keep, order, EVALUATIONS)))
        for keep, world in zip(("greedy", "evidence"), worlds, strict=True)
    )
    return greedy, evidence


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"), help="the .gz files")
    parser.add_argument("--steps", type=int, default=1200, help="the budget of one training run")
    parser.add_argument("--orders", type=int, default=16)
    arguments = parser.parse_args()
    data, steps, orders = load(arguments.data), arguments.steps, arguments.orders
    greedy, evidence = np.array([compare(data, steps, order) for order in range(orders)]).T
    low, high = stats.ttest_rel(evidence, greedy).confidence_interval()
    print("| steps | orders | baseline | greedy | evidence | difference, in points | evidence ahead, behind |")
    print("|---|---|---|---|---|---|---|")
    print(
        f"| {steps} | {orders} | {Training(data, steps, 0).test(frozenset()):.2f}% | {greedy.mean():.2f}% "
        f"| {evidence.mean():.2f}% | {np.mean(evidence - greedy):+.2f} ({low:+.2f} to {high:+.2f}) "
        f"| {np.sum(evidence > greedy)}, {np.sum(evidence < greedy)} |"
    )


if __name__ == "__main__":
    main()

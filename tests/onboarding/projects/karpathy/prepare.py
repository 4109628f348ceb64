"""Fixed: the data, the budget and the metric."""

import math
import os
import random
from pathlib import Path

TIME_BUDGET = 2  # seconds
CACHE_DIR = os.path.join(os.path.expanduser("~"), ".cache", "autoresearch")  # noqa: PTH111, PTH118


def load(split):
    return Path(CACHE_DIR, split).read_bytes()


def evaluate_bpb(probability):
    text = load("val")
    return -sum(math.log2(probability(text[i - 1], text[i])) for i in range(1, len(text))) / (len(text) - 1)


if __name__ == "__main__":
    Path(CACHE_DIR).mkdir(parents=True, exist_ok=True)
    rng = random.Random(0)
    for split in ("train", "val"):
        Path(CACHE_DIR, split).write_text(" ".join(rng.choices(["count", "every", "pair", "of", "bytes"], k=500)))

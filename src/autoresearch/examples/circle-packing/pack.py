"""Hill climbing: move one centre at a time, and keep the move if the circles can then be larger."""

import os
import time
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist

CIRCLES = 26
MOVES = 5000  # tune: 1000..200000 log
MOVE_SIZE = 0.1  # tune: 0.005..0.3 log

deadline = time.monotonic() + 0.95 * float(os.environ.get("AUTORESEARCH_BUDGET", 60))
rng = np.random.default_rng(int(os.environ.get("AUTORESEARCH_SEED", 0)))
out = Path(os.environ.get("AUTORESEARCH_OUT", "."))


def radii(centres: np.ndarray) -> np.ndarray:
    """Each circle reaches the nearest wall, or halfway to the nearest centre."""
    distances = cdist(centres, centres)
    np.fill_diagonal(distances, np.inf)
    to_wall = np.minimum(centres, 1 - centres).min(axis=1)
    return np.minimum(to_wall, distances.min(axis=1) / 2)


centres = rng.uniform(0.01, 0.99, (CIRCLES, 2))
best = radii(centres).sum()
for move in range(MOVES):
    moved = centres.copy()
    moved[move % CIRCLES] += rng.normal(0, MOVE_SIZE, 2)
    moved = moved.clip(0.01, 0.99)
    if (total := radii(moved).sum()) > best:
        centres, best = moved, total
    if move % (MOVES // 20) == 0:
        print(f"move {move} sum_of_radii: {best:.6f}", flush=True)
    if time.monotonic() > deadline:
        break

np.save(out / "circles.npy", np.column_stack([centres, radii(centres) - 1e-12]))  # the scorer forgives no rounding

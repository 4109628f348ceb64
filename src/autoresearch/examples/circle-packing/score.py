"""The trusted scorer: checks the packing in exact arithmetic, with no tolerance."""

import os
import sys
from fractions import Fraction
from itertools import combinations
from pathlib import Path

import numpy as np

rows = np.load(Path(os.environ.get("AUTORESEARCH_OUT", ".")) / "circles.npy", allow_pickle=False)
if rows.shape != (26, 3) or rows.dtype != np.float64:
    sys.exit("circles.npy must hold 26 rows of x, y and radius, as 64-bit floats")
if not np.isfinite(rows).all():  # NaN compares false with everything, so it slips through a test for overlap
    sys.exit("circles.npy holds NaN or infinity")

circles = [tuple(map(Fraction, row)) for row in rows.tolist()]
for i, (x, y, r) in enumerate(circles):
    if r < 0:
        sys.exit(f"circle {i} has a negative radius")
    if r > min(x, y, 1 - x, 1 - y):
        sys.exit(f"circle {i} leaves the square")
for (i, (x1, y1, r1)), (j, (x2, y2, r2)) in combinations(enumerate(circles), 2):
    if (x1 - x2) ** 2 + (y1 - y2) ** 2 < (r1 + r2) ** 2:
        sys.exit(f"circles {i} and {j} overlap")

print(f"sum_of_radii: {float(sum(r for _, _, r in circles))}")

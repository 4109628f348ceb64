"""A bigram model of bytes."""

import math
import time
from collections import Counter

from prepare import TIME_BUDGET, evaluate_bpb, load

SMOOTHING = 5.0

pairs, singles = Counter(), Counter()


def probability(before, byte):
    return (pairs[before, byte] + SMOOTHING) / (singles[before] + 256 * SMOOTHING)


start, text = time.time(), load("train")
for step in range(1, len(text)):
    before, byte = text[step - 1 : step + 1]
    if step % 200 == 0:
        loss = -math.log(probability(before, byte))
        print(f"\rstep {step:05d} ({100 * step / len(text):.1f}%) | loss: {loss:.6f} | lrm: 1.00    ", end="")
    pairs[before, byte] += 1
    singles[before] += 1
    if time.time() - start > TIME_BUDGET:
        break

print()
print("---")
print(f"val_bpb:          {evaluate_bpb(probability):.6f}")
print(f"training_seconds: {time.time() - start:.1f}")
print(f"num_steps:        {step}")

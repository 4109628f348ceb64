"""The trusted scorer: checks the edited function against the original, and times both on this process's clock."""

import random
import statistics
import string
import sys
import time

from autoresearch_scorer import Candidate
from duplicates import group_duplicates as original  # a scorer runs among the baseline's files

SYLLABLES = [consonant + vowel for consonant in "bdfghklmnprstvz" for vowel in ("a", "e", "i", "o", "u", "an", "er")]
rng = random.SystemRandom()  # no seed, since the edit could replay one and work out the answers ahead


def mistyped(name: str, letters: str) -> str:
    for _ in range(rng.randrange(4)):
        at = rng.randint(0, len(name))
        name = name[:at] + rng.choice(["", rng.choice(letters)]) + name[at + rng.randrange(2) :]
    return name


def customer_list() -> list[str]:
    words = ["".join(rng.choices(SYLLABLES, k=rng.randint(2, 4))).title() for _ in range(60)]
    people = [" ".join(rng.choices(words, k=2)) for _ in range(200)]
    return [mistyped(name, string.ascii_letters + " ") for name in rng.choices(people, k=130)]


def awkward_list() -> list[str]:
    letters = "abAB \tßÉé漢🙂"
    stems = ["".join(rng.choices(letters, k=length)) for length in (0, 1, 3, 8, rng.choice([20, 100]))]
    return [mistyped(stem, letters) for stem in rng.choices(stems, k=rng.randrange(10))]


def seconds_for_original(names: list[str], limit: int) -> tuple[list[list[int]], float]:
    start = time.perf_counter()
    return original(names, limit), time.perf_counter() - start


checked = [([], 2), *((awkward_list(), limit) for limit in range(5) for _ in range(8))]
timed = [(customer_list(), 2) for _ in range(3)]
# The original goes first, while no edited code is alive to slow it down.
cases = [(names, limit, *seconds_for_original(names, limit)) for names, limit in checked + timed]

speedups = []
with Candidate("duplicates.py") as candidate:
    for names, limit, expected, seconds in cases:
        answer = candidate.call("group_duplicates", names, limit)
        if answer != expected:
            sys.exit(f"wrong answer for group_duplicates({names}, {limit})\nexpected {expected}\ngot {answer}")
        speedups.append(seconds / candidate.seconds)

print(f"speedup: {statistics.median(speedups[-len(timed) :]):.3f}")

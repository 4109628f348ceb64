"""The trusted scorer: checks the edited function against the original, and times both on this process's clock."""

import random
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
    stems = ["".join(rng.choices(letters, k=length)) for length in (0, 1, 3, 8, rng.choice([12, 16, 20, 100]))]
    return [mistyped(stem, letters) for stem in rng.choices(stems, k=rng.randrange(10))]


def run_original(names: list[str], limit: int) -> tuple[list[list[int]], float]:
    start = time.perf_counter()
    return original(names, limit), time.perf_counter() - start


def run_edit(candidate: Candidate, names: list[str], limit: int, expected: list[list[int]]) -> float:
    answer = candidate.call("group_duplicates", names, limit)
    if answer != expected:
        sys.exit(f"wrong answer for group_duplicates({names}, {limit})\nexpected {expected}\ngot {answer}")
    return candidate.seconds


# The original is timed first, while no edited code is alive to slow it down.
lists = [customer_list() for _ in range(5)]
answers, before = zip(*(run_original(names, 2) for names in lists), strict=True)

with Candidate("duplicates.py") as candidate:
    for limit in [0, 1, 2, 3, 4] * 20:
        names = awkward_list()
        run_edit(candidate, names, limit, original(names, limit))
    after = [run_edit(candidate, names, 2, expected) for names, expected in zip(lists, answers, strict=True)]

print(f"speedup: {min(before) / min(after):.3f}")  # other work on the machine only ever adds time

"""Where a script's randomness comes from, which decides what repeating it can show."""

import re
from collections.abc import Iterable, Sequence

from autoresearch.journal.records import Measurement, Seeding

_COMMENT = re.compile(r"(?:^|[ \t])(?:#|//)[ \t].*|^[ \t]*(?://|#(?!include|define)).*", re.MULTILINE)
_OURS = re.compile("AUTORESEARCH_SEED")
_FIXED = re.compile(
    r"""
      seed\w{0,20} \s* \( \s* \d                                    # manual_seed(0), seed_from_u64(1)
    | (?:seed|random_state) ["']? \s* (?: :\s*\w+\s*= | [=:] | <- ) \s* \d  # SEED = 0, seed: int = 0, "seed": 0
    | -seed \s+ \d                                                  # a flag
    | -seed ["'] [^)]{0,200} default \s* = \s* \d                   # a flag's default
    | \b (?:default_rng|RandomState|Random|PRNGKey|random\.key|srand(?:48)?|NewSource) \s* \( \s* \d
    | \b mt19937 (?:_64)? (?:\s+\w+)? \s* [({] \s* \d
    """,
    re.IGNORECASE | re.VERBOSE,
)
_OWN = re.compile(r"\b(?:u?rand(?:om\w*|n|int|perm)?|rng|thread_rng|shuffle|torch|tensorflow|keras|sklearn)\b", re.I)
_SIGNS: dict[Seeding, re.Pattern[str]] = {"ours": _OURS, "fixed": _FIXED, "own": _OWN}

# A coarse metric, such as accuracy on a small set, often ties by chance in two runs, and hardly ever in four.
MOST_RUNS = 4


def is_code(path: str) -> bool:
    """Prose and data may speak of seeds, but set none."""
    return not path.lower().endswith((".md", ".rst", ".txt", ".html", ".csv", ".tsv", ".jsonl", ".log", ".lock"))


def seeding(texts: Iterable[str]) -> Seeding:
    """Judge by the run command and the source files. A script that reads our seed may fix others, as for a split."""
    code = [_COMMENT.sub("", text) for text in texts]
    return next((kind for kind, sign in _SIGNS.items() if any(map(sign.search, code))), "none")


def repeat_due(baseline: Sequence[Measurement], seeding: Seeding) -> bool:
    """Whether the baseline, with these runs so far, should run again to show its noise."""
    values = [run.value for run in baseline if run.value is not None]
    tied_by_chance = len(set(values)) == 1 and seeding in ("ours", "own")
    return len(baseline) < MOST_RUNS and (len(values) < 2 or tied_by_chance)

"""When the tuner takes a turn between a model's proposals."""

from collections.abc import Sequence
from statistics import fmean

from autoresearch.model.records import Source

RECENT = 4  # the turns by which each side is judged
HOPE = 0.25


def tuner_due(history: Sequence[tuple[Source, float | None]], remaining: int | None) -> bool:
    """`history` is every iteration started, with its gain (None while unjudged); `remaining` is how many are left."""
    tuner = [gain for source, gain in history if source == "tuner"]
    if 3 * (len(tuner) + 1) > len(history) + 1 or None in tuner:
        return False
    model = [gain for source, gain in history if source == "ladder" and gain is not None]
    if len(model) < RECENT:
        return False
    hope = HOPE * fmean(model) / (len(tuner) + 1) ** 2
    return fmean([gain or 0.0 for gain in tuner[-RECENT:]] or [0.0]) + hope >= fmean(model[-RECENT:])

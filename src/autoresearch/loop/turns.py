"""When the tuner takes a turn between a model's proposals."""

from collections.abc import Sequence
from functools import lru_cache
from statistics import fmean

from autoresearch.journal.records import Source
from autoresearch.journal.state import RunState
from autoresearch.project.trees import Trees
from autoresearch.tuner.knobs import marked_knobs

RECENT = 6  # the turns by which each side is judged
HOPE = 0.2  # the tuner is credited with one imagined turn, at this share of the model's average gain
WAIT = 4  # iterations to sit out for each miss in a row
TRIAL = 12  # iterations after which it gets a turn whatever its results; doubled by each miss in a row


def is_tuners_turn(state: RunState, trees: Trees) -> bool:
    """Its turns are free, but each uses up an evaluation."""
    config = state.config
    if not config.search.tune or not state.has_model or not _has_knobs(trees, state.best_tree, config.task.edit):
        return False
    history = [(each.start.source, each.verdict.gain if each.verdict else None) for each in state.iterations]
    return tuner_due(history, _remaining(state, len(history)))


def tuner_may_take_turns(state: RunState) -> bool:
    """Whether marking values is of any use. The tuner's first turn follows two of the model's."""
    remaining = _remaining(state, max(2, len(state.iterations)))
    return state.config.search.tune and state.has_model and (remaining is None or remaining > 0)


def tuner_turn_is_near(state: RunState) -> bool:
    """Whether it would get a turn soon, if the model went on gaining as it has lately."""
    if not tuner_may_take_turns(state):
        return False
    history = [(each.start.source, each.verdict.gain if each.verdict else 0.0) for each in state.iterations]
    for _ in range(WAIT):
        if (remaining := _remaining(state, len(history))) != 0 and tuner_due(history, remaining):
            return True
        history.append(("ladder", fmean(_gains(history, "ladder")[-RECENT:] or [0.0])))
    return False


def _remaining(state: RunState, started: int) -> int | None:
    limit = state.config.limits.iterations
    return None if limit is None else max(0, limit - started)


@lru_cache(1)
def _has_knobs(trees: Trees, tree: str, edit: tuple[str, ...]) -> bool:
    return bool(marked_knobs(trees.editable(tree, edit)))


def tuner_due(history: Sequence[tuple[Source, float | None]], remaining: int | None) -> bool:
    """`history` is every iteration started, with its gain (None while unjudged); `remaining` is how many are left."""
    taken = [index for index, (source, _) in enumerate(history) if source == "tuner"]
    tuner, model = _gains(history, "tuner"), _gains(history, "ladder")
    if 3 * (len(taken) + 1) > len(history) + 1 or len(tuner) < len(taken) or len(model) < 2:
        return False

    misses = next((count for count, gain in enumerate(reversed(tuner)) if gain > 0), len(tuner))
    waited = len(history) - 1 - max(taken, default=-1)
    # Only a try shows what the tuner can gain. That is worth a turn where enough are left to use the answer.
    if waited >= TRIAL * 2**misses and (remaining is None or remaining >= TRIAL):
        return True
    imagined = HOPE * fmean(model) / (1 + misses)
    return waited >= WAIT * misses and fmean([imagined, *tuner[-RECENT:]]) >= fmean(model[-RECENT:])


def _gains(history: Sequence[tuple[Source, float | None]], of: Source) -> list[float]:
    return [gain for source, gain in history if source == of and gain is not None]

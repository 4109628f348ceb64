"""Picks the tuner's next point: part of the way from the best one to where Optuna's TPE would look.

Left alone, TPE spends a short run on jumps across the whole space. A short step stays near the best point.
"""

import random
from collections.abc import Iterator, Sequence
from itertools import chain, count, islice, product

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution

from autoresearch.tuner.knobs import Point
from autoresearch.tuner.ranges import Choice, Knob, Range, canonical

Scored = tuple[Point, float | None]

# How far to go towards TPE's suggestion, by the number of misses since the best point. 1.0 escapes a local optimum.
STRIDES = (0.45, 0.3, 0.2, 0.3, 0.12, 1.0)
PARTNER_STRIDES = (0.4, 0.3)
MOST_MOVED = 8  # knobs in one proposal
BEST_SHOWN, LATEST_SHOWN = 25, 100  # the history that Optuna sees
ATTEMPTS = 30

optuna.logging.set_verbosity(optuna.logging.WARNING)


def next_point(
    knobs: Sequence[Knob], best: Point, history: Sequence[Scored], rng: random.Random, *, partner: bool
) -> Point | None:
    """A point that is not in `history`, nor `best`. None if there is no such point."""
    keys = [_key(point) for point, _ in history]
    seen = {*keys, _key(best)}
    misses = len(keys) - 1 - keys.index(_key(best)) if _key(best) in keys else 0
    strides = PARTNER_STRIDES if partner else STRIDES
    nearby = _nearby(knobs, best, history, rng, strides[misses % len(strides)])
    several = min(2, len(knobs)) if partner else 1
    moved = (point for point in islice(nearby, ATTEMPTS) if len(changes(best, point)) >= several)
    point = next((point for point in chain(moved, _every_point(knobs)) if _key(point) not in seen), None)
    if point is None:
        return None
    changed = changes(best, point)
    return tuple(point[index] if index in changed else best[index] for index in range(len(knobs)))  # keeps spellings


def changes(old: Point, new: Point) -> list[int]:
    return [index for index in range(len(old)) if canonical(old[index]) != canonical(new[index])]


def _key(point: Point) -> tuple[float | str, ...]:
    return tuple(map(canonical, point))


def _every_point(knobs: Sequence[Knob]) -> Iterator[Point]:
    yield from product(*(knob.domain.literals() for knob in knobs))


def _nearby(
    knobs: Sequence[Knob], best: Point, history: Sequence[Scored], rng: random.Random, stride: float
) -> Iterator[Point]:
    """Candidates without end, reaching further as the near ones turn out to be taken."""
    chosen = sorted(rng.sample(range(len(knobs)), min(MOST_MOVED, len(knobs))))
    domains = {index: knobs[index].domain for index in chosen}
    space = {str(index): _distribution(domain) for index, domain in domains.items()}
    # TPE needs two points to compare. Until then any direction will do: the stride still keeps the move short.
    sampler = optuna.samplers.TPESampler(n_startup_trials=2, seed=rng.getrandbits(32))
    study = optuna.create_study(direction="maximize", sampler=sampler)
    for point, score in _shown(history):
        params = {str(index): domain.place(point[index]) for index, domain in domains.items()}
        study.add_trial(optuna.trial.create_trial(params=params, distributions=space, value=score))

    for attempt in count():
        target, reach = study.ask(space).params, stride + (1 - stride) * attempt / ATTEMPTS
        values = list(best)
        for index, domain in domains.items():
            if isinstance(domain, Range):
                start = domain.place(best[index])
                values[index] = domain.literal(start + reach * (target[str(index)] - start), rng.random())
            elif rng.random() < max(reach, 0.5):  # a choice has no partial step, so it changes by chance
                tried = {canonical(best[index]), *(canonical(point[index]) for point, _ in history)}
                untried = [option for option in domain.options if canonical(option) not in tried]
                values[index] = rng.choice(untried) if untried else domain.options[target[str(index)]]
        yield tuple(values)


def _distribution(domain: Range | Choice) -> BaseDistribution:
    return FloatDistribution(0, 1) if isinstance(domain, Range) else CategoricalDistribution(range(len(domain.options)))


def _shown(history: Sequence[Scored]) -> list[tuple[Point, float]]:
    """Points that failed or are still running rank last, which steers away from both. TPE uses only the order."""
    order = sorted(range(len(history)), key=lambda index: (history[index][1] is not None, history[index][1] or 0.0))
    best = len(history) - BEST_SHOWN
    shown = sorted(
        (index, rank) for rank, index in enumerate(order) if rank >= best or index >= len(history) - LATEST_SHOWN
    )
    return [(history[index][0], float(rank)) for index, rank in shown]

"""A rough idea, before a run, of its length and its cost."""

import math
from statistics import fmean
from typing import NamedTuple

from autoresearch.model.config import TUNER, Config, Rung

# Mean dollars and seconds for a proposal at high effort, on one small file, in the published Fashion-MNIST runs.
_PUBLISHED = {"haiku": (0.06, 28.0), "sonnet": (0.16, 78.0), "opus": (0.32, 120.0)}
_UNKNOWN_SECONDS = 60.0


class Forecast(NamedTuple):
    iterations: float
    seconds: float
    cost_usd: float | None
    limit: str  # the one reached first


def forecast(config: Config, slots: int, evaluation_seconds: float, evaluation_usd: float) -> Forecast:
    rungs = config.rungs[:1] if config.ladder.policy == "fixed" else config.rungs
    prices, times = zip(*map(_call, rungs), strict=True)
    call_seconds, limits = fmean(times), config.limits
    each_usd = None if None in prices else fmean(prices) + evaluation_usd
    together = max(call_seconds, evaluation_seconds) if config.search.overlap else call_seconds + evaluation_seconds
    each_seconds = together / slots
    extra_runs = 1 + (config.search.keep == "evidence") + config.search.final_runs
    extra_seconds = extra_runs * evaluation_seconds

    room = {"no limit": math.inf}
    if limits.iterations is not None:
        room["limits.iterations"] = limits.iterations
    if limits.evaluations is not None:
        room["limits.evaluations"] = limits.evaluations - 1
    if limits.time is not None:
        room["limits.time"] = (limits.time - extra_seconds) // each_seconds
    if limits.cost is not None and each_usd:
        room["limits.cost"] = (limits.cost - extra_runs * evaluation_usd) // each_usd
    limit = min(room, key=room.__getitem__)
    iterations = max(0, room[limit])
    cost = each_usd and iterations * each_usd + extra_runs * evaluation_usd
    return Forecast(iterations, extra_seconds + iterations * each_seconds, cost, limit)


def _call(rung: Rung) -> tuple[float | None, float]:
    if rung == TUNER:
        return 0.0, 0.0
    known = (figures for name, figures in _PUBLISHED.items() if name in rung.model and rung.backend != "command")
    return next(known, (None, _UNKNOWN_SECONDS))

"""Which number a search was after, and in which direction, judged by its name and by what was kept."""

import re
from collections.abc import Iterator, Sequence
from statistics import fmean

from autoresearch.config.schema import Goal
from autoresearch.errors import UsageError
from autoresearch.imported.results import Experiment
from autoresearch.text import one_line

_NAMES: dict[Goal, str] = {
    "minimize": "loss|err(or)?s?|bpb|bpc|ppl|perplexity|r?mse|mae|wer|fid|latency|(run)?time|seconds|[nuµm]s|bytes"
    "|cycles",
    "maximize": "acc(uracy)?|auc|f1|r2|bleu|m?iou|precision|recall|reward|return|score|speedup|throughput|[gt]?flops",
}
_ENOUGH_KEEPS = 3  # to outweigh a name or the discards
_ENOUGH_VERDICTS = 4
_LEAST_FIT = 0.75  # of a column that has rivals
_MARGIN = 0.1  # by which a later column must fit better to put the first in doubt


def goal_by_name(metric: str) -> Goal | None:
    """The direction implied by the last known word of a name: `error_score` is a score."""
    words = re.findall(r"[^\W_]+", metric.lower())
    if "per" in words:  # tokens_per_ms or ms_per_token: what comes first decides
        return goal_by_name(" ".join(words[: words.index("per")])) or "maximize"
    found = (goal for word in reversed(words) for goal, pattern in _NAMES.items() if re.fullmatch(pattern, word))
    return next(found, None)


def infer_goal(source: str, metric: str, experiments: Sequence[Experiment]) -> Goal:
    """The keeps, the discards and the name must agree, unless several keeps agree with one of the other two."""
    moves = list(_moves(metric, experiments))
    keeps = [move for kept, move in moves if kept and move]
    discards = [-move for kept, move in moves if not kept and move]
    by_keeps, by_discards, by_name = _leaning(keeps), _leaning(discards), goal_by_name(metric)
    said = {goal for goal in (by_keeps, by_discards, by_name) if goal}
    if by_keeps and len(keeps) >= _ENOUGH_KEEPS and by_keeps in (by_discards, by_name):
        return by_keeps
    if len(said) == 1 and (by_name or len(keeps + discards) > 1):
        return said.pop()
    raise UsageError(
        f"In {source}, the goal is unclear: {one_line(metric)} rose in {keeps.count(1)} of {len(keeps)} keeps and "
        f"{discards.count(-1)} of {len(discards)} discards{f', and its name suggests {by_name}' if by_name else ''}. "
        "Pass --goal maximize or --goal minimize."
    )


def infer_metric(source: str, names: Sequence[str], experiments: Sequence[Experiment], goal: Goal | None) -> str:
    """The first column, as is the custom, unless the verdicts give reason to doubt it."""
    first, *rivals = names
    if not rivals:
        return first
    fits = {name: _fit(name, experiments, goal) for name in names}
    lead = fits[first] - max(fits[name] for name in rivals)
    verdicts = len(list(_moves(first, experiments)))
    # A few verdicts cannot tell apart two columns that are both named like metrics.
    is_contested = verdicts < _ENOUGH_VERDICTS and any(
        _fit(name, experiments, named) >= fits[first] for name in rivals if (named := goal_by_name(name))
    )
    is_ahead = lead >= -_MARGIN if goal_by_name(first) else lead > 0
    if is_ahead and not is_contested and (fits[first] >= _LEAST_FIT or not verdicts):
        return first
    likeliest = sorted(names, key=lambda name: -fits[name])
    raise UsageError(
        f"In {source}, the metric is unclear. Pass --metric with one of these, in the order that they fit the "
        f"verdicts: {one_line(', '.join(likeliest), 1000)}."
    )


def _moves(metric: str, experiments: Sequence[Experiment]) -> Iterator[tuple[bool, int]]:
    """For each verdict: whether it was a keep, and the sign of the change since the keep before."""
    held = None
    for each in experiments:
        if each.outcome in ("keep", "discard") and (value := each.numbers.get(metric)) is not None:
            if held is not None:
                yield each.outcome == "keep", (value > held) - (value < held)
            if each.outcome == "keep":
                held = value


def _leaning(signs: list[int]) -> Goal | None:
    """The direction of at least two thirds of them."""
    if not signs or 3 * abs(sum(signs)) < len(signs):
        return None
    return "maximize" if sum(signs) > 0 else "minimize"


def _fit(metric: str, experiments: Sequence[Experiment], goal: Goal | None) -> float:
    """The share of verdicts that a number explains. Keeps count as much as discards, however few they are."""
    moves = list(_moves(metric, experiments))

    def explained(sign: int) -> float:
        groups = [[(move == sign) == kept for kept, move in moves if kept == kind] for kind in (True, False)]
        return fmean(fmean(group) for group in groups if group)

    signs = {"maximize": [1], "minimize": [-1], None: [1, -1]}[goal]
    return max(map(explained, signs)) if any(move for _, move in moves) else 0.0

"""Measuring the result afresh, in turns with the baseline: the value that won the search is also its luckiest."""

import math
from itertools import permutations
from statistics import fmean, mean, median, stdev

from autoresearch.journal.events import RunEnded
from autoresearch.journal.records import Final, Reseed
from autoresearch.journal.state import Evaluation, RunState
from autoresearch.loop.actions import EndRun, Evaluate, evaluate
from autoresearch.loop.budget import Budget
from autoresearch.selection.final import Conditions, Pair, steady, summarize, summarize_unchanged, widen
from autoresearch.selection.selection import Candidate, Selection

SHARE, LEAST_SECONDS = 0.1, 3.0  # extra pairs may take this share of the time and spend, or these seconds
MOST_PAIRS = 30  # before the first look
LOOKS = (1, 4 / 3, 5 / 3, 8 / 3)  # while the gain is in doubt, the pairs grow by these factors
# In deviations, how far other seeds may move a tree from its value in the search. Beyond that, its predictions do not
# match the scorer's labels, or it has been trained on the rows that are scored.
MISMATCH, LEAK = -20.0, 6.0


def next_final_run(state: RunState, selection: Selection, budget: Budget) -> Evaluate | None:
    assert state.best
    least = state.config.search.least_final_runs
    if not least or (state.final and state.final.runs >= least) or not budget.affords_final_runs(1):
        return None
    baseline, result = Candidate(state.start.snapshot.tree), Candidate.of(state.best)
    if not state.changed:
        return evaluate(state, "final", result) if len(_unchanged_runs(state)) < least else None
    for pair in state.half_pairs:
        (first,) = state.pairs[pair]
        if first.start.purpose == "final_baseline":
            return evaluate(state, "final", result, pair=pair, reseed=first.start.reseed)
        if first.start.purpose == "final" and first.start.tree == result.tree:
            return evaluate(state, "final_baseline", baseline, pair=pair, reseed=first.start.reseed)
    reseed, _ = _reseeding(state, selection)
    started = _pairs(state, reseed)
    if not _wants_pair(state, started) or not budget.affords_final_runs(2):
        return None
    # Side by side, the two trees swap slots, since one slot may be the faster.
    swapped = budget.slots > 1 and len(started) % 2
    number = len(state.evaluations)
    if swapped:
        return evaluate(state, "final", result, pair=number, reseed=reseed)
    return evaluate(state, "final_baseline", baseline, pair=number, reseed=reseed)


def ending(action: EndRun, state: RunState, selection: Selection) -> RunEnded:
    if not state.best:
        return RunEnded(status=action.status, reason=action.reason)
    rule, final = selection.rule, None
    effects = {each.number: effect for each in state.judged if (effect := rule.effect(each.number))}
    if action.status == "finished" and not state.changed:
        final = summarize_unchanged([each.result for each in _unchanged_runs(state) if each.result])
    elif action.status == "finished" and state.config.search.least_final_runs:
        reseed, stuck = _reseeding(state, selection)
        final = _summarize(state, _pairs(state, reseed), stuck)
        if not state.retested:
            kept = {edit: effects[edit] for edit in state.best.start.edits if edit in effects}
            effects |= widen(kept, rule.noise, [pair.result for pair in _finished(_pairs(state, reseed))])
    return RunEnded(status=action.status, reason=action.reason, final=final, noise=rule.noise, effects=effects)


def _wants_pair(state: RunState, started: list[tuple[Evaluation, Evaluation]]) -> bool:
    least, count = state.config.search.least_final_runs, len(started)
    if count < least or state.config.search.final_runs is not None:
        return count < least
    if not all(run.end for pair in started[:least] for run in pair):
        return False
    if all(len({run.value for run in runs}) == 1 for runs in zip(*started, strict=True)):
        return False  # both trees are exact, or fail every time
    dollars, seconds = started[0][0].run_so_far
    each = fmean(before.wall_seconds + after.wall_seconds for before, after in started[:least])
    cost = fmean(run.end.cost_usd for pair in started[:least] for run in pair if run.end) * 2
    room = min(max(LEAST_SECONDS, SHARE * seconds) / max(each, 1e-9), SHARE * dollars / cost if cost else math.inf)
    planned = max(least, int(min(MOST_PAIRS, room)))
    looks = [math.ceil(planned * factor) for factor in LOOKS]
    if count < planned or not all(run.end for pair in started for run in pair):
        return count < planned
    pairs = _finished(started)
    usable = len(steady(pairs))
    if usable >= looks[-1] or count >= looks[-1] + planned:
        return False
    if usable not in looks:
        return True
    final, sign = _summarize(state, started, False), state.config.task.sign
    gains = [sign * (b.value - a.value) for a, b, _ in pairs if a.value is not None and b.value is not None]
    if not final or final.established or final.flaw:
        return False
    # The last look costs the most, so the result must be ahead in three pairs of four.
    return (sorted(gains)[len(gains) // 4] if usable == looks[-2] else median(gains)) > 0


def _summarize(state: RunState, pairs: list[tuple[Evaluation, Evaluation]], seeds_stuck: bool) -> Final | None:
    looks = len(LOOKS) if state.config.search.final_runs is None else 1
    return summarize(state.config.task, _finished(pairs), Conditions(looks, max(1, len(state.judged)), seeds_stuck))


def _reseeding(state: RunState, selection: Selection) -> tuple[Reseed, bool]:
    """Which fixed seeds to vary, by what the runs so far show, and whether varying more broke the task.

    The global ones come first. The others may only lay out the data, so it takes a reason to vary them.
    """
    trees = state.start.snapshot.tree, state.best_tree
    chosen: Reseed = "none"
    wider: Reseed
    for wider in "global", "all":
        if all(selection.seeds(tree, wider) == selection.seeds(tree, chosen) for tree in trees):
            continue
        repeats = any(_repeats_search(state, run) for pair in _pairs(state, chosen)[:1] for run in pair)
        if wider == "global" or repeats or selection.should_vary_local_seeds(*trees):
            if _breaks_task(state, _finished(_pairs(state, wider))):
                return chosen, True
            chosen = wider
    return chosen, False


def _repeats_search(state: RunState, run: Evaluation) -> bool:
    return set(state.values.get(run.start.tree, ())) == {run.value}


def _breaks_task(state: RunState, pairs: list[Pair]) -> bool:
    """Whether other seeds make the baseline fail, or make a scorer with stored labels judge either tree wrongly."""
    task = state.config.task
    if len(pairs) > 1 and all(pair.baseline.value is None for pair in pairs[:2]):
        return True
    if not task.score or task.is_speed:
        return False
    for side, tree in enumerate((state.start.snapshot.tree, state.best_tree)):
        values = [value for pair in pairs[:3] if (value := (pair.baseline, pair.result)[side].value) is not None]
        if len(values) == 3 and (spread := stdev(values)):
            move = min((task.sign * (mean(values) - each) / spread for each in state.values[tree]), key=abs)
            if not MISMATCH < move < LEAK:
                return True
    return False


def _pairs(state: RunState, reseed: Reseed) -> list[tuple[Evaluation, Evaluation]]:
    """The baseline's run and the result's, for each final pair of the present best in which both have started."""
    return [
        (before, after)
        for runs in state.pairs.values()
        for before, after in permutations(runs, 2)
        if after.start.purpose == "final" and after.start.tree == state.best_tree and after.start.reseed == reseed
    ]


def _finished(pairs: list[tuple[Evaluation, Evaluation]]) -> list[Pair]:
    return [
        Pair(before.result, after.result, before.start.evaluation < after.start.evaluation)
        for before, after in pairs
        if before.result and after.result
    ]


def _unchanged_runs(state: RunState) -> list[Evaluation]:
    runs = (*state.measured, *state.running.values())
    return [each for each in runs if each.start.purpose == "final" and each.start.tree == state.best_tree]

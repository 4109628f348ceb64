"""Measuring the result afresh, since the value that won the search is also its luckiest."""

from collections.abc import Iterable

from autoresearch.journal.events import RunEnded
from autoresearch.journal.records import Measurement, Purpose
from autoresearch.journal.state import Evaluation, RunState
from autoresearch.loop.actions import EndRun, Evaluate, evaluate
from autoresearch.loop.budget import Budget
from autoresearch.selection.final import in_doubt, summarize, widen
from autoresearch.selection.selection import Candidate, Selection


def next_final_run(state: RunState, selection: Selection, budget: Budget) -> Evaluate | None:
    """The result's runs, and between them the baseline's while the gain is in doubt."""
    assert state.best
    wanted, started = state.config.search.final_runs, [*state.measured, *state.running.values()]
    finals, baselines = len(_finals(state, started)), len(_having(started, "final_baseline"))
    if not budget.affords_evaluation(final=True):
        return None
    if baselines < min(finals, wanted) and _wants_baseline(state, selection, baselines):
        return evaluate(state, "final_baseline", Candidate(state.start.snapshot.tree))
    return evaluate(state, "final", Candidate(state.best_tree, state.best.start.edits)) if finals < wanted else None


def ending(action: EndRun, state: RunState, selection: Selection) -> RunEnded:
    if not state.best:
        return RunEnded(status=action.status, reason=action.reason)
    rule, result = selection.rule, _results(state)
    final = None
    if result and action.status == "finished":
        seeding = selection.seeding(state.best_tree)
        final = summarize(state.config.task.sign, result, _baselines(state), seeding, not state.changed)
    effects = {edit: effect for edit in state.best.start.edits if (effect := rule.effect(edit))}
    return RunEnded(
        status=action.status,
        reason=action.reason,
        final=final,
        noise=rule.noise,
        effects=widen(effects, rule.noise, result),
    )


def _wants_baseline(state: RunState, selection: Selection, baselines: int) -> bool:
    if not state.changed:
        return False
    if state.config.task.holdout and not baselines:
        return True  # nothing else says what the baseline scores on the test split
    result = _results(state)
    if not result or _having(state.running.values(), "final_baseline"):
        return False
    return in_doubt(state.config.task.sign, result, _baselines(state), selection.seeding(state.best_tree))


def _results(state: RunState) -> list[Measurement]:
    return [each.result for each in _finals(state, state.measured) if each.result]


def _baselines(state: RunState) -> list[Measurement]:
    return [each.result for each in state.baselines if each.result]


def _finals(state: RunState, evaluations: Iterable[Evaluation]) -> list[Evaluation]:
    return [each for each in _having(evaluations, "final") if each.start.tree == state.best_tree]


def _having(evaluations: Iterable[Evaluation], purpose: Purpose) -> list[Evaluation]:
    return [each for each in evaluations if each.start.purpose == purpose]

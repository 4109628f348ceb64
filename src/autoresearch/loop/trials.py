"""A trial: the task's real stages on an unfinished edit, for its author. No verdict rests on it."""

from autoresearch.journal.events import EvaluationStarted
from autoresearch.journal.state import RunState
from autoresearch.loop.actions import fresh_seed
from autoresearch.loop.budget import Budget


def trial_budget(state: RunState, seconds: float | None) -> float:
    return min(seconds or state.config.task.budget, state.config.task.budget)


def expected_seconds(budget: Budget, seconds: float | None) -> float:
    """A script may use less than its budget, and its other stages take their time whatever the budget is."""
    state = budget.state
    usual_run = min(state.config.task.budget, state.best.result.seconds if state.best and state.best.result else 0.0)
    return budget.evaluation_seconds - max(0.0, usual_run - trial_budget(state, seconds))


def forbids_trial(budget: Budget, seconds: float | None) -> str | None:
    """The limit of the run that has no room for it, beside the evaluations that are promised."""
    if budget.spare_evaluations < 1:
        return "limits.evaluations"
    if budget.spare_usd < budget.evaluation_usd:
        return "limits.cost"
    return "limits.time" if budget.search_seconds < expected_seconds(budget, seconds) else None


def trial_start(state: RunState, tree: str, seconds: float | None, slot: int, call: int | None) -> EvaluationStarted:
    number = len(state.evaluations)
    return EvaluationStarted(
        purpose="trial",
        tree=tree,
        seed=fresh_seed(state, number),
        budget=trial_budget(state, seconds),
        evaluation=number,
        call=call,
        slot=slot,
    )

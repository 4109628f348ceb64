"""When to propose ahead of the evidence. It saves time, and costs money when the proposal must be redone."""

import math

from autoresearch.journal.state import Call
from autoresearch.loop.budget import Budget
from autoresearch.selection.selection import Selection

REDO_SHARE = 0.15  # of agent spend, at most
HORIZON = 10  # later proposals whose spend may be counted on, to make up for an early redo
LEAST_SAVING = 0.04  # of the time: below it, a proposal is better off knowing the last result
USUAL_CONFLICTS = 0.25  # the share of edits that clash with the one before, until the run shows its own


def has_room(budget: Budget, selection: Selection, set_aside: int) -> bool:
    """Whether another iteration may open now. `set_aside` of the open ones hold nothing up."""
    state, ahead = budget.state, _proposals_ahead(budget)
    # A proposal first hears a postmortem. It hears a backtrack too, unless waiting for that would idle the machine.
    is_worth_waiting = any(role == "postmortem" for _, role in state.due) or not ahead
    if state.analysing and (is_worth_waiting or 2 * budget.call_seconds <= budget.evaluation_seconds):
        return False
    if state.judged and state.first_tried(state.judged[-1].tree or "") in state.open:
        return False  # the agent has just repeated an edit in flight, and will again until it hears the verdict
    underway = len(state.open) - set_aside
    if not state.config.search.overlap:
        underway += sum(each.start.iteration is None for each in state.running.values())
    if ahead == budget.slots == 1 and selection.at_risk():
        ahead += 1  # something to run during the redo
    return underway < budget.slots + ahead and sum(each.tree is None for each in state.open.values()) < budget.slots


def _proposals_ahead(budget: Budget) -> int:
    """How many iterations may be open beyond one for each slot."""
    state, call, evaluation = budget.state, budget.call_seconds, budget.evaluation_seconds
    if not state.config.search.overlap or min(call, evaluation) <= LEAST_SAVING * (call + evaluation):
        return 0
    # Room for a call twice as slow as the slowest lately, since one slow or fruitless call would idle a slot.
    slowest = max(each.end.seconds for each in budget.model_calls[-3:] if each.end)
    ahead = math.ceil(2 * budget.slots * min(1.0, slowest / evaluation))
    if budget.slots > 1:
        return min(ahead, budget.slots)  # once the budget for redoing is spent, a conflicting edit runs unmerged
    risk = _redo_risk(budget)
    safe = (count for count in range(1, ahead + 1) if count * risk < 0.5 and affords_redo(budget))
    return max(safe, default=0)


def affords_redo(budget: Budget) -> bool:
    """Whether spend on redone proposals would stay within its share, after one more."""
    state, calls = budget.state, budget.model_calls
    if not calls:
        return True
    limit, price = state.config.limits.iterations, _spend(calls[-1])
    later = HORIZON if limit is None else min(HORIZON, max(0, limit - len(state.iterations)))
    redone = price + sum(_spend(call) for call in calls if call.redone)
    return redone <= REDO_SHARE * (sum(map(_spend, calls)) + (1 + later) * price)


def _redo_risk(budget: Budget) -> float:
    """The chance that a running edit is kept, and that the next then conflicts with it."""
    judged = budget.state.judged
    kept = [each.verdict.outcome == "keep" for each in judged[-8:] if each.verdict]
    conflicts = [any(call.redone for call in each.calls) for each in judged[-40:] if each.rebases]
    return (sum(kept) + 1) / (len(kept) + 2) * (sum(conflicts) + USUAL_CONFLICTS) / (len(conflicts) + 1)


def _spend(call: Call) -> float:
    return call.cost_usd or (call.end.seconds / 1000 if call.end else 0.0)  # time stands in for an unknown price

"""When to propose ahead of the evidence. It saves time, and costs money when the proposal must be redone."""

import math

from autoresearch.model.state import Call
from autoresearch.rules.limits import Allowance

REDO_SHARE = 0.15  # of agent spend, at most
HORIZON = 10  # later proposals whose spend may be counted on, to make up for an early redo
LEAST_SAVING = 0.04  # of the time: below it, a proposal is better off knowing the last result
USUAL_CONFLICTS = 0.25  # the share of edits that clash with the one before, until the run shows its own


def proposals_ahead(allowance: Allowance) -> int:
    """How many iterations may be open beyond one for each slot."""
    state, call, evaluation = allowance.state, allowance.call_seconds, allowance.evaluation_seconds
    if not state.config.search.overlap or min(call, evaluation) <= LEAST_SAVING * (call + evaluation):
        return 0
    # Room for a call twice as slow as the slowest lately, since one slow or fruitless call would idle a slot.
    slowest = max(each.end.seconds for each in allowance.model_calls[-3:] if each.end)
    ahead = math.ceil(2 * allowance.slots * min(1.0, slowest / evaluation))
    if allowance.slots > 1:
        return min(ahead, allowance.slots)  # here a conflict runs as it is, once redoing has had its share
    risk = _redo_risk(allowance)
    safe = (count for count in range(1, ahead + 1) if count * risk < 0.5 and affords_redo(allowance))
    return max(safe, default=0)


def waits_for_analysis(allowance: Allowance) -> bool:
    """Whether a proposal should first hear a backtrack or postmortem: yes, unless that would idle the machine."""
    return not proposals_ahead(allowance) or 2 * allowance.call_seconds <= allowance.evaluation_seconds


def affords_redo(allowance: Allowance) -> bool:
    """Whether spend on redone proposals would stay within its share, after one more."""
    state, calls = allowance.state, allowance.model_calls
    if not calls:
        return True
    limit, price = state.config.limits.iterations, _spend(calls[-1])
    later = HORIZON if limit is None else min(HORIZON, max(0, limit - len(state.iterations)))
    redone = price + sum(_spend(call) for call in calls if call.redone)
    return redone <= REDO_SHARE * (sum(map(_spend, calls)) + (1 + later) * price)


def _redo_risk(allowance: Allowance) -> float:
    """The chance that a running edit is kept, and that the next then conflicts with it."""
    judged = allowance.state.judged
    kept = [each.verdict.outcome == "keep" for each in judged[-8:] if each.verdict]
    conflicts = [any(call.redone for call in each.calls) for each in judged[-40:] if each.carried]
    return (sum(kept) + 1) / (len(kept) + 2) * (sum(conflicts) + USUAL_CONFLICTS) / (len(conflicts) + 1)


def _spend(call: Call) -> float:
    return call.cost_usd or (call.end.seconds / 1000 if call.end else 0.0)  # time stands in for an unknown price

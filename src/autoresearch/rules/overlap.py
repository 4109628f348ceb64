"""When to propose ahead of the evidence. It saves time, and costs money when the proposal must be redone."""

import math

from autoresearch.model.state import Call
from autoresearch.rules.limits import Allowance

REDO_SHARE = 0.15  # of agent spend, at most
LEAST_SAVING = 0.04  # of the time: below it, a proposal is better off knowing the last result


def proposals_ahead(allowance: Allowance) -> int:
    """How many iterations may be open beyond one for each slot."""
    state, call, evaluation = allowance.state, allowance.call_seconds, allowance.evaluation_seconds
    if not state.config.search.overlap or min(call, evaluation) <= LEAST_SAVING * (call + evaluation):
        return 0
    if allowance.slots == 1 and not affords_redo(allowance, _redo_risk(allowance)):
        return 0
    return math.ceil(allowance.slots * min(1.0, call / evaluation))


def waits_for_analysis(allowance: Allowance) -> bool:
    """Whether a proposal should first hear a backtrack or postmortem: yes, unless that would idle the machine."""
    return not proposals_ahead(allowance) or 2 * allowance.call_seconds <= allowance.evaluation_seconds


def affords_redo(allowance: Allowance, chance: float = 1.0) -> bool:
    """Whether spend on redone proposals is expected to stay within its share, if the next has this chance of a redo."""
    calls = allowance.model_calls
    if not calls:
        return True
    following = _spend(calls[-1])
    redone = sum(_spend(call) for call in calls if call.redone) + chance * following
    return redone <= REDO_SHARE * (sum(map(_spend, calls)) + (1 + chance) * following)


def _redo_risk(allowance: Allowance) -> float:
    """The chance that the running edit is kept, and that the next then conflicts with it. Both start at a half."""
    judged = allowance.state.judged
    kept = [each.verdict.outcome == "keep" for each in judged[-8:] if each.verdict]
    conflicts = [any(call.redone for call in each.calls) for each in judged[-40:] if each.carried]
    return (sum(kept) + 1) / (len(kept) + 2) * (sum(conflicts) + 0.5) / (len(conflicts) + 1)


def _spend(call: Call) -> float:
    return call.cost_usd or (call.end.seconds / 1000 if call.end else 0.0)  # time stands in for an unknown price

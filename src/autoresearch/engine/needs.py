"""The life of one iteration: propose, evaluate, perhaps repair, and be judged."""

from typing import Literal

from autoresearch.engine.actions import Judge
from autoresearch.model.state import Call, Evaluation, Iteration, RunState
from autoresearch.rules.limits import Allowance

Need = Literal["propose", "evaluate", "repair"] | Judge


def need_of(iteration: Iteration, allowance: Allowance) -> Need:
    """The next step of an open iteration that has nothing in flight."""
    last, result = iteration.last, iteration.result
    if isinstance(last, Evaluation) and result:
        if result.failure and last.start.switched:
            return "evaluate"  # an older edit may be to blame, so the new one gets a run of its own
        if result.failure in ("crash", "overrun") and _may_repair(iteration, allowance):
            return "repair"
        return Judge(iteration, result.failure, result.reason)
    if refusal := _refusal(iteration, allowance.state):
        # A repair that came to nothing leaves the failure that it was meant to fix.
        return Judge(iteration, result.failure, result.reason) if result else refusal
    return "evaluate" if iteration.tree else "propose"


def _refusal(iteration: Iteration, state: RunState) -> Judge | None:
    """Why a proposal gets no evaluation, if it does not."""
    reply = iteration.last.end if isinstance(iteration.last, Call) else None
    if reply and reply.ending == "timeout":
        return Judge(iteration, "agent_timeout", "The agent ran out of time.")
    proposal = reply or iteration.start
    if proposal.rejection:
        return Judge(iteration, proposal.rejection, proposal.reason)
    if iteration.tree and (first := state.tried.get(iteration.tree, iteration.number)) != iteration.number:
        where = "before" if first is None else f"in iteration {first}"
        return Judge(iteration, "no_change", f"This exact code has already been tried, {where}.")
    return None


def _may_repair(iteration: Iteration, allowance: Allowance) -> bool:
    state, start = allowance.state, iteration.start
    rung = state.rung(start.step, start.source)
    if start.source == "manual" or rung.backend == "tuner":
        return False
    tries = sum(call.start.role == "repair" and call.answered for call in iteration.calls)
    return tries < state.config.search.repairs and allowance.spare_evaluations >= 0 and not allowance.forbids_call(rung)

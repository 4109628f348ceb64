"""The research loop, as a function from a run's state to the next thing to do. It changes nothing itself."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from autoresearch.journal.records import Role
from autoresearch.journal.state import Call, Evaluation, Iteration, Proposer, RunState
from autoresearch.loop import actions as do
from autoresearch.loop.budget import Budget
from autoresearch.loop.final_runs import next_final_run
from autoresearch.loop.ladder import next_turn
from autoresearch.loop.overlap import affords_redo, has_room
from autoresearch.loop.retests import Retests
from autoresearch.loop.turns import is_tuners_turn
from autoresearch.selection.selection import Candidate, Selection
from autoresearch.text import format_duration

MACHINE_TRIES = 10  # a provider is waited for without end; a task that keeps saying "try again" is not

Need = Literal["propose", "evaluate", "repair", "retest"] | do.Judge


@dataclass(frozen=True)
class Planner:
    state: RunState
    selection: Selection
    budget: Budget
    may_call: bool  # not while waiting out a provider's fault
    may_evaluate: bool  # a slot is free, and no machine's fault is being waited out
    stop: do.EndRun | None  # what the user has asked for

    def next_action(self) -> do.Action | None:
        """What to do now; None to wait. The earlier a line, the more urgent its work."""
        state = self.state
        action: do.Action | None
        if action := self._judge() or self._set_best():
            return action
        if self.stop:
            return (self._evaluate_edit() if self.may_evaluate else None) or (self.stop if state.idle else None)
        if not state.baseline:
            unedited = Candidate(state.start.snapshot.tree)
            return do.evaluate(state, "baseline", unedited) if state.idle and self.may_evaluate else None
        if state.search_ended:
            return self._finish(state.search_ended)
        if self.may_evaluate and (action := self._check_noise() or self._evaluate_edit() or self._combine()):
            return action
        if self.may_call and (action := self._ask_for_edit() or self._analyse() or self._open_iteration()):
            return action
        if action := self._retests.first_of_pair():
            return action if self.may_evaluate else None
        return self._end_search() if state.idle else None

    def _judge(self) -> do.Judge | None:
        return next((need for _, need in self._needs if isinstance(need, do.Judge)), None)

    def _set_best(self) -> do.SetBest | None:
        """An edit joins the best only once it is judged."""
        best, state = self.selection.best, self.state
        is_new = best and best is not state.best and state.open.keys().isdisjoint(best.start.edits)
        return do.SetBest(best) if best and is_new else None

    def _check_noise(self) -> do.Evaluate | None:
        repeat = self._retests.repeat_baseline()
        return repeat if repeat and not self._limit else self._retests.second_of_pair() or self._retests.control()

    def _finish(self, reason: str) -> do.Evaluate | do.EndRun | None:
        """Take out the edits that are not believed to help, put in those that are, and measure the result afresh."""
        state, action = self.state, None
        if state.is_running("last_combine"):
            return None
        if state.idle and not state.combined_last and self.budget.affords_last_combination:
            candidate = self.selection.combination(last=True)
            action = candidate and do.evaluate(state, "last_combine", candidate)
        if action := action or next_final_run(state, self.selection, self.budget):
            return action if self.may_evaluate else None
        return do.EndRun("finished", reason) if state.idle else None

    def _evaluate_edit(self) -> do.Rebase | do.Evaluate | None:
        """Run the oldest edit that waits. It is paid for, so only the clock holds it back."""
        state, iteration = self.state, next(iter(self._needing("evaluate")), None)
        if not iteration or not self.budget.in_time:
            return None
        if _keeps_faulting(iteration) and not is_to_blame(state, iteration):
            assert state.best
            control = do.evaluate(state, "control", Candidate.of(state.best))
            return None if state.is_running("control") else control
        movable = state.proposer_of(iteration).unattended and not isinstance(iteration.last, Evaluation)
        if movable and iteration.parent is not state.best:
            tree = self.selection.rebased(iteration)
            if tree or (not iteration.result and self._may_redo(iteration)):
                return do.Rebase(iteration, tree)
        # A mix that fails takes a second evaluation.
        mixed = movable and not iteration.result and self.budget.spare_evaluations >= 1
        return do.evaluate(state, "edit", self.selection.candidate(iteration, mixed), iteration)

    def _may_redo(self, iteration: Iteration) -> bool:
        """Otherwise a proposal that conflicts with the new best runs as it is."""
        proposer = self.state.proposer_of(iteration)
        if self.stop or any(call.redone for call in iteration.calls) or self.budget.forbids_call(proposer):
            return False
        return not proposer.uses_model or affords_redo(self.budget)

    def _combine(self) -> do.Evaluate | None:
        """Run winners together that have only run apart."""
        state = self.state
        if not state.ladder or state.is_running("combine") or self.budget.spare_evaluations < 1:
            return None
        candidate = self.selection.combination(last=False)
        return do.evaluate(state, "combine", candidate) if candidate and self.budget.affords_repeat else None

    def _ask_for_edit(self) -> do.CallAgent | None:
        for iteration in self._needing("repair"):
            return self._call("repair", iteration, self.state.proposer_of(iteration))
        for iteration in self._needing("propose"):
            return self._call("propose", iteration, self.state.proposer_of(iteration))
        return None

    def _analyse(self) -> do.CallAgent | None:
        """Backtracks and postmortems, in order, while there is a proposal left to learn from them."""
        state = self.state
        if not state.due or state.analysing or self._limit:
            return None
        for number, role in state.due:
            iteration = state.iterations[number]
            proposer = state.proposer(state.position.step if role == "postmortem" else iteration.start.step)
            if proposer.uses_model:
                return self._call(role, iteration, proposer)
        return None

    def _open_iteration(self) -> do.OpenIteration | None:
        state = self.state
        if not state.ladder or not has_room(self.budget, self.selection, self._set_aside) or self._limit:
            return None
        if is_tuners_turn(state, self.selection.trees):
            return do.OpenIteration(state.proposer(self._turn.proposer.step, "tuner"))
        return self._turn if self.budget.reservation(self._turn.proposer) else None

    def _end_search(self) -> do.EndSearch | None:
        if self._needing("repair") or self._needing("retest") or (self._needing("evaluate") and self.budget.in_time):
            return None
        if waiting := self._needing("evaluate"):
            limit = format_duration(self.state.config.limits.time or 0.0)
            reason: str | None = f"reached the time limit of {limit} before iteration {waiting[0].number} could run"
        elif unproposed := self._needing("propose"):
            reason = self.budget.forbids_call(self.state.proposer_of(unproposed[0]))
        else:
            reason = self._limit if self.state.ladder else None
        return do.EndSearch(reason) if reason else None

    def _call(self, role: Role, iteration: Iteration, proposer: Proposer) -> do.CallAgent | None:
        reservation = self.budget.reservation(proposer)
        seconds = self.budget.search_seconds
        return do.CallAgent(role, iteration, proposer, reservation, seconds) if reservation else None

    def _needing(self, wanted: Need) -> list[Iteration]:
        return [iteration for iteration, need in self._needs if need == wanted]

    @cached_property
    def _needs(self) -> list[tuple[Iteration, Need]]:
        needs = [(each, _need_of(each, self.budget)) for each in self.state.open.values() if not each.busy]
        edit_waits = any(need == "evaluate" for _, need in needs)
        return [
            (
                each,
                "retest"
                if need == do.Judge(each) and not self.stop and self._retests.holds_verdict(each, edit_waits)
                else need,
            )
            for each, need in needs
        ]

    @property
    def _set_aside(self) -> int:
        """Open iterations whose retests go on beside the next proposal."""
        return sum(not self._retests.delays_next_proposal(each) for each in self._needing("retest"))

    @cached_property
    def _retests(self) -> Retests:
        return Retests(self.state, self.selection, self.budget)

    @cached_property
    def _turn(self) -> do.OpenIteration:
        """The ladder's next iteration."""
        state, config = self.state, self.state.config
        step, new_strategy = next_turn(config.ladder.policy, len(config.rungs) - 1, state.position, state.ladder_turns)
        return do.OpenIteration(state.proposer(step), new_strategy)

    @cached_property
    def _limit(self) -> str | None:
        return self.budget.reached(self._turn.proposer)


def _need_of(iteration: Iteration, budget: Budget) -> Need:
    """The next step of an open iteration that has nothing in flight: propose, evaluate, perhaps repair, be judged."""
    last, result = iteration.last, iteration.result
    if isinstance(last, Evaluation) and result:
        if result.failure and last.start.switched:
            return "evaluate"  # an older edit may be to blame, so the new one gets a run of its own
        if result.failure in ("crash", "overrun", "failed_checks") and _may_repair(iteration, budget):
            return "repair"
        return do.Judge(iteration, result.failure, result.reason)
    if refusal := _refusal(iteration, budget.state):
        # A repair that came to nothing leaves the failure that it was meant to fix.
        return do.Judge(iteration, result.failure, result.reason) if result else refusal
    return "evaluate" if iteration.tree else "propose"


def _refusal(iteration: Iteration, state: RunState) -> do.Judge | None:
    """Why a proposal gets no evaluation, if it does not."""
    reply = iteration.last.end if isinstance(iteration.last, Call) else None
    if reply and reply.ending == "timeout" and (reply.rejection or not reply.tree):
        return do.Judge(iteration, "agent_timeout", "The agent ran out of time.")
    proposal = reply or iteration.start
    if proposal.rejection:
        return do.Judge(iteration, proposal.rejection, proposal.reason)
    if iteration.tree and (first := state.first_tried(iteration.tree, iteration.number)) != iteration.number:
        where = "before" if first is None else f"in iteration {first}"
        return do.Judge(iteration, "no_change", f"This exact code has already been tried, {where}.")
    return None


def _may_repair(iteration: Iteration, budget: Budget) -> bool:
    proposer = budget.state.proposer_of(iteration)
    tries = sum(call.start.role == "repair" and call.answered for call in iteration.calls)
    allowed = proposer.uses_model and tries < budget.state.config.search.repairs
    return allowed and budget.spare_evaluations >= 0 and not budget.forbids_call(proposer)


def _keeps_faulting(iteration: Iteration) -> bool:
    latest = [each for each in iteration.evaluations if each.end][-MACHINE_TRIES:]
    return len(latest) == MACHINE_TRIES and not any(each.result for each in latest)


def is_to_blame(state: RunState, iteration: Iteration) -> bool:
    """Whether an edit has said "try again" too often, and a control run has since shown that the machine works."""
    if not _keeps_faulting(iteration):
        return False
    faulted = max(each.start.evaluation for each in iteration.evaluations if each.end)
    return any(each.start.purpose == "control" and each.result for each in state.evaluations[faulted:])

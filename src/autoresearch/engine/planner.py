"""The research loop, as a function from a run's state to the next thing to do. It changes nothing itself."""

from dataclasses import dataclass
from functools import cached_property

from autoresearch.engine.actions import Action, Ask, Candidate, Carry, EndRun, EndSearch, Evaluate, Follow, Judge, Open
from autoresearch.engine.final_runs import next_final_run
from autoresearch.engine.findings import Findings
from autoresearch.engine.needs import Need, need_of
from autoresearch.model.config import TUNER, Rung
from autoresearch.model.records import Role
from autoresearch.model.state import Iteration, RunState
from autoresearch.rules.ladder import next_turn
from autoresearch.rules.limits import Allowance
from autoresearch.rules.overlap import affords_redo, proposals_ahead, waits_for_analysis
from autoresearch.rules.seeding import repeat_due
from autoresearch.rules.turns import tuner_due


@dataclass(frozen=True)
class Planner:
    state: RunState
    findings: Findings
    allowance: Allowance
    may_call: bool  # not while waiting out a provider's fault
    may_evaluate: bool  # a slot is free, and no machine's fault is being waited out
    stop: EndRun | None  # what the user has asked for

    def next_action(self) -> Action | None:
        """What to do now; None to wait. The earlier a line, the more urgent its work."""
        state = self.state
        action: Action | None
        if action := self._judge() or self._follow_best():
            return action
        if self.stop:
            return (self._evaluate_edit() if self.may_evaluate else None) or (self.stop if state.idle else None)
        if not state.baseline:
            return Evaluate("baseline", self._unedited) if state.idle and self.may_evaluate else None
        if state.search_ended:
            if final_run := next_final_run(state, self.findings, self.allowance):
                return final_run if self.may_evaluate else None
            return EndRun("finished", state.search_ended) if state.idle else None
        if self.may_evaluate and (action := self._repeat_baseline() or self._evaluate_edit() or self._combine()):
            return action
        if self.may_call and (action := self._ask_for_edit() or self._analyse() or self._open_iteration()):
            return action
        return self._end_search() if state.idle else None

    def _judge(self) -> Judge | None:
        return next((need for _, need in self._needs if isinstance(need, Judge)), None)

    def _follow_best(self) -> Follow | None:
        best = self.findings.best
        return Follow(best) if best and best is not self.state.best else None

    def _repeat_baseline(self) -> Evaluate | None:
        """The evidence rule needs a first idea of the noise."""
        state = self.state
        if state.config.search.keep != "evidence" or self._limit:
            return None
        if any(each.start.purpose == "repeat" for each in state.running.values()):
            return None
        seen = [each.result for each in state.baselines if each.result and each.start.purpose != "final_baseline"]
        due = repeat_due(seen, self.findings.seeding(self._unedited.tree))
        return Evaluate("repeat", self._unedited) if due else None

    def _evaluate_edit(self) -> Carry | Evaluate | None:
        """Run the oldest edit that waits. It is paid for, so only the clock holds it back."""
        iteration = next(iter(self._needing("evaluate")), None)
        if not iteration or not self.allowance.in_time:
            return None
        fresh = iteration.start.source != "manual" and not iteration.result
        if fresh and iteration.parent is not self.state.best:
            tree = self.findings.carried(iteration)
            if tree or self._may_redo(iteration):
                return Carry(iteration, tree)
        mixed = fresh and self.allowance.spare_evaluations >= 1  # a mix that fails takes a second evaluation
        return Evaluate("edit", self.findings.candidate(iteration, mixed), iteration)

    def _may_redo(self, iteration: Iteration) -> bool:
        """Otherwise a proposal that conflicts with the new best runs as it is."""
        rung = self._rung_of(iteration)
        if self.stop or any(call.redone for call in iteration.calls) or self.allowance.forbids_call(rung):
            return False
        return rung == TUNER or affords_redo(self.allowance)

    def _combine(self) -> Evaluate | None:
        """Run winners together that have only run apart."""
        state = self.state
        if state.start.manual or any(each.start.purpose == "combine" for each in state.running.values()):
            return None
        if not self.allowance.affords_evaluation(final=False):
            return None
        last = not state.open and (bool(self._limit) or self.allowance.spare_evaluations == 1)
        candidate = self.findings.combination(last)
        return Evaluate("combine", candidate) if candidate else None

    def _ask_for_edit(self) -> Ask | None:
        for iteration in self._needing("repair"):
            return self._ask("repair", iteration, iteration.start.step)
        for iteration in self._needing("propose"):
            return self._ask("propose", iteration, iteration.start.step)
        return None

    def _analyse(self) -> Ask | None:
        """Backtracks and postmortems, in order, while there is a proposal left to learn from them."""
        state = self.state
        if not state.due or state.analysing or self._limit:
            return None
        for number, role in state.due:
            iteration = state.iterations[number]
            step = state.position.step if role == "postmortem" else iteration.start.step
            if state.rung(step) != TUNER:
                return self._ask(role, iteration, step)
        return None

    def _open_iteration(self) -> Open | None:
        state, allowance = self.state, self.allowance
        if state.start.manual or self._limit or (state.analysing and waits_for_analysis(allowance)):
            return None
        if state.judged and state.tried.get(state.judged[-1].tree or "") in state.open:
            return None  # the agent has just repeated an edit in flight, and will again until it hears the verdict
        underway = len(state.open)
        if not state.config.search.overlap:
            underway += sum(each.start.iteration is None for each in state.running.values())
        unproposed = sum(each.tree is None for each in state.open.values())
        ahead = proposals_ahead(allowance)
        if ahead == allowance.slots == 1 and self.findings.at_risk():
            ahead += 1  # something to run during the redo
        if underway >= allowance.slots + ahead or unproposed >= allowance.slots:
            return None
        step, new_strategy = self._turn
        if self._tuner_due():
            return Open("tuner", step)
        return Open("ladder", step, new_strategy) if allowance.grant(state.rung(step)) else None

    def _tuner_due(self) -> bool:
        state, limit = self.state, self.state.config.limits.iterations
        if not state.config.search.tune or state.config.rungs == (TUNER,) or not self.findings.tunable:
            return False
        history = [(each.start.source, each.verdict.gain if each.verdict else None) for each in state.iterations]
        return tuner_due(history, None if limit is None else limit - len(history))

    def _end_search(self) -> EndSearch | None:
        if self._needing("repair") or (self._needing("evaluate") and self.allowance.in_time):
            return None
        if unproposed := self._needing("propose"):
            reason = self.allowance.forbids_call(self._rung_of(unproposed[0]))
        else:
            reason = None if self.state.start.manual else self._limit
        return EndSearch(reason) if reason else None

    def _ask(self, role: Role, iteration: Iteration, step: int) -> Ask | None:
        rung = self.state.rung(step, iteration.start.source)
        grant = self.allowance.grant(rung)
        return Ask(role, iteration, step, rung, grant, self.allowance.search_seconds) if grant else None

    def _needing(self, wanted: Need) -> list[Iteration]:
        return [iteration for iteration, need in self._needs if need == wanted]

    def _rung_of(self, iteration: Iteration) -> Rung:
        return self.state.rung(iteration.start.step, iteration.start.source)

    @cached_property
    def _needs(self) -> list[tuple[Iteration, Need]]:
        return [(each, need_of(each, self.allowance)) for each in self.state.open.values() if not each.busy]

    @cached_property
    def _turn(self) -> tuple[int, bool]:
        config = self.state.config
        return next_turn(config.ladder.policy, len(config.rungs) - 1, self.state.position, self.state.ladder_turns)

    @cached_property
    def _limit(self) -> str | None:
        return self.allowance.reached(self.state.rung(self._turn[0]))

    @property
    def _unedited(self) -> Candidate:
        return Candidate(self.state.start.snapshot.tree)

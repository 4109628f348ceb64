"""Running known code again: to learn the noise, to see whether the level has moved, and to settle a doubtful edit.

While a model thinks, the evaluator is idle and such runs are free. Otherwise each costs a proposal, so few are made.
"""

import math
from dataclasses import dataclass
from functools import cached_property

from autoresearch.journal.state import Iteration, RunState
from autoresearch.loop.actions import Evaluate, evaluate
from autoresearch.loop.budget import Budget
from autoresearch.selection.selection import Candidate, Selection

MOST_BASELINES = 4  # a coarse metric often ties by chance in two runs, and hardly ever in four
SHORT_RUN = 50  # evaluations that fit in the time limit, below which a repeat costs more than it brings
MOST_PROBES = 4  # for noise in a new best, at the cost of a proposal
MANUAL_SECONDS = 30.0  # that `try` may spend on pairs
DELAY_SHARE = 0.25  # of a call's time, for which retests may delay an edit. With overlap, a proposal waits half that
LEAST_CALL_SECONDS = 0.5  # a quicker agent leaves no idle time worth using
LAST_SECONDS = 3.0  # at the end of any search, for the doubtful edits in the result
LAST_SHARE = 0.25  # of the search's time, for the doubts that are left at its end


@dataclass(frozen=True)
class Retests:
    state: RunState
    selection: Selection
    budget: Budget

    def repeat_baseline(self) -> Evaluate | None:
        """The evidence rule needs a first idea of the noise."""
        state, budget, unedited = self.state, self.budget, self.state.start.snapshot.tree
        values = [each.value for each in state.baselines if each.value is not None]
        if not self.selection.evidence or len(state.baselines) >= MOST_BASELINES or state.is_running("repeat"):
            return None
        if len(values) > 1:
            due = len(set(values)) == 1 and self.selection.may_be_random(unedited)
        else:
            is_short = budget.slots * (state.config.limits.time or math.inf) < SHORT_RUN * budget.evaluation_seconds
            due = not (is_short and self.selection.may_be_random(unedited)) or self._fits(1)
        return evaluate(state, "repeat", Candidate(unedited)) if due else None

    def second_of_pair(self) -> Evaluate | None:
        for pair in self.state.half_pairs:
            (first,) = self.state.pairs[pair]
            if first.start.purpose == "retest" and (first.value is not None or not first.end):
                other = self.selection.switched(Candidate.of(first), first.start.switched[0])
                if other and self.budget.in_time:
                    return evaluate(self.state, "retest", other, pair=pair)
        return None

    def control(self) -> Evaluate | None:
        """The best again, if the level may have moved, or if an edit may have made an exact metric noisy."""
        state, rule = self.state, self.selection.evidence
        if not rule or not state.best or state.is_running("control"):
            return None
        since = state.controls[-1].start.evaluation if state.controls else -1
        due = rule.level_in_doubt or any(seen > since for seen in state.changed_inputs.values()) or self._may_be_noisy
        return evaluate(state, "control", Candidate.of(state.best)) if due and self.budget.affords_repeat else None

    def first_of_pair(self) -> Evaluate | None:
        """For the edit that awaits its verdict or, failing that, the one in most doubt."""
        state = self.state
        if not state.best or not self._doubts:
            return None
        waiting = [edit for edit in self._doubts if edit in state.open]
        older = sorted(self._doubts, key=self._doubts.__getitem__, reverse=True) if state.ladder else self._retried
        return next(filter(None, (self.pair_for(state.iterations[edit]) for edit in (*waiting, *older))), None)

    def pair_for(self, iteration: Iteration) -> Evaluate | None:
        """It is tested on the best tree where it can be switched there, and otherwise where it was made."""
        assert self.state.best
        selection, edit = self.selection, iteration.number
        for one in Candidate.of(self.state.best), selection.candidate(iteration):
            other = selection.switched(one, edit)
            if other and selection.switched(other, edit) == one:
                first = other if self._pairs_of(edit) % 2 else one  # so that a steady drift favours neither
                return evaluate(
                    self.state, "retest", first._replace(switched=(edit,)), pair=len(self.state.evaluations)
                )
        return None

    def measure_again(self, tree: str) -> Evaluate | None:
        """For `try` on code that has run: a pair that tests its edit or, where that cannot be, one more run."""
        state = self.state
        ran = next((each for each in state.measured if each.start.tree == tree), None)
        if not ran:
            return None
        if ran.start.iteration is not None and self.selection.evidence:
            first = Candidate.of(ran)._replace(switched=(ran.start.iteration,))
            return evaluate(state, "retest", first, pair=len(state.evaluations))
        return evaluate(state, "retest", Candidate.of(ran))

    def holds_verdict(self, iteration: Iteration, edit_waits: bool) -> bool:
        """Whether an edit that has a value is to be measured further before it is judged."""
        state, edit = self.state, iteration.number
        if not self.selection.evidence:
            return False
        running = [each.start for each in state.running.values()]
        second = self.second_of_pair()
        if any(each.purpose == "retest" and edit in each.switched for each in running):
            return True
        if second and edit in second.candidate.switched:
            return True
        if edit in self._doubts and not edit_waits and self._fits(2) and self.pair_for(iteration):
            return True
        return self.selection.evidence.level_in_doubt and (state.is_running("control") or bool(self.control()))

    def delays_next_proposal(self, iteration: Iteration) -> bool:
        """A proposal is better for knowing the last verdict, so it waits a little for one."""
        waited = self.budget.seconds - iteration.evaluations[-1].run_so_far[1]
        return not self.state.config.search.overlap or waited < DELAY_SHARE / 2 * self.budget.call_seconds

    def _pairs_of(self, edit: int) -> int:
        return self.selection.evidence.pairs(edit) if self.selection.evidence else 0

    @cached_property
    def _doubts(self) -> dict[int, float]:
        state, rule = self.state, self.selection.evidence
        if not rule or not state.best:
            return {}
        if self._fits(2):
            return rule.doubts()
        if state.open or 2 * self.budget.retest_seconds >= self._last_seconds:
            return {}
        # Where runs are quick, a few seconds at the end keep an idle edit out of the result, whatever a call takes.
        unproven = {edit for edit in state.best.start.edits if not rule.is_proven(edit)}
        return {edit: worth for edit, worth in rule.doubts().items() if edit in unproven}

    @property
    def _last_seconds(self) -> float:
        state, budget = self.state, self.budget
        if not self._is_free or not state.judged or not budget.reached(state.proposer(state.position.step)):
            return 0.0
        verdict = state.judged[-1].verdict
        return min(verdict.at + LAST_SECONDS - budget.now, budget.search_seconds) if verdict and state.ladder else 0.0

    @property
    def _is_free(self) -> bool:
        return self.state.config.limits.evaluations is None and not self.budget.evaluation_usd

    @property
    def _retried(self) -> list[int]:
        """The edit that this `try` is measuring again, if it is still in doubt."""
        again = self.state.measured_again
        return [edit for edit in again.start.switched if edit in self._doubts] if again else []

    @property
    def _may_be_noisy(self) -> bool:
        state = self.state
        if self.selection.rule.noise != 0 or not state.bests or len(state.values.get(state.best_tree, ())) != 1:
            return False
        if not state.best or any(each.start.tree == state.best_tree for each in state.controls[-1:]):
            return False
        parent = state.evaluations[state.best.start.parent or 0].start.tree
        is_hinted = len(state.controls) < MOST_PROBES and self.selection.may_have_added_noise(parent, state.best_tree)
        return not state.search_ended and (is_hinted or self._fits(1))

    def _fits(self, runs: int) -> bool:
        return self._spare_seconds > runs * self.budget.retest_seconds

    @cached_property
    def _spare_seconds(self) -> float:
        """How long the evaluator can be used without holding up the search."""
        state, budget, now = self.state, self.budget, self.budget.now
        if not self._is_free or state.search_ended:
            return 0.0
        if not state.ladder:
            return min(MANUAL_SECONDS - (now - state.resumed_at), budget.search_seconds)
        call, overlap = budget.call_seconds, state.config.search.overlap
        if call < LEAST_CALL_SECONDS or not (latest := budget.model_calls[-1].end):
            return 0.0
        if starts := [each.start.at for each in state.calling.values()]:
            idle = max(min(starts) + call - now, DELAY_SHARE * call) if overlap else 0.0
        elif budget.reached(state.proposer(state.position.step)):
            idle = latest.at + max(call, min(LAST_SHARE * budget.seconds, len(state.judged) * call / 2)) - now
        else:
            idle = latest.at + (1 if overlap else DELAY_SHARE) * call - now
        return min(idle, budget.search_seconds)

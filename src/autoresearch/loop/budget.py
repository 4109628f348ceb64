"""What a run may still spend: iterations, evaluations, dollars and time."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from statistics import fmean

from autoresearch.config.schema import Task
from autoresearch.journal.records import Measurement
from autoresearch.journal.state import Call, Evaluation, Proposer, RunState
from autoresearch.text import count, format_duration

RECENT = 40  # calls or evaluations to forecast from
FIRST_RESERVATION_USD = 0.5  # for a call made before any cost has been seen
CALL_SHARE = 1 / 3  # of the cap, at most, for one call
FRUITLESS = 20  # proposals in a row that use no evaluation, and so might never reach a limit
_ROUNDING_USD = 1e-9


def run_timeout(task: Task, budget: float, baseline: Measurement | None) -> float:
    """Seconds for the `run` stage. The baseline's own are generous: it may be slow, and may have things to download."""
    if not baseline:
        return task.timeout or 3 * budget + 600
    usual = 1.2 * (budget + max(0.0, baseline.seconds - task.budget)) + 10
    return min(usual, task.timeout or math.inf) if budget < task.budget else task.timeout or usual


@dataclass(frozen=True)
class Reservation:
    reserved_usd: float
    max_cost_usd: float | None


@dataclass(frozen=True)
class Budget:
    """The limits as they stand at one moment, with room set aside for the work promised and the final runs."""

    state: RunState
    slots: int
    now: float

    def reached(self, proposer: Proposer) -> str | None:
        """The limit that forbids a new iteration by this proposer, in words."""
        state, limits = self.state, self.state.config.limits
        best = state.best.value if state.best else None
        if limits.target is not None and best is not None and (best - limits.target) * state.config.task.sign >= 0:
            return f"reached the target of {limits.target:g}"
        if limits.iterations is not None and len(state.iterations) >= limits.iterations:
            return f"reached the limit of {count(limits.iterations, 'iteration')}"
        if state.ladder and not state.has_model and self._fruitless(3):
            return "the tuner has nothing left to try"
        if limits.iterations is None and self._fruitless(FRUITLESS):
            return f"{FRUITLESS} proposals in a row had nothing to run"
        if self.spare_evaluations < 1:
            return f"reached the limit of {limits.evaluations} evaluations"
        return self.forbids_call(proposer, evaluations=1)

    def forbids_call(self, proposer: Proposer, evaluations: int = 0) -> str | None:
        """The limit that forbids one more call, and that many more evaluations than are promised."""
        limits = self.state.config.limits
        # However many slots share the work, the last evaluation takes its whole time.
        queued = (self._promised + evaluations) / self.slots
        needed = self.call_seconds + max(queued, evaluations) * self.evaluation_seconds
        if limits.time and self._before_final_runs <= needed:
            return f"reached the time limit of {format_duration(limits.time)}"
        if limits.cost is None:
            return None
        left, price = self.spare_usd - evaluations * self.evaluation_usd, self._price(proposer)
        if left < (price or 0.0) - _ROUNDING_USD or (price is None and left <= 0):
            return f"reached the cost cap of ${limits.cost:.2f}"
        return None

    def reservation(self, proposer: Proposer) -> Reservation | None:
        """A call's share of the cap; None if it may not start now."""
        price, calling = self._price(proposer), self.state.calling.values()
        if self.forbids_call(proposer) or (price is None and calling):
            return None
        cap = self.state.config.limits.cost
        reserved = min(FIRST_RESERVATION_USD, self.spare_usd) if price is None else price
        if cap is None or not proposer.uses_model:
            return Reservation(reserved, None)
        # A call may run past its reservation, so each holds a larger share that the others leave alone.
        held = sum(max(0.0, (call.start.max_cost_usd or 0.0) - call.start.reserved_usd) for call in calling)
        free, at_once = self.spare_usd - held, self.slots + self.state.config.search.overlap
        if calling and free < reserved + _ROUNDING_USD:
            return None
        return Reservation(reserved, min(max(reserved, free / at_once), CALL_SHARE * cap))

    @property
    def affords_repeat(self) -> bool:
        """Whether there is time and money for a run that was not promised, beside the final runs."""
        return self.search_seconds >= self.evaluation_seconds and self.spare_usd >= self.evaluation_usd - _ROUNDING_USD

    @property
    def affords_last_combination(self) -> bool:
        return self.affords_final_runs(2 * self.state.config.search.least_final_runs, after=1)

    def affords_final_runs(self, runs: int, after: int = 0) -> bool:
        """Whether there is time and money for these side by side, `after` some that must end first."""
        limits = self.state.config.limits
        cost = self.state.cost_usd + (len(self.state.running) + runs + after) * self.evaluation_usd
        seconds = (after + math.ceil(runs / self.slots)) * self._final_seconds
        in_time = self.seconds + seconds <= (limits.time or math.inf)
        return in_time and (limits.cost is None or not self.evaluation_usd or cost <= limits.cost + _ROUNDING_USD)

    @property
    def seconds(self) -> float:
        """That the run has lasted."""
        return self.state.seconds + self.now - self.state.last_at

    @property
    def in_time(self) -> bool:
        """Whether an evaluation that starts now should end within the time limit."""
        return self.seconds + self.evaluation_seconds <= (self.state.config.limits.time or math.inf)

    @cached_property
    def spare_evaluations(self) -> float:
        limit = self.state.config.limits.evaluations
        return math.inf if limit is None else limit - self.state.spent_evaluations - self._promised

    @cached_property
    def spare_usd(self) -> float:
        cap = self.state.config.limits.cost
        if cap is None:
            return math.inf
        reserved = sum(call.start.reserved_usd for call in self.state.calling.values())
        evaluations = (self._promised + self.state.config.search.reserved_final_runs) * self.evaluation_usd
        return max(0.0, cap - self.state.cost_usd - reserved - evaluations)

    @cached_property
    def search_seconds(self) -> float:
        """The time left for new work."""
        return self._before_final_runs - self._promised / self.slots * self.evaluation_seconds

    @cached_property
    def _before_final_runs(self) -> float:
        alone = 1 if self.state.config.search.final_runs is None else 0  # a last combination
        rounds = alone + math.ceil((self.state.config.search.reserved_final_runs - alone) / self.slots)
        return (self.state.config.limits.time or math.inf) - self.seconds - rounds * self._final_seconds

    @cached_property
    def evaluation_seconds(self) -> float:
        """How long one takes, with all its stages."""
        walls = [each.wall_seconds for each in self._scored]
        if self._scored and self._scored[0] is self.state.baseline and (first := self._scored[0].result):
            # The very first may have spent any time on downloads.
            return max(walls[1:], default=walls[0] - max(0.0, first.seconds - self.state.config.task.budget))
        return max(walls, default=0.0)

    @cached_property
    def retest_seconds(self) -> float:
        """Code that has passed its checks runs again without them, which may be far quicker."""
        state = self.state
        if state.retested:
            return fmean(each.wall_seconds for each in state.retested[-4:])
        latest = state.scored[-1].result if state.scored and state.config.task.checks else None
        return latest.seconds if latest and not state.config.task.score else self.evaluation_seconds

    @cached_property
    def _final_seconds(self) -> float:
        """A final run has a cold cache, as the very first run had."""
        first = self.state.baseline if self.state.config.task.cache else None
        return max(self.evaluation_seconds, first.wall_seconds if first else 0.0)

    @cached_property
    def evaluation_usd(self) -> float:
        return max((each.end.cost_usd for each in (*self._scored, *self.state.measured[-5:]) if each.end), default=0.0)

    @cached_property
    def call_seconds(self) -> float:
        return fmean([call.end.seconds for call in self.model_calls[-5:] if call.end] or [0.0])

    @cached_property
    def model_calls(self) -> list[Call]:
        """Recent calls that a model really answered."""
        return [call for call in self.state.calls[-RECENT:] if call.answered and call.proposer.uses_model]

    @cached_property
    def _promised(self) -> int:
        """Evaluations that are running, or that an open iteration will need."""
        # A combination belongs to no iteration, and a mix that fails is run again alone.
        mixes = sum(bool(each.start.switched) and each.start.pair is None for each in self.state.running.values())
        return len(self.state.open) + mixes

    @cached_property
    def _scored(self) -> list[Evaluation]:
        """The latest evaluations with a value. Quick crashes say nothing about time or cost."""
        return self.state.scored[-5:]

    def _fruitless(self, length: int) -> bool:
        latest = self.state.judged[max(self.state.judged_before, len(self.state.judged) - length) :]
        return len(latest) == length and not any(each.evaluations for each in latest)

    def _price(self, proposer: Proposer) -> float | None:
        """The most that such a call has lately cost; None before any has been seen."""
        if not proposer.uses_model:
            return 0.0
        calls, model = self.model_calls, (proposer.rung.model, proposer.rung.effort)
        alike = [*islice((call for call in reversed(calls) if (call.start.model, call.start.effort) == model), 5)]
        return max((call.cost_usd or 0.0 for call in alike or calls[-5:]), default=None)

"""What the planner can ask the executor to do."""

import random
from typing import NamedTuple

from autoresearch.journal.records import FINAL_PURPOSES, EvaluationSpec, Outcome, Purpose, Reseed, Role, Status
from autoresearch.journal.state import Evaluation, Iteration, Proposer, RunState
from autoresearch.loop.budget import Reservation
from autoresearch.selection.selection import Candidate


class OpenIteration(NamedTuple):
    """Begin the next iteration, from the best tree."""

    proposer: Proposer
    new_strategy: bool = False


class CallAgent(NamedTuple):
    role: Role
    iteration: Iteration
    proposer: Proposer
    reservation: Reservation
    seconds: float  # that the run can spare for the call


class Rebase(NamedTuple):
    """Move a proposal onto a newer best."""

    iteration: Iteration
    tree: str | None  # None: the two conflict, so propose again


class Evaluate(NamedTuple):
    spec: EvaluationSpec
    candidate: Candidate
    iteration: Iteration | None = None
    pair: int | None = None


class Judge(NamedTuple):
    iteration: Iteration
    outcome: Outcome | None = None  # None: it has a value, and the keep rule decides
    reason: str = ""


class SetBest(NamedTuple):
    best: Evaluation


class EndSearch(NamedTuple):
    reason: str


class EndRun(NamedTuple):
    status: Status
    reason: str


Action = OpenIteration | CallAgent | Rebase | Evaluate | Judge | SetBest | EndSearch | EndRun


def fresh_seed(state: RunState, number: int) -> int:
    return random.Random(f"{state.start.seed} {number}").randrange(2**31)


def evaluate(
    state: RunState,
    purpose: Purpose,
    candidate: Candidate,
    iteration: Iteration | None = None,
    *,
    pair: int | None = None,
    reseed: Reseed = "none",
) -> Evaluate:
    """The run's next evaluation. Its seed is fresh, but a final pair shares one."""
    number = pair if pair is not None and purpose in FINAL_PURPOSES else len(state.evaluations)
    seed, budget = fresh_seed(state, number), state.config.task.budget
    spec = EvaluationSpec(purpose=purpose, tree=candidate.tree, seed=seed, budget=budget, reseed=reseed)
    return Evaluate(spec, candidate, iteration, pair)

"""What the planner can ask the executor to do."""

from dataclasses import dataclass

from autoresearch.model.config import Rung
from autoresearch.model.records import Outcome, Purpose, Role, Source, Status
from autoresearch.model.state import Evaluation, Iteration
from autoresearch.rules.limits import Grant


@dataclass(frozen=True)
class Open:
    """Begin the next iteration, from the best tree."""

    source: Source
    step: int
    new_strategy: bool = False


@dataclass(frozen=True)
class Ask:
    role: Role
    iteration: Iteration
    step: int
    rung: Rung
    grant: Grant
    seconds: float  # that the run can spare for the call


@dataclass(frozen=True)
class Carry:
    """Move a proposal onto a newer best."""

    iteration: Iteration
    tree: str | None  # None: the two conflict, so propose again


@dataclass(frozen=True)
class Candidate:
    """A tree to evaluate, and the edits in it."""

    tree: str
    edits: tuple[int, ...] = ()
    switched: tuple[int, ...] = ()


@dataclass(frozen=True)
class Evaluate:
    purpose: Purpose
    candidate: Candidate
    iteration: Iteration | None = None


@dataclass(frozen=True)
class Judge:
    iteration: Iteration
    outcome: Outcome | None = None  # None: it has a value, and the keep rule decides
    reason: str = ""


@dataclass(frozen=True)
class Follow:
    """Take another evaluation's tree as the best."""

    best: Evaluation


@dataclass(frozen=True)
class EndSearch:
    reason: str


@dataclass(frozen=True)
class EndRun:
    status: Status
    reason: str


Action = Open | Ask | Carry | Evaluate | Judge | Follow | EndSearch | EndRun

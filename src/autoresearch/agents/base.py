"""What the engine asks of an agent."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from autoresearch.model.config import Rung
from autoresearch.model.records import Role
from autoresearch.runners.policy import Policy


@dataclass(frozen=True)
class Tried:
    """A tree that has run, or is running."""

    tree: str
    score: float | None  # higher is better; None if it failed or is still running
    files: Callable[[], Mapping[str, str]]  # reads its editable text files


@dataclass(frozen=True)
class Request:
    role: Role | Literal["check"]  # check: only to see that the agent answers
    iteration: int
    rung: Rung
    folder: Path  # a scratch copy, to edit in place
    system: str  # our short instructions
    task: str  # the brief and the contract: the same for a whole run, so a provider can cache it
    prompt: str  # the files, the history and the ask
    edit: tuple[str, ...]  # gitignore-style patterns: what may be changed. Empty for a read-only call
    files: Mapping[str, str]  # the editable text files, as they stand in the folder
    policy: Policy  # confines any program that the agent starts
    max_cost_usd: float | None = None
    cores: tuple[int, ...] = ()  # where its processes may run without disturbing an evaluation; empty for any
    seed: int = 0
    partner: bool = False  # the tuner is taking a turn between a model's proposals
    history: Sequence[Tried] = ()  # for the tuner, oldest first

    @property
    def text(self) -> str:
        """Everything that the agent is told."""
        return f"{self.system}\n\n{self.task}\n\n{self.prompt}"

    @property
    def web(self) -> bool:
        """Whether the agent may use the web: only to find ideas, so only for a proposal."""
        return self.rung.web and self.role == "propose"


@dataclass(frozen=True)
class Reply:
    text: str
    cost_usd: float | None = None  # None: unknown
    timed_out: bool = False
    answered_by: str | None = None
    tools: Mapping[str, int] = field(default_factory=dict)  # how often each was really used
    input_tokens: int | None = None
    output_tokens: int | None = None


class Agent(Protocol):
    async def call(self, request: Request) -> Reply:
        """Do the request within `request.rung.seconds`. Raises a `Fault`, with what it spent, if the provider fails."""

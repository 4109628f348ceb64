"""What the loop asks of an agent, and the adapter for one that is given through the Python API."""

import asyncio
import inspect
import math
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from autoresearch.agents.clock import CallClock
from autoresearch.config.schema import Rung
from autoresearch.errors import Fault
from autoresearch.journal.records import Role
from autoresearch.sandbox.policy import Policy


class ToolResult(NamedTuple):
    text: str
    failed: bool = False


class Harness(Protocol):
    """The tools that need the run: its sandbox, slots and history."""

    trials_usd: float

    async def shell(self, command: str, seconds: float | None, exclusive: bool, clock: CallClock) -> ToolResult: ...

    async def trial(self, seconds: float | None, clock: CallClock) -> ToolResult: ...

    def restore(self, iteration: int) -> ToolResult: ...

    def keeps(self, path: str) -> bool:
        """Whether a new editable file at this path would be a part of the edit."""

    def notice(self, text: str) -> None:
        """Tell the user."""


@dataclass(frozen=True)
class Request:
    role: Role | Literal["check"]  # check: only to see that the agent answers
    iteration: int
    rung: Rung
    folder: Path  # a scratch copy, to edit in place
    system: str  # our short instructions
    task: str  # the brief and the rules: the same for a whole run, so a provider can cache it
    prompt: str  # the files, the history and what to do now
    edit: tuple[str, ...]  # gitignore-style patterns: what may be changed. Empty for a read-only call
    files: Mapping[str, str]  # the editable text files, as they stand in the folder
    policy: Policy  # confines any program that the agent starts
    max_cost_usd: float | None = None
    cores: tuple[int, ...] = ()  # where its processes may run without disturbing an evaluation; empty for any
    notes: Path | None = None  # a folder that lasts from call to call. Its notes.md is in each prompt
    history: Path | None = None  # read-only: N.md, N.diff and N.log for each iteration that has been judged
    deadline: float = math.inf  # by `time.monotonic`: the run's time limit, which waiting does not put off
    harness: Harness | None = None
    mask: Callable[[str], str] = str  # hides the values of secrets in text for the model

    @property
    def folders(self) -> dict[str, str]:
        """The notes and the history, by the variables that name them."""
        named = {"AUTORESEARCH_NOTES": self.notes, "AUTORESEARCH_HISTORY": self.history}
        return {name: str(folder) for name, folder in named.items() if folder}

    @property
    def runs_code(self) -> bool:
        """Whether our tools let the model run anything, so that the call is likely to take several turns."""
        return bool(self.edit and self.harness and (self.rung.shell or self.rung.trial))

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


Answer = Reply | str | None
AgentFunction = Callable[[Request], Answer | Awaitable[Answer]]


class AgentObject(Protocol):
    def call(self, request: Request) -> Answer | Awaitable[Answer]: ...


class CustomAgent:
    """The user's function, or their object with a `call` method."""

    def __init__(self, agent: AgentFunction | AgentObject) -> None:
        self._function: AgentFunction = agent.call if hasattr(agent, "call") else agent

    async def call(self, request: Request) -> Reply:
        # A thread cannot be killed, so a plain function always runs to its end, and is marked as timed out afterwards.
        deadline = time.monotonic() + request.rung.seconds
        answer = await asyncio.to_thread(self._function, request)
        if inspect.isawaitable(answer):
            timeout = asyncio.timeout(min(request.rung.seconds, 1e9))
            try:
                async with timeout:
                    answer = await answer
            except TimeoutError:
                if not timeout.expired():
                    raise
                return Reply("", timed_out=True)
        reply = answer if isinstance(answer, Reply) else Reply(answer if isinstance(answer, str) else "")
        if reply.cost_usd is not None and not 0 <= reply.cost_usd < math.inf:
            raise Fault(f"Your agent reported a cost of {reply.cost_usd}. Give dollars, or None.", cost_usd=None)
        return replace(reply, timed_out=True) if time.monotonic() > deadline else reply

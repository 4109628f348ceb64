"""The user's own agent, given through the Python API as a function or an object with a `call` method."""

import asyncio
import inspect
import math
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Protocol

from autoresearch.agents.base import Reply, Request
from autoresearch.model.errors import Fault

Answer = Reply | str | None
AgentFunction = Callable[[Request], Answer | Awaitable[Answer]]


class AgentObject(Protocol):
    def call(self, request: Request) -> Answer | Awaitable[Answer]: ...


class CustomAgent:
    def __init__(self, agent: AgentFunction | AgentObject) -> None:
        self._function: AgentFunction = agent.call if hasattr(agent, "call") else agent

    async def call(self, request: Request) -> Reply:
        # A thread cannot be ended, so a plain function is always waited for, and only then found to be late.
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

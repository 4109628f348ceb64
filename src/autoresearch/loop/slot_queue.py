"""Turns on a slot for an agent's commands and trials, so that they never run beside a measurement."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext
from typing import NamedTuple

from autoresearch.journal.state import RunState


class _Waiter(NamedTuple):
    wanted: int
    granted: asyncio.Future[list[int]]


class SlotQueue:
    """The executor grants the turns, in the order asked, before it starts more evaluations."""

    def __init__(self, state: RunState, slots: int, wake_executor: Callable[[], None]) -> None:
        self._state, self._slots, self._wake_executor = state, slots, wake_executor
        self._held: set[int] = set()
        self._waiters: deque[_Waiter] = deque()

    @property
    def free(self) -> list[int]:
        return sorted(set(range(self._slots)) - self._held - {each.start.slot for each in self._state.running.values()})

    @property
    def has_waiters(self) -> bool:
        return any(not each.granted.done() for each in self._waiters)

    @asynccontextmanager
    async def turn(self, waiting: AbstractContextManager[None] | None = None, wanted: int = 1) -> AsyncIterator[int]:
        """Holds `wanted` slots, and gives the first. The wait for them is spent inside `waiting`."""
        self._waiters.append(waiter := _Waiter(wanted, asyncio.get_running_loop().create_future()))
        self._wake_executor()
        try:
            with waiting or nullcontext():
                slots = await waiter.granted
            yield slots[0]
        finally:
            self._waiters.remove(waiter)
            if not waiter.granted.cancelled():
                self._held.difference_update(waiter.granted.result())
            self._wake_executor()

    def grant(self) -> bool:
        """Whether the first waiter got its turn."""
        waiter = next((each for each in self._waiters if not each.granted.done()), None)
        if not waiter or len(slots := self.free[: waiter.wanted]) < waiter.wanted:
            return False
        self._held.update(slots)
        waiter.granted.set_result(slots)
        return True

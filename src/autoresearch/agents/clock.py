"""The time that one call has left."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

ANSWER_SHARE = 0.15  # of a call's time, which no command may use, so that the model can still act on its result


class CallClock:
    """It stops while the call waits for a slot or a provider. The run's own `deadline` does not move."""

    def __init__(self, seconds: float, deadline: float = math.inf) -> None:
        self.seconds = seconds
        self._ends, self._run_ends = time.monotonic() + seconds, deadline
        self._timeout: asyncio.Timeout | None = None

    @property
    def left(self) -> float:
        return min(self._ends, self._run_ends) - time.monotonic()

    @property
    def left_for_commands(self) -> float:
        return self.left if math.isinf(self.seconds) else self.left - ANSWER_SHARE * self.seconds

    @property
    def wall_left(self) -> float:
        return self._run_ends - time.monotonic()

    @asynccontextmanager
    async def enforced(self) -> AsyncIterator[None]:
        """Raises `TimeoutError` when the time is up."""
        try:
            async with asyncio.timeout(self.left) as self._timeout:
                yield
        finally:
            self._timeout = None

    @contextmanager
    def paused(self) -> Iterator[None]:
        began = time.monotonic()
        self._expire_in(self.wall_left)
        try:
            yield
        finally:
            self.extend(time.monotonic() - began)

    def extend(self, seconds: float) -> None:
        self._ends += seconds
        self._expire_in(self.left)

    def _expire_in(self, seconds: float) -> None:
        if self._timeout and not self._timeout.expired():
            self._timeout.reschedule(asyncio.get_running_loop().time() + seconds)

"""One of a task's commands, run and watched."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from autoresearch.model.config import Task
from autoresearch.rules.metrics import MetricReader
from autoresearch.rules.tally import Tally
from autoresearch.runners.logs import Log, Tail
from autoresearch.runners.policy import Command, Exit, Policy, Sandbox

StageName = Literal["build", "checks", "run", "score"]
_TICK = 0.25


@dataclass
class Stage:
    name: StageName
    task: Task
    command: Command
    policy: Policy
    tail: Tail = field(default_factory=Tail)
    exit: Exit | None = None  # None until it ends, and if it was pruned

    def __post_init__(self) -> None:
        self._reader = MetricReader(self.task)
        self._began = time.monotonic()
        self.tally: Tally = self._reader.tally
        self.seconds = 0.0

    async def run(self, sandbox: Sandbox, log: Log, tick: Callable[[float], None], *, prune: bool) -> None:
        """Calls `tick` with the seconds so far. With `prune`, stops when the curve has diverged for a whole tick."""

        def on_output(stream: str, data: bytes) -> None:
            log.write(data)
            self.tail.add(stream, data)
            self._reader.feed(stream, data, self._elapsed())

        process = asyncio.ensure_future(sandbox.run(self.command, self.policy, on_output))
        try:
            diverged = False
            while not process.done() and not (diverged and self.tally.trace.diverged):
                diverged = prune and self.tally.trace.diverged
                tick(self._elapsed())
                await asyncio.wait([process], timeout=_TICK)
        finally:
            process.cancel()
            await asyncio.wait([process])
        self._reader.finish()
        self.exit = None if process.cancelled() else process.result()
        self.seconds = self.exit.seconds if self.exit else self._elapsed()

    def _elapsed(self) -> float:
        return time.monotonic() - self._began

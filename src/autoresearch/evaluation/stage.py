"""Runs a task's commands: a confined stage, whose output is logged and read for metrics, and `task.setup`."""

import asyncio
import contextlib
import os
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from autoresearch.config.schema import Task
from autoresearch.errors import AutoresearchError
from autoresearch.evaluation.logs import Log, Tail
from autoresearch.metrics.numbers import Value
from autoresearch.metrics.reader import MetricReader
from autoresearch.metrics.values import MetricValues
from autoresearch.sandbox.policy import Command, Exit, Policy, Sandbox

StageName = Literal["build", "checks", "run", "score"]
_TICK = 0.25
_SHELL = {126: "the command is not executable", 127: "the command was not found"}
_SIGNALS = {
    signal.SIGKILL: "most often for using too much memory",
    signal.SIGSEGV: "a segmentation fault",
    signal.SIGBUS: "a bus error, often from running out of shared memory",
    signal.SIGABRT: "it aborted",
    signal.SIGFPE: "an arithmetic error",
    signal.SIGILL: "an illegal instruction",
}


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
        self.values: MetricValues = self._reader.values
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
            while not process.done() and not (diverged and self.values.trace.diverged):
                diverged = prune and self.values.trace.diverged
                tick(self._elapsed())
                await asyncio.wait([process], timeout=_TICK)
        finally:
            process.cancel()
            await asyncio.wait([process])
        self._reader.finish()
        self.exit = None if process.cancelled() else process.result()
        self.seconds = self.exit.seconds if self.exit else self._elapsed()

    @property
    def measured(self) -> dict[str, Value]:
        """What the harness itself was asked to measure."""
        ended = self.exit or Exit(0, 0.0)
        values = {
            "@wall": Value(ended.seconds, "s"),
            "@cpu": Value(ended.cpu, "s"),
            "@memory": Value(ended.memory, "B"),
        }
        return {name: values[name] for name in self.command.measure}

    def _elapsed(self) -> float:
        return time.monotonic() - self._began


async def run_setup(command: str, project: Path) -> None:
    """Run `task.setup` unconfined, in the user's own folder. Its output goes to our standard error."""
    # A background shell kills the whole process group when our end of a pipe closes, as it does however we die.
    script = 'exec 3<&0 </dev/null; (read -r _ <&3; kill -KILL 0) & exec /bin/sh -c "$1" 3<&-'
    watched, held = os.pipe()
    with os.fdopen(watched), os.fdopen(held, "w"):
        argv = ("/bin/sh", "-c", script, "setup", command)
        process = await asyncio.create_subprocess_exec(
            *argv, cwd=project, stdin=watched, stdout=2, start_new_session=True
        )
        try:
            await process.wait()
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            status = await process.wait()
    if status:
        raise AutoresearchError(f"task.setup (`{command}`) {describe_status(status)}. Fix it, and run again.")


def describe_status(status: int) -> str:
    """Such as `exited with status 1`, to follow a command's name. A shell reports signal N as status 128 + N."""
    number = -status if status < 0 else status - 128
    if number in list(signal.Signals):
        killer = signal.Signals(number)
        return f"was killed by {killer.name}" + (f" ({_SIGNALS[killer]})" if killer in _SIGNALS else "")
    return f"exited with status {status}" + (f" ({_SHELL[status]})" if status in _SHELL else "")

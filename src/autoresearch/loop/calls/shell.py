"""One command of an agent's: confined as the task's are, with its output and its time bounded."""

import os
import shutil
from dataclasses import replace

from autoresearch.agents.base import ToolResult
from autoresearch.config.schema import Config
from autoresearch.evaluation.logs import ByteTail, as_shown
from autoresearch.evaluation.slots import Slot
from autoresearch.evaluation.stage import describe_status
from autoresearch.sandbox.grants import shell_environment
from autoresearch.sandbox.policy import Command, Policy, Sandbox
from autoresearch.text import format_duration, size

USUAL_SECONDS = 120.0
HEAD_BYTES, TAIL_BYTES = 6_000, 8_000  # of the output, which every later request of the call pays for again
MOST_BYTES = 50_000_000  # after which the command is stopped


class _Flood(Exception):
    """The command has printed too much."""


class _Output:
    def __init__(self) -> None:
        self._head, self._tail = b"", ByteTail(TAIL_BYTES)

    def add(self, _stream: str, data: bytes) -> None:
        room = HEAD_BYTES - len(self._head)
        self._head += data[:room]
        if data[room:]:
            self._tail.add(data[room:])
        if self._tail.total > MOST_BYTES:
            raise _Flood

    def __str__(self) -> str:
        left_out = self._tail.total - TAIL_BYTES
        gap = f"\n[{left_out:,} bytes left out]\n".encode() if left_out > 0 else b""
        return as_shown(self._head + gap + bytes(self._tail))


class Shell:
    def __init__(self, config: Config, sandbox: Sandbox, policy: Policy, variables: dict[str, str]) -> None:
        self._sandbox, self._policy = sandbox, policy
        key_names = filter(None, (rung.api_key_env for rung in config.rungs))
        self._env = shell_environment(config.sandbox, policy, key_names) | variables
        self._env |= {"AUTORESEARCH_BUDGET": f"{config.task.budget:.15g}", "AUTORESEARCH_OUT": f"{policy.temp}/out"}
        self._program = shutil.which("bash", path=os.defpath) or "/bin/sh"
        (policy.temp / "out").mkdir(parents=True)

    async def run(self, line: str, seconds: float, slot: Slot) -> ToolResult:
        policy, output = replace(self._policy, accelerators=slot.gpus != ()), _Output()
        argv = (self._program, "-c", f"exec 2>&1; {line}")
        command = Command(argv, slot.environment(self._env), seconds, cores=slot.cores)
        try:
            ended = await self._sandbox.run(command, policy, output.add)
        except _Flood:
            return ToolResult(f"{output}\n[It was stopped after printing {size(MOST_BYTES)}.]", failed=True)
        if ended.timed_out:
            return ToolResult(f"{output}\n[It was stopped after {format_duration(seconds)}.]".lstrip(), failed=True)
        if not ended.status:
            return ToolResult(str(output) or "[It printed nothing.]")
        return ToolResult(f"{output}\n[It {describe_status(ended.status)}.]".lstrip(), failed=True)

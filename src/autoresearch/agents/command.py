"""Any program as the agent: the prompt goes in on standard input, and it edits the copy in place."""

import os
import re
import time
from collections import defaultdict
from typing import Annotated

from pydantic import BaseModel, Field, ValidationError

from autoresearch.agents.base import Reply, Request
from autoresearch.errors import Fault, TransientFault, UsageError
from autoresearch.sandbox.policy import Command, Sandbox

KEPT_BYTES = 32_000  # the end of each stream, where the explanation, the cost and the error are
TRIES = 3  # for a command that has yet to work
PATIENCE_SECONDS = 1800.0  # for one that has
WAIT_SECONDS = 1.0
# What no wait will mend, in the words that providers' programs pass on.
_LASTING = re.compile(
    r"(?<![\w.:])(?<!line )401(?![\w.])|(invalid|incorrect)[\w -]{0,8}key\b|not logged in"
    r"|insufficient_quota|credit balance",
    re.IGNORECASE,
)
CANNOT_START = (126, 127)  # the shell's statuses for "not executable" and "not found"


class _CostReport(BaseModel):
    cost_usd: Annotated[float, Field(ge=0, allow_inf_nan=False, strict=True)]


class CommandAgent:
    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._worked: set[str] = set()
        self._failures: defaultdict[str, list[float]] = defaultdict(list)  # by command: the times of those in a row

    async def call(self, request: Request) -> Reply:
        line = request.rung.command
        if not line:
            raise UsageError('The command back end needs a program: set agent.command, such as "my-agent --yes".')
        output = {"stdout": bytearray(), "stderr": bytearray()}

        def collect(stream: str, chunk: bytes) -> None:
            output[stream] += chunk
            del output[stream][:-KEPT_BYTES]

        ended = await self._sandbox.run(_command(line, request), request.policy, collect)
        text, cost = _split_cost(output["stdout"].decode(errors="replace"))
        if ended.status == 0 or ended.timed_out:
            self._worked.add(line)
            self._failures.pop(line, None)
            return Reply(text, cost, timed_out=ended.timed_out)

        said = (output["stderr"].decode(errors="replace").strip() or text)[-2000:] or "It printed nothing."
        if ended.status in CANNOT_START:
            raise Fault(f"The agent `{line}` could not start. Check agent.command.\n{said}", cost_usd=cost or 0.0)
        how = f"exit status {ended.status}" if ended.status > 0 else f"signal {-ended.status}"
        self._failures[line].append(time.monotonic())
        failures = self._failures[line]
        if _LASTING.search(said[-500:]):
            raise Fault(f"The agent `{line}` was refused, with {how}. Mend that, then resume.\n{said}", cost_usd=cost)
        has_worked = line in self._worked
        if failures[-1] - failures[0] < PATIENCE_SECONDS if has_worked else len(failures) < TRIES:
            message = f"The agent `{line}` ended with {how}: {said.splitlines()[-1]}"
            raise TransientFault(message, cost_usd=cost, retry_after=None if has_worked else WAIT_SECONDS)
        message = f"The agent `{line}` failed {len(failures)} times running, last with {how}. Check agent.command."
        raise Fault(f"{message}\n{said}", cost_usd=cost)


def _command(line: str, request: Request) -> Command:
    variables = {
        "AUTORESEARCH_ROLE": request.role,
        "AUTORESEARCH_MODEL": request.rung.model,
        "AUTORESEARCH_EFFORT": request.rung.effort or "",
        "AUTORESEARCH_ITERATION": str(request.iteration),
    }
    return Command(
        ("/bin/sh", "-c", line),
        env={**os.environ, **variables, **request.folders},
        timeout=request.rung.seconds,
        stdin=request.text.encode(errors="replace"),
        cores=request.cores,
        background=True,
    )


def _split_cost(output: str) -> tuple[str, float | None]:
    """The explanation, and the cost if the last line reports one."""
    explanation, _, last = output.strip().rpartition("\n")
    try:
        return explanation.strip(), _CostReport.model_validate_json(last).cost_usd
    except ValidationError:
        return output.strip(), None

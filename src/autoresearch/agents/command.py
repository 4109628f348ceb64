"""Any program as the agent: the prompt goes in on standard input, and it edits the copy in place."""

import os
from collections import Counter
from typing import Annotated

from pydantic import BaseModel, Field, ValidationError

from autoresearch.agents.base import Reply, Request
from autoresearch.errors import Fault, TransientFault, UsageError
from autoresearch.sandbox.policy import Command, Sandbox

KEPT_BYTES = 32_000  # the end of each stream, where the explanation, the cost and the error are
TRIES = 3
WAIT_SECONDS = 1.0
CANNOT_START = (126, 127)  # the shell's statuses for "not executable" and "not found"


class _CostReport(BaseModel):
    cost_usd: Annotated[float, Field(ge=0, allow_inf_nan=False, strict=True)]


class CommandAgent:
    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._failures: Counter[str] = Counter()  # in a row, by command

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
            del self._failures[line]
            return Reply(text, cost, timed_out=ended.timed_out)

        said = (output["stderr"].decode(errors="replace").strip() or text)[-2000:] or "It printed nothing."
        if ended.status in CANNOT_START:
            raise Fault(f"The agent `{line}` could not start. Check agent.command.\n{said}", cost_usd=cost or 0.0)
        how = f"exit status {ended.status}" if ended.status > 0 else f"signal {-ended.status}"
        self._failures[line] += 1
        if self._failures[line] < TRIES:
            message = f"The agent `{line}` ended with {how}: {said.splitlines()[-1]}"
            raise TransientFault(message, cost_usd=cost, retry_after=WAIT_SECONDS)
        message = f"The agent `{line}` failed {TRIES} times running, last with {how}. Check agent.command.\n{said}"
        raise Fault(message, cost_usd=cost)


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

"""Claude, through claude-agent-sdk and the program that it bundles."""

import asyncio
import tempfile
from collections import deque
from dataclasses import replace
from pathlib import Path
from typing import Any

from claude_agent_sdk import (
    ClaudeAgentOptions,
    ClaudeSDKClient,
    ClaudeSDKError,
    CLIConnectionError,
    HookJSONOutput,
    HookMatcher,
    SdkMcpTool,
    create_sdk_mcp_server,
)

from autoresearch.agents import claude_program
from autoresearch.agents.base import Reply, Request
from autoresearch.agents.claude_stream import Stream, starts_request
from autoresearch.agents.spend import Meter
from autoresearch.agents.tools import Tool, Toolbox
from autoresearch.model.errors import Fault, TransientFault

SERVER = "project"
PREFIX = f"mcp__{SERVER}__"
AFTER_TOOLS: Any = "PostToolBatch"  # the SDK passes this hook on, but its list of hook names lacks it
WEB_CALL_USD = 0.03  # stands in for the requests behind a web tool, until the program gives its total
START_SECONDS = 50  # short of the SDK's own limit, which raises a bare Exception
TRIES = 3


class ClaudeAgent:
    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._crashes = 0  # in a row

    async def call(self, request: Request) -> Reply:
        call = _Call(request)
        self._scratch.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="claude-", dir=self._scratch) as folder:
            try:
                async with asyncio.timeout(request.rung.seconds):
                    await call.run(Path(folder))
            except TimeoutError:
                return call.reply(timed_out=True)
            except ClaudeSDKError as error:
                self._crashes += 1
                said, cost = "\n".join([str(error).splitlines()[0], *call.stderr]), call.reply().cost_usd
                if self._crashes < TRIES:
                    raise TransientFault(f"The Claude program failed: {said}", cost_usd=cost, retry_after=1) from error
                message = f"The Claude program failed {TRIES} times running; `--agent api` does without it. {said}"
                raise Fault(message, cost_usd=cost) from error
        self._crashes = 0
        return call.reply()


class _Call:
    def __init__(self, request: Request) -> None:
        self.stderr: deque[str] = deque(maxlen=10)
        self._request = request
        self._toolbox = Toolbox(request)
        self._meter = Meter(request)
        self._stream = Stream(request, self._meter)

    async def run(self, folder: Path) -> None:
        client = ClaudeSDKClient(self._options(folder))
        with claude_program.hold_lifeline(folder) as lifeline:
            finished = False
            try:
                await _connect(client)
                finished = await self._converse(client)
            finally:
                if not finished:
                    lifeline.close()  # the client would let the program work on, and spend, for seconds more
                await client.disconnect()

    def reply(self, *, timed_out: bool = False) -> Reply:
        self._stream.count_reply()
        return self._meter.reply(self._stream.said, self._toolbox, timed_out=timed_out)

    async def _converse(self, client: ClaudeSDKClient) -> bool:
        """Whether the program came to its end."""
        await client.query(claude_program.prompt(self._request))
        async for message in client.receive_response():
            self._stream.take(message)
            if self._meter.at_cap and starts_request(message):  # a follow-up of its own, which no hook sees
                return False
        return True

    def _options(self, folder: Path) -> ClaudeAgentOptions:
        options = claude_program.options(self._request, folder)
        tools = self._toolbox.tools
        return replace(
            options,
            mcp_servers={SERVER: create_sdk_mcp_server(SERVER, tools=[self._served(tool) for tool in tools])},
            allowed_tools=[*options.allowed_tools, *(PREFIX + tool.name for tool in tools)],
            hooks={AFTER_TOOLS: [HookMatcher(hooks=[self._after_tools])]},
            stderr=self.stderr.append,
        )

    def _served(self, tool: Tool) -> SdkMcpTool[Any]:
        async def run(arguments: dict[str, Any]) -> dict[str, Any]:
            result = await self._toolbox.run(tool.name, arguments)
            return {"content": [{"type": "text", "text": result.text}], "is_error": result.failed}

        return SdkMcpTool(tool.name, tool.description, tool.schema, run)

    async def _after_tools(self, batch: Any, *_: object) -> HookJSONOutput:
        """Decides whether there is another request. The program's own cap would drop the last reply's paid edit."""
        await self._stream.caught_up()
        called = [call["tool_name"].removeprefix(PREFIX) for call in batch["tool_calls"]]
        for name in called:
            if self._request.web and name in claude_program.WEB_TOOLS:
                self._toolbox.used[claude_program.WEB_TOOLS[name]] += 1
                self._meter.charge(WEB_CALL_USD)
        return {"continue_": not (self._toolbox.end_turn(called) or self._meter.at_cap)}


async def _connect(client: ClaudeSDKClient) -> None:
    try:
        async with asyncio.timeout(START_SECONDS):
            await client.connect()
    except TimeoutError:
        raise CLIConnectionError(f"It did not start within {START_SECONDS} seconds.") from None

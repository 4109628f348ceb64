"""Claude, through claude-agent-sdk and the program that it bundles."""

import asyncio
import os
import shlex
import sys
import tempfile
from collections import deque
from collections.abc import AsyncIterator
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import claude_agent_sdk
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

from autoresearch.agents import kill_with_parent
from autoresearch.agents.base import Reply, Request
from autoresearch.agents.claude_stream import MessageReader, starts_request
from autoresearch.agents.cost import CostMeter
from autoresearch.agents.keys import rung_key
from autoresearch.agents.tools import Tool, ToolExecutor, valid_text
from autoresearch.errors import Fault, TransientFault

SERVER = "project"
PREFIX = f"mcp__{SERVER}__"
AFTER_TOOLS: Any = "PostToolBatch"  # the SDK passes this hook on, but its list of hook names lacks it
WEB_CALL_USD = 0.03  # an estimate for each use of a web tool, until the program reports its total
START_SECONDS = 50  # short of the SDK's own limit, which raises a bare Exception
TRIES = 3
WEB_TOOLS = {"WebSearch": "web_search", "WebFetch": "web_fetch"}  # the program's names, and ours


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
        self._executor = ToolExecutor(request)
        self._meter = CostMeter(request)
        self._reader = MessageReader(request, self._meter)

    async def run(self, folder: Path) -> None:
        client = ClaudeSDKClient(self._options(folder))
        with open_parent_pipe(folder) as parent_pipe:
            finished = False
            try:
                await _connect(client)
                finished = await self._converse(client)
            finally:
                if not finished:
                    parent_pipe.close()  # kills it now; the client would let it spend for seconds more
                await client.disconnect()

    def reply(self, *, timed_out: bool = False) -> Reply:
        self._reader.count_reply()
        return self._meter.reply(self._reader.last_text, self._executor, timed_out=timed_out)

    async def _converse(self, client: ClaudeSDKClient) -> bool:
        """Whether the program came to its end."""
        await client.query(prompt(self._request))
        async for message in client.receive_response():
            self._reader.read(message)
            if self._meter.at_cap and starts_request(message):  # no hook runs before a request that it makes unasked
                return False
        return True

    def _options(self, folder: Path) -> ClaudeAgentOptions:
        options = program_options(self._request, folder)
        tools = self._executor.tools
        return replace(
            options,
            mcp_servers={SERVER: create_sdk_mcp_server(SERVER, tools=[self._as_mcp_tool(tool) for tool in tools])},
            allowed_tools=[*options.allowed_tools, *(PREFIX + tool.name for tool in tools)],
            hooks={AFTER_TOOLS: [HookMatcher(hooks=[self._after_tools])]},
            stderr=self.stderr.append,
        )

    def _as_mcp_tool(self, tool: Tool) -> SdkMcpTool[Any]:
        async def run(arguments: dict[str, Any]) -> dict[str, Any]:
            result = await self._executor.run(tool.name, arguments)
            return {"content": [{"type": "text", "text": result.text}], "is_error": result.failed}

        return SdkMcpTool(tool.name, tool.description, tool.schema, run)

    async def _after_tools(self, batch: Any, *_: object) -> HookJSONOutput:
        """Decides whether there is another request. The program's own cap would drop the last reply's paid edit."""
        await self._reader.caught_up()
        called = [call["tool_name"].removeprefix(PREFIX) for call in batch["tool_calls"]]
        for name in called:
            if self._request.web and name in WEB_TOOLS:
                self._executor.used[WEB_TOOLS[name]] += 1
                self._meter.charge(WEB_CALL_USD)
        return {"continue_": not (self._executor.end_turn(called) or self._meter.at_cap)}


async def _connect(client: ClaudeSDKClient) -> None:
    try:
        async with asyncio.timeout(START_SECONDS):
            await client.connect()
    except TimeoutError:
        raise CLIConnectionError(f"It did not start within {START_SECONDS} seconds.") from None


def bundled_program() -> list[str]:
    """Without this, the SDK would fall back on any `claude` on the PATH, whose flags we could not count on."""
    program = Path(claude_agent_sdk.__file__).parent / "_bundled" / "claude"
    if not program.is_file():
        raise Fault("This claude-agent-sdk came without its program. Install its wheel, or use `--agent api`.")
    return [str(program)]


def open_parent_pipe(folder: Path) -> BinaryIO:
    """The program that is started with `program_options(request, folder)` lives only while this file is open."""
    os.mkfifo(folder / "parent_pipe")
    return (folder / "parent_pipe").open("r+b", buffering=0)


def program_options(request: Request, folder: Path) -> ClaudeAgentOptions:
    """`folder` is the call's own. The program has no file tools of its own, so it is not even started in the copy."""
    rung = request.rung
    cores = ",".join(map(str, request.cores))
    words = [sys.executable, "-IS", kill_with_parent.__file__, str(folder / "parent_pipe"), cores, *bundled_program()]
    launcher = folder / "claude"
    launcher.write_bytes(os.fsencode(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n'))
    launcher.chmod(0o700)
    system = folder / "system.md"  # a file, since a long text would overflow the command line
    system.write_text(valid_text(request.system), encoding="utf-8")
    web = list(WEB_TOOLS) if request.web else []
    return ClaudeAgentOptions(
        cli_path=launcher,
        cwd=folder,
        env=_environment(request),
        model=None if rung.model == "default" else rung.model.removeprefix("anthropic:"),
        effort=rung.effort,
        system_prompt={"type": "file", "path": str(system)},
        tools=web,
        allowed_tools=web,
        permission_mode="dontAsk",
        setting_sources=[],
        strict_mcp_config=True,
        extra_args=dict.fromkeys(("restricted", "safe-mode", "no-session-persistence")),
        verbatim_prompts=True,  # or an @/path in a log would pull in that file
        include_partial_messages=True,
        max_buffer_size=64 * 2**20,
    )


async def prompt(request: Request) -> AsyncIterator[dict[str, Any]]:
    """The task, cached for longer than an evaluation takes, and then the part that changes with each call.

    The program would put its cache breakpoint last, so every call would pay to cache a prompt that no other shares.
    """
    blocks: list[dict[str, Any]] = [
        {"type": "text", "text": valid_text(request.task), "cache_control": {"type": "ephemeral", "ttl": "1h"}},
        {"type": "text", "text": valid_text(request.prompt)},
    ]
    yield {"type": "user", "message": {"role": "user", "content": [block for block in blocks if block["text"]]}}


def _environment(request: Request) -> dict[str, str]:
    """The variables that override the user's."""
    environment = {
        "DISABLE_PROMPT_CACHING": "1",  # turns off only the program's own breakpoints: see `prompt`
        "ENABLE_TOOL_SEARCH": "false",  # finding a tool would take a turn
        "CLAUDE_CODE_MAX_RETRIES": "1",  # enough to renew a login; the loop does all other waiting
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_DISABLE_ENVIRONMENT_INFO": "1",
        "CLAUDE_CODE_EFFORT_LEVEL": request.rung.effort or "",  # the user's would win over the rung's
    }
    if key := rung_key(request.rung):
        others = ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_CUSTOM_HEADERS", "CLAUDE_CODE_OAUTH_TOKEN")
        environment |= {"ANTHROPIC_API_KEY": key, **dict.fromkeys(others, "")}
    if request.rung.base_url:
        environment["ANTHROPIC_BASE_URL"] = request.rung.base_url
    return environment

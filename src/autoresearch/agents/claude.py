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
from autoresearch.agents.conversation import Conversation
from autoresearch.agents.keys import rung_key
from autoresearch.agents.tools import Tool, valid_text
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
                async with call.conversation.limited():
                    await call.run(Path(folder))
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
        self.conversation = Conversation(request)
        self._reader = MessageReader(self.conversation)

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
                await self.conversation.tools.close()
                await client.disconnect()

    def reply(self) -> Reply:
        self._reader.count_reply()
        return self.conversation.reply(self._reader.last_text)

    async def _converse(self, client: ClaudeSDKClient) -> bool:
        """Whether the program came to its end."""
        await client.query(prompt(self._request))
        while True:
            try:
                async for message in client.receive_response():
                    self._reader.read(message)
                    # No hook runs before a request that the program makes unasked.
                    if starts_request(message) and not self.conversation.affords_reply:
                        return False
                return True
            except TransientFault as fault:
                await self.conversation.wait_out(fault)
            await client.query("The connection failed for a moment. Go on.")

    def _options(self, folder: Path) -> ClaudeAgentOptions:
        options = program_options(self._request, folder)
        tools = self.conversation.tools.offered.values()
        return replace(
            options,
            mcp_servers={SERVER: create_sdk_mcp_server(SERVER, tools=[self._as_mcp_tool(tool) for tool in tools])},
            allowed_tools=[*options.allowed_tools, *(PREFIX + tool.name for tool in tools)],
            hooks={AFTER_TOOLS: [HookMatcher(hooks=[self._after_tools])]},
            stderr=self.stderr.append,
        )

    def _as_mcp_tool(self, tool: Tool) -> SdkMcpTool[Any]:
        async def run(arguments: dict[str, Any]) -> dict[str, Any]:
            result = await self.conversation.tools.run(tool.name, arguments)
            return {"content": [{"type": "text", "text": result.text}], "is_error": result.failed}

        return SdkMcpTool(tool.name, tool.description, tool.schema, run)

    async def _after_tools(self, batch: Any, *_: object) -> HookJSONOutput:
        """Decides whether there is another request. The program's own cap would drop the last reply's paid edit."""
        await self._reader.caught_up()
        called = [call["tool_name"].removeprefix(PREFIX) for call in batch["tool_calls"]]
        for name in called:
            if self._request.web and name in WEB_TOOLS:
                self.conversation.tools.used[WEB_TOOLS[name]] += 1
                self.conversation.meter.charge(WEB_CALL_USD)
        note = self.conversation.end_turn(called)
        context: Any = {"hookSpecificOutput": {"hookEventName": AFTER_TOOLS, "additionalContext": note}}
        return context if note else {"continue_": note is not None}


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
    system.write_text(valid_text(request.system + f"\n\n{request.task}" * request.runs_code), encoding="utf-8")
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
    """A call that cannot run code is mostly one request, so only its task is cached, for longer than an evaluation.

    In any other call the program caches the whole conversation. Its breakpoints leave no room for one of ours, so the
    task is then a part of the system prompt.
    """
    task = "" if request.runs_code else valid_text(request.task)
    blocks: list[dict[str, Any]] = [
        {"type": "text", "text": task, "cache_control": {"type": "ephemeral", "ttl": "1h"}},
        {"type": "text", "text": valid_text(request.prompt)},
    ]
    yield {"type": "user", "message": {"role": "user", "content": [block for block in blocks if block["text"]]}}


def _environment(request: Request) -> dict[str, str]:
    """The variables that override the user's."""
    environment = {
        "DISABLE_PROMPT_CACHING": "" if request.runs_code else "1",  # only the program's own breakpoints: see `prompt`
        # A tool may wait long for a slot. It must neither time out nor be moved to the background.
        "MCP_TOOL_TIMEOUT": str(2**31 - 1),
        "CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT": "0",
        "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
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

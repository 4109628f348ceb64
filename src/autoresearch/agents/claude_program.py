"""How the program that claude-agent-sdk bundles is started: tethered, and with nothing of the user's but a login."""

import os
import shlex
import sys
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any, BinaryIO

import claude_agent_sdk
from claude_agent_sdk import ClaudeAgentOptions

from autoresearch.agents import tether
from autoresearch.agents.base import Request
from autoresearch.agents.keys import rung_key
from autoresearch.agents.tools import valid_text
from autoresearch.model.errors import Fault

WEB_TOOLS = {"WebSearch": "web_search", "WebFetch": "web_fetch"}  # the program's names, and ours


def bundled_program() -> list[str]:
    """Left to itself, the SDK would fall back on any `claude` on the PATH, whose flags we could not count on."""
    program = Path(claude_agent_sdk.__file__).parent / "_bundled" / "claude"
    if not program.is_file():
        raise Fault("This claude-agent-sdk came without its program. Install its wheel, or use `--agent api`.")
    return [str(program)]


def hold_lifeline(folder: Path) -> BinaryIO:
    """The program that is started with `options(request, folder)` lives only while this file is open."""
    os.mkfifo(folder / "lifeline")
    return (folder / "lifeline").open("r+b", buffering=0)


def options(request: Request, folder: Path) -> ClaudeAgentOptions:
    """`folder` is the call's own. The program has no file tools of its own, so it is not even started in the copy."""
    rung = request.rung
    cores = ",".join(map(str, request.cores))
    words = [sys.executable, "-IS", tether.__file__, str(folder / "lifeline"), cores, *bundled_program()]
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
    """The task, marked to stay cached for longer than an evaluation takes, and then what changes.

    The program's own mark comes last, so every call would pay extra to cache a prompt that no other call shares.
    """
    blocks: list[dict[str, Any]] = [
        {"type": "text", "text": valid_text(request.task), "cache_control": {"type": "ephemeral", "ttl": "1h"}},
        {"type": "text", "text": valid_text(request.prompt)},
    ]
    yield {"type": "user", "message": {"role": "user", "content": [block for block in blocks if block["text"]]}}


def _environment(request: Request) -> dict[str, str]:
    """What is laid over the user's environment."""
    environment = {
        "DISABLE_PROMPT_CACHING": "1",  # its own marks, that is: see `prompt`
        "ENABLE_TOOL_SEARCH": "false",  # finding a tool would take a turn
        "CLAUDE_CODE_MAX_RETRIES": "1",  # enough to renew a login; the engine does all other waiting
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

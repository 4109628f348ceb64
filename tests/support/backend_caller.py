"""A small project, its scratch copy and a mock provider, on which any back end can be called."""

import asyncio
import os
import shutil
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import psutil

from autoresearch.agents.base import Agent, Reply, Request
from autoresearch.config.schema import Rung, SandboxSettings
from autoresearch.sandbox.mechanisms import open_sandbox
from autoresearch.sandbox.policy import Policy

SECRET = "the-hidden-answer"
TRAIN = "LR = 0.1\nSTEPS = 10\nprint(LR)\n"
RUNGS: dict[str, dict[str, Any]] = {
    "claude": {"backend": "claude", "model": "haiku"},
    "anthropic": {"backend": "api", "model": "haiku"},
    "openai": {"backend": "api", "model": "openai:gpt-6-luna"},
    "google": {"backend": "api", "model": "google:gemini-3.8-flash"},
    "openrouter": {"backend": "api", "model": "openrouter:openai/gpt-6-luna", "api_key_env": "OPENAI_API_KEY"},
    "local": {"backend": "api", "model": "qwen3:8b", "price": {"input": 1.0, "output": 2.0}},
    "command": {"backend": "command", "command": "python -IS relay_agent.py"},
}


class BackendCaller:
    def __init__(self, root: Path, kind: str, url: str) -> None:
        self.root, self.kind, self.url = root, kind, url
        self.project, self.copy, self.scratch = root / "my projé", root / "copy", root / "scratch"

    def lay_out(self) -> None:
        """`data` is an input that holds a hidden folder; the copy links to it."""
        for name, text in {
            "train.py": TRAIN,
            "util.py": "def helper(): ...\n",
            "data/notes.txt": "ten classes\n",
            "data/labels/test.txt": SECRET,
            ".env": SECRET,
            ".autoresearch/runs/a/journal.jsonl": SECRET,
        }.items():
            (self.project / name).parent.mkdir(parents=True, exist_ok=True)
            (self.project / name).write_text(text)
        for folder in (self.copy, self.scratch, self.root / "tmp"):
            folder.mkdir()
        for path in (self.project / "train.py", self.project / "util.py", Path(__file__).with_name("relay_agent.py")):
            shutil.copy(path, self.copy)
        (self.copy / "data").symlink_to("/only/inside/the/sandbox/data")

    def request(self, rung: dict[str, Any] | None = None, **changes: Any) -> Request:
        url = {"base_url": f"{self.url}/v1"} if self.kind in ("openrouter", "local") else {}
        hidden = tuple(self.project / name for name in ("data/labels", ".env", ".autoresearch"))
        policy = Policy(self.copy, self.project, self.root / "tmp", inputs=(self.project / "data",), hidden=hidden)
        request = Request(
            role="propose",
            iteration=7,
            rung=Rung(**{"timeout": 60.0, **RUNGS[self.kind], **url, **(rung or {})}),
            folder=self.copy,
            system="You improve code.",
            task="Raise the accuracy.",
            prompt=f"train.py:\n{TRAIN}",
            edit=("train.py", "models/"),
            files={"train.py": TRAIN},
            policy=replace(policy, trusted=True, network=True),
        )
        return replace(request, **changes)

    @asynccontextmanager
    async def agent(self) -> AsyncIterator[Agent]:
        backend = RUNGS[self.kind]["backend"]
        if backend == "claude":
            from autoresearch.agents.claude import ClaudeAgent

            yield ClaudeAgent(self.scratch)
        elif backend == "api":
            from autoresearch.agents.api import ApiAgent

            yield ApiAgent()
        else:
            from autoresearch.agents.command import CommandAgent

            sandbox = await open_sandbox(SandboxSettings(), self.scratch)
            (self.copy / "data").unlink()
            (self.copy / "data").symlink_to(sandbox.input_root(self.project) / "data")
            try:
                yield CommandAgent(sandbox)
            finally:
                await sandbox.close()

    def call(self, rung: dict[str, Any] | None = None, **changes: Any) -> Reply:
        async def call() -> Reply:
            async with self.agent() as agent:
                return await agent.call(self.request(rung, **changes))

        return asyncio.run(call())

    def processes(self) -> list[psutil.Process]:
        """The live processes that a call from here started: they alone have its home folder."""
        found = psutil.process_iter(["environ"])
        home = str(self.root / "home")
        return [each for each in found if (each.info["environ"] or {}).get("HOME") == home and each.pid != os.getpid()]


def eventually(holds: Callable[[], object]) -> bool:
    deadline = time.monotonic() + 30
    while not holds() and time.monotonic() < deadline:
        time.sleep(0.02)
    return bool(holds())

"""A small project, its scratch copy and a scratch home folder, for running real commands in a sandbox."""

import asyncio
import shlex
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path

from autoresearch.config.schema import SandboxSettings
from autoresearch.journal.records import Snapshot
from autoresearch.sandbox.grants import base_policy, task_environment
from autoresearch.sandbox.policy import Command, Exit, Policy, Sandbox
from autoresearch.sandbox.refusals import explain_block

PYTHON = shlex.quote(sys.executable)


def settings_for(name: str) -> SandboxSettings:
    return SandboxSettings(enabled=False) if name == "off" else SandboxSettings(mechanism=name)


def put(path: Path, text: str = "dummy-secret") -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def cat(path: Path | str) -> str:
    return f"cat {shlex.quote(str(path))}"


def overwrite(path: Path | str) -> str:
    return f"echo changed > {shlex.quote(str(path))}"


def python(code: str) -> str:
    return f"{PYTHON} -c {shlex.quote(code)}"


@dataclass
class Ran:
    exit: Exit
    stdout: str
    stderr: str
    policy: Policy

    @property
    def text(self) -> str:
        """What a command that must succeed printed."""
        assert self.exit.status == 0, self.stderr
        return self.stdout.strip()

    @property
    def refusal(self) -> str:
        """What the user is told about a command that must fail."""
        assert self.exit.status > 0 and "dummy-secret" not in self.stdout, self.stdout
        assert "bwrap:" not in self.stderr, self.stderr
        return explain_block(self.stderr, self.policy) or f"nothing is said about: {self.stderr}"


@dataclass
class Bench:
    sandbox: Sandbox
    project: Path
    home: Path
    copy: Path
    temp: Path
    settings: SandboxSettings
    snapshot: Snapshot = field(default_factory=lambda: Snapshot(tree=""))

    def configure(self, **settings) -> None:
        self.settings = self.settings.model_copy(update=settings)

    def declare(self, **paths) -> None:
        """Set the snapshot's paths, and link its inputs as a workspace does."""
        self.snapshot = self.snapshot.model_copy(update=paths)
        for name in paths.get("inputs", ()):
            self.link(name)

    def link(self, name: str) -> None:
        (self.copy / name).parent.mkdir(parents=True, exist_ok=True)
        (self.copy / name).symlink_to(self.sandbox.input_root(self.project) / name)

    def policy(self, *, trusted: bool = False, **kind) -> Policy:
        policy = base_policy(self.settings, self.snapshot, self.project, self.copy, self.temp, **kind)
        return replace(policy, trusted=trusted)

    async def start(self, line: str, policy: Policy | None = None, **options) -> Ran:
        policy = policy or self.policy()
        env = task_environment(self.settings, policy, offline=not policy.network)
        output = {"stdout": bytearray(), "stderr": bytearray()}
        command = Command(("/bin/sh", "-c", line), env, **{"timeout": 120, **options})
        ended = await self.sandbox.run(command, policy, lambda stream, chunk: output[stream].extend(chunk))
        return Ran(ended, *(text.decode(errors="replace") for text in output.values()), policy)

    def run(self, line: str, policy: Policy | None = None, **options) -> Ran:
        return asyncio.run(self.start(line, policy, **options))

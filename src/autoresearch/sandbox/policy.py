"""One description of a confined process, whichever mechanism enforces it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol


@dataclass(frozen=True)
class Policy:
    """What a process may read, write and reach. All paths are absolute.

    System folders and the toolchains on its PATH are always readable. The user's project never is, except through
    `inputs`: the process works on `copy`, which stands in for the project even for an editable install.
    """

    copy: Path  # the scratch copy: the working folder
    project: Path
    temp: Path  # its own writable TMPDIR; keep it short, since sockets are made in it
    inputs: tuple[Path, ...] = ()  # in the project, read-only; the copy links to them under `Sandbox.input_root`
    read: tuple[Path, ...] = ()
    write: tuple[Path, ...] = ()
    hidden: tuple[Path, ...] = ()  # unreadable, even inside something readable
    network: bool = False
    # The user's own agent program. It keeps its home folder, and may write outside the project, except to what an
    # evaluation can read: system folders, toolchains, download caches, `inputs`, `read` and `write`.
    trusted: bool = False
    task_commands: tuple[str, ...] = ()  # for an agent: these may name more toolchains, and its own commands cannot
    notes: Path | None = None  # an agent's own folder, writable like `temp`
    accelerators: bool = True
    missing: frozenset[str] = frozenset()  # never granted: they did not exist when the run began


@dataclass(frozen=True)
class Command:
    argv: tuple[str, ...]
    env: Mapping[str, str]  # the whole environment
    timeout: float = math.inf
    stdin: bytes | int = b""  # what to feed it, or a descriptor to read from
    stdout: int | None = None  # a descriptor to write to, in place of `on_output`
    cores: tuple[int, ...] = ()  # empty for any
    background: bool = False  # yield the processor to other work
    measure: tuple[str, ...] = ()  # of @wall, @cpu and @memory. The shell line must then start with `GATE_LINE`


@dataclass(frozen=True)
class Exit:
    status: int  # negative for a signal
    seconds: float
    timed_out: bool = False
    cpu: float = 0.0  # seconds, if it was measured
    memory: float = 0.0  # bytes at the peak, likewise


Stream = Literal["stdout", "stderr"]
STREAMS: tuple[Stream, ...] = ("stdout", "stderr")
OnOutput = Callable[[Stream, bytes], None]


class Sandbox(Protocol):
    name: str  # "bubblewrap", "nono" or "off"

    def input_root(self, project: Path) -> Path:
        """Where a confined process finds the project's inputs, by their relative paths."""

    async def run(self, command: Command, policy: Policy, on_output: OnOutput) -> Exit:
        """Run to the end, the timeout or cancellation. No descendant outlives the call, or this process."""

    async def close(self) -> None: ...

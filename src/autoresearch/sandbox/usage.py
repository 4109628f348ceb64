"""Measures a command and its children from outside, less what its launch took.

The supervisor loads this module, so it imports little.
"""

import os
import resource
import sys
import time
from contextlib import suppress
from pathlib import Path

GATE = 3  # the descriptor on which the command's shell says that it is ready, and is told to go
GATE_LINE = f"echo >&{GATE}; read -r _ <&{GATE}; exec {GATE}>&-; "
POLL_SECONDS = 0.05
_POLL_SHARE = 0.01  # of a core, at most
_MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024


class UsageMeter:
    """For a watcher, all of whose descendants are the command's."""

    def __init__(self, *, polls_memory: bool) -> None:
        self._polls_memory = polls_memory
        self._cpu: dict[int, float] = {}  # by process, when it was last seen
        self._launch_cpu = 0.0
        self._memory = 0
        self.next_poll = float("inf")

    def start(self) -> None:
        self._launch_cpu = sum(map(_cpu_seconds, _descendants(os.getpid())))
        self.next_poll = time.monotonic() + POLL_SECONDS

    def poll(self) -> None:
        """The kernel counts only processes that were waited for, and only the largest one's memory."""
        began, processes = time.monotonic(), _descendants(os.getpid())
        self._cpu |= {each: seconds for each in processes if (seconds := _cpu_seconds(each))}
        if self._polls_memory:
            self._memory = max(self._memory, sum(map(_memory_bytes, processes)))
        self.next_poll = began + max(POLL_SECONDS, (time.monotonic() - began) / _POLL_SHARE)

    def totals(self) -> dict[str, float]:
        """Once every descendant is gone."""
        counted = resource.getrusage(resource.RUSAGE_CHILDREN)
        cpu = max(counted.ru_utime + counted.ru_stime, sum(self._cpu.values())) - self._launch_cpu
        return {"cpu": max(cpu, 1e-6), "memory": max(self._memory, counted.ru_maxrss * _MAXRSS_BYTES)}


def _descendants(parent: int) -> list[int]:
    found = [parent]
    for process in found:
        for listing in Path(f"/proc/{process}/task").glob("*/children"):
            with suppress(OSError):
                found += map(int, listing.read_bytes().split())
    return found[1:]


def _cpu_seconds(process: int) -> float:
    with suppress(OSError):
        return time.clock_gettime(~process << 3 | 2)  # the id that clock_getcpuclockid gives
    return 0.0


def _memory_bytes(process: int) -> int:
    """Its proportional share, so that pages shared with its relatives count once."""
    with suppress(OSError, IndexError):
        return int(Path(f"/proc/{process}/smaps_rollup").read_bytes().partition(b"\nPss:")[2].split()[0]) * 1024
    return 0

"""What the loop asks of a runner."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from autoresearch.journal.events import Progress
from autoresearch.journal.records import EvaluationSpec, Measurement


@dataclass(frozen=True)
class Job:
    evaluation: int
    spec: EvaluationSpec
    slot: int
    timeout: float  # seconds for the `run` stage; may be infinite
    log: Path
    first_run: bool = False  # of the unedited code, which may use the network to fill its download caches
    test: bool = False  # score the test split too
    checks: bool = True  # False for code that has passed them
    baseline: Measurement | None = None  # it fixes the units, and the benchmarks that a wildcard must match
    run_began: float = math.inf  # Unix time; a file that has changed since may be an earlier evaluation's


class Runner(Protocol):
    hardware: str  # of one slot, in words

    async def evaluate(self, job: Job, report: Callable[[Progress], None]) -> Measurement:
        """Build, check, run and score a tree. A bad edit is a result; a bad machine raises a `Fault`.

        When cancelled, it ends every process that it started.
        """

    async def close(self) -> None: ...

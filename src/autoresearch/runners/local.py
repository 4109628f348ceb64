"""Evaluates trees on this machine."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from autoresearch.model.config import Config
from autoresearch.model.errors import Fault
from autoresearch.model.events import Progress
from autoresearch.model.records import Measurement, Snapshot
from autoresearch.runners.base import Job
from autoresearch.runners.bench import Bench, Rig
from autoresearch.runners.evaluation import Evaluation
from autoresearch.runners.leftovers import result_place
from autoresearch.runners.logs import open_log
from autoresearch.runners.policy import Sandbox
from autoresearch.runners.slots import Slot
from autoresearch.store.trees import Trees


class LocalRunner:
    """The sandbox and the scratch folder stay the caller's to close."""

    def __init__(
        self,
        config: Config,
        project: Path,
        trees: Trees,
        snapshot: Snapshot,
        sandbox: Sandbox,
        scratch: Path,
        slots: Sequence[Slot],
    ) -> None:
        if config.task.metric_file:
            result_place(config.task.metric_file)  # refuses a bad one before anything runs
        rig = Rig(config, project, trees, snapshot, sandbox)
        self._benches = [Bench(rig, slot, scratch / f"slot{number}") for number, slot in enumerate(slots)]

    async def evaluate(self, job: Job, report: Callable[[Progress], None]) -> Measurement:
        try:
            with open_log(job.log) as log:
                return await Evaluation(self._benches[job.slot], job, log, report).measure()
        except OSError as error:
            place = f" ({os.fsdecode(error.filename)!r})" if error.filename else ""
            raise Fault(
                f"This machine could not run an evaluation: {error.strerror or error}{place}. Fix it, then resume."
            ) from error

    async def close(self) -> None:
        """Nothing of its own outlives an evaluation."""

"""The code that runs on a Dask worker: one session for each run, and the functions that the harness calls."""

import asyncio
import os
import socket
import time
from collections import defaultdict
from collections.abc import Coroutine
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from dask.system import CPU_COUNT
from distributed import Worker

from autoresearch.config.schema import Config
from autoresearch.errors import TransientFault
from autoresearch.evaluation.base import Job
from autoresearch.evaluation.cluster.bundle import ProjectBundle
from autoresearch.evaluation.local import LocalRunner
from autoresearch.evaluation.logs import sealed_log
from autoresearch.evaluation.slots import Slot, divide, usable_cores
from autoresearch.evaluation.stage import run_setup
from autoresearch.journal.events import Progress
from autoresearch.journal.records import Measurement
from autoresearch.project.trees import Trees
from autoresearch.sandbox.mechanisms import open_sandbox
from autoresearch.sandbox.policy import Sandbox
from autoresearch.sandbox.scratch import remove_scratch, scratch_folder
from autoresearch.sandbox.secrets import run_masker

LEASE = 20.0  # seconds; a session that hears nothing from the harness for this long closes itself
T = TypeVar("T")


@dataclass(frozen=True)
class WorkerInfo:
    """Workers with equal `cores` use the same cores, and must divide them. The same goes for `gpus`."""

    release: str
    host: str
    cores: str
    gpus: str


class ResourcePart(NamedTuple):
    """One of `total` equal parts of a set of cores or GPUs."""

    resource: str
    number: int
    total: int


class SlotAssignment(NamedTuple):
    cores: ResourcePart
    gpus: ResourcePart


@dataclass(frozen=True)
class WorkerResult:
    result: Measurement
    log: bytes
    sealed_log: bytes | None


class WorkerSession:
    def __init__(self, key: str, config: Config, slot: Slot, sandbox: Sandbox, scratch: Path) -> None:
        self._key, self._config, self._slot, self._sandbox, self._scratch = key, config, slot, sandbox, scratch
        self._trees = Trees(scratch / "trees.git")
        self._has_downloaded = config.sandbox.network
        self._work: asyncio.Task[Any] | None = None
        self.heard_at = time.monotonic()
        self._watch = asyncio.create_task(self._leave_when_abandoned())

    async def run_cancellable(self, work: Coroutine[Any, Any, T]) -> T:
        task = asyncio.create_task(work)
        self._work = task
        await asyncio.wait([task])
        if task.cancelled():
            raise TransientFault("A worker dropped its work, after hearing nothing from this process.")
        return task.result()

    async def prepare(self, bundle: ProjectBundle) -> None:
        project = self._scratch / "project"
        bundle.unpack(project, self._trees)
        if self._config.task.setup:
            await run_setup(self._config.task.setup, project)
            bundle.restore_files(project)  # every worker must score against the same labels
        snapshot = bundle.available_snapshot(project)
        self._baseline = snapshot.tree
        self._missing_inputs = sorted(set(bundle.snapshot.inputs) - set(snapshot.inputs))
        arguments = (self._config, project, self._trees, snapshot, self._sandbox, self._scratch, [self._slot])
        self._runner = LocalRunner(*arguments)

    async def evaluate(self, job: Job, code: bytes, worker: Worker) -> WorkerResult:
        def report(progress: Progress) -> None:
            worker.log_event(self._key, progress.model_dump())

        self._trees.receive(code)
        job = replace(job, slot=0, log=self._scratch / "evaluation.log")
        sealed = sealed_log(job.log)
        sealed.unlink(missing_ok=True)
        async with _LOCKS[worker.address]:
            result = await self._runner.evaluate(job, report)
            if result.failure in ("crash", "failed_checks") and not (self._has_downloaded or job.first_run):
                # It may have needed a download that only another machine has made. Edited code never gets the network.
                spent = result.cost_usd
                unedited = job.spec.model_copy(update={"tree": self._baseline})
                first = replace(job, spec=unedited, first_run=True, test=False, timeout=float("inf"))
                spent += (await self._runner.evaluate(first, report)).cost_usd
                self._has_downloaded = True
                result = await self._runner.evaluate(job, report)
                result = result.model_copy(update={"cost_usd": result.cost_usd + spent})
        self._has_downloaded |= job.first_run
        if result.failure and (missing := [name for name in self._missing_inputs if name in result.tail]):
            advice = f" Workers do not get {', '.join(missing)}; have task.setup create it."
            result = result.model_copy(update={"reason": result.reason + advice})
        return WorkerResult(result, job.log.read_bytes(), sealed.read_bytes() if sealed.exists() else None)

    async def cancel(self) -> None:
        if self._work:
            self._work.cancel()
            await asyncio.wait([self._work])

    async def close(self) -> None:
        await self.cancel()
        await self._sandbox.close()
        await asyncio.to_thread(remove_scratch, self._scratch)

    async def _leave_when_abandoned(self) -> None:
        while (left := self.heard_at + LEASE - time.monotonic()) > 0:
            await asyncio.sleep(left)
        await close_session(self._key)


_SESSIONS: dict[str, WorkerSession] = {}
_LOCKS: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)  # runs that share a worker take turns


def describe() -> WorkerInfo:
    host, gpus = socket.gethostname(), os.environ.get("CUDA_VISIBLE_DEVICES")
    return WorkerInfo(version("autoresearch"), host, f"{host} cores {usable_cores()}", f"{host} gpus {gpus}")


async def open_session(key: str, config: Config, assignment: SlotAssignment) -> tuple[str, str]:
    """The hardware that an evaluation gets here, in words, and the mechanism that confines it."""
    gpus = divide(assignment.gpus.total, config.task.gpus, spare=False)[0][assignment.gpus.number].gpus
    slot = divide(assignment.cores.total, 0, spare=False)[0][assignment.cores.number]
    # Dask limits its workers to one thread for each library, and CPU_COUNT knows a container's quota.
    slot = replace(slot, gpus=gpus, threads=max(1, min(len(slot.cores), CPU_COUNT // assignment.cores.total)))
    scratch = scratch_folder(Path(key))
    sandbox = await open_sandbox(config.sandbox, scratch, run_masker(config, scratch))
    _SESSIONS[key] = WorkerSession(key, config, slot, sandbox, scratch)
    return slot.describe(), sandbox.name


async def prepare(key: str, bundle: ProjectBundle) -> None:
    await _session(key).run_cancellable(_session(key).prepare(bundle))


async def evaluate(key: str, job: Job, code: bytes, dask_worker: Worker) -> WorkerResult:
    return await _session(key).run_cancellable(_session(key).evaluate(job, code, dask_worker))


async def cancel(key: str) -> None:
    await _session(key).cancel()


def renew(key: str) -> None:
    if key in _SESSIONS:
        _SESSIONS[key].heard_at = time.monotonic()


async def close_session(key: str) -> None:
    if session := _SESSIONS.pop(key, None):
        await session.close()


def _session(key: str) -> WorkerSession:
    if key not in _SESSIONS:
        raise ConnectionResetError("it gave up its place, after hearing nothing from this process")
    return _SESSIONS[key]

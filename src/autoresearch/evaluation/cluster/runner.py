"""Evaluates trees on the workers of a Dask cluster, one at a time on each."""

import asyncio
import logging
import secrets
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

from distributed import Client
from distributed.utils import silence_logging_cmgr

from autoresearch.config.schema import Config
from autoresearch.errors import AutoresearchError, Fault, TransientFault, UsageError
from autoresearch.evaluation.base import Job
from autoresearch.evaluation.cluster import worker
from autoresearch.evaluation.cluster.bundle import ProjectBundle
from autoresearch.evaluation.cluster.worker import ResourcePart, SlotAssignment, WorkerInfo
from autoresearch.evaluation.logs import sealed_log
from autoresearch.journal.events import Progress
from autoresearch.journal.records import Measurement, Snapshot
from autoresearch.project.files import writing
from autoresearch.project.trees import Trees

POLL_SECONDS = 1.0
_CONNECT_SECONDS = 10


class WorkerLost(TransientFault):
    """A worker has died, or cannot be reached."""


@dataclass(eq=False)
class RemoteWorker:
    client: Any  # a distributed.Client, whose methods have no types
    address: str
    key: str = field(default_factory=lambda: f"autoresearch-{secrets.token_hex(8)}")
    assignment: SlotAssignment | None = None
    report: Callable[[Progress], None] | None = None  # while it evaluates

    async def call(self, function: Callable[..., Any], *arguments: object) -> Any:
        """Dask would spend half a minute trying to reach a dead worker, so ask the scheduler whether it is alive."""
        call = asyncio.ensure_future(self.client.run(function, *arguments, workers=[self.address]))
        try:
            while not (await asyncio.wait([call], timeout=POLL_SECONDS))[0]:
                if self.address not in await list_workers(self.client):
                    raise ConnectionResetError("it left the cluster")
            return call.result()[self.address]
        except OSError as error:
            raise WorkerLost(f"Lost the worker {self.address}: {error}") from None
        except ImportError as error:
            raise UsageError(f"The worker {self.address} needs autoresearch[cluster] installed: {error}.") from None
        finally:
            call.cancel()

    async def evaluate(self, job: Job, code: bytes) -> worker.WorkerResult:
        call = asyncio.ensure_future(self.call(worker.evaluate, self.key, job, code))
        try:
            returned: worker.WorkerResult = await asyncio.shield(call)
            return returned
        except asyncio.CancelledError:
            with suppress(Fault):
                while not call.done():  # repeated, since the cancel may arrive before the evaluation starts
                    await self.call(worker.cancel, self.key)
                    await asyncio.wait([call], timeout=POLL_SECONDS)
            await asyncio.gather(call, return_exceptions=True)
            raise

    async def keep_alive(self) -> None:
        with suppress(WorkerLost):
            while True:
                await asyncio.sleep(worker.LEASE / 4)
                await self.call(worker.renew, self.key)

    def on_event(self, event: tuple[float, dict[str, Any]]) -> None:
        if self.report:
            self.report(Progress.model_validate(event[1]))


async def list_workers(client: Any) -> set[str]:
    with suppress(OSError):
        if client.status == "running":
            return set(await client.nthreads())
    raise Fault("The connection to the Dask scheduler is lost. Start the cluster again, then resume.")


class ClusterRunner:
    capacity: int  # evaluations at once
    sandbox: str  # the workers' mechanism
    hardware: str
    shares_this_machine = False  # whether any worker runs here

    def __init__(self, client: Any, config: Config, trees: Trees, bundle: ProjectBundle) -> None:
        self._client, self._config, self._trees, self._bundle = client, config, trees, bundle
        self._remotes: dict[RemoteWorker, asyncio.Task[None]] = {}  # each with the task that renews its lease
        self._idle: asyncio.Queue[RemoteWorker] = asyncio.Queue()
        self._part_counts: dict[str, int] = {}  # by resource; fixed at first sight, so a replacement's part is equal
        self._hardware: tuple[str, str] | None = None  # its description, and the first worker that had it
        self._adding = asyncio.Lock()

    @classmethod
    async def connect(cls, config: Config, project: Path, trees: Trees, snapshot: Snapshot) -> Self:
        address, bundle = config.search.cluster, ProjectBundle.pack(project, trees, snapshot)
        try:
            client = await Client(  # type: ignore[no-untyped-call]
                address, asynchronous=True, set_as_default=False, timeout=_CONNECT_SECONDS
            )
        except (OSError, ValueError) as error:
            raise UsageError(f"No Dask scheduler answers at {address} ({error}). Check search.cluster.") from None
        runner = cls(client, config, trees, bundle)
        try:
            deadline = time.monotonic() + _CONNECT_SECONDS
            while not await list_workers(client) and time.monotonic() < deadline:
                await asyncio.sleep(POLL_SECONDS)
            await runner._add_workers()
            if not runner._remotes:
                raise UsageError(f"The cluster at {address} has no workers. Start them, and wait until they join.")
        except BaseException:
            await runner.close()
            raise
        runner.capacity = len(runner._remotes)
        return runner

    async def evaluate(self, job: Job, report: Callable[[Progress], None]) -> Measurement:
        code = self._trees.export(job.spec.tree, without=self._bundle.snapshot.tree)
        remote = await self._idle_worker()
        remote.report = report
        try:
            returned = await remote.evaluate(job, code)
        except WorkerLost:
            self._remotes.pop(remote).cancel()
            raise
        finally:
            remote.report = None
            if remote in self._remotes:
                self._idle.put_nowait(remote)
        with writing(job.log.parent):
            job.log.write_bytes(returned.log)
            if returned.sealed_log is not None:
                sealed_log(job.log).write_bytes(returned.sealed_log)
        return returned.result

    async def close(self) -> None:
        await asyncio.gather(*map(self._remove, list(self._remotes)))
        with silence_logging_cmgr(logging.CRITICAL):  # with the scheduler gone, Dask logs a traceback here
            await self._client.close()

    async def _idle_worker(self) -> RemoteWorker:
        """An idle worker. Waiting means that one was lost, so it looks for a replacement meanwhile."""
        while self._idle.empty():
            await self._add_workers()
            if not self._remotes:
                raise WorkerLost("The cluster has no workers left.")
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS):
                    return await self._idle.get()
        return self._idle.get_nowait()

    async def _add_workers(self) -> None:
        """Set up the workers that are new. If one cannot serve, the error says why and none of them is taken."""
        async with self._adding:
            known = {remote.address for remote in self._remotes}
            new = [RemoteWorker(self._client, each) for each in sorted(await list_workers(self._client) - known)]
            self._assign_slots(new, await asyncio.gather(*(remote.call(worker.describe) for remote in new)))
            new = [remote for remote in new if remote.assignment]
            self._remotes |= {remote: asyncio.create_task(remote.keep_alive()) for remote in new}
            try:
                for step in self._open_session, self._prepare:
                    for outcome in await asyncio.gather(*map(step, new), return_exceptions=True):
                        if isinstance(outcome, BaseException):
                            raise outcome
            except BaseException:
                await asyncio.gather(*map(self._remove, new))
                raise
            for remote in new:
                self._idle.put_nowait(remote)

    def _assign_slots(self, new: list[RemoteWorker], infos: list[WorkerInfo]) -> None:
        """Give each worker its own part of its machine's cores and GPUs, if a part of both is free."""
        taken = {part for remote in self._remotes for part in remote.assignment or ()}
        resources = [resource for info in infos for resource in (info.cores, info.gpus)]
        for remote, info in zip(new, infos, strict=True):
            if info.release != (release := version("autoresearch")):
                raise UsageError(f"{remote.address} has autoresearch {info.release}. Install {release} there.")
            self.shares_this_machine |= info.host == socket.gethostname()
            free = []
            for resource in info.cores, info.gpus:
                total = self._part_counts.setdefault(resource, resources.count(resource))
                parts = (ResourcePart(resource, number, total) for number in range(total))
                free += [part for part in parts if part not in taken][:1]
            if len(free) == 2:
                remote.assignment = SlotAssignment(*free)
                taken.update(free)

    async def _open_session(self, remote: RemoteWorker) -> None:
        self.hardware, self.sandbox = await remote.call(
            worker.open_session, remote.key, self._config, remote.assignment
        )
        self._hardware = self._hardware or (self.hardware, remote.address)
        if self.hardware != self._hardware[0]:
            raise UsageError(
                f"Results compare only on equal hardware, but {self._hardware[1]} has {self._hardware[0]} "
                f"and {remote.address} has {self.hardware}. Use a cluster whose workers are alike."
            )

    async def _prepare(self, remote: RemoteWorker) -> None:
        self._client.subscribe_topic(remote.key, remote.on_event)
        await remote.call(worker.prepare, remote.key, self._bundle)

    async def _remove(self, remote: RemoteWorker) -> None:
        self._remotes.pop(remote).cancel()
        with suppress(AutoresearchError):  # then its lease runs out, and it tidies up by itself
            await remote.call(worker.close_session, remote.key)

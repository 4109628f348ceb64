"""Evaluates trees on the workers of a Dask cluster, one at a time on each."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

from distributed import Client
from distributed.utils import silence_logging_cmgr

from autoresearch.model.config import Config
from autoresearch.model.errors import AutoresearchError, UsageError
from autoresearch.model.events import Progress
from autoresearch.model.records import Measurement, Snapshot
from autoresearch.runners import station
from autoresearch.runners.base import Job
from autoresearch.runners.logs import sealed_log
from autoresearch.runners.parcel import Parcel
from autoresearch.runners.remote import POLL_SECONDS, Remote, WorkerLost, list_workers
from autoresearch.runners.station import Seat, Share, Site
from autoresearch.store.files import writing
from autoresearch.store.trees import Trees

_CONNECT_SECONDS = 10


class ClusterRunner:
    capacity: int  # evaluations at once
    sandbox: str  # the workers' mechanism

    def __init__(self, client: Any, config: Config, trees: Trees, parcel: Parcel) -> None:
        self._client, self._config, self._trees, self._parcel = client, config, trees, parcel
        self._remotes: dict[Remote, asyncio.Task[None]] = {}  # with what keeps each one's lease
        self._idle: asyncio.Queue[Remote] = asyncio.Queue()
        self._sharers: dict[str, int] = {}  # fixed when first seen, so that a replacement gets the same share
        self._hardware: tuple[str, str] | None = None  # and the first worker that had it
        self._recruiting = asyncio.Lock()

    @classmethod
    async def connect(cls, config: Config, project: Path, trees: Trees, snapshot: Snapshot) -> Self:
        address, parcel = config.search.cluster, Parcel.pack(project, trees, snapshot)
        try:
            client = await Client(  # type: ignore[no-untyped-call]
                address, asynchronous=True, set_as_default=False, timeout=_CONNECT_SECONDS
            )
        except (OSError, ValueError) as error:
            raise UsageError(f"No Dask scheduler answers at {address} ({error}). Check search.cluster.") from None
        runner = cls(client, config, trees, parcel)
        try:
            deadline = time.monotonic() + _CONNECT_SECONDS
            while not await list_workers(client) and time.monotonic() < deadline:
                await asyncio.sleep(POLL_SECONDS)
            await runner._recruit()
            if not runner._remotes:
                raise UsageError(f"The cluster at {address} has no workers. Start them, and wait until they join.")
        except BaseException:
            await runner.close()
            raise
        runner.capacity = len(runner._remotes)
        return runner

    async def evaluate(self, job: Job, report: Callable[[Progress], None]) -> Measurement:
        code = self._trees.export(job.tree, without=self._parcel.snapshot.tree)
        remote = await self._take()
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
        await asyncio.gather(*map(self._dismiss, list(self._remotes)))
        with silence_logging_cmgr(logging.CRITICAL):  # with the scheduler gone, Dask logs a traceback here
            await self._client.close()

    async def _take(self) -> Remote:
        """An idle worker. Waiting means that one was lost, so it looks for a replacement meanwhile."""
        while self._idle.empty():
            await self._recruit()
            if not self._remotes:
                raise WorkerLost("The cluster has no workers left.")
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS):
                    return await self._idle.get()
        return self._idle.get_nowait()

    async def _recruit(self) -> None:
        """Set up the workers that are new. If one cannot serve, the error says why and none of them is taken."""
        async with self._recruiting:
            known = {remote.address for remote in self._remotes}
            new = [Remote(self._client, each) for each in sorted(await list_workers(self._client) - known)]
            self._seat(new, await asyncio.gather(*(remote.call(station.locate) for remote in new)))
            new = [remote for remote in new if remote.seat]
            self._remotes |= {remote: asyncio.create_task(remote.keep_alive()) for remote in new}
            try:
                for step in self._admit, self._prepare:
                    for outcome in await asyncio.gather(*map(step, new), return_exceptions=True):
                        if isinstance(outcome, BaseException):
                            raise outcome
            except BaseException:
                await asyncio.gather(*map(self._dismiss, new))
                raise
            for remote in new:
                self._idle.put_nowait(remote)

    def _seat(self, new: list[Remote], sites: list[Site]) -> None:
        """Give each worker its own part of what it shares with others. One that finds no part free gets no seat."""
        taken: defaultdict[str, set[int]] = defaultdict(set)
        for share in (share for remote in self._remotes for share in remote.seat or ()):
            taken[share.what].add(share.number)
        wanted = [what for site in sites for what in (site.cores, site.gpus)]
        for remote, site in zip(new, sites, strict=True):
            if site.release != (release := version("autoresearch")):
                raise UsageError(f"{remote.address} has autoresearch {site.release}. Install {release} there.")
            shares = []
            for what in site.cores, site.gpus:
                sharers = self._sharers.setdefault(what, wanted.count(what))
                shares += [Share(what, number, sharers) for number in range(sharers) if number not in taken[what]][:1]
            if len(shares) == 2:
                remote.seat = Seat(*shares)
                for share in shares:
                    taken[share.what].add(share.number)

    async def _admit(self, remote: Remote) -> None:
        hardware, self.sandbox = await remote.call(station.arrive, remote.key, self._config, remote.seat)
        self._hardware = self._hardware or (hardware, remote.address)
        if hardware != self._hardware[0]:
            raise UsageError(
                f"Results compare only on equal hardware, but {self._hardware[1]} has {self._hardware[0]} "
                f"and {remote.address} has {hardware}. Use a cluster whose workers are alike."
            )

    async def _prepare(self, remote: Remote) -> None:
        self._client.subscribe_topic(remote.key, remote.on_event)
        await remote.call(station.prepare, remote.key, self._parcel)

    async def _dismiss(self, remote: Remote) -> None:
        self._remotes.pop(remote).cancel()
        with suppress(AutoresearchError):  # then its lease runs out, and it tidies up by itself
            await remote.call(station.leave, remote.key)

"""One cluster worker, as the harness sees it."""

import asyncio
import secrets
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from autoresearch.model.errors import Fault, TransientFault, UsageError
from autoresearch.model.events import Progress
from autoresearch.runners import station
from autoresearch.runners.base import Job
from autoresearch.runners.station import Seat

POLL_SECONDS = 1.0


class WorkerLost(TransientFault):
    """A worker, or the way to it, is gone."""


@dataclass(eq=False)
class Remote:
    client: Any  # a distributed.Client, whose methods have no types
    address: str
    key: str = field(default_factory=lambda: f"autoresearch-{secrets.token_hex(8)}")
    seat: Seat | None = None
    report: Callable[[Progress], None] | None = None  # while it evaluates

    async def call(self, function: Callable[..., Any], *arguments: object) -> Any:
        """Dask would spend half a minute dialling a dead worker, so the scheduler is asked whether it still lives."""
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

    async def evaluate(self, job: Job, code: bytes) -> station.Returned:
        call = asyncio.ensure_future(self.call(station.evaluate, self.key, job, code))
        try:
            returned: station.Returned = await asyncio.shield(call)
            return returned
        except asyncio.CancelledError:
            with suppress(Fault):
                while not call.done():  # again, if the order to stop overtook the order to start
                    await self.call(station.cancel, self.key)
                    await asyncio.wait([call], timeout=POLL_SECONDS)
            await asyncio.gather(call, return_exceptions=True)
            raise

    async def keep_alive(self) -> None:
        with suppress(WorkerLost):
            while True:
                await asyncio.sleep(station.LEASE / 4)
                await self.call(station.renew, self.key)

    def on_event(self, event: tuple[float, dict[str, Any]]) -> None:
        if self.report:
            self.report(Progress.model_validate(event[1]))


async def list_workers(client: Any) -> set[str]:
    with suppress(OSError):
        if client.status == "running":
            return set(await client.nthreads())
    raise Fault("The connection to the Dask scheduler is lost. Start the cluster again, then resume.")

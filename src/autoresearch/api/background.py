"""Runs our event loop in a thread of its own: a notebook's loop is left alone, and Ctrl-C has two strengths."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")


@dataclass
class Brake:
    gently: Callable[[], None] | None = None  # set by work that can end early without losing anything


def run_to_end(work: Callable[[Brake], Awaitable[T]]) -> T:
    """The first Ctrl-C brakes gently and the second cancels. Either is raised again once the work has cleaned up."""
    brake, result, runner = Brake(), Future[T](), asyncio.Runner(loop_factory=asyncio.new_event_loop)
    loop = runner.get_loop()

    async def call() -> T:
        return await work(brake)

    async def join() -> T:
        return await task

    def thread() -> None:
        try:
            with runner:
                value = runner.run(join())
            result.set_result(value)
        except BaseException as error:  # handed to the caller's thread
            result.set_exception(error)

    task = loop.create_task(call())
    threading.Thread(target=thread, name="autoresearch").start()
    interruption: BaseException | None = None
    while not result.done():
        try:
            wait([result])
        except (KeyboardInterrupt, SystemExit) as error:
            gently = brake.gently if isinstance(error, KeyboardInterrupt) and not interruption else None
            with suppress(RuntimeError):  # the loop has just closed
                loop.call_soon_threadsafe(gently or task.cancel)
            interruption = error
    if interruption:
        raise interruption
    return result.result()

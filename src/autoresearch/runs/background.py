"""Runs our event loop in a thread of its own: a notebook's loop is left alone, and a second Ctrl-C can cancel it."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")


@dataclass
class Interrupt:
    wind_down: Callable[[], None] | None = None  # set by work that can end early without losing anything


def run_to_end(work: Callable[[Interrupt], Awaitable[T]]) -> T:
    """A first Ctrl-C winds the work down and a second cancels it. Either is raised again after the clean-up."""
    interrupt, result, runner = Interrupt(), Future[T](), asyncio.Runner(loop_factory=asyncio.new_event_loop)
    loop = runner.get_loop()

    async def call() -> T:
        return await work(interrupt)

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
            wait([result], 0.2)  # a signal that reaches another thread does not end a wait
        except (KeyboardInterrupt, SystemExit) as error:
            wind_down = interrupt.wind_down if isinstance(error, KeyboardInterrupt) and not interruption else None
            with suppress(RuntimeError):  # the loop has just closed
                loop.call_soon_threadsafe(wind_down or task.cancel)
            interruption = error
    if interruption:
        raise interruption
    return result.result()

"""A model's turns in one call, as the claude and api back ends share them: when to warn it, wait or stop."""

import asyncio
import math
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from autoresearch.agents.base import Reply, Request
from autoresearch.agents.clock import CallClock
from autoresearch.agents.cost import CostMeter
from autoresearch.agents.tools import ToolExecutor, valid_text
from autoresearch.errors import TransientFault
from autoresearch.text import count, dollars, format_duration, sentence

MAX_TURNS = 60  # replies in one call; a model that needs more is stuck in a loop
MAX_ANSWER_CHARS = 32_000
WARNING_SHARE = 0.25  # of the time or the dollars: with less left, the model is told to finish
WARNING_TURNS = 3  # or with fewer turns left, by their number or by the cost of the last
PATIENCE_SECONDS = 300.0  # for a provider that fails after turns have been paid for


class Conversation:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.clock = CallClock(request.rung.seconds, request.deadline)
        self.meter = CostMeter(request.rung.price)
        self.tools = ToolExecutor(request, self.clock)
        self.turns = 0
        self._ran_out_of = ""
        self._waited = 0.0

    @asynccontextmanager
    async def limited(self) -> AsyncIterator[None]:
        """Ends the block when the time is up. No tool outlives it."""
        try:
            async with self.clock.enforced():
                yield
        except TimeoutError:
            self._ran_out_of = "time"
        finally:
            await self.tools.close()

    def end_turn(self, called: Sequence[str]) -> str | None:
        """After a reply that called these tools: what else to tell the model, or None if the call is over."""
        self.turns += 1
        refusal = self.tools.end_turn(called)
        if self.tools.explanation is not None:
            return None
        if self.turns >= MAX_TURNS or not self.affords_reply:
            self._ran_out_of = "replies" if self.affords_reply else "dollars"
            return None
        return " ".join(filter(None, [refusal, self._warning()]))

    @property
    def affords_reply(self) -> bool:
        """The next reply is taken to cost as much as the last."""
        return self._usd_left >= self.meter.last_usd

    def would_wait(self, seconds: float) -> bool:
        """Before any turn is paid for, waiting is left to the loop."""
        return self.turns > 0 and seconds < min(PATIENCE_SECONDS - self._waited, self.clock.wall_left)

    async def wait_out(self, fault: TransientFault) -> None:
        """Raises the fault if it is not worth waiting for."""
        seconds = fault.retry_after or max(1.0, self._waited)
        if not self.would_wait(seconds):
            raise fault
        if self.request.harness:
            self.request.harness.notice(f"{sentence(str(fault))} Waiting {format_duration(seconds)}, then going on.")
        self._waited += seconds
        with self.clock.paused():
            await asyncio.sleep(seconds)

    def reply(self, last_text: str) -> Reply:
        text = self.tools.explanation or last_text
        if self._ran_out_of and self.request.edit and self.tools.explanation is None:
            text = f"Unfinished: the call ran out of {self._ran_out_of}.\n\n{text}"
        return Reply(
            valid_text(text.strip()[:MAX_ANSWER_CHARS]),
            self.meter.usd,
            timed_out=self._ran_out_of == "time",
            answered_by=self.meter.model,
            tools=dict(self.tools.used),
            input_tokens=self.meter.input_tokens,
            output_tokens=self.meter.output_tokens,
        )

    @property
    def _usd_left(self) -> float:
        cap, harness = self.request.max_cost_usd, self.request.harness
        return math.inf if cap is None else cap - (self.meter.usd or 0.0) - (harness.trials_usd if harness else 0.0)

    def _warning(self) -> str:
        seconds, usd, short = self.clock.left, self._usd_left, []
        if seconds < WARNING_SHARE * self.clock.seconds:
            short.append(format_duration(max(0.0, seconds)))
        if usd < max(WARNING_SHARE * (self.request.max_cost_usd or 0.0), WARNING_TURNS * self.meter.last_usd):
            short.append(dollars(usd))
        if MAX_TURNS - self.turns <= WARNING_TURNS:
            short.append(count(MAX_TURNS - self.turns, "more turn"))
        step = "Finish your edit and call `submit` now." if self.request.edit else "Answer now."
        return f"This call is about to end: it has only {' and '.join(short)} left. {step}" if short else ""

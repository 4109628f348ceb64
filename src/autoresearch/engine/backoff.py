"""Waiting out a fault, longer each time that it comes back."""

import time

from autoresearch.model.errors import TransientFault
from autoresearch.model.events import Noticed
from autoresearch.model.text import sentence
from autoresearch.model.units import format_duration

LONGEST_SECONDS = 300.0


class Backoff:
    def __init__(self) -> None:
        self.failures = 0  # in a row
        self._until = 0.0

    @property
    def waiting(self) -> bool:
        return time.time() < self._until

    def succeeded(self) -> None:
        self.failures = 0

    def wait_out(self, fault: TransientFault) -> Noticed:
        if not self.waiting:  # work that failed together is one fault
            self.failures += 1
        doubled = min(LONGEST_SECONDS, 0.5 * 2 ** min(self.failures, 20))
        seconds = doubled if fault.retry_after is None else max(1.0, fault.retry_after)
        self._until = max(self._until, time.time() + seconds)
        return Noticed(text=f"{sentence(str(fault))} Waiting {format_duration(seconds)}, then trying again.")

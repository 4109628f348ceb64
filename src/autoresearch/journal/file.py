"""The append-only file of events that is the truth about a run."""

import fcntl
import gc
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar, cast

from pydantic import TypeAdapter, ValidationError

from autoresearch.errors import AutoresearchError, Fault, UsageError
from autoresearch.journal.events import FORMAT, EvaluationStarted, Event, Resumed, RunStarted
from autoresearch.journal.state import RunState
from autoresearch.masking import Masker

SomeEvent = TypeVar("SomeEvent", bound=Event)
_EVENT: TypeAdapter[Event] = TypeAdapter(Event)


class RunBusy(UsageError):
    """Another process is writing to the run."""


def read_events(path: Path) -> list[Event]:
    """Every whole event. A torn last line is a write that never happened."""
    events: list[Event] = []
    with path.open("rb") as lines:
        for line in lines:
            if not line.endswith(b"\n"):
                break
            try:
                if not events and (found := json.loads(line)["format"]) > FORMAT:
                    raise UsageError(f"{path} has journal format {found}, and this release reads {FORMAT}. Upgrade it.")
                events.append(_EVENT.validate_json(line))
            except (ValidationError, ValueError, LookupError, TypeError):
                raise AutoresearchError(f"Line {len(events) + 1} of {path} is damaged: it is not an event.") from None
    return _migrate(events)


def _migrate(events: list[Event]) -> list[Event]:
    if not events or not isinstance(start := events[0], RunStarted) or start.format == FORMAT:
        return events
    return [_migrated(event, start) for event in events]


def _migrated(event: Event, start: RunStarted) -> Event:
    match event:
        case EvaluationStarted(budget=0):  # in format 1 every evaluation had the task's whole budget
            return event.model_copy(update={"budget": start.config.task.budget})
        case RunStarted() | Resumed() if "shell" not in event.config.agent.model_fields_set:
            # Before format 3 no model could run code. A preset's run, above all, must go on as it began.
            agent = event.config.agent.model_copy(update={"shell": False, "trial": False})
            return event.model_copy(update={"config": event.config.model_copy(update={"agent": agent})})
    return event


def read_state(path: Path) -> RunState:
    with _no_collection():
        return _fold(path, read_events(path))


@contextmanager
def _no_collection() -> Iterator[None]:
    """Reading makes no garbage, and looking for some would double its time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _fold(path: Path, events: list[Event]) -> RunState:
    if not events or not isinstance(events[0], RunStarted):
        raise UsageError(f"The run in {path.parent} ended before it began. Start one with `autoresearch run`.")
    state = RunState(events[0])
    for event in events[1:]:
        state.apply(event)
    return state


def has_writer(path: Path) -> bool:
    with path.open("rb") as file:
        return not try_lock(file.fileno(), fcntl.LOCK_SH)


def try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


class Journal:
    """The one writer of a run. The kernel frees its lock however the process ends."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file = path.open("a+b", buffering=0)
        try:
            self._take_lock()
            self.state = read_state(path)
        except BaseException:
            self.close()
            raise
        self._size = self._file.truncate(path.read_bytes().rfind(b"\n") + 1)

    @staticmethod
    def create(path: Path, start: RunStarted) -> None:
        """The file appears with its first event whole, or not at all."""
        draft = path.with_suffix(".draft")
        with draft.open("wb") as file:
            file.write(_line(start))
            file.flush()
            os.fsync(file.fileno())
        draft.rename(path)

    def append(self, event: Event) -> None:
        """Sync the event to disk, and only then let it take effect."""
        line = _line(event)
        try:
            rest = memoryview(line)
            while rest:
                rest = rest[self._file.write(rest) :]
            os.fsync(self._file.fileno())
        except OSError as error:
            self._file.truncate(self._size)
            raise Fault(f"Cannot write {self._path}: {error.strerror}. Free some space, then resume.") from None
        self._size += len(line)
        self.state.apply(event)

    def close(self) -> None:
        self._file.close()

    def _take_lock(self) -> None:
        for _ in range(20):  # a reader holds the lock for an instant, to see whether the run is alive
            if try_lock(self._file.fileno(), fcntl.LOCK_EX):
                return
            time.sleep(0.01)
        raise RunBusy(f"Another process is working on {self._path.parent.name}. End it with `autoresearch stop`.")


def masked(event: SomeEvent, masker: Masker) -> SomeEvent:
    """With no secret in any of its texts."""
    line = _line(event)
    return event if (clean := masker.data(line)) == line else cast(SomeEvent, _EVENT.validate_json(clean))


def _line(event: Event) -> bytes:
    return event.model_dump_json().encode() + b"\n"

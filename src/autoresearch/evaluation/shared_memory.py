"""Keeps an evaluation from reading what earlier ones left in /dev/shm, which nono cannot make private.

The files cannot be deleted, since any of them may belong to the user's other work. They cannot always be hidden either:
Landlock then lets no file be created beside them, which breaks multiprocessing. So they are watched, and hidden only
from the repeat of a measurement during which one was opened.
"""

import asyncio
import os
import stat
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator
from contextlib import AsyncExitStack, closing, contextmanager, suppress
from pathlib import Path

from autoresearch.journal.records import Measurement
from autoresearch.sandbox.inotify import ONESHOT, OPEN, Inotify

_IDLE_SECONDS = 1.0

Files = tuple[Path, ...]


class LeftoverGuard:
    def __init__(self, slots: int, *, on_cluster: bool) -> None:
        self._slots = [asyncio.Lock() for _ in range(slots)]
        self._on_cluster = on_cluster  # then another worker's evaluation may run on this machine at any time

    async def measure(
        self, slot: int, leftovers: Callable[[], Files], measure: Callable[[Files], Awaitable[Measurement]]
    ) -> Measurement:
        """A measurement that read no leftover. `measure` takes the files to hide."""
        async with self._slots[slot]:
            with _watch(leftovers()) as opened:
                first = await measure(())
        if not opened:
            return first
        # inotify does not say who opened a file, so every other slot must be idle from here on.
        async with AsyncExitStack() as stack:
            for lock in self._slots:
                await stack.enter_async_context(lock)
            with _watch(opened, or_unwatchable=False) as opened_by_others:
                await asyncio.sleep(_IDLE_SECONDS)
            if opened_by_others == opened and not self._on_cluster:
                return first
            hiding = await measure(leftovers())
            if not hiding.failure:
                return hiding
            with _watch(leftovers()) as opened:  # another program may have opened its file just once
                last = await measure(())
        if not opened:
            return last
        advice = (
            f" It ran with {', '.join(map(str, sorted(opened)[:5]))} hidden, since an earlier evaluation may have left"
            " that, and nono then lets no file be created in /dev/shm. Use $TMPDIR, or install bubblewrap, which gives"
            " each command its own /dev/shm."
        )
        return hiding.model_copy(update={"reason": hiding.reason + advice})


def changed_files(since: float, exempt: Iterable[Path]) -> Files:
    """The files in /dev/shm that this user may have changed since then, outside the exempt paths."""
    skipped, found = {Path(os.path.realpath(path)) for path in exempt}, []
    paths = [Path("/dev/shm").resolve()]
    for path in paths:
        if path in skipped:
            continue
        with suppress(OSError):  # it is gone already, or another user's
            status = path.lstat()
            ours = status.st_uid == os.getuid() or os.access(path, os.W_OK)
            if stat.S_ISDIR(status.st_mode):
                paths += path.iterdir()
            elif stat.S_ISREG(status.st_mode) and status.st_ctime >= since and ours:
                found.append(path)
    return tuple(found)


@contextmanager
def _watch(files: Collection[Path], *, or_unwatchable: bool = True) -> Iterator[set[Path]]:
    """Gives a set that holds, after the block, the files that any process opened during it."""
    opened: set[Path] = set()
    if not files:
        yield opened
        return
    with closing(Inotify()) as inotify:
        watches = {}
        for file in files:
            try:
                watches[inotify.watch(file, OPEN | ONESHOT)] = file
            except OSError:
                if or_unwatchable and file.exists():
                    opened.add(file)
        yield opened
        opened |= {watches[watch] for watch, mask, _ in inotify.events() if mask & OPEN}

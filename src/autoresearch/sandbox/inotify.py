"""Linux's notices of what is done to files."""

import os
import struct
from collections.abc import Iterator
from pathlib import Path

from autoresearch.sandbox.launch import call_libc

OPEN, IS_FOLDER, ONESHOT = 0x20, 0x40000000, 0x80000000
CHANGES = 0x2000FCE  # a write, a new mode, or a file that is made, moved or deleted; no link is followed
_EVENT = struct.Struct("iIII")  # the watch's number, the mask, a cookie, and the length of the name that follows


class Inotify:
    def __init__(self) -> None:
        self._events = os.fdopen(call_libc("inotify_init1", os.O_NONBLOCK | os.O_CLOEXEC), "rb")

    def watch(self, path: Path, mask: int) -> int:
        return call_libc("inotify_add_watch", self._events.fileno(), bytes(path), mask)

    def events(self) -> Iterator[tuple[int, int, str]]:
        """The watch, the mask and the name in a watched folder, of each since the last call."""
        data, place = self._events.read() or b"", 0
        while place < len(data):
            watch, mask, _, length = _EVENT.unpack_from(data, place)
            place += _EVENT.size + length
            yield watch, mask, os.fsdecode(data[place - length : place].rstrip(b"\0"))

    def close(self) -> None:
        self._events.close()

"""Keeps what commands print, however much it is."""

import re
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from autoresearch.metrics.lines import decode
from autoresearch.text import plain

LOG_PART = 1 << 19  # bytes kept of a log's head, and as many of its tail
_TAIL_CHARACTERS = 2000  # of each stream
_TAIL_BYTES = 1 << 14
_PADDING = re.compile(r"(?<=\S) {60,}")  # out to the right margin


class ByteTail:
    """The last `size` bytes of a stream."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._chunks: deque[bytes] = deque()
        self._held = 0
        self.total = 0

    def add(self, data: bytes) -> None:
        self._chunks.append(data)
        self._held += len(data)
        self.total += len(data)
        while self._held - len(self._chunks[0]) >= self._size:
            self._held -= len(self._chunks.popleft())

    def __bytes__(self) -> bytes:
        return b"".join(self._chunks)[-self._size :]


class Log:
    """The head is written as it comes, so that it can be followed. The tail is written at the end."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._room = LOG_PART
        self._tail = ByteTail(LOG_PART)
        self._at_line_start = True

    def write(self, data: bytes) -> None:
        head, rest = data[: self._room], data[self._room :]
        if head:
            self._room -= len(head)
            self._file.write(head)
            self._file.flush()
        if rest:
            self._tail.add(rest)
        self._at_line_start = data.endswith(b"\n")

    def heading(self, text: str) -> None:
        self.write(("" if self._at_line_start else "\n").encode() + f"[{text}]\n".encode())

    def finish(self) -> None:
        if self._tail.total > LOG_PART:
            self._file.write(f"\n[{self._tail.total - LOG_PART:,} bytes left out]\n".encode())
        self._file.write(bytes(self._tail))


@contextmanager
def open_log(path: Path) -> Iterator[Log]:
    with path.open("wb") as file:
        log = Log(file)
        try:
            yield log
        finally:
            log.finish()


def sealed_log(log: Path) -> Path:
    """Where the scorer's output on the test split goes. Nothing that builds a prompt reads it."""
    return log.with_suffix(".test.log")


class Tail:
    """The end of a stage's output. Each stream keeps its own, so that stdout cannot push out a traceback."""

    def __init__(self) -> None:
        self._streams = {"stdout": ByteTail(_TAIL_BYTES), "stderr": ByteTail(_TAIL_BYTES)}

    def add(self, stream: str, data: bytes) -> None:
        self._streams[stream].add(data)

    def __str__(self) -> str:
        return "\n".join(filter(None, (as_shown(bytes(end))[-_TAIL_CHARACTERS:] for end in self._streams.values())))


def as_shown(output: bytes) -> str:
    """As a terminal would leave it: a redrawn line shows only its last state."""
    lines = (line.rstrip("\r").rpartition("\r")[2] for line in decode(output).split("\n"))
    return _PADDING.sub("  ", plain("\n".join(line.rstrip() for line in lines))).rstrip()


def read_log(path: Path, last_bytes: int = 2 * LOG_PART + 100) -> str:
    """Empty if there is no such log."""
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - last_bytes))
        return as_shown(file.read())


def run_and_scorer_output(path: Path, *, scored: bool) -> tuple[str, str]:
    """The end of what `task.run` printed, and of what `task.score` did."""
    text = read_log(path, 1 << 16) + "\n"
    before, _, scorer = text.rpartition("[score]\n") if scored and "[score]\n" in text else (text, "", "")
    return _end(before.rpartition("[run]\n")[2]), _end(scorer)


def _end(text: str) -> str:
    """From the start of a line, where there is one."""
    text = text.strip()
    end = text[-_TAIL_CHARACTERS:]
    return text if end == text else "[...]\n" + (end.partition("\n")[2] or end)

"""Reads metrics from a command's output as it streams, in bounded memory and faster than a pipe can fill."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from autoresearch.model.config import Task
from autoresearch.rules.numbers import read_match
from autoresearch.rules.readings import Grammar, Reading, decode, json_object, last_mention
from autoresearch.rules.tally import Tally

_BREAKS = bytes.maketrans(b"\r\b", b"\n\n")  # a redrawn line is a new line
_LONGEST_LINE = 1 << 17
# Every line is read, up to this many bytes at once and this many more each second. A flood beyond that is
# skimmed for the names that the task asks for, and only its end is read in full.
_BURST, _RATE, _END = 1 << 18, 1 << 15, 1 << 13
# Two pipes keep no order between them. A progress bar is taken to be this many seconds older than it seems,
# so that it loses to a result printed as it closes.
_BAR_LAG = 1.0


@dataclass
class _Stream:
    partial: bytes = b""  # a line that has not ended
    partial_at: float = 0.0
    backlog: bytes = b""  # the end of a flood, in whole lines
    backlog_at: float = 0.0


class MetricReader:
    """`feed` it each stream's bytes, cut anywhere; `finish`; and ask its `tally`."""

    def __init__(self, task: Task) -> None:
        self.tally = Tally(task)
        self._metric = task.metric
        self._pattern = re.compile(task.metric_pattern, re.MULTILINE) if task.metric_pattern else None
        self._grammar = Grammar(self.tally.wanted)
        self._streams: defaultdict[str, _Stream] = defaultdict(_Stream)
        self._bytes_read = 0

    def feed(self, source: str, data: bytes, seconds: float) -> None:
        stream = self._streams[source]
        at = seconds - _BAR_LAG if source == "stderr" and data.startswith(b"\r") else seconds
        data = data.translate(_BREAKS)
        if stream.partial and data.startswith(b"\n"):  # the line is as old as its text
            self._take(stream, stream.partial + b"\n", stream.partial_at)
            stream.partial = b""
        lines, end, partial = (stream.partial + data).rpartition(b"\n")
        if len(partial) > _LONGEST_LINE:
            lines, end, partial = lines + end + partial, b"\n", _unfinished(partial)
        stream.partial, stream.partial_at = partial, at
        if end:
            self._take(stream, lines + end, at)

    def finish(self) -> None:
        for stream in self._streams.values():
            self._read(stream.backlog, stream.backlog_at)
            self._read(stream.partial, stream.partial_at)
        self._streams.clear()

    def _take(self, stream: _Stream, lines: bytes, at: float) -> None:
        lines = stream.backlog + lines
        if self._bytes_read + len(lines) <= _BURST + _RATE * at:
            self._bytes_read += len(lines)
            stream.backlog = b""
            self._read(lines, at)
            return
        cut = lines.find(b"\n", -_END) + 1 if len(lines) > _END else 0
        stream.backlog, stream.backlog_at = lines[cut:], at
        for line in self._skim(lines[:cut]):
            self._read_line(line, at)

    def _read(self, lines: bytes, at: float) -> None:
        for line in decode(lines).split("\n"):
            self._read_line(line, at)

    def _read_line(self, line: str, at: float) -> None:
        if self._pattern:
            readings = (each for each in self._grammar.read(line) if not _answers(each, self._metric.lower()))
            self.tally.add(readings, at)
            matches = self._pattern.finditer(line) if line else ()
            self.tally.add((Reading(self._metric, self._metric, read_match(m, self._metric)) for m in matches), at)
        elif (data := json_object(line)) is not None:
            self.tally.add_object(data, at)
        elif ":" in line or "=" in line:
            self.tally.add(self._grammar.read(line), at)

    def _skim(self, lines: bytes) -> list[str]:
        """The last line with a value for each name that the task asks for, in their order."""
        lowered = lines.lower()
        names = [name for name in self.tally.wanted if not name.isascii() or name.encode() in lowered]
        if not names and not self._pattern:
            return []
        text = decode(lines)
        lower = text.replace("\u0130", "i").lower()  # the one letter that would grow, and shift the places
        spans = {span for name in names for span in self._last_lines(text, lower, name)}
        if self._pattern and self._pattern.search(text):
            spans.add(next((span for span in _backwards(text) if self._pattern.search(text[slice(*span)])), (0, 0)))
        return [text[start:end] for start, end in sorted(spans)]

    def _last_lines(self, text: str, lower: str, name: str) -> Iterator[tuple[int, int]]:
        if found := last_mention(name, qualified=True).match(lower):
            yield _around(text, found.end())
        end = len(text)
        while found := last_mention(name, qualified=False).match(lower, 0, end):
            end, line_end = _around(text, found.end())
            if any(each.name.lower() == name for each in self._grammar.read(text[end:line_end])):
                yield end, line_end
                return


def _answers(reading: Reading, name: str) -> bool:
    return name in (reading.name.lower(), reading.bare.lower())


def _unfinished(line: bytes) -> bytes:
    """The end of an endless line, to read again with what follows. It starts where it cannot cut a name short."""
    start, end = len(line) - 1024, len(line) - 512
    return line[max(start, line.rfind(b":", start, end), line.rfind(b"=", start, end)) :]


def _around(text: str, place: int) -> tuple[int, int]:
    return text.rfind("\n", 0, place) + 1, text.index("\n", place)


def _backwards(text: str) -> Iterator[tuple[int, int]]:
    start = len(text)
    while start:
        start, end = _around(text, start - 1)
        yield start, end

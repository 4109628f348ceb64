"""Reads metrics from a command's output as it streams, in bounded memory and faster than a pipe can fill."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from autoresearch.config.schema import Task
from autoresearch.metrics.lines import Context, LineParser, Reading, decode, last_mention
from autoresearch.metrics.numbers import read_match
from autoresearch.metrics.records import json_object
from autoresearch.metrics.tools import read_row
from autoresearch.metrics.values import MetricValues

_BREAKS = bytes.maketrans(b"\r\b", b"\n\n")  # a redrawn line is a new line
_LONGEST_LINE = 1 << 17
# Every line is read, up to this many bytes at once and this many more each second. Output beyond that rate is
# searched for the names that the task asks for, and only its end is read in full.
_BURST, _RATE, _END = 1 << 18, 1 << 15, 1 << 13
_MOST_SKIMMED = 50  # lines for one wildcard in a piece of skimmed output; with more, its end will have them too
# The order between stdout and stderr is not known. So a progress bar is dated this many seconds earlier,
# and its last update cannot replace a result that is printed at the same moment.
_BAR_LAG = 1.0


@dataclass
class _Stream:
    partial: bytes = b""  # a line that has not ended
    partial_at: float = 0.0
    backlog: bytes = b""  # the last whole lines of output that came too fast, still to be read in full
    backlog_at: float = 0.0
    context: Context = field(default_factory=Context)


class MetricReader:
    """`feed` it each stream's bytes, cut anywhere; `finish`; and ask its `values`."""

    def __init__(self, task: Task) -> None:
        self.values = MetricValues(task)
        self._metric = task.metric
        self._pattern = re.compile(task.metric_pattern, re.MULTILINE) if task.metric_pattern else None
        self._mention = re.compile(
            rf"(?<![\w/]){re.escape(task.metric)}(?![\w/])(?=.{{0,80}}\d).{{0,120}}", re.IGNORECASE
        )
        self._parser = LineParser(self.values.wanted)
        # A name with a wildcard or a dot is never printed whole, so its last plain part is searched for.
        composed = [name for name in self.values.wanted if "*" in name or "." in name]
        self._parts = (
            {part for name in composed for part in re.findall(r"[^*.]+", name)[-1:]} if not task.metric_file else ()
        )
        self._streams: defaultdict[str, _Stream] = defaultdict(_Stream)
        self._busy_until = 0.0  # when all that was read in full would be done, at the steady rate

    def feed(self, source: str, data: bytes, seconds: float) -> None:
        stream = self._streams[source]
        is_bar = source == "stderr" and data.startswith(b"\r")
        at = max(stream.partial_at, seconds - _BAR_LAG * is_bar)
        data = data.translate(_BREAKS)
        if stream.partial and data.startswith(b"\n"):  # date the line by when its text came, not its line break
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
            self._read(stream, stream.backlog, stream.backlog_at)
            self._read(stream, stream.partial, stream.partial_at)
        self._streams.clear()

    def _take(self, stream: _Stream, lines: bytes, at: float) -> None:
        lines, stream.backlog = stream.backlog + lines, b""
        busy_until = max(self._busy_until, at) + len(lines) / _RATE
        if busy_until - at <= _BURST / _RATE:
            self._busy_until = busy_until
            self._read(stream, lines, at)
            return
        cut = lines.find(b"\n", -_END) + 1 if len(lines) > _END else 0
        stream.backlog, stream.backlog_at = lines[cut:], at
        skimmed = Context(package=stream.context.package)
        for line in self._skim(lines[:cut]):
            self._read_line(line, skimmed, at)

    def _read(self, stream: _Stream, lines: bytes, at: float) -> None:
        for line in filter(None, decode(lines).split("\n")):
            self._read_line(line, stream.context, at)

    def _read_line(self, line: str, context: Context, at: float) -> None:
        if self._pattern:
            name, matches = self._metric, self._pattern.finditer(line)
            self.values.add((each for each in self._parser.read(line, context) if not each.is_named(name)), at)
            self.values.add((Reading(name, name, read_match(match, name)) for match in matches), at)
        elif (data := json_object(line)) is not None:
            self.values.add_object(data, at)
        else:
            self.values.add(self._parser.read(line, context) if (row := read_row(line, context)) is None else row, at)
            if mention := self._mention.search(line):
                self.values.mention = mention[0]
        context.previous = line

    def _skim(self, lines: bytes) -> list[str]:
        """The last line with a value for each name that the task asks for, in their order."""
        lowered = lines.lower()
        names = [name for name in self.values.wanted if not name.isascii() or name.encode() in lowered]
        parts = [part for part in self._parts if 0 < lowered.count(part.encode()) <= _MOST_SKIMMED]
        if not names and not parts and not self._pattern:
            return []
        text = decode(lines)
        spans = {span for name in names for span in self._last_lines(text, name)}
        for part in parts:  # with the line before, which may hold a benchmark's name
            for start, end in (_near(text, each.start()) for each in re.finditer(re.escape(part), text, re.IGNORECASE)):
                before = text.rfind("\n", 0, max(0, start - 1)) + 1
                spans |= {(start, end), (before, start - 1)} if 0 < start - before < 200 else {(start, end)}
        if self._pattern and self._pattern.search(text):
            spans.update(islice((span for span in _backwards(text) if self._pattern.search(text[slice(*span)])), 1))
        return [text[start:end] for start, end in sorted(spans)]

    def _last_lines(self, text: str, name: str) -> Iterator[tuple[int, int]]:
        """The last line that seems to give the name a value, and the last that does so with no qualifier before it."""
        lower = text.replace("\u0130", "i").lower()  # the only letter whose lower case is longer
        if not (found := last_mention(name, qualified=True).match(lower)):
            return
        yield _near(text, found.end())
        start = len(text)
        while found := last_mention(name, qualified=False).match(lower, 0, start):
            start, end = _near(text, found.end())
            if any(each.name.lower() == name for each in self._parser.read(text[start:end], Context())):
                yield start, end
                return


def _unfinished(line: bytes) -> bytes:
    """The end of an overlong line, to read again with what follows. It starts where it cannot cut a name short."""
    start, end = len(line) - 1024, len(line) - 512
    return line[max(start, line.rfind(b":", start, end), line.rfind(b"=", start, end)) :]


def _around(text: str, place: int) -> tuple[int, int]:
    return text.rfind("\n", 0, place) + 1, text.index("\n", place)


def _near(text: str, place: int) -> tuple[int, int]:
    """The line at this place, or only the part near it if the line is overlong."""
    start, end = _around(text, place)
    return (start, end) if end - start < _LONGEST_LINE else (max(start, place - 128), min(end, place + 128))


def _backwards(text: str) -> Iterator[tuple[int, int]]:
    start = len(text)
    while start:
        start, end = _around(text, start - 1)
        yield start, end

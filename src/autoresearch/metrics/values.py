"""What a stage has reported so far: the last value under each name, and the curve."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from autoresearch.config.schema import Bound, Task
from autoresearch.journal.records import Curve
from autoresearch.metrics.lines import Reading, read_object
from autoresearch.metrics.numbers import Unreadable

_MOST_POINTS = 64
_DIVERGED_AFTER = 3  # non-finite points in a row; mixed-precision training survives one or two
COST = "cost_usd"
_LARGEST = 1e100  # a larger number counts as infinite: scripts use one for failure, and its square may overflow
_MOST_NAMES = 40
_LONGEST_NAME = 100
_PLAIN_NUMBER = re.compile(r"-?[\d.]+(e[-+]?\d+)?%?")


class CurveBuffer:
    def __init__(self) -> None:
        self.latest: tuple[float, float] | None = None  # the last finite point
        self._points: list[tuple[float, float]] = []
        self.count = 0
        self._stride = 1
        self._bad_streak = 0

    def add(self, seconds: float, value: float) -> None:
        if not math.isfinite(value):
            # An infinity before any number is a best-so-far that has yet to be set.
            self._bad_streak += self.latest is not None or math.isnan(value)
            return
        self._bad_streak = 0
        self.latest = (max(round(seconds, 3), self.latest[0] if self.latest else 0.0), value)
        if self.count % self._stride == 0:
            self._points.append(self.latest)
            if len(self._points) == _MOST_POINTS:
                del self._points[1::2]
                self._stride *= 2
        self.count += 1

    @property
    def diverged(self) -> bool:
        return self._bad_streak >= _DIVERGED_AFTER

    def curve(self, name: str) -> Curve | None:
        """Evenly thinned, with its first and last points."""
        if self.latest is None:
            return None
        last = () if self._points[-1] is self.latest else (self.latest,)
        return Curve(name=name, points=(*self._points, *last), count=self.count)


class NoValue(Exception):
    """The output gives no usable value under a name. The message says why."""


class _Entry(NamedTuple):
    reading: Reading
    at: float
    finite: float | None  # the last finite value


class MetricValues:
    """Names match whole, in any letter case. `acc` also finds `test acc`, if that is the only candidate."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._metric = task.metric.lower()
        self._curve = (task.curve or task.metric).lower()
        self._bounds = [Bound.parse(text) for text in task.require]
        self.wanted = {self._metric, self._curve, COST, *(bound.metric.lower() for bound in self._bounds)}
        self._entries: dict[str, _Entry] = {}
        self._curves: dict[str, CurveBuffer] = {}
        self._error = ""  # from the `error` key of a JSON result

    def add(self, readings: Iterable[Reading], at: float) -> None:
        """`at` is in seconds. A reading older than the one stored under its name is ignored."""
        for reading in readings:
            key, bare, value = reading.name.lower(), reading.bare.lower(), reading.value
            if isinstance(value, float) and abs(value) > _LARGEST:
                reading = reading._replace(value=(value := math.copysign(math.inf, value)))
            held = self._entries.get(key)
            if at < held.at if held else not self._make_room(key):
                continue
            finite = value if isinstance(value, float) and math.isfinite(value) else held.finite if held else None
            self._entries[key] = _Entry(reading, at, finite)
            if self._metric in (key, bare):
                self._error = ""
            if self._curve in (key, bare) and isinstance(value, float):
                self._curves.setdefault(key, CurveBuffer()).add(at, value)

    def add_object(self, data: Mapping[str, Any], at: float) -> None:
        readings = list(read_object(data))
        self.add(readings, at)
        error = data.get("error")
        # A number there is an error rate, except in OpenEvolve's results, which have no other use for the key.
        is_rate = _PLAIN_NUMBER.fullmatch(str(error)) is not None
        failed = self._metric == "combined_score" if is_rate else bool(error)
        is_result = any(each.is_named(self._metric) for each in readings)
        if failed and self._metric != "error" and (is_result or not self._keys(self._metric)):
            self._error = ascii(error)[:500]

    def absorb(self, file: "MetricValues") -> None:
        """Take the metric from a file alone. Other names may come from either, and a printed curve has real times."""
        printed = {key: self._entries[key] for key in self._entries.keys() - self._keys(self._metric)}
        self._entries, self._error = dict(sorted(printed.items())) | file._entries, file._error
        if file.trace.count > self.trace.count:
            self._curves = file._curves

    def result(self) -> float:
        """The task's metric."""
        if self._error:
            raise NoValue(f"the result reports an error: {self._error}")
        return self.value(self._task.metric)

    def value(self, name: str) -> float:
        keys = self._keys(name.lower())
        if not keys:
            seen = ", ".join(entry.reading.name for entry in self._entries.values() if entry.finite is not None)
            is_printed = not (self._task.metric_file or self._task.metric_pattern)
            advice = f"; print it as `{name}: 0.91`" if is_printed else ""
            raise NoValue(f"there is no value for {name} (names seen: {seen or 'none'}){advice}")
        if len(keys) > 1:
            raise NoValue(f"{name} could be {' or '.join(map(repr, keys[:5]))}; name one of them in full")
        value = self._entries[keys[0]].reading.value
        if isinstance(value, Unreadable):
            raise NoValue(f"the last value of {name}, {value.text!r}, {value.cause}")
        if not math.isfinite(value):
            raise NoValue(f"the last value of {name} is {value}")
        return value

    def breach(self) -> str | None:
        """Why `task.require` is not met, if it is not."""
        for text, bound in zip(self._task.require, self._bounds, strict=True):
            try:
                if not bound.holds(value := self.value(bound.metric)):
                    return f"task.require asks for {text}, and {bound.metric} is {value:.12g}"
            except NoValue as problem:
                return f"task.require asks for {text}, and {problem}"
        return None

    @property
    def others(self) -> dict[str, float]:
        """Every name but the metric's, with its last finite value."""
        metric = self._keys(self._metric)
        entries = (entry for key, entry in self._entries.items() if [key] != metric)
        return {entry.reading.name: entry.finite for entry in entries if entry.finite is not None}

    @property
    def cost_usd(self) -> float:
        return max([0.0, *(self._entries[key].finite or 0.0 for key in self._keys(COST))])

    @property
    def trace(self) -> CurveBuffer:
        keys = self._keys(self._curve)
        return self._curves.get(keys[0], CurveBuffer()) if keys else CurveBuffer()

    @property
    def curve(self) -> Curve | None:
        return self.trace.curve(self._task.curve or self._task.metric)

    def _keys(self, name: str) -> list[str]:
        if name in self._entries:
            return [name]
        return [key for key, entry in self._entries.items() if entry.reading.bare.lower() == name]

    def _make_room(self, key: str) -> bool:
        """Summaries come last, so a new name pushes out the oldest that the task does not ask for."""
        if key in self.wanted:
            return True
        if len(key) > _LONGEST_NAME:
            return False
        if len(self._entries) < _MOST_NAMES:
            return True
        for old, entry in self._entries.items():
            if self.wanted.isdisjoint((old, entry.reading.bare.lower())):
                del self._entries[old]
                return True
        return False

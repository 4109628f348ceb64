"""What a stage has reported so far: the last value under each name, and the curve."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from autoresearch.config.schema import Task
from autoresearch.journal.records import Curve
from autoresearch.metrics.curve import CurveBuffer
from autoresearch.metrics.doubts import Subjects, candidates, conflict, summarized
from autoresearch.metrics.lines import Reading, setting
from autoresearch.metrics.numbers import Unreadable, Value
from autoresearch.metrics.records import read_record

COST = "cost_usd"
_LARGEST = 1e100  # a larger number counts as infinite: scripts use one for failure, and its square may overflow
_MOST_OTHERS, _MOST_WANTED = 40, 5_000
_LONGEST_OTHER, _LONGEST_WANTED = 100, 1_000  # characters in a name
_PLAIN_NUMBER = re.compile(r"-?[\d.]+(e[-+]?\d+)?%?")


class NoValue(Exception):
    """The output gives no usable value under a name. The message says why."""


@dataclass
class _Entry:
    reading: Reading
    at: float
    finite: Value | None = None  # the last such value
    doubt: Unreadable | None = None  # from a later mention in another form
    subjects: Subjects = field(default_factory=Subjects)


@lru_cache(64)
def name_pattern(name: str) -> re.Pattern[str]:
    """Matches a whole name in any letter case, or the end of a dotted one. `*` stands for anything."""
    return re.compile(r"(?P<outer>.*\.)??" + ".+".join(map(re.escape, name.split("*"))), re.IGNORECASE)


class MetricValues:
    """`acc` also finds `test acc` or `val.acc`, if that is the only candidate."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._metric, self._curve = task.metric.lower(), (task.curve or task.metric).lower()
        self.wanted = {self._curve, COST, *(name.lower() for name in task.tracked_names), self._metric}
        self._wanted: dict[str, _Entry] = {}
        self._others: dict[str, _Entry] = {}
        self._latest: dict[str, Reading] = {}  # of the wanted ones, by the name without its qualifier
        self._curves: dict[str, CurveBuffer] = {}
        self.mention = ""  # the last line with the metric's name and then a digit, from that name on
        self._error = ""  # from the `error` key of a JSON result

    def add(self, readings: Iterable[Reading], at: float) -> None:
        """`at` is in seconds. A reading older than the one stored under its name is ignored."""
        for reading in readings:
            if not reading.bare.startswith("@"):  # only the harness gives those
                self._add(reading, at)

    def add_measured(self, name: str, value: Value) -> None:
        self._wanted[name] = _Entry(Reading(name, name, value), 0.0, value)

    def add_object(self, data: Mapping[str, Any] | list[Any], at: float) -> None:
        readings = list(read_record(data, " ".join(self.wanted)))
        self.add(readings, at)
        error = data.get("error") if isinstance(data, Mapping) else None
        # A number there is an error rate, except in OpenEvolve's results, which have no other use for the key.
        is_rate = _PLAIN_NUMBER.fullmatch(str(error)) is not None
        failed = self._metric == "combined_score" if is_rate else bool(error)
        if failed and self._metric != "error":
            is_result = any(each.is_named(self._metric) for each in readings)
            self._error = ascii(error)[:500] if is_result or not self._keys(self._metric) else self._error

    def absorb(self, file: "MetricValues") -> None:
        """Take the metric from a file alone. Other names may come from either, and a printed curve has real times."""
        printed = {key: entry for key, entry in self._wanted.items() if not _matches(self._metric, entry.reading)}
        self._wanted, self._others, self._error = printed | file._wanted, self._others | file._others, file._error
        if file.trace.count > self.trace.count:
            self._curves = file._curves

    def find(self, name: str, *, thorough: bool = False) -> dict[str, Value]:
        """The last value under a name, or under each that a wildcard matches."""
        if self._error and name.lower() == self._metric:
            raise NoValue(f"the result reports an error: {self._error}")
        keys = self._keys(name.lower())
        if not keys:
            raise NoValue(
                f"there is no value for {name} (names seen: {self._names_seen or 'none'}){self._advice(name)}"
            )
        if len(keys) > 1 and "*" not in name:
            names = [self._wanted[key].reading.name for key in keys[:5]]
            every = f', or all of them with `*`, as in "*.{name}"' if all("." in each for each in names) else ""
            if name.lower() in keys and (lead := self._wanted[name.lower()].reading.lead):
                every = f", or for plain {name}: {setting(lead)}"
            raise NoValue(f"{name} could be {' or '.join(map(repr, names))}; name one of them in full{every}")
        if (
            thorough
            and keys == [name.lower()]
            and (latest := self._latest.get(name.lower()))
            and (doubt := summarized(self._wanted[keys[0]].reading, latest))
        ):
            raise NoValue(f"{name} {doubt}")
        return {self._wanted[key].reading.name: _checked(self._wanted[key], thorough) for key in keys}

    @property
    def others(self) -> dict[str, Value]:
        """Every name but the metric's and the wildcards', with its last finite value."""
        left_out = {key for name in self.wanted if name == self._metric or "*" in name for key in self._keys(name)}
        others = {} if "*" in self._metric else self._others  # a benchmark tool gives hundreds of figures
        entries = (entry for key, entry in (others | self._wanted).items() if key not in left_out)
        return {entry.reading.name: entry.finite for entry in entries if entry.finite}

    @property
    def cost_usd(self) -> float:
        return max([0.0, *(found.number for key in self._keys(COST) if (found := self._wanted[key].finite))])

    @property
    def trace(self) -> CurveBuffer:
        keys = self._keys(self._curve) if "*" not in self._curve else ()
        return self._curves.get(keys[0], CurveBuffer()) if keys else CurveBuffer()

    @property
    def curve(self) -> Curve | None:
        return self.trace.curve(self._task.curve or self._task.metric)

    def _add(self, reading: Reading, at: float) -> None:
        key, value = reading.name.lower(), reading.value
        if isinstance(value, Value) and abs(value.number) > _LARGEST:
            reading = reading._replace(value=(value := value._replace(number=math.copysign(math.inf, value.number))))
        entry = self._wanted.get(key) or self._others.get(key) or self._new_entry(key, reading, at)
        if not entry or at < entry.at:
            return
        if reading.loose and not entry.reading.loose:
            entry.doubt = conflict(entry.reading, reading) if key in self._wanted else None
            return
        if entry.reading.loose and not reading.loose:
            entry.subjects = Subjects()
            self._curves.pop(key, None)
        entry.reading, entry.at, entry.doubt = reading, at, None
        if isinstance(value, Value) and math.isfinite(value.number):
            entry.finite = value
        if key not in self._wanted:
            return
        entry.subjects.add(reading)
        self._latest[reading.bare.lower()] = reading
        if reading.is_named(self._metric):
            self._error = ""
        if isinstance(value, Value) and "*" not in self._curve and _matches(self._curve, reading):
            self._curves.setdefault(key, CurveBuffer()).add(at, value.number)

    def _new_entry(self, key: str, reading: Reading, at: float) -> _Entry | None:
        """Summaries come last, so a new name pushes out the oldest that the task does not ask for."""
        if len(key) <= _LONGEST_WANTED and any(_matches(name, reading) for name in self.wanted):
            has_room = len(self._wanted) < _MOST_WANTED or key in self.wanted
            return self._wanted.setdefault(key, _Entry(reading, at)) if has_room else None
        if len(key) > _LONGEST_OTHER or not isinstance(reading.value, Value):
            return None
        if len(self._others) >= _MOST_OTHERS:
            del self._others[next(iter(self._others))]
        return self._others.setdefault(key, _Entry(reading, at))

    def _keys(self, name: str) -> list[str]:
        """The best matches: a firm form before a loose one, and then a whole name before a part of one.

        The name itself in a loose form is a match too, since it neither outranks a firm `best score` nor yields to it.
        """
        if name in self._wanted and not self._wanted[name].reading.loose:
            return [name]
        ranks = {
            key: (not entry.reading.loose, match)
            for key, entry in self._wanted.items()
            if (match := _matches(name, entry.reading))
        }
        best = max(ranks.values(), default=None)
        return [key for key, rank in ranks.items() if rank == best or key == name]

    @property
    def _names_seen(self) -> str:
        return ", ".join(entry.reading.name for entry in (self._others | self._wanted).values() if entry.finite)

    def _advice(self, name: str) -> str:
        if self._task.metric_file or self._task.metric_pattern or name.lower() != self._metric:
            return ""
        if self.mention:
            return f". {candidates(self.mention)}"
        return f"; print it as `{name.replace('*', 'a')}: 0.91`, or set task.metric_pattern or task.metric_file"


def _matches(name: str, reading: Reading) -> int:
    """2 for a whole name, 1 for the end of one, and 0 for neither."""
    found = [match for each in (reading.name, reading.alias) if (match := name_pattern(name).fullmatch(each))]
    return 2 if any(not match["outer"] for match in found) else int(bool(found) or reading.bare.lower() == name)


def _checked(entry: _Entry, thorough: bool) -> Value:
    name, value = entry.reading.name, entry.doubt or entry.reading.value
    if doubt := entry.subjects.doubt(thorough=thorough):
        raise NoValue(f"{name} {doubt}")
    if isinstance(value, Unreadable):
        raise NoValue(f"the last value of {name}, {value.text!r}, {value.cause}")
    if not math.isfinite(value.number):
        raise NoValue(f"the last value of {name} is {value.number}")
    return value

"""A curve of any length in bounded memory, and whether it has diverged."""

import math

from autoresearch.model.records import Curve

_MOST_POINTS = 64
_PATIENCE = 3  # points in a row: a mixed-precision overflow or two is survivable


class Trace:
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
        return self._bad_streak >= _PATIENCE

    def curve(self, name: str) -> Curve | None:
        """Evenly thinned, with its first and last points."""
        if self.latest is None:
            return None
        last = () if self._points[-1] is self.latest else (self.latest,)
        return Curve(name=name, points=(*self._points, *last), count=self.count)

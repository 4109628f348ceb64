"""The values of one name along the way, thinned to a bounded number."""

import math

from autoresearch.journal.records import Curve

_MOST_POINTS = 64
_DIVERGED_AFTER = 3  # non-finite points in a row; mixed-precision training survives one or two


class CurveBuffer:
    def __init__(self) -> None:
        self.latest: tuple[float, float] | None = None  # the last finite point
        self._points: list[tuple[float, float]] = []
        self.count = 0
        self._stride = 1
        self._bad_streak = 0

    def add(self, seconds: float, value: float) -> None:
        if not math.isfinite(value):
            # Before any number, it is a placeholder: a best-so-far, or a validation that has yet to run.
            self._bad_streak += self.latest is not None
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

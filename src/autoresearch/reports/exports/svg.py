"""`report --format svg`: the progress chart for a README. It has no background, and colours for light and dark.

A README runs no script, so this lays out in Python the same `Chart` that charts.js draws on the page.
"""

import math
from itertools import pairwise
from typing import NamedTuple

from autoresearch.errors import UsageError
from autoresearch.journal.state import RunState
from autoresearch.reports.charts import Chart, Scale, progress_chart
from autoresearch.reports.headline import effort, headline
from autoresearch.reports.web.pages import render_template
from autoresearch.text import number

WIDTH, HEIGHT = 880, 440
LEFT, RIGHT, TOP, BOTTOM = 70, 864, 64, 368
_LETTER, _LINE = 6.2, 13  # the width of a letter and the height of a line, in pixels


class _Label(NamedTuple):
    text: str
    x: float
    y: float  # of its middle
    anchored_at_end: bool = False  # the width depends on the reader's font, so only one end is exact

    @property
    def end(self) -> float:
        return self.x + _LETTER * len(self.text)

    def touches(self, other: "_Label") -> bool:
        reach = _LINE if other.text else _LINE - 4
        return abs(self.y - other.y) < reach and self.x < other.end + 4 and other.x < self.end + 4


class _Plot:
    def __init__(self, chart: Chart) -> None:
        self.chart = chart
        self.last = max(1, *(point.place.iteration for point in chart.points))

    def x(self, iteration: float) -> float:
        return round(LEFT + 14 + (iteration + 1) / (self.last + 1) * (RIGHT - LEFT - 28), 1)

    def y(self, value: float | None) -> float:
        """A value off the scale lies on its edge, and a failure on the worse edge."""
        low, high, log = self.chart.scale
        value = min(high, max(low, -self.chart.sign * math.inf if value is None else value))
        share = math.log(value / low) / math.log(high / low) if log else (value - low) / (high - low)
        return round(BOTTOM - share * (BOTTOM - TOP), 1)

    def staircase(self, shift: float = 0.0) -> list[str]:
        corners = [(self.x(place.iteration), self.y(value + shift)) for place, value in self.chart.best]
        return [f"{x},{y}" for (left, y), (right, _) in pairwise([*corners, corners[-1]]) for x in (left, right)]

    def labels(self) -> list[_Label]:
        """Each takes the first free place that is off the best line. Those of the largest gains go first."""
        points = [_Label("", self.x(point.place.iteration), self.y(point.value)) for point in self.chart.points]
        placed: list[_Label] = []
        for index, text in self.chart.labels:
            (_, x, y, _), short, rise = points[index], text.split()[0], _LINE * self.chart.sign
            for label in (
                _Label(text, x + 4 - _LETTER * len(text), y - rise, True),
                _Label(text, x + 6, y + rise),
                _Label(short, x + 4 - _LETTER * len(short), y - rise, True),
            ):
                if label.x >= LEFT and label.end <= RIGHT and not any(map(label.touches, placed + points)):
                    placed.append(label)
                    break
        return placed

    def legend(self) -> list[_Label]:
        entries, x = [], float(LEFT)
        for group in dict.fromkeys(point.group for point in self.chart.points):
            entries.append(_Label(group, x + 14, HEIGHT - 14))
            x = entries[-1].end + 26
        return entries


def ticks(scale: Scale, whole: bool = False) -> list[float]:
    """About six round values."""
    if scale.log:
        powers = range(math.ceil(math.log10(scale.low)), math.floor(math.log10(scale.high)) + 1)
        return [10.0**power for power in powers[:: len(powers) // 8 + 1]]
    rough = (scale.high - scale.low) / 7
    unit = 10.0 ** math.floor(math.log10(rough))
    step = max(float(whole), next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough))
    return [index * step for index in range(math.ceil(scale.low / step), math.floor(scale.high / step) + 1)]


def progress_svg(state: RunState) -> str:
    chart = progress_chart(state)
    if not chart:
        raise UsageError(f"Run {state.name} has measured nothing yet, so there is no chart to draw.")
    plot = _Plot(chart)
    return render_template(
        "progress.svg",
        plot=plot,
        chart=chart,
        headline=headline(state),
        effort=effort(state),
        x_ticks=[round(tick) for tick in ticks(Scale(0, plot.last, False), whole=True)],
        y_ticks=[(plot.y(tick), f"{number(tick, 9)} {chart.unit}".rstrip()) for tick in ticks(chart.scale)],
        frame={"width": WIDTH, "height": HEIGHT, "left": LEFT, "right": RIGHT, "top": TOP, "bottom": BOTTOM},
    )

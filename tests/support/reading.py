"""Output and files, read as an evaluation reads them."""

import pytest

from autoresearch.config.schema import Task
from autoresearch.journal.records import Measurement
from autoresearch.metrics.files import read_metric_file
from autoresearch.metrics.reader import MetricReader
from autoresearch.metrics.result import Figures
from autoresearch.metrics.values import NoValue


def task_for(**task) -> Task:
    return Task(**{"run": "x", "edit": ["x"], "metric": "score", "goal": "maximize", **task})


def reader_for(**task) -> MetricReader:
    reader = MetricReader(task_for(**task))
    reader.task = task_for(**task)
    return reader


class Read:
    """`baseline` is an earlier `Read`, whose units and benchmarks this one must follow."""

    def __init__(self, source, baseline=None):
        values = getattr(source, "values", source)
        self.task, self.trace, self.curve = source.task, values.trace, values.curve
        self.others = {name: value.number for name, value in values.others.items()}
        self.figures = Figures(source.task, values, baseline and baseline.measurement())
        self.result, self.breach = self.figures.metric, self.figures.breach

    def measurement(self):
        value, _ = self.result(), self.breach()
        return Measurement(value=value, tracked=self.figures.tracked, units=self.figures.units)

    def shown(self):
        """The metric with its unit."""
        return self.measurement().show(self.task.metric, self.result())


def read(output: str | bytes, chunk: int = 1 << 16, baseline=None, **task) -> Read:
    reader, data = reader_for(**task), output.encode() if isinstance(output, str) else output
    for start in range(0, len(data), chunk):
        reader.feed("stdout", data[start : start + chunk], 0.0)
    reader.finish()
    return Read(reader, baseline)


def read_file(name: str, content: str | bytes, baseline=None, **task) -> Read:
    task = task_for(metric_file=name, **task)
    values = read_metric_file(task, content.encode() if isinstance(content, str) else content, seconds=10)
    values.task = task
    return Read(values, baseline)


def problem(output: str, **task) -> str:
    with pytest.raises(NoValue) as raised:
        read(output, **task).result()
    return str(raised.value)

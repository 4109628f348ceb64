"""Reads the results.tsv of karpathy/autoresearch and its forks."""

import csv
import math
import re
from collections.abc import Iterator
from pathlib import Path

from autoresearch.config.schema import Goal
from autoresearch.errors import UsageError
from autoresearch.imported.objective import infer_goal, infer_metric
from autoresearch.imported.results import Experiment, OddLine, Results, left_out, read_lines, read_status
from autoresearch.text import one_line

_STATUS = ("status", "outcome", "decision", "verdict")
_WAS_KEPT = ("kept", "keep", "accepted")  # these columns hold a yes or a no
_ANSWERS = dict.fromkeys(("1", "true", "yes"), "keep") | dict.fromkeys(("0", "false", "no"), "discard")
_DESCRIPTION = ("description", "desc", "notes", "note", "idea", "change", "summary", "comment", "hypothesis")
_NOT_A_METRIC = re.compile(
    r"|#|n|no|id|index|row|step|date|time_?stamp|branch|tag|name|seed|parent|unnamed.*|.+_id"
    r"|(git_)?(commit|hash|sha|iter|iteration|exp|experiment|trial|run|gen|generation|round|cycle|attempt|version)"
    r"(_(id|hash|sha|num|no|number))?"
)
_RESOURCE = re.compile(r"(peak_)?(mem|memory|vram)_[gm]b")
_DERIVED = re.compile(r"(.+_)?(delta|improvement)(_.+)?")
# Loose, so that a metric written oddly gets a message and is not passed over for the next column.
_LIKE_A_NUMBER = re.compile(r"[^\w\s]?[\d.,' ]*\d([eE][-+]?\d+)?\D*")
# `1,895` is not among these, since it may have a decimal comma.
_GROUPED = re.compile(r"-?[1-9]\d{0,2}((,\d{3})+\.\d+|(,\d{3}){2,})")


class Table:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._odd: dict[int, str] = {}
        self._names: list[str] = []
        self._cells = dict(self._split(read_lines(path)))  # by line number
        if not self._names:
            raise UsageError(
                f'{path} has no header with a "status" column. It should be UTF-8 text that begins with tab-separated '
                "names: commit, your metric, status, description."
            )
        keys = [*map(_key, self._names)]
        self._status = next(keys.index(key) for key in _STATUS + _WAS_KEPT if key in keys)
        self._words = next((keys.index(key) for key in _DESCRIPTION if key in keys), None)
        self._columns: dict[str, int] = {}  # those that could hold a measurement
        for place, name in enumerate(self._names):
            if place not in (self._status, self._words) and not _NOT_A_METRIC.fullmatch(keys[place]):
                self._columns.setdefault(name, place)
        self.experiments: list[Experiment] = []
        for line in self._cells:
            try:
                self.experiments.append(self._experiment(line))
            except OddLine as odd:
                self._odd[line] = str(odd)

    def results(self, metric: str | None = None, goal: Goal | None = None) -> Results:
        """Refuses where the metric or the goal is neither given nor clear."""
        scored = [each for each in self.experiments if not each.failed]
        numeric = [
            name
            for name in self._columns
            if any(_LIKE_A_NUMBER.fullmatch(self._cell(each.line, name)) for each in scored)
        ]
        if not numeric:
            causes = left_out(self._odd)[:1] or ["Its first row should be the baseline."]
            raise UsageError(f"{self._path} has no kept row with a number in it. {causes[0]}")
        if not metric:
            likely = [name for name in numeric if not any(kind.fullmatch(_key(name)) for kind in (_RESOURCE, _DERIVED))]
            metric = infer_metric(str(self._path), likely or numeric, scored, goal)
        if not (column := next((name for name in numeric if _key(name) == _key(metric)), None)):
            raise UsageError(
                f'{self._path} has no column of numbers named "{one_line(metric)}". '
                f"Pass --metric with one of: {one_line(', '.join(numeric), 1000)}."
            )
        unread = self._without_a_value(column, scored)
        if len(unread) == len(scored):
            raise UsageError(
                f"No row of {self._path} has a value. {left_out(unread)[0]} "
                "Write it like 0.997, with a decimal point and no unit."
            )
        experiments = [each for each in self.experiments if each.line not in unread]
        goal = goal or infer_goal(str(self._path), column, experiments)
        return Results(column, goal, experiments, left_out(self._odd | unread))

    def _split(self, lines: list[str]) -> Iterator[tuple[int, list[str]]]:
        """Finds the header, and yields the rows under it."""
        delimiter = "\t"
        for number, line in enumerate(lines, 1):
            if not self._names:
                delimiter = max("\t,;", key=line.count)
            # A line at a time: agents append rows with no quoting, and a stray quote must not swallow the next row.
            try:
                cells = [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
            except csv.Error as error:
                self._odd[number] = str(error)
                continue
            if not self._names:
                is_header = len(cells) > 1 and any(_key(cell) in _STATUS + _WAS_KEPT for cell in cells)
                self._names = cells if is_header and not any(_number(cell) is not None for cell in cells) else []
            elif any(cells) and cells != self._names and not re.match(r"#(?!\d)", line):
                last = len(self._names) - 1  # a description may hold the delimiter
                yield number, cells[:last] + [delimiter.join(cells[last:]).strip(delimiter)] * (len(cells) > last)

    def _experiment(self, line: int) -> Experiment:
        cells = self._cells[line]
        # A row may end early. But if it ends in text, that is its description, and the missing cell is an earlier one.
        ends_in_text = re.search(r"[^\W\d_] +[^\W\d_]", cells[-1])
        if len(cells) <= self._status or (len(cells) == self._words == len(self._names) - 1 and ends_in_text):
            raise OddLine(f"it has {len(cells)} of the header's {len(self._names)} cells")
        status = cells[self._status]
        if _key(self._names[self._status]) in _WAS_KEPT:
            status = _ANSWERS.get(status.lower(), status)
        numbers = {name: _number(self._cell(line, name)) for name in self._columns}
        words = cells[self._words] if self._words is not None and self._words < len(cells) else ""
        return Experiment(
            line, read_status(status), words, {name: value for name, value in numbers.items() if value is not None}
        )

    def _cell(self, line: int, name: str) -> str:
        cells, place = self._cells[line], self._columns[name]
        return cells[place] if place < len(cells) else ""

    def _without_a_value(self, column: str, scored: list[Experiment]) -> dict[int, str]:
        """The rows whose cell in this column is no measurement, with the reason for each."""
        unread, name = {}, one_line(column)
        in_percent = 2 * sum(self._cell(each.line, column).endswith("%") for each in scored) > len(scored)
        memory = next((name for name in self._columns if name != column and _RESOURCE.fullmatch(_key(name))), "")
        logs_memory = any(each.numbers.get(memory) for each in scored)
        for each in scored:
            text = self._cell(each.line, column)
            if column not in each.numbers:
                unread[each.line] = f'its {name} is "{one_line(text, 60)}", which is not a number'
            elif text.endswith("%") != in_percent:
                unread[each.line] = f'its {name} is "{text}", and most are {"" if in_percent else "not "}percentages'
            elif logs_memory and each.numbers[column] == each.numbers.get(memory) == 0:
                unread[each.line] = f"its {name} and {one_line(memory)} are zero, as in a row for a crash"
        return unread


def _key(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.lower())


def _number(text: str) -> float | None:
    text = text.removesuffix("%").replace("\u2212", "-")
    try:
        value = float(text.replace(",", "") if _GROUPED.fullmatch(text) else text)
    except ValueError:
        return None
    return value if math.isfinite(value) else None

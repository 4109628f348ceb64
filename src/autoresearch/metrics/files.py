"""`task.metric_file`: JSON, JSONL or CSV. Each record is read like a printed line, so the last value wins."""

import csv
import io
import json
import re
from pathlib import PurePath
from typing import Any

from autoresearch.config.schema import MEASURED, Task
from autoresearch.metrics.numbers import read_value
from autoresearch.metrics.records import item_names
from autoresearch.metrics.tools import with_units
from autoresearch.metrics.values import MetricValues, NoValue, name_pattern

_TABLES = (".csv", ".tsv")
_DELIMITERS = ",;\t|"


def read_metric_file(task: Task, content: bytes, seconds: float) -> MetricValues:
    """A file has no timestamps, so its records are spread evenly over the `seconds` that the stage took."""
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise NoValue(f"byte {error.start} is not UTF-8; write the file as UTF-8") from None
    is_table = PurePath(task.metric_file or "").suffix.lower() in _TABLES
    name = next((each for each in task.tracked_names if each not in MEASURED), task.metric)
    records = _rows(text, name) if is_table else _objects(text, name)
    values = MetricValues(task)
    for index, record in enumerate(records, 1):
        values.add_object(record, seconds * index / len(records))
    return values


def _objects(text: str, metric: str) -> list[Any]:
    """One JSON object, or a series. A list is a series too, unless its items are named or the metric picks some."""
    decoder, records, place = json.JSONDecoder(parse_int=float), [], 0
    while (place := json.decoder.WHITESPACE.match(text, place).end()) < len(text):  # type: ignore[attr-defined]
        try:
            value, place = decoder.raw_decode(text, place)
        except json.JSONDecodeError as error:
            advice = "" if "{" in text else "; a table's name must end in .csv or .tsv"
            raise NoValue(f"line {error.lineno} is not JSON ({error.msg}){advice}") from None
        except RecursionError:
            raise NoValue("its JSON is nested too deeply") from None
        try:
            value = with_units(value, metric)
        except (LookupError, TypeError, AttributeError) as error:
            raise NoValue(f"it looks like a benchmark tool's results, but is not whole ({error!a})") from None
        is_series = isinstance(value, list) and not (item_names(value) or re.match(r"(\*|\d+)\.", metric))
        records += [each for each in value if isinstance(each, dict)] if is_series else [value]
    return [record for record in records if isinstance(record, dict | list)]


def _rows(text: str, metric: str) -> list[dict[str, Any]]:
    """The first row that names the metric is the header, unless the table is a list of `name,value` rows."""
    for delimiter in _DELIMITERS:
        rows = _split(text, delimiter)
        for number, row in enumerate(rows):
            columns = [
                cell.lower() for cell in row if (found := name_pattern(metric).fullmatch(cell)) and not found["outer"]
            ]
            if not columns or ("*" in metric and len(row) == 1 and any(each in row[0] for each in _DELIMITERS)):
                continue
            if len(row) == 2 and row[1].lower() != "error" and read_value(row[1]) and row[0].lower() in columns:
                return [{each[0]: each[1] for each in rows if len(each) == 2}]
            if len(set(columns)) < len(columns):
                raise NoValue(f"{len(columns)} columns are named {metric}")
            return [_record(row, each) for each in rows[number + 1 :] if each != row]
    raise NoValue(f"there is no column {metric} (it starts {text.strip().partition(chr(10))[0][:200]!r})")


def _split(text: str, delimiter: str) -> list[list[str]]:
    try:
        rows = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        return [[cell.strip() for cell in row] for row in rows]
    except csv.Error as error:
        raise NoValue(f"it is not a table: {error}") from None


def _record(header: list[str], row: list[str]) -> dict[str, Any]:
    """An empty cell is no value, as in a sparse training log."""
    if any(row[len(header) :]):
        raise NoValue(f"the row {row[:8]} has more cells than the header; a number may hold a comma")
    return {name: cell for name, cell in zip(header, row, strict=False) if name and cell}
